//! `--resume` and `sessions export` with the logs of Claude Code, Codex and pi.

use super::*;
use crate::terminal::pty::Pty;

const RULE: &str = "Never touch the vendor folder.";
const ID: &str = "0a1b2c3d-0000-4000-8000-000000000001";

fn as_log(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// Chains `lines` as Claude Code does.
fn claude_log(mut lines: Vec<Value>) -> String {
    for (index, line) in lines.iter_mut().enumerate() {
        line["uuid"] = json!(format!("u{index}"));
        if line.get("parentUuid").is_none() {
            line["parentUuid"] = json!(index.checked_sub(1).map(|parent| format!("u{parent}")));
        }
    }
    as_log(&lines)
}

fn user(content: Value) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": content}})
}

fn assistant(content: Value) -> Value {
    json!({"type": "assistant", "message": {"role": "assistant", "model": "m", "content": content}})
}

/// A rule, many rounds with a tool that we lack, a compaction that forgets the rule, and a call
/// that was never answered.
fn long_claude_log() -> String {
    let mut lines = vec![user(json!(RULE))];
    for round in 0..60 {
        let id = format!("odd.id|{round}");
        lines.push(assistant(json!([
            {"type": "thinking", "thinking": "PRIVATE", "signature": "theirs"},
            {"type": "tool_use", "id": id, "name": "Notebook.Edit", "input": {"cell": round}},
        ])));
        let output = filler(&format!("round {round}"), 100);
        lines.push(user(
            json!([{"type": "tool_result", "tool_use_id": id, "content": output}]),
        ));
    }
    lines.push(assistant(
        json!([{"type": "text", "text": "All cells are done."}]),
    ));
    lines.push(json!({"type": "system", "subtype": "compact_boundary", "parentUuid": null}));
    let mut summary = user(json!("Cells were edited."));
    summary["isCompactSummary"] = json!(true);
    lines.push(summary);
    lines.push(user(json!("Now the tests.")));
    lines.push(assistant(json!([{"type": "tool_use", "id": "open", "name": "Bash", "input": {"command": "touch ran"}}])));
    claude_log(lines)
}

fn codex_log() -> String {
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    as_log(&[
        json!({"type": "session_meta", "payload": {"id": ID, "cwd": "/elsewhere"}}),
        item(
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": RULE}]}),
        ),
        item(json!({"type": "reasoning", "summary": [], "encrypted_content": "PRIVATE"})),
        item(
            json!({"type": "custom_tool_call", "call_id": "c1", "name": "apply_patch", "input": "a patch"}),
        ),
        item(json!({"type": "custom_tool_call_output", "call_id": "c1", "output": ""})),
        json!({"type": "compacted", "payload": {"message": "A patch was applied."}}),
    ])
}

fn pi_log() -> String {
    let message = |message: Value| json!({"type": "message", "message": message});
    as_log(&[
        json!({"type": "session", "id": ID, "cwd": "/elsewhere"}),
        message(json!({"role": "user", "content": [{"type": "text", "text": RULE}]})),
        message(
            json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "PRIVATE"}]}),
        ),
        message(
            json!({"role": "assistant", "content": [{"type": "toolCall", "id": "c", "name": "read", "arguments": {"path": "a"}}]}),
        ),
        message(
            json!({"role": "toolResult", "toolCallId": "c", "content": [{"type": "image", "data": "no picture"}]}),
        ),
        json!({"type": "compaction", "summary": "A file was read."}),
    ])
}

#[test]
fn each_agents_log_goes_on_in_each_wire_format_with_the_rule_that_it_had_forgotten() {
    for log in [long_claude_log(), codex_log(), pi_log()] {
        for model in WIRES {
            let world = World::new();
            world.write("old.jsonl", &log);
            world.ask(
                "go on",
                &[
                    "--resume",
                    "old.jsonl",
                    "--model",
                    model,
                    "--context-window",
                    "32k",
                ],
            );
            let request = world.last();
            assert!(request.has(RULE));
            assert!(!request.body.to_string().contains("PRIVATE"));
            assert!(request.tokens() < 32_000);
            assert_eq!(world.read("old.jsonl"), log);
            assert!(!world.exists("ran"));
        }
    }
}

#[test]
fn inspect_does_not_count_the_copied_replies_as_our_calls() {
    let world = World::new();
    world.write("old.jsonl", pi_log());
    world.ask("go on", &["--resume", "old.jsonl"]);
    let figures = world.run(&["inspect", "--json"]).ok().events().remove(0);
    assert_eq!(figures["calls"], world.requests().len());
}

#[test]
fn a_log_is_found_by_the_start_of_its_id_and_its_copy_is_continued() {
    for (place, log) in [
        (
            format!(".claude/projects/-some-where/{ID}.jsonl"),
            long_claude_log(),
        ),
        (
            format!(".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{ID}.jsonl"),
            codex_log(),
        ),
        (
            format!(".pi/agent/sessions/--here--/2026-01-02_{ID}.jsonl"),
            pi_log(),
        ),
    ] {
        let world = World::new();
        world.write(world.home.join(place), log);
        world.ask("FIRST", &["--resume", "0A1B2C3D"]);
        world.ask("second", &["--continue"]);
        assert!(world.last().has("FIRST"));
        assert!(world.last().has(RULE));
    }
}

#[test]
fn words_typed_in_a_command_a_refusal_or_mid_turn_outlast_a_summary() {
    let world = World::new();
    let refusal =
        "The user doesn't want to proceed. To tell you how to proceed, the user said:\nUse pnpm.";
    let mut lines = vec![
        user(json!(
            "<command-name>/fix</command-name>\n<command-args>only the parser</command-args>"
        )),
        assistant(
            json!([{"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "npm i"}}]),
        ),
        user(
            json!([{"type": "tool_result", "tool_use_id": "a", "is_error": true, "content": refusal}]),
        ),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "No new files."}}),
    ];
    for round in 0..10 {
        lines.push(assistant(
            json!([{"type": "text", "text": filler(&round.to_string(), 200)}]),
        ));
        lines.push(user(json!("more")));
    }
    world.write("old.jsonl", claude_log(lines));
    world.ask("/compact", &["--resume", "old.jsonl"]);
    world.ask("go on", &["--continue"]);
    assert!(!world.last().has("npm i\""));
    for words in ["/fix only the parser", "Use pnpm.", "No new files."] {
        assert!(world.last().has(words), "{words}");
    }
}

#[test]
fn export_prints_the_whole_of_a_foreign_log() {
    let world = World::new();
    world.write("old.jsonl", long_claude_log());
    let page = world.run(&["sessions", "export", "old.jsonl"]).ok().stdout;
    for text in [
        RULE,
        "round 59 line 100",
        "Cells were edited.",
        "Now the tests.",
    ] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn a_file_that_is_no_log_is_refused_and_leaves_nothing() {
    let world = World::new();
    world.write("notes.jsonl", "{\"a\": 1}\n");
    world
        .run(&["--resume", "notes.jsonl", "-p", "go"])
        .fails_with("is not a log of");
    world
        .run(&["--resume", "gone.jsonl", "-p", "go"])
        .fails_with("there is no file");
    assert_eq!(
        world.run(&["sessions", "--json"]).ok().events(),
        [json!([])]
    );
}

#[test]
fn the_picker_offers_this_directorys_claude_code_conversations() {
    let world = World::new();
    let folder = world
        .repo
        .to_str()
        .unwrap()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let projects = world.home.join(".claude/projects");
    let log = |words: &str| claude_log(vec![user(json!(words)), assistant(json!("Noted."))]);
    world.write(projects.join(folder).join(format!("{ID}.jsonl")), log(RULE));
    world.write(
        projects.join(format!("-other/{ID}.jsonl")),
        log("ELSEWHERE"),
    );
    let mut pty = Pty::start(&world, &[]);
    assert!(
        !pty.enter("/resume")
            .shows("from Claude Code")
            .contains("ELSEWHERE")
    );
    pty.press("\r").shows("Resumed");
    pty.enter("go on").rests_on("  done");
    assert!(world.last().has(RULE));
}

#[test]
fn a_copy_has_the_tools_and_the_id_that_the_flags_give() {
    let world = World::new();
    let hello = assistant(json!([{"type": "text", "text": "Hello."}]));
    world.write("log.jsonl", claude_log(vec![user(json!(RULE)), hello]));
    let flags = ["--tools=Read", "--fork-session", "--session-id", ID];
    world.ask("go", &[&flags[..], &["--resume", "log.jsonl"]].concat());
    assert_eq!(world.last().tools(), ["Read", "Recall"]);
    assert!(world.transcript().parent().unwrap().ends_with(ID));
}
