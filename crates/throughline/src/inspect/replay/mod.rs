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
use super::cache::usage_with;
use super::summary::Bill;
use super::timeline::{ModelCall, Timeline};

#[derive(Serialize)]
pub struct Estimate {
    pub recorded_usd: Option<Dollars>,
    /// The recorded prompts, had each read from the cache what was predicted.
    pub predicted_cache_usd: Option<Dollars>,
    pub policies: Vec<ReplayRun>,
}

#[derive(Default, Serialize)]
pub struct ReplayRun {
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

/// `window` takes the place of each model's own.
pub fn estimate(timelines: &[Timeline], window: Option<Tokens>) -> Estimate {
    let calls = || timelines.iter().flat_map(|timeline| &timeline.calls);
    let recorded_usd = Bill::of(calls()).cost_usd;
    let mut policies = Vec::new();
    for (name, economy) in [("keep", false), ("economy", true)] {
        let policy = Policy::default().with_economy(economy);
        let mut run = ReplayRun {
            policy: name,
            ..ReplayRun::default()
        };
        let mut cost = Dollars(0.0);
        for timeline in timelines {
            cost += Player::new(timeline, policy, window, &mut run).play();
        }
        // Where the recorded bill is unknown, so are the prices.
        run.cost_usd = recorded_usd.and(Some(cost));
        policies.push(run);
    }
    Estimate {
        recorded_usd,
        predicted_cache_usd: recorded_usd.map(|_| calls().map(cost_as_predicted).sum()),
        policies,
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
