//! A thread call by call: what was in the window, what that cost, and what the cache did.

mod window;

use serde::Serialize;
use throughline_context::{Dollars, Timestamp, Tokens, Usage};

use self::window::{Carried, MovingWindow};
use super::bill::Amount;
use super::cache::{PricedMiss, Rates, Watch, WindowChange};
use super::log::{ItemSource, Response, StepBody, Thread};
use super::period::Counting;

/// How far a reported size may correct an estimate. Beyond it, the log is missing something that
/// was sent.
const PLAUSIBLE_ERROR: (f64, f64) = (0.5, 2.5);

pub type BySource<T> = [T; ItemSource::ALL.len()];

/// What the first prompt lets one tell apart in the tokens that are not in the log, in the order
/// in which they are sent.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UnloggedPart {
    /// The first call read it from the cache, so another conversation had sent it.
    SharedStart,
    /// The rest of what the first call sent.
    OwnStart,
    AddedLater,
}

impl UnloggedPart {
    pub const ALL: [Self; 3] = [Self::SharedStart, Self::OwnStart, Self::AddedLater];
}

pub type ByUnloggedPart<T> = [T; UnloggedPart::ALL.len()];

pub struct Timeline<'a> {
    pub thread: &'a Thread,
    pub calls: Vec<ModelCall<'a>>,
    /// One for each item of the thread.
    pub carried: Vec<Carried>,
    pub unlogged: ByUnloggedPart<Amount>,
    /// The cuts that have no request for a summary before them, or one without usage.
    pub cuts_without_summary_usage: usize,
}

pub struct ModelCall<'a> {
    pub at: Timestamp,
    pub response: &'a Response,
    /// Whether it is in the period asked for, and not a copy of a call counted elsewhere.
    pub is_counted: bool,
    /// The window is the first `kept` items of the one before, then `added`. A side call leaves it
    /// as it was.
    pub kept: usize,
    pub added: Vec<usize>,
    /// Items of a later entry than this are hot.
    pub hot_after: u64,
    /// The window's tokens. They add up to the reported prompt.
    pub by_source: BySource<Tokens>,
    /// How much the prompt grew, if it extends the one before.
    pub growth: Option<Tokens>,
    /// The cuts made since the call before.
    pub cuts: Vec<&'a str>,
    pub predicted_read: Option<Tokens>,
    pub miss: Option<Box<PricedMiss>>,
}

impl ModelCall<'_> {
    pub fn usage(&self) -> Usage {
        self.response.usage.unwrap_or_default()
    }

    /// `None` if the model has no price. A call without usage is taken to be free.
    pub fn cost(&self) -> Option<Dollars> {
        match &self.response.usage {
            Some(usage) => Some(self.response.model.prices?.cost(usage)),
            None => Some(Dollars(0.0)),
        }
    }
}

impl<'a> Timeline<'a> {
    pub fn new(thread: &'a Thread, counting: &Counting) -> Self {
        let mut follower = CallFollower::new(thread);
        let mut calls: Vec<ModelCall> = Vec::new();
        let mut cuts = Vec::new();
        let mut cuts_without_summary_usage = 0;
        for step in &thread.steps {
            if let StepBody::Cut(description) = &step.body {
                cuts.push(description.as_str());
                if let Some(before) = calls.last()
                    && before.is_counted
                    && (before.response.aside.is_none() || before.response.usage.is_none())
                {
                    cuts_without_summary_usage += 1;
                }
            }
            let Some(response) = step.response() else {
                continue;
            };
            let mut call = ModelCall {
                at: step.at,
                response,
                is_counted: counting.counts(step.at, response),
                kept: follower.window.item_count(),
                added: Vec::new(),
                hot_after: follower.window.hot_after(),
                by_source: follower.by_source,
                growth: None,
                cuts: Vec::new(),
                predicted_read: None,
                miss: None,
            };
            if response.aside.is_none() {
                call.cuts = std::mem::take(&mut cuts);
                follower.measure(&mut call, calls.len(), step.parent);
            }
            calls.push(call);
        }
        Self {
            thread,
            calls,
            carried: follower.window.close(),
            unlogged: follower.unlogged,
            cuts_without_summary_usage,
        }
    }

    pub fn counted_calls(&self) -> impl Iterator<Item = &ModelCall<'a>> {
        self.calls.iter().filter(|call| call.is_counted)
    }

    /// The size of the items that start every request.
    pub fn frame_size(&self) -> Tokens {
        let frame = self.thread.frame.iter();
        frame.filter_map(|&item| self.carried[item].size).sum()
    }
}

/// Follows the calls of the conversation itself, and holds what is known of the last.
struct CallFollower<'a> {
    thread: &'a Thread,
    window: MovingWindow<'a>,
    watch: Watch<'a>,
    by_source: BySource<Tokens>,
    /// The last reported prompt, if the window has only grown since.
    prompt: Option<Tokens>,
    /// The most that each part can hold. It is known once a prompt has been reported.
    unlogged_room: Option<ByUnloggedPart<Tokens>>,
    unlogged: ByUnloggedPart<Amount>,
}

impl<'a> CallFollower<'a> {
    fn new(thread: &'a Thread) -> Self {
        Self {
            thread,
            window: MovingWindow::new(thread),
            watch: Watch::default(),
            by_source: BySource::default(),
            prompt: None,
            unlogged_room: None,
            unlogged: ByUnloggedPart::default(),
        }
    }

    /// Fills in the call at `index`, which was made just after the step `last`.
    fn measure(&mut self, call: &mut ModelCall<'a>, index: usize, last: Option<usize>) {
        let items_before = self.window.item_count();
        call.added = self.window.move_to(last);
        call.kept = self.window.item_count();
        let change = if !call.cuts.is_empty() {
            WindowChange::Cut
        } else if call.kept < items_before {
            WindowChange::Rewound
        } else {
            WindowChange::Extended
        };
        let prompt = call.response.usage.map(|usage| usage.prompt());
        let extended = self.prompt.filter(|_| change == WindowChange::Extended);
        call.growth = match (prompt, extended) {
            (Some(now), Some(before)) if now >= before => Some(now - before),
            _ => None,
        };
        let unlogged = self.by_source[ItemSource::Unlogged as usize];
        let shared = unlogged + self.window.size();

        // Until a prompt has been reported, there is no telling how much of one the log lacks.
        let can_fit = self.thread.is_whole || self.unlogged_room.is_some();
        let target = prompt.filter(|_| can_fit).map(|prompt| prompt - unlogged);
        self.fit(&call.added, target, index);
        for &item in &call.added {
            self.window.push(item);
        }
        call.hot_after = self.window.hot_after();

        let logged = self.window.size();
        let prompt_or_estimate = prompt.unwrap_or(logged + unlogged);
        // If the log holds all that was sent, or more, its items are scaled to the reported prompt.
        // Otherwise what is left over counts as not in the log.
        let fills = logged > Tokens(0) && (self.thread.is_whole || logged > prompt_or_estimate);
        let scale = if fills {
            prompt_or_estimate.share_of(logged)
        } else {
            1.0
        };
        call.by_source = self.split(prompt_or_estimate, scale);
        self.charge(call, scale);

        let (predicted_read, miss) = self.watch.observe(call.at, call.response, change, shared);
        call.predicted_read = predicted_read;
        call.miss = miss.map(Box::new);
        self.by_source = call.by_source;
        self.prompt = prompt.or(extended);
    }

    /// Sizes those of `added` that are sent for the first time, by the call at `index`, so that the
    /// window comes to `target`.
    fn fit(&mut self, added: &[usize], target: Option<Tokens>, index: usize) {
        let mut known = self.window.size();
        let mut estimate = Tokens(0);
        for &item in added {
            match self.window.carried[item].size {
                Some(size) => known += size,
                None => estimate += self.thread.items[item].estimate,
            }
        }
        let (least, most) = PLAUSIBLE_ERROR;
        let factor = match target {
            Some(target) => (target - known).share_of(estimate).clamp(least, most),
            None => 1.0,
        };
        for &item in added {
            let carried = &mut self.window.carried[item];
            if carried.size.is_none() {
                carried.size = Some(self.thread.items[item].estimate.times(factor));
                carried.first_call = index;
            }
        }
    }

    /// Splits a prompt by source.
    fn split(&self, prompt: Tokens, scale: f64) -> BySource<Tokens> {
        let mut shares = self.window.by_source().map(|size| size.0 as f64 * scale);
        let unlogged = prompt - self.window.size().times(scale);
        shares[ItemSource::Unlogged as usize] = unlogged.0 as f64;
        // Rounding the running sum keeps the total exact.
        let mut rounded = BySource::<Tokens>::default();
        let mut sum = 0.0;
        let mut given = Tokens(0);
        for (index, share) in shares.into_iter().enumerate() {
            sum += share;
            rounded[index] = Tokens(sum.round() as u64) - given;
            given += rounded[index];
        }
        rounded
    }

    /// Charges each part of a prompt for its place in it. The cache serves a prefix, and what is
    /// not in the log is taken to come first.
    fn charge(&mut self, call: &ModelCall, scale: f64) {
        let Some(usage) = call.response.usage else {
            return;
        };
        let mut cached = usage.read.unwrap_or_default();
        let mut unlogged = call.by_source[ItemSource::Unlogged as usize];
        let first_room = [cached.min(unlogged), unlogged - cached, Tokens(u64::MAX)];
        let room = *self.unlogged_room.get_or_insert(first_room);
        if !call.is_counted {
            return;
        }
        let rates = Rates::new(&call.response.model, usage).unwrap_or_default();
        for (part, room) in self.unlogged.iter_mut().zip(room) {
            let tokens = unlogged.min(room);
            let read = tokens.min(cached);
            let cost = read.0 as f64 * rates.read + (tokens - read).0 as f64 * rates.rest;
            part.add(Amount::new(tokens, Dollars(cost)));
            unlogged = unlogged - tokens;
            cached = cached - read;
        }
        self.window.charge(rates, scale, cached.0 as f64);
    }
}
