//! `--replay`.

use serde_json::{Value, json};

use super::logs::Claude;
use super::{assert_dollars, column, figures};
use crate::support::*;

/// Reads `files` files of about 2,000 tokens, with the cache working perfectly.
fn reading(files: usize) -> Claude {
    let mut log = Claude::default();
    log.user("read on");
    for n in 0..files {
        let written = if n == 0 { 5000 } else { 2000 };
        log.step(
            "Read",
            json!({"file_path": format!("{n}.txt")}),
            written,
            &filler(&format!("file {n}"), 150),
        );
    }
    log
}

fn replay(log: &Claude, args: &[&str]) -> (Value, String) {
    let world = World::new();
    log.save(&world);
    let args = [&["log.jsonl", "--replay"], args].concat();
    (
        figures(&world, &args)["replay"].take(),
        world.run(&[&["inspect"], &args[..]].concat()).ok().stdout,
    )
}

fn line<'a>(printed: &'a str, label: &str) -> &'a str {
    printed.lines().find(|line| line.contains(label)).unwrap()
}

#[test]
fn a_long_job_costs_the_same_when_kept_and_less_with_economy() {
    let (found, printed) = replay(&reading(90), &[]);
    let [keep, economy] = [0, 1].map(|n| &found["policies"][n]);
    assert_eq!(
        column(&found["policies"], "policy"),
        json!(["keep", "economy"])
    );
    assert_dollars(&keep["cost_usd"], found["recorded_usd"].as_f64().unwrap());
    assert!(
        keep["cuts"] == 0 && economy["cuts"] != 0 && economy["rereads"] == 0,
        "{found:#}"
    );
    assert!(
        printed.contains("an estimate") && line(&printed, "economy").contains("% less"),
        "{printed}"
    );
}

#[test]
fn a_policy_is_compared_with_the_predicted_cache_and_not_with_the_recorded_misses() {
    let mut log = reading(5);
    log.user("again").say("hello", [0, 13_010, 10]);
    let (found, printed) = replay(&log, &[]);
    let keep = &found["policies"][0];
    assert!(keep["cost_usd"].as_f64() < found["recorded_usd"].as_f64());
    assert_dollars(&keep["change"], 0.0);
    assert!(line(&printed, "keep").contains("the same"), "{printed}");
}

#[test]
fn a_loss_is_reported_as_one() {
    // A cut at the last call has no time to pay for itself. The recorded misses cost more still.
    let mut log = reading(9);
    for line in &mut log.lines[5..12] {
        if let Some(usage) = line.pointer_mut("/message/usage") {
            let read = usage["cache_read_input_tokens"].as_u64().unwrap();
            usage["cache_creation_input_tokens"] = json!(read + 2000);
            usage["cache_read_input_tokens"] = json!(0);
        }
    }
    let (found, printed) = replay(&log, &["--context-window", "24000"]);
    let cost = found["policies"][0]["cost_usd"].as_f64();
    assert!(cost < found["recorded_usd"].as_f64(), "{found:#}");
    assert!(line(&printed, "keep").contains("% more"), "{printed}");
}

#[test]
fn an_edit_pays_for_a_reread_only_if_its_lines_have_left_the_window() {
    let run = |file: usize, tool: &str| {
        let (path, line) = (
            format!("{file}.txt"),
            format!("file {file} line 7 holds some ordinary words"),
        );
        let input = match tool {
            "Edit" => json!({"file_path": path, "old_string": line}),
            "edit" => json!({"path": path, "edits": [{"oldText": line}]}),
            _ => {
                json!({"input": format!("*** Begin Patch\n*** Update File: {path}\n@@\n-{line}\n+x\n*** End Patch")})
            }
        };
        let (mut found, _) = replay(
            reading(20).step(tool, input, 2000, "Done."),
            &["--context-window", "24000"],
        );
        found["policies"][0].take()
    };
    let recent = run(19, "Edit");
    assert!(recent["cuts"] != 0 && recent["rereads"] == 0, "{recent}");
    for tool in ["Edit", "edit", "apply_patch"] {
        let old = run(0, tool);
        assert!(
            old["rereads"] == 1 && old["cost_usd"].as_f64() > recent["cost_usd"].as_f64(),
            "{old}"
        );
    }
}

#[test]
fn the_cache_is_renewed_through_a_slow_command_but_not_while_an_edit_awaits_permission() {
    let calls = |tool: &str| {
        let mut log = reading(8);
        let call = json!({"type": "tool_use", "id": "slow", "name": tool, "input": {"file_path": "0.txt"}});
        log.block("slow", call, [log.cached, 2000, 10]).seconds += 600;
        log.result("slow", "Done.").say("finished", [0, 22_000, 10]);
        replay(&log, &[]).0["policies"][0]["calls"].take()
    };
    assert_eq!([calls("Bash"), calls("Edit")], [12, 10]);
}
