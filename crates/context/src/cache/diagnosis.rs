//! Gives each cache miss a cause and a price.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CacheExpectation;
use crate::state::State;
use crate::view::{Body, Entry};
use crate::{Dollars, Reply, Sent, Tokens};

/// Entries to name when the log and a request differ. More would not fit in a one-line warning.
const MOST_SUSPECTS: usize = 4;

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
    /// The log no longer gives the bytes that were sent: it was damaged or edited, or the engine
    /// has a fault.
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

/// The miss that `reply` shows, before it is recorded.
pub(crate) fn diagnose(state: &State, reply: &Reply) -> Option<Miss> {
    let cache = &state.cache;
    let last = cache.last?;
    let idle = reply.sent.at.since(last.at);
    let mut expectation = CacheExpectation::new(&state.model, last.prompt, idle);
    // Renewals, and the long lifetime, put the expiry off.
    if let Some(expiry) = cache.expiry() {
        expectation = expectation.with_lifetime(expiry.since(last.at));
    }
    if let Some(cause) = &cache.disturbed {
        expectation = expectation.with_disturbance(cause.clone());
    }
    expectation.miss(&reply.usage?)
}

/// While a log is replayed: the first place where it fails to give the request that it says was
/// sent.
pub(super) fn drift(state: &State, sent: &Sent) -> Option<Cause> {
    let cache = &state.cache;
    let entries = &state.view.entries;
    if state.digest(entries) == sent.digest {
        return None;
    }
    if let Some(earlier @ Cause::Differs { .. }) = &cache.disturbed {
        return Some(earlier.clone());
    }
    // The request before this one matched, so the difference is in what was added since.
    let added = entries.get(cache.sent_entries()..).unwrap_or_default();
    let mut suspects = Vec::new();
    if cache.last.is_none() {
        suspects.push("the system prompt".to_owned());
    }
    suspects.extend(added.iter().take(MOST_SUSPECTS).map(name));
    let block = if suspects.is_empty() {
        "a lost record".to_owned()
    } else {
        suspects.join(" or ")
    };
    Some(Cause::Differs { block })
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
