//! Several logs at once.

use serde_json::{Value, json};

use super::logs::{Claude, MODEL, codex_call, codex_start, pi_reply, save};
use super::{assert_dollars, column, figures};
use crate::support::*;

const DAY_SECONDS: i64 = 24 * 3600;

/// A Claude Code log of one call in `project`, made `days` after 2023-11-14.
fn conversation(title: &str, project: &str, days: i64, written: u64) -> Claude {
    let mut log = Claude::default();
    log.envelope.insert("cwd".to_owned(), json!(project));
    // Noon in UTC, which is the same day in nearly every time zone.
    log.seconds = days * DAY_SECONDS - 36_800;
    log.user(title).say(title, [0, written, 0]);
    log
}

fn calls_by(bills: &Value) -> Value {
    let rows = bills.as_object().unwrap().iter();
    Value::Object(
        rows.map(|(name, bill)| (name.clone(), bill["calls"].clone()))
            .collect(),
    )
}

#[test]
fn all_finds_the_logs_of_each_agent() {
    let world = World::new();
    world.ask("ours", &["--model", MODEL]);
    let home = |path: &str| world.home.join(path).display().to_string();
    let claude = conversation("claude's", "/a", 0, 1000);
    save(&world, &home(".claude/projects/-a/1.jsonl"), &claude.lines);
    for (id, folder) in [("x", "sessions/2026/01/02"), ("y", "archived_sessions")] {
        let lines = [codex_start(json!({"id": id})), codex_call(id, 500, 500)].concat();
        save(
            &world,
            &home(&format!(".codex/{folder}/rollout-{id}.jsonl")),
            &lines,
        );
    }
    save(
        &world,
        &home(".pi/agent/sessions/--a--/1.jsonl"),
        &[pi_reply(1, 700)],
    );

    let found = figures(&world, &["--all"]);
    let expected = json!({"throughline": 1, "claude_code": 1, "codex": 2, "pi": 1});
    assert_eq!(calls_by(&found["agents"]), expected);
}

#[test]
fn a_folder_gives_the_totals_of_one_log_and_a_row_for_each() {
    let world = World::new();
    save(
        &world,
        "logs/a.jsonl",
        &conversation("cheap", "/a", 0, 1000).lines,
    );
    save(
        &world,
        "logs/deep/b.jsonl",
        &conversation("dear", "/b", 1, 3000).lines,
    );
    let found = figures(&world, &["logs", "logs/a.jsonl"]);

    assert_dollars(&found["cost_usd"], 4000.0 * 3.75 / 1e6);
    let rows = &found["conversations"];
    assert_eq!(column(rows, "title"), json!(["dear", "cheap"]));
    assert_eq!(column(rows, "date"), json!(["2023-11-15", "2023-11-14"]));
    assert_eq!(column(rows, "project"), json!(["/b", "/a"]));
    assert_eq!(
        calls_by(&found["days"]),
        json!({"2023-11-14": 1, "2023-11-15": 1})
    );
    assert_eq!(calls_by(&found["projects"]), json!({"/a": 1, "/b": 1}));
    assert_eq!(calls_by(&found["models"]), json!({MODEL: 2}));

    let one = figures(&world, &["logs/a.jsonl"]);
    let only_for_one = one
        .as_object()
        .unwrap()
        .keys()
        .filter(|key| found.get(key).is_none());
    assert_eq!(
        only_for_one.collect::<Vec<_>>(),
        ["agent", "title", "date", "project", "threads", "misses"]
    );
}

#[test]
fn the_report_of_one_log_says_what_its_period_left_out() {
    let world = World::new();
    let mut log = conversation("first", "/a", 0, 1000);
    log.seconds += 10 * DAY_SECONDS;
    log.user("second").say("second", [0, 2000, 0]).save(&world);
    let args = ["inspect", "log.jsonl", "--since", "2023-11-20"];
    let printed = world.run(&args).ok().stdout;
    assert!(
        printed.contains("1 call left out by `--since`"),
        "{printed}"
    );
}

#[test]
fn a_period_counts_calls_and_not_whole_conversations() {
    let world = World::new();
    let mut log = conversation("first", "/a", 0, 1000);
    for (name, written) in [("second", 2000), ("third", 4000)] {
        log.seconds += 10 * DAY_SECONDS;
        log.user(name).say(name, [0, written, 0]);
    }
    save(&world, "logs/a.jsonl", &log.lines);
    for (flags, written) in [
        (&["--since", "2023-11-24"][..], 6000),
        (&["--until", "20231124"], 3000),
        (&["--since", "2023-12", "--until", "2023-12"], 4000),
        (&["--since", "2023-11-15", "--until", "2023-11"], 2000),
    ] {
        for path in ["logs", "logs/a.jsonl"] {
            let found = figures(&world, &[&[path, "--replay"], flags].concat());
            let cost = f64::from(written) * 3.75 / 1e6;
            assert_eq!(found["cache_write_tokens"], written, "{flags:?}");
            assert_dollars(&found["replay"]["recorded_usd"], cost);
            assert_eq!(found["replay"]["policies"][0]["calls"], found["calls"]);
            let sources = found["sources"].as_array().unwrap().iter();
            let shared_out: f64 = sources.map(|row| row["cost_usd"].as_f64().unwrap()).sum();
            assert_dollars(&json!(shared_out), cost);
        }
    }
    let printed = world
        .run(&["inspect", "logs", "--since", "30d"])
        .ok()
        .stdout;
    assert!(
        printed.contains("no model calls in that period"),
        "{printed}"
    );
}

#[test]
fn a_call_that_a_resumed_log_repeats_counts_once_for_the_original() {
    let world = World::new();
    let mut log = conversation("go", "/a", 0, 5000);
    save(&world, "logs/1-original.jsonl", &log.lines);
    log.user("on").say("resumed", [5000, 100, 0]);
    save(&world, "logs/2-resumed.jsonl", &log.lines);

    let found = figures(&world, &["logs", "--replay"]);
    assert_eq!(
        column(&found["conversations"], "cache_write_tokens"),
        json!([5000, 100])
    );
    assert_eq!(found["repeated_calls"], 1);
    assert_eq!(found["replay"]["policies"][0]["calls"], 2);
}

#[test]
fn forks_of_our_own_of_codex_and_of_pi_count_once() {
    let world = World::new();
    world.ask("ours", &["--model", MODEL]);
    world.ask("forked", &["--continue", "--fork-session"]);
    let first = codex_call("first", 500, 500);
    let second = codex_call("second", 1100, 600);
    for (id, parent, calls) in [
        ("a", None, vec![first.clone()]),
        ("b", Some("a"), vec![first.clone(), second.clone()]),
        (
            "c",
            Some("b"),
            vec![first.clone(), second, codex_call("third", 1800, 700)],
        ),
        // The same counts by chance, in a conversation that is no relation.
        ("d", None, vec![first]),
    ] {
        let start = codex_start(json!({"id": id, "forked_from_id": parent}));
        save(
            &world,
            &format!("logs/rollout-{id}.jsonl"),
            &[start, calls.concat()].concat(),
        );
    }
    save(&world, "logs/pi.jsonl", &[pi_reply(1, 700)]);
    save(
        &world,
        "logs/pi-fork.jsonl",
        &[pi_reply(1, 700), pi_reply(2, 700)],
    );

    let found = figures(&world, &["--all", "logs"]);
    assert_eq!(
        calls_by(&found["agents"]),
        json!({"throughline": 2, "codex": 4, "pi": 2})
    );
}

#[test]
fn a_subagent_belongs_to_its_conversation_unless_that_is_gone() {
    let world = World::new();
    for (path, title, written) in [
        ("logs/s.jsonl", "main", 3000),
        ("logs/s/subagents/agent-1.jsonl", "helper", 2000),
        ("logs/gone/subagents/agent-2.jsonl", "orphan", 1000),
    ] {
        save(&world, path, &conversation(title, "/a", 0, written).lines);
    }
    let rows = &figures(&world, &["logs"])["conversations"];
    assert_eq!(column(rows, "title"), json!(["main", "orphan"]));
    assert_eq!(column(rows, "calls"), json!([2, 1]));
}

#[test]
fn a_bad_log_is_named_and_skipped_and_one_without_calls_is_not_bad() {
    let world = World::new();
    save(
        &world,
        "logs/good.jsonl",
        &conversation("go", "/a", 0, 1000).lines,
    );
    save(
        &world,
        "logs/quiet.jsonl",
        &[json!({"type": "summary", "leafUuid": "x"})],
    );
    world
        .write("logs/empty.jsonl", "")
        .write("logs/bad.jsonl", "not JSON");

    let found = figures(&world, &["logs"]);
    assert_eq!(found["calls"], 1);
    assert_eq!(found["skipped_logs"].as_array().unwrap().len(), 1);
    let run = world.run(&["inspect", "logs"]).ok();
    assert!(
        run.stdout.contains("bad.jsonl is not a log"),
        "{}",
        run.stdout
    );
    // The progress bar is for terminals only.
    assert_eq!(run.stderr, "");
}
