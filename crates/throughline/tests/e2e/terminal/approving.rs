//! What a permission question shows, and what each answer allows.

use serde_json::json;

use super::pty::*;
use crate::support::*;

const PRICES: &str =
    "import math\n\nRATE = 20\n\ndef total(net):\n    return int(net * RATE)\n\nprint(total(3))\n";

#[track_caller]
fn asks_about(pty: &Pty, command: &str) {
    pty.wait(command, |screen| {
        screen.contains(&format!("┃ {command}\n")) && screen.contains("❯ 1. Yes")
    });
}

#[test]
fn an_edit_is_shown_in_its_file_before_the_question() {
    let world = World::new();
    world.write("prices.py", PRICES);
    world.script([read("prices.py"), edit("prices.py", "int(net", "round(net")]);
    let mut pty = Pty::start(&world, &["go"]);
    insta::assert_snapshot!(conversation_on(&pty.shows("Allow Edit?")));
    assert_eq!(world.read("prices.py"), PRICES);
    pty.press("1").rests_on("  done");
    assert!(world.read("prices.py").contains("round(net"));
}

#[test]
fn an_edit_that_cannot_apply_fails_without_a_question() {
    let world = World::new();
    world
        .write("prices.py", PRICES)
        .script([edit("prices.py", "absent", "x")]);
    let screen = Pty::start(&world, &["go"]).rests_on("  done");
    assert!(screen.contains("is not in prices.py"), "{screen}");
    assert!(!screen.contains("Copy it exactly"), "that is for the model");
}

#[test]
fn a_failing_edit_says_nothing_unasked_of_a_file_outside_the_project() {
    let world = World::new();
    let outside = world.home.join("diary");
    world
        .write(&outside, "private")
        .script([edit(outside.to_str().unwrap(), "guess", "x")]);
    Pty::start(&world, &["go"]).shows("Allow Edit?");
}

#[test]
fn a_subagents_command_comes_with_who_asks_what_for_and_why() {
    let world = World::new();
    world.script([
        call(
            "Agent",
            json!({"description": "check totals", "prompt": "run the tests"}),
        ),
        call(
            "Bash",
            json!({"command": "pytest -q tests", "description": "Run the unit tests"}),
        ),
    ]);
    let pty = Pty::start_with(&world, &["go"], 50, &[]);
    insta::assert_snapshot!(conversation_on(&pty.shows("Allow Bash")));
}

#[test]
fn ok_approves_and_other_words_are_a_reply_and_no_refusal() {
    let world = World::new();
    world.script([bash("touch a"), bash("touch b")]);
    let mut pty = Pty::start(&world, &["go"]);
    asks_about(&pty, "touch a");
    asks_about(pty.enter("OK"), "touch b");
    pty.enter("you have 1 already").rests_on("  done");
    assert_eq!(["a", "b"].map(|name| world.exists(name)), [true, false]);
    assert!(
        world
            .last()
            .texts("user")
            .contains(&"you have 1 already".to_owned())
    );
    assert!(!world.last().has("said no"));
}

#[test]
fn a_grant_lasts_until_the_conversation_is_left() {
    let world = World::new();
    world.script([
        write("a", "1"),
        say("One."),
        write("b", "2"),
        say("Two."),
        write("c", "3"),
    ]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("Allow Write?");
    pty.press("2").rests_on("One.");
    pty.enter("again").rests_on("Two.");
    assert!(world.exists("b"));
    pty.enter("/clear").enter("anew").shows("┃ c +1");
}

#[test]
fn a_saved_rule_holds_at_the_next_launch_until_it_is_removed() {
    let world = World::new();
    world.script([bash("mkdir a")]);
    let mut pty = Pty::start(&world, &["go"]);
    pty.shows("always allow Bash(mkdir *)");
    pty.press("3").rests_on("  done");
    assert!(
        !world.exists(".throughline"),
        "nothing is written in the repository"
    );

    world.script([bash("mkdir b"), say("Made.")]);
    let mut pty = Pty::start(&world, &["go"]);
    assert!(!pty.rests_on("Made.").contains("trust"));
    assert!(world.exists("b"));
    pty.enter("/permissions")
        .shows("Saved for this project\n    1. allow Bash(mkdir *)");
    pty.enter("/permissions remove 1")
        .shows("Removed Bash(mkdir *)");

    world.script([bash("mkdir c")]).run(&["-p", "go"]).ok();
    assert!(!world.exists("c"));
}

#[test]
fn a_rule_in_the_local_settings_holds_and_can_be_removed_but_a_deny_rule_cannot() {
    let world = World::new();
    let file = ".throughline/settings.local.json";
    let settings = json!({"permissions": {"allow": ["Bash(touch a)"], "deny": ["WebFetch"]}});
    world
        .write(file, settings.to_string())
        .script([bash("touch a")]);
    let run = |input| world.run(&["--trust", "-p", input]);
    run("go").ok();
    assert!(world.exists("a"));
    run("/permissions remove 1").fails_with("only where it is set");
    run("/permissions remove 3").fails_with("no rule 3");
    run("/permissions remove 2").ok();
    assert!(!world.read(file).contains("touch"));
    assert!(world.read(file).contains("WebFetch"));
}
