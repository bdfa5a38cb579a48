//! The size of results, and how tokens are counted.

use super::*;

#[test]
fn results_are_capped_by_line_by_result_and_by_round() {
    let world = World::new();
    world
        .write("line.js", format!("{0}NEEDLE{0}", "a;".repeat(1_250_000)))
        .write("big.txt", filler("big", 200_000));
    let grep = call(
        "Grep",
        json!({"pattern": "NEEDLE", "output_mode": "content", "path": "line.js"}),
    );
    world
        .script([grep, read("big.txt"), calls(vec![bash("seq 1000"); 10])])
        .ask("go", &["--context-window", "40k"]);
    let results = world.last().results();
    assert!(results[0].contains("a;NEEDLEa;") && results[0].len() < 500);
    assert_has(
        &results[1],
        &["1\tbig line 1 ", "of 200000. Continue with offset="],
    );
    assert!(
        results.len() == 12
            && results[2..]
                .iter()
                .all(|result| result.contains("\n1000\n"))
    );
    assert!(world.records("cut").is_empty());
    assert_fit(&world.requests(), 40_000);
}

#[test]
fn a_shortened_output_keeps_its_error_its_status_and_a_way_to_the_rest() {
    let world = World::new();
    let line = "seq -s ' ' 100000";
    let shown = results(
        &world,
        [bash(&format!(
            "{line}; echo 'error: no such field'; {line}; {line}; exit 1"
        ))],
    )
    .remove(0);
    let line = (1..=100_000)
        .map(|n| n.to_string())
        .collect::<Vec<_>>()
        .join(" ");
    let total = 3 * (line.len() + 1) + "error: no such field\nExit code 1".len();
    assert_has(
        &shown,
        &[
            "1 2 3",
            "error: no such field",
            "100000\nExit code 1",
            &format!("of {total} bytes"),
        ],
    );

    let id = world.records("result")[0]["id"].clone();
    let column = line.find(" 54321 ").unwrap() + 2;
    world
        .script([call(
            "Recall",
            json!({"id": id, "offset": 3, "column": column}),
        )])
        .ask("more", &["--continue"]);
    assert!(world.last().results()[1].starts_with("54321 54322"));
}

/// How much the estimate grew with `turn` and its result.
fn growth(world: &World, turn: Turn) -> u64 {
    world.script([turn]).ask("go", &[]);
    let estimates: Vec<_> = world
        .records("reply")
        .iter()
        .map(|reply| reply["sent"]["estimate"].as_u64().unwrap())
        .collect();
    estimates[1] - estimates[0]
}

#[test]
fn chinese_base64_and_images_are_each_counted_for_what_they_are() {
    let world = World::new();
    world.write("chinese.txt", format!("{}\n", "漢".repeat(1000)).repeat(10));
    world.write(
        "base64.txt",
        format!("{}\n", "aGVsbG8x".repeat(125)).repeat(10),
    );
    world.write("photo.png", [png(560, 560), vec![0; 3_000_000]].concat());
    assert!((9_000..12_500).contains(&growth(&world, read("chinese.txt"))));
    assert!((7_000..11_000).contains(&growth(&world, read("base64.txt"))));
    assert!((350..900).contains(&growth(&world, read("photo.png"))) && images(&world.last()) == 1);
}

#[test]
fn cached_tokens_are_counted_once_whether_reported_inside_or_beside_the_prompt() {
    for model in WIRES {
        let world = World::new();
        world.script([bash("true")]).ask("go", &["--model", model]);
        let (usage, request) = (&world.records("reply")[1]["usage"], world.last());
        let parts = ["fresh", "read", "written"].map(|part| usage[part].as_u64().unwrap() as usize);
        assert_eq!(
            (parts.iter().sum::<usize>(), parts[1]),
            (request.tokens(), request.cached)
        );
        assert!(request.cached > 0);
    }
}

#[test]
fn unchanged_is_said_only_of_lines_that_are_in_the_request() {
    let world = World::new();
    let lines = |offset, limit| {
        call(
            "Read",
            json!({"file_path": "a.txt", "offset": offset, "limit": limit}),
        )
    };
    world.write("a.txt", filler("a", 1200));
    let results = results(
        &world,
        [lines(1, 50), lines(10, 5), lines(40, 20), read("a.txt")],
    );
    assert_eq!(
        results
            .iter()
            .map(|text| text.starts_with("Unchanged"))
            .collect::<Vec<_>>(),
        [false, true, false, false]
    );

    world.ask("/compact", &["--continue"]);
    world.script([lines(700, 3)]).ask("again", &["--continue"]);
    assert_eq!(world.last().count("a line 701 "), 1);
    assert_has(
        world.last().results().last().unwrap(),
        &["701\ta line 701 "],
    );
}

#[test]
fn replacing_everywhere_is_refused_once_the_file_has_left_the_request() {
    let world = World::new();
    world
        .write("a.txt", filler("a", 1200))
        .script([read("a.txt"), bash("true")])
        .ask("go", &[]);
    world.ask("/compact", &["--continue"]);
    world
        .script([call("Edit", json!({"file_path": "a.txt", "old_string": "a line 70", "new_string": "changed", "replace_all": true}))])
        .ask("edit", &["--continue"]);
    assert_has(
        world.last().results().last().unwrap(),
        &["no longer in your context"],
    );
}

#[test]
fn a_small_window_gets_a_brief_prompt_and_a_short_task_needs_no_cut() {
    let world = World::new();
    world.write("a.txt", filler("a", 40)).script([
        read("a.txt"),
        edit("a.txt", "line 7 ", "line seven "),
        bash("ls"),
    ]);
    world.ask("go", &["--model", "chat/any", "--context-window", "8192"]);
    assert_eq!(
        world.last().tools(),
        ["Bash", "Edit", "Read", "Recall", "Write"]
    );
    assert_extends(&world.requests());
    assert_fit(&world.requests(), 8192);
    world
        .write("CLAUDE.md", filler("rule", 700))
        .run(&["-p", "go", "--context-window", "8192"])
        .fails_with("CLAUDE.md");
}

#[test]
fn a_server_that_silently_cuts_prompts_is_noticed_and_then_fitted() {
    // At one leap, and by steps too small to show against the estimate.
    for (reads, lines) in [(2, 800), (40, 20)] {
        let world = World::new();
        let call = json!({"id": "a", "function": {"name": "Bash", "arguments": r#"{"command": "echo >> blind"}"#}});
        let choice = json!({"delta": {"tool_calls": [call]}, "finish_reason": "stop"});
        let blind = Turn::stream(&[json!({"choices": [choice], "usage": {"prompt_tokens": 9000}})]);
        world
            .server
            .on(move |request| (request.tokens() > 9000).then(|| blind.clone()));
        script_reads(&world, reads, lines);
        let run = world.ask("go", &["--model", "ollama/any"]);
        assert_has(
            &run.stderr,
            &[
                "so it is cutting prompts short",
                "OLLAMA_CONTEXT_LENGTH",
                "working within 9k",
            ],
        );
        assert!(
            run.stdout == "done\n" && world.read("blind").len() <= 2,
            "{run:#?}"
        );
    }
}

#[test]
fn a_frugal_tokenizer_earns_only_a_warning() {
    let world = World::new();
    world
        .write("a.txt", format!("{}\n", "=".repeat(1000)).repeat(20))
        .ask("go", &["--model", "ollama/any"]);
    world.script([
        read("a.txt"),
        chat_reply(
            "Fine.",
            json!({"prompt_tokens": world.last().tokens() + 500}),
        ),
    ]);
    let run = world.ask("read it", &["--continue"]);
    assert!(
        run.stdout == "Fine.\n" && run.stderr.contains("if it is cutting prompts short"),
        "{run:#?}"
    );
}

#[test]
fn a_template_that_leaves_out_old_thinking_is_not_taken_for_truncation() {
    let world = World::new();
    world
        .script([Turn {
            thinking: filler("thought", 500),
            ..say("Done.")
        }])
        .ask("go", &["--model", "ollama/any"]);
    world.script([chat_reply(
        "Fine.",
        json!({"prompt_tokens": world.last().tokens() + 20}),
    )]);
    assert_eq!(world.ask("thanks", &["--continue"]).stdout, "Fine.\n");
}
