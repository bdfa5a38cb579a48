//! Everything that a log implies, and how each record changes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::budgets::Budgets;
use crate::cache::{self, Cache, Cause};
use crate::content::Lasting;
use crate::cut::Strip;
use crate::files::Files;
use crate::layout::Frame;
use crate::meter::{self, Meter};
use crate::pins::{LEAST_FOLD, Pins};
use crate::turns::Turns;
use crate::view::{Entry, INTERRUPTED, View, readable_thinking, weigh_part};
use crate::weight::{Weight, weigh};
use crate::window::{self, LearnedLimit};
use crate::{
    Cut, Decision, Dollars, Event, Id, Layer, Message, Model, Note, Outcome, Part, Record, Reply,
    Setup, Tokens, Usage,
};

/// A prompt above this share of the ceiling has no room to work in.
const FULL: f64 = 0.9;
/// A fixed part above this share of the ceiling is to blame when summaries free too little.
const CROWDING: f64 = 0.75;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) last_id: Id,
    pub(crate) model: Model,
    pub(crate) limit: LearnedLimit,
    pub(crate) frame: Option<Frame>,
    pub(crate) view: View,
    pub(crate) meter: Meter,
    pub(crate) cache: Cache,
    pub(crate) pins: Pins,
    pub(crate) files: Files,
    pub(crate) facts: BTreeMap<String, String>,
    pub(crate) totals: Totals,
    pub(crate) turns: Turns,
    pub(crate) cuts: CutHistory,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CutHistory {
    pub(crate) last: Option<Decision>,
    /// The memo accounts for reasoning recorded before this.
    pub(crate) memo_covers: Id,
    /// Reasoning that cuts have removed since the last memo.
    pub(crate) unrecorded: Weight,
    pub(crate) memo_failures: u32,
    /// Summaries in a row that freed almost nothing, because the fixed part is so large.
    pub(crate) futile: u32,
    /// Cuts since the last reply, message or refusal.
    pub(crate) in_a_row: u32,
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

    fn bill(&mut self, model: &Model, usage: Option<Usage>) {
        let Some(usage) = usage else { return };
        self.usage += usage;
        self.cost += model.cost(&usage);
        if usage.read.is_some() {
            self.measured += usage.prompt();
        }
    }
}

impl State {
    pub(crate) fn new() -> Self {
        Self {
            last_id: Id(0),
            model: Model::new("", Tokens(200_000)),
            limit: LearnedLimit::default(),
            frame: None,
            view: View::default(),
            meter: Meter::default(),
            cache: Cache::default(),
            pins: Pins::default(),
            files: Files::default(),
            facts: BTreeMap::new(),
            totals: Totals::default(),
            turns: Turns::default(),
            cuts: CutHistory::default(),
        }
    }

    pub(crate) fn next_id(&self) -> Id {
        Id(self.last_id.0.saturating_add(1))
    }

    pub(crate) fn window(&self) -> Tokens {
        self.limit.window(self.model.window)
    }

    pub(crate) fn ceiling(&self) -> Tokens {
        window::ceiling(self.window())
    }

    pub(crate) fn budgets(&self) -> Budgets {
        Budgets::new(self.window(), &self.meter)
    }

    pub(crate) fn frame_weight(&self) -> Weight {
        self.frame.as_ref().map_or(Weight::ZERO, |f| f.weight)
    }

    /// The weight of what no cut can shrink: tools, system prompt and preamble.
    pub(crate) fn fixed_weight(&self) -> Weight {
        self.frame_weight() + self.view.weight_before(self.view.preamble_end)
    }

    /// What a prompt of at most `limit` has left beside the fixed part.
    pub(crate) fn room_under(&self, limit: Tokens) -> Weight {
        self.meter.weight(limit).saturating_sub(self.fixed_weight())
    }

    pub(crate) fn weight(&self) -> Weight {
        self.frame_weight() + self.view.weight
    }

    /// The size of the next request's prompt.
    pub(crate) fn tokens(&self) -> Tokens {
        self.meter.total(self.weight())
    }

    /// Identifies a prompt. It chains digests that were computed on entry, so no content is hashed
    /// twice.
    pub(crate) fn digest(&self, entries: &[Entry]) -> String {
        let mut digest = self.frame.as_ref().map_or(0, |frame| frame.digest);
        for entry in entries {
            digest = xxh3_64_with_seed(&entry.digest.to_le_bytes(), digest);
        }
        format!("{digest:016x}")
    }

    pub(crate) fn apply(&mut self, Record { id, event, .. }: Record) {
        self.last_id = self.last_id.max(id);
        match event {
            Event::Setup(setup) => self.set_up(id, setup),
            Event::Model(model) => self.switch_model(id, model),
            Event::User(message) => self.add_message(id, message),
            Event::Note(note) => self.add_note(id, note),
            Event::Pin(note) => self.pins.set(id, note),
            Event::Reply(reply) => self.add_reply(id, reply),
            Event::Result(outcome) => self.add_result(id, outcome),
            Event::Aside(aside) => {
                self.totals.bill(&self.model, aside.usage);
                self.cache.renew(&aside.sent);
            }
            Event::Cut(cut) => self.make_cut(id, *cut),
            Event::MemoFailed { .. } => {
                self.cuts.memo_failures = self.cuts.memo_failures.saturating_add(1);
            }
            Event::Limit { window, counted } => self.learn_limit(window, counted),
            Event::Stale { path } => self.files.known.entry(path).or_default().stale = true,
            Event::Fact { key, value } => {
                if value.is_empty() {
                    self.facts.remove(&key);
                } else {
                    self.facts.insert(key, value);
                }
            }
        }
    }

    fn set_up(&mut self, id: Id, setup: Setup) {
        if self.frame.is_none() {
            self.frame = Some(Frame::new(setup.tools, setup.system));
            self.view.insert_preamble(id, setup.preamble);
        }
    }

    fn switch_model(&mut self, id: Id, model: Model) {
        let both_known = !model.provider.is_empty() && !self.model.provider.is_empty();
        let has_moved = both_known && model.provider != self.model.provider;
        let is_another = model.id != self.model.id || has_moved;
        if is_another {
            // One model cannot read another's thinking.
            self.view.rewrite(id, &[], None, None, Strip::All);
            self.meter = Meter::default();
            self.cuts.memo_failures = 0;
            self.cache.lose_all(Cause::ModelChanged);
        } else if model.settings != self.model.settings {
            self.cache.lose_after(0, Cause::SettingChanged, &model);
        }
        if is_another || model.window != self.model.window {
            self.limit = LearnedLimit::default();
        }
        self.model = model;
    }

    fn add_message(&mut self, id: Id, message: Message) {
        self.cuts.futile = 0;
        self.cuts.in_a_row = 0;
        self.cuts.just_summarised = false;
        self.limit.count_message();
        // Only a request can correct a wrong rate, so no rate may keep requests from being sent.
        if self.fixed_part_fills_window(&self.meter) {
            self.meter = Meter::default();
        }
        self.turns.observe_message(id);
        self.view.push(Entry::user(id, message));
    }

    fn add_note(&mut self, id: Id, note: Note) {
        if let Some(file) = &note.file {
            self.files
                .observe_read(file, weigh(&note.text), self.totals.steps);
        }
        self.files.observe_changes(&note.changed, self.totals.steps);
        for change in &note.changed {
            self.pins.observe_change(&change.path);
        }
        if note.lasting == Some(Lasting::Objection) {
            self.turns.reopen();
        }
        let had_no_room = note.excerpt.as_deref() == Some("");
        if !had_no_room {
            self.view.push(Entry::note(id, note));
        }
    }

    fn add_result(&mut self, id: Id, outcome: Outcome) {
        self.pins.observe(id, &outcome);
        if let Some(answer) = self.view.answer(id, outcome) {
            self.files.observe_result(answer, self.totals.steps);
        }
    }

    fn add_reply(&mut self, id: Id, mut reply: Reply) {
        self.totals.bill(&self.model, reply.usage);
        self.totals.steps += 1;
        if let Some(miss) = &reply.miss {
            self.totals.misses += 1;
            self.totals.miss_cost += miss.cost;
        }
        self.cuts.just_summarised = false;
        self.cuts.in_a_row = 0;
        self.limit.just_refused = false;
        if let Some(usage) = reply.usage {
            self.calibrate(usage.prompt());
        }
        cache::note_request(self, &reply);
        self.turns.observe_reply(id, &reply);

        // Providers refuse a message that is empty, or holds only thinking.
        if reply.parts.iter().all(|p| matches!(p, Part::Thinking(_))) {
            return;
        }
        if reply.interrupted {
            reply.parts.push(Part::Text(INTERRUPTED.to_owned()));
        }
        let thinking = self.thinking_weight(&reply);
        self.view.push(Entry::round(id, reply.parts, thinking));
    }

    /// Learns from the count for a request that was answered, unless that count cannot be right.
    fn calibrate(&mut self, reported: Tokens) {
        if meter::is_inflated(self.weight(), reported, self.ceiling()) {
            return;
        }
        let mut meter = self.meter;
        meter.calibrate(self.weight(), reported);
        if !self.fixed_part_fills_window(&meter) {
            self.meter = meter;
        }
    }

    /// Whether, by this meter, even the barest fold would leave the window full.
    fn fixed_part_fills_window(&self, meter: &Meter) -> bool {
        meter.tokens(self.fixed_weight() + LEAST_FOLD) > self.ceiling().times(FULL)
    }

    /// Thinking weighs what was billed beyond the visible reply, or failing that what it looks
    /// like.
    fn thinking_weight(&self, reply: &Reply) -> Weight {
        let mut apparent = None;
        for part in &reply.parts {
            if let Part::Thinking(block) = part {
                *apparent.get_or_insert(Weight::ZERO) += weigh(&readable_thinking(block));
            }
        }
        let Some(apparent) = apparent else {
            return Weight::ZERO;
        };
        let output = reply.usage.map_or(Tokens(0), |usage| usage.output);
        let billed = self.meter.weight(output.min(self.model.max_output));
        let visible = reply.parts.iter().map(weigh_part).sum();
        apparent.max(billed.saturating_sub(visible))
    }

    fn learn_limit(&mut self, window: Tokens, counted: Option<Tokens>) {
        self.cuts.in_a_row = 0;
        if window >= self.model.window && counted.is_none() {
            self.limit = LearnedLimit::default();
            return;
        }
        self.limit.learn(window);
        if let Some(counted) = counted {
            self.meter.calibrate(self.weight(), counted);
        }
    }

    fn make_cut(&mut self, id: Id, cut: Cut) {
        if let Some(fold) = &cut.fold {
            self.pins.add_rules(&fold.rules, &self.budgets());
        }
        let held_before = self.files.held(self.view.live(), &[], self.totals.steps);
        let refresh = cut.refresh.as_ref();
        let intact = self
            .view
            .rewrite(id, &cut.edits, cut.fold, refresh, cut.strip);
        self.files.observe_cut(id, held_before, &self.view);
        self.cache.lose_after(intact, Cause::Cut, &self.model);
        self.meter.forget_anchor();
        self.limit.just_refused = false;
        self.totals.cuts += 1;

        let summarised = cut.decision.layer == Layer::Summary;
        let still_full = cut.decision.after > self.ceiling().times(FULL);
        let crowded = self.meter.tokens(self.fixed_weight()) > self.ceiling().times(CROWDING);
        if summarised && still_full && crowded {
            self.cuts.futile += 1;
        } else {
            self.cuts.futile = 0;
        }
        if cut.memo_written {
            self.cuts.memo_covers = id;
            self.cuts.memo_failures = 0;
        }
        self.cuts.in_a_row = self.cuts.in_a_row.saturating_add(1);
        self.cuts.just_summarised = summarised;
        self.cuts.unrecorded = cut.unrecorded;
        self.cuts.last = Some(cut.decision);
    }
}
