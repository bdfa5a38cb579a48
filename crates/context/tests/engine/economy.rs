//! The planner's model of prices, judged by the simulated provider's bill.

use serde_json::json;
use throughline_context::{Dollars, Layer, Tokens, Trigger};

use crate::job::{Job, MEMO, Use, model, run, text};

/// Reads, commands and edits that add about `lines` lines a step.
pub fn work(job: &mut Job, steps: usize, lines: usize) {
    for _ in 0..steps {
        let file = job.log.len();
        let used = match job.context.totals().steps % 3 {
            0 => Use::Read {
                file,
                lines: lines * 2,
            },
            1 => run(lines),
            _ => Use::Write { file, lines: 3 },
        };
        job.step(0, &[used]);
    }
}

fn job_with_economy(window: u64, economy: bool) -> Job {
    let mut job = Job::new(model(window, 0.1));
    job.policy.economy = economy;
    job
}

/// The size of the prompt that is first cut for price.
fn first_cut(read_factor: f64, lines: usize) -> Tokens {
    let mut job = Job::new(model(1_000_000, read_factor));
    while job.cuts().is_empty() {
        work(&mut job, 1, lines);
    }
    assert_eq!(job.cuts()[0].trigger, Trigger::Price);
    job.cuts()[0].before
}

#[test]
fn cheaper_reads_put_the_cut_off() {
    // A prompt that grows slowly has wasted enough by the floor to be cut there at either price.
    for (lines, delay) in [(130, 0), (200, 5_000), (300, 5_000)] {
        let usual = first_cut(0.1, lines);
        let cheap = first_cut(0.025, lines);
        assert!(usual >= Tokens(64_000), "{lines} lines: {usual}");
        assert!(cheap >= usual + Tokens(delay), "{lines} lines: {cheap}");
    }
}

/// The worst time for a job to end is just after a cut, which has then been paid for and has saved
/// nothing. So the two bills are compared after every step, through the first cut and beyond.
#[test]
fn a_cut_for_price_loses_little_if_the_job_ends_at_once_and_soon_pays_for_itself() {
    for lines in [150, 400] {
        let mut economy = job_with_economy(400_000, true);
        let mut keep = job_with_economy(400_000, false);
        let mut steps_since_cut = 0;
        let mut ratio = 1.0;
        while steps_since_cut < 8 {
            work(&mut economy, 1, lines);
            work(&mut keep, 1, lines);
            ratio = economy.context.totals().cost.0 / keep.context.totals().cost.0;
            assert!(ratio < 1.1, "{lines} lines: {ratio} times the bill");
            steps_since_cut += economy.cuts().len().min(1);
        }
        assert!(keep.cuts().is_empty());
        assert!(ratio < 1.0, "{lines} lines: still {ratio} times the bill");
    }
}

#[test]
fn economy_costs_less_on_a_long_job() {
    let [economy, keep] = [true, false].map(|economy| {
        let mut job = job_with_economy(200_000, economy);
        work(&mut job, 120, 120);
        job.context.totals().cost
    });
    assert!(economy.0 < keep.0 * 0.8, "{economy} against {keep}");
}

#[test]
fn a_cold_cache_is_cut_from_40k_and_a_warm_one_is_not() {
    for (size, pause, cuts) in [(30_000, 4000, 0), (45_000, 0, 0), (45_000, 4000, 1)] {
        let mut job = Job::new(model(200_000, 0.1));
        while job.context.tokens() < Tokens(size) {
            work(&mut job, 1, 70);
        }
        job.wait(pause);
        work(&mut job, 1, 1);
        assert_eq!(job.cuts().len(), cuts, "{size} tokens after {pause} s");
    }
}

fn until_cut_for_price(thought: usize) -> Job {
    let mut job = Job::new(model(200_000, 0.1));
    while job.cuts().is_empty() {
        job.step(thought, &[run(130)]);
    }
    let cut = job.cuts()[0];
    assert_eq!(cut.trigger, Trigger::Price);
    assert!(cut.layer < Layer::Summary, "{cut:?}");
    assert!(cut.saving > Some(Dollars(0.0)), "{cut:?}");
    job
}

#[test]
fn a_cut_for_price_refreshes_the_memo_only_if_reasoning_would_be_lost() {
    assert!(!until_cut_for_price(0).showed(MEMO));
    assert!(until_cut_for_price(30).showed(MEMO));
}

#[test]
fn what_a_cut_for_price_removes_can_be_found_and_recalled_whole() {
    let job = until_cut_for_price(0);
    // The first call is made when the log has three records.
    let lost_line = "c3_0 line 77 holds";
    assert!(!job.showed(lost_line));
    let found = job.recall(json!({"query": lost_line})).text;
    let (_, best_hit) = found.split_once('#').unwrap();
    let (id, _) = best_hit.split_once(' ').unwrap();
    let original = job.recall(json!({"id": id})).text;
    assert_eq!(original, text("c3_0", 130) + "ok\n");
}

#[test]
fn the_long_lifetime_is_chosen_only_when_pauses_are_frequent() {
    for (steps_between, is_long) in [(6, true), (1000, false)] {
        let mut job = Job::new(model(200_000, 0.1));
        for step in 1..=40 {
            work(&mut job, 1, 60);
            if step % steps_between == 0 {
                job.wait(900);
            }
        }
        let usage = job.last_reply().usage.unwrap();
        assert_eq!(usage.written_long > Tokens(0), is_long);
    }
}

#[test]
fn fetching_evicted_files_again_makes_the_next_cut_keep_more() {
    let kept_by_second_cut = |refetches: usize| {
        let mut job = Job::new(model(200_000, 0.1));
        let mut new_files = 0..;
        let mut read_until = |job: &mut Job, cuts| {
            while job.cuts().len() < cuts {
                let file = new_files.next().unwrap();
                job.step(0, &[Use::Read { file, lines: 100 }]);
            }
        };
        read_until(&mut job, 1);
        for file in 0..refetches {
            job.step(0, &[Use::Read { file, lines: 100 }]);
        }
        read_until(&mut job, 2);
        job.context.files().count()
    };
    assert!(kept_by_second_cut(6) > kept_by_second_cut(0));
}
