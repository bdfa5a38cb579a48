//! The planner's model of prices, judged by the simulated provider's bill.

use throughline_context::{Dollars, Event, Layer, Tokens, Trigger};

use crate::job::{Job, MEMO, Use, model};

/// Reads, commands and edits that add about `lines` lines a step.
fn work(job: &mut Job, steps: usize, lines: usize) {
    for _ in 0..steps {
        let file = job.log.len();
        let uses = [
            Use::Read {
                file,
                lines: lines * 2,
            },
            Use::Run {
                lines,
                fails: false,
            },
            Use::Write { file, lines: 3 },
        ];
        job.step(0, &[uses[job.context.totals().steps as usize % 3]]);
    }
}

fn bill(economy: bool, steps: usize, lines: usize) -> Dollars {
    let mut job = Job::new(model(200_000, 0.1));
    job.policy.economy = economy;
    work(&mut job, steps, lines);
    job.context.totals().cost
}

fn first_cut(job: &mut Job, lines: usize) -> Tokens {
    while job.cuts().is_empty() {
        work(job, 1, lines);
    }
    assert_eq!(job.cuts()[0].trigger, Trigger::Price);
    job.cuts()[0].before
}

#[test]
fn cheaper_reads_put_the_cut_off() {
    // A prompt that grows slowly has wasted enough by the floor to be cut there at either price.
    for (lines, delay) in [(130, 0), (200, 5_000), (300, 5_000)] {
        let [usual, cheap] =
            [0.1, 0.025].map(|read| first_cut(&mut Job::new(model(1_000_000, read)), lines));
        assert!(
            usual >= Tokens(64_000) && cheap >= usual + Tokens(delay),
            "{lines} lines: {usual}, then {cheap}"
        );
    }
}

#[test]
fn economy_never_costs_more_than_keeping_on_a_short_job() {
    for (steps, lines) in [(5, 400), (12, 500), (20, 300), (25, 400), (30, 60)] {
        assert!(
            bill(true, steps, lines) <= bill(false, steps, lines),
            "{steps} steps of {lines} lines"
        );
    }
}

#[test]
fn economy_costs_less_on_a_long_job() {
    let (economy, keep) = (bill(true, 120, 120), bill(false, 120, 120));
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
        assert_eq!(
            job.cuts().len(),
            cuts,
            "{size} tokens after {pause} seconds"
        );
    }
}

#[test]
fn a_cut_for_price_is_recallable_and_refreshes_the_memo_only_if_reasoning_would_be_lost() {
    for (thought, memo) in [(0, false), (30, true)] {
        let mut job = Job::new(model(200_000, 0.1));
        while job.cuts().is_empty() {
            job.step(
                thought,
                &[Use::Run {
                    lines: 130,
                    fails: false,
                }],
            );
        }
        let cut = job.cuts()[0];
        assert!(
            cut.layer < Layer::Summary
                && cut.saving > Some(Dollars(0.0))
                && cut.why.contains("warm"),
            "{cut:?}"
        );
        assert_eq!(job.showed(MEMO), memo);
    }
}

#[test]
fn the_long_lifetime_is_chosen_only_when_pauses_are_frequent() {
    for (steps_between, long) in [(6, true), (1000, false)] {
        let mut job = Job::new(model(200_000, 0.1));
        for step in 1..=40 {
            work(&mut job, 1, 60);
            job.wait(if step % steps_between == 0 { 900 } else { 0 });
        }
        let Some(Event::Reply(last)) = job
            .log
            .iter()
            .map(|r| &r.event)
            .rfind(|e| matches!(e, Event::Reply(_)))
        else {
            panic!("no reply")
        };
        assert_eq!(last.usage.unwrap().written_long > Tokens(0), long);
    }
}

#[test]
fn fetching_evicted_files_again_makes_the_next_cut_keep_more() {
    let kept_by_second_cut = |refetches: usize| {
        let mut job = Job::new(model(200_000, 0.1));
        let mut files = 0..;
        let mut read_until = |job: &mut Job, cuts| {
            while job.cuts().len() < cuts {
                job.step(
                    0,
                    &[Use::Read {
                        file: files.next().unwrap(),
                        lines: 100,
                    }],
                );
            }
        };
        read_until(&mut job, 1);
        (0..refetches).for_each(|file| job.step(0, &[Use::Read { file, lines: 100 }]));
        read_until(&mut job, 2);
        job.context.files().count()
    };
    assert!(kept_by_second_cut(6) > kept_by_second_cut(0));
}

#[test]
fn renewals_stop_at_their_cap() {
    let mut job = Job::new(model(200_000, 0.1));
    work(&mut job, 12, 150);
    let mut renewals = 0;
    while let Some(due) = job.context.renewal_due() {
        assert!(Some(due) < job.context.cache_expiry());
        job.now = due;
        let sent = job.context.renewal_request(due).sent();
        let reply = throughline_context::Reply::new(
            sent,
            Vec::new(),
            throughline_context::Stop::CutOff,
            None,
        );
        job.record(Event::Aside(throughline_context::Aside::new(
            "keep-alive",
            &reply,
        )));
        renewals += 1;
    }
    assert_eq!(renewals, 6);
}
