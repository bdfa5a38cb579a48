//! Runs a recorded conversation through the engine, as the agent's loop would, and adds up the bill.
//!
//! The model's replies and the tools' results are the recorded ones. The engine decides what to cap and cut, and
//! its own prediction says what each request reads from the cache.

mod files;

use std::collections::HashMap;

use serde::Serialize;
use serde_json::json;
use throughline_context::{
    Aside, Call as ToolCall, Context, Dollars, Effect, Event, Fate, Kind, Memo, Outcome, Part,
    Policy, Reply, Sent, Setup, Stop, Timestamp, Tokens, Trigger,
};

use self::files::Files;
use super::cache::usage_with;
use super::log::{Body, Response, Source};
use super::summary::Bill;
use super::timeline::{Call, Timeline};

/// A memo of the 900 words that the engine asks for at most, and no more than this share of the window.
const MEMO: (Tokens, f64) = (Tokens(1_200), 0.035);
const REREAD_OUTPUT: Tokens = Tokens(100);
/// The side calls that the engine makes for itself. Any other is billed as it was recorded.
const MADE_BY_THE_ENGINE: [&str; 2] = ["summary", "keep-alive"];

#[derive(Serialize)]
pub struct Estimate {
    pub recorded_usd: Option<Dollars>,
    /// The recorded prompts, had each read from the cache what was predicted.
    pub predicted_cache_usd: Option<Dollars>,
    pub policies: Vec<Run>,
}

#[derive(Default, Serialize)]
pub struct Run {
    pub policy: &'static str,
    pub cost_usd: Option<Dollars>,
    pub calls: usize,
    pub cuts: usize,
    pub memos: usize,
    pub rereads: usize,
    /// Results that were cut short on entry.
    pub excerpts: usize,
    /// Calls that no cut could fit into the window.
    pub overflows: usize,
    pub peak_prompt_tokens: Tokens,
}

pub fn estimate(timelines: &[Timeline], window: Option<Tokens>) -> Estimate {
    let calls = || timelines.iter().flat_map(|timeline| &timeline.calls);
    let recorded_usd = Bill::of(calls()).cost_usd;
    let run = |(name, economy)| {
        let (mut policy, mut run) = (
            Policy::default(),
            Run {
                policy: name,
                ..Run::default()
            },
        );
        policy.economy = economy;
        let cost = timelines
            .iter()
            .map(|timeline| Replay::new(timeline, policy, window, &mut run).play())
            .sum();
        Run {
            cost_usd: recorded_usd.and(Some(cost)),
            ..run
        }
    };
    Estimate {
        recorded_usd,
        predicted_cache_usd: recorded_usd.map(|_| calls().map(cost_as_predicted).sum()),
        policies: [("keep", false), ("economy", true)].map(run).into(),
    }
}

fn cost_as_predicted(call: &Call) -> Dollars {
    let usage = call.usage();
    let long = if usage.written_long > usage.written {
        usage.prompt()
    } else {
        Tokens(0)
    };
    call.response
        .model
        .cost(&call.predicted_read.map_or(usage, |read| {
            usage_with(usage.prompt(), read, long, usage.output)
        }))
}

struct Replay<'a> {
    timeline: &'a Timeline<'a>,
    policy: Policy,
    window: Option<Tokens>,
    run: &'a mut Run,
    cost: Dollars,
    context: Context,
    files: Files<'a>,
    /// The engine's id for each recorded call of the last reply.
    ids: HashMap<&'a str, String>,
    /// The size of the last request.
    last_prompt: Option<Tokens>,
    /// What the engine has capped away since the last request.
    trimmed: Tokens,
    /// The size of the next request, where the log gives it better than an estimate can.
    known_prompt: Option<Tokens>,
    /// What the first request found in the cache, left there by other conversations.
    found: Tokens,
}

impl<'a> Replay<'a> {
    fn new(
        timeline: &'a Timeline<'a>,
        policy: Policy,
        window: Option<Tokens>,
        run: &'a mut Run,
    ) -> Self {
        let first = timeline
            .calls
            .iter()
            .find(|call| call.response.usage.is_some());
        let mut context = Context::new();
        if !timeline.thread.is_whole {
            let unlogged =
                first.map_or(Tokens(0), |call| call.by_source[Source::Unlogged as usize]);
            let system = filler(
                &context,
                (unlogged + timeline.size(&timeline.thread.frame)).times(1.0 / density(timeline)),
            );
            context.record(
                Timestamp(0),
                Event::Setup(Setup::new(Vec::new(), vec![system], Vec::new())),
            );
        }
        Self {
            timeline,
            policy,
            window,
            run,
            cost: Dollars(0.0),
            context,
            files: Files::default(),
            ids: HashMap::new(),
            last_prompt: None,
            trimmed: Tokens(0),
            known_prompt: None,
            found: first.and_then(|call| call.usage().read).unwrap_or_default(),
        }
    }

    fn play(mut self) -> Dollars {
        let (steps, mut calls) = (&self.timeline.thread.steps, self.timeline.calls.iter());
        let branches = steps
            .iter()
            .enumerate()
            .filter(|(index, step)| step.parent != index.checked_sub(1));
        let mut saved: HashMap<_, _> = branches
            .map(|(_, step)| (step.parent, self.context.clone()))
            .collect();
        for (index, step) in steps.iter().enumerate() {
            if step.parent != index.checked_sub(1) {
                self.context = saved[&step.parent].clone();
                self.files.forget();
            }
            match &step.body {
                Body::Response(_) => calls.next().into_iter().for_each(|call| self.call(call)),
                Body::Event(Event::Result(outcome)) => self.result(step.at, outcome),
                // The engine makes its own cuts and summaries, and each call names its model.
                Body::Cut(_) | Body::Event(Event::Model(_) | Event::MemoFailed { .. }) => {}
                Body::Event(Event::Note(note)) if note.kind == Kind::Memo => {}
                Body::Event(event) => drop(self.context.record(step.at, event.clone())),
            }
            saved
                .entry(Some(index))
                .and_modify(|context| *context = self.context.clone());
        }
        self.cost
    }

    fn call(&mut self, call: &'a Call) {
        let (at, response) = (call.at, call.response);
        if let Some(purpose) = &response.aside {
            if !MADE_BY_THE_ENGINE.contains(&purpose.as_str()) {
                self.run.calls += 1;
                self.cost += call.cost().unwrap_or_default();
            }
            return;
        }
        let Some(usage) = response.usage else {
            // It was aborted and never billed, but what it had said stays in the history.
            if !response.parts.is_empty() {
                let reply = Reply::new(
                    self.context.request(at).sent(),
                    response.parts.clone(),
                    Stop::CutOff,
                    None,
                );
                self.keep_reply(at, reply, response);
            }
            return;
        };
        self.choose_model(at, response);
        let grown = self.last_prompt.map_or(Some(usage.prompt()), |last| {
            call.growth.map(|growth| last + growth)
        });
        self.known_prompt = grown.map(|prompt| prompt - self.trimmed);
        self.govern(at);
        for (path, mut outcome) in self.files.missing(response, &self.context) {
            self.run.rereads += 1;
            outcome.call = format!("reread_{}", self.run.rereads);
            let read = ToolCall::new(&outcome.call, "Read", json!({"file_path": path}));
            let reply = self.send(at, vec![Part::Call(read)], REREAD_OUTPUT);
            self.context.record(at, Event::Reply(reply));
            self.context.record(at, Event::Result(outcome));
            self.govern(at);
        }
        let reply = self.send(at, response.parts.clone(), usage.output);
        self.keep_reply(at, reply, response);
    }

    fn choose_model(&mut self, at: Timestamp, response: &Response) {
        let mut model = (*response.model).clone();
        // A prompt beyond the table's window shows that the long one was in use.
        let outgrown = !self.timeline.thread.is_whole
            && response.usage.is_some_and(|u| u.prompt() > model.window);
        let known = if outgrown {
            Tokens(1_000_000)
        } else {
            model.window
        };
        let same = Some(self.context.model()).filter(|current| current.id == model.id);
        model.window = self
            .window
            .unwrap_or(same.map_or(known, |current| current.window.max(known)));
        model.settings += &response.settings;
        if model != *self.context.model() {
            self.context.record(at, Event::Model(model));
        }
    }

    fn keep_reply(&mut self, at: Timestamp, reply: Reply, response: &'a Response) {
        if let Event::Reply(reply) = self.context.record(at, Event::Reply(reply)).event {
            self.ids = response
                .calls()
                .zip(reply.calls())
                .map(|(old, new)| (old.id.as_str(), new.id.clone()))
                .collect();
        }
        self.files.called(response);
    }

    fn result(&mut self, at: Timestamp, recorded: &'a Outcome) {
        // A file tool that took minutes was waiting for permission, and the cache is not renewed for that.
        if !matches!(recorded.effect, Effect::Read(_) | Effect::Wrote { .. }) {
            while let Some(due) = self.context.renewal_due().filter(|&due| due < at) {
                self.aside(
                    "keep-alive",
                    self.context.renewal_request(due).sent(),
                    Tokens(0),
                );
            }
        }
        let mut outcome = recorded.clone();
        outcome.call = self
            .ids
            .get(recorded.call.as_str())
            .cloned()
            .unwrap_or_default();
        let whole = self.context.budget(&mut outcome);
        if let Some(whole) = &whole {
            self.run.excerpts += 1;
            self.trimmed += self.context.estimate(whole) - self.context.estimate(&outcome.text);
        }
        self.files.returned(recorded, whole.is_none());
        self.context.record(at, Event::Result(outcome));
    }

    /// The agent's `govern`, with a model that always writes a good memo.
    fn govern(&mut self, at: Timestamp) {
        loop {
            let plan = match self.context.plan(at, &self.policy) {
                Ok(Some(plan)) => plan,
                Ok(None) => return,
                Err(_) => return self.run.overflows += 1,
            };
            let size = MEMO.0.min(self.context.window().times(MEMO.1));
            let memo = self
                .context
                .memo_request(at, &plan)
                .map(|request| request.sent())
                .map(|sent| {
                    self.run.memos += 1;
                    self.aside("summary", sent, size);
                    Memo::new(filler(&self.context, size))
                });
            let for_price = plan.decision().trigger == Trigger::Price;
            self.files.forget();
            let cut = self.context.cut(plan, memo, &mut self.files);
            self.context.record(at, cut);
            self.run.cuts += 1;
            self.known_prompt = None;
            if for_price {
                return;
            }
        }
    }

    fn send(&mut self, at: Timestamp, parts: Vec<Part>, output: Tokens) -> Reply {
        let sent = self.context.request(at).sent();
        let prompt = self.known_prompt.take().unwrap_or(sent.estimate);
        let read = sent.predicted_read.max(std::mem::take(&mut self.found));
        let usage = usage_with(prompt, read, self.cached_for_an_hour(&sent) - read, output);
        (self.last_prompt, self.trimmed) = (Some(prompt), Tokens(0));
        self.run.peak_prompt_tokens = self.run.peak_prompt_tokens.max(prompt);
        self.run.calls += 1;
        self.cost += self.context.model().cost(&usage);
        Reply::new(sent, parts, Stop::Done, Some(usage))
    }

    /// What a side request does not read from the cache, it sends fresh.
    fn aside(&mut self, purpose: &str, sent: Sent, output: Tokens) {
        let mut usage = usage_with(sent.estimate, sent.predicted_read, Tokens(0), output);
        usage.fresh = std::mem::take(&mut usage.written);
        self.run.calls += 1;
        self.cost += self.context.model().cost(&usage);
        let reply = Reply::new(sent, Vec::new(), Stop::Done, Some(usage));
        self.context
            .record(reply.sent.at, Event::Aside(Aside::new(purpose, &reply)));
    }

    /// The length of the prefix that the request marks for the long lifetime. The log's stable form lists the markers.
    fn cached_for_an_hour(&self, sent: &Sent) -> Tokens {
        let logged = json!(sent);
        let is_long = |marker: Option<&serde_json::Value>| {
            marker.is_some_and(|marker| marker["long"] == true)
        };
        let markers = logged["markers"].as_array().map_or(&[][..], Vec::as_slice);
        if is_long(markers.last()) {
            Tokens(u64::MAX)
        } else if is_long(markers.first())
            && self
                .last_prompt
                .is_none_or(|last| sent.predicted_read < last)
        {
            let items = self.context.items();
            let outlasts_cuts = |fate, kind| {
                matches!(fate, Fate::Unchanged | Fate::Reloaded) || kind == Kind::Ledger
            };
            let end = items
                .iter()
                .rposition(|item| outlasts_cuts(item.fate, item.kind))
                .map_or(0, |last| last + 1);
            items[..end].iter().map(|item| item.tokens).sum()
        } else {
            Tokens(0)
        }
    }
}

/// The provider's tokens for each one that the engine estimates, over the whole thread.
fn density(timeline: &Timeline) -> f64 {
    let sent = timeline
        .thread
        .items
        .iter()
        .zip(&timeline.sizes)
        .filter_map(|(item, size)| Some((item.estimate, (*size)?)));
    let (estimated, fitted) = sent.fold((Tokens(1), Tokens(1)), |(e, f), (estimate, size)| {
        (e + estimate, f + size)
    });
    fitted.share_of(estimated)
}

/// Stands in for text that the log does not hold. No real prompt is larger than the cap; a damaged log may say so.
fn filler(context: &Context, size: Tokens) -> String {
    const SAMPLE: &str = "This stands in for text that is not in the log, and has about the same number of tokens.\n";
    SAMPLE.repeat(
        size.min(Tokens(2_000_000))
            .share_of(context.estimate(SAMPLE))
            .round() as usize,
    )
}
