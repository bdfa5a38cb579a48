//! When a longer cache lifetime, or renewing a short one, pays.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{LONG_LIFETIME, SHORT_LIFETIME};
use crate::planner::prices;
use crate::state::State;
use crate::{Caching, Timestamp, Tokens};

/// Steps assumed to have had no pause, so that one early pause does not decide.
const PRIOR_STEPS: f64 = 30.0;
/// Each token is written when it arrives, and on average half of them again after a cut.
const WRITES_PER_TOKEN: f64 = 1.5;
/// Renewals in one wait. Six bridge about half an hour.
const MOST_RENEWALS: u32 = 6;
/// Time for a renewal to reach the provider.
const RENEWAL_LEAD: Duration = Duration::from_secs(30);
/// A smaller prompt is too cheap to rewrite to be worth a request.
const WORTH_RENEWING: Tokens = Tokens(10_000);

/// Whether each part of the prompt is cached for the long lifetime.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lifetimes {
    /// The part that cuts leave alone.
    pub(crate) head: bool,
    pub(crate) tail: bool,
}

/// The lifetimes to ask for in a request made `now`.
pub(crate) fn lifetimes(state: &State, now: Timestamp) -> Lifetimes {
    let cache = &state.cache;
    let (Some(last), Caching::Markers) = (cache.last, state.model.caching) else {
        return Lifetimes::default();
    };
    let pause = now.since(last.at);
    // A change of lifetime means writing the prompt again, so it waits for a pause.
    if pause < SHORT_LIFETIME {
        return cache.lifetimes;
    }
    let pauses = cache.bridgeable_pauses + u64::from(pause < LONG_LIFETIME);
    let steps = state.totals.steps.max(1) as f64;
    let prices = prices(state);

    let mean_prompt = state.totals.usage.prompt().0 as f64 / steps;
    let pauses_per_step = pauses as f64 / (steps + PRIOR_STEPS);
    let lost_per_step = pauses_per_step * mean_prompt * (prices.write - prices.read);
    let written_per_step = WRITES_PER_TOKEN * cache.growth_per_step(state.totals.steps);
    let premium_per_step = written_per_step * (prices.write_long - prices.write);
    Lifetimes {
        head: pauses > 0,
        tail: lost_per_step > premium_per_step,
    }
}

/// When to renew the entry for the last request, if that is cheaper than writing it again.
pub(crate) fn renewal_due(state: &State) -> Option<Timestamp> {
    let cache = &state.cache;
    let prices = prices(state);
    let pays = f64::from(cache.renewals + 1) * prices.read < prices.write - prices.read;
    let wanted = state.model.caching == Caching::Markers && cache.last?.prompt >= WORTH_RENEWING;
    if !wanted || !pays || cache.renewals >= MOST_RENEWALS {
        return None;
    }
    let lead = RENEWAL_LEAD.as_millis() as u64;
    Some(Timestamp(cache.expiry()?.0.saturating_sub(lead)))
}
