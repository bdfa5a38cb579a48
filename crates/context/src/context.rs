//! The two ends of the engine: records go in, and requests come out.

use std::collections::HashSet;

use crate::layers::budget;
use crate::nesting::is_storable;
use crate::state::State;
use crate::view::Entry;
use crate::weight::weigh;
use crate::wire::call_ids;
use crate::{
    Call, Decision, Event, Id, Model, Part, Record, Reply, Request, Timestamp, Tokens, Totals,
    cache, layout,
};

/// Snapshots are a cache, so they carry no promise of compatibility: raise this with any change to
/// the state.
const SNAPSHOT_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/4");

/// The state of a conversation: everything that its log implies about the next request.
#[derive(Clone, Debug)]
pub struct Context(pub(crate) State);

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    /// An empty conversation. Record an [`Event::Setup`] and an [`Event::Model`] first.
    pub fn new() -> Self {
        Self(State::new())
    }

    /// Takes in an event, and returns the record to append to your log.
    ///
    /// An event that has no place here is ignored. [`Event::check`] says so beforehand.
    #[must_use = "a record that is not stored is missing when the conversation is resumed"]
    pub fn record(&mut self, now: Timestamp, event: Event) -> Record {
        let record = self.prepare(now, event);
        self.apply(record.clone());
        record
    }

    /// The record for an event, without applying it, so that you can store it first.
    ///
    /// Results, notes and messages are brought within their budgets, a reply's call ids are made
    /// unique, and its cache miss is diagnosed.
    #[must_use]
    pub fn prepare(&self, now: Timestamp, mut event: Event) -> Record {
        match &mut event {
            Event::User(message) => budget::cap_message(&self.0, message),
            Event::Note(note) => budget::cap_note(&self.0, note),
            Event::Result(outcome) => {
                self.budget(outcome);
            }
            Event::Reply(reply) => {
                self.tidy(reply);
                reply.miss = cache::diagnose(&self.0, reply);
            }
            _ => {}
        }
        Record {
            id: self.next_id(),
            at: now,
            event,
        }
    }

    /// Applies a record: a new one from [`prepare`](Self::prepare), or each one of a stored log in
    /// turn.
    pub fn apply(&mut self, record: Record) {
        self.0.apply(record);
    }

    /// The next request. Call [`plan`](Self::plan) first, so that it fits.
    pub fn request(&self, now: Timestamp) -> Request<'_> {
        layout::next(&self.0, now)
    }

    /// A side request: the conversation so far and one more message from the harness. It reads the
    /// cache and writes nothing new to it. Record its reply as an [`Aside`](crate::Aside).
    pub fn side_request(&self, now: Timestamp, question: &str) -> Request<'_> {
        layout::side(&self.0, now, self.0.view.entries.len(), question)
    }

    /// The last request again, to renew its cache entries. Send it with no room for output.
    pub fn renewal_request(&self, now: Timestamp) -> Request<'_> {
        layout::renewal(&self.0, now)
    }

    /// While a tool runs: when to send the [`renewal_request`](Self::renewal_request), if that
    /// pays.
    ///
    /// Renewals stop after six in a row, or sooner once they would cost more than writing the
    /// prompt again.
    pub fn renewal_due(&self) -> Option<Timestamp> {
        cache::renewal_due(&self.0)
    }

    /// When the cache entry for the conversation so far runs out. `None` if there is none.
    pub fn cache_expiry(&self) -> Option<Timestamp> {
        self.0.cache.expiry()
    }

    /// The event to record when the provider refuses the next request as too long. Then plan again.
    ///
    /// `limit` and `counted` are the window and the request's size, where the error names them.
    /// The model's own window is tried again at the user's next message, and less and less often
    /// while the refusals go on. An [`Event::Limit`] of the model's window lifts the limit at once.
    pub fn overflowed(&self, limit: Option<Tokens>, counted: Option<Tokens>) -> Event {
        let size = counted.unwrap_or_default().max(self.tokens());
        let state = &self.0;
        let fixed = state.meter.tokens(state.fixed_weight());
        let window = state
            .limit
            .after_refusal(state.model.window, size, fixed, limit);
        Event::Limit { window, counted }
    }

    /// The id that the next record will have.
    pub fn next_id(&self) -> Id {
        self.0.next_id()
    }

    /// The model in use.
    pub fn model(&self) -> &Model {
        &self.0.model
    }

    /// The model's window, or less if the provider has shown that it takes less.
    pub fn window(&self) -> Tokens {
        self.0.window()
    }

    /// The size of the next request's prompt.
    pub fn tokens(&self) -> Tokens {
        self.0.tokens()
    }

    /// How many tokens `text` would add.
    pub fn estimate(&self, text: &str) -> Tokens {
        self.0.meter.tokens(weigh(text))
    }

    /// Usage, cost and misses so far.
    pub fn totals(&self) -> &Totals {
        &self.0.totals
    }

    /// The last cut's account.
    pub fn last_decision(&self) -> Option<&Decision> {
        self.0.cuts.last.as_ref()
    }

    /// The latest value of an [`Event::Fact`].
    pub fn fact(&self, key: &str) -> Option<&str> {
        self.0.facts.get(key).map(String::as_str)
    }

    /// The calls of the last reply that have no result yet.
    pub fn pending_calls(&self) -> Vec<Call> {
        let Some(round) = self.0.view.last_round() else {
            return Vec::new();
        };
        let pending = round.calls().filter(|(_, answer)| answer.id.is_none());
        pending.map(|(call, _)| call.clone()).collect()
    }

    /// A copy for a conversation that branches off here. Its requests read this one's cache, and
    /// its bill starts at zero. A reply whose calls are still running is left out.
    #[must_use]
    pub fn fork(&self) -> Self {
        let mut fork = self.0.clone();
        fork.totals = Totals {
            steps: fork.totals.steps,
            ..Totals::default()
        };
        if !self.pending_calls().is_empty() {
            fork.view.truncate(fork.cache.sent_entries());
        }
        Self(fork)
    }

    /// The state as opaque bytes, to resume from without replaying the whole log. Keep the log:
    /// only this build of the crate is sure to read a snapshot.
    pub fn snapshot(&self) -> Vec<u8> {
        serde_json::to_vec(&(SNAPSHOT_VERSION, &self.0)).unwrap_or_default()
    }

    /// The state in a [`snapshot`](Self::snapshot), or `None` if this build cannot read it.
    pub fn from_snapshot(bytes: &[u8]) -> Option<Self> {
        let (version, state): (String, State) = serde_json::from_slice(bytes).ok()?;
        (version == SNAPSHOT_VERSION && state.view.is_sound()).then_some(Self(state))
    }

    /// Drops blank text and what is too deeply nested to be read again, and gives each call an id
    /// and a name that every provider accepts.
    fn tidy(&self, reply: &mut Reply) {
        reply.parts.retain(|part| match part {
            Part::Text(text) => !text.trim().is_empty(),
            Part::Thinking(block) => is_storable(block),
            Part::Call(_) => true,
        });
        let in_view = |id: &str| {
            let mut answers = self.0.view.live().iter().flat_map(Entry::answers);
            answers.any(|answer| answer.outcome.call == id)
        };
        let mut taken: HashSet<&str> = HashSet::new();
        for (index, part) in reply.parts.iter_mut().enumerate() {
            let Part::Call(call) = part else { continue };
            if !call_ids::is_portable(&call.id) || taken.contains(&*call.id) || in_view(&call.id) {
                call_ids::replace(call, self.next_id(), index);
            }
            if call.name.is_empty() || !call.name.chars().all(call_ids::is_allowed) {
                let name = call.name.replace(|c| !call_ids::is_allowed(c), "_");
                call.name = format!("_{name}");
            }
            if !is_storable(&call.input) {
                call.input = call.input.to_string().into();
            }
            call.opaque.retain(|_, value| is_storable(value));
            taken.insert(&call.id);
        }
    }
}
