//! What reads the provider's cache, what keeps it alive, and what is said when it is missed.

use serde_json::json;
use throughline_context::*;

use crate::economy::work;
use crate::format::Format;
use crate::job::{Job, model, run};

/// A job of about 20,000 tokens whose cache is warm.
fn warm_job(model: Model) -> Job {
    let mut job = Job::new(model);
    if job.provider.automatic_lifetime.is_some() {
        job.format = Format::Responses;
    }
    work(&mut job, 12, 150);
    job
}

fn automatic() -> Model {
    model(200_000, 0.1).with_caching(Caching::Automatic { seconds: 1800 })
}

fn cause_of_next_miss(job: &mut Job) -> Option<Cause> {
    job.step(0, &[run(1)]);
    job.last_reply().miss.clone().map(|miss| miss.cause)
}

#[test]
fn an_automatic_cache_is_read_as_predicted_without_markers() {
    let mut job = warm_job(automatic());
    job.wait(1000);
    assert_eq!(cause_of_next_miss(&mut job), None);
    let reply = job.last_reply();
    assert_eq!(Some(reply.sent.predicted_read), reply.usage.unwrap().read);
    assert_eq!(job.context.renewal_due(), None);
}

#[test]
fn an_automatic_cache_that_forgets_early_is_trusted_for_less_time() {
    let mut job = warm_job(automatic());
    job.wait(595);
    job.provider.forget_cache();
    let expired = Cause::Expired { idle_seconds: 600 };
    assert_eq!(cause_of_next_miss(&mut job), Some(expired));
    let left = job.context.cache_expiry().unwrap().since(job.now);
    assert!(left.as_secs() <= 300, "{left:?}");
}

#[test]
fn each_miss_is_given_its_cause() {
    let cause_after = |change: fn(&mut Job)| {
        let mut job = warm_job(model(200_000, 0.1));
        change(&mut job);
        cause_of_next_miss(&mut job)
    };
    assert_eq!(cause_after(|job| job.wait(200)), None);
    assert_eq!(
        cause_after(|job| job.wait(595)),
        Some(Cause::Expired { idle_seconds: 600 })
    );
    assert_eq!(cause_after(Job::summarise), Some(Cause::Cut));
    assert_eq!(
        cause_after(|job| job.provider.forget_cache()),
        Some(Cause::Dropped)
    );
    let raise_effort = |job: &mut Job| {
        job.record(model(200_000, 0.1).with_settings("effort=high").into());
        job.provider.forget_cache();
    };
    assert_eq!(cause_after(raise_effort), Some(Cause::SettingChanged));
}

#[test]
fn renewals_carry_the_cache_through_a_long_wait() {
    let mut job = warm_job(model(200_000, 0.1));
    let started = job.now;
    job.drive(Goal::KeepAlive).unwrap();
    job.wait(290);
    assert!(job.now.since(started).as_secs() > 1800);
    assert_eq!(cause_of_next_miss(&mut job), None);
}

#[test]
fn renewals_never_cost_more_than_the_write_that_they_avoid() {
    let mut counts = Vec::new();
    for read_factor in [0.1, 0.3, 0.7] {
        let mut job = warm_job(model(200_000, read_factor));
        let before = job.context.totals().cost;
        job.drive(Goal::KeepAlive).unwrap();
        let spent = job.context.totals().cost - before;
        counts.push(job.asides().len());

        job.wait(3600);
        job.step(0, &[run(1)]);
        let avoidable = job.last_reply().miss.as_ref().unwrap().cost;
        assert!(spent < avoidable, "{spent} to save {avoidable}");
    }
    assert!(counts.is_sorted_by(|a, b| a > b), "{counts:?}");
}

#[test]
fn a_cache_that_has_run_out_is_not_renewed() {
    let mut job = warm_job(model(200_000, 0.1));
    job.wait(300);
    job.drive(Goal::KeepAlive).unwrap();
    assert!(job.asides().is_empty());
}

#[test]
fn a_side_question_reads_the_cache_and_leaves_only_its_bill() {
    let mut job = warm_job(model(200_000, 0.1));
    let prompt_before = job.context.request(job.now).anthropic();
    let cost_before = job.context.totals().cost;
    let label = "aside".to_owned();
    let text = "What colour is the bikeshed?".to_owned();
    let side_body = job.context.side_request(job.now, &text).anthropic();
    assert!(side_body.to_string().contains(&text));

    let answer = job.drive(Goal::Question { label, text }).unwrap();
    assert_eq!(answer.as_deref(), Some("The answer."));
    let usage = job.asides()[0].usage.unwrap();
    assert_eq!(usage.read, Some(job.last_reply().usage.unwrap().prompt()));
    assert_eq!(usage.written, Tokens(0));
    assert!(job.context.totals().cost > cost_before);
    assert_eq!(job.context.request(job.now).anthropic(), prompt_before);
}

#[test]
fn a_fork_leaves_out_running_calls_reads_its_parents_cache_and_has_its_own_bill() {
    let mut job = warm_job(model(200_000, 0.1));
    job.step(0, &[]);
    job.ask(0);
    let request = job.context.request(job.now);
    let blocks = job.format.checked_blocks(&request);
    let usage = job.provider.accept(job.now, &blocks, Tokens(10)).unwrap();
    let call = Part::Call(Call::new("delegating", "Run", json!({})));
    job.record(Reply::new(request.sent(), vec![call], Stop::Done, Some(usage)).into());

    job.context = job.context.fork();
    assert_eq!(job.context.totals().cost, Dollars(0.0));
    job.ask(0);
    job.step(0, &[]);
    assert!(!job.showed("delegating"));
    assert_eq!(job.last_reply().usage.unwrap().read, Some(usage.prompt()));
}
