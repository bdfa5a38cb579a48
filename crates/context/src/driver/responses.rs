//! What follows from the response to each kind of request.

use super::outbox::Outbox;
use super::truncation::Finding;
use super::{DriverError, Goal, Purpose, Stage, Truncation, Warning, repair};
use crate::{Context, Event, Id, Misuse, Plan, Refusal, Reply, Sent, Timestamp};

/// Refusals in a row that are answered by shrinking. Eight take a window with no stated limit to
/// about a quarter.
const MOST_REPAIRS: u32 = 8;
/// Memos to ask for before a [`Goal::Summary`] gives up. For other goals the planner counts them,
/// and falls back on a digest.
const MOST_MEMO_ATTEMPTS: u32 = 3;

/// A request that is out.
#[derive(Debug)]
pub(super) struct Flight {
    purpose: Purpose,
    pub(super) sent: Sent,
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
            sent,
            plan: plan.map(Box::new),
            next_id: context.next_id(),
            cuts: context.totals().cuts,
        }
    }

    /// Whether the conversation's prompt is another than the one that was sent. A fact or a bill
    /// may be recorded while a request is out, since neither changes the prompt.
    fn is_overtaken(&self, context: &Context) -> bool {
        context.next_id() != self.next_id
            && context.request(self.sent.at).sent().digest != self.sent.digest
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
}

impl ResponseReader {
    pub(super) fn new(goal: &Goal) -> Self {
        Self {
            truncation: Truncation::default(),
            repairs: 0,
            failed_memos: 0,
            needs_memo: matches!(goal, Goal::Summary { .. }),
        }
    }

    /// Puts what is to be recorded in `outbox`, and returns the stage that comes after that.
    pub(super) fn read(
        &mut self,
        context: &Context,
        now: Timestamp,
        flight: Flight,
        response: Result<Reply, Refusal>,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        match (&flight.purpose, response) {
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
                    outbox.warn(repair.warning);
                    outbox.record(repair.event);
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
        outbox.record(Event::Reply(reply));
        Ok(Stage::Finished)
    }

    fn repair(
        &mut self,
        context: &Context,
        now: Timestamp,
        refusal: Refusal,
        outbox: &mut Outbox,
    ) -> Result<Stage, DriverError> {
        self.repairs += 1;
        if self.repairs > MOST_REPAIRS {
            return Err(refusal.into());
        }
        let Some(repair) = repair::repair(context, now, &refusal) else {
            return Err(refusal.into());
        };
        outbox.warn(repair.warning);
        outbox.record(repair.event);
        Ok(Stage::Plan)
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
