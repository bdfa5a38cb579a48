//! What keeps a prompt cache from working.

use super::*;

/// A body without the fields that may differ between requests with the same content.
fn content(request: &Seen) -> String {
    let fields = ["tools", "system", "instructions", "messages", "input"];
    json!(fields.map(|field| &request.body[field])).to_string()
}

#[test]
fn a_resumed_conversation_sends_what_an_unbroken_one_would_have() {
    for model in WIRES {
        let world = World::new();
        let hooks = json!({"hooks": {"SessionStart": [{"matcher": "startup", "hooks": [{"type": "command", "command": "echo started as $$"}]}]}});
        world.write(world.data().join("settings.json"), hooks.to_string());
        world.write(
            ".claude/skills/ship/SKILL.md",
            "---\ndescription: Ships a release\n---\nTag it.",
        );
        let unanswered = Turn::error(401, "no");
        world.script([
            Turn {
                thinking: "Hm.".to_owned(),
                ..bash("echo '  a\u{2028}b  '; date")
            },
            unanswered,
        ]);
        world
            .run(&["--allowedTools", "Bash", "--model", model, "-p", "go"])
            .fails_with("401");
        let unbroken = world.last();
        assert_has(&unbroken.text(), &["started as", "Ships a release"]);

        assert_answers(&world);
        assert_extends(&[unbroken.clone(), world.last()]);
        // Byte for byte, up to where the markers are and the new message begins.
        let unmarked = |request: &Seen| {
            content(request).replace(r#","cache_control":{"type":"ephemeral"}"#, "")
        };
        let (before, after) = (unmarked(&unbroken), unmarked(&world.last()));
        assert!(
            after.starts_with(
                before
                    .trim_end_matches(",null]")
                    .trim_end_matches([']', '}'])
            ),
            "{before}\n{after}"
        );
    }
}

#[test]
fn a_round_of_many_calls_still_reads_the_whole_request_before_it() {
    let world = World::new();
    world
        .script([
            bash("true"),
            calls((0..18).map(|n| read(&format!("{n}.txt")))),
            bash("true"),
        ])
        .ask("go", &CLAUDE);
    for pair in world.requests().windows(2) {
        assert_eq!(pair[1].cached, pair[0].tokens());
        assert!(pair[1].blocks.last().unwrap().marked);
    }
}

#[test]
fn a_cache_field_that_a_proxy_rejects_is_left_out_from_then_on() {
    for (model, field) in
        WIRES
            .into_iter()
            .zip(["cache_control", "prompt_cache_key", "stream_options"])
    {
        let world = World::new();
        let has_field = move |request: &Seen| request.body.to_string().contains(field);
        world.server.on(move |request| {
            has_field(request).then(|| Turn::error(400, &format!("{field}: not permitted")))
        });
        let run = world.script([bash("true")]).ask("go", &["--model", model]);
        assert_has(&run.stderr, &[&format!("without `{field}`")]);
        assert_eq!(
            world.requests().iter().map(has_field).collect::<Vec<_>>(),
            [true, false, false]
        );
    }
}

#[test]
fn a_proxy_that_strips_the_markers_is_reported() {
    let world = World::new();
    world
        .server
        .configure(|server| server.cache_from = usize::MAX);
    let run = world.script([bash("true")]).ask("go", &CLAUDE);
    assert_has(&run.stderr, &["warning: cache miss", "a proxy dropped it"]);
}
