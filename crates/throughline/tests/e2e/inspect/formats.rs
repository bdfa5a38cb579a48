//! The particulars of each agent's logs: titles, compactions, subagents and compression.

use serde_json::json;

use super::logs::{Claude, codex_call, codex_start, pi_reply, save};
use super::{column, figures, window};
use crate::support::*;

const LOG: &str = "log.jsonl";

#[test]
fn a_title_is_the_user_s_words_without_markup() {
    let command = |name: &str, arguments: &str| {
        format!("<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>")
    };
    for (messages, title) in [
        (vec![command("/review", "the parser")], "/review the parser"),
        (vec![command("/model", "opus"), "Fix it".into()], "Fix it"),
        (
            vec!["<file name=\"a.rs\">\nfn a() {}\n</file>\nFix it".into()],
            "Fix it",
        ),
        (vec!["<task>Fix <b>it</b></task>".into()], "Fix it"),
        (vec!["## **Fix** `it`".into()], "Fix it"),
        (
            vec!["# Context\n## My request for Codex:\nFix it".into()],
            "Fix it",
        ),
        (
            vec!["#12 needs Vec<u8> in **/*.rs".into()],
            "#12 needs Vec<u8> in **/*.rs",
        ),
    ] {
        let world = World::new();
        let mut log = Claude::default();
        for message in &messages {
            log.user(message);
        }
        log.say("Done.", [0, 1000, 0]).user("Thanks").save(&world);
        assert_eq!(figures(&world, &[LOG])["title"], title);
    }
}

#[test]
fn a_label_keeps_the_name_of_a_file_with_a_long_path() {
    let world = World::new();
    let input = json!({"file_path": format!("/{}parser.rs", "deep/".repeat(40))});
    let mut log = Claude::default();
    log.step("Read", input, 1000, &filler("parser", 100));
    log.say("Done.", [1000, 2000, 0]).save(&world);
    let found = figures(&world, &[LOG]);
    let label = found["costliest_items"][0]["label"].as_str().unwrap();
    assert!(label.ends_with("/deep/parser.rs"), "{label}");
}

#[test]
fn a_compaction_is_the_cause_of_a_miss_though_an_aborted_call_comes_between() {
    let world = World::new();
    let compaction = json!({"type": "compaction", "summary": "so far"});
    save(
        &world,
        LOG,
        &[
            pi_reply(1, 9000),
            compaction,
            pi_reply(2, 0),
            pi_reply(3, 5000),
        ],
    );
    assert_eq!(
        column(&figures(&world, &[LOG])["misses"], "cause"),
        json!(["cut"])
    );
}

#[test]
fn a_compaction_whose_usage_is_not_logged_is_reported_as_left_out() {
    let world = World::new();
    let unbilled = json!({"type": "compaction", "summary": "one"});
    let billed = json!({"type": "compaction", "summary": "two", "usage": {"input": 50}});
    save(
        &world,
        LOG,
        &[pi_reply(1, 9000), billed, pi_reply(2, 5000), unbilled],
    );
    let printed = world.run(&["inspect", LOG]).ok().stdout;
    assert!(
        printed.contains("1 compaction left out of the cost"),
        "{printed}"
    );
}

#[test]
fn what_claude_code_anchors_to_the_boundary_is_sent_before_the_summary() {
    let world = World::new();
    let mut log = Claude::default();
    let kept = log.user("kept").parent.clone();
    log.say("dropped", [0, 900, 0]);
    let metadata = json!({"preservedMessages": {"uuids": [kept], "anchorUuid": "boundary"}});
    log.line(json!({"type": "system", "subtype": "compact_boundary", "compactMetadata": metadata}));
    log.edit_last("/uuid", json!("boundary"));
    log.line(json!({"type": "user", "isCompactSummary": true, "message": {"content": "so far"}}));
    log.say("last", [0, 800, 0]).save(&world);
    assert_eq!(window(&world, LOG, 2), ["kept", "so far"]);
}

#[test]
fn codex_s_subagents_are_followed_to_any_depth_without_the_calls_that_they_inherit() {
    let world = World::new();
    let spawned = |id: &str, parent: &str| {
        let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": parent}}});
        codex_start(json!({"id": id, "source": source}))
    };
    let main = codex_call("main", 500, 500);
    for (path, lines) in [
        (
            "01/rollout-a",
            [codex_start(json!({"id": "a"})), main.clone()].concat(),
        ),
        (
            "01/rollout-b",
            [spawned("b", "a"), main, codex_call("child", 530, 30)].concat(),
        ),
        (
            "02/rollout-c",
            [spawned("c", "b"), codex_call("grandchild", 4, 4)].concat(),
        ),
        (
            "02/rollout-d",
            [spawned("d", "z"), codex_call("another's", 9000, 9000)].concat(),
        ),
    ] {
        save(&world, &format!("sessions/2026/01/{path}.jsonl"), &lines);
    }
    let threads = &figures(&world, &["sessions/2026/01/01/rollout-a.jsonl"])["threads"];
    assert_eq!(
        column(threads, "title"),
        json!(["main", "child", "grandchild"])
    );
    assert_eq!(column(threads, "fresh_tokens"), json!([500, 30, 4]));
    let rows = &figures(&world, &["sessions"])["conversations"];
    assert_eq!(column(rows, "fresh_tokens"), json!([9000, 534]));
}

#[test]
fn a_compressed_log_is_read_through_all_its_frames_and_a_torn_one_is_refused() {
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    let world = World::new();
    let lines = [codex_start(json!({"id": "a"})), codex_call("go", 500, 500)].concat();
    save(&world, "rollout.jsonl", &lines);
    let mut frames = Vec::new();
    for line in world.read("rollout.jsonl").split_inclusive('\n') {
        frames.extend(compress_to_vec(line.as_bytes(), CompressionLevel::Fastest));
    }
    world.write("rollout.jsonl.zst", &frames);
    assert_eq!(
        figures(&world, &["rollout.jsonl.zst"]),
        figures(&world, &["rollout.jsonl"])
    );

    world.write("torn.jsonl.zst", &frames[..frames.len() - 9]);
    world
        .run(&["inspect", "torn.jsonl.zst"])
        .fails_with("not whole zstd data");
}

#[test]
fn a_log_can_come_through_a_pipe() {
    let world = World::new();
    Claude::default()
        .user("go")
        .say("1", [0, 1000, 0])
        .save(&world);
    let log = world.read(LOG);
    let run = world.run_with_input(&["inspect", "--json", "/dev/stdin"], log.as_bytes());
    assert_eq!(run.ok().events()[0]["calls"], 1);
}

#[test]
fn a_subagent_whose_log_lacks_its_task_is_named_from_its_parent_s() {
    let world = World::new();
    let result = json!({"agentId": "a", "prompt": "Look around"});
    let mut log = Claude::default();
    log.user("go").say("main", [0, 1000, 0]);
    log.line(json!({"type": "progress", "toolUseResult": result}))
        .save(&world);
    save(
        &world,
        "agent-a.jsonl",
        &Claude::default().say("found", [0, 500, 0]).lines,
    );
    let threads = &figures(&world, &[LOG])["threads"];
    assert_eq!(column(threads, "title"), json!(["go", "Look around"]));
}

#[test]
fn a_codex_subagent_s_own_history_starts_at_the_ordinal_that_it_names() {
    let world = World::new();
    let start = codex_start(json!({"id": "b", "subagent_history_start_ordinal": 4}));
    let copied_without_usage = &codex_call("parent", 500, 500)[..2];
    let mut lines = [&start, copied_without_usage, &codex_call("child", 30, 30)].concat();
    for (ordinal, line) in lines.iter_mut().enumerate() {
        line["ordinal"] = json!(ordinal);
    }
    save(&world, LOG, &lines);
    let found = figures(&world, &[LOG]);
    assert_eq!(found["title"], "child");
    assert_eq!(found["calls"], 1);
}
