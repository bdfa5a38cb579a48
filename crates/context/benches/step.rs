//! The engine's share of a step and of a resume, after conversations of different lengths.

use divan::Bencher;
use serde_json::json;
use throughline_context::*;

const LENGTHS: [u64; 3] = [60, 600, 6_000];

fn main() {
    divan::main();
}

fn step(context: &mut Context, log: &mut Vec<Record>) {
    let number = context.totals().steps;
    let now = Timestamp(number * 5_000);
    if number.is_multiple_of(25) {
        log.push(context.record(
            now,
            Event::User(Message::new(format!("Now do task {number}."))),
        ));
    }
    if let Ok(Some(plan)) = context.plan(now, &Policy::default()) {
        log.push(context.record(now, context.cut(plan, Some(Memo::new("A memo.")), &mut ())));
    }
    let call = Part::Call(Call::new(
        format!("c{number}"),
        "Read",
        json!({"path": format!("src/{number}.rs")}),
    ));
    log.push(context.record(
        now,
        Event::Reply(Reply::new(
            context.request(now).sent(),
            vec![call],
            Stop::Done,
            None,
        )),
    ));
    let mut outcome = Outcome::new(
        format!("c{number}"),
        format!("let value_{number} = compute(input);\n").repeat(100),
    );
    outcome.effect = Effect::Read(FileView::new(
        format!("src/{}.rs", number % 300),
        "v1",
        1..=100,
        100,
    ));
    log.push(context.record(now, Event::Result(outcome)));
}

/// A conversation of at least `steps` steps that stops at the same point between two cuts, so that its prompt has
/// the same size whatever its length.
fn conversation(steps: u64) -> (Context, Vec<Record>) {
    let (mut context, mut log) = (Context::new(), Vec::new());
    log.push(context.record(
        Timestamp(0),
        Event::Setup(Setup::new(Vec::new(), vec!["System.".into()], Vec::new())),
    ));
    while context.totals().steps < steps || !(50_000..52_000).contains(&context.tokens().0) {
        step(&mut context, &mut log);
    }
    (context, log)
}

#[divan::bench(args = LENGTHS)]
fn plan_and_record(bencher: Bencher, steps: u64) {
    let (context, _) = conversation(steps);
    bencher
        .with_inputs(|| context.clone())
        .bench_refs(|context| step(context, &mut Vec::new()));
}

#[divan::bench(args = LENGTHS)]
fn request_body(bencher: Bencher, steps: u64) {
    let (context, _) = conversation(steps);
    bencher.bench(|| serde_json::to_vec(&context.request(Timestamp(0)).anthropic()));
}

#[divan::bench(args = LENGTHS)]
fn resume_from_snapshot(bencher: Bencher, steps: u64) {
    let snapshot = conversation(steps).0.snapshot();
    bencher.bench(|| Context::from_snapshot(&snapshot));
}

#[divan::bench(args = LENGTHS, sample_count = 5)]
fn resume_from_log(bencher: Bencher, steps: u64) {
    let (_, log) = conversation(steps);
    bencher
        .with_inputs(|| (Context::new(), log.clone()))
        .bench_values(|(mut context, log)| {
            log.into_iter().for_each(|record| context.apply(record));
            context
        });
}
