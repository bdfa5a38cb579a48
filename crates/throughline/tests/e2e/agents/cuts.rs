//! Long jobs through the binary: the planner's choices, and how they are explained.

use crate::support::*;

/// Forty reads of about 2,400 tokens each.
fn long_job(args: &[&str]) -> World {
    let world = World::new();
    world
        .write("CLAUDE.md", "Never touch vendor.")
        .script([write("made.txt", "x")]);
    for n in 0..40 {
        world
            .write(format!("{n}.txt"), filler(&format!("file {n}"), 150))
            .script([read(&format!("{n}.txt"))]);
    }
    world.ask("read everything", args);
    world
}

#[test]
fn in_a_small_window_every_request_fits_and_shows_the_task_the_rules_and_the_changes() {
    for model in WIRES {
        let world = long_job(&["--model", model, "--context-window", "20000"]);
        assert!(world.records("cut").len() > 2);
        for request in &world.requests()[1..] {
            assert!(request.tokens() + request.max_output() <= 20_000);
            assert!(
                ["read everything", "Never touch vendor.", "made.txt"]
                    .iter()
                    .all(|kept| request.has(kept))
            );
        }
    }
}

#[test]
fn economy_cuts_for_price_and_explains_it_where_keep_does_not_cut() {
    let world = long_job(&["--model", WIRES[0]]);
    let decision = &world.records("cut")[0]["decision"];
    assert!(
        decision["trigger"] == "price" && decision["before"].as_u64() >= Some(64_000),
        "{decision}"
    );
    let report = world.ask("/context plan", &["--continue"]).stdout;
    for part in [
        "Last: ",
        "saves about $",
        "why:  the cache is warm",
        "went: ",
        "kept: ",
        "Next: no cut at",
    ] {
        assert!(report.contains(part), "{report}");
    }
    assert_extends(&long_job(&["--model", WIRES[0], "--context-policy", "keep"]).requests());
}

#[test]
fn compact_forks_the_prefix_with_the_focus_and_leaves_memo_boundary_pins_files_and_tail_in_order() {
    let world = World::new();
    world
        .write("a.txt", filler("a", 100))
        .write("CLAUDE.md", "Old rule.");
    world
        .script([
            read("a.txt"),
            write("made.txt", "x"),
            bash("seq 3000"),
            say("The last words."),
        ])
        .ask("work", &[]);
    world
        .write("CLAUDE.md", "New rule.")
        .ask("/compact the parser", &["--continue"]);
    let summary = world.requests_for("summary").remove(0);
    assert!(summary.has("focus on: the parser") && summary.cached * 10 >= summary.tokens() * 9);
    assert_extends(&[world.last(), summary]);

    world.ask("go on", &["--continue"]);
    let text = world.last().text();
    let order = [
        "New rule.",
        MEMO,
        "Earlier steps were removed",
        "made.txt",
        "a line 100",
        "The last words.",
    ];
    assert!(
        order.map(|part| text.find(part).expect(part)).is_sorted() && !text.contains("Old rule.")
    );
}
