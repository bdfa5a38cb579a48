//! Permissions, plans, the model's questions and modes.

use serde_json::json;

use super::pty::*;
use crate::support::*;

#[test]
fn a_call_is_allowed_once_or_always_or_answered_in_words() {
    let world = World::new();
    world.script([
        bash("touch a"),
        bash("touch b"),
        bash("touch c"),
        bash("touch c"),
        say("The end"),
    ]);
    let mut pty = Pty::start(&world, &["--trust"]);
    let asks = |pty: &Pty, command: &str| {
        pty.wait(command, |screen| {
            screen.contains(&format!("┃ {command}")) && screen.contains("❯ 1. Yes")
        });
    };
    asks(pty.enter("go"), "touch a");
    asks(pty.press("\r"), "touch b");
    asks(pty.enter("2 files are enough"), "touch c");
    pty.enter("2").rests_on("The end");
    assert_eq!(
        ["a", "b", "c"].map(|name| world.exists(name)),
        [true, false, true]
    );
    assert!(
        world
            .last()
            .texts("user")
            .contains(&"2 files are enough".to_owned())
    );
    world
        .script([bash("touch c")])
        .run(&["--trust", "-p", "again"])
        .ok();
    assert!(
        !world.last().results()[0].contains("Refused"),
        "the rule was saved"
    );
}

#[test]
fn shift_tab_reaches_plan_mode_and_approval_leaves_it() {
    let world = World::new();
    world.script([
        call("ExitPlanMode", json!({"plan": "1. Change **everything**"})),
        say("The end"),
    ]);
    let mut pty = Pty::start(&world, &[]);
    pty.press(SHIFT_TAB).shows("· accept edits ·");
    pty.press(SHIFT_TAB).shows("· plan mode ·");
    assert!(
        pty.enter("go")
            .shows("Go ahead with this plan?")
            .contains("┃ 1. Change everything")
    );
    assert!(pty.press("\r").rests_on("The end").contains("· default ·"));
    assert_eq!(world.last().results(), ["The plan is approved."]);
}

#[test]
fn the_models_questions_are_answered_or_declined() {
    let world = World::new();
    let question =
        |text| json!({"question": text, "options": [{"label": "red"}, {"label": "blue"}]});
    world.script([call(
        "AskUserQuestion",
        json!({"questions": [question("Walls?"), question("Door?")]}),
    )]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("Walls?");
    pty.press(DOWN).press("\r").shows("Door?");
    pty.press(ESC).rests_on("  done");
    assert_eq!(
        world.last().results(),
        ["Walls?\nblue\n\nDoor?\n(not answered)"]
    );
}
