//! Histories that a provider could refuse for ever.

use super::*;

fn thinking(turn: Turn) -> Turn {
    Turn {
        thinking: "Let me see: é \"so\".".to_owned(),
        ..turn
    }
}

#[test]
fn calls_cut_short_are_answered_and_never_run_again() {
    let world = World::new();
    world.script([calls([
        bash("echo one >> ran"),
        bash(LONG_COMMAND),
        bash("echo three >> ran"),
    ])]);
    let mut child = start_long_command(&world);
    send(Signal::INT, &child);
    child.wait().unwrap();
    let assert_both_are_answered = || {
        let request = world.last();
        assert_eq!(request.count("Interrupted by the user before it ended"), 1);
        assert_eq!(request.count("Interrupted, outcome unknown"), 1);
    };
    assert_answers(&world);
    assert_both_are_answered();
    // The memo is written in sight of them.
    world.ask("/compact", &["--continue"]);
    assert_both_are_answered();
    assert_answers(&world);
    assert_eq!(world.read("ran"), "one\n");
}

#[test]
fn thinking_goes_back_unchanged_on_every_wire_format() {
    for model in WIRES {
        let world = World::new();
        world
            .script([thinking(bash("true"))])
            .ask("go", &["--model", model]);
        assert_answers(&world);
        let block = world
            .last()
            .blocks
            .into_iter()
            .find(|block| block.kind == "thinking")
            .unwrap();
        let first = &world.requests()[0];
        let seal = [
            signature(first, first.blocks.len()),
            "sealed1".to_owned(),
            String::new(),
        ];
        assert_eq!(
            (block.text, &block.id),
            (
                thinking(say("")).thinking,
                &seal[WIRES.iter().position(|m| *m == model).unwrap()]
            )
        );
    }
}

#[test]
fn a_cut_leaves_no_thinking_whose_signature_it_has_broken() {
    let world = World::new();
    world
        .script((0..40).map(|n| thinking(bash(&format!("seq {n} 900")))))
        .ask("go", &["--context-window", "20k"]);
    assert!(!world.records("cut").is_empty());
    let mut checked = 0;
    for request in world.requests() {
        for (at, block) in request
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, block)| block.kind == "thinking")
        {
            assert_eq!(block.id, signature(&request, at));
            checked += 1;
        }
    }
    assert!(checked > 40);
}

#[test]
fn rejected_thinking_is_dropped_once_and_for_good() {
    let world = World::new();
    let refusal = Turn::error(
        400,
        "messages.1.content.0: Invalid `signature` in `thinking` block",
    );
    world
        .script([thinking(bash("true")), refusal])
        .ask("go", &[]);
    assert_answers(&world);
    assert_eq!(
        world
            .requests()
            .iter()
            .map(|r| r.texts("thinking").len())
            .collect::<Vec<_>>(),
        [0, 1, 0, 0]
    );
}

#[test]
fn images_and_documents_past_a_providers_limits_never_enter_a_request() {
    let world = World::new();
    world
        .write("wide.png", png(10_000, 800))
        .write("big.png", png(2000, 100));
    let mut turns = vec![read("wide.png"), read("book.pdf"), read("big.png")];
    for width in 1..=20 {
        world.write(format!("{width}.png"), png(width, 10));
        turns.push(read(&format!("{width}.png")));
    }
    world.write("book.pdf", "%PDF-1.7\n% and a hundred pages");
    let results = results(&world, turns);
    assert_has(&results[0], &["10000x800", "cannot be scaled down"]);
    assert_has(&results[1], &["pdftotext"]);
    assert_eq!(world.requests().iter().map(images).max(), Some(20));
}

#[test]
fn a_rejected_image_leaves_later_requests_summaries_and_resumes() {
    let refusals = [
        (400, "Could not process image"),
        (413, "request_too_large"),
        (500, "image input is not supported"),
    ];
    for (model, (status, message)) in WIRES.into_iter().zip(refusals) {
        let world = World::new();
        world
            .server
            .on(move |request| (images(request) > 0).then(|| Turn::error(status, message)));
        world
            .write("a.png", png(10, 10))
            .script([read("a.png")])
            .ask("look", &["--model", model]);
        world.ask("/compact", &["--continue"]);
        assert_answers(&world);
        assert_eq!(
            world.requests().iter().map(images).collect::<Vec<_>>(),
            [0, 1, 0, 0, 0]
        );
    }
}

#[test]
fn characters_survive_every_cut_and_bad_bytes_are_replaced() {
    let world = World::new();
    let floods = (0..4).map(|n| {
        bash(&format!(
            "printf '%{n}s'; for n in $(seq 20000); do printf '漢🦀'; done"
        ))
    });
    let results = results(
        &world,
        floods.chain([bash(
            r"printf '\xf0\x9f'; sleep 0.05; printf '\xa6\x80 \xff'",
        )]),
    );
    assert!(
        results[..4]
            .iter()
            .all(|result| result.contains("漢🦀") && !result.contains('\u{fffd}'))
    );
    assert_eq!(results[4], "🦀 \u{fffd}");

    let log = world.transcript();
    world.write(
        &log,
        world
            .read(&log)
            .replace("\"text\":\"go\"", r#""text":"go \ud83d""#),
    );
    assert_answers(&world);
    assert!(world.last().has("go \u{fffd}"));
}

#[test]
fn a_rate_limit_that_mentions_tokens_is_waited_out_without_a_cut() {
    let world = World::new();
    world
        .script([
            bash("true"),
            Turn::error(429, "Too many tokens: the prompt exceeds your limit"),
        ])
        .ask("go", &[]);
    assert_eq!(world.requests()[1].body, world.requests()[2].body);
    assert!(world.records("limit").is_empty());
}

#[test]
fn an_overflow_in_unfamiliar_words_or_over_a_quota_lowers_the_limit() {
    let quota = "Request too large on tokens per min (TPM): Limit 15000, Requested 16000.";
    for (status, message) in [(400, "sorry, this conversation does not fit"), (429, quota)] {
        let world = World::new();
        world
            .server
            .on(move |request| (request.tokens() > 15_000).then(|| Turn::error(status, message)));
        script_reads(&world, 20, 100);
        world.ask("read all of it", &[]);
        assert_answers(&world);
        let refused = world
            .requests()
            .iter()
            .filter(|request| request.tokens() > 15_000)
            .count();
        assert!((1..=2).contains(&refused), "{refused}");
    }
}

#[test]
fn an_error_mistaken_for_an_overflow_does_not_shut_the_conversation() {
    let world = World::new();
    world
        .server
        .on(|_| Some(Turn::error(400, "the request header is too long")));
    world
        .run(&["-p", "go"])
        .fails_with("the request header is too long");
    world.server.on(|_| None);
    assert_answers(&world);
    assert!(world.last().max_output() >= 32_000);
}

#[test]
fn a_server_that_counts_the_reply_against_the_window_gets_a_shorter_one_and_the_same_history() {
    let world = World::new();
    world.server.on(|request| {
        let message = "This model's maximum context length is 16000 tokens. However, you requested more output tokens.";
        (request.tokens() * 2 + request.max_output() > 16_000).then(|| Turn::error(400, message))
    });
    world
        .script([bash("true")])
        .ask("go", &["--model", "chat/any", "--context-window", "16k"]);
    assert!(world.requests().len() > 2 && world.records("limit").is_empty());
    assert_extends(&world.requests());
}
