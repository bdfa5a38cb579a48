//! Runs a recorded conversation through the engine's driver, and adds up the bill.
//!
//! The model's replies and the tools' results are the recorded ones. The engine decides what to cap
//! and cut, and its own prediction says what each request reads from the cache.

mod billing;
mod files;
mod player;

use serde::Serialize;
use throughline_context::{Dollars, Policy, Tokens};

use self::player::Player;
use super::bill::{Bill, add_known};
use super::cache::usage_with;
use super::timeline::{ModelCall, Timeline};

#[derive(Clone, Serialize)]
pub struct Estimate {
    pub recorded_usd: Option<Dollars>,
    /// The recorded prompts, had each read from the cache what was predicted.
    pub predicted_cache_usd: Option<Dollars>,
    pub policies: Vec<ReplayRun>,
}

#[derive(Clone, Default, Serialize)]
pub struct ReplayRun {
    pub policy: &'static str,
    pub cost_usd: Option<Dollars>,
    /// How far the cost is above that with the predicted cache, as a share of it. The recorded bill
    /// would be an unfair measure, since it has misses that no replay suffers.
    pub change: Option<f64>,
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

impl Estimate {
    /// `window` takes the place of each model's own.
    pub fn of(timeline: &Timeline, window: Option<Tokens>) -> Self {
        let mut recorded = Bill::default();
        let mut predicted = Dollars(0.0);
        for call in timeline.counted_calls() {
            recorded.add(&Bill::of(call));
            predicted += cost_as_predicted(call);
        }
        let mut estimate = Self {
            recorded_usd: recorded.cost_usd,
            predicted_cache_usd: recorded.cost_usd.and(Some(predicted)),
            policies: Vec::new(),
        };
        for (name, economy) in [("keep", false), ("economy", true)] {
            let policy = Policy::default().with_economy(economy);
            let mut run = ReplayRun::default();
            if recorded.calls > 0 {
                run = Player::new(timeline, policy, window).play();
            }
            run.policy = name;
            // Where the recorded bill is unknown, so are the prices.
            run.cost_usd = recorded.cost_usd.and(run.cost_usd);
            estimate.policies.push(run);
        }
        estimate.compare();
        estimate
    }

    pub fn add(&mut self, other: &Self) {
        add_known(&mut self.recorded_usd, other.recorded_usd);
        add_known(&mut self.predicted_cache_usd, other.predicted_cache_usd);
        for (run, other) in self.policies.iter_mut().zip(&other.policies) {
            run.add(other);
        }
        self.compare();
    }

    fn compare(&mut self) {
        for run in &mut self.policies {
            run.change = match (run.cost_usd, self.predicted_cache_usd) {
                (Some(cost), Some(base)) if base.0 > 0.0 => Some(cost.0 / base.0 - 1.0),
                _ => None,
            };
        }
    }
}

impl ReplayRun {
    fn add(&mut self, other: &Self) {
        add_known(&mut self.cost_usd, other.cost_usd);
        self.calls += other.calls;
        self.cuts += other.cuts;
        self.memos += other.memos;
        self.rereads += other.rereads;
        self.excerpts += other.excerpts;
        self.overflows += other.overflows;
        self.peak_prompt_tokens = self.peak_prompt_tokens.max(other.peak_prompt_tokens);
    }
}

fn cost_as_predicted(call: &ModelCall) -> Dollars {
    let mut usage = call.usage();
    if let Some(read) = call.predicted_read {
        let long = if usage.written_long > usage.written {
            usage.prompt()
        } else {
            Tokens(0)
        };
        usage = usage_with(usage.prompt(), read, long, usage.output);
    }
    call.response.model.cost(&usage)
}
