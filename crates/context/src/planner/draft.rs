//! Dry runs: what a cut at each layer would leave, without changing anything.

use std::collections::HashSet;

use super::fold;
use crate::budgets::Budgets;
use crate::cut::{Edit, Fold, Strip};
use crate::files::{self, Held};
use crate::layers::words::{self, Room};
use crate::layers::{media, micro_compact, snip};
use crate::state::State;
use crate::view::{Entry, Round};
use crate::weight::{Weight, weigh};
use crate::{Abridged, Id, Layer};

/// Reasoning worth a memo. Below this, the memo would be as long as what it replaces.
const SUBSTANTIAL_REASONING: Weight = Weight(1_500);
/// Thinking holds plans and hypotheses, where prose between calls is mostly narration.
pub(super) const THINKING_WORTH: f64 = 3.0;
/// The tail's largest share of the conversation, so that compacting a short one still removes most
/// of it.
const MOST_IN_TAIL: f64 = 0.25;
/// The expected weight of a first memo.
const TYPICAL_MEMO: Weight = Weight(1_500);

/// The cut to try.
#[derive(Clone, Copy, Debug)]
pub(super) struct Recipe {
    pub(super) layer: Layer,
    pub(super) budgets: Budgets,
    /// The room that the user's words must fit. With `None` they all stay whole.
    pub(super) room: Option<Room>,
    /// The first record to leave verbatim. With `None` the budget for the tail decides.
    pub(super) tail_from: Option<Id>,
}

impl Recipe {
    /// A cut with the usual budgets that leaves the user's words alone.
    pub(super) fn new(state: &State, layer: Layer) -> Self {
        Self {
            layer,
            budgets: state.budgets(),
            room: None,
            tail_from: None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Draft {
    pub(super) recipe: Recipe,
    pub(super) edits: Vec<Edit>,
    /// Its notes still lack the memo and the files, which come with the commit.
    pub(super) fold: Option<Fold>,
    pub(super) strip: Strip,
    /// File contents to restore, best first.
    pub(super) files: Vec<Held>,
    /// Contents that would be dropped, each with its chance of being fetched again.
    pub(super) evicted: Vec<Held>,
    /// The position from which entries stay verbatim.
    pub(super) tail_start: usize,
    /// How many leading entries it leaves untouched.
    pub(super) intact: usize,
    /// The whole prompt afterwards.
    pub(super) weight: Weight,
    /// The user's words in a fold.
    pub(super) words_weight: Weight,
    /// Reasoning that would be gone with no memo to account for it.
    pub(super) unrecorded: Weight,
    pub(super) needs_memo: bool,
    pub(super) abridged: Vec<Abridged>,
    pub(super) kept: String,
    pub(super) dropped: String,
}

impl Draft {
    pub(super) fn new(state: &State, recipe: Recipe) -> Self {
        let tail_start = tail_start(state, &recipe);
        let (older, tail) = state.view.split_live(tail_start);
        let ranked = state.files.rank(older, tail, state.totals.steps);
        let files_budget = recipe.budgets.files.times(state.files.budget_factor());
        let (files, evicted) = files::choose(ranked, files_budget);

        let mut draft = match recipe.layer {
            Layer::Snip => {
                let shown = older.iter().flat_map(Entry::files);
                let in_use = shown.map(|(file, _)| file.path.as_str()).collect();
                let edits = snip::snip(older, tail, &in_use);
                Self::in_place(state, recipe, edits, "large inputs, repeats and media")
            }
            Layer::MicroCompact => {
                let kept: Vec<_> = files.iter().map(|held| &held.file).collect();
                let in_use: HashSet<&str> = kept.iter().map(|file| file.path.as_str()).collect();
                let mut edits = snip::snip(older, tail, &in_use);
                edits.extend(micro_compact::clear(older, &kept));
                edits.extend(micro_compact::withdraw_unchanged(state.view.live()));
                Self::in_place(state, recipe, edits, "old results and large inputs")
            }
            Layer::Collapse | Layer::Summary => fold::draft(state, recipe, tail_start, files),
        };
        draft.tail_start = tail_start;
        if recipe.layer != Layer::Snip {
            draft.evicted = evicted;
        }
        // Before any of the user's words give way, the model gets to say which are rules.
        draft.needs_memo = recipe.layer == Layer::Summary
            || draft.unrecorded >= SUBSTANTIAL_REASONING
            || !draft.abridged.is_empty();

        let old_memo = memo_weight(state, &recipe.budgets);
        if draft.needs_memo {
            draft.weight += old_memo.unwrap_or(TYPICAL_MEMO.min(recipe.budgets.memo));
        } else if draft.fold.is_some() {
            draft.weight += old_memo.unwrap_or_default();
        }
        draft
    }

    /// Removes all thinking, if there is any.
    pub(super) fn without_thinking(state: &State) -> Option<Self> {
        let has_opaque = |round: &Round| {
            round.has_thinking() || round.calls().any(|(call, _)| !call.opaque.is_empty())
        };
        let entries = &state.view.entries;
        if !entries.iter().filter_map(Entry::as_round).any(has_opaque) {
            return None;
        }
        let mut draft = Self::in_place(state, Recipe::new(state, Layer::Snip), Vec::new(), "");
        draft.strip = Strip::All;
        draft.intact = 0;
        draft.weight = draft.weight.saturating_sub(thinking_in(entries));
        draft.dropped = "all thinking".to_owned();
        Some(draft)
    }

    /// Removes all images but the newest `kept`, if there are more.
    pub(super) fn without_media(state: &State, kept: usize) -> Option<Self> {
        let edits = media::remove_oldest(state.view.live(), kept);
        if edits.is_empty() {
            return None;
        }
        let mut draft = Self::in_place(state, Recipe::new(state, Layer::Snip), edits, "images");
        for entry in state.view.live() {
            if let Some(text) = entry.message()
                && draft.edits.iter().any(|edit| edit.entry == entry.id)
            {
                draft.abridged.push(words::abridged(entry.id, text));
            }
        }
        Some(draft)
    }

    /// A cut that only edits entries where they stand.
    fn in_place(state: &State, recipe: Recipe, edits: Vec<Edit>, what: &str) -> Self {
        let entries = &state.view.entries;
        let edited: HashSet<Id> = edits.iter().map(|edit| edit.entry).collect();
        let intact = entries.iter().position(|entry| edited.contains(&entry.id));
        let intact = intact.unwrap_or(entries.len());

        let rest = &entries[intact..];
        let rest_weight: Weight = rest.iter().map(|entry| entry.weight_after(&edits)).sum();
        let mut strip = Strip::None;
        let mut voided = Weight::ZERO;
        if state.model.binds_thinking {
            strip = Strip::AfterChange;
            voided = thinking_in(rest);
        }
        let intact_weight = state.frame_weight() + state.view.weight_before(intact);
        Self {
            recipe,
            fold: None,
            strip,
            files: Vec::new(),
            evicted: Vec::new(),
            tail_start: entries.len(),
            intact,
            weight: intact_weight + rest_weight.saturating_sub(voided),
            words_weight: Weight::ZERO,
            unrecorded: state.cuts.unrecorded + voided.times(THINKING_WORTH),
            needs_memo: false,
            abridged: Vec::new(),
            kept: "every message, call and recent result".to_owned(),
            dropped: format!("{} of {what}", counted(edits.len(), "block")),
            edits,
        }
    }
}

/// The weight that the present memo would have after a cut with these budgets.
pub(super) fn memo_weight(state: &State, budgets: &Budgets) -> Option<Weight> {
    Some(weigh(&state.view.memo()?.text).min(budgets.memo))
}

pub(super) fn thinking_in<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Weight {
    let rounds = entries.into_iter().filter_map(Entry::as_round);
    rounds.map(|round| round.thinking).sum()
}

/// Where the verbatim tail starts: the newest entries within their budget, and always the last
/// round. Notes left by a fold are never part of it.
fn tail_start(state: &State, recipe: &Recipe) -> usize {
    let live = state.view.live();
    let live_weight: Weight = live.iter().map(|entry| entry.weight).sum();
    let budget = recipe.budgets.tail.min(live_weight.times(MOST_IN_TAIL));

    let mut start = state.view.entries.len();
    let mut spent = Weight::ZERO;
    let mut has_round = false;
    for entry in live.iter().rev() {
        spent += entry.weight;
        let belongs = match recipe.tail_from {
            Some(first) => entry.last_record() >= first,
            None => !has_round || spent <= budget,
        };
        if !belongs || Some(entry.id) == state.cuts.last_fold {
            break;
        }
        has_round |= entry.as_round().is_some();
        start -= 1;
    }
    start
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
