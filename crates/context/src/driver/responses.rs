//! What follows from the response to each kind of request.

use super::outbox::Outbox;
use super::repair::Repair;
use super::trial::{self, Guess, Trial};
use super::truncation::Finding;
use super::{DriverError, Goal, Purpose, Stage, Truncation, Warning, repair};
use crate::{
    Aside, Context, Event, Id, Misuse, Plan, Refusal, RefusalKind, Reply, Sent, Timestamp,
};

/// Refusals in a row that are answered by shrinking. Eight take a window with no stated limit to
/// about a quarter.
const MOST_REPAIRS: u32 = 8;
/// Memos to ask for before a [`Goal::Summary`] gives up. For other goals the planner counts them,
/// and falls back on a digest.
const MOST_MEMO_ATTEMPTS: u32 = 3;

/// A request that is out.
#[derive(Debug)]
pub(super) struct Flight {
    pub(super) purpose: Purpose,
    pub(super) sent: Sent,
    /// The digest of the conversation's prompt when the request was built.
    digest: String,
    trial: Option<Trial>,
    /// The cut that is waiting for this memo.
    plan: Option<Box<Plan>>,
    /// The context's next id when the request was built.
    next_id: Id,
    /// The cuts that had been made by then.
    cuts: u64,
}

impl Flight {
    pub(super) fn new(context: &Context, sent: Sent, purpose: Purpose, plan: Option<Plan>) -> Self {
        Self {
            purpose,
            digest: sent.digest.clone(),
            trial: None,
            sent,
            plan: plan.map(Box::new),
            next_id: context.next_id(),
            cuts: context.totals().cuts,
        }
    }

    pub(super) fn for_trial(context: &Context, sent: Sent, trial: Trial) -> Self {
        let purpose = match trial.guess {
            Guess::Images(_) => Purpose::Work,
            Guess::Size => Purpose::Question(trial::PROBE_LABEL.to_owned()),
        };
        Self {
            digest: context.request(sent.at).sent().digest,
            trial: Some(trial),
            ..Self::new(context, sent, purpose, None)
        }
    }

    /// Whether the conversation's prompt is another than the one that was sent. A fact or a bill
    /// may be recorded while a request is out, since neither changes the prompt.
    fn is_overtaken(&self, context: &Context) -> bool {
        context.next_id() != self.next_id
            && context.request(self.sent.at).sent().digest != self.digest
    }
}

/// Acts on responses, and counts the setbacks so that none is tried for ever.
#[derive(Debug)]
pub(super) struct ResponseReader {
    pub(super) truncation: Truncation,
    repairs: u32,
    failed_memos: u32,
    /// Whether the memo is the goal itself, so that no digest may stand in for it.
    needs_memo: bool,
    /// Whether a trial has shown that this provider's unexplained refusals are overflows.
    refuses_size_unexplained: bool,
}

impl ResponseReader {
    pub(super) fn new(goal: &Goal) -> Self {
        Self {
            truncation: Truncation::default(),
            repairs: 0,
            failed_memos: 0,
            refuses_size_unexplained: false,
            needs_memo: matches!(goal, Goal::Summary { .. }),
        }
    }

    /// Puts what is to be recorded in `outbox`, and returns the stage that comes after that.
    pub(super) fn read(
        &mut self,
        context: &Context,
        now: Timestamp,
        mut flight: Flight,
        mut response: Result<Reply, Refusal>,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        if let Err(refusal) = &mut response {
            self.reinterpret(refusal);
        }
        if let Some(trial) = flight.trial.take()
            && !flight.is_overtaken(context)
        {
            return self.judge(context, now, trial, response, outbox);
        }
        match (&flight.purpose, response) {
            (Purpose::Question(label), Ok(reply)) if label == trial::PROBE_LABEL => {
                outbox.bill(label, &reply);
                Ok(Stage::Plan)
            }
            (Purpose::Work, Ok(reply)) if flight.is_overtaken(context) => {
                outbox.bill("discarded", &reply);
                Err(Misuse::ChangedInFlight.into())
            }
            (Purpose::Work, Ok(reply)) => self.take_reply(context, now, reply, outbox),
            (Purpose::Work, Err(refusal)) => self.repair(context, now, refusal, outbox),
            (Purpose::Summary, Ok(reply)) => self.take_memo(context, flight, &reply, outbox),
            // History must not be given up for a digest because the provider is down.
            (Purpose::Summary, Err(refusal)) if repair::is_outage(&refusal) => Err(refusal.into()),
            (Purpose::Summary, Err(refusal)) => {
                if let Some(repair) = repair::repair(context, now, &refusal) {
                    repair.make(outbox);
                }
                self.count_failed_memo(refusal.to_string(), outbox)
            }
            (Purpose::Question(label), Ok(reply)) => {
                outbox.bill(label, &reply);
                let text = reply.text();
                if text.trim().is_empty() {
                    return Err(DriverError::NoAnswer);
                }
                outbox.answer(text);
                Ok(Stage::Finished)
            }
            // A question is not worth a cut.
            (Purpose::Question(_), Err(refusal)) => Err(refusal.into()),
            (Purpose::KeepAlive, Ok(reply)) => {
                outbox.bill(flight.purpose.as_str(), &reply);
                Ok(Stage::Plan)
            }
            // Nothing depends on a renewal, so a refused one is no error.
            (Purpose::KeepAlive, Err(_)) => Ok(Stage::Finished),
        }
    }

    fn take_reply(
        &mut self,
        context: &Context,
        now: Timestamp,
        reply: Reply,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        match self.truncation.examine(context, &reply) {
            Finding::Whole => {}
            Finding::Doubtful(warning) => outbox.warn(warning),
            Finding::Truncated(refusal) => {
                // The model did not see the start of the prompt, so none of its calls may run.
                outbox.bill("truncated", &reply);
                outbox.warn(Warning::ReplyDiscarded);
                return self.repair(context, now, refusal, outbox);
            }
        }
        Ok(finish_with(reply, outbox))
    }

    fn reinterpret(&self, refusal: &mut Refusal) {
        if self.refuses_size_unexplained && refusal.kind == RefusalKind::Invalid {
            refusal.kind = RefusalKind::Overflow {
                limit: None,
                counted: None,
            };
        }
    }

    /// Makes the repair that `trial` stands for, if `response` shows that it helps.
    fn judge(
        &mut self,
        context: &Context,
        now: Timestamp,
        trial: Trial,
        response: Result<Reply, Refusal>,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        let Trial { mut refusal, guess } = trial;
        let removal = |cut: Box<Event>, refusal| Repair {
            event: *cut,
            warning: Warning::ContentRejected(refusal),
        };
        match (guess, response) {
            (Guess::Images(cut), Ok(reply)) => {
                removal(cut, refusal).make(outbox);
                Ok(finish_with(reply, outbox))
            }
            (Guess::Images(cut), Err(second)) if trial::is_next_obstacle(&second) => {
                removal(cut, refusal).make(outbox);
                Ok(Stage::Plan)
            }
            (Guess::Size, Ok(reply)) => {
                outbox.record(Event::Aside(Aside::unrelated(trial::PROBE_LABEL, &reply)));
                self.refuses_size_unexplained = true;
                self.reinterpret(&mut refusal);
                self.repair(context, now, refusal, outbox)
            }
            (_, Err(_)) => Err(refusal.into()),
        }
    }

    fn repair(
        &mut self,
        context: &Context,
        now: Timestamp,
        refusal: Refusal,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        let is_first = self.repairs == 0;
        self.repairs += 1;
        if self.repairs > MOST_REPAIRS {
            return Err(refusal.into());
        }
        if refusal.kind == RefusalKind::Invalid
            && let Some(request) = trial::smaller_request(context, now)
        {
            // A refusal that does not come again says nothing of the size.
            if is_first {
                return Ok(Stage::Plan);
            }
            let guess = Guess::Size;
            return Ok(Stage::Try(Box::new(request), Trial { refusal, guess }));
        }
        let Some(repair) = repair::repair(context, now, &refusal) else {
            return Err(refusal.into());
        };
        if refusal.kind != RefusalKind::Media {
            repair.make(outbox);
            return Ok(Stage::Plan);
        }
        // Any mention of an image is taken for this kind, so it is only a guess.
        if is_first && trial::were_images_accepted(context) {
            return Ok(Stage::Plan);
        }
        let request = trial::request_after(context, now, &repair.event);
        let guess = Guess::Images(Box::new(repair.event));
        Ok(Stage::Try(Box::new(request), Trial { refusal, guess }))
    }

    fn take_memo(
        &mut self,
        context: &Context,
        flight: Flight,
        reply: &Reply,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        outbox.bill(flight.purpose.as_str(), reply);
        let memo = match context.check_memo(reply) {
            Ok(memo) => memo,
            Err(error) => return self.count_failed_memo(error.to_string(), outbox),
        };
        match flight.plan {
            Some(plan) if context.totals().cuts == flight.cuts => Ok(Stage::Cut(plan, memo)),
            // The host made a cut of its own meanwhile, so the plan is for a history that is gone.
            _ => Ok(Stage::Plan),
        }
    }

    fn count_failed_memo(
        &mut self,
        reason: String,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        outbox.record(Event::MemoFailed {
            reason: reason.clone(),
        });
        outbox.warn(Warning::NoMemo(reason.clone()));
        self.failed_memos += 1;
        if self.needs_memo && self.failed_memos >= MOST_MEMO_ATTEMPTS {
            return Err(DriverError::NoMemo(reason));
        }
        Ok(Stage::Plan)
    }
}

fn finish_with(reply: Reply, outbox: &mut Outbox) -> Stage {
    for remark in &reply.remarks {
        outbox.warn(Warning::Remark(remark.clone()));
    }
    outbox.record(Event::Reply(reply));
    Stage::Finished
}
