//! /clear, /resume, /rewind, /uncompact, /summary and /pin.

use serde_json::json;

use super::pty::*;
use crate::support::*;

fn go_on(world: &World, input: &str) -> String {
    world.ask(input, &["--continue"]).stdout
}

#[test]
fn clear_starts_afresh_and_resume_picks_the_old_conversation_up() {
    let world = World::new();
    world.ask("about pears", &[]);
    world.script([say("Apples it is.")]);
    let mut pty = Pty::start(&world, &[]);
    pty.enter("about apples")
        .enter("/clear")
        .enter("fresh")
        .rests_on("› fresh\n\n  done");
    assert!(!world.last().has("apples"));
    assert!(
        pty.enter("/resume")
            .shows("Resume which")
            .contains("about pears")
    );
    pty.press("APPLES").wait("one choice", |screen| {
        screen.contains("❯ about apples") && !screen.contains("pears")
    });
    assert_eq!(
        pty.press("\r")
            .rests_on("Resumed")
            .matches("Apples it is.")
            .count(),
        2
    );
    pty.enter("more").rests_on("› more\n\n  done");
    assert_extends(&[world.requests()[1].clone(), world.last()]);
}

#[test]
fn rewind_offers_the_files_and_hands_the_message_back() {
    let world = World::new();
    world.script([
        write("a", "1"),
        say("One."),
        edit("a", "1", "2"),
        write("b", "new"),
        say("Two."),
    ]);
    let mut pty = Pty::start(&world, &ALLOWED);
    pty.enter("first").rests_on("One.");
    pty.enter("second").enter("/rewind").shows("❯ second");
    pty.press("\r").shows("Put these files back");
    pty.enter("y").rests_on("Removed b.");
    assert_eq!((world.read("a").as_str(), world.exists("b")), ("1", false));
    pty.enter(", but better").rests_on("  done");
    assert!(world.last().has("second, but better") && !world.last().has("Two."));
    assert_extends(&[world.requests()[1].clone(), world.last()]);
}

#[test]
fn rewind_leaves_the_original_log_and_by_default_the_files() {
    let world = World::new();
    world.ask("first", &[]);
    go_on(world.script([write("a", "1")]), "regrettable");
    let (original, log) = (world.transcript(), world.read(world.transcript()));
    assert!(go_on(&world, "/rewind").starts_with("1. regrettable\n2. first\n"));
    for (arguments, problem) in [
        ("3", "no message 3"),
        ("0", "no message 0"),
        ("1 everything", "usage"),
    ] {
        world
            .run(&["-c", "-p", &format!("/rewind {arguments}")])
            .fails_with(problem);
    }
    assert!(go_on(&world, "/rewind 1").contains("Left a as it is."));
    go_on(&world, "third");
    assert!(world.last().has("first") && !world.last().has("regrettable") && world.exists("a"));
    assert_eq!(world.read(original), log);
}

#[test]
fn rewind_covers_subagents_and_never_loses_other_peoples_changes() {
    for (which, mine) in [("files", "edited by hand"), ("all-files", "original")] {
        let world = World::new();
        world.write("mine", "original").ask("first", &[]);
        let delegate = call("Agent", json!({"description": "d", "prompt": "write it"}));
        go_on(
            world.script([
                read("mine"),
                write("mine", "model"),
                delegate,
                write("theirs", "x"),
            ]),
            "regrettable",
        );
        assert!(world.exists("theirs"));
        let report = go_on(
            world.write("mine", "edited by hand"),
            &format!("/rewind 1 {which}"),
        );
        assert_eq!(
            (world.read("mine").as_str(), world.exists("theirs")),
            (mine, false),
            "{report}"
        );
        let copy = report
            .lines()
            .find_map(|line| line.split_once("what it held is in "))
            .map_or("mine", |(_, at)| at);
        assert_eq!(world.read(copy), "edited by hand");
    }
}

fn read_a_lot(world: &World, args: &[&str], files: usize) {
    let thinking = |turn| Turn {
        thinking: "early thought".to_owned(),
        ..turn
    };
    for n in 0..files {
        world
            .write(format!("f{n}"), filler(&format!("f{n}"), 150))
            .script([thinking(bash(&format!("cat f{n}")))]);
    }
    world.ask("read them", &[args, &["--context-policy", "keep"]].concat());
}

#[test]
fn uncompact_brings_back_what_a_cut_removed_and_keeps_what_followed() {
    let world = World::new();
    read_a_lot(&world, &[], 30);
    world
        .run(&["-c", "-p", "/uncut"])
        .fails_with("no cut to undo");
    let before = world.last();
    go_on(&world, "/compact");
    go_on(
        world.script([Turn {
            thinking: "late thought".to_owned(),
            ..say("Later answer.")
        }]),
        "later",
    );
    assert!(!world.last().has("f0 line 75 "));
    let cost = go_on(&world, "/cost").lines().next().unwrap().to_owned();
    go_on(&world, "/uncompact");
    assert!(go_on(&world, "/cost").starts_with(&cost), "the bill stays");
    let run = world.ask("and now", &["-c", "--strict-cache"]);
    let after = world.last();
    assert!(
        after.has("Later answer.") && !after.has(MEMO) && !after.has("late thought"),
        "{}",
        run.stderr
    );
    assert!(!run.stderr.contains("warning"), "{}", run.stderr);
    assert_extends(&[before, after]);
}

#[test]
fn a_conversation_without_its_cut_is_listed_apart_from_the_original() {
    let world = World::new();
    read_a_lot(&world, &[], 30);
    go_on(&world, "/compact");
    go_on(&world, "/uncut");
    let list = world.run(&["conversations"]).ok().stdout;
    for title in ["Uncut 1: read them", "  read them"] {
        assert_eq!(list.matches(title).count(), 1, "{list}");
    }
}

#[test]
fn uncompact_refuses_what_would_not_fit() {
    let world = World::new();
    read_a_lot(&world, &["--context-window", "32k"], 30);
    let transcript = world.transcript();
    world
        .run(&["-c", "--context-window", "32k", "-p", "/uncompact"])
        .fails_with("so it would be cut again at once. /recall fetches");
    assert_eq!(world.transcript(), transcript);
}

#[test]
fn the_memo_can_be_read_and_replaced() {
    let world = World::new();
    read_a_lot(&world, &[], 3);
    world.run(&["-c", "-p", "/memo"]).fails_with("no memo yet");
    go_on(&world, "/compact");
    assert_eq!(go_on(&world, "/summary").trim(), MEMO);
    world
        .run_with_input(&["-c", "-p", "/summary edit"], filler("x", 2000).as_bytes())
        .fails_with("has room for");
    world
        .run_with_input(&["-c", "-p", "/summary edit"], b"My own memo.")
        .ok();
    let mut pty = Pty::start(&world, &["-c"]);
    pty.enter("/summary edit").shows("  My own memo.");
    pty.enter(" Amended.")
        .enter("next")
        .rests_on("› next\n\n  done");
    assert!(world.last().count("My own memo. Amended.") == 1 && !world.last().has(MEMO));
}

#[test]
fn a_pin_outlasts_compactions_until_it_is_removed() {
    let world = World::new();
    world.ask("/pin Never touch vendor/.", &[]);
    go_on(&world, "/pin Use tabs.");
    assert_eq!(
        go_on(&world, "/pin"),
        "1. Never touch vendor/.\n2. Use tabs.\n"
    );
    let compact = || {
        read_a_lot(&world, &["-c"], 3);
        go_on(&world, "/compact");
        go_on(&world, "next");
        ["Never touch vendor/.", "Use tabs."].map(|pin| world.last().count(pin))
    };
    assert_eq!(compact(), [1, 1]);
    go_on(&world, "/unpin 1");
    assert_eq!(compact(), [0, 1]);
    world.run(&["-c", "-p", "/unpin 1"]).fails_with("usage");
}
