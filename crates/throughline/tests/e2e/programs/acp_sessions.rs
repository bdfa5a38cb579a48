//! Opening, listing and closing an editor's sessions, their options, and faulty messages.

use serde_json::{Value, json};

use super::peer::*;
use crate::support::*;

#[test]
fn sessions_in_two_directories_work_at_once() {
    let world = World::new();
    let other = world.home.join("other");
    world.write(other.join("CLAUDE.md"), "OTHER RULES");
    world.script([endless(), bash("touch here")]);
    let mut editor = Peer::editor(&world, &["--allowedTools", "Bash"], json!({}));
    let first = editor.new_session(&world.repo);
    let second = editor.new_session(&other);
    let held = editor.start_prompt(&first, "wait");
    wait_until_held(&world);
    assert_eq!(
        editor.prompt(&second, "go")["result"]["stopReason"],
        "end_turn"
    );
    assert!(other.join("here").exists());
    assert!(world.last().has("OTHER RULES"));

    let closing = editor.request("session/close", json!({"sessionId": first}));
    assert_eq!(editor.response(held)["result"]["stopReason"], "cancelled");
    assert_eq!(editor.response(closing)["result"], json!({}));
    assert_eq!(editor.prompt(&first, "more")["error"]["code"], -32002);
}

#[test]
fn an_editor_that_goes_away_leaves_no_process_and_a_conversation_that_loads() {
    let world = World::new();
    world.script([say("First answer"), endless()]);
    let mut editor = Peer::editor(&world, &["--allowedTools", "Bash"], json!({}));
    let session = editor.new_session(&world.repo);
    editor.prompt(&session, "first");
    editor.start_prompt(&session, "second");
    wait_until_held(&world);
    assert_eq!(editor.leave(), Some(0));
    wait_until_command_is_gone(&world);

    let mut editor = Peer::editor(&world, &[], json!({}));
    let listed = &editor.call("session/list", json!({"cwd": world.repo}))["result"]["sessions"];
    assert_eq!(listed[0]["sessionId"], session);
    assert_eq!(listed[0]["title"], "first");
    let stored = json!({"sessionId": session, "cwd": world.repo, "mcpServers": []});
    editor.call("session/load", stored.clone());
    assert_eq!(editor.text_of("user_message_chunk"), "firstsecond");
    assert_eq!(editor.text_of("agent_message_chunk"), "First answer");
    assert_eq!(editor.updates("tool_call_update")[0]["status"], "failed");

    // This is a session that is open already, and it is not replayed.
    assert!(editor.call("session/resume", stored)["error"].is_null());
    editor.prompt(&session, "third");
    assert_eq!(editor.updates("user_message_chunk").len(), 2);
    assert_extends(&world.requests_for("work"));
}

#[test]
fn mode_model_and_effort_are_options() {
    let world = World::new();
    world.script([write("a.txt", "x")]);
    let mut editor = Peer::editor(&world, &[], json!({}));
    let session = editor.new_session(&world.repo);
    let mut set = |option: &str, value: &str| {
        let params = json!({"sessionId": session, "configId": option, "value": value});
        editor.call("session/set_config_option", params)
    };
    set("mode", "acceptEdits");
    set("model", "opus");
    assert_eq!(set("effort", "extreme")["error"]["code"], -32602);
    let response = set("effort", "low");
    let options = response["result"]["configOptions"].as_array().unwrap();
    let chosen: Vec<&Value> = options
        .iter()
        .map(|option| &option["currentValue"])
        .collect();
    assert_eq!([chosen[0], chosen[2]], ["acceptEdits", "low"]);
    let mut models = options[1]["options"].as_array().unwrap().iter();
    let model = models.find(|model| model["value"] == *chosen[1]);
    assert_eq!(model.unwrap()["name"], "opus");
    editor.prompt(&session, "go");
    assert!(world.exists("a.txt"));
    assert!(
        world.last().body["model"]
            .as_str()
            .unwrap()
            .contains("opus")
    );
    assert_eq!(world.last().body["output_config"]["effort"], "low");
}

#[test]
fn a_mode_that_the_settings_rule_out_is_refused() {
    let world = World::new();
    let settings = r#"{"permissions": {"disableBypassPermissionsMode": "disable"}}"#;
    let mut editor = Peer::editor(&world, &["--settings", settings], json!({}));
    let session = editor.new_session(&world.repo);
    let params = json!({"sessionId": session, "modeId": "bypassPermissions"});
    assert_eq!(
        editor.call("session/set_mode", params)["error"]["code"],
        -32602
    );
}

#[test]
fn trust_is_asked_at_the_first_prompt_and_nothing_runs_before_a_yes() {
    let world = World::new();
    let hook = json!([{"hooks": [{"command": "touch hooked"}]}]);
    let settings = json!({"hooks": {"SessionStart": hook}});
    world.write(".claude/settings.json", settings.to_string());
    let mut editor = Peer::editor(&world, &[], json!({}));
    for (button, is_trusted) in [("reject_once", false), ("allow_always", true)] {
        let session = editor.new_session(&world.repo);
        assert!(!world.exists("hooked"));
        let prompt = editor.start_prompt(&session, "go");
        editor.press(button);
        assert_eq!(editor.response(prompt)["result"]["stopReason"], "end_turn");
        assert_eq!(world.exists("hooked"), is_trusted);
        assert!(
            world
                .transcript()
                .parent()
                .unwrap()
                .ends_with(session.as_str().unwrap())
        );
    }
}

#[test]
fn the_editors_mcp_server_is_offered_to_the_model() {
    let world = World::new();
    let remote = mcp::Remote::start([mcp::tool("find", "Finds things")]);
    let server = json!({"type": "http", "name": "docs", "url": remote.url, "headers": []});
    world.script([mcp::search("find")]);
    let mut editor = Peer::editor(&world, &[], json!({}));
    let opened = editor.call(
        "session/new",
        json!({"cwd": world.repo, "mcpServers": [server]}),
    );
    editor.prompt(&opened["result"]["sessionId"], "go");
    assert!(world.last().has("mcp__docs__find"));
}

#[test]
fn with_no_key_the_error_says_what_to_set() {
    let world = World::new();
    let mut command = world.command(&["acp"]);
    for name in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "ANTHROPIC_BASE_URL"] {
        command.env_remove(name);
    }
    let mut editor = Peer::start(command);
    editor.call("initialize", json!({"protocolVersion": 1}));
    let refused = editor.call("session/new", json!({"cwd": world.repo, "mcpServers": []}));
    assert_eq!(refused["error"]["code"], -32000);
    assert!(
        refused["error"]["message"]
            .to_string()
            .contains("ANTHROPIC_API_KEY")
    );
}

#[test]
fn a_faulty_message_gets_an_error_and_the_process_goes_on() {
    let world = World::new();
    let mut editor = Peer::editor(&world, &[], json!({}));
    let request = |method: &str, params: Value| {
        json!({"jsonrpc": "2.0", "id": "x", "method": method, "params": params}).to_string()
    };
    let oversized = request("session/prompt", json!("@")).replace('@', &"a".repeat(33 << 20));
    let stranger = json!({"sessionId": "none", "cwd": world.repo});
    let faults = [
        ("{not json".to_owned(), Value::Null, -32700),
        ("[1, 2]".to_owned(), Value::Null, -32600),
        (
            r#"{"jsonrpc": "2.0", "id": "x"}"#.to_owned(),
            json!("x"),
            -32600,
        ),
        (oversized, json!("x"), -32700),
        (request("session/dance", json!({})), json!("x"), -32601),
        (
            request("session/new", json!({"cwd": 7})),
            json!("x"),
            -32602,
        ),
        (
            request("session/new", json!({"cwd": "relative"})),
            json!("x"),
            -32602,
        ),
        (request("session/load", stranger), json!("x"), -32002),
    ];
    for (line, id, code) in faults {
        editor.send(line);
        let response = editor.until(|_| true);
        assert_eq!(
            [&response["id"], &response["error"]["code"]],
            [&id, &json!(code)]
        );
    }
    let session = editor.new_session(&world.repo);
    assert_eq!(
        editor.prompt(&session, "go")["result"]["stopReason"],
        "end_turn"
    );
}

#[test]
fn a_flag_that_acp_cannot_honour_is_refused() {
    let world = World::new();
    for (args, named) in [
        (&["acp", "--continue"][..], "--continue"),
        (&["-c", "acp"], "--continue"),
        (&["acp", "--resume", "abc"], "--resume"),
        (&["-p", "acp"], "--print"),
        (&["--output-format", "json", "acp"], "--output-format"),
        (&["-w", "side", "acp"], "--worktree"),
    ] {
        world
            .run(args)
            .fails_with(&format!("`acp` does not take {named}"));
    }
    world.run(&["acp", "--model", "haiku"]).ok();
}

#[test]
fn exit_says_how_to_leave_and_the_session_goes_on() {
    let world = World::new();
    let mut editor = Peer::editor(&world, &[], json!({}));
    let session = editor.new_session(&world.repo);
    for text in ["/exit", "/quit", "hello"] {
        let response = editor.prompt(&session, text);
        assert_eq!(response["result"]["stopReason"], "end_turn", "{response}");
    }
    let said = editor.text_of("agent_message_chunk");
    assert!(said.contains("close it in the editor") && said.ends_with("done"));
}

#[test]
fn a_change_of_effort_keeps_opusplan() {
    let world = World::new();
    let mut editor = Peer::editor(&world, &["--model=opusplan"], json!({}));
    let session = editor.new_session(&world.repo);
    let params = json!({"sessionId": session, "configId": "effort", "value": "low"});
    assert!(editor.call("session/set_config_option", params)["error"].is_null());
    editor.prompt(&session, "/plan the work");
    assert!(world.last().body["model"].to_string().contains("opus"));
}
