//! Commands that go on while the conversation does.

use serde_json::json;

use super::pty::*;
use crate::support::*;

const FAILS_LATER: &str =
    "touch held; until [ -e go ]; do sleep 0.02; done; echo broken $((6 * 7)); exit 3";

fn with_a_task(world: &World) -> Pty {
    world.script([
        call(
            "Bash",
            json!({"command": FAILS_LATER, "run_in_background": true}),
        ),
        say("Started."),
    ]);
    let mut pty = Pty::start(world, &ALLOWED);
    pty.enter("go").rests_on("Started.");
    pty.shows("· 1 task ·");
    pty
}

#[test]
fn the_end_of_a_task_is_shown_and_wakes_the_model() {
    let world = World::new();
    let pty = with_a_task(&world);
    world.script([say("It failed.")]).write("go", "");
    let screen = pty.rests_on("It failed.");
    insta::assert_snapshot!(conversation_on(&screen));
    assert!(!screen.contains("1 task"));
    assert!(world.last().has("broken 42"));
    assert_extends(&world.requests());
}

#[test]
fn control_b_sends_a_command_to_the_background() {
    let world = World::new();
    let mut pty = Pty::in_mid_turn(&world);
    pty.shows("Ctrl+B");
    pty.press(CTRL_B).rests_on("· 1 task ·");
    assert!(world.last().results()[0].contains("The user moved it"));
    world.write("go", "");
    pty.shows("Background task finished");
}

#[test]
fn control_b_works_on_the_users_own_command() {
    let world = World::new();
    let mut pty = Pty::start(&world, &[]);
    pty.enter(&format!("!{FAILS_LATER}"));
    wait_until("the command runs", || world.exists("held"));
    pty.press(CTRL_B).rests_on("· 1 task ·");
}

#[test]
fn the_time_limit_sends_a_command_to_the_background() {
    let world = World::new();
    world.script([call("Bash", json!({"command": FAILS_LATER, "timeout": 50}))]);
    let mut pty = Pty::start(&world, &ALLOWED);
    pty.enter("go").rests_on("· 1 task ·");
    assert!(world.last().results()[0].contains("time limit"));
}

#[test]
fn a_task_that_the_user_stops_wakes_no_one_and_the_model_learns_of_it() {
    let world = World::new();
    let mut pty = with_a_task(&world);
    pty.enter("/tasks").shows("1. touch held");
    pty.enter("/tasks stop 1")
        .wait("no task", |screen| !screen.contains("· 1 task"));
    pty.enter("next").rests_on("  done");
    assert_eq!(world.requests().len(), 3);
    assert!(world.last().has("stopped by the user"));
}

#[test]
fn rewinding_and_leaving_ask_before_they_stop_a_task() {
    let world = World::new();
    let mut pty = with_a_task(&world);
    pty.enter("/rewind 1")
        .shows("Stop 1 background task and go on?");
    assert!(
        pty.press("2")
            .rests_on("Nothing was stopped.")
            .contains("· 1 task")
    );
    pty.press(CTRL_D).shows("Stop 1 background task and leave?");
    assert_eq!(pty.press("1").exit_code(), 0);
}
