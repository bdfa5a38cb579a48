//! With `--json-schema`, a turn ends when the model has given an answer that fits.

use std::cell::Cell;

use anyhow::{Context as _, Result};
use serde_json::Value;
use throughline_context::{Event, Note};

use super::Agent;
use crate::tools::Output;
use crate::tools::structured::{NAME, OutputSchema};

/// Wrong or missing answers in one turn before the agent stops asking. Each costs a request.
const MOST_MISSES: u32 = 5;
const PIN: &str = "the form of your answer";

/// How the model's answer stands in this turn.
#[derive(Default)]
pub(super) struct StructuredAnswer {
    /// As JSON text, from when it is accepted until the loop takes it.
    accepted: Cell<Option<String>>,
    misses: Cell<u32>,
}

impl StructuredAnswer {
    pub fn take(&self) -> Option<String> {
        self.accepted.take()
    }

    /// Why the turn has to be given up, if it has to.
    pub fn failure(&self) -> Option<String> {
        if self.misses.get() < MOST_MISSES {
            return None;
        }
        Some(format!(
            "the model gave no answer that fits the schema in {MOST_MISSES} tries"
        ))
    }

    fn count_miss(&self) {
        self.misses.set(self.misses.get() + 1);
    }
}

/// The schema that this agent's answer has to fit. A subagent reports in words.
pub(super) fn schema(agent: &Agent) -> Option<&OutputSchema> {
    let schema = agent.host.options.output_schema.as_ref();
    schema.filter(|_| agent.role.is_main())
}

/// The StructuredOutput tool.
pub(super) fn submit(agent: &Agent, answer: &Value) -> Result<Output> {
    let schema = schema(agent).context("no structured answer is wanted; answer in words")?;
    if let Err(error) = schema.check(answer) {
        agent.structured.count_miss();
        return Err(error);
    }
    agent.structured.accepted.set(Some(answer.to_string()));
    Ok(Output::text("Accepted."))
}

/// For a model that has finished in words: asks for the answer and returns true, if one is wanted.
pub(super) fn ask_again(agent: &mut Agent) -> Result<bool> {
    if schema(agent).is_none() {
        return Ok(false);
    }
    agent.structured.count_miss();
    let text = format!("Give your answer by calling {NAME}.");
    agent.note(Note::reminder("structured answer", text))?;
    Ok(true)
}

/// A resumed conversation's tools are frozen, so a schema that they lack has to be a message.
pub(super) fn explain_if_resumed(agent: &mut Agent) -> Result<()> {
    let wanted = schema(agent).map(OutputSchema::tool);
    let Some(tool) = wanted.filter(|tool| !agent.context().tools().contains(tool)) else {
        if agent.context().pin(PIN).is_some() {
            // A pin with no text removes the one before it.
            agent.record(Event::Pin(Note::reminder(PIN, "")))?;
            agent.note(Note::reminder(PIN, "The schema given earlier has lapsed."))?;
        }
        return Ok(());
    };
    let text = format!(
        "End each turn by calling the tool {NAME}, through CallTool if you have that. Its input \
         is your answer, and must fit this schema:\n{}",
        tool.schema
    );
    if agent.context().pin(PIN).is_some_and(|pin| pin.text == text) {
        return Ok(());
    }
    agent.pin_and_show(Note::reminder(PIN, text))
}
