//! A model of the provider's prompt cache: which prefixes it holds, and until when.

mod diagnosis;
mod expectation;
mod lifetime;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use diagnosis::diagnose;
pub use diagnosis::{Cause, Miss};
pub use expectation::CacheExpectation;
pub(crate) use lifetime::{Lifetimes, lifetimes, renewal_due};

use crate::state::State;
use crate::{Caching, Model, Reply, Timestamp, Tokens};

pub(crate) const SHORT_LIFETIME: Duration = Duration::from_secs(300);
pub(crate) const LONG_LIFETIME: Duration = Duration::from_secs(3600);
/// How many blocks back from a marker the provider looks for an entry.
const LOOK_BACK_BLOCKS: usize = 20;
/// Even the smallest step adds a call and a result, whatever a young conversation has shown so far.
const LEAST_GROWTH_PER_STEP: f64 = 100.0;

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

impl Sent {
    /// Whether the start of the prompt, which cuts leave alone, was marked for the long lifetime.
    pub fn has_long_lived_start(&self) -> bool {
        self.markers.first().is_some_and(|marker| marker.long)
    }

    /// Whether the whole prompt was marked for the long lifetime.
    pub fn is_all_long_lived(&self) -> bool {
        self.markers.last().is_some_and(|marker| marker.long)
    }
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
    growth: Tokens,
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

    /// The size of the last prompt that the provider took.
    pub(crate) fn last_prompt(&self) -> Option<Tokens> {
        self.last.map(|last| last.prompt)
    }

    /// The position of the longest prefix still held.
    pub(crate) fn last_live(&self, now: Timestamp) -> usize {
        self.held(now).next_back().unwrap_or(0)
    }

    /// When the entry for the last request runs out.
    pub(crate) fn expiry(&self) -> Option<Timestamp> {
        self.points
            .last()
            .filter(|point| point.after >= self.sent_entries())
            .map(Point::expires)
    }

    pub(crate) fn lose_all(&mut self, cause: Cause) {
        self.points.clear();
        self.short_lived = false;
        self.disturb(0, cause);
    }

    /// Forgets the prefixes longer than `intact` entries. A cache of every prefix still holds what
    /// they share with the new prompt.
    pub(crate) fn lose_after(&mut self, intact: usize, cause: Cause, model: &Model) {
        let newest = self.points.last().copied();
        self.points.retain(|point| point.after <= intact);
        if let Some(newest) = newest
            && newest.after > intact
            && model.caches_every_prefix()
        {
            self.points.push(Point {
                after: intact,
                ..newest
            });
        }
        self.disturb(intact, cause);
    }

    fn disturb(&mut self, intact: usize, cause: Cause) {
        if let Some(last) = &mut self.last {
            last.entries = last.entries.min(intact);
            self.disturbed.get_or_insert(cause);
        }
    }

    /// An aside renews the entries that it reads.
    pub(crate) fn renew(&mut self, sent: &Sent) {
        if sent.markers.is_empty() {
            return;
        }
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

    pub(crate) fn is_warm(&self, now: Timestamp) -> bool {
        self.expiry().is_some_and(|expiry| expiry > now)
    }

    /// The tokens that a step adds to the prompt, on average over `steps`.
    pub(crate) fn growth_per_step(&self, steps: u64) -> f64 {
        (self.growth.0 as f64 / steps.max(1) as f64).max(LEAST_GROWTH_PER_STEP)
    }

    /// The positions of the prefixes still held, shortest first.
    fn held(&self, now: Timestamp) -> impl DoubleEndedIterator<Item = usize> {
        let live = self.points.iter().filter(move |p| p.expires() > now);
        live.map(|point| point.after)
    }

    /// Takes in a request of the conversation that held `entries` entries.
    fn observe(&mut self, reply: &Reply, entries: usize, caching: Caching) {
        let sent = &reply.sent;
        let prompt = reply.usage.map_or(sent.estimate, |usage| usage.prompt());
        if let Some(last) = self.last {
            let pause = sent.at.since(last.at);
            if pause > SHORT_LIFETIME && pause < LONG_LIFETIME {
                self.bridgeable_pauses += 1;
            }
            self.growth += prompt - last.prompt;
        }
        if let Some(miss) = &reply.miss
            && matches!(miss.cause, Cause::Expired { .. })
        {
            self.short_lived = true;
        }
        self.points.retain(|point| point.expires() > sent.at);
        for marker in sent.markers.iter().filter(|m| m.after <= entries) {
            self.hold(*marker, sent.at, caching);
        }
        self.lifetimes = Lifetimes {
            head: sent.markers.first().is_some_and(|marker| marker.long),
            tail: sent.markers.last().is_some_and(|marker| marker.long),
        };
        self.last = Some(Previous {
            at: sent.at,
            entries,
            prompt,
        });
        self.renewals = 0;
    }

    fn hold(&mut self, marker: Marker, now: Timestamp, caching: Caching) {
        let lifetime = match caching {
            Caching::Markers if marker.long => LONG_LIFETIME,
            Caching::Automatic { seconds } if !self.short_lived => Duration::from_secs(seconds),
            _ => SHORT_LIFETIME,
        };
        let point = Point {
            after: marker.after,
            used: now,
            lifetime,
        };
        match self.points.binary_search_by_key(&point.after, |p| p.after) {
            // Reading an entry renews it for the lifetime that was paid for, whatever the marker
            // asks.
            Ok(index) => self.points[index].used = now,
            Err(index) => self.points.insert(index, point),
        }
    }
}

/// Updates the model with a request of the conversation, before its reply joins the view.
pub(crate) fn note_request(state: &mut State, reply: &Reply) {
    state.cache.disturbed = diagnosis::drift(state, &reply.sent);
    let entries = state.view.entries.len();
    state.cache.observe(reply, entries, state.model.caching);
}

/// The tokens in the longest held prefix that ends within the first `intact` entries.
pub(crate) fn held_within(state: &State, now: Timestamp, intact: usize) -> Tokens {
    let mut held = state.cache.held(now);
    let reached = if state.model.caches_every_prefix() {
        held.next_back().map(|after| after.min(intact))
    } else {
        held.rfind(|&after| after <= intact)
    };
    reached.map_or(Tokens(0), |after| cacheable(state, after))
}

/// How much a request with these markers should read from the cache.
pub(crate) fn predict_read(state: &State, now: Timestamp, markers: &[Marker]) -> Tokens {
    let looks_back_to = |marker: &Marker, after: usize| {
        let Some(between) = state.view.entries.get(after..marker.after) else {
            return false;
        };
        let blocks = between.iter().flat_map(|entry| entry.blocks());
        blocks.take(LOOK_BACK_BLOCKS).count() < LOOK_BACK_BLOCKS
    };
    let mut held = state.cache.held(now);
    let hit = held.rfind(|&after| markers.iter().any(|marker| looks_back_to(marker, after)));
    hit.map_or(Tokens(0), |after| cacheable(state, after))
}

/// The tokens in the first `entries` entries, or none if the provider would not cache so few.
fn cacheable(state: &State, entries: usize) -> Tokens {
    let weight = state.frame_weight() + state.view.weight_before(entries);
    let tokens = state.meter.total(weight);
    if tokens < state.model.min_cached {
        Tokens(0)
    } else {
        tokens
    }
}
