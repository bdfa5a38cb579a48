//! Plays one thread of a log: the host of a driver, with the log in the place of the model.

use std::collections::HashMap;

use serde_json::json;
use throughline_context::{
    Call, Context, Dollars, Driver, DriverError, Effect, Event, Goal, Kind, Outcome, Part, Policy,
    Purpose, Reply, Sent, Setup, Step, Stop, Timestamp, Tokens, Usage,
};

use super::ReplayRun;
use super::billing::Billing;
use super::files::SeenFiles;
use crate::inspect::bill::add_known;
use crate::inspect::log::{ItemSource, Response, StepBody};
use crate::inspect::timeline::{ModelCall, Timeline};

/// A memo of the 900 words that the engine asks for at most.
const LONGEST_MEMO: Tokens = Tokens(1_200);
/// In a small window the engine asks for fewer, which come to this share of it.
const MEMO_SHARE_OF_WINDOW: f64 = 0.035;
/// The output of a reply that only calls Read.
const REREAD_OUTPUT: Tokens = Tokens(100);
/// The long window that some models offer beside their usual one.
const LONG_WINDOW: Tokens = Tokens(1_000_000);
/// No real prompt is larger, though a damaged log may say so.
const MOST_FILLER: Tokens = Tokens(2_000_000);

pub struct Player<'a> {
    timeline: &'a Timeline<'a>,
    policy: Policy,
    window: Option<Tokens>,
    counted: ReplayRun,
    uncounted: ReplayRun,
    /// Whether the latest recorded call counts.
    is_counted: bool,
    context: Context,
    files: SeenFiles<'a>,
    billing: Billing,
    /// The engine's id for each recorded call of the last reply.
    call_ids: HashMap<&'a str, String>,
}

impl<'a> Player<'a> {
    pub fn new(timeline: &'a Timeline<'a>, policy: Policy, window: Option<Tokens>) -> Self {
        let first = timeline
            .calls
            .iter()
            .find(|call| call.response.usage.is_some());
        let mut context = Context::new();
        if !timeline.thread.is_whole {
            // The log lacks the system prompt and the tools, so filler of their size stands in.
            let unlogged = first.map_or(Tokens(0), |call| {
                call.by_source[ItemSource::Unlogged as usize]
            });
            let size = unlogged + timeline.frame_size();
            let system = filler(&context, size.times(1.0 / density(timeline)));
            let _ = context.record(Timestamp(0), Setup::default().with_system(system).into());
        }
        Self {
            timeline,
            policy,
            window,
            counted: ReplayRun::default(),
            uncounted: ReplayRun::default(),
            is_counted: false,
            context,
            files: SeenFiles::default(),
            billing: Billing::new(first),
            call_ids: HashMap::new(),
        }
    }

    /// Returns what the thread would have cost.
    pub fn play(mut self) -> ReplayRun {
        let steps = &self.timeline.thread.steps;
        let mut calls = self.timeline.calls.iter();
        // The context after each step that a later one goes back to.
        let mut branch_points = HashMap::new();
        for (index, step) in steps.iter().enumerate() {
            if step.parent != index.checked_sub(1) {
                branch_points.insert(step.parent, self.context.clone());
            }
        }
        for (index, step) in steps.iter().enumerate() {
            if step.parent != index.checked_sub(1) {
                self.context = branch_points[&step.parent].clone();
                self.files.rewritten();
            }
            match &step.body {
                StepBody::Response(_) => {
                    if let Some(call) = calls.next() {
                        self.play_call(call);
                    }
                }
                StepBody::Event(event) => self.play_event(step.at, event),
                // The engine makes its own cuts.
                StepBody::Cut(_) | StepBody::Unkept { .. } => {}
            }
            if let Some(saved) = branch_points.get_mut(&Some(index)) {
                *saved = self.context.clone();
            }
        }
        self.counted
    }

    fn play_event(&mut self, at: Timestamp, event: &'a Event) {
        match event {
            Event::Result(outcome) => self.play_result(at, outcome),
            // The engine makes its own summaries, and each call names its model.
            Event::Model(_) | Event::MemoFailed { .. } => {}
            Event::Note(note) if note.kind == Kind::Memo => {}
            _ => self.record(at, event.clone()),
        }
    }

    /// Where to add up what is happening. Calls that do not count are played all the same.
    fn run(&mut self) -> &mut ReplayRun {
        if self.is_counted {
            &mut self.counted
        } else {
            &mut self.uncounted
        }
    }

    fn pay(&mut self, cost: Dollars) {
        let run = self.run();
        run.calls += 1;
        add_known(&mut run.cost_usd, Some(cost));
    }

    fn play_call(&mut self, call: &'a ModelCall) {
        self.is_counted = call.is_counted;
        let response = call.response;
        if let Some(label) = &response.aside {
            // The driver makes these two for itself. Any other is billed as it was recorded.
            if label != Purpose::Summary.as_str() && label != Purpose::KeepAlive.as_str() {
                self.pay(call.cost().unwrap_or_default());
            }
            return;
        }
        if let Some(usage) = response.usage {
            self.choose_model(call.at, response);
            self.billing.expect(call);
            let driver = self.reread_what_is_missing(call.at, response);
            self.reply(driver, call.at, &response.parts, usage.output);
        } else if !response.parts.is_empty() {
            // It was aborted and never billed, but what it had said stays in the history.
            let sent = self.context.request(call.at).sent();
            let reply = Reply::new(sent, response.parts.clone(), Stop::CutOff, None);
            self.record(call.at, reply.into());
        } else {
            return;
        }
        let recorded_ids = response.calls().map(|call| call.id.as_str());
        let new_ids = self.context.pending_calls().into_iter().map(|call| call.id);
        self.call_ids = recorded_ids.zip(new_ids).collect();
        self.files.called(response);
    }

    fn choose_model(&mut self, at: Timestamp, response: &Response) {
        let mut model = (*response.model).clone();
        if model.id.is_empty() {
            model.id = "unnamed".to_owned();
        }
        // A prompt beyond the table's window shows that the long one was in use, and still is.
        let prompt = response.usage.unwrap_or_default().prompt();
        if !self.timeline.thread.is_whole && prompt > model.window {
            model.window = LONG_WINDOW;
        }
        let current = self.context.model();
        if current.id == model.id {
            model.window = model.window.max(current.window);
        }
        model.window = self.window.unwrap_or(model.window);
        model.settings += &response.settings;
        if model != *current {
            self.record(at, model.into());
        }
    }

    /// Makes room for `response`, and has the model read again the lines that it edits but could
    /// not see. Returns what [`make_room`](Self::make_room) does.
    fn reread_what_is_missing(&mut self, at: Timestamp, response: &Response) -> Option<Driver> {
        let mut driver = self.make_room(at);
        for (path, mut outcome) in self.files.missing(response, &self.context) {
            self.run().rereads += 1;
            outcome.call = format!("reread_{}", self.context.next_id().0);
            let read = Call::new(&outcome.call, "Read", json!({"file_path": path}));
            self.reply(driver, at, &[Part::Call(read)], REREAD_OUTPUT);
            self.record(at, outcome.into());
            driver = self.make_room(at);
        }
        driver
    }

    /// Runs a driver up to the conversation's request, with a model that always writes a good memo.
    /// `None` if the prompt cannot be made to fit.
    fn make_room(&mut self, at: Timestamp) -> Option<Driver> {
        for call in self.context.pending_calls() {
            self.record(at, Outcome::interrupted(call.id).into());
        }
        let mut driver = Driver::new(Goal::Reply).with_policy(self.policy);
        loop {
            match driver.poll(&self.context, at, &mut self.files) {
                Ok(Some(Step::Ready)) => return Some(driver),
                Ok(Some(Step::Record(event))) => self.record(at, event),
                Ok(Some(Step::Send(request, _))) => {
                    let sent = request.sent();
                    driver.handle(Ok(self.memo(sent))).ok()?;
                }
                Ok(Some(_)) => {}
                Err(DriverError::CannotFit(_)) => {
                    self.run().overflows += 1;
                    return None;
                }
                Ok(None) | Err(_) => return None,
            }
        }
    }

    fn memo(&mut self, sent: Sent) -> Reply {
        let size = LONGEST_MEMO.min(self.context.window().times(MEMO_SHARE_OF_WINDOW));
        self.run().memos += 1;
        let usage = Billing::aside(&sent, size);
        self.billed(sent, &[Part::Text(filler(&self.context, size))], usage)
    }

    /// Answers the request that `driver` is ready to send. Without a driver the prompt is too long,
    /// and is billed all the same, since the recorded conversation went on.
    fn reply(&mut self, driver: Option<Driver>, at: Timestamp, parts: &[Part], output: Tokens) {
        let Some(mut driver) = driver else {
            let reply = self.work_reply(self.context.request(at).sent(), parts, output);
            return self.record(at, reply.into());
        };
        while let Ok(Some(step)) = driver.poll(&self.context, at, &mut self.files) {
            match step {
                Step::Record(event) => self.record(at, event),
                Step::Send(request, _) => {
                    let reply = self.work_reply(request.sent(), parts, output);
                    if driver.handle(Ok(reply)).is_err() {
                        return;
                    }
                }
                _ => {}
            }
        }
    }

    fn work_reply(&mut self, sent: Sent, parts: &[Part], output: Tokens) -> Reply {
        let usage = self.billing.work(&self.context, &sent, output);
        let run = self.run();
        run.peak_prompt_tokens = run.peak_prompt_tokens.max(usage.prompt());
        self.billed(sent, parts, usage)
    }

    fn billed(&mut self, sent: Sent, parts: &[Part], usage: Usage) -> Reply {
        self.pay(self.context.model().cost(&usage));
        Reply::new(sent, parts.to_vec(), Stop::Done, Some(usage))
    }

    fn play_result(&mut self, at: Timestamp, recorded: &'a Outcome) {
        // A file tool that took minutes was waiting for permission, and the cache is not renewed
        // for that.
        if !matches!(recorded.effect, Effect::Read(_) | Effect::Wrote { .. }) {
            self.keep_cache_alive(at);
        }
        let mut outcome = recorded.clone();
        let id = self.call_ids.get(recorded.call.as_str());
        outcome.call = id.cloned().unwrap_or_default();
        let whole = self.context.budget(&mut outcome);
        if let Some(whole) = &whole {
            self.run().excerpts += 1;
            let left_out = self.context.estimate(whole) - self.context.estimate(&outcome.text);
            self.billing.trimmed(left_out);
        }
        self.files.returned(recorded, whole.is_none());
        self.record(at, outcome.into());
    }

    /// Makes the renewals that would have been sent before `until`, each at the moment it was due.
    fn keep_cache_alive(&mut self, until: Timestamp) {
        let mut now = Timestamp(0);
        let mut driver = Driver::new(Goal::KeepAlive);
        while let Ok(Some(step)) = driver.poll(&self.context, now, &mut ()) {
            match step {
                Step::Wait(due) if due < until => now = due,
                Step::Wait(_) => return,
                Step::Record(event) => self.record(now, event),
                Step::Send(request, _) => {
                    let sent = request.sent();
                    let usage = Billing::aside(&sent, Tokens(0));
                    if driver.handle(Ok(self.billed(sent, &[], usage))).is_err() {
                        return;
                    }
                }
                _ => {}
            }
        }
    }

    fn record(&mut self, at: Timestamp, event: Event) {
        if matches!(event, Event::Cut(_)) {
            self.run().cuts += 1;
            self.files.rewritten();
            self.billing.cut();
        }
        // A replay keeps no log.
        let _ = self.context.record(at, event);
    }
}

/// The provider's tokens for each one that the engine estimates, over the whole thread.
fn density(timeline: &Timeline) -> f64 {
    // Starting from one spares an empty thread a division by zero.
    let mut estimated = Tokens(1);
    let mut counted = Tokens(1);
    for (item, carried) in timeline.thread.items.iter().zip(&timeline.carried) {
        if let Some(size) = carried.size {
            estimated += item.estimate;
            counted += size;
        }
    }
    counted.share_of(estimated)
}

/// Stands in for text that the log does not hold.
fn filler(context: &Context, size: Tokens) -> String {
    const SAMPLE: &str = "This stands in for text that is not in the log, and has about the same number of tokens.\n";
    let copies = size.min(MOST_FILLER).share_of(context.estimate(SAMPLE));
    SAMPLE.repeat(copies.round() as usize)
}
