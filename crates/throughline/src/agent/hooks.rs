//! The moments at which hooks run.

use anyhow::Result;
use throughline_context::{Call, Event, Message};

use super::Agent;
use crate::tools::Output;

impl Agent {
    pub(super) async fn session_started(&mut self, _source: &str) -> Result<()> {
        Ok(())
    }

    pub(super) async fn session_ending(&self, _reason: &str) {}

    /// Adds the user's message to the conversation, or returns why it was turned away.
    pub(super) async fn hear(&mut self, message: Message) -> Result<Option<String>> {
        self.record(Event::User(message))?;
        Ok(None)
    }

    /// Hears what was typed meanwhile, in order. Returns whether there was anything.
    pub(super) async fn hear_queued(&mut self) -> Result<bool> {
        let mut heard = false;
        while let Some(message) = { self.inbox.borrow_mut().pop_front() } {
            heard = true;
            if let Some(refusal) = self.hear(message).await? {
                self.notify(super::Notice::Warning(refusal));
            }
        }
        Ok(heard)
    }

    pub(super) async fn after_tool(&self, _call: &Call, _output: &mut Output) {}

    pub(super) async fn compaction_is_blocked(
        &mut self,
        _trigger: &str,
        _focus: Option<&str>,
    ) -> Result<Option<String>> {
        Ok(None)
    }

    pub(super) async fn compacted(&mut self, _trigger: &str) -> Result<()> {
        Ok(())
    }

    /// Whether a hook wants the work to go on, having told the model why. It has done so `times` before in this turn.
    pub(super) async fn stop_is_overruled(&mut self, _last_words: &str, _times: u32) -> Result<bool> {
        Ok(false)
    }

    /// Why a hook has halted everything, if one has.
    pub(super) fn halt_reason(&self) -> Option<String> {
        None
    }
}
