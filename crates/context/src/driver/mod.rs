//! The step loop: plan, ask for a memo, cut, send, and mend what the provider refuses.
//!
//! This file decides what to send. `responses` decides what follows from the answer.

mod outbox;
mod repair;
mod responses;
mod step;
mod trial;
mod truncation;

use outbox::Outbox;
use responses::{Flight, ResponseReader};
pub use step::{DriverError, Goal, Purpose, Step, Warning};
use trial::Trial;
pub use truncation::Truncation;

use crate::{
    Context, Demand, Id, Layer, Memo, Misuse, Plan, Policy, Refusal, Reply, Request, Sources,
    Timestamp, Trigger,
};

/// Takes a conversation to one [`Goal`], by telling its host what to send and record.
///
/// It does no I/O and never changes the context itself. Call [`poll`](Self::poll) until it returns
/// `None`, and make a new driver for the next goal. All that lasts is in the log, so a driver can
/// be dropped at any step.
///
/// ```
/// use throughline_context::*;
///
/// let now = Timestamp(0);
/// let mut context = Context::new();
/// let mut log = vec![
///     context.record(now, Event::Model(Model::new("some-model", Tokens(200_000)))),
///     context.record(now, Event::User(Message::new("Hello"))),
/// ];
/// let mut driver = Driver::new(Goal::Reply);
/// while let Some(step) = driver.poll(&context, now, &mut ())? {
///     match step {
///         Step::Record(event) => log.push(context.record(now, event)),
///         Step::Send(request, _purpose) => {
///             let parts = vec![Part::Text("Hello to you".into())];
///             driver.handle(Ok(Reply::new(request.sent(), parts, Stop::Done, None)))?;
///         }
///         _ => {}
///     }
/// }
/// assert_eq!(context.totals().steps, 1);
/// # Ok::<(), DriverError>(())
/// ```
#[derive(Debug)]
pub struct Driver {
    goal: Goal,
    policy: Policy,
    stage: Stage,
    consent: Consent,
    reader: ResponseReader,
    outbox: Outbox,
}

/// What the driver does when it is next polled.
#[derive(Debug)]
enum Stage {
    /// Look for a cut to make.
    Plan,
    /// Make this cut, whose memo has been billed.
    Cut(Box<Plan>, Memo),
    /// Send the conversation's request, if this is still the context's next id.
    Send(Id),
    /// Send this request, to find out whether a guess at a refusal's cause is right.
    Try(Box<Request<'static>>, Trial),
    /// Nothing, until the host brings the response.
    Await(Flight),
    /// Act on the response.
    Read(Flight, Box<Result<Reply, Refusal>>),
    Finished,
    Failed(DriverError),
}

/// The host's say on a summary.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Consent {
    NotAsked,
    /// The last step was [`Step::Summarising`]. Polling again gives consent.
    Asked,
    Given,
    Refused,
}

impl Driver {
    /// A driver with the default [`Policy`].
    pub fn new(goal: Goal) -> Self {
        Self {
            reader: ResponseReader::new(&goal),
            goal,
            policy: Policy::default(),
            stage: Stage::Plan,
            consent: Consent::NotAsked,
            outbox: Outbox::default(),
        }
    }

    /// Sets when the planner may cut.
    #[must_use]
    pub fn with_policy(mut self, policy: Policy) -> Self {
        self.policy = policy;
        self
    }

    /// Sets how far the server is trusted to read the whole prompt.
    #[must_use]
    pub fn with_truncation(mut self, truncation: Truncation) -> Self {
        self.reader.truncation = truncation;
        self
    }

    /// The next step, or `None` once the goal is reached. A cut reads files and instructions again
    /// from `sources`; pass `&mut ()` if there are none.
    ///
    /// # Errors
    /// If the goal cannot be reached; later calls give the same error. After
    /// [`Misuse::NotRecorded`] or [`Misuse::ResponseMissing`], do what was left out and poll again.
    pub fn poll<'a>(
        &mut self,
        context: &'a Context,
        now: Timestamp,
        sources: &mut impl Sources,
    ) -> Result<Option<Step<'a>>, DriverError> {
        if self.consent == Consent::Asked {
            self.consent = Consent::Given;
        }
        loop {
            if let Some(step) = self.outbox.next(context)? {
                return Ok(Some(step));
            }
            match &self.stage {
                Stage::Finished => return Ok(None),
                Stage::Failed(error) => return Err(error.clone()),
                Stage::Await(_) => return Err(Misuse::ResponseMissing.into()),
                _ => {}
            }
            match self.advance(context, now, sources) {
                Ok(Some(step)) => return Ok(Some(step)),
                Ok(None) => {}
                Err(error) => self.fail(context, error),
            }
        }
    }

    /// Takes what came back for the request of the last [`Step::Send`].
    ///
    /// # Errors
    /// If no request is out, or the reply answers another one. Nothing changes then.
    pub fn handle(&mut self, response: Result<Reply, Refusal>) -> Result<(), Misuse> {
        let Stage::Await(flight) = &self.stage else {
            return Err(Misuse::NothingSent);
        };
        if matches!(&response, Ok(reply) if reply.sent != flight.sent) {
            return Err(Misuse::WrongReply);
        }
        if let Stage::Await(flight) = std::mem::replace(&mut self.stage, Stage::Finished) {
            self.stage = Stage::Read(flight, Box::new(response));
        }
        Ok(())
    }

    /// Prevents the summary that [`Step::Summarising`] announced. A [`Goal::Summary`] ends there.
    /// For other goals no memo is asked for, and history is folded only if the window is full.
    ///
    /// # Errors
    /// If that was not the last step.
    pub fn veto_summary(&mut self) -> Result<(), Misuse> {
        if self.consent != Consent::Asked {
            return Err(Misuse::NothingToVeto);
        }
        self.consent = Consent::Refused;
        self.policy.auto_compact = false;
        self.policy.economy = false;
        if matches!(self.goal, Goal::Summary { .. }) {
            self.stage = Stage::Finished;
        }
        Ok(())
    }

    /// Does the work of the current stage. Unless that sets another, the next stage is to plan.
    fn advance<'a>(
        &mut self,
        context: &'a Context,
        now: Timestamp,
        sources: &mut impl Sources,
    ) -> Result<Option<Step<'a>>, DriverError> {
        match std::mem::replace(&mut self.stage, Stage::Plan) {
            Stage::Plan => return self.plan(context, now, sources),
            Stage::Send(next_id) if next_id == context.next_id() => {
                // Any summary after this request is a new one, to be announced again.
                if self.consent == Consent::Given {
                    self.consent = Consent::NotAsked;
                }
                let request = context.request(now);
                return Ok(Some(self.send(context, request, Purpose::Work, None)));
            }
            // The host has recorded something since the room was checked.
            Stage::Send(_) => {}
            Stage::Try(request, trial) => {
                let flight = Flight::for_trial(context, request.sent(), trial);
                let purpose = flight.purpose.clone();
                self.stage = Stage::Await(flight);
                return Ok(Some(Step::Send(*request, purpose)));
            }
            Stage::Cut(plan, memo) => self.cut(context, *plan, Some(memo), sources),
            Stage::Read(flight, response) => {
                let outbox = &mut self.outbox;
                self.stage = self.reader.read(context, now, flight, *response, outbox)?;
            }
            resting => self.stage = resting,
        }
        Ok(None)
    }

    /// Starts on the next cut that the goal needs, or failing that on the goal's own request.
    fn plan<'a>(
        &mut self,
        context: &'a Context,
        now: Timestamp,
        sources: &mut impl Sources,
    ) -> Result<Option<Step<'a>>, DriverError> {
        self.check_context(context)?;
        let plan = match &self.goal {
            Goal::Reply | Goal::Question { .. } => context.plan(now, &self.policy)?,
            Goal::Summary { focus } => context.plan_for(now, Demand::Summary(focus.clone())),
            Goal::ReplaceMemo(_) => context.plan_for(now, Demand::NewMemo),
            Goal::KeepAlive => None,
        };
        let Some(plan) = plan else {
            return Ok(self.after_cuts(context, now));
        };
        if plan.decision().layer == Layer::Summary && self.consent == Consent::NotAsked {
            // The plan is made afresh afterwards, since the host may record something meanwhile.
            self.consent = Consent::Asked;
            return Ok(Some(Step::Summarising(plan.decision().clone())));
        }
        if self.consent != Consent::Refused
            && let Some(request) = context.memo_request(now, &plan)
        {
            let step = self.send(context, request, Purpose::Summary, Some(plan));
            return Ok(Some(step));
        }
        let memo = match &self.goal {
            Goal::ReplaceMemo(memo) => Some(memo.clone()),
            _ => None,
        };
        self.cut(context, plan, memo, sources);
        Ok(None)
    }

    fn check_context(&self, context: &Context) -> Result<(), Misuse> {
        if context.model().id.is_empty() {
            return Err(Misuse::NoModel);
        }
        if matches!(self.goal, Goal::Reply)
            && let Some(call) = context.pending_calls().into_iter().next()
        {
            return Err(Misuse::UnansweredCall(call.id));
        }
        Ok(())
    }

    /// The step toward the goal once no cut is left to make.
    fn after_cuts<'a>(&mut self, context: &'a Context, now: Timestamp) -> Option<Step<'a>> {
        match &self.goal {
            Goal::Reply => {
                self.stage = Stage::Send(context.next_id());
                return Some(Step::Ready);
            }
            Goal::Question { label, text } => {
                let request = context.side_request(now, text);
                let purpose = Purpose::Question(label.clone());
                return Some(self.send(context, request, purpose, None));
            }
            Goal::KeepAlive => {
                // Renewing an entry that has run out would pay for writing it again.
                let is_held = context.cache_expiry().is_some_and(|expiry| expiry > now);
                if is_held && let Some(due) = context.renewal_due() {
                    if now < due {
                        return Some(Step::Wait(due));
                    }
                    let request = context.renewal_request(now);
                    return Some(self.send(context, request, Purpose::KeepAlive, None));
                }
            }
            Goal::Summary { .. } | Goal::ReplaceMemo(_) => {}
        }
        self.stage = Stage::Finished;
        None
    }

    fn send<'a>(
        &mut self,
        context: &Context,
        request: Request<'a>,
        purpose: Purpose,
        plan: Option<Plan>,
    ) -> Step<'a> {
        let flight = Flight::new(context, request.sent(), purpose.clone(), plan);
        self.stage = Stage::Await(flight);
        Step::Send(request, purpose)
    }

    fn cut(
        &mut self,
        context: &Context,
        plan: Plan,
        memo: Option<Memo>,
        sources: &mut impl Sources,
    ) {
        match plan.decision().trigger {
            Trigger::Manual => self.stage = Stage::Finished,
            // A cut leaves the cache cold, which would make a second one look free.
            Trigger::Price => self.policy.economy = false,
            _ => {}
        }
        self.outbox.record(context.cut(plan, memo, sources));
    }

    fn fail(&mut self, context: &Context, error: DriverError) {
        if matches!(self.goal, Goal::Reply)
            && let Some(event) = repair::unlearn_limit(context, &error)
        {
            self.outbox.record(event);
        }
        self.stage = Stage::Failed(error);
    }
}
