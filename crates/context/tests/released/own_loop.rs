//! The engine in a loop of your own: `cargo run -p throughline-context --example own_loop`.

use serde_json::{Value, json};
use throughline_context::*;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut context, mut log) = (Context::new(), Vec::new());
    let tools = vec![Tool::new(
        "run",
        "Runs a command.",
        json!({"type": "object"}),
    )];
    for event in [
        Event::Model(Model::new("claude-sonnet-4-6", Tokens(16_000))),
        Event::Setup(Setup::new(
            tools,
            vec!["You fix builds.".into()],
            Vec::new(),
        )),
        Event::Pin(Note::new(
            Kind::Pin,
            Origin::User,
            "rule",
            "Never push to main.",
        )),
        Event::User(Message::new("Fix the build.")),
    ] {
        log.push(context.record(now(), event));
    }
    for _ in 0..40 {
        while let Some(plan) = context.plan(now(), &Policy::default())? {
            let memo = context
                .memo_request(now(), &plan)
                .map(|request| context.check_memo(&send(&request, true)));
            println!("{}", plan.decision());
            let event = match memo.transpose() {
                Ok(memo) => context.cut(plan, memo, &mut ()),
                Err(error) => Event::MemoFailed {
                    reason: error.to_string(),
                },
            };
            log.push(context.record(now(), event));
        }
        let record = context.record(now(), Event::Reply(send(&context.request(now()), false)));
        if let Event::Reply(Reply {
            miss: Some(miss), ..
        }) = &record.event
        {
            println!("{miss}");
        }
        log.push(record);
        for call in context.pending_calls() {
            let output = format!("compiling step {}\n", call.id).repeat(5_000); // Trimmed to its budget on entry.
            log.push(context.record(now(), Event::Result(Outcome::new(call.id, output))));
        }
    }
    println!(
        "{} records in the log, {} tokens in the prompt",
        log.len(),
        context.tokens()
    );
    Ok(())
}

/// Stands in for your HTTP client and the model: post the body, and turn the response into parts and usage.
fn send(request: &Request<'_>, wants_memo: bool) -> Reply {
    let _body: Value = request.anthropic(); // Or `openai_responses()`, or `openai_chat()`.
    let call = Part::Call(Call::new("", "run", json!({"command": "make"})));
    let part = if wants_memo {
        Part::Text("The build still fails.".into())
    } else {
        call
    };
    let sent = request.sent();
    let usage = Usage::inclusive(
        sent.estimate,
        Some(sent.predicted_read),
        Tokens(0),
        Tokens(20),
    );
    Reply::new(sent, vec![part], Stop::Done, Some(usage))
}

fn now() -> Timestamp {
    Timestamp(
        std::time::UNIX_EPOCH
            .elapsed()
            .map_or(0, |since| since.as_millis() as u64),
    )
}
