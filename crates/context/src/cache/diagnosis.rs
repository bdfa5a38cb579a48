//! Gives each cache miss a cause and a price.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::SHORT_LIFETIME;
use crate::model::charge;
use crate::state::State;
use crate::view::{Body, Entry};
use crate::{Caching, Context, Dollars, Reply, Sent, Tokens};

/// A request that read less from the cache than the one before left there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Miss {
    /// Why.
    pub cause: Cause,
    /// How much had to be sent afresh.
    pub tokens: Tokens,
    /// What that cost beyond reading it; zero if the prices are unknown.
    pub cost: Dollars,
}

/// Why a request missed the cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The entry ran out.
    Expired {
        /// The time since the request before.
        idle_seconds: u64,
    },
    /// A cut rewrote the history.
    Cut,
    /// Each model has its own cache.
    ModelChanged,
    /// A setting that is part of the cache key changed.
    SettingChanged,
    /// The log no longer gives the bytes that were sent: it was damaged or edited, or the engine has a fault.
    Differs {
        /// Where the first difference lies.
        block: String,
    },
    /// The request extended the last one in time, so the provider or a proxy lost the entry.
    Dropped,
}

impl Cause {
    /// Whether the miss was foreseen, as opposed to a break that someone should look into.
    pub fn is_planned(&self) -> bool {
        !matches!(self, Self::Differs { .. } | Self::Dropped)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expired { idle_seconds } => write!(
                f,
                "the cache expired after {} idle minutes",
                idle_seconds / 60
            ),
            Self::Cut => f.write_str("a planned cut"),
            Self::ModelChanged => f.write_str("the model changed"),
            Self::SettingChanged => f.write_str("a request setting changed"),
            Self::Differs { block } => write!(f, "{block} differs from what was sent before"),
            Self::Dropped => f.write_str("the provider or a proxy dropped it"),
        }
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cost = if self.cost > Dollars(0.0) {
            format!(" ({})", self.cost)
        } else {
            String::new()
        };
        write!(
            f,
            "cache miss of {} tokens{cost}: {}",
            self.tokens, self.cause
        )
    }
}

impl Context {
    pub(crate) fn diagnose(&self, reply: &Reply) -> Option<Miss> {
        let State { cache, model, .. } = &self.0;
        let (usage, last) = (reply.usage?, cache.last?);
        let expected = last.prompt.min(usage.prompt());
        let tokens = expected - usage.read?;
        // Automatic caches store whole chunks only.
        let rounding = if model.caching == Caching::Markers {
            Tokens(64)
        } else {
            Tokens(2048)
        };
        if expected < model.min_cached || tokens <= rounding {
            return None;
        }
        let idle = reply.sent.at.since(last.at);
        let expired = match (model.caching, cache.expiry()) {
            (Caching::Markers, Some(expiry)) => expiry <= reply.sent.at,
            _ => idle >= SHORT_LIFETIME,
        };
        let cause = match cache.disturbed.clone() {
            Some(Cause::Cut) | None if expired => Cause::Expired {
                idle_seconds: idle.as_secs(),
            },
            Some(cause) => cause,
            None => Cause::Dropped,
        };
        let cost = model.prices.map_or(Dollars(0.0), |prices| {
            let prices = prices.at(usage.prompt());
            let paid = [
                (usage.written_long, prices.write_long),
                (usage.written, prices.write),
                (usage.fresh, prices.input),
            ];
            let (_, price) = paid
                .into_iter()
                .max_by_key(|(tokens, _)| *tokens)
                .unwrap_or_default();
            charge(tokens, price - prices.read)
        });
        Some(Miss {
            cause,
            tokens,
            cost,
        })
    }
}

impl State {
    /// While a log is replayed: the first place where it no longer gives the request that it says was sent.
    pub(super) fn drift(&self, sent: &Sent) -> Option<Cause> {
        if self.digest(&self.view.entries) == sent.digest {
            return None;
        }
        if let Some(earlier @ Cause::Differs { .. }) = &self.cache.disturbed {
            return Some(earlier.clone());
        }
        let added = self
            .view
            .entries
            .get(self.cache.sent_entries()..)
            .unwrap_or_default();
        let mut names: Vec<_> = added.iter().take(4).map(name).collect();
        if self.cache.last.is_none() {
            names.insert(0, "the system prompt".to_owned());
        }
        let block = if names.is_empty() {
            "a lost record".to_owned()
        } else {
            names.join(" or ")
        };
        Some(Cause::Differs { block })
    }
}

fn name(entry: &Entry) -> String {
    match &entry.body {
        Body::User { .. } => format!("user message #{}", entry.id),
        Body::Note { note, .. } => note.source.clone(),
        Body::Round(round) => match round.calls().next() {
            Some((call, _)) => format!("{} call #{} or its result", call.name, entry.id),
            None => format!("reply #{}", entry.id),
        },
    }
}
