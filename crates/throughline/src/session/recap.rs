//! The latest part of a conversation, read back from its log to be shown again.

use anyhow::Result;
use serde_json::Value;
use throughline_context::{Effect, Event, Outcome, Part};

use super::protocol::{Exchange, PastStep};
use crate::agent::Agent;
use crate::base::dirs::Dirs;
use crate::base::text;
use crate::store::Versions;
use crate::store::facts::Fact;
use crate::store::reader::Reader;
use crate::tools;
use crate::tools::files::Replaced;

/// Hundreds of steps, and little enough to read at once however long the log is.
const RECAPPED_BYTES: u64 = 2 << 20;
/// No more of files' versions than this is compared, so that a conversation opens at once.
const COMPARED_BYTES: usize = 8 << 20;

pub fn read(agent: &Agent) -> Result<Vec<Exchange>> {
    let path = agent.transcript().path();
    let mut reader = Reader::open(&path)?;
    // The reader passes over the part of a line that this may land in.
    let start = path.metadata()?.len().saturating_sub(RECAPPED_BYTES);
    reader.seek(start.max(reader.offset))?;

    let mut exchanges = Vec::new();
    let mut current = Exchange::default();
    let mut replacements = Vec::new();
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
            event => {
                if let Some(Fact::ReplacedFile(file)) = Fact::in_event(&event) {
                    replacements.extend(serde_json::from_value::<Replaced>(file));
                }
            }
        }
    }
    exchanges.push(current);
    exchanges.retain(|exchange| exchange.message.is_some() || !exchange.steps.is_empty());
    attach_diffs(&mut exchanges, replacements, agent);
    Ok(exchanges)
}

/// Gives each edit its diff, the latest first. `replacements` are in the order of the log.
fn attach_diffs(exchanges: &mut [Exchange], mut replacements: Vec<Replaced>, agent: &Agent) {
    let versions = agent.transcript().versions();
    let mut compared = 0;
    for step in exchanges.iter_mut().flat_map(|one| &mut one.steps).rev() {
        if let PastStep::Called {
            outcome: Some(outcome),
            diff,
            ..
        } = step
            && let Effect::Wrote { digest, .. } = &outcome.effect
            && let Some(at) = replacements.iter().rposition(|one| one.after == *digest)
            && let Some((old, new)) = both_texts(&replacements.remove(at), &versions)
        {
            compared += old.len() + new.len();
            if compared > COMPARED_BYTES {
                return;
            }
            let changes = text::diff(&old, &new);
            *diff = Some(agent.host().secrets.scrub(&changes).into_owned());
        }
    }
}

fn both_texts(replaced: &Replaced, versions: &Versions) -> Option<(String, String)> {
    let text_of = |digest: &str| String::from_utf8(versions.get(digest)?).ok();
    let old = match &replaced.before {
        Some(digest) => text_of(digest)?,
        None => String::new(),
    };
    Some((old, text_of(&replaced.after)?))
}

fn step(part: Part, dirs: &Dirs) -> Option<PastStep> {
    match part {
        Part::Text(text) => Some(PastStep::Said(text)),
        Part::Thinking(block) => readable_thinking(&block).map(PastStep::Thought),
        Part::Call(call) => Some(PastStep::Called {
            subject: tools::subject(&call, dirs),
            call: Box::new(call),
            outcome: None,
            diff: None,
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
