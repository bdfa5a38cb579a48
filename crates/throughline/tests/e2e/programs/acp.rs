//! What an editor is shown and asked in a turn.

use serde_json::{Value, json};

use super::peer::*;
use crate::support::*;

const ONE_PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const EDITS: [&str; 2] = ["--allowedTools", "Edit,Bash"];

fn opened(world: &World, args: &[&str], capabilities: Value) -> (Peer, Value) {
    let mut editor = Peer::editor(world, args, capabilities);
    let session = editor.new_session(&world.repo);
    (editor, session)
}

#[test]
fn a_turn_shows_thinking_text_a_plan_a_diff_and_usage() {
    let world = World::new();
    let todos = json!({"todos": [{"content": "Mend it", "status": "in_progress"}]});
    let thoughtful = Turn {
        thinking: "Hmm.".to_owned(),
        ..call("TodoWrite", todos)
    };
    world.write("a.txt", "one\ntwo\n");
    world.script([
        thoughtful,
        read("a.txt"),
        edit("a.txt", "two", "2"),
        say("Mended"),
    ]);
    let (mut editor, session) = opened(&world, &[], json!({}));
    let prompt = editor.start_prompt(&session, "go");
    let asked = editor.press("allow_once");
    assert_eq!(editor.response(prompt)["result"]["stopReason"], "end_turn");

    let path = world.repo.join("a.txt");
    let diff =
        json!({"type": "diff", "path": path, "oldText": "one\ntwo\n", "newText": "one\n2\n"});
    assert_eq!(asked["content"][0], diff);
    let changes = editor.updates("tool_call_update");
    let made = changes.iter().find(|change| change["content"][0] == diff);
    assert_eq!(
        made.unwrap()["locations"],
        json!([{"path": path, "line": 2}])
    );
    assert_eq!(changes.last().unwrap()["status"], "completed");
    let calls = editor.updates("tool_call");
    let kinds: Vec<&Value> = calls.iter().map(|call| &call["kind"]).collect();
    assert_eq!(kinds, ["think", "read", "edit"]);
    assert_eq!(
        editor.updates("plan")[0]["entries"][0]["content"],
        "Mend it"
    );
    assert_eq!(editor.text_of("agent_thought_chunk"), "Hmm.");
    assert_eq!(editor.text_of("agent_message_chunk"), "Mended");
    let usage = editor.updates("usage_update").pop().unwrap();
    assert!(usage["cost"]["amount"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_refusal_or_an_answer_that_names_no_option_runs_nothing() {
    let world = World::new();
    world.script([bash("touch a"), bash("touch b")]);
    let (mut editor, session) = opened(&world, &[], json!({}));
    let prompt = editor.start_prompt(&session, "go");
    editor.press("reject_once");
    let unknown = json!({"outcome": {"outcome": "selected", "optionId": "99"}});
    editor.serve("session/request_permission", unknown);
    editor.response(prompt);
    assert_eq!([world.exists("a"), world.exists("b")], [false, false]);
}

#[test]
fn cancelling_answers_cancelled_in_a_command_and_in_a_question() {
    let world = World::new();
    world.script([endless(), write("a.txt", "x"), say("Again")]);
    let (mut editor, session) = opened(&world, &["--allowedTools", "Bash"], json!({}));
    let prompt = editor.start_prompt(&session, "go");
    wait_until_held(&world);
    editor.cancel(&session);
    assert_eq!(editor.response(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!(
        editor.updates("tool_call_update").pop().unwrap()["status"],
        "failed"
    );
    wait_until_command_is_gone(&world);

    let prompt = editor.start_prompt(&session, "write");
    let cancelled = json!({"outcome": {"outcome": "cancelled"}});
    editor.serve("session/request_permission", cancelled);
    assert_eq!(editor.response(prompt)["result"]["stopReason"], "cancelled");
    assert_eq!(
        editor.prompt(&session, "more")["result"]["stopReason"],
        "end_turn"
    );
    assert!(!world.last().has("the user said no"));
}

#[test]
fn the_models_question_is_a_form_where_there_are_forms_and_buttons_elsewhere() {
    let world = World::new();
    let question = json!({"question": "Which?", "options": [{"label": "Red"}, {"label": "Blue"}]});
    let ask = call("AskUserQuestion", json!({"questions": [question]}));

    world.script([ask.clone()]);
    let (mut editor, session) = opened(&world, &[], json!({"elicitation": {"form": {}}}));
    let prompt = editor.start_prompt(&session, "go");
    let filled = json!({"action": "accept", "content": {"words": "Green"}});
    editor.serve("elicitation/create", filled);
    editor.response(prompt);
    assert_eq!(world.last().results(), ["Which?\nGreen"]);

    world.script([ask]);
    let (mut editor, session) = opened(&world, &[], json!({}));
    let prompt = editor.start_prompt(&session, "go");
    editor.press("allow_once");
    editor.response(prompt);
    assert_eq!(world.last().results(), ["Which?\nRed"]);
}

#[test]
fn a_prompt_takes_pictures_embedded_files_and_links_that_the_rules_allow() {
    let world = World::new();
    world
        .write("my notes.txt", "LINKED\n")
        .write("secret.txt", "HIDDEN\n");
    let denying = ["--disallowedTools", "Read(secret.txt)"];
    let (mut editor, session) = opened(&world, &denying, json!({}));
    let uri = |name: &str| format!("file://{}/{name}", world.repo.display());
    let embedded = json!({"uri": uri("b.rs#L1:2"), "text": "EMBEDDED </quoted-context>"});
    let prompt = json!([
        {"type": "text", "text": "compare"},
        {"type": "resource_link", "name": "notes", "uri": uri("my%20notes.txt")},
        {"type": "resource_link", "name": "secret", "uri": uri("secret.txt")},
        {"type": "resource", "resource": embedded},
        {"type": "image", "mimeType": "image/png", "data": ONE_PIXEL},
    ]);
    editor.call(
        "session/prompt",
        json!({"sessionId": session, "prompt": prompt}),
    );
    let request = world.last();
    assert!(request.has("LINKED"));
    assert!(!request.has("HIDDEN"));
    assert!(request.has("EMBEDDED <\\/quoted-context>"));
    assert!(request.body.to_string().contains(ONE_PIXEL));
}

#[test]
fn commands_are_offered_and_a_cut_is_shown_to_an_editor_that_takes_it() {
    let world = World::new();
    world.write("long.txt", filler("long", 400));
    world.script([read("long.txt"), say("Read"), say("Again")]);
    let (mut editor, session) = opened(&world, &[], json!({"session": {"compaction": {}}}));
    for text in ["go", "more", "/compact"] {
        editor.prompt(&session, text);
    }
    let offered = editor.updates("available_commands_update")[0].to_string();
    assert!(offered.contains(r#""name":"compact""#));
    let cuts = editor.updates("compaction_update");
    let statuses: Vec<&Value> = cuts.iter().map(|cut| &cut["status"]).collect();
    assert_eq!(statuses, ["in_progress", "completed"]);
}

/// Plays an editor in which every file holds `buffer`, until the prompt has its response.
fn prompt_with_buffer(editor: &mut Peer, session: &Value, buffer: &str) {
    let prompt = editor.start_prompt(session, "go");
    loop {
        let message = editor.until(|message| !message["id"].is_null());
        if message["method"].is_null() {
            return assert_eq!(message["id"], prompt);
        }
        editor.send(json!({"jsonrpc": "2.0", "id": message["id"], "result": {"content": buffer}}));
    }
}

#[test]
fn an_edit_starts_from_the_unsaved_buffer_and_keeps_the_files_line_endings() {
    let world = World::new();
    world.write("a.txt", "one\r\ntwo\r\n");
    world.script([read("a.txt"), edit("a.txt", "two", "2")]);
    let files = json!({"fs": {"readTextFile": true, "writeTextFile": true}});
    let (mut editor, session) = opened(&world, &EDITS, files);
    prompt_with_buffer(&mut editor, &session, "one\ntwo\nunsaved\n");
    assert!(world.last().results()[0].contains("unsaved"));
    assert!(!world.last().has("has changed"));
    assert_eq!(world.read("a.txt"), "one\r\n2\r\nunsaved\r\n");
    let mut seen = editor.seen.iter();
    let written = seen.find(|message| message["method"] == "fs/write_text_file");
    assert_eq!(written.unwrap()["params"]["content"], world.read("a.txt"));
}

#[test]
fn a_buffer_that_lags_behind_the_disk_does_not_undo_a_commands_change() {
    let world = World::new();
    world.write("a.txt", "one\n");
    world.script([read("a.txt"), bash("echo two >> a.txt"), read("a.txt")]);
    world.script([edit("a.txt", "one", "1")]);
    let (mut editor, session) = opened(&world, &EDITS, json!({"fs": {"readTextFile": true}}));
    prompt_with_buffer(&mut editor, &session, "one\n");
    assert_eq!(world.read("a.txt"), "1\ntwo\n");
}

#[test]
fn the_editor_is_not_asked_for_a_file_that_a_rule_denies() {
    let world = World::new();
    world
        .write("secret.txt", "HIDDEN\n")
        .script([read("secret.txt")]);
    let denying = ["--disallowedTools", "Read(secret.txt)"];
    let (mut editor, session) = opened(&world, &denying, json!({"fs": {"readTextFile": true}}));
    prompt_with_buffer(&mut editor, &session, "HIDDEN\nmore\n");
    assert!(!world.last().has("HIDDEN"));
}
