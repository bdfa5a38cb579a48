//! What a session keeps through interrupts and cuts, and that it goes on hearing the user.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::*;
use crate::terminal::pty::{Pty, held};

const ESC: &str = "\x1b";

/// Settings with a hook on `event` that hangs the first time that its input holds `word`.
fn hook_that_hangs_once(event: &str, word: &str) -> String {
    let command = format!("if grep -q {word} && [ ! -e hung ]; then touch hung; sleep 600; fi");
    json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

/// Has the model read enough to force several cuts in a small window.
fn work_through_cuts(world: &World) {
    for n in 0..30 {
        let path = format!("{n}.txt");
        world.write(&path, filler(&path, 150));
        let remark = filler(&format!("remark {n}"), 25);
        world.script([Turn {
            text: remark,
            ..read(&path)
        }]);
    }
    world.ask(
        "read them all",
        &["--continue", "--context-window", "24000"],
    );
}

#[test]
fn a_queued_message_outlives_an_interrupt_of_its_hook() {
    let world = World::new();
    world.script([held()]);
    let settings = hook_that_hangs_once("UserPromptSubmit", "QUINCE");
    let mut pty = Pty::start(&world, &["--settings", &settings, "--allowedTools", "Bash"]);
    pty.enter("start");
    wait_until("the work begins", || !world.requests().is_empty());
    pty.enter("use QUINCE").shows("queued: use QUINCE");
    world.write("go", "");
    wait_until("the hook hangs", || world.exists("hung"));

    pty.press(ESC).shows("Interrupted.");
    pty.rests_on("  done");
    assert_eq!(world.last().count("use QUINCE"), 1);
}

#[test]
fn a_message_that_is_interrupted_before_it_is_recorded_is_handed_back() {
    let world = World::new();
    let settings = hook_that_hangs_once("UserPromptSubmit", "QUINCE");
    let mut pty = Pty::start(&world, &["--settings", &settings]);
    pty.enter("use QUINCE");
    wait_until("the hook hangs", || world.exists("hung"));

    pty.press(ESC).rests_on("Interrupted.");
    pty.enter(" jam").rests_on("  done");
    assert_eq!(world.last().count("use QUINCE jam"), 1);
}

#[test]
fn an_interrupt_of_the_hooks_around_clear_leaves_a_conversation_that_works() {
    for event in ["SessionEnd", "SessionStart"] {
        let world = World::new();
        let settings = hook_that_hangs_once(event, "clear");
        let mut pty = Pty::start(&world, &["--settings", &settings]);
        pty.enter("/clear");
        wait_until("the hook hangs", || world.exists("hung"));

        pty.press(ESC).rests_on("Started a new conversation.");
        pty.enter("hello").rests_on("  done");
        assert_eq!(world.records("user").len(), 1, "{event}");
    }
}

#[test]
fn commands_that_read_the_whole_log_can_be_interrupted() {
    for command in ["/recall pears", "/rewind", "/uncompact", "/pin #5"] {
        let world = World::new();
        let mut pty = Pty::start(&world, &[]);
        pty.enter("about pears").rests_on("  done");
        // A pipe that stays silent stands for a log that takes long to read.
        let log = world.transcript();
        fs::remove_file(&log).unwrap();
        assert!(Command::new("mkfifo").arg(&log).status().unwrap().success());
        let writer = std::thread::spawn(move || fs::File::create(log).unwrap());

        pty.enter(command);
        wait_until("the log is being read", || writer.is_finished());
        pty.press(ESC).shows("Interrupted.");
    }
}

#[test]
fn the_report_of_a_hand_off_outlasts_the_cuts_that_follow() {
    let world = World::new();
    world.ask("hello", &[]);
    world.script([say("The lock order is wrong.")]);
    world.ask("/handoff haiku review the design", &["--continue"]);
    work_through_cuts(&world);

    let last = world.last();
    assert!(!last.has("0.txt line 1"), "the early work is cut");
    assert!(last.has("The lock order is wrong."));
}

#[test]
fn a_message_that_a_cut_took_can_be_pinned_by_its_number() {
    let world = World::new();
    let window = ["--continue", "--context-window", "24000"];
    let rules = filler("rule", 60);
    world.ask(&rules, &window[1..]);
    let id = &world.records("user")[0]["id"];
    let mut warnings = String::new();
    for n in 0..40 {
        warnings += &world.ask(&filler(&format!("note {n}"), 55), &window).stderr;
        if warnings.contains(&format!("#{id} ")) {
            break;
        }
    }
    assert!(warnings.contains("/pin #N"), "{warnings}");
    assert!(!world.last().has(rules.trim()));

    world.ask(&format!("/pin #{id}"), &window);
    work_through_cuts(&world);
    assert!(world.last().has(rules.trim()));
}

#[test]
fn a_record_that_a_search_names_can_be_shown_by_its_number() {
    let world = World::new();
    let message = format!("Pears first.\n{}\nPlums last.", filler("fruit", 40));
    world.ask(&message, &[]);
    let number = format!("#{}", world.records("user")[0]["id"]);
    let found = world.ask("/recall pears", &["--continue"]).stdout;
    assert!(found.contains(&number) && !found.contains("Plums last."));
    let shown = world.ask(&format!("/recall {number}"), &["--continue"]);
    assert!(shown.stdout.contains(&message), "{}", shown.stdout);
}

#[test]
fn only_a_message_of_the_users_can_be_pinned_by_number() {
    let world = World::new();
    world.ask("hello", &[]);
    let reply = &world.records("reply")[0]["id"];
    world
        .run(&["-c", "-p", &format!("/pin #{reply}")])
        .fails_with("is not one of your messages");
}

#[test]
fn a_pin_may_start_with_a_number_sign() {
    let world = World::new();
    world.ask("hello", &[]);
    world.ask("/pin #2 is the ticket to close", &["--continue"]);
    world.ask("go on", &["--continue"]);
    assert!(world.last().has("#2 is the ticket to close"));
}

#[test]
fn one_model_on_another_provider_is_not_sent_its_old_thinking() {
    let world = World::new();
    let thought = Turn {
        thinking: "A private thought.".to_owned(),
        ..say("Done.")
    };
    world
        .script([thought])
        .ask("first", &["--model", "anthropic/same"]);
    world.ask("second", &["--continue", "--model", "openai/same"]);
    world.ask("third", &["--continue", "--model", "anthropic/same"]);

    assert!(!world.last().body.to_string().contains("A private thought."));
    for model in world.records("model") {
        assert_eq!(model["name"], "same");
    }
}

#[test]
fn a_long_message_can_be_pinned_and_stays_whole() {
    let world = World::new();
    let window = ["--continue", "--context-window", "24000"];
    let spec = filler("requirement", 400);
    world.ask(&spec, &window[1..]);
    let id = &world.records("user")[0]["id"];
    world.ask(&format!("/pin #{id}"), &window);
    for n in 0..4 {
        world.ask(&filler(&format!("paste {n}"), 300), &window);
    }
    work_through_cuts(&world);
    assert!(world.records("cut").len() > 1);
    for request in world.requests_for("work") {
        assert!(request.has(spec.trim()));
    }

    let again = world.run(&[&window[..], &["-p", &format!("/pin #{id}")]].concat());
    again.fails_with("`/pin TEXT`").fails_with("`/unpin N`");
}

#[test]
fn the_reports_on_the_window_use_none_of_the_engines_names() {
    let world = World::new();
    world.ask("hello", &[]);
    work_through_cuts(&world);
    world.ask(
        &filler("paste", 900),
        &["--continue", "--context-window", "200k"],
    );
    // In the smaller window, a cut is due.
    let window = ["--continue", "--context-window", "20000"];
    let plan = world.ask("/context plan", &window).stdout;
    assert!(plan.contains("Next: a cut from"), "{plan}");
    let all = world.ask("/context all", &window).stdout;
    assert!(all.contains("your messages"), "{all}");
    for report in [plan, all] {
        let words: Vec<&str> = report.split(|c: char| !c.is_alphabetic()).collect();
        let names = "assistant boundary collapse engine facts ledger listing micro prose round rounds snip summary";
        for name in names.split(' ') {
            assert!(!words.contains(&name), "{name}: {report}");
        }
    }
}
