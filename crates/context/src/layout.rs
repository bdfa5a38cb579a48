//! Lays a view out as a request, most shared first, with cache markers where they will be read.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::cache::{Lifetimes, Marker};
use crate::context::State;
use crate::tokens::weigh;
use crate::view::{Entry, View, weigh_tool};
use crate::{Context, Kind, Model, Note, Sent, Timestamp, Tokens, Tool};

/// The part of a request that never changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub(crate) tools: Vec<Tool>,
    pub(crate) system: Vec<String>,
    pub(crate) weight: Tokens,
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
    pub(crate) model: &'a Model,
    pub(crate) tools: &'a [Tool],
    pub(crate) system: &'a [String],
    pub(crate) entries: Cow<'a, [Entry]>,
    /// The extra message of a fork.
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

    pub(crate) fn markers(&self) -> &[Marker] {
        &self.sent.markers
    }

    pub(crate) fn all_entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().chain(&self.question)
    }
}

impl Context {
    /// The next request. Call [`plan`](Self::plan) first, so that it fits.
    pub fn request(&self, now: Timestamp) -> Request<'_> {
        let state = &self.0;
        let lifetimes = state.lifetimes(now);
        let positions = [
            0,
            state.stable_end(),
            state.cache.last_live(now),
            state.view.entries.len(),
        ];
        state.lay_out(
            now,
            Cow::Borrowed(&state.view.entries),
            None,
            &positions,
            lifetimes,
        )
    }

    /// A side request: the conversation so far and one more message from the harness. It reads the cache and writes
    /// nothing new to it. Record its reply as an [`Aside`](crate::Aside).
    pub fn side_request(&self, now: Timestamp, question: &str) -> Request<'_> {
        self.0.fork_at(now, self.0.view.entries.len(), question)
    }

    /// The last request again, to renew its cache entries. Send it with no room for output.
    pub fn renewal_request(&self, now: Timestamp) -> Request<'_> {
        let state = &self.0;
        let sent = &state.view.entries[..state.cache.sent_entries().min(state.view.entries.len())];
        let positions = [0, state.stable_end(), sent.len()];
        state.lay_out(
            now,
            Cow::Borrowed(sent),
            None,
            &positions,
            state.cache.lifetimes,
        )
    }
}

impl State {
    /// Where the next cut is expected to start. Before the first, it is where the project's shared prefix ends.
    pub(crate) fn stable_end(&self) -> usize {
        let View {
            entries,
            preamble_end,
            archive_end,
            ..
        } = &self.view;
        let is_facts = |entry: &Entry| entry.as_note().is_some_and(|note| note.kind == Kind::Facts);
        if archive_end > preamble_end {
            *archive_end
        } else {
            entries[..*preamble_end]
                .iter()
                .position(is_facts)
                .unwrap_or(*preamble_end)
        }
    }

    pub(crate) fn fork_at(&self, now: Timestamp, end: usize, question: &str) -> Request<'_> {
        let positions = [
            0,
            self.stable_end().min(end),
            self.cache.last_live(now).min(end),
        ];
        self.lay_out(
            now,
            Cow::Borrowed(&self.view.entries[..end]),
            Some(question),
            &positions,
            self.cache.lifetimes,
        )
    }

    /// A fork of a shrunken copy of the view, for when the real one is cold or too large.
    pub(crate) fn fork_of(
        &self,
        now: Timestamp,
        entries: Vec<Entry>,
        question: &str,
    ) -> Request<'_> {
        self.lay_out(
            now,
            Cow::Owned(entries),
            Some(question),
            &[0],
            self.cache.lifetimes,
        )
    }

    fn lay_out<'a>(
        &'a self,
        now: Timestamp,
        entries: Cow<'a, [Entry]>,
        question: Option<&str>,
        positions: &[usize],
        lifetimes: Lifetimes,
    ) -> Request<'a> {
        let question =
            question.map(|text| Entry::note(self.last_id, Note::reminder("question", text)));
        let weight = self.frame_weight()
            + entries
                .iter()
                .chain(&question)
                .map(|entry| entry.weight)
                .sum();
        let estimate = self.meter.total(weight);
        let long = |after| {
            if after <= self.stable_end() {
                lifetimes.head
            } else {
                lifetimes.tail
            }
        };
        let mut markers: Vec<_> = positions
            .iter()
            .map(|&after| Marker {
                after,
                long: long(after),
            })
            .collect();
        markers.sort_by_key(|marker| marker.after);
        markers.dedup();
        let window = self.window();
        // Enough for long thinking and a large file, without inviting a runaway reply.
        let most = self.model.max_output.min(Tokens(64_000));
        let (tools, system) = self
            .frame
            .as_ref()
            .map_or((&[][..], &[][..]), |frame| (&frame.tools, &frame.system));
        let sent = Sent {
            at: now,
            estimate,
            calibrated: self.meter.is_anchored(),
            predicted_read: self.predict_read(now, &markers),
            entries: entries.len(),
            digest: self.digest(&entries),
            markers,
        };
        let room = window - estimate - window.times(0.03);
        // Some servers count the allowance against the window, so beyond the reserve it yields to error in the estimate.
        let safe = (room - estimate.times(0.15)).max(crate::budgets::reply_reserve(window));
        let max_output = most.min(room).min(safe).max(Tokens(1));
        Request {
            model: &self.model,
            tools,
            system,
            entries,
            question,
            max_output,
            sent,
        }
    }

    /// Chains digests that were computed on entry, so no content is hashed twice.
    pub(crate) fn digest(&self, entries: &[Entry]) -> String {
        let seed = self.frame.as_ref().map_or(0, |frame| frame.digest);
        format!(
            "{:016x}",
            entries.iter().fold(seed, |seed, e| xxh3_64_with_seed(
                &e.digest.to_le_bytes(),
                seed
            ))
        )
    }
}
