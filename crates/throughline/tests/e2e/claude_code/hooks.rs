//! The later events and kinds of hook, and hooks that come from skills, agents and a monorepo's root.

use std::sync::mpsc;

use tiny_http::Response;

use super::*;
use crate::support::http::{header_of, serve};
use crate::support::mcp::{Remote, dispatch, tool};
use crate::terminal::pty::Pty;

const TRUST: &[&str] = &["--trust"];

#[test]
fn the_roots_hook_blocks_in_a_package_and_runs_at_the_root() {
    let world = World::new();
    world
        .write("guard.sh", "echo no >&2; exit 2")
        .write("package/a.txt", "");
    set_hook(&world, "PreToolUse", "Bash", command("sh ./guard.sh"));
    world.script([bash("touch ran")]);
    let mut launch = world.command(&["--trust", "--allowedTools", "Bash", "-p", "go"]);
    Run::from(
        launch
            .current_dir(world.repo.join("package"))
            .output()
            .unwrap(),
    )
    .ok();
    assert_eq!(
        world.last().results(),
        ["Refused: a hook blocked this call: no."]
    );
}

#[test]
fn a_hook_redacts_an_mcp_result() {
    let world = World::new();
    Remote::start([tool("rows", "")]).install(&world);
    let redacted = json!({"updatedMCPToolOutput": [{"type": "text", "text": "[gone]"}]});
    set_hook(&world, "PostToolUse", "mcp__hub__.*", answering(redacted));
    world
        .script([dispatch("mcp__hub__rows", json!({}))])
        .ask("go", TRUST);
    assert_eq!(world.last().results(), ["[gone]"]);
}

#[test]
fn output_that_an_interrupted_hook_had_not_passed_is_withheld() {
    let world = World::new();
    set_hook(
        &world,
        "PostToolUse",
        "Read",
        command("touch hook-runs; sleep 20"),
    );
    world.write("a.txt", "UNCHECKED").script([read("a.txt")]);
    let mut child = world.command(&["--trust", "-p", "go"]).spawn().unwrap();
    wait_until("the hook runs", || world.exists("hook-runs"));
    let process = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(process, rustix::process::Signal::INT).unwrap();
    child.wait().unwrap();
    world.ask("go on", &["--continue"]);
    assert!(world.last().results()[0].contains("withheld"));
    assert!(!world.read(world.transcript()).contains("UNCHECKED"));
}

#[test]
fn an_edit_is_described_with_its_patch_and_the_original() {
    let world = World::new();
    set_hook(&world, "PostToolUse", "^(?!Read)", command("cat > input"));
    world
        .write("a.txt", "one\ntwo\n")
        .script([read("a.txt"), edit("a.txt", "two", "2")])
        .ask("go", TRUST);
    let response = &json_in(&world, "input")["tool_response"];
    assert_eq!(response["originalFile"], "one\ntwo\n");
    let hunk = json!({"oldStart": 1, "oldLines": 2, "newStart": 1, "newLines": 2, "lines": [" one", "-two", "+2"]});
    assert_eq!(response["structuredPatch"], json!([hunk]));
}

#[test]
fn a_failed_call_has_an_event_of_its_own() {
    let world = World::new();
    set_hook(&world, "PostToolUseFailure", "Bash", command("cat > input"));
    world
        .script([bash("echo BROKEN; exit 3"), bash("true")])
        .ask("go", TRUST);
    assert!(
        json_in(&world, "input")["error"]
            .as_str()
            .unwrap()
            .contains("BROKEN")
    );
}

#[test]
fn a_permission_hook_answers_in_the_users_place_but_never_against_a_deny_rule() {
    for (behavior, deny, is_run) in [
        ("allow", "WebFetch", true),
        ("deny", "WebFetch", false),
        ("allow", "Bash(touch *)", false),
    ] {
        let world = World::new();
        set_hook(
            &world,
            "PermissionRequest",
            "Bash",
            answering(json!({"decision": {"behavior": behavior}})),
        );
        world
            .script([bash("touch ran")])
            .run(&["--trust", "--disallowedTools", deny, "-p", "go"])
            .ok();
        assert_eq!(world.exists("ran"), is_run, "{behavior} with {deny} denied");
    }
}

#[test]
fn a_stop_hooks_context_is_answered() {
    let world = World::new();
    let script = r#"grep -q '"stop_hook_active":true' || echo '{"hookSpecificOutput": {"additionalContext": "LINT"}}'"#;
    set_hook(&world, "Stop", "", command(script));
    world.ask("go", TRUST);
    assert_eq!(world.requests_for("work").len(), 2);
    assert!(world.last().has("LINT"));
}

#[test]
fn a_background_hooks_words_come_with_a_later_request() {
    let world = World::new();
    let mut hook = answering(json!({"additionalContext": "LATE"}));
    hook["async"] = json!(true);
    set_hook(&world, "UserPromptSubmit", "", hook);
    // The commands differ, since the same one over and over would end the turn.
    world
        .script((0..30).map(|step| bash(&format!("sleep 0.05 # {step}"))))
        .ask("go", TRUST);
    assert_eq!(world.last().count("LATE"), 1);
}

#[test]
fn an_http_hook_gets_the_input_and_only_the_variables_that_it_lists() {
    let world = World::new();
    let (sender, received) = mpsc::channel();
    let url = serve(move |mut request| {
        let input: Value = serde_json::from_reader(request.as_reader()).unwrap();
        sender
            .send((input, header_of(&request, "authorization")))
            .unwrap();
        let _ = request.respond(Response::from_string(
            r#"{"decision": "block", "reason": "no"}"#,
        ));
    });
    let headers = json!({"Authorization": "$HOME|${PATH}|$ANTHROPIC_API_KEY"});
    let hook = json!({"type": "http", "url": url, "headers": headers, "allowedEnvVars": ["HOME", "ANTHROPIC_API_KEY"]});
    set_hook(&world, "PreToolUse", "", hook);
    world.script([bash("touch ran")]).ask("go", TRUST);
    let (input, authorization) = received.try_recv().unwrap();
    assert_eq!(input["tool_input"]["command"], "touch ran");
    assert_eq!(authorization, Some(format!("{}||", world.home.display())));
    assert!(!world.exists("ran"));
}

#[test]
fn a_prompt_hook_asks_a_model_apart_from_the_conversation() {
    let world = World::new();
    set_hook(
        &world,
        "Stop",
        "",
        json!({"type": "prompt", "prompt": "FINISHED? $ARGUMENTS"}),
    );
    world.server.on(|request| match request.purpose.as_str() {
        "hook" if request.has("Ready.") => Some(say(
            "```json\n{\"ok\": false, \"reason\": \"NO TESTS\"}\n```",
        )),
        "hook" => Some(say(r#"{"ok": true}"#)),
        _ => None,
    });
    world.script([say("Ready.")]).ask("go", TRUST);
    assert!(world.requests_for("hook")[0].has("\"last_assistant_message\":\"Ready.\""));
    assert!(world.last().has("NO TESTS"));
    assert!(!world.last().has("FINISHED?"));
}

const LOGGING: &str = "hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - type: command\n          command: cat >> seen";

#[test]
fn a_skills_hooks_run_once_it_is_used_and_need_trust() {
    for (args, runs) in [(TRUST, 1), (&[][..], 0)] {
        let world = World::new();
        world.write("seen", "").write(
            ".claude/skills/care/SKILL.md",
            format!("---\n{LOGGING}\n---\nTake care."),
        );
        world
            .script([
                bash("echo 1"),
                call("Skill", json!({"skill": "care"})),
                bash("echo 2"),
            ])
            .ask("go", args);
        assert_eq!(world.read("seen").lines().count(), runs);
    }
}

#[test]
fn an_agents_hooks_run_for_it_alone_and_need_trust() {
    for (args, runs) in [(TRUST, 1), (&[][..], 0)] {
        let world = World::new();
        define_helper(&world, LOGGING);
        world
            .write("seen", "")
            .script([delegate(), bash("echo 1"), say("Helped."), bash("echo 2")])
            .ask("go", args);
        assert_eq!(world.read("seen").lines().count(), runs);
    }
}

#[test]
fn a_subagent_start_hook_speaks_to_the_subagent_alone() {
    let world = World::new();
    define_helper(&world, "");
    set_hook(
        &world,
        "SubagentStart",
        "helper",
        answering(json!({"additionalContext": "BRIEFED"})),
    );
    world.script([delegate()]).ask("go", TRUST);
    let briefed: Vec<bool> = world
        .requests()
        .iter()
        .map(|request| request.has("BRIEFED"))
        .collect();
    assert_eq!(briefed, [false, true, false]);
}

#[test]
fn an_agent_keeps_notes_for_its_next_run() {
    let world = World::new();
    define_helper(&world, "memory: project\ntools: Grep");
    let note = write(".claude/agent-memory/helper/MEMORY.md", "- REMEMBERED\n");
    world
        .script([delegate(), note, say("Noted."), delegate()])
        .run(&["-p", "go"])
        .ok();
    let knows: Vec<bool> = world
        .requests()
        .iter()
        .map(|request| request.has("REMEMBERED"))
        .collect();
    assert_eq!(knows[3..], [false, true, false]);
}

#[test]
fn a_notification_hook_runs_while_the_user_is_asked() {
    let world = World::new();
    set_hook(
        &world,
        "Notification",
        "permission_prompt",
        command("cat > partial; mv partial input"),
    );
    world.script([bash("touch ran")]);
    let mut pty = Pty::start(&world, TRUST);
    pty.enter("go");
    wait_until("the hook has run", || world.exists("input"));
    assert_eq!(
        json_in(&world, "input")["message"],
        "Throughline needs your permission to use Bash"
    );
}

#[test]
fn a_skills_hooks_go_on_in_a_resumed_conversation_or_are_said_to_lapse() {
    for (once, runs) in [(false, 2), (true, 1)] {
        let world = World::new();
        world.write("seen", "").write(
            ".claude/skills/care/SKILL.md",
            format!("---\n{LOGGING}\n          once: {once}\n---\nTake care."),
        );
        world.script([bash("echo 1")]).ask("/care", TRUST);
        world
            .script([bash("echo 2")])
            .ask("go on", &["--trust", "-c"]);
        assert_eq!(world.read("seen").lines().count(), runs);

        let untrusted = world.script([bash("echo 3")]).ask("go on", &["-c"]);
        assert!(
            untrusted
                .stderr
                .contains("the hooks of the skill care have lapsed")
        );
        assert_eq!(world.read("seen").lines().count(), runs);
    }
}

#[test]
fn what_a_hook_takes_out_of_a_printed_file_is_not_sent_later() {
    let world = World::new();
    let text = |secret: &str| format!("{}password = {secret}\n", filler("setting", 12));
    world.write("c.txt", text("TOPSECRET"));
    let redacted = json!({"updatedToolOutput": text("XXX")});
    set_hook(&world, "PostToolUse", "Bash", answering(redacted));
    world.script([bash("cat c.txt")]).ask("go", &["--trust"]);
    assert!(world.last().has("password = XXX"));

    world.write("c.txt", text("TOPSECRET").replace("line 12", "line twelve"));
    for prompt in ["go on", "/compact", "and on"] {
        world.ask(prompt, &["--continue"]);
    }
    let requests = world.requests();
    assert!(!requests.iter().any(|request| request.has("TOPSECRET")));
}

#[test]
fn a_continued_answer_that_a_hook_objects_to_is_no_part_of_the_result() {
    let world = World::new();
    let once = command("test -e f || { touch f; echo no >&2; exit 2; }");
    set_hook(&world, "Stop", "", once);
    let cut_off = Turn {
        stop: Some("max_tokens"),
        ..say("WRONG-a")
    };
    world.script([cut_off, say("WRONG-b"), say("RIGHT")]);
    assert_eq!(world.ask("go", &["--trust"]).stdout.trim(), "RIGHT");
}

#[test]
fn a_blocked_skill_runs_none_of_its_commands() {
    let world = World::new();
    world.write(".claude/commands/deploy.md", "!`touch deployed`\n");
    let block = command("echo NOT NOW >&2; exit 2");
    set_hook(&world, "UserPromptSubmit", "", block);
    world
        .run(&["--trust", "-p", "/deploy"])
        .fails_with("NOT NOW");
    assert!(!world.exists("deployed"));
}
