//! The user's words stay through cuts, and nothing else can keep a request from fitting.

use super::*;

#[test]
fn a_specification_stays_whole_after_a_question_about_it() {
    let world = World::new();
    let spec = filler("requirement", 400);
    world.script([say("Shall I use SQLite?")]).ask(&spec, &[]);
    script_reads(&world, 45, 200);
    world.ask("Yes, go ahead.", &["--continue"]);
    world.ask("/compact", &["--continue"]);
    assert_answers(&world);
    assert_eq!(world.records("cut")[0]["decision"]["trigger"], "price");
    assert_eq!(world.last().count("requirement line"), 400);
}

#[test]
fn a_short_rule_outlasts_the_pastes_that_follow_it() {
    let world = World::new();
    let args = ["--continue", "--context-window", "16k"];
    world.ask("hello", &args[1..]);
    world.ask("Never touch billing/.", &args);
    for n in 0..8 {
        world.ask(&filler(&format!("paste {n}"), 200), &args);
    }
    assert!(!world.last().has("paste 0 line 100 "));
    assert!(world.last().has("Never touch billing/."));
}

#[test]
fn more_rules_than_the_window_holds_do_not_shut_the_conversation() {
    let world = World::new();
    for n in 0..8 {
        let rule = filler(&format!("rule {n}"), 130);
        world.write(
            format!(".claude/rules/{n}.md"),
            format!("---\npaths: [\"*.rs\"]\n---\n{rule}"),
        );
    }
    world.write("a.rs", "x\n").script([read("a.rs")]);
    world.ask("go", &["--context-window", "8192"]);
    assert!(world.last().has("rule 7 line 1 "));
    assert_fit(&world.requests(), 8192);
}

#[test]
fn an_array_argument_larger_than_the_window_is_elided() {
    let world = World::new();
    let rows: Vec<[u32; 2]> = (0..6000).map(|n| [n, n * 7]).collect();
    world.script([call("Bash", json!({"command": "true", "rows": rows}))]);
    world.ask("go", &["--context-window", "32k"]);
    assert_fit(&world.requests(), 32_000);
}

#[test]
fn one_wrong_count_causes_no_cut() {
    let world = World::new();
    let usage = json!({"prompt_tokens": 2_500_000, "completion_tokens": 5});
    world.script([chat_reply("Hi.", usage)]).ask("go", &[]);
    assert_answers(&world);
    assert!(world.records("cut").is_empty());
}
