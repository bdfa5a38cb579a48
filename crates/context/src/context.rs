//! The fold of a log.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::budgets::{self, Budgets};
use crate::cache::{Cache, Cause};
use crate::cut::Strip;
use crate::files::Files;
use crate::layout::Frame;
use crate::pins::Pins;
use crate::tokens::{Meter, weigh};
use crate::view::{Entry, View, weigh_part};
use crate::{
    Call, Cut, Decision, Dollars, Effect, Event, Id, Layer, Model, Part, Record, Reply, Setup,
    Stop, Timestamp, Tokens, Usage,
};

/// Snapshots are a cache, so they carry no promise of compatibility: raise this with any change to the state.
const SNAPSHOT_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/1");

/// The state of a conversation: everything that its log implies about the next request.
#[derive(Clone, Debug)]
pub struct Context(pub(crate) State);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) last_id: Id,
    pub(crate) model: Model,
    pub(crate) learned_window: Option<Tokens>,
    pub(crate) frame: Option<Frame>,
    pub(crate) view: View,
    pub(crate) meter: Meter,
    pub(crate) cache: Cache,
    pub(crate) pins: Pins,
    pub(crate) files: Files,
    pub(crate) facts: BTreeMap<String, String>,
    pub(crate) totals: Totals,
    /// The user's messages before this record have had their answer.
    pub(crate) answered_before: Id,
    pub(crate) cuts: CutHistory,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CutHistory {
    pub(crate) last: Option<Decision>,
    /// The record of the last fold. Live entries with this id are the notes it left.
    pub(crate) last_fold: Option<Id>,
    /// The memo accounts for reasoning recorded before this.
    pub(crate) memo_covers: Id,
    pub(crate) unrecorded: Tokens,
    pub(crate) memo_failures: u32,
    /// Summaries in a row that freed almost nothing.
    pub(crate) futile: u32,
    /// Whether the last thing that happened was a summary.
    pub(crate) just_summarised: bool,
}

/// Running sums for a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// Replies in the conversation, asides not counted.
    pub steps: u64,
    /// All reported usage, asides included.
    pub usage: Usage,
    /// What that cost.
    pub cost: Dollars,
    /// The prompts for which the provider reported cache reads.
    pub measured: Tokens,
    /// Cuts made.
    pub cuts: u64,
    /// Cache misses, planned or not.
    pub misses: u64,
    /// What they cost beyond a hit.
    pub miss_cost: Dollars,
}

impl Totals {
    /// The share of prompt tokens read from the cache. `None` if the provider never said.
    pub fn hit_rate(&self) -> Option<f64> {
        self.usage.read.map(|read| read.share_of(self.measured))
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    /// An empty conversation. Record an [`Event::Setup`] and an [`Event::Model`] first.
    pub fn new() -> Self {
        Self(State {
            last_id: Id(0),
            model: Model::new("", Tokens(200_000)),
            learned_window: None,
            frame: None,
            view: View::default(),
            meter: Meter::default(),
            cache: Cache::default(),
            pins: Pins::default(),
            files: Files::default(),
            facts: BTreeMap::new(),
            totals: Totals::default(),
            answered_before: Id(0),
            cuts: CutHistory::default(),
        })
    }

    /// Takes in an event, and returns the record to append to your log.
    pub fn record(&mut self, now: Timestamp, event: Event) -> Record {
        let record = self.prepare(now, event);
        self.apply(record.clone());
        record
    }

    /// The record for an event, without applying it, so that you can store it first.
    ///
    /// Results and messages are brought within their budgets, a reply's call ids are made unique, and its cache
    /// miss is diagnosed.
    pub fn prepare(&self, now: Timestamp, mut event: Event) -> Record {
        match &mut event {
            Event::User(message) => self.budget_message(message),
            Event::Result(outcome) => _ = self.budget(outcome),
            Event::Note(note) => self.budget_note(note),
            Event::Reply(reply) => {
                self.tidy(reply);
                reply.miss = self.diagnose(reply);
            }
            _ => {}
        }
        Record {
            id: self.next_id(),
            at: now,
            event,
        }
    }

    /// Applies a record: a new one from [`prepare`](Self::prepare), or each one of a stored log in turn.
    pub fn apply(&mut self, Record { id, event, .. }: Record) {
        let state = &mut self.0;
        state.last_id = state.last_id.max(id);
        match event {
            Event::Setup(setup) => state.set_up(id, setup),
            Event::Model(model) => state.switch(id, model),
            Event::User(message) => {
                (state.cuts.futile, state.cuts.just_summarised) = (0, false);
                state.view.push(Entry::user(id, message));
            }
            Event::Note(note) => {
                if let Some(file) = &note.file {
                    state
                        .files
                        .observe(&Effect::Read(file.clone()), state.totals.steps);
                }
                state.view.push(Entry::note(id, note));
            }
            Event::Pin(note) => state.pins.set(id, note),
            Event::Reply(reply) => state.reply(id, reply),
            Event::Result(outcome) => {
                state.pins.observe(id, &outcome);
                let effect = outcome.effect.clone();
                if state.view.answer(id, outcome) {
                    state.files.observe(&effect, state.totals.steps);
                }
            }
            Event::Aside(aside) => {
                state.bill(aside.usage);
                state.cache.renew(&aside.sent);
            }
            Event::Cut(cut) => state.cut(id, *cut),
            Event::MemoFailed { .. } => {
                state.cuts.memo_failures = state.cuts.memo_failures.saturating_add(1)
            }
            Event::Limit { window, counted } => {
                state.learned_window = Some(window);
                state
                    .meter
                    .calibrate(state.weight(), counted.unwrap_or_default());
            }
            Event::Stale { path } => state.files.known.entry(path).or_default().stale = true,
            Event::Fact { key, value } if value.is_empty() => drop(state.facts.remove(&key)),
            Event::Fact { key, value } => drop(state.facts.insert(key, value)),
        }
    }

    /// The id that the next record will have.
    pub fn next_id(&self) -> Id {
        Id(self.0.last_id.0.saturating_add(1))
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
        self.0.meter.total(self.0.weight())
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
        let calls = self
            .0
            .view
            .last_round()
            .into_iter()
            .flat_map(|round| round.calls());
        calls
            .filter(|(_, answer)| answer.id.is_none())
            .map(|(call, _)| call.clone())
            .collect()
    }

    /// A copy for a conversation that branches off here. Its requests read this one's cache, and its bill starts at
    /// zero. A reply whose calls are still running is left out.
    #[must_use]
    pub fn fork(&self) -> Self {
        let mut fork = self.0.clone();
        fork.totals = Totals {
            steps: fork.totals.steps,
            ..Totals::default()
        };
        if !self.pending_calls().is_empty() {
            fork.view
                .entries
                .truncate(fork.cache.sent_entries().max(fork.view.archive_end));
            fork.view.reweigh();
        }
        Self(fork)
    }

    /// The state as opaque bytes, to resume from without replaying the whole log. Keep the log: only this build of
    /// the crate is sure to read a snapshot.
    pub fn snapshot(&self) -> Vec<u8> {
        serde_json::to_vec(&(SNAPSHOT_VERSION, &self.0)).unwrap_or_default()
    }

    /// The state in a [`snapshot`](Self::snapshot), or `None` if this build cannot read it.
    pub fn from_snapshot(bytes: &[u8]) -> Option<Self> {
        let (version, state): (String, State) = serde_json::from_slice(bytes).ok()?;
        let View {
            entries,
            preamble_end,
            archive_end,
            ..
        } = &state.view;
        let sound = preamble_end <= archive_end && *archive_end <= entries.len();
        (version == SNAPSHOT_VERSION && sound).then_some(Self(state))
    }

    /// Drops blank text and gives each call an id that every provider accepts.
    fn tidy(&self, reply: &mut Reply) {
        reply
            .parts
            .retain(|part| !matches!(part, Part::Text(text) if text.trim().is_empty()));
        let in_view = |id: &str| {
            self.0
                .view
                .live()
                .iter()
                .flat_map(Entry::answers)
                .any(|a| a.outcome.call == id)
        };
        let mut taken: HashSet<&str> = HashSet::new();
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        for (index, part) in reply.parts.iter_mut().enumerate() {
            let Part::Call(call) = part else { continue };
            let is_valid = (1..=64).contains(&call.id.len()) && call.id.chars().all(is_name);
            if !is_valid || taken.contains(&*call.id) || in_view(&call.id) {
                call.id = format!("call_r{}_{index}", self.next_id());
            }
            if call.name.is_empty() || !call.name.chars().all(is_name) {
                call.name = format!("_{}", call.name.replace(|c| !is_name(c), "_"));
            }
            taken.insert(&call.id);
        }
    }
}

impl State {
    pub(crate) fn window(&self) -> Tokens {
        self.learned_window
            .map_or(self.model.window, |learned| learned.min(self.model.window))
    }

    pub(crate) fn ceiling(&self) -> Tokens {
        budgets::ceiling(self.window())
    }

    pub(crate) fn budgets(&self) -> Budgets {
        Budgets::new(self.window(), |tokens| self.meter.weight(tokens))
    }

    pub(crate) fn frame_weight(&self) -> Tokens {
        self.frame.as_ref().map_or(Tokens(0), |frame| frame.weight)
    }

    /// The weight of what no cut can shrink: tools, system prompt and preamble.
    pub(crate) fn fixed_weight(&self) -> Tokens {
        self.frame_weight() + self.view.weight_before(self.view.preamble_end)
    }

    pub(crate) fn weight(&self) -> Tokens {
        self.frame_weight() + self.view.weight
    }

    fn set_up(&mut self, id: Id, setup: Setup) {
        if self.frame.is_none() {
            self.frame = Some(Frame::new(setup.tools, setup.system));
            let added = setup.preamble.len();
            self.view.entries.splice(
                ..0,
                setup.preamble.into_iter().map(|note| Entry::note(id, note)),
            );
            self.view.preamble_end += added;
            self.view.archive_end += added;
            self.view.reweigh();
        }
    }

    fn switch(&mut self, id: Id, model: Model) {
        if model.id != self.model.id {
            // One model cannot read another's thinking.
            self.view.rewrite(id, &[], None, Strip::All);
            (self.meter, self.learned_window, self.cuts.memo_failures) =
                (Meter::default(), None, 0);
            self.cache.lose_all(Cause::ModelChanged);
        } else if model.settings != self.model.settings {
            self.cache
                .lose_after(0, Cause::SettingChanged, model.caching);
        }
        if model.window != self.model.window {
            self.learned_window = None;
        }
        self.model = model;
    }

    fn bill(&mut self, usage: Option<Usage>) {
        let Some(usage) = usage else { return };
        self.totals.usage += usage;
        self.totals.cost += self.model.cost(&usage);
        if usage.read.is_some() {
            self.totals.measured += usage.prompt();
        }
    }

    fn reply(&mut self, id: Id, mut reply: Reply) {
        if reply.interrupted && !reply.parts.is_empty() {
            let mark = "[This reply was interrupted here.]";
            reply.parts.push(Part::Text(mark.to_owned()));
        }
        self.bill(reply.usage);
        self.totals.steps += 1;
        self.cuts.just_summarised = false;
        if let Some(miss) = &reply.miss {
            self.totals.misses += 1;
            self.totals.miss_cost += miss.cost;
        }
        if let Some(usage) = reply.usage {
            self.meter.calibrate(self.weight(), usage.prompt());
        }
        self.note_request(&reply);
        if reply.stop == Stop::Done && reply.calls().next().is_none() {
            self.answered_before = id;
        }
        // Providers refuse a message that is empty, or holds only thinking.
        if reply
            .parts
            .iter()
            .any(|part| !matches!(part, Part::Thinking(_)))
        {
            let thinking = self.thinking_weight(&reply);
            self.view.push(Entry::round(id, reply.parts, thinking));
        }
    }

    /// Thinking weighs what was billed beyond the visible reply, or failing that what it looks like.
    fn thinking_weight(&self, reply: &Reply) -> Tokens {
        let blocks = reply.parts.iter().filter_map(|part| {
            if let Part::Thinking(b) = part {
                Some(b)
            } else {
                None
            }
        });
        let Some(apparent) = blocks
            .map(|block| weigh(&readable_thinking(block)))
            .reduce(|a, b| a + b)
        else {
            return Tokens(0);
        };
        let billed = self
            .meter
            .weight(reply.usage.map_or(Tokens(0), |usage| usage.output));
        apparent.max(billed - reply.parts.iter().map(weigh_part).sum())
    }

    fn cut(&mut self, id: Id, cut: Cut) {
        let shown = self
            .view
            .entries
            .iter()
            .flat_map(Entry::files)
            .map(|(file, _)| file.clone())
            .collect();
        if cut.fold.is_some() {
            self.cuts.last_fold = Some(id);
        }
        let intact = self.view.rewrite(id, &cut.edits, cut.fold, cut.strip);
        let kept: Vec<_> = self
            .view
            .entries
            .iter()
            .flat_map(Entry::files)
            .map(|(file, _)| file)
            .collect();
        let restored = self
            .view
            .live()
            .iter()
            .filter(|entry| entry.id == id)
            .flat_map(Entry::files);
        self.files.cut(shown, &kept, restored.map(|(file, _)| file));
        self.cache
            .lose_after(intact, Cause::Cut, self.model.caching);
        self.meter.forget_anchor();
        self.totals.cuts += 1;

        let summarised = cut.decision.layer == Layer::Summary;
        let futile = summarised && cut.decision.after > self.ceiling().times(0.9);
        let cuts = &mut self.cuts;
        cuts.futile = if futile { cuts.futile + 1 } else { 0 };
        (cuts.just_summarised, cuts.unrecorded, cuts.last) =
            (summarised, cut.unrecorded, Some(cut.decision));
        if cut.memo_written {
            (cuts.memo_covers, cuts.memo_failures) = (id, 0);
        }
    }
}

/// The words in a provider's thinking block, without its signature or ciphertext.
pub(crate) fn readable_thinking(block: &serde_json::Value) -> String {
    let direct = ["thinking", "reasoning_content", "reasoning"]
        .into_iter()
        .filter_map(|key| block[key].as_str());
    let summary = block["summary"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|part| part["text"].as_str());
    direct.chain(summary).collect::<Vec<_>>().join("\n")
}
