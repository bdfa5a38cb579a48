//! A model that gets nowhere.

use super::*;

const NUDGE: &str = "times with the same result";

#[test]
fn a_repeated_call_gets_one_nudge_and_then_ends_the_run() {
    let world = World::new();
    world.script(vec![call("Grep", json!({"pattern": "absent"})); 30]);
    world
        .run(&["-p", "go"])
        .fails_with("the same Grep call 20 times");
    assert_eq!(world.requests().len(), 20);
    assert_eq!(world.requests()[2].count(NUDGE), 0);
    assert_eq!(world.requests()[3].count(NUDGE), 1);
    assert_eq!(world.last().count(NUDGE), 1);
}

#[test]
fn taking_turns_between_two_calls_is_a_loop_too() {
    let world = World::new();
    for _ in 0..30 {
        world.script([bash("echo a"), bash("echo b")]);
    }
    world.run(&["-p", "go"]).fails_with("the same Bash call");
}

#[test]
fn the_same_test_after_each_new_change_is_not_a_loop() {
    let world = World::new();
    for number in 0..12 {
        world.script([write(&format!("{number}.txt"), "x"), bash("echo ok")]);
    }
    world.ask("go", &[]);
    assert!(!world.last().has(NUDGE));
}

#[test]
fn waiting_with_sleep_is_given_more_time() {
    let world = World::new();
    world
        .script(vec![bash("sleep 0; echo pending"); 12])
        .ask("go", &[]);
    assert!(!world.last().has(NUDGE));
}

#[test]
fn a_run_with_no_answer_and_no_call_fails() {
    let world = World::new();
    world.script([say(""), say("")]);
    world
        .run(&["-p", "go"])
        .fails_with("gave no answer and did nothing");
}

#[test]
fn a_new_description_does_not_make_a_new_call() {
    let world = World::new();
    for attempt in ["first", "second", "third"] {
        world.script([call(
            "Bash",
            json!({"command": "false", "description": attempt}),
        )]);
    }
    world.ask("go", &[]);
    assert!(world.last().has(NUDGE));
}

#[test]
fn a_run_with_no_answer_whose_only_call_was_refused_fails() {
    let world = World::new();
    world.script([bash("touch x"), say(""), say("")]);
    world
        .run(&["-p", "go"])
        .fails_with("gave no answer and did nothing");
}
