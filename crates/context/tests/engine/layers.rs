//! What each layer removes, and what outlasts all of them.

use serde_json::json;
use throughline_context::{Event, Layer, Note, Refusal, RefusalKind, Stop, Tokens};

use crate::format::{Block, Format};
use crate::job::{Job, MEMO, Use, model, run};

fn first_layer_used(used: impl Fn(usize) -> Use) -> Layer {
    let mut job = Job::new(model(32_000, 0.1));
    while job.cuts().is_empty() {
        job.step(0, &[used(job.log.len())]);
    }
    job.cuts()[0].layer
}

fn failing(lines: usize) -> Use {
    Use::Run { lines, fails: true }
}

#[test]
fn a_long_output_enters_as_its_head_its_tail_and_a_way_back() {
    let mut job = Job::new(model(200_000, 0.1));
    job.step(0, &[failing(50_000)]);
    job.step(0, &[]);
    for part in ["line 0 ", "line 49999 ", "error: it broke", "Recall id="] {
        assert!(job.showed(part), "{part}");
    }
    assert!(job.context.tokens() < Tokens(5_000));
    assert!(job.cuts().is_empty());
}

#[test]
fn the_lightest_layer_that_is_enough_is_the_one_used() {
    let large_write = |file| Use::Write { file, lines: 200 };
    assert_eq!(first_layer_used(large_write), Layer::Snip);
    assert_eq!(first_layer_used(|_| run(120)), Layer::MicroCompact);
    assert_eq!(first_layer_used(|_| run(6)), Layer::Collapse);
}

#[test]
fn pins_outlast_summaries_that_remember_nothing() {
    let mut job = Job::new(model(32_000, 0.1));
    let earlier = job.ask(0);
    job.record(Event::Pin(Note::pin("pin", "Keep the API stable.")));
    job.step(0, &[Use::Write { file: 7, lines: 3 }, failing(3)]);
    for _ in 0..3 {
        job.step(0, &[]);
        job.ask(0);
        for _ in 0..6 {
            job.step(0, &[run(100)]);
        }
        job.summarise();
        job.step(0, &[run(1)]);
    }
    let answered = format!("(answered): {earlier}");
    let pin = "Keep the API stable.";
    for kept in [&answered, pin, "src/f7", "error: it broke", MEMO] {
        assert!(job.showed(kept), "{kept}");
    }
}

#[test]
fn a_warm_summary_reads_the_conversation_from_the_cache() {
    let mut job = Job::new(model(200_000, 0.1));
    for file in 0..10 {
        job.step(5, &[Use::Read { file, lines: 200 }]);
    }
    job.summarise();
    assert_eq!(job.asides().len(), 1);
    let usage = job.asides()[0].usage.unwrap();
    assert!(
        usage.read.unwrap() > usage.prompt().times(0.95),
        "{usage:?}"
    );
}

#[test]
fn after_three_bad_memos_a_labelled_digest_stands_in_and_no_more_are_asked_for() {
    let mut job = Job::new(model(16_000, 0.1));
    job.memo_stop = Stop::CutOff;
    while job.cuts().len() < 3 {
        job.step(40, &[run(6)]);
    }
    assert_eq!(job.asides().len(), 3);
    assert!(job.showed("Mechanical digest"));
    assert!(!job.showed(MEMO));
}

fn images_shown(job: &Job) -> usize {
    job.sent.iter().map(Block::images).sum()
}

#[test]
fn images_reach_the_model_in_each_format() {
    for format in [Format::Anthropic, Format::Responses, Format::Chat] {
        let mut job = Job::new(model(200_000, 0.1));
        job.format = format;
        job.ask_with_images(0, 2);
        job.step(0, &[Use::Screenshot, run(1), Use::Screenshot]);
        job.step(0, &[]);
        assert_eq!(images_shown(&job), 4, "{format:?}");
    }
}

#[test]
fn an_image_that_the_provider_rejects_is_removed_and_can_be_recalled() {
    let mut job = Job::new(model(200_000, 0.1));
    job.step(0, &[Use::Screenshot]);
    let Event::Result(original) = job.log.last().unwrap().event.clone() else {
        panic!("a step ends with its result");
    };
    job.faults
        .push_back(Refusal::new(RefusalKind::Media, "a bad image"));
    job.step(0, &[]);
    assert_eq!(images_shown(&job), 0);
    assert_eq!(job.recall_marker_beside("image").images, original.images);
}

#[test]
fn an_image_of_the_users_can_be_recalled() {
    let mut job = Job::new(model(200_000, 0.1));
    job.ask_with_images(0, 2);
    let id = job.log.last().unwrap().id;
    assert_eq!(job.recall(json!({"id": id})).images.len(), 2);
}
