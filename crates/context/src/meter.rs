//! Converts weights to a provider's tokens, and learns the rate from the counts that it reports.

use serde::{Deserialize, Serialize};

use crate::Tokens;
use crate::weight::Weight;

/// Real tokenizers give between these many tokens for a unit of weight.
const LOWEST_RATE: f64 = 0.5;
const HIGHEST_RATE: f64 = 2.5;
/// No tokenizer is this frugal: the server cut the prompt short, or does not count.
const UNBELIEVABLY_LOW_RATE: f64 = 0.3;
/// Servers differ tenfold in what they count for an image, but not by more.
const UNBELIEVABLY_HIGH_RATE: f64 = 10.0;
/// A server's own template can add this much, however small the prompt is.
const MOST_OVERHEAD: Tokens = Tokens(2_000);
/// A count above [`HIGHEST_RATE`] is believed only while it stays under this share of the ceiling,
/// where being wrong cannot force a cut.
const HARMLESS_SHARE: f64 = 0.75;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Meter {
    /// Tokens for each unit of weight.
    rate: f64,
    anchor: Option<Anchor>,
}

/// A request that the next one extends, as the engine weighed it and as the provider counted it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Anchor {
    weight: Weight,
    reported: Tokens,
}

impl Default for Meter {
    fn default() -> Self {
        Self {
            rate: 1.0,
            anchor: None,
        }
    }
}

fn rate_of(weight: Weight, reported: Tokens) -> f64 {
    reported.share_of(Tokens(weight.0))
}

/// Whether `reported` is too high to be the size of a prompt of this weight. Some gateways report
/// the sum over several attempts.
pub(crate) fn is_inflated(weight: Weight, reported: Tokens, ceiling: Tokens) -> bool {
    let rate = rate_of(weight, reported);
    if rate <= HIGHEST_RATE || reported <= MOST_OVERHEAD {
        return false;
    }
    rate > UNBELIEVABLY_HIGH_RATE || reported > ceiling.times(HARMLESS_SHARE)
}

impl Meter {
    /// Learns from a request of this weight that the provider counted as `reported`.
    pub(crate) fn calibrate(&mut self, weight: Weight, reported: Tokens) {
        let rate = rate_of(weight, reported);
        if rate > UNBELIEVABLY_LOW_RATE {
            self.rate = rate.clamp(LOWEST_RATE, HIGHEST_RATE);
            self.anchor = Some(Anchor { weight, reported });
        }
    }

    /// Call when the next request will not extend the one that was counted.
    pub(crate) fn forget_anchor(&mut self) {
        self.anchor = None;
    }

    pub(crate) fn is_anchored(&self) -> bool {
        self.anchor.is_some()
    }

    pub(crate) fn tokens(&self, weight: Weight) -> Tokens {
        Tokens(weight.0).times(self.rate)
    }

    pub(crate) fn weight(&self, tokens: Tokens) -> Weight {
        Weight(tokens.0).times(1.0 / self.rate)
    }

    /// The size of a whole request: what was reported, plus an estimate of only what is new.
    pub(crate) fn total(&self, weight: Weight) -> Tokens {
        match self.anchor {
            Some(anchor) if weight >= anchor.weight => {
                anchor.reported + self.tokens(weight.saturating_sub(anchor.weight))
            }
            _ => self.tokens(weight),
        }
    }
}
