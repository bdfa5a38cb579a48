use serde_json::json;

use crate::support::*;

fn propose(plan: &str) -> Turn {
    call("ExitPlanMode", json!({"plan": plan}))
}

#[test]
fn writes_are_refused_whatever_the_rules_allow_until_the_plan_is_approved() {
    for model in WIRES {
        let world = World::new();
        let enter = call("EnterPlanMode", json!({}));
        world.script([
            enter,
            write("early", "x"),
            bash("touch shell"),
            propose("Write late."),
            write("late", "x"),
        ]);
        world.ask(
            "plan it",
            &["--model", model, "--allowedTools", "ExitPlanMode"],
        );
        assert_eq!(
            ["early", "shell", "late"].map(|file| world.exists(file)),
            [false, false, true]
        );
        assert_extends(&world.requests());
    }
}

#[test]
fn with_no_one_to_approve_the_mode_and_the_plan_outlast_a_compaction_and_a_resume() {
    let world = World::new();
    world.script([
        propose("Rename the frobnicator."),
        bash("ls"),
        say("That is my plan."),
    ]);
    let run = world.ask("plan it", &["--permission-mode", "plan"]);
    assert!(
        run.stderr.contains("Rename the frobnicator."),
        "the user sees the plan"
    );
    world.ask(&format!("more\n{}", filler("paste", 400)), &["--continue"]);
    world.ask("/compact", &["--continue"]);

    world
        .script([write("made", "x")])
        .ask("go on", &["--continue"]);
    assert!(!world.exists("made") && world.last().has("Rename the frobnicator."));
    world.script([write("made", "x")]).ask(
        "approved",
        &["--continue", "--permission-mode", "acceptEdits"],
    );
    assert!(world.exists("made") && world.last().has("Plan mode has ended"));
}

#[test]
fn the_user_enters_it_with_a_command() {
    let world = World::new();
    world.ask("hello", &[]);
    world
        .script([write("made", "x")])
        .ask("/plan the refactoring", &["--continue"]);
    assert!(
        !world.exists("made")
            && world
                .last()
                .texts("user")
                .contains(&"the refactoring".to_owned())
    );
    assert_extends(&world.requests());
}

#[test]
fn a_question_with_no_user_to_answer_is_an_error_and_the_job_goes_on() {
    let world = World::new();
    let question = json!({"question": "Which?", "header": "Pick", "options": [{"label": "A"}, {"label": "B"}]});
    world
        .script([call("AskUserQuestion", json!({"questions": [question]}))])
        .ask("choose", &[]);
    assert!(world.last().results()[0].contains("no one is here to answer"));
}
