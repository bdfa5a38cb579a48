//! Stopping a turn, and looking at one while it runs.

use serde_json::json;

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
    pty.enter("/cost").shows("Steps     1");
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

#[test]
fn a_queued_message_that_a_hook_blocks_leads_to_no_request() {
    let world = World::new();
    let script = "if grep -q BLOCKED; then echo NOT NOW >&2; exit 2; fi";
    let hook = json!({"type": "command", "command": script});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}});
    world.write(".claude/settings.json", settings.to_string());
    let [held, go] = ["held", "go"].map(|name| world.repo.join(name));
    world.server.on(move |_| {
        std::fs::write(&held, "").unwrap();
        wait_until("the message is queued", || go.exists());
        None
    });
    let mut pty = Pty::start(&world, &["--trust", "begin"]);
    wait_until("the reply is on its way", || world.exists("held"));
    // The answer to the command shows that the message before it has reached the session.
    pty.enter("BLOCKED").enter("/cost").shows("Steps");
    world.write("go", "");
    pty.rests_on("NOT NOW");
    assert_eq!(world.requests().len(), 1);
}

#[test]
fn a_queued_message_ends_what_a_skill_allowed() {
    let world = World::new();
    let skill = "---\nallowed-tools: Bash\n---\nWork.\n";
    world.write(".claude/commands/work.md", skill);
    world.script([held(), bash("touch late")]);
    let mut pty = Pty::start(&world, &["--trust", "/work"]);
    wait_until("the command runs", || world.exists("held"));
    pty.enter("and this").enter("/cost").shows("Steps");
    world.write("go", "");
    pty.shows("Allow Bash?");
    assert!(!world.exists("late"));
}

#[test]
fn words_typed_at_a_subagents_question_reach_every_agent_above_it() {
    let world = World::new();
    let delegate = |task: &str| call("Agent", json!({"description": "d", "prompt": task}));
    world.script([delegate("outer"), delegate("inner"), bash("touch a")]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("Allow Bash");
    pty.enter("leave production alone");
    wait_until("each agent has gone on", || world.requests().len() == 6);
    for request in &world.requests()[3..] {
        let messages = request.texts("user");
        assert!(messages.contains(&"leave production alone".to_owned()));
    }
}
