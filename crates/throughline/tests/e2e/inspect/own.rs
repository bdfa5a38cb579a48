//! Our own transcripts, written by the real agent.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::logs::MODEL;
use super::{assert_dollars, column, figures, window};
use crate::support::*;

#[test]
fn the_latest_conversation_s_bill_is_the_agent_s_own_with_its_subagents() {
    let world = World::new();
    world.ask("an earlier one", &[]);
    world.script([
        call(
            "Agent",
            json!({"description": "look", "prompt": "look around"}),
        ),
        bash("true"),
        say("Nothing."),
    ]);
    let result = world
        .ask("delegate", &["--model", MODEL, "--output-format", "json"])
        .events()
        .remove(0);

    let found = figures(&world, &[]);
    assert_eq!(
        column(&found["threads"], "title"),
        json!(["delegate", "look around"])
    );
    assert_eq!(found["calls"], world.requests().len() - 1);
    assert_eq!(
        found["cache_read_tokens"],
        result["usage"]["cache_read_input_tokens"]
    );
    assert_dollars(
        &found["cost_usd"],
        result["total_cost_usd"].as_f64().unwrap(),
    );
    let transcript = world.transcript();
    for name in [
        &result["session_id"].as_str().unwrap()[..8],
        transcript.parent().unwrap().to_str().unwrap(),
    ] {
        assert_eq!(figures(&world, &[name]), found);
    }
}

#[test]
fn the_page_shows_what_each_request_held_before_and_after_a_compaction() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        world.script([bash(&format!(
            "seq -f '{name} printed line %g of its output' 400"
        ))]);
    }
    world.ask("count", &["--model", MODEL]);
    world.ask("/compact", &["--continue"]);
    world.ask("go on", &["--continue"]);

    let (found, log) = (
        figures(&world, &[]),
        world.transcript().display().to_string(),
    );
    assert_eq!(
        json!([
            found["calls"],
            found["cuts"],
            column(&found["misses"], "cause")
        ]),
        json!([6, 1, ["cut"]])
    );
    let has = |call, text| {
        window(&world, &log, call)
            .iter()
            .any(|item| item.contains(text))
    };
    assert_eq!([has(4, "a printed line 1 "), has(4, MEMO)], [true, false]);
    assert_eq!([has(6, "a printed line 1 "), has(6, MEMO)], [false, true]);
    assert_eq!(
        world
            .repo
            .join("page.html")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}

#[test]
fn replaying_a_conversation_under_the_policy_that_it_ran_with_gives_about_its_bill() {
    let world = World::new();
    for n in 0..14 {
        world
            .write(format!("{n}.txt"), filler(&format!("file {n}"), 150))
            .script([read(&format!("{n}.txt"))]);
    }
    world.ask(
        "read them all",
        &["--model", MODEL, "--context-window", "24000"],
    );
    let found = figures(&world, &["--replay"]);
    let economy = &found["replay"]["policies"][1];
    assert!(
        found["cuts"].as_u64() > Some(0) && economy["cuts"] == found["cuts"],
        "{found:#}"
    );
    let ratio = economy["cost_usd"].as_f64().unwrap() / found["cost_usd"].as_f64().unwrap();
    assert!((0.85..1.15).contains(&ratio), "{found:#}");
}
