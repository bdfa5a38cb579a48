//! Gets the model's next reply, mending whatever the provider objects to.

use std::time::Instant;

use anyhow::{Result, bail};
use throughline_context::{Aside, CannotFit, Demand, Event, Reply, Request, Tokens};

use super::{Agent, Notice};
use crate::base::now;
use crate::transport::{Failure, FailureKind, Progress, Purpose, Vendor};

/// Refusals in a row that are answered by shrinking. Eight take a window with no stated limit to about a quarter.
const MOST_REPAIRS: u32 = 8;

impl Agent {
    /// Makes room, asks, and records the reply.
    pub async fn next_reply(&mut self) -> Result<Reply> {
        let reply = self
            .insist()
            .await
            .or_else(|error| self.unlearn_limit(&error).and(Err(error)))?;
        let Event::Reply(reply) = self.transcript.record(Event::Reply(reply))? else {
            bail!("the reply was not recorded")
        };
        if self.role.is_main() {
            self.shared.spend.borrow_mut().turns += 1;
        }
        self.notify(Notice::Replied {
            reply: reply.clone(),
            model: self.context().model().id.clone(),
        });
        self.watch_cache(&reply)?;
        self.notify(Notice::Status(self.status()));
        Ok(reply)
    }

    /// The first reply to a request that the provider took whole.
    async fn insist(&mut self) -> Result<Reply> {
        let mut repairs = 0;
        loop {
            self.govern().await?;
            if self.hear_queued().await? {
                continue;
            }
            let failure = match self
                .send(&self.context().request(now()), Purpose::Work)
                .await
            {
                Ok(reply) => {
                    let Some(failure) = self.truncation(&reply) else {
                        return Ok(reply);
                    };
                    // The model answered without seeing the start of the prompt, so nothing that it asks for is run.
                    self.record(Event::Aside(Aside::new("truncated", &reply)))?;
                    self.notify(Notice::Progress(Progress::Retrying(
                        "the reply is discarded".to_owned(),
                    )));
                    failure
                }
                Err(failure) => failure,
            };
            repairs += 1;
            if repairs > MOST_REPAIRS || !self.repair(&failure).await? {
                bail!(failure);
            }
        }
    }

    /// A limit under which no request gets through was misread, and would shut the conversation for good.
    fn unlearn_limit(&mut self, error: &anyhow::Error) -> Result<()> {
        let kind = error.downcast_ref::<Failure>().map(|failure| failure.kind);
        let in_vain = error.is::<CannotFit>()
            || matches!(
                kind,
                Some(FailureKind::Overflow { .. } | FailureKind::TooLarge)
            );
        let window = self.context().model().window;
        if in_vain && self.context().window() < window {
            self.record(Event::Limit {
                window,
                counted: None,
            })?;
        }
        Ok(())
    }

    /// Every request to the model goes through here. Only the conversation's own is shown as it streams.
    pub async fn send(&self, request: &Request<'_>, purpose: Purpose) -> Result<Reply, Failure> {
        let observer = |progress| {
            if purpose == Purpose::Work || matches!(progress, Progress::Retrying(_)) {
                self.notify(Notice::Progress(progress));
            }
        };
        let started = Instant::now();
        let reply = self.provider.send(request, purpose, &observer).await;
        self.shared.spend.borrow_mut().waited += started.elapsed();
        if let Ok(Reply {
            usage: Some(usage), ..
        }) = &reply
        {
            self.shared
                .bill(self.context().model(), purpose.as_str(), usage);
        }
        reply
    }

    /// Asks `question` on the conversation's exact prefix. Only the bill is recorded, and no call is run.
    pub async fn ask_aside(&mut self, purpose: Purpose, question: &str) -> Result<String> {
        self.govern().await?;
        let reply = self
            .send(&self.context().side_request(now(), question), purpose)
            .await?;
        self.record(Event::Aside(Aside::new(purpose.as_str(), &reply)))?;
        match reply.text() {
            text if text.trim().is_empty() => bail!("the model gave no answer"),
            text => Ok(text),
        }
    }

    /// Layer 6. Returns whether the next request will differ in a way that may help.
    pub async fn repair(&mut self, failure: &Failure) -> Result<bool> {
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

    /// Some local servers drop the start of a long prompt, and say so only by counting fewer tokens. A count far below
    /// the estimate earns a warning, since the estimate may be what is wrong. A count that has stopped growing with the
    /// prompt is taken as proof.
    fn truncation(&self, Reply { usage, sent, .. }: &Reply) -> Option<Failure> {
        const SMALLEST_REAL_WINDOW: Tokens = Tokens(2_000);
        const REMEDY: &str = "raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)";
        let (counted, choice) = (usage.as_ref()?.prompt(), &self.provider.choice);
        if !matches!(choice.vendor, Vendor::Chat | Vendor::Ollama) || counted < SMALLEST_REAL_WINDOW
        {
            return None;
        }
        // Chat templates leave out old thinking, and servers differ tenfold in what they count for an image.
        let uncertain = || {
            let plans = [Demand::DropThinking, Demand::DropMedia]
                .map(|demand| self.context().plan_for(now(), demand));
            plans
                .iter()
                .flatten()
                .map(|plan| plan.decision().before - plan.decision().after)
                .sum()
        };
        let within = |bound| counted <= bound && counted + uncertain() <= bound;
        let finding = format!(
            "the server counted {counted} tokens of a prompt of about {}",
            sent.estimate
        );
        // A hosted service with a stated window may spread requests over servers that count differently.
        let in_doubt = choice.vendor == Vendor::Ollama || !choice.window_known;
        let earlier = sent.predicted_read;
        if in_doubt && sent.calibrated && earlier < sent.estimate && within(earlier) {
            let kind = FailureKind::Overflow {
                limit: Some(earlier),
                counted: None,
            };
            return Some(Failure::new(
                kind,
                format!("{finding}, so it is cutting prompts short: {REMEDY}"),
            ));
        }
        if within(
            sent.estimate
                .times(if sent.calibrated { 0.7 } else { 0.45 }),
        ) {
            self.notify(Notice::Warning(format!(
                "{finding}; if it is cutting prompts short, {REMEDY}"
            )));
        }
        None
    }
}
