//! The engine in a loop of your own: `cargo run -p throughline-context --example own_loop`.

use serde_json::{Value, json};
use throughline_context::*;

fn main() -> Result<(), DriverError> {
    let now = || Timestamp::from(std::time::SystemTime::now());
    let build = Tool::new("Build", "Runs the build.", json!({"type": "object"}));
    let mut chat = Conversation::new();
    chat.record(now(), Model::new("claude-sonnet-4-6", Tokens(32_000)))?;
    chat.record(now(), Setup::default().with_tools([build, Recall::tool()]))?;
    chat.record(now(), Message::new("Fix the build."))?;
    for _ in 0..40 {
        let mut driver = Driver::new(Goal::Reply);
        while let Some(step) = driver.poll(chat.context(), now(), &mut ())? {
            match step {
                Step::Record(event) => chat.record(now(), event)?, // A reply, a cut or a bill.
                Step::Send(request, purpose) => {
                    let (status, body) = post(&request.anthropic(), purpose);
                    driver.handle(Wire::Anthropic.response(request.sent(), status, &body))?;
                }
                Step::Warn(warning) => println!("{warning}"),
                _ => {}
            }
        }
        for call in chat.context().pending_calls() {
            let outcome = match call.name.as_str() {
                Recall::NAME => chat.recall(&call),
                _ => Outcome::new(call.id, "error: no such crate\n".repeat(5_000)),
            };
            chat.record(now(), outcome)?;
        }
    }
    println!("{:?}", chat.context().totals());
    Ok(())
}

/// Stands in for your HTTP client, and for a provider that takes less than the model should.
fn post(body: &Value, purpose: Purpose) -> (u16, String) {
    let size = body.to_string().len() / 4;
    if size > 12_000 {
        let message = format!("prompt is too long: {size} tokens > 12000 maximum");
        return (400, json!({"error": {"message": message}}).to_string());
    }
    let mut content = vec![json!({"type": "text", "text": "It still fails. ".repeat(90)})];
    if purpose == Purpose::Work {
        content.push(json!({"type": "tool_use", "name": "Build", "input": {}}));
        content.push(json!({"type": "tool_use", "name": "Recall", "input": {"id": 3}}));
    }
    let usage = json!({"input_tokens": size, "output_tokens": 400});
    let response = json!({"content": content, "stop_reason": "end_turn", "usage": usage});
    (200, response.to_string())
}
