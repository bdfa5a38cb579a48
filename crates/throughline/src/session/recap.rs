//! The latest part of a conversation, read back from its log to be shown again.

use anyhow::Result;
use serde_json::Value;
use throughline_context::{Event, Outcome, Part};

use super::protocol::{Exchange, PastStep};
use crate::agent::Agent;
use crate::base::dirs::Dirs;
use crate::store::reader::Reader;
use crate::tools;

/// Hundreds of steps, and little enough to read at once however long the log is.
const RECAPPED_BYTES: u64 = 2 << 20;

pub fn read(agent: &Agent) -> Result<Vec<Exchange>> {
    let path = agent.transcript().path();
    let mut reader = Reader::open(&path)?;
    // The reader passes over the part of a line that this may land in.
    let start = path.metadata()?.len().saturating_sub(RECAPPED_BYTES);
    reader.seek(start.max(reader.offset))?;

    let mut exchanges = Vec::new();
    let mut current = Exchange::default();
    for record in reader {
        match record?.event {
            Event::User(message) => {
                exchanges.push(current);
                current = Exchange {
                    message: Some(message.text),
                    steps: Vec::new(),
                };
            }
            Event::Reply(reply) => {
                for part in reply.parts {
                    current.steps.extend(step(part, &agent.host().dirs));
                }
            }
            Event::Result(outcome) => {
                // A reply typed at a question comes between a call and its result.
                let earlier = exchanges
                    .last_mut()
                    .into_iter()
                    .flat_map(|last| &mut last.steps);
                attach_result(earlier.chain(&mut current.steps), outcome);
            }
            _ => {}
        }
    }
    exchanges.push(current);
    exchanges.retain(|exchange| exchange.message.is_some() || !exchange.steps.is_empty());
    Ok(exchanges)
}

fn step(part: Part, dirs: &Dirs) -> Option<PastStep> {
    match part {
        Part::Text(text) => Some(PastStep::Said(text)),
        Part::Thinking(block) => readable_thinking(&block).map(PastStep::Thought),
        Part::Call(call) => Some(PastStep::Called {
            subject: tools::subject(&call, dirs),
            call: Box::new(call),
            outcome: None,
        }),
        _ => None,
    }
}

fn attach_result<'a>(steps: impl DoubleEndedIterator<Item = &'a mut PastStep>, result: Outcome) {
    for step in steps.rev() {
        if let PastStep::Called { call, outcome, .. } = step
            && call.id == result.call
        {
            *outcome = Some(Box::new(result));
            return;
        }
    }
}

/// Thinking is stored in its provider's own form, and some of that is sealed.
fn readable_thinking(block: &Value) -> Option<String> {
    let mut passages = Vec::new();
    for field in ["thinking", "reasoning_content", "reasoning"] {
        passages.extend(block[field].as_str());
    }
    for summary in block["summary"].as_array().into_iter().flatten() {
        passages.extend(summary["text"].as_str());
    }
    let text = passages.join("\n\n");
    (!text.trim().is_empty()).then_some(text)
}
