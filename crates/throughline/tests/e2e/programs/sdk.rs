//! `--input-format stream-json`. The real SDK drives the same in `tests/clients`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::peer::*;
use crate::support::*;

const ASKING: [&str; 1] = ["--permission-prompt-tool=stdio"];

#[test]
fn each_piped_message_has_a_result_of_its_own() {
    let world = World::new();
    world.script([say("One"), say("Two")]);
    let line = |text: &str| json!({"type": "user", "message": {"content": text}});
    let input = format!("\u{feff}{}\r\n\n{}", line("first"), line("second"));
    let events = world
        .run_with_input(&SDK_FLAGS, input.as_bytes())
        .ok()
        .events();
    let results: Vec<&Value> = events
        .iter()
        .filter(|event| event["type"] == "result")
        .collect();
    assert_eq!(
        [&results[0]["result"], &results[1]["result"]],
        ["One", "Two"]
    );
    assert_eq!(results[1]["num_turns"], 1);
    assert_extends(&world.requests());
}

#[test]
fn the_program_allows_changes_and_denies_calls_but_cannot_pass_a_deny_rule() {
    let world = World::new();
    world.script(["a", "b", "c", "d"].map(|name| bash(&format!("touch {name}"))));
    let mut program = Peer::program(&world, &[ASKING[0], "--disallowedTools=Bash(mkdir *)"]);
    program.tell("go");
    let running =
        |command: &str| json!({"behavior": "allow", "updatedInput": {"command": command}});
    let asked = program.answer("can_use_tool", running("touch a"));
    program.answer("can_use_tool", running("touch instead"));
    program.answer(
        "can_use_tool",
        json!({"behavior": "deny", "message": "NOT TODAY"}),
    );
    program.answer("can_use_tool", running("mkdir forbidden"));
    program.result();
    assert_eq!(asked["input"], json!({"command": "touch a"}));
    let made = ["a", "b", "instead", "c", "forbidden"].map(|name| world.exists(name));
    assert_eq!(made, [true, false, true, false, false]);
    assert!(world.last().results()[2].contains("NOT TODAY"));
}

#[test]
fn a_yes_that_is_garbled_or_comes_with_a_restriction_that_cannot_be_made_is_a_no() {
    let world = World::new();
    world.script([bash("touch a"), bash("touch b")]);
    let mut program = Peer::program(&world, &ASKING);
    program.tell("go");
    program.answer("can_use_tool", json!({"behavior": "sure"}));
    let rule = json!({"type": "addRules", "behavior": "deny", "rules": [{"toolName": "Read"}]});
    program.answer(
        "can_use_tool",
        json!({"behavior": "allow", "updatedPermissions": [rule]}),
    );
    program.result();
    assert_eq!([world.exists("a"), world.exists("b")], [false, false]);
}

#[test]
fn an_interrupt_withdraws_the_open_question_and_the_process_stays() {
    let world = World::new();
    world.script([bash("touch a"), say("Still here")]);
    let mut program = Peer::program(&world, &ASKING);
    program.tell("go");
    let asked = program.until(|message| message["type"] == "control_request");
    program.control(json!({"subtype": "interrupt"}));
    assert_eq!(program.result()["subtype"], "error_during_execution");
    assert_eq!(program.turn("more")["result"], "Still here");
    let withdrawn = json!({"type": "control_cancel_request", "request_id": asked["request_id"]});
    assert!(program.seen.contains(&withdrawn));
    assert_eq!(program.leave(), Some(0));
}

#[test]
fn the_program_answers_the_models_question_and_approves_a_plan() {
    let world = World::new();
    let questions = json!([{"question": "Which?", "options": [{"label": "Red"}]}]);
    world.script([
        call("AskUserQuestion", json!({"questions": questions})),
        call("ExitPlanMode", json!({"plan": "Paint it"})),
    ]);
    let mut program = Peer::program(&world, &[ASKING[0], "--permission-mode=plan"]);
    program.tell("go");
    let answered = json!({"behavior": "allow", "updatedInput": {"answers": {"Which?": "Red"}}});
    program.answer("can_use_tool", answered);
    let plan = program.answer("can_use_tool", json!({"behavior": "allow"}));
    program.result();
    assert_eq!(plan["input"]["plan"], "Paint it");
    assert_eq!(
        world.last().results(),
        ["Which?\nRed", "The plan is approved."]
    );
}

#[test]
fn a_hook_callback_can_refuse_a_call_also_in_a_bare_run() {
    let world = World::new();
    world.script([bash("touch a")]);
    let mut program = Peer::program(&world, &["--allowedTools=Bash", "--bare"]);
    let hooks = json!({"PreToolUse": [{"matcher": "Bash", "hookCallbackIds": ["h"]}]});
    program.control(json!({"subtype": "initialize", "hooks": hooks}));
    program.tell("go");
    let called = program.answer(
        "hook_callback",
        json!({"decision": "block", "reason": "no"}),
    );
    program.result();
    assert_eq!(called["input"]["tool_input"]["command"], "touch a");
    assert!(!world.exists("a"));
}

#[test]
fn a_faulty_line_gets_an_error_and_the_process_goes_on() {
    let world = World::new();
    let mut program = Peer::program(&world, &[]);
    for line in ["{not json", "7", r#"{"type": "poem"}"#] {
        program.send(line);
        assert_eq!(program.until(|_| true)["subtype"], "protocol_error");
    }
    assert_eq!(
        program.control(json!({"subtype": "dance"}))["subtype"],
        "error"
    );
    let no_such_mode = json!({"subtype": "set_permission_mode", "mode": "wild"});
    assert_eq!(program.control(no_such_mode)["subtype"], "error");
    program.send(r#"{"type": "user", "message": {"content": 7}}"#);
    assert_eq!(program.result()["is_error"], true);
    let content = "a".repeat(33 << 20);
    program.send(format!(
        r#"{{"type": "user", "message": {{"content": "{content}"}}}}"#
    ));
    assert!(
        program.result()["errors"]
            .to_string()
            .contains("over the limit")
    );
    assert_eq!(program.turn("go")["subtype"], "success");
}

#[test]
fn a_restriction_that_is_not_implemented_is_refused() {
    let world = World::new();
    let sandbox = r#"{"sandbox": {"filesystem": {"denyRead": ["secrets"]}}}"#;
    let starts = [
        (vec![], json!({"subtype": "initialize", "skills": ["only"]})),
        (
            vec!["--settings", sandbox],
            json!({"subtype": "initialize"}),
        ),
    ];
    for (args, request) in starts {
        let mut program = Peer::program(&world, &args);
        assert_eq!(program.control(request)["subtype"], "error");
        assert_eq!(program.leave(), Some(1));
    }
}

#[test]
fn a_program_that_goes_away_leaves_no_process_and_a_log_that_resumes() {
    let world = World::new();
    world.script([endless()]);
    let mut command = world.command(&[SDK_FLAGS[0], SDK_FLAGS[1], "--allowedTools=Bash"]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let line = json!({"type": "user", "message": {"content": "go"}});
    writeln!(child.stdin.take().unwrap(), "{line}").unwrap();
    wait_until_held(&world);
    drop(child.stdout.take());
    wait_until("it exits", || child.try_wait().unwrap().is_some());
    wait_until_command_is_gone(&world);
    world.ask("more", &["--continue"]);
    assert_extends(&world.requests());
}
