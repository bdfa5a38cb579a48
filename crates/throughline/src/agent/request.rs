//! A conversation's requests: for its replies, its memos and questions on the side. The library's
//! [`Driver`] decides what to send, cut and record; this file carries its steps out.

use std::cell::RefCell;
use std::time::Instant;

use anyhow::{Context as _, Result, anyhow};
use throughline_context::{
    Driver, DriverError, Event, Goal, Memo, Obstacle, Purpose, Refusal, Reply, Request, Step,
    Warning,
};

use super::cuts::{self, Disk};
use super::{Agent, Interrupted, Notice, monitor};
use crate::base::now;
use crate::transport::Progress;

/// Why the model is asked something outside the conversation.
#[derive(Clone, Copy, Debug)]
pub enum SideRequest {
    /// A question of the user's.
    Question,
    /// The brief for a subagent on another model.
    HandOff,
}

impl SideRequest {
    /// Its purpose on the bill, and in the `x-agent-purpose` header.
    pub fn label(self) -> &'static str {
        match self {
            Self::Question => "side-question",
            Self::HandOff => "hand-off",
        }
    }
}

/// What the model said on the way to a goal.
#[derive(Default)]
struct ModelOutput {
    /// The conversation's next reply, as it was recorded.
    reply: Option<Reply>,
    /// The answer to a question that stays out of the conversation.
    answer: Option<String>,
}

/// How a request ended.
enum SendOutcome {
    Complete(Box<Result<Reply, Refusal>>),
    /// With the text that the user had been shown by then.
    Interrupted(String),
}

impl Agent {
    /// Makes room, asks the model for its next reply, and records it.
    pub(super) async fn next_reply(&mut self) -> Result<Reply> {
        let output = self.drive(Goal::Reply).await?;
        let reply = output.reply.context("the reply was not recorded")?;
        if self.role.is_main() {
            self.shared.spend.borrow_mut().turns += 1;
        }
        self.notify(Notice::Replied {
            reply: reply.clone(),
            model: self.context().model().id.clone(),
        });
        monitor::watch_cache(self, &reply)?;
        self.notify(Notice::Status(self.status()));
        Ok(reply)
    }

    /// Asks `question` on the conversation's cached prefix. Only the bill is recorded, and no call
    /// is run.
    pub async fn ask_aside(&mut self, kind: SideRequest, question: &str) -> Result<String> {
        let goal = Goal::Question {
            label: kind.label().to_owned(),
            text: question.to_owned(),
        };
        let output = self.drive(goal).await?;
        output.answer.context("the model gave no answer")
    }

    /// Replaces the history with a memo that dwells on `focus`, and says how that went. Unlike an
    /// automatic compaction, it changes nothing if no good memo can be had.
    pub async fn compact(&mut self, focus: &str) -> Result<String> {
        super::reminders::record_changed_files(self).await?;
        let tokens_before = self.context().tokens();
        let cuts_before = self.context().totals().cuts;
        let focus = focus.to_owned();
        if let Err(error) = self.drive(Goal::Summary { focus }).await {
            if let Some(DriverError::Refused(_)) = error.downcast_ref() {
                return Err(error.context("nothing was compacted"));
            }
            return Err(error);
        }
        if self.context().totals().cuts == cuts_before {
            return Ok("Nothing to compact yet.".to_owned());
        }
        let tokens = self.context().tokens();
        Ok(format!(
            "Compacted from {tokens_before} to {tokens} tokens."
        ))
    }

    /// Puts the user's own memo in the place of the model's.
    pub async fn replace_memo(&mut self, memo: Memo) -> Result<()> {
        self.drive(Goal::ReplaceMemo(memo)).await?;
        Ok(())
    }

    /// Does what the driver says until `goal` is reached.
    async fn drive(&mut self, goal: Goal) -> Result<ModelOutput> {
        let mut driver = Driver::new(goal.clone())
            .with_policy(cuts::policy_in_force(self))
            .with_truncation(self.provider.choice.truncation());
        let mut output = ModelOutput::default();
        loop {
            let step = driver.poll(self.context(), now(), &mut Disk(self));
            let Some(step) = step.map_err(with_advice)? else {
                return Ok(output);
            };
            match step {
                Step::Ready => {
                    self.accept_queued_messages().await?;
                }
                Step::Send(request, purpose) => match self.send(&request, &purpose).await {
                    SendOutcome::Complete(response) => driver.handle(*response)?,
                    SendOutcome::Interrupted(text) => {
                        // The user may go on to correct this text, so the model has to see it too.
                        if !text.trim().is_empty() {
                            let reply = Reply::interrupted(request.sent(), text);
                            self.record(Event::Reply(reply))?;
                        }
                        return Err(Interrupted.into());
                    }
                },
                Step::Record(event) => match self.transcript.record(event)? {
                    Event::Reply(reply) => output.reply = Some(reply),
                    Event::Cut(_) => cuts::after_cut(self).await?,
                    _ => {}
                },
                Step::Summarising(_) => {
                    let is_allowed = cuts::may_summarise(self, &goal).await?;
                    if !is_allowed {
                        driver.veto_summary()?;
                    }
                }
                Step::Answer(text) => output.answer = Some(text),
                Step::Warn(warning @ Warning::ReplyDiscarded) => {
                    self.notify(Notice::Progress(Progress::Retrying(warning.to_string())));
                }
                Step::Warn(warning) => self.notify(Notice::Warning(warning.to_string())),
                _ => {}
            }
        }
    }

    /// Sends one request and bills it. Only the conversation's own reply is shown as it streams.
    async fn send(&self, request: &Request<'_>, purpose: &Purpose) -> SendOutcome {
        let interrupt = &self.shared.interrupt;
        if interrupt.check().is_err() {
            return SendOutcome::Interrupted(String::new());
        }
        if *purpose == Purpose::Summary {
            self.notify(Notice::Summarising);
        }
        let shown = RefCell::new(String::new());
        let observer = |progress: Progress| {
            match &progress {
                Progress::Retrying(_) => shown.borrow_mut().clear(),
                _ if *purpose != Purpose::Work => return,
                Progress::Text(text) => shown.borrow_mut().push_str(text),
                Progress::Thinking(_) | Progress::Call(_) | Progress::Input(_) => {}
            }
            self.notify(Notice::Progress(progress));
        };

        let started = Instant::now();
        let sending = self.provider.send(request, purpose.clone(), &observer);
        let response = interrupt.unless_raised(sending).await;
        self.shared.spend.borrow_mut().waited += started.elapsed();

        let Ok(response) = response else {
            return SendOutcome::Interrupted(shown.take());
        };
        if let Ok(reply) = &response
            && let Some(usage) = &reply.usage
        {
            self.shared
                .bill(self.context().model(), purpose.as_str(), usage);
        }
        SendOutcome::Complete(Box::new(response))
    }
}

/// Adds the way out, where it is a command that the library knows nothing of.
fn with_advice(error: DriverError) -> anyhow::Error {
    match error {
        DriverError::CannotFit(cause) if cause.obstacle() == Obstacle::SummariesOff => {
            anyhow!("{cause}; run /compact")
        }
        other => other.into(),
    }
}
