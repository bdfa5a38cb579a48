//! A model of the provider's prompt cache: which prefixes it holds, and until when.

mod diagnosis;
mod lifetime;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use diagnosis::{Cause, Miss};
pub(crate) use lifetime::Lifetimes;

use crate::context::State;
use crate::{Caching, Context, Reply, Timestamp, Tokens};

pub(crate) const SHORT_LIFETIME: Duration = Duration::from_secs(300);
pub(crate) const LONG_LIFETIME: Duration = Duration::from_secs(3600);
/// How many blocks back from a marker the provider looks for an entry.
const LOOK_BACK_BLOCKS: usize = 20;

/// What the engine knew and expected when it built a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sent {
    /// When it was built. Cache lifetimes run from here.
    pub at: Timestamp,
    /// The expected size of the prompt.
    pub estimate: Tokens,
    /// Whether the estimate rests on a count reported for an earlier part of the same prompt.
    pub calibrated: bool,
    /// How much of the prompt was expected to come from the cache.
    pub predicted_read: Tokens,
    pub(crate) entries: usize,
    pub(crate) digest: String,
    pub(crate) markers: Vec<Marker>,
}

/// A cache marker after the first `after` entries; 0 is after the shared system prompt.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Marker {
    pub(crate) after: usize,
    pub(crate) long: bool,
}

/// A prefix that the provider should be holding.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Point {
    after: usize,
    used: Timestamp,
    lifetime: Duration,
}

impl Point {
    fn expires(&self) -> Timestamp {
        self.used + self.lifetime
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cache {
    /// In order of position.
    points: Vec<Point>,
    /// The last request of the conversation.
    last: Option<Previous>,
    /// Why the next request will not extend the last one.
    disturbed: Option<Cause>,
    pub(crate) lifetimes: Lifetimes,
    /// Pauses that the long lifetime would have bridged and the short one would not.
    bridgeable_pauses: u64,
    /// Renewals since the last request of the conversation.
    renewals: u32,
    /// An automatic cache that has lost entries sooner than it should.
    short_lived: bool,
    /// Tokens appended between requests, summed.
    pub(crate) growth: Tokens,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Previous {
    at: Timestamp,
    /// How many of its entries the view still starts with.
    entries: usize,
    prompt: Tokens,
}

impl Cache {
    pub(crate) fn sent_entries(&self) -> usize {
        self.last.map_or(0, |last| last.entries)
    }

    /// The position of the longest prefix still held.
    pub(crate) fn last_live(&self, now: Timestamp) -> usize {
        self.points
            .iter()
            .rfind(|point| point.expires() > now)
            .map_or(0, |point| point.after)
    }

    /// When the entry for the last request runs out.
    fn expiry(&self) -> Option<Timestamp> {
        self.points
            .last()
            .filter(|point| point.after >= self.sent_entries())
            .map(Point::expires)
    }

    pub(crate) fn lose_all(&mut self, cause: Cause) {
        (self.points, self.short_lived) = (Vec::new(), false);
        self.lose_after(0, cause, Caching::Markers);
    }

    pub(crate) fn lose_after(&mut self, intact: usize, cause: Cause, caching: Caching) {
        let newest = self.points.last().copied();
        self.points.retain(|point| point.after <= intact);
        if let Some(newest) =
            newest.filter(|newest| caching != Caching::Markers && newest.after > intact)
        {
            self.points.push(Point {
                after: intact,
                ..newest
            });
        }
        if let Some(last) = &mut self.last {
            last.entries = last.entries.min(intact);
            self.disturbed.get_or_insert(cause);
        }
    }

    /// An aside renews the entries that it reads.
    pub(crate) fn renew(&mut self, sent: &Sent) {
        self.renewals = self.renewals.saturating_add(1);
        for point in &mut self.points {
            if point.expires() > sent.at
                && sent
                    .markers
                    .iter()
                    .any(|marker| marker.after == point.after)
            {
                point.used = sent.at;
            }
        }
    }
}

impl Context {
    /// When the cache entry for the conversation so far runs out. `None` if there is none.
    pub fn cache_expiry(&self) -> Option<Timestamp> {
        self.0.cache.expiry()
    }
}

impl State {
    pub(crate) fn is_warm(&self, now: Timestamp) -> bool {
        self.cache.expiry().is_some_and(|expiry| expiry > now)
    }

    /// The tokens in the longest held prefix that ends within the first `intact` entries.
    pub(crate) fn cached_within(&self, now: Timestamp, intact: usize) -> Tokens {
        let live = || {
            self.cache
                .points
                .iter()
                .filter(|point| point.expires() > now)
                .map(|point| point.after)
        };
        let reached = match self.model.caching {
            Caching::Markers => live().rfind(|&after| after <= intact),
            Caching::Automatic { .. } => live().next_back().map(|after| after.min(intact)),
        };
        reached.map_or(Tokens(0), |after| self.cacheable(after))
    }

    pub(crate) fn predict_read(&self, now: Timestamp, markers: &[Marker]) -> Tokens {
        let entries = &self.view.entries;
        let reachable = |point: &&Point| {
            let blocks = |end| {
                entries
                    .get(point.after..end)
                    .map(|run| run.iter().flat_map(|e| e.blocks()))
            };
            markers.iter().any(|m| {
                blocks(m.after).is_some_and(|mut run| run.nth(LOOK_BACK_BLOCKS - 1).is_none())
            })
        };
        let hit = self
            .cache
            .points
            .iter()
            .filter(|point| point.expires() > now)
            .rfind(reachable);
        hit.map_or(Tokens(0), |point| self.cacheable(point.after))
    }

    fn cacheable(&self, entries: usize) -> Tokens {
        let tokens = self
            .meter
            .total(self.frame_weight() + self.view.weight_before(entries));
        if tokens < self.model.min_cached {
            Tokens(0)
        } else {
            tokens
        }
    }

    /// Updates the model with a request of the conversation, before its reply joins the view.
    pub(crate) fn note_request(&mut self, reply: &Reply) {
        let Reply {
            sent, usage, miss, ..
        } = reply;
        let drift = self.drift(sent);
        let prompt = usage.map_or(sent.estimate, |usage| usage.prompt());
        let cache = &mut self.cache;
        if let Some(last) = cache.last {
            let pause = sent.at.since(last.at);
            cache.bridgeable_pauses += u64::from(pause > SHORT_LIFETIME && pause < LONG_LIFETIME);
            cache.growth += prompt - last.prompt;
        }
        cache.short_lived |= miss
            .as_ref()
            .is_some_and(|miss| matches!(miss.cause, Cause::Expired { .. }));
        cache.points.retain(|point| point.expires() > sent.at);
        let end = self.view.entries.len();
        for marker in sent.markers.iter().filter(|marker| marker.after <= end) {
            let lifetime = match self.model.caching {
                Caching::Markers if marker.long => LONG_LIFETIME,
                Caching::Automatic { seconds } if !cache.short_lived => {
                    Duration::from_secs(seconds)
                }
                _ => SHORT_LIFETIME,
            };
            match cache
                .points
                .binary_search_by_key(&marker.after, |point| point.after)
            {
                // Reading an entry renews it for the lifetime that was paid for, whatever the marker asks.
                Ok(index) => cache.points[index].used = sent.at,
                Err(index) => cache.points.insert(
                    index,
                    Point {
                        after: marker.after,
                        used: sent.at,
                        lifetime,
                    },
                ),
            }
        }
        let long = |marker: Option<&Marker>| marker.is_some_and(|marker| marker.long);
        cache.lifetimes = Lifetimes {
            head: long(sent.markers.first()),
            tail: long(sent.markers.last()),
        };
        cache.last = Some(Previous {
            at: sent.at,
            entries: end,
            prompt,
        });
        (cache.renewals, cache.disturbed) = (0, drift);
    }
}
