//! What each layer removes, and what outlasts all of them.

use throughline_context::{Demand, Event, Kind, Layer, Note, Origin, Stop, Tokens};

use crate::job::{Job, MEMO, Use, model};

fn until_cut(window: u64, mut used: impl FnMut(usize) -> Use) -> Job {
    let mut job = Job::new(model(window, 0.1));
    while job.cuts().is_empty() {
        job.step(0, &[used(job.log.len())]);
    }
    job
}

fn compact(job: &mut Job) {
    let plan = job
        .context
        .plan_for(job.now, Demand::Summary(String::new()))
        .unwrap();
    job.carry_out(plan);
    job.step(
        0,
        &[Use::Run {
            lines: 1,
            fails: false,
        }],
    );
}

#[test]
fn a_long_output_enters_as_its_head_its_tail_and_a_way_back() {
    let mut job = Job::new(model(200_000, 0.1));
    job.step(
        0,
        &[Use::Run {
            lines: 50_000,
            fails: true,
        }],
    );
    job.step(0, &[]);
    assert!(
        ["line 0 ", "line 49999 ", "error: it broke", "Recall id="]
            .iter()
            .all(|part| job.showed(part))
    );
    assert!(job.context.tokens() < Tokens(5_000) && job.cuts().is_empty());
}

#[test]
fn the_lightest_layer_that_is_enough_is_the_one_used() {
    let layer = |job: Job| job.cuts()[0].layer;
    assert_eq!(
        layer(until_cut(32_000, |file| Use::Write { file, lines: 200 })),
        Layer::Snip
    );
    assert_eq!(
        layer(until_cut(32_000, |_| Use::Run {
            lines: 120,
            fails: false
        })),
        Layer::MicroCompact
    );
    assert_eq!(
        layer(until_cut(32_000, |_| Use::Run {
            lines: 6,
            fails: false
        })),
        Layer::Collapse
    );
}

#[test]
fn pins_outlast_summaries_that_remember_nothing() {
    let mut job = Job::new(model(32_000, 0.1));
    let earlier = job.ask(0);
    job.record(Event::Pin(Note::new(
        Kind::Pin,
        Origin::User,
        "pin",
        "Keep the API stable.",
    )));
    job.step(
        0,
        &[
            Use::Write { file: 7, lines: 3 },
            Use::Run {
                lines: 3,
                fails: true,
            },
        ],
    );
    for _ in 0..3 {
        job.step(0, &[]);
        job.ask(0);
        (0..6).for_each(|_| {
            job.step(
                0,
                &[Use::Run {
                    lines: 100,
                    fails: false,
                }],
            )
        });
        compact(&mut job);
    }
    for kept in [
        &format!("(answered): {earlier}"),
        "Keep the API stable.",
        "src/f7",
        "error: it broke",
        MEMO,
    ] {
        assert!(job.showed(kept), "{kept}");
    }
}

#[test]
fn a_warm_summary_reads_the_conversation_from_the_cache() {
    let mut job = Job::new(model(200_000, 0.1));
    (0..10).for_each(|file| job.step(5, &[Use::Read { file, lines: 200 }]));
    compact(&mut job);
    let asides = job.log.iter().filter_map(|r| {
        if let Event::Aside(aside) = &r.event {
            aside.usage
        } else {
            None
        }
    });
    let hit_rates: Vec<f64> = asides
        .map(|usage| usage.read.unwrap().share_of(usage.prompt()))
        .collect();
    assert!(
        matches!(hit_rates[..], [rate] if rate > 0.95),
        "{hit_rates:?}"
    );
}

#[test]
fn after_three_bad_memos_a_labelled_digest_stands_in_and_no_more_are_asked_for() {
    let mut job = Job::new(model(16_000, 0.1));
    job.memo_stop = Stop::CutOff;
    while job.cuts().len() < 3 {
        job.step(
            40,
            &[Use::Run {
                lines: 6,
                fails: false,
            }],
        );
    }
    assert_eq!(
        job.log
            .iter()
            .filter(|record| matches!(record.event, Event::Aside(_)))
            .count(),
        3
    );
    assert!(job.showed("Mechanical digest") && !job.showed(MEMO));
}
