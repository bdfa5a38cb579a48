//! The rules by which a request's read of the cache is foreseen, and a shortfall explained.

use std::time::Duration;

use super::{LONG_LIFETIME, SHORT_LIFETIME};
use crate::model::charge;
use crate::{Caching, Cause, Dollars, Miss, Model, Tokens, Usage};

/// A cache with markers holds exactly what was marked, so only a few tokens of slack are allowed
/// for how a provider counts.
const MARKER_ROUNDING: Tokens = Tokens(64);
/// An automatic cache stores whole chunks only, so the last part-chunk is never read.
const CHUNK_ROUNDING: Tokens = Tokens(2048);

/// What one request left in the provider's cache, and what has happened to it before the next.
///
/// A [`Context`](crate::Context) uses it to fill in [`Reply::miss`](crate::Reply::miss). Use it
/// yourself to judge, by the same rules, requests that the engine did not build.
///
/// ```
/// use std::time::Duration;
/// use throughline_context::{CacheExpectation, Cause, Model, Tokens, Usage};
///
/// let model = Model::new("some-model", Tokens(200_000));
/// let expectation = CacheExpectation::new(&model, Tokens(50_000), Duration::from_secs(600));
/// let usage = Usage::new(Tokens(0), Some(Tokens(0)), Tokens(51_000), Tokens(20));
/// let miss = expectation.miss(&usage).unwrap();
/// assert_eq!(miss.cause, Cause::Expired { idle_seconds: 600 });
/// ```
#[derive(Clone, Debug)]
pub struct CacheExpectation<'a> {
    model: &'a Model,
    held: Tokens,
    idle: Duration,
    /// How long after the earlier request an entry written at a marker runs out.
    marked_lifetime: Duration,
    disturbance: Option<Cause>,
}

impl<'a> CacheExpectation<'a> {
    /// For a request to `model` that is sent `idle` after one that left `held` tokens cached.
    pub fn new(model: &'a Model, held: Tokens, idle: Duration) -> Self {
        Self {
            model,
            held,
            idle,
            marked_lifetime: SHORT_LIFETIME,
            disturbance: None,
        }
    }

    /// Says that the tokens were written for the long lifetime.
    #[must_use]
    pub fn with_long_lifetime(self) -> Self {
        self.with_lifetime(LONG_LIFETIME)
    }

    pub(crate) fn with_lifetime(mut self, lifetime: Duration) -> Self {
        self.marked_lifetime = lifetime;
        self
    }

    /// Gives a known reason why the request does not extend the earlier one.
    #[must_use]
    pub fn with_disturbance(mut self, cause: Cause) -> Self {
        self.disturbance = Some(cause);
        self
    }

    /// How much of a prompt of this size should be read from the cache. After a cut, this is an
    /// upper bound, since only the part before the first change can be read.
    pub fn predicted_read(&self, prompt: Tokens) -> Tokens {
        let lifetime = match self.model.caching {
            Caching::Markers => self.marked_lifetime,
            Caching::Automatic { seconds } => Duration::from_secs(seconds),
        };
        if self.idle >= lifetime || self.disturbance == Some(Cause::ModelChanged) {
            return Tokens(0);
        }
        self.readable(prompt)
    }

    /// The miss that `usage` shows. `None` if there was none, or the provider did not say.
    pub fn miss(&self, usage: &Usage) -> Option<Miss> {
        let tokens = self.readable(usage.prompt()) - usage.read?;
        let rounding = match self.model.caching {
            Caching::Markers => MARKER_ROUNDING,
            Caching::Automatic { .. } => CHUNK_ROUNDING,
        };
        if tokens <= rounding {
            return None;
        }
        Some(Miss {
            cause: self.cause(),
            tokens,
            cost: self.extra_cost(tokens, usage),
        })
    }

    /// What a prompt of this size would read if nothing had happened to the cache.
    fn readable(&self, prompt: Tokens) -> Tokens {
        let shared = self.held.min(prompt);
        if shared < self.model.min_cached {
            Tokens(0)
        } else {
            shared
        }
    }

    fn cause(&self) -> Cause {
        let promised = match self.model.caching {
            Caching::Markers => self.marked_lifetime,
            // An automatic cache promises nothing, and may drop an entry after the short lifetime.
            Caching::Automatic { .. } => SHORT_LIFETIME,
        };
        match &self.disturbance {
            // A cut that is made after the entry has run out costs nothing more.
            Some(Cause::Cut) | None if self.idle >= promised => Cause::Expired {
                idle_seconds: self.idle.as_secs(),
            },
            Some(cause) => cause.clone(),
            None => Cause::Dropped,
        }
    }

    /// What `missed` tokens cost beyond a read, at the rate that most of the unread prompt paid.
    fn extra_cost(&self, missed: Tokens, usage: &Usage) -> Dollars {
        let Some(prices) = self.model.prices else {
            return Dollars(0.0);
        };
        let prices = prices.at(usage.prompt());
        let paid = if usage.fresh >= usage.written.max(usage.written_long) {
            prices.input
        } else if usage.written >= usage.written_long {
            prices.write
        } else {
            prices.write_long
        };
        charge(missed, paid - prices.read)
    }
}
