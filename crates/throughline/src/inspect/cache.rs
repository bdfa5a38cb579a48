//! What each call should have read from the prompt cache, and why it did not.

use serde::Serialize;
use throughline_context::{
    CacheExpectation, Caching, Cause, Dollars, Model, Timestamp, Tokens, Usage,
};

use super::labels::label;
use super::log::Response;

#[derive(Clone, Debug, Serialize)]
pub struct PricedMiss {
    /// Read short of what the call before had left in the cache.
    pub tokens: Tokens,
    /// Paid beyond the price of reading them.
    pub cost_usd: Option<Dollars>,
    pub cause: MissCause,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MissCause {
    ModelChanged,
    Expired,
    Cut,
    Rewound,
    SettingChanged,
    Differs,
    Dropped,
    Unknown,
}

/// What a call did to the window of the call before.
#[derive(Clone, Copy, PartialEq)]
pub enum WindowChange {
    Extended,
    Cut,
    Rewound,
}

/// Follows one thread's calls.
#[derive(Default)]
pub struct Watch<'a> {
    last: Option<Billed<'a>>,
    /// Whether the latest write to the cache was for an hour.
    is_long_lived: bool,
    /// What calls without usage did to the window since the last call that had some. The cache
    /// shows it only at the next one.
    unseen_rewrite: Option<UnseenRewrite>,
}

#[derive(Clone, Copy)]
struct UnseenRewrite {
    change: WindowChange,
    shared: Tokens,
}

/// A call whose usage is known.
#[derive(Clone, Copy)]
struct Billed<'a> {
    at: Timestamp,
    response: &'a Response,
    usage: Usage,
}

impl<'a> Watch<'a> {
    /// The read predicted for a call without looking at its own, and its miss. `shared` is how much
    /// of the window before it still starts with.
    pub fn observe(
        &mut self,
        at: Timestamp,
        response: &'a Response,
        mut change: WindowChange,
        mut shared: Tokens,
    ) -> (Option<Tokens>, Option<PricedMiss>) {
        if let Some(unseen) = self.unseen_rewrite.take() {
            shared = shared.min(unseen.shared);
            if change != WindowChange::Cut {
                change = unseen.change;
            }
        }
        let Some(usage) = response.usage else {
            if change != WindowChange::Extended {
                self.unseen_rewrite = Some(UnseenRewrite { change, shared });
            }
            return (None, None);
        };
        let call = Billed {
            at,
            response,
            usage,
        };
        let expectation = self.expectation(call, change);
        self.last = Some(call);
        if usage.written + usage.written_long > Tokens(0) {
            self.is_long_lived = usage.written_long > usage.written;
        }
        let Some(expectation) = expectation.filter(|_| usage.read.is_some()) else {
            return (None, None);
        };

        // The engine's own log holds its verdict, which rests on the bytes that were sent.
        if let Some((predicted, miss)) = &response.verdict {
            let miss = miss
                .as_ref()
                .map(|miss| call.miss(miss.tokens, named(&miss.cause)));
            return (Some(*predicted), miss);
        }
        let mut predicted = expectation.predicted_read(usage.prompt());
        if change != WindowChange::Extended {
            predicted = predicted.min(shared);
        }
        let miss = expectation.miss(&usage);
        let miss = miss.map(|miss| {
            call.miss(
                miss.tokens,
                named_in_foreign_log(&miss.cause, change, usage),
            )
        });
        (Some(predicted), miss)
    }

    /// `None` for the first call.
    fn expectation(&self, call: Billed<'a>, change: WindowChange) -> Option<CacheExpectation<'a>> {
        let last = self.last?;
        let model = &*call.response.model;
        let held = match model.caching {
            Caching::Automatic { .. } => last.usage.prompt(),
            // What came after the last marker was not stored.
            _ => last.usage.prompt() - last.usage.fresh,
        };
        let mut expectation = CacheExpectation::new(model, held, call.at.since(last.at));
        if self.is_long_lived {
            expectation = expectation.with_long_lifetime();
        }
        let disturbance = if last.response.model.id != model.id {
            Cause::ModelChanged
        } else if change != WindowChange::Extended {
            Cause::Cut
        } else if last.response.settings != call.response.settings {
            Cause::SettingChanged
        } else {
            return Some(expectation);
        };
        Some(expectation.with_disturbance(disturbance))
    }
}

impl Billed<'_> {
    /// It is priced at the same rates as the rest of the report, so that the figures add up.
    fn miss(&self, tokens: Tokens, (cause, detail): (MissCause, String)) -> PricedMiss {
        let rates = Rates::new(&self.response.model, self.usage);
        PricedMiss {
            tokens,
            cost_usd: rates.map(|rates| Dollars((rates.rest - rates.read) * amount(tokens))),
            cause,
            detail,
        }
    }
}

/// Another agent's log does not show the bytes that were sent, so it supports weaker claims.
fn named_in_foreign_log(cause: &Cause, change: WindowChange, usage: Usage) -> (MissCause, String) {
    let (name, detail) = match cause {
        Cause::Cut if change == WindowChange::Rewound => (
            MissCause::Rewound,
            "the conversation went back to an earlier message",
        ),
        Cause::Cut => (MissCause::Cut, "a compaction rewrote the history"),
        Cause::SettingChanged => (
            MissCause::SettingChanged,
            "the thinking level or the agent's version changed",
        ),
        Cause::Dropped if usage.read == Some(Tokens(0)) => (
            MissCause::Unknown,
            "unknown: likely the tools or the system prompt changed, or the provider dropped it",
        ),
        Cause::Dropped => (
            MissCause::Unknown,
            "unknown: likely the agent changed earlier text without logging it",
        ),
        _ => return named(cause),
    };
    (name, detail.to_owned())
}

/// A cause as the report names it, and its description.
fn named(cause: &Cause) -> (MissCause, String) {
    let name = match cause {
        Cause::Expired { .. } => MissCause::Expired,
        Cause::Cut => MissCause::Cut,
        Cause::ModelChanged => MissCause::ModelChanged,
        Cause::SettingChanged => MissCause::SettingChanged,
        Cause::Differs { .. } => MissCause::Differs,
        Cause::Dropped => MissCause::Dropped,
        _ => MissCause::Unknown,
    };
    (name, label(&cause.to_string()))
}

/// The usage of a call that reads `read` of its prompt and writes the rest, `long` of it for an
/// hour.
pub fn usage_with(prompt: Tokens, read: Tokens, long: Tokens, output: Tokens) -> Usage {
    let unread = prompt - read;
    Usage::new(Tokens(0), Some(read.min(prompt)), unread - long, output)
        .with_written_long(long.min(unread))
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
        let prices = model.prices?;
        let prompt = usage.prompt();
        let cached = usage.read.unwrap_or_default();
        // Pricing the whole prompt as a read gives the rate with any surcharge on it.
        let all_read = prices.cost(&usage_with(prompt, prompt, Tokens(0), Tokens(0)));
        let read = all_read.0 / amount(prompt).max(1.0);
        let paid_for_rest = prices.cost(&usage).0 - read * amount(cached);
        let rest = paid_for_rest / amount(prompt - cached).max(1.0);
        Some(Self { read, rest })
    }
}

fn amount(tokens: Tokens) -> f64 {
    tokens.0 as f64
}
