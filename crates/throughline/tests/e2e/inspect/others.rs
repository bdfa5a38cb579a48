//! The logs of Claude Code, Codex and pi.

use serde_json::{Value, json};

use super::logs::{Claude, MODEL, save};
use super::{assert_dollars, column, figures, window};
use crate::support::*;

const LOG: &str = "log.jsonl";

#[test]
fn a_response_counts_once_across_its_lines_its_repeats_and_its_sidechains() {
    let (world, mut log) = (World::new(), Claude::default());
    log.user("go")
        .say("one", [0, 5000, 1])
        .say("one", [0, 5000, 70])
        .user("on")
        .say("two", [5000, 100, 30]);
    log.lines.extend(log.lines.clone());
    log.say("API Error", [9, 9, 9])
        .edit_last("/message/model", json!("<synthetic>"));
    log.line(json!({"type": "progress", "toolUseResult": {"agentId": "old"}}));
    log.parent = Value::Null;
    log.envelope.insert("isSidechain".to_owned(), json!(true));
    log.user("inline")
        .say("two", [5000, 100, 30])
        .say("three", [200, 0, 0])
        .save(&world);
    for (path, name, read) in [
        ("log/subagents/agent-new.jsonl", "four", 30),
        ("agent-old.jsonl", "five", 4),
    ] {
        save(
            &world,
            path,
            &Claude::default().user(name).say(name, [read, 0, 0]).lines,
        );
    }
    save(
        &world,
        "agent-of-another.jsonl",
        &Claude::default().say("six", [1, 0, 0]).lines,
    );

    let found = figures(&world, &[LOG]);
    assert_eq!(
        json!([
            found["calls"],
            found["cache_read_tokens"],
            found["output_tokens"]
        ]),
        json!([5, 5234, 100])
    );
    assert_eq!(
        column(&found["threads"], "title"),
        json!(["go", "inline", "four", "five"])
    );
    assert_dollars(
        &found["cost_usd"],
        (5234.0 * 0.3 + 5100.0 * 3.75 + 100.0 * 15.0) / 1e6,
    );
}

#[test]
fn each_miss_has_its_cost_and_the_cause_that_the_log_shows() {
    let (world, mut log) = (World::new(), Claude::default());
    log.user("a").say("1", [0, 10_000, 0]).seconds += 600;
    log.user("b")
        .say("2", [0, 10_000, 0])
        .user("c")
        .say("3", [4000, 6000, 0])
        .user("d")
        .say("4", [10_000, 9, 0]);
    log.parent = log.lines[1]["uuid"].clone();
    log.user("b again").say("5", [2000, 8000, 0]);
    log.line(json!({"type": "system", "subtype": "compact_boundary"}))
        .say("6", [2000, 3000, 0]);
    log.envelope.insert("version".to_owned(), json!("2.0"));
    log.user("e").say("7", [0, 5000, 0]);
    log.user("f")
        .say("8", [0, 5000, 0])
        .edit_last("/message/model", json!("claude-opus-4-5"))
        .save(&world);

    let misses = &figures(&world, &[LOG])["misses"];
    assert_eq!(
        column(misses, "cause"),
        json!([
            "expired",
            "unknown",
            "rewound",
            "cut",
            "setting_changed",
            "model_changed"
        ])
    );
    assert_eq!(column(misses, "call"), json!([2, 3, 5, 6, 7, 8]));
    assert_dollars(&misses[1]["cost_usd"], 6000.0 * (3.75 - 0.3) / 1e6);
    let printed = world.run(&["inspect", LOG]).ok().stdout;
    assert!(
        printed.contains("10k tokens    $0.03  the cache expired after 10 idle minutes"),
        "{printed}"
    );
}

#[test]
fn predictions_use_times_and_sizes_and_never_the_call_s_own_read() {
    let (world, mut log) = (World::new(), Claude::default());
    log.user("a")
        .say("1", [0, 10_000, 0])
        .user("b")
        .say("2", [0, 10_000, 0])
        .seconds += 600;
    log.user("c").say("3", [0, 10_000, 0]);
    log.lines[5]["message"]["usage"]["cache_creation"] =
        json!({"ephemeral_1h_input_tokens": 10_000});
    log.seconds += 600;
    log.user("d").say("4", [10_000, 10_000, 0]).save(&world);
    let expected = json!({
        "calls": 3, "calls_right": 2, "predicted_read_tokens": 20_000, "recorded_read_tokens": 10_000, "error": 0.25,
    });
    assert_eq!(figures(&world, &[LOG])["prediction"], expected);
}

#[test]
fn a_window_follows_rewinds_and_compactions_but_not_the_branches_of_parallel_calls() {
    let (world, mut log) = (World::new(), Claude::default());
    let read = |id| json!({"type": "tool_use", "id": id, "name": "Read", "input": {}});
    log.user("first")
        .block("m", read("a"), [0, 900, 0])
        .block("m", read("b"), [0, 900, 0])
        .result("a", "A");
    log.parent = log.lines[2]["uuid"].clone();
    log.result("b", "B").parent = log.lines[3]["uuid"].clone();
    let done = log.user("second").say("done", [900, 9, 0]).parent.clone();
    log.user("regretted").say("oops", [909, 9, 0]).parent = done.clone();
    log.user("third").say("fine", [909, 9, 0]);
    log.line(json!({"type": "system", "subtype": "compact_boundary", "compactMetadata": {"preservedMessages": {"uuids": [done]}}}));
    log.line(json!({"type": "user", "isCompactSummary": true, "message": {"content": "so far"}}));
    log.say("last", [0, 800, 0]).save(&world);
    assert_eq!(
        window(&world, LOG, 4),
        ["first", "{}", "{}", "A", "B", "second", "done", "third"]
    );
    assert_eq!(window(&world, LOG, 5), ["so far", "done"]);
}

#[test]
fn codex_counts_cached_tokens_inside_the_prompt_whichever_side_of_the_items_the_usage_is_on() {
    let item = |payload| json!({"type": "response_item", "payload": payload});
    let message =
        |role, text| item(json!({"type": "message", "role": role, "content": [{"text": text}]}));
    let count = |total: u64, prompt: u64, read: u64| {
        let usage =
            json!({"input_tokens": prompt, "cached_input_tokens": read, "output_tokens": 10});
        let info = json!({"total_token_usage": {"input_tokens": total}, "last_token_usage": usage});
        json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}})
    };
    let call =
        item(json!({"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"}));
    let output = item(json!({"type": "function_call_output", "call_id": "c", "output": "out"}));
    let (first, second) = (count(4000, 4000, 0), count(9000, 5000, 4000));
    let after = [
        call.clone(),
        output.clone(),
        first.clone(),
        first.clone(),
        message("assistant", "memo"),
        second.clone(),
    ];
    let before = [
        first.clone(),
        call,
        output,
        first,
        second,
        message("assistant", "memo"),
    ];
    for middle in [after, before] {
        let world = World::new();
        let start = [
            json!({"type": "session_meta", "payload": {"base_instructions": {"text": "base"}}}),
            message("user", "<environment_context>here"),
            json!({"type": "turn_context", "payload": {"model": "gpt-5.5"}}),
            message("user", "task"),
            json!({"type": "event_msg", "payload": {"type": "token_count", "info": null}}),
        ];
        let history = [
            message("user", "task")["payload"].clone(),
            message("user", "The memo")["payload"].clone(),
        ];
        let end = [
            json!({"type": "compacted", "payload": {"message": "The memo", "replacement_history": history}}),
            message("user", "undone"),
            json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}),
            message("assistant", "done"),
            count(10_000, 1000, 0),
        ];
        save(&world, LOG, &[&start[..], &middle, &end].concat());
        let found = figures(&world, &[LOG]);
        let counts = [
            "agent",
            "title",
            "calls",
            "cache_read_tokens",
            "fresh_tokens",
            "cuts",
        ]
        .map(|key| &found[key]);
        assert_eq!(json!(counts), json!(["codex", "task", 3, 4000, 6000, 1]));
        assert!(
            column(&found["sources"], "source")
                .as_array()
                .unwrap()
                .contains(&json!("side_calls"))
        );
        assert_eq!(window(&world, LOG, 3), ["base", "task", "The memo"]);
    }
}

#[test]
fn pi_s_branches_compactions_and_aborted_calls_are_followed() {
    let world = World::new();
    let line = |id, parent, message| json!({"type": "message", "id": id, "parentId": parent, "message": message});
    let user = |id, parent| line(id, parent, json!({"role": "user", "content": id}));
    let reply = |id, parent, read| {
        let usage = json!({"input": 0, "cacheRead": read, "cacheWrite": 0, "output": 0});
        line(
            id,
            parent,
            json!({"role": "assistant", "model": MODEL, "content": [{"type": "text", "text": id}], "usage": usage}),
        )
    };
    let compaction = json!({
        "type": "compaction", "id": "g", "parentId": "f", "summary": "so far", "firstKeptEntryId": "e", "usage": {"input": 50},
    });
    let session = json!({"type": "session", "id": "s"});
    let lines = [
        session,
        user("a", "s"),
        reply("b", "a", 100),
        user("c", "b"),
        reply("d", "c", 0),
        user("e", "b"),
    ];
    save(
        &world,
        LOG,
        &[
            &lines[..],
            &[reply("f", "e", 20), compaction, reply("h", "g", 3)],
        ]
        .concat(),
    );
    let found = figures(&world, &[LOG]);
    let counts = [
        "agent",
        "calls",
        "calls_without_usage",
        "cache_read_tokens",
        "fresh_tokens",
    ]
    .map(|key| &found[key]);
    assert_eq!(json!(counts), json!(["pi", 5, 1, 123, 50]));
    assert_eq!(window(&world, LOG, 3), ["a", "b", "e"]);
    assert_eq!(window(&world, LOG, 5), ["so far", "e", "f"]);
}

#[test]
fn a_model_without_a_price_has_no_cost_until_the_settings_give_one() {
    let world = World::new();
    Claude::default()
        .user("go")
        .say("1", [0, 1000, 0])
        .edit_last("/message/model", json!("homely"))
        .save(&world);
    let found = figures(&world, &[LOG, "--replay"]);
    let costs = json!([
        found["cost_usd"],
        found["replay"]["policies"][0]["cost_usd"],
        found["unpriced_calls"]
    ]);
    assert_eq!(costs, json!([null, null, 1]));
    assert!(
        world
            .run(&["inspect", LOG])
            .ok()
            .stdout
            .contains("add homely to the `models` setting")
    );
    let priced = figures(
        &world,
        &[
            LOG,
            "--settings",
            r#"{"models": {"homely": {"input": 2, "output": 4}}}"#,
        ],
    );
    assert_dollars(&priced["cost_usd"], 0.002);
}

#[test]
fn skipped_lines_are_reported_and_a_log_s_text_cannot_drive_the_terminal() {
    let (world, mut log) = (World::new(), Claude::default());
    let escape = "\u{1b}]0;title\u{7}\u{9b}2J";
    log.user(escape)
        .step(escape, json!({"command": escape}), 900, escape)
        .say("1", [900, 9, 0]);
    log.edit_last("/message/model", json!(escape))
        .line(json!({"type": "assistant", "message": 7}))
        .save(&world);
    world.write(
        LOG,
        [
            b"\xff\xfe\n[1]\n\n",
            world.read(LOG).as_bytes(),
            b"{\"type\": \"us",
        ]
        .concat(),
    );
    let printed = world.run(&["inspect", LOG]).ok().stdout;
    assert!(
        printed.contains("4 lines skipped") && !printed.contains(['\u{1b}', '\u{7}', '\u{9b}']),
        "{printed}"
    );
}

#[test]
fn a_mistaken_argument_is_named_and_no_log_is_overwritten() {
    let world = World::new();
    Claude::default()
        .user("go")
        .say("1", [0, 1000, 0])
        .save(&world);
    world
        .write("copy", world.read(LOG))
        .write("empty/notes.txt", "hello")
        .write("notes.txt", "{\"a\": 1}\nhello")
        .write("old.jsonl.zst", "plain text");
    for (args, message) in [
        (&[][..], "there is no conversation yet"),
        (&["missing.jsonl"], "cannot read missing.jsonl"),
        (&["notes.txt"], "notes.txt is not a log"),
        (&["old.jsonl.zst"], "not whole zstd data"),
        (&["empty"], "empty holds no .jsonl logs"),
        (&["--all"], "found no logs in"),
        (&[LOG, "--since", "11-30"], "give a day such as"),
        (
            &[LOG, "--since", "2026-02", "--until", "2026-01"],
            "is after --until",
        ),
        (
            &["notes.txt", "missing.jsonl"],
            "none of the logs can be read",
        ),
        (&["abc123"], "no conversation has the id"),
        (
            &[LOG, "--html", "nowhere/page.html"],
            "cannot write nowhere/page.html",
        ),
        (&["--html", LOG], "log.jsonl is a log"),
        (&["copy", "--html", "./copy"], "copy is a log"),
    ] {
        world
            .run(&[&["inspect"], args].concat())
            .fails_with(message);
    }
    assert_eq!(world.read("copy"), world.read(LOG));
}
