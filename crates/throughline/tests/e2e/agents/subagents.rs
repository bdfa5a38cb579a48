use std::sync::Barrier;

use serde_json::json;

use crate::support::*;

fn agent(kind: &str, prompt: &str) -> Turn {
    call(
        "Agent",
        json!({"description": "a task", "prompt": prompt, "subagent_type": kind}),
    )
}

fn is_briefed(request: &Seen, brief: &str) -> bool {
    request.texts("user").iter().any(|text| text == brief)
}

#[test]
fn a_subagent_has_its_own_window_and_only_its_answer_comes_back() {
    let world = World::new();
    world
        .write("CLAUDE.md", "Use tabs.")
        .write("big.txt", "only the subagent reads this");
    world.script([
        agent("general-purpose", "Study big.txt."),
        read("big.txt"),
        say("It is short."),
    ]);
    world.ask("the user's own request", &[]);
    let [first, _, inner, last] = &world.requests()[..] else {
        panic!("{}", world.requests().len())
    };
    assert!(
        is_briefed(inner, "Study big.txt.")
            && inner.has("Use tabs.")
            && !inner.has("the user's own request")
    );
    let report = &last.results()[0];
    assert!(
        report.starts_with("It is short.\n(agent ") && report.contains("tokens, $"),
        "{report}"
    );
    assert!(!last.has("only the subagent reads this"));
    assert_extends(&[first.clone(), last.clone()]);
    assert_eq!(
        std::fs::read_dir(world.transcript().with_file_name("agents"))
            .unwrap()
            .count(),
        1
    );
}

#[test]
fn several_run_at_once() {
    let world = World::new();
    let briefs = ["Task one.", "Task two.", "Task three."];
    let all_asking = Barrier::new(briefs.len());
    world.server.on(move |request| {
        let brief = briefs
            .into_iter()
            .find(|brief| is_briefed(request, brief))?;
        all_asking.wait();
        Some(say(&format!("Did {brief}")))
    });
    world
        .script([calls(briefs.map(|brief| agent("general-purpose", brief)))])
        .ask("go", &[]);
    let reports = world.last().results();
    assert!(
        briefs
            .iter()
            .zip(&reports)
            .all(|(brief, report)| report.contains(brief)),
        "{reports:?}"
    );
}

#[test]
fn explore_runs_on_a_cheaper_model_and_cannot_write() {
    let world = World::new();
    world.script([
        agent("Explore", "Look around."),
        calls([write("a", "x"), bash("touch b")]),
        say("Looked."),
    ]);
    world.ask("go", &[]);
    let inner = &world.requests()[1];
    assert!(
        inner.body["model"].as_str().unwrap().contains("haiku")
            && !inner.tools().contains(&"Write".to_owned())
    );
    assert!(!world.exists("a") && !world.exists("b"));
}

#[test]
fn a_defined_agent_is_listed_in_a_message_and_never_in_the_schema() {
    let world = World::new();
    world.ask("before", &[]);
    let definition =
        "---\nname: auditor\ndescription: Checks licences\ntools: Read\n---\nYou audit licences.";
    world
        .write(".claude/agents/auditor.md", definition)
        .script([agent("auditor", "Audit.")])
        .ask("after", &[]);
    let [plain, listed, inner, _] = &world.requests()[..] else {
        panic!()
    };
    assert_eq!(plain.body["tools"], listed.body["tools"]);
    assert!(
        listed
            .texts("user")
            .concat()
            .contains("auditor: Checks licences")
    );
    assert!(
        inner
            .texts("system")
            .concat()
            .contains("You audit licences.")
    );
    assert_eq!(inner.tools(), ["Read", "Recall"]);
}

#[test]
fn a_failed_or_unknown_subagent_is_a_result_and_the_job_goes_on() {
    let world = World::new();
    world
        .server
        .on(|request| is_briefed(request, "Fail.").then(|| Turn::error(403, "not for you")));
    world
        .script([
            agent("general-purpose", "Fail."),
            agent("wizard", "Conjure."),
        ])
        .ask("go", &[]);
    let results = world.last().results();
    assert!(
        results[0].contains("not for you") && results[1].contains("there is no agent type wizard"),
        "{results:?}"
    );
}

#[test]
fn a_fork_and_a_side_question_read_the_parents_cache() {
    for model in WIRES {
        let world = World::new();
        world.write("notes.txt", filler("note", 500));
        world.script([
            read("notes.txt"),
            agent("fork", "Count the notes."),
            say("500."),
            say("Counted."),
        ]);
        world.ask("read the notes", &["--model", model]);
        let aside = world.ask("/btw what colour is the sky?", &["--continue"]);
        world.ask("go on", &["--continue"]);
        let [_, parent, fork, after, side, next] = &world.requests()[..] else {
            panic!()
        };
        for (before, forked) in [(parent, fork), (after, side)] {
            assert_extends(&[before.clone(), forked.clone()]);
            assert!(
                forked.cached * 10 >= forked.tokens() * 9,
                "{model}: {} of {}",
                forked.cached,
                forked.tokens()
            );
        }
        assert_eq!(aside.stdout, "an aside\n");
        assert!(
            !next.has("colour") && !next.has("an aside"),
            "a side question leaves no trace"
        );
        assert_extends(&[parent.clone(), after.clone(), next.clone()]);
    }
}

#[test]
fn what_a_forked_skill_changed_counts_as_changed_by_the_conversation() {
    let world = World::new();
    let skill = "---\nname: make\ndescription: d\ncontext: fork\n---\nMake it.";
    world.write(".claude/skills/make/SKILL.md", skill);
    world.script([write("made.txt", "x")]).ask("/make", &[]);
    let notes = world.records("note");
    assert_eq!(notes.last().unwrap()["changed"][0]["path"], "made.txt");
}
