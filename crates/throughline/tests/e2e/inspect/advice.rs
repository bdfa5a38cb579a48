//! The findings that a report opens with.

use serde_json::{Value, json};

use super::logs::{Claude, save};
use super::{assert_dollars, column, figures};
use crate::support::*;

fn findings(log: &Claude) -> Value {
    let world = World::new();
    log.save(&world);
    figures(&world, &["log.jsonl"])["findings"].take()
}

fn step(finding: &Value) -> &str {
    finding["step"].as_str().unwrap()
}

/// A conversation that grows to `size` tokens, and then pauses three times for `seconds`.
fn pausing(size: u64, seconds: i64) -> Claude {
    let mut log = Claude::default();
    log.user("go").say("start", [0, 5000, 10]);
    log.user("more").say("grown", [5000, size - 5000, 10]);
    for n in 0..3 {
        log.seconds += seconds;
        log.user("back").say(&n.to_string(), [0, size, 10]);
    }
    log
}

#[test]
fn a_thrifty_conversation_gets_no_advice() {
    assert_eq!(
        findings(Claude::default().user("go").reads(60, 9000, 500)),
        json!([])
    );
}

#[test]
fn short_pauses_lead_to_the_hour_long_cache_with_its_net_saving() {
    let found = findings(&pausing(60_000, 600));
    assert_eq!(column(&found, "kind"), json!(["pauses"]));
    assert_dollars(&found[0]["usd"], 180_000.0 * (3.75 - 0.3) / 1e6);
    // Three writes become reads, which saves $0.62, and the first costs $0.135 more.
    assert!(step(&found[0]).contains("promptCacheTtl"), "{found}");
    assert!(step(&found[0]).contains("about $0.49"), "{found}");
}

#[test]
fn the_hour_long_cache_is_not_advised_for_pauses_that_outlast_it_too() {
    let found = findings(&pausing(60_000, 7200));
    assert!(step(&found[0]).starts_with("Run `/compact`"), "{found}");
}

#[test]
fn pauses_that_nothing_would_help_get_no_advice() {
    assert_eq!(findings(&pausing(20_000, 7200)), json!([]));
}

#[test]
fn misses_without_a_known_cause_are_not_passed_over() {
    let found = findings(&pausing(60_000, 0));
    assert_eq!(column(&found, "kind"), json!(["unexplained_misses"]));
}

#[test]
fn a_large_file_carried_for_long_is_named() {
    let mut log = Claude::default();
    let text = "word ".repeat(16_000);
    log.user("go")
        .step("Read", json!({"file_path": "big.rs"}), 5000, &text);
    let found = findings(log.reads(100, 20_000, 100));
    assert_eq!(column(&found, "kind"), json!(["large_items"]));
    let summary = found[0]["summary"].as_str().unwrap();
    assert!(summary.contains("Read big.rs"), "{summary}");
    assert!(summary.contains("carried for 100 calls"), "{summary}");
}

#[test]
fn a_heavy_fixed_prompt_is_priced_over_all_its_calls() {
    let found = findings(Claude::default().user("go").reads(40, 40_000, 100));
    assert_eq!(column(&found, "kind"), json!(["fixed_prompt"]));
    let expected = 40_000.0 * (3.75 + 39.0 * 0.3) / 1e6;
    assert!(
        (found[0]["usd"].as_f64().unwrap() - expected).abs() < 0.01,
        "{found}"
    );
}

#[test]
fn the_history_that_a_log_lacks_is_not_taken_for_a_fixed_prompt() {
    let mut log = Claude {
        parent: json!("a line of some other log"),
        ..Claude::default()
    };
    assert_eq!(findings(log.user("go").reads(40, 40_000, 100)), json!([]));
}

#[test]
fn calls_without_a_price_are_not_quoted_beside_the_dollars_of_others() {
    let world = World::new();
    save(&world, "logs/priced.jsonl", &pausing(60_000, 600).lines);
    let mut unpriced = Claude::default();
    for name in ["before", "after"] {
        unpriced.user("go").say(name, [0, 60_000, 10]);
        unpriced.edit_last("/message/model", json!("homely"));
        unpriced.seconds += 600;
    }
    save(&world, "logs/unpriced.jsonl", &unpriced.lines);
    let printed = world.run(&["inspect", "logs"]).ok().stdout;
    assert!(
        printed.contains("for 5 calls, and 2 more of unknown cost."),
        "{printed}"
    );
    assert!(printed.contains("3 pauses outlasted"), "{printed}");
}

#[test]
fn a_window_left_to_fill_leads_to_the_agent_s_own_setting_before_any_table() {
    let world = World::new();
    Claude::default()
        .user("go")
        .reads(180, 9000, 1000)
        .save(&world);
    let printed = world.run(&["inspect", "log.jsonl"]).ok().stdout;
    let opening = printed.split("Hit rate").next().unwrap();
    assert!(opening.contains("Largest share: files read"), "{printed}");
    assert!(
        opening.contains("CLAUDE_CODE_AUTO_COMPACT_WINDOW=100000"),
        "{printed}"
    );
}

#[test]
fn compacting_is_not_advised_when_the_conversation_ends_before_it_would_pay() {
    assert_eq!(
        findings(Claude::default().user("go").reads(95, 9000, 1000)),
        json!([])
    );
}

#[test]
fn only_the_three_largest_findings_are_given() {
    let mut log = Claude::default();
    let text = "word ".repeat(16_000);
    log.user("go")
        .step("Read", json!({"file_path": "big.rs"}), 30_000, &text);
    log.reads(130, 20_000, 1000).seconds += 600;
    log.user("back").say("hello", [0, 180_000, 10]);
    let dollars: Vec<f64> = serde_json::from_value(column(&findings(&log), "usd")).unwrap();
    assert_eq!(dollars.len(), 3);
    assert!(dollars.is_sorted_by(|a, b| a >= b), "{dollars:?}");
}

#[test]
fn what_is_not_in_the_log_is_split_at_the_first_prompt() {
    let world = World::new();
    let mut log = Claude::default();
    log.user("a").say("b", [12_000, 5000, 0]);
    log.user("c").say("d", [17_000, 3000, 0]).save(&world);
    let parts = &figures(&world, &["log.jsonl"])["sources"][0]["parts"];
    assert_eq!(
        column(parts, "part"),
        json!(["shared_start", "own_start", "added_later"])
    );
    // The few tokens that are in the log are lost in the rounding.
    let thousands = |n: usize| (parts[n]["tokens"].as_f64().unwrap() / 1000.0).round();
    assert_eq!([0, 1, 2].map(thousands), [24.0, 10.0, 3.0]);
}
