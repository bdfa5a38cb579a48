//! Stopping a turn, and looking at one while it runs.

use super::pty::*;
use crate::support::*;

#[test]
fn escape_at_a_question_stops_the_whole_turn() {
    let world = World::new();
    world.script([calls([bash("touch a"), bash("touch b")])]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("Allow Bash?");
    assert!(!pty.press(ESC).rests_on("Interrupted.").contains("touch b"));
    assert_eq!(world.requests().len(), 1);
    pty.enter("instead").rests_on("  done");
    assert!(world.last().results()[0].contains("before it ran"));
}

#[test]
fn commands_that_only_look_are_answered_in_mid_turn_and_hold_nothing_back() {
    let world = World::new();
    world
        .server
        .on(|request| (request.purpose == "side-question").then(|| say("An aside.")));
    let mut pty = Pty::in_mid_turn(&world);
    pty.enter("/cost").shows("Requests  1");
    pty.enter("/context").shows("system and tools");
    pty.enter("/btw how far along?")
        .enter("and also this")
        .shows("An aside.");
    world.write("go", "");
    pty.rests_on("  done");

    assert_eq!(world.requests_for("work").len(), 2);
    assert!(world.last().has("and also this"));
    assert!(!world.last().has("how far along"));
    assert_eq!(world.records("aside").len(), 1, "it is on the bill");
}

#[test]
fn escape_twice_opens_the_rewind() {
    let world = World::new();
    let mut pty = Pty::start(&world, &["first words"]);
    pty.rests_on("  done");
    pty.press(ESC).shows("Esc again");
    pty.press(ESC).shows("❯ first words");
}

#[test]
fn a_command_that_only_looks_leaves_a_question_open() {
    let world = World::new();
    world.script([bash("touch a")]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("Allow Bash?");
    pty.enter("/context").shows("system and tools");
    pty.press("1").rests_on("  done");
    assert!(world.exists("a"));
    assert!(!world.last().texts("user").contains(&"/context".to_owned()));
}

#[test]
fn two_escapes_that_arrive_together_open_the_rewind() {
    // The second is how a terminal with the newer keyboard protocol spells the key.
    for escape in [ESC, "\x1b[27u"] {
        let world = World::new();
        let mut pty = Pty::start(&world, &["first words"]);
        pty.rests_on("  done");
        pty.press(&escape.repeat(2)).shows("❯ first words");
    }
}
