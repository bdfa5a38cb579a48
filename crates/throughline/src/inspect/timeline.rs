//! A thread call by call: what was in the window, what that cost, and what the cache did.

use throughline_context::{Dollars, Timestamp, Tokens, Usage};

use super::cache::{PricedMiss, Rates, Watch, WindowChange};
use super::log::{ItemSource, Response, StepBody, Thread};

/// The engine counts this many of the latest rounds as in use.
const HOT_ROUNDS: usize = 3;
/// How far a reported size may correct an estimate. Beyond it, the log is missing something that
/// was sent.
const PLAUSIBLE_ERROR: (f64, f64) = (0.5, 2.5);

pub type BySource<T> = [T; ItemSource::ALL.len()];

pub struct Timeline<'a> {
    pub thread: &'a Thread,
    pub calls: Vec<ModelCall<'a>>,
    /// Each item's size, fitted to the growth reported when it was first sent. `None` if it never
    /// was.
    pub sizes: Vec<Option<Tokens>>,
    /// What each item cost over all the calls that carried it.
    pub carried: Vec<Dollars>,
    /// What the parts of prompts that are not in the log cost.
    pub unlogged_cost: Dollars,
}

pub struct ModelCall<'a> {
    pub step: usize,
    pub at: Timestamp,
    pub response: &'a Response,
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
    pub miss: Option<PricedMiss>,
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

/// The conversation's last request.
#[derive(Default)]
struct PreviousRequest {
    window: Vec<usize>,
    hot_after: u64,
    by_source: BySource<Tokens>,
    /// The last reported prompt, if the window has only grown since.
    prompt: Option<Tokens>,
    /// Whether any prompt has been reported so far.
    is_measured: bool,
}

impl<'a> Timeline<'a> {
    pub fn new(thread: &'a Thread) -> Self {
        let mut timeline = Self {
            thread,
            calls: Vec::new(),
            sizes: vec![None; thread.items.len()],
            carried: vec![Dollars(0.0); thread.items.len()],
            unlogged_cost: Dollars(0.0),
        };
        let mut previous = PreviousRequest::default();
        let mut watch = Watch::default();
        let mut cuts = Vec::new();
        for (index, step) in thread.steps.iter().enumerate() {
            if let StepBody::Cut(description) = &step.body {
                cuts.push(description.as_str());
            }
            let Some(response) = step.response() else {
                continue;
            };
            let mut call = ModelCall {
                step: index,
                at: step.at,
                response,
                kept: previous.window.len(),
                added: Vec::new(),
                hot_after: previous.hot_after,
                by_source: previous.by_source,
                growth: None,
                cuts: Vec::new(),
                predicted_read: None,
                miss: None,
            };
            if response.aside.is_none() {
                call.cuts = std::mem::take(&mut cuts);
                previous = timeline.measure(&mut call, &previous, &mut watch);
            }
            timeline.calls.push(call);
        }
        timeline
    }

    /// Fills in a call of the conversation itself.
    fn measure(
        &mut self,
        call: &mut ModelCall<'a>,
        previous: &PreviousRequest,
        watch: &mut Watch<'a>,
    ) -> PreviousRequest {
        let window = self.thread.window(self.thread.steps[call.step].parent);
        call.kept = window
            .iter()
            .zip(&previous.window)
            .take_while(|(now, before)| now == before)
            .count();
        call.added = window[call.kept..].to_vec();
        call.hot_after = self.hot_after(&window);
        let change = if !call.cuts.is_empty() {
            WindowChange::Cut
        } else if call.kept < previous.window.len() {
            WindowChange::Rewound
        } else {
            WindowChange::Extended
        };
        let prompt = call.response.usage.map(|usage| usage.prompt());
        let unlogged = previous.by_source[ItemSource::Unlogged as usize];
        let extended = previous.prompt.filter(|_| change == WindowChange::Extended);
        call.growth = match (prompt, extended) {
            (Some(now), Some(before)) if now >= before => Some(now - before),
            _ => None,
        };

        // Until a prompt has been reported, there is no telling how much of one the log lacks.
        let can_fit = self.thread.is_whole || previous.is_measured;
        self.fit(
            &window,
            prompt.filter(|_| can_fit).map(|prompt| prompt - unlogged),
        );
        let logged = self.size(&window);
        let prompt_or_estimate = prompt.unwrap_or(logged + unlogged);
        // If the log holds all that was sent, or more, its items are scaled to the reported prompt.
        // Otherwise what is left over counts as not in the log.
        let fills = logged > Tokens(0) && (self.thread.is_whole || logged > prompt_or_estimate);
        let scale = if fills {
            prompt_or_estimate.share_of(logged)
        } else {
            1.0
        };
        call.by_source = self.apportion(call, &window, prompt_or_estimate, scale);

        let shared = unlogged + self.size(&window[..call.kept]);
        (call.predicted_read, call.miss) = watch.observe(call.at, call.response, change, shared);
        let is_measured = previous.is_measured || prompt.is_some();
        PreviousRequest {
            window,
            hot_after: call.hot_after,
            by_source: call.by_source,
            prompt: prompt.or(extended),
            is_measured,
        }
    }

    pub fn size(&self, items: &[usize]) -> Tokens {
        items.iter().filter_map(|&item| self.sizes[item]).sum()
    }

    /// Sizes the items that are sent for the first time, so that the window comes to `target`.
    fn fit(&mut self, window: &[usize], target: Option<Tokens>) {
        let new: Vec<_> = window
            .iter()
            .copied()
            .filter(|&item| self.sizes[item].is_none())
            .collect();
        let estimate = new
            .iter()
            .map(|&item| self.thread.items[item].estimate)
            .sum();
        let (least, most) = PLAUSIBLE_ERROR;
        let factor = target.map_or(1.0, |target| {
            (target - self.size(window))
                .share_of(estimate)
                .clamp(least, most)
        });
        for item in new {
            self.sizes[item] = Some(self.thread.items[item].estimate.times(factor));
        }
    }

    /// Splits a prompt by source and charges each item for its place in it: the cache serves a
    /// prefix.
    fn apportion(
        &mut self,
        call: &ModelCall,
        window: &[usize],
        prompt: Tokens,
        scale: f64,
    ) -> BySource<Tokens> {
        let rates = call
            .response
            .usage
            .and_then(|usage| Rates::new(&call.response.model, usage))
            .unwrap_or_default();
        let mut cached = call.usage().read.unwrap_or_default().0 as f64;
        let mut charge = |tokens: f64| {
            let read = tokens.min(cached);
            cached -= read;
            Dollars(read * rates.read + (tokens - read) * rates.rest)
        };
        let mut shares = BySource::<f64>::default();
        shares[ItemSource::Unlogged as usize] = (prompt - self.size(window).times(scale)).0 as f64;
        self.unlogged_cost += charge(shares[ItemSource::Unlogged as usize]);
        for &item in window {
            let tokens = self.sizes[item].unwrap_or_default().0 as f64 * scale;
            shares[self.thread.items[item].source as usize] += tokens;
            self.carried[item] += charge(tokens);
        }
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

    /// The entry of the newest round that is no longer hot, or zero if all are.
    fn hot_after(&self, window: &[usize]) -> u64 {
        let mut rounds = Vec::new();
        for &item in window.iter().rev() {
            let item = &self.thread.items[item];
            let is_of_reply = matches!(item.source, ItemSource::Replies | ItemSource::Calls);
            if is_of_reply && rounds.last() != Some(&item.entry) {
                if rounds.len() == HOT_ROUNDS {
                    return item.entry;
                }
                rounds.push(item.entry);
            }
        }
        0
    }
}
