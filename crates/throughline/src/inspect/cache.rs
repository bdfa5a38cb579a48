//! What each call should have read from the prompt cache, and why it did not.

use std::time::Duration;

use serde::Serialize;
use throughline_context::{Caching, Cause, Dollars, Model, Timestamp, Tokens, Usage};

use super::log::{Response, label};

const SHORT_LIFETIME: Duration = Duration::from_secs(300);
const LONG_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Serialize)]
pub struct Miss {
    /// Read short of what the call before had left in the cache.
    pub tokens: Tokens,
    /// Paid beyond the price of reading them.
    pub cost_usd: Option<Dollars>,
    pub cause: &'static str,
    pub detail: String,
}

/// What a call did to the window of the call before.
#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Extended,
    Cut,
    Rewound,
}

/// Follows one thread's calls.
#[derive(Default)]
pub struct Watch<'a> {
    last: Option<(Timestamp, &'a Response, Usage)>,
    /// Whether the latest write to the cache was for an hour.
    long: bool,
}

impl<'a> Watch<'a> {
    /// The read predicted for a call without looking at its own, and its miss. `shared` is how much of the window
    /// before it still starts with.
    pub fn observe(
        &mut self,
        at: Timestamp,
        response: &'a Response,
        change: Change,
        shared: Tokens,
    ) -> (Option<Tokens>, Option<Miss>) {
        let Some(usage) = response.usage else {
            return (None, None);
        };
        let (last, long) = (self.last.replace((at, response, usage)), self.long);
        if usage.written + usage.written_long > Tokens(0) {
            self.long = usage.written_long > usage.written;
        }
        let (Some((then, before, earlier)), Some(read)) = (last, usage.read) else {
            return (None, None);
        };
        let model = &*response.model;
        let priced = |tokens, (cause, detail)| {
            let cost_usd = Rates::new(model, usage)
                .map(|rates| Dollars((rates.rest - rates.read) * amount(tokens)));
            Miss {
                tokens,
                cost_usd,
                cause,
                detail,
            }
        };
        if let Some((predicted, miss)) = &response.verdict {
            return (
                Some(*predicted),
                miss.as_ref()
                    .map(|miss| priced(miss.tokens, named(&miss.cause))),
            );
        }

        // Automatic caches hold the whole prompt, in chunks; the others only what was marked.
        let (held, lifetime, rounding) = match model.caching {
            Caching::Automatic { seconds } => {
                (earlier.prompt(), Duration::from_secs(seconds), Tokens(2048))
            }
            _ => (
                earlier.prompt() - earlier.fresh,
                if long { LONG_LIFETIME } else { SHORT_LIFETIME },
                Tokens(64),
            ),
        };
        let expected = Some(held.min(usage.prompt()))
            .filter(|&held| held >= model.min_cached)
            .unwrap_or_default();
        let (idle, switched) = (at.since(then), before.model.id != model.id);
        let predicted = match change {
            _ if switched || idle >= lifetime => Tokens(0),
            Change::Extended => expected,
            Change::Cut | Change::Rewound => shared.min(expected),
        };
        // Automatic caches promise no lifetime, and may drop an entry after the short one.
        let may_have_expired = idle
            >= if model.caching == Caching::Markers {
                lifetime
            } else {
                SHORT_LIFETIME
            };
        let cause = || match change {
            _ if switched => named(&Cause::ModelChanged),
            _ if may_have_expired => named(&Cause::Expired {
                idle_seconds: idle.as_secs(),
            }),
            Change::Cut => ("cut", "a compaction rewrote the history".to_owned()),
            Change::Rewound => (
                "rewound",
                "the conversation went back to an earlier message".to_owned(),
            ),
            _ if before.settings != response.settings => (
                "setting_changed",
                "the thinking level or the agent's version changed".to_owned(),
            ),
            Change::Extended => ("unknown", "unknown".to_owned()),
        };
        (
            Some(predicted),
            (expected - read > rounding).then(|| priced(expected - read, cause())),
        )
    }
}

fn named(cause: &Cause) -> (&'static str, String) {
    let name = match cause {
        Cause::Expired { .. } => "expired",
        Cause::Cut => "cut",
        Cause::ModelChanged => "model_changed",
        Cause::SettingChanged => "setting_changed",
        Cause::Differs { .. } => "differs",
        Cause::Dropped => "dropped",
        _ => "unknown",
    };
    (name, label(&cause.to_string()))
}

/// The usage of a call that reads `read` of its prompt and writes the rest, `long` of it for an hour.
pub fn usage_with(prompt: Tokens, read: Tokens, long: Tokens, output: Tokens) -> Usage {
    let mut usage = Usage::new(
        Tokens(0),
        Some(read.min(prompt)),
        prompt - read - long,
        output,
    );
    usage.written_long = long.min(prompt - read);
    usage
}

/// What one call paid for each token of its prompt, surcharges included.
#[derive(Clone, Copy, Default)]
pub struct Rates {
    pub read: f64,
    /// The mean for the tokens that were not read from the cache.
    pub rest: f64,
}

impl Rates {
    pub fn new(model: &Model, mut usage: Usage) -> Option<Self> {
        usage.output = Tokens(0);
        let (prices, prompt, cached) = (
            model.prices?,
            usage.prompt(),
            usage.read.unwrap_or_default(),
        );
        let read = prices
            .cost(&usage_with(prompt, prompt, Tokens(0), Tokens(0)))
            .0
            / amount(prompt).max(1.0);
        Some(Self {
            read,
            rest: (prices.cost(&usage).0 - read * amount(cached))
                / amount(prompt - cached).max(1.0),
        })
    }
}

fn amount(tokens: Tokens) -> f64 {
    tokens.0 as f64
}
