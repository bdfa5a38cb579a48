//! When a longer cache lifetime, or renewing a short one, pays.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SHORT_LIFETIME;
use crate::context::State;
use crate::{Caching, Context, Timestamp, Tokens};

/// Steps assumed to have had no pause, so that one early pause does not decide.
const PRIOR_STEPS: f64 = 30.0;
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

impl State {
    pub(crate) fn lifetimes(&self, now: Timestamp) -> Lifetimes {
        let Some(last) = self
            .cache
            .last
            .filter(|_| self.model.caching == Caching::Markers)
        else {
            return Lifetimes::default();
        };
        let pause = now.since(last.at);
        // A change of lifetime means writing the prompt again, so it waits for a pause.
        if pause < SHORT_LIFETIME {
            return self.cache.lifetimes;
        }
        let pauses = self.cache.bridgeable_pauses + u64::from(pause < super::LONG_LIFETIME);
        let (steps, prices, usage) = (
            self.totals.steps.max(1) as f64,
            self.prices(),
            self.totals.usage,
        );
        let mean_prompt = usage.prompt().0 as f64 / steps;
        let lost_per_step =
            pauses as f64 / (steps + PRIOR_STEPS) * mean_prompt * (prices.write - prices.read);
        // Each token is written when it arrives, and on average half of them again after a cut.
        let premium_per_step = 1.5 * self.growth_per_step() * (prices.write_long - prices.write);
        Lifetimes {
            head: pauses > 0,
            tail: lost_per_step > premium_per_step,
        }
    }
}

impl Context {
    /// While a tool runs: when to send the [`renewal_request`](Self::renewal_request), if that pays.
    ///
    /// Renewals stop after six in a row, or sooner once they would cost more than writing the prompt again.
    pub fn renewal_due(&self) -> Option<Timestamp> {
        let State { cache, model, .. } = &self.0;
        let prices = self.0.prices();
        let pays = f64::from(cache.renewals + 1) * prices.read < prices.write - prices.read;
        let wanted = model.caching == Caching::Markers && cache.last?.prompt >= WORTH_RENEWING;
        let due = Timestamp(
            cache
                .expiry()?
                .0
                .saturating_sub(RENEWAL_LEAD.as_millis() as u64),
        );
        (wanted && pays && cache.renewals < MOST_RENEWALS).then_some(due)
    }
}
