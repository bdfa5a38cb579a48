//! The engine's share of a step and of a resume, after conversations of different lengths.

use divan::Bencher;
use serde_json::json;
use throughline_context::*;

const LENGTHS: [u64; 3] = [60, 600, 6_000];

fn main() {
    divan::main();
}

/// One reply that reads a file, and its result, with whatever cut they need.
fn step(context: &mut Context, log: &mut Vec<Record>) {
    let number = context.totals().steps;
    let now = Timestamp(number * 5_000);
    if number.is_multiple_of(25) {
        let task = Message::new(format!("Now do task {number}."));
        log.push(context.record(now, task.into()));
    }
    let path = format!("src/{}.rs", number % 300);
    let call = Call::new(format!("c{number}"), "Read", json!({"path": path}));

    let mut driver = Driver::new(Goal::Reply);
    while let Some(step) = driver.poll(context, now, &mut ()).unwrap() {
        match step {
            Step::Record(event) => log.push(context.record(now, event)),
            Step::Send(request, purpose) => {
                let part = match purpose {
                    Purpose::Work => Part::Call(call.clone()),
                    _ => Part::Text("A memo.".into()),
                };
                let reply = Reply::new(request.sent(), vec![part], Stop::Done, None);
                driver.handle(Ok(reply)).unwrap();
            }
            _ => {}
        }
    }

    let text = format!("let value_{number} = compute(input);\n").repeat(100);
    let file = FileView::new(path, "v1", 1..=100, 100);
    let outcome = Outcome::new(call.id, text).with_effect(Effect::Read(file));
    log.push(context.record(now, outcome.into()));
}

/// A conversation of at least `steps` steps that stops at the same point between two cuts, so that
/// its prompt has the same size whatever its length.
fn conversation(steps: u64) -> (Context, Vec<Record>) {
    let mut context = Context::new();
    let setup = Setup::default().with_system("System.");
    let model = Model::new("simulated", Tokens(200_000));
    let mut log = vec![
        context.record(Timestamp(0), setup.into()),
        context.record(Timestamp(0), model.into()),
    ];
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
            for record in log {
                context.apply(record);
            }
            context
        });
}
