//! Gets the model's next reply, mending whatever the provider objects to.

use std::time::Instant;

use anyhow::{Result, bail};
use throughline_context::{Aside, Demand, Event, Reply, Request};

use super::{Agent, Notice};
use crate::base::now;
use crate::providers::{Failure, FailureKind, Vendor};

/// Refusals in a row that are answered by shrinking. Eight take a window with no stated limit to about a quarter.
const MOST_REPAIRS: u32 = 8;

impl Agent {
    /// Makes room, asks, and records the reply.
    pub(super) async fn next_reply(&mut self) -> Result<Reply> {
        let mut repairs = 0;
        let reply = loop {
            self.govern().await?;
            if self.hear_queued().await? {
                continue;
            }
            let failure = match self.send(&self.context().request(now()), "work").await {
                Ok(reply) => break reply,
                Err(failure) => failure,
            };
            repairs += 1;
            if repairs > MOST_REPAIRS || !self.repair(&failure).await? {
                bail!(failure);
            }
        };
        let truncated = self.was_truncated(&reply);
        let Event::Reply(reply) = self.transcript.record(Event::Reply(reply))? else {
            bail!("the reply was not recorded")
        };
        if self.role.is_main() {
            self.workspace.spend.borrow_mut().turns += 1;
        }
        self.notify(Notice::Replied { reply: reply.clone(), model: self.context().model().id.clone() });
        if let Some(limit) = truncated {
            self.record(limit)?;
        }
        self.watch_cache(&reply)?;
        self.notify(Notice::Status(self.status()));
        Ok(reply)
    }

    /// Every request to the model goes through here. Only the conversation's own is shown as it streams.
    pub(super) async fn send(&self, request: &Request<'_>, purpose: &str) -> Result<Reply, Failure> {
        let observer = |progress| {
            if purpose == "work" || matches!(progress, crate::providers::Progress::Retrying(_)) {
                self.notify(Notice::Progress(progress));
            }
        };
        let started = Instant::now();
        let reply = self.provider.send(request, purpose, &observer).await;
        self.workspace.spend.borrow_mut().waited += started.elapsed();
        if let Ok(Reply { usage: Some(usage), .. }) = &reply {
            self.workspace.bill(self.context().model(), purpose, usage);
        }
        reply
    }

    /// Asks `question` on the conversation's exact prefix. Only the bill is recorded, and no call is run.
    pub(super) async fn ask_aside(&mut self, purpose: &str, question: &str) -> Result<String> {
        self.govern().await?;
        let reply = self.send(&self.context().side_request(now(), question), purpose).await?;
        self.record(Event::Aside(Aside::new(purpose, &reply)))?;
        match reply.text() {
            text if text.trim().is_empty() => bail!("the model gave no answer"),
            text => Ok(text),
        }
    }

    /// Layer 6. Returns whether the next request will differ in a way that may help.
    pub(super) async fn repair(&mut self, failure: &Failure) -> Result<bool> {
        let demand = match failure.kind {
            FailureKind::Thinking => Some(Demand::DropThinking),
            FailureKind::Media | FailureKind::TooLarge => Some(Demand::DropMedia),
            _ => None,
        };
        if let Some(plan) = demand.and_then(|demand| self.context().plan_for(now(), demand)) {
            self.notify(Notice::Warning(failure.to_string()));
            self.commit(plan, None).await?;
            return Ok(true);
        }
        let limit = match failure.kind {
            FailureKind::Overflow { limit, counted } => self.context().overflowed(limit, counted),
            FailureKind::TooLarge => self.context().overflowed(None, None),
            _ => return Ok(false),
        };
        self.record(limit)?;
        self.notify(Notice::Warning(format!(
            "{failure}; working within {} tokens from now on",
            self.context().window()
        )));
        Ok(true)
    }

    /// Some local servers drop the start of a long prompt and say so only by counting fewer tokens.
    fn was_truncated(&self, reply: &Reply) -> Option<Event> {
        const SMALLEST_REAL_WINDOW: u64 = 2_000;
        let counted = reply.usage?.prompt();
        let least = reply.sent.estimate.times(if reply.sent.calibrated { 0.7 } else { 0.45 });
        let local = matches!(self.provider.choice.vendor, Vendor::Chat | Vendor::Ollama);
        (local && counted < least && counted.0 >= SMALLEST_REAL_WINDOW).then(|| {
            self.notify(Notice::Warning(format!(
                "the server counted {counted} tokens of a prompt of about {}, so it is cutting prompts short; working within \
                 {counted} from now on. Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH) and pass --context-window.",
                reply.sent.estimate
            )));
            Event::Limit { window: counted, counted: None }
        })
    }
}
