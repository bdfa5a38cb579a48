//! Builds a request from the context's entries. What changes least comes first (tools, system
//! prompt, entries), and cache markers go where later requests will read them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::cache::{self, Lifetimes, Marker};
use crate::state::State;
use crate::view::{Entry, weigh_tool};
use crate::weight::{Weight, weigh};
use crate::{Model, Note, Sent, Timestamp, Tokens, Tool, window};

/// The position of the marker after the shared system prompt, which comes before every entry.
const SYSTEM_END: usize = 0;

/// The part of a request that never changes: the tools and the system prompt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub(crate) tools: Vec<Tool>,
    pub(crate) system: Vec<String>,
    pub(crate) weight: Weight,
    pub(crate) digest: u64,
}

impl Frame {
    pub(crate) fn new(mut tools: Vec<Tool>, mut system: Vec<String>) -> Self {
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools.dedup_by(|a, b| a.name == b.name);
        system.retain(|text| !text.trim().is_empty());
        let weight = tools
            .iter()
            .map(weigh_tool)
            .chain(system.iter().map(|text| weigh(text)))
            .sum();
        let digest = xxh3_64(&serde_json::to_vec(&(&tools, &system)).unwrap_or_default());
        Self {
            tools,
            system,
            weight,
            digest,
        }
    }
}

/// A request ready for any wire format.
#[derive(Clone, Debug)]
pub struct Request<'a> {
    pub(crate) model: Cow<'a, Model>,
    pub(crate) tools: Cow<'a, [Tool]>,
    pub(crate) system: Cow<'a, [String]>,
    pub(crate) entries: Cow<'a, [Entry]>,
    /// The last message of an aside, which is no part of the conversation.
    pub(crate) question: Option<Entry>,
    pub(crate) max_output: Tokens,
    sent: Sent,
}

impl Request<'_> {
    /// What to put in the [`Reply`](crate::Reply), so that the engine can check its predictions.
    pub fn sent(&self) -> Sent {
        self.sent.clone()
    }

    /// The longest reply that fits.
    pub fn max_output(&self) -> Tokens {
        self.max_output
    }

    /// A copy that does not borrow the context, to send while the context is in use.
    pub fn into_owned(self) -> Request<'static> {
        Request {
            model: Cow::Owned(self.model.into_owned()),
            tools: Cow::Owned(self.tools.into_owned()),
            system: Cow::Owned(self.system.into_owned()),
            entries: Cow::Owned(self.entries.into_owned()),
            question: self.question,
            max_output: self.max_output,
            sent: self.sent,
        }
    }

    pub(crate) fn markers(&self) -> &[Marker] {
        &self.sent.markers
    }

    pub(crate) fn all_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().chain(&self.question)
    }
}

/// The next request of the conversation, with the four markers that a provider allows.
pub(crate) fn next(state: &State, now: Timestamp) -> Request<'_> {
    let entries = &state.view.entries;
    // What the next cut will leave as it is.
    let stable_end = state.view.stable_end();
    // What this request reads. A marker looks back only 20 blocks, so the new end may not find it.
    let previous_end = state.cache.last_live(now);
    // What the next request will read.
    let new_end = entries.len();
    let positions = [SYSTEM_END, stable_end, previous_end, new_end];
    let markers = markers(state, &positions, cache::lifetimes(state, now));
    lay_out(state, now, Cow::Borrowed(entries), None, markers)
}

/// The last request again, to renew its cache entries.
pub(crate) fn renewal(state: &State, now: Timestamp) -> Request<'_> {
    let entries = &state.view.entries;
    let sent = &entries[..state.cache.sent_entries().min(entries.len())];
    let positions = [SYSTEM_END, state.view.stable_end(), sent.len()];
    let markers = markers(state, &positions, state.cache.lifetimes);
    lay_out(state, now, Cow::Borrowed(sent), None, markers)
}

/// The first `end` entries and a question. It marks only what is cached already.
pub(crate) fn side<'a>(
    state: &'a State,
    now: Timestamp,
    end: usize,
    question: &str,
) -> Request<'a> {
    let stable_end = state.view.stable_end().min(end);
    let previous_end = state.cache.last_live(now).min(end);
    let positions = [SYSTEM_END, stable_end, previous_end];
    let markers = markers(state, &positions, state.cache.lifetimes);
    let entries = Cow::Borrowed(&state.view.entries[..end]);
    lay_out(state, now, entries, Some(question), markers)
}

/// A question after a shrunken copy of the view, for when the real one is cold or too large.
pub(crate) fn uncached_side<'a>(
    state: &'a State,
    now: Timestamp,
    entries: Vec<Entry>,
    question: &str,
) -> Request<'a> {
    let markers = markers(state, &[SYSTEM_END], state.cache.lifetimes);
    lay_out(state, now, Cow::Owned(entries), Some(question), markers)
}

fn markers(state: &State, positions: &[usize], lifetimes: Lifetimes) -> Vec<Marker> {
    let stable_end = state.view.stable_end();
    let mut markers = Vec::new();
    for &after in positions {
        let long = if after <= stable_end {
            lifetimes.head
        } else {
            lifetimes.tail
        };
        markers.push(Marker { after, long });
    }
    markers.sort_by_key(|marker| marker.after);
    markers.dedup();
    markers
}

fn lay_out<'a>(
    state: &'a State,
    now: Timestamp,
    entries: Cow<'a, [Entry]>,
    question: Option<&str>,
    markers: Vec<Marker>,
) -> Request<'a> {
    let question = question.map(|text| Note::reminder("question", text));
    let question = question.map(|note| Entry::note(state.last_id, note));
    let weights = entries.iter().chain(&question).map(|entry| entry.weight);
    let estimate = state.meter.total(state.frame_weight() + weights.sum());
    let sent = Sent {
        at: now,
        estimate,
        calibrated: state.meter.is_anchored(),
        predicted_read: cache::predict_read(state, now, &markers),
        entries: entries.len(),
        digest: state.digest(&entries),
        markers,
    };
    let frame = state.frame.as_ref();
    Request {
        model: Cow::Borrowed(&state.model),
        tools: Cow::Borrowed(frame.map_or(&[], |frame| &frame.tools)),
        system: Cow::Borrowed(frame.map_or(&[], |frame| &frame.system)),
        entries,
        question,
        max_output: window::max_output(state.window(), estimate, state.model.max_output),
        sent,
    }
}
