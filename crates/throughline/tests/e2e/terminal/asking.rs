//! Plans, the model's questions and modes.

use serde_json::json;

use super::pty::*;
use crate::support::*;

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
fn an_answer_outlasts_stopping_at_the_next_question() {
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
    pty.press(ESC).rests_on("Interrupted.");
    pty.enter("go on").rests_on("  done");
    assert_eq!(
        world.last().results(),
        ["Walls?\nblue\n\nDoor?\n(not answered: the user interrupted)"]
    );
}

#[test]
fn a_question_may_have_several_answers() {
    let world = World::new();
    let options = json!([{"label": "red"}, {"label": "green"}, {"label": "blue"}]);
    let question = json!({"question": "Which?", "multiSelect": true, "options": options});
    world.script([call("AskUserQuestion", json!({"questions": [question]}))]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("Which?");
    insta::assert_snapshot!(conversation_on(&pty.press(" 3").shows("[x] blue")));
    pty.press("\r").rests_on("  done");
    assert_eq!(world.last().results(), ["Which?\nred\nblue"]);
}
