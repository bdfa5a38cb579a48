//! What stays true through cuts, outages and redaction.

use serde_json::json;

use crate::support::*;

const SMALL: [&str; 2] = ["--context-window", "20000"];

/// Queues reads of about 2,400 tokens each, which make a small window fold several times.
fn script_reads(world: &World, count: usize) {
    for n in 0..count {
        let name = format!("{n}.txt");
        world.write(&name, filler(&name, 150)).script([read(&name)]);
    }
}

/// Queues steps with so much prose that a cut has to ask for a memo.
fn script_talkative_steps(world: &World, count: usize) {
    for n in 0..count {
        let text = filler(&format!("thought {n}"), 120);
        world.script([Turn {
            text,
            ..bash(&format!(": {n}"))
        }]);
    }
}

#[track_caller]
fn assert_never_answered(world: &World) {
    assert!(!world.records("cut").is_empty());
    for request in world.requests_for("work") {
        assert!(!request.has("(answered)"), "{}", request.text());
    }
}

#[test]
fn a_task_is_not_called_answered_after_an_empty_reply() {
    let world = World::new();
    world.script([say("")]);
    script_talkative_steps(&world, 20);
    world.ask("PORT THE PARSER", &SMALL);
    assert_never_answered(&world);

    // Once the turn has really ended, it is.
    script_talkative_steps(&world, 20);
    world.ask("next", &[&SMALL[..], &["--continue"]].concat());
    assert!(world.last().has("(answered)"));
}

#[test]
fn a_stop_hooks_objection_keeps_the_task_open_and_outlasts_cuts() {
    let world = World::new();
    world.script([say("all done")]);
    script_reads(&world, 40);
    let script = "test -e objected && exit 0; touch objected; echo THE-TESTS-FAIL >&2; exit 2";
    let settings =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": script}]}]}});
    world.ask(
        "PORT THE PARSER",
        &[&SMALL[..], &["--settings", &settings.to_string()]].concat(),
    );
    assert_never_answered(&world);
    for request in &world.requests_for("work")[1..] {
        assert_eq!(request.count("THE-TESTS-FAIL"), 1);
    }
}

#[test]
fn the_user_is_told_which_message_gave_way_and_how_to_pin_it() {
    let world = World::new();
    let args = [&SMALL[..], &["--continue"]].concat();
    world.ask(&filler("spec 0", 200), &SMALL);
    let mut told = String::new();
    for n in 1..8 {
        told += &world.ask(&filler(&format!("spec {n}"), 200), &args).stderr;
    }
    let id = &world.records("user")[0]["id"];
    assert!(told.contains(&format!("#{id} \"spec 0 line 1")), "{told}");
    assert!(told.contains("`/pin #N`"), "{told}");
}

#[test]
fn the_user_is_told_of_a_message_too_long_for_the_window() {
    let world = World::new();
    let run = world.run_with_input(
        &[&SMALL[..], &["-p"]].concat(),
        filler("spec", 5000).as_bytes(),
    );
    assert!(run.ok().stderr.contains("your message is too long"));
}

#[test]
fn an_outage_during_a_cut_does_not_switch_memos_off() {
    let world = World::new();
    script_talkative_steps(&world, 30);
    world
        .server
        .on(|request| (request.purpose == "summary").then(|| Turn::error(529, "Overloaded")));
    let mut command =
        world.command(&[&SMALL[..], &["--allowedTools", "Bash", "-p", "go"]].concat());
    let output = command
        .env("CLAUDE_CODE_MAX_RETRIES", "0")
        .output()
        .unwrap();
    Run::from(output).fails_with("Overloaded");

    world.server.on(|_| None);
    world.ask("go on", &[&SMALL[..], &["--continue"]].concat());
    assert!(world.last().has(MEMO));
}

#[test]
fn a_learned_window_yields_to_the_flag() {
    let world = World::new();
    world.server.configure(|state| state.window = Some(20_000));
    script_reads(&world, 12);
    world.ask("read", &[]);
    world.server.configure(|state| state.window = None);
    let window = |args: &[&str]| {
        let map = world.ask("/context --json", &[&["--continue"], args].concat());
        map.events()[0]["window"].as_u64().unwrap()
    };
    let model = ["--context-window", "1M"];
    assert!(window(&[]) <= 20_000);
    assert_eq!(window(&model), 1_000_000);
}

#[test]
fn a_call_that_redaction_would_change_is_not_run() {
    let world = World::new();
    world.script([bash(&format!("echo '{KEY}' > made.txt"))]);
    world.ask("go", &[]);
    assert!(!world.exists("made.txt"));
    assert!(world.last().results()[0].contains("key"));
}

#[test]
fn a_command_that_copies_the_mark_of_a_redaction_is_not_run() {
    let world = World::new();
    let line = format!("KEY={KEY}\n");
    world.write("config", &line);
    world.script([bash("echo 'KEY=[redacted key]' > config")]);
    world.ask("go", &["--allowedTools", "Bash"]);
    assert_eq!(world.read("config"), line);
    assert!(world.last().results()[0].starts_with("Not run"));
}
