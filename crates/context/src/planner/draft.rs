//! Dry runs: what a cut at each layer would leave, without changing anything.

use std::collections::HashSet;

use super::carry::Carried;
use super::fold;
use crate::budgets::Budgets;
use crate::cut::{Edit, Fold, Strip};
use crate::files::Held;
use crate::layers::summary::MEMO_ATTEMPTS;
use crate::layers::words::{self, Room};
use crate::layers::{media, micro_compact, outdated, snip};
use crate::refresh::{NoteName, Refresh};
use crate::state::State;
use crate::view::{Entry, Round};
use crate::weight::{Weight, weigh};
use crate::{Abridged, FileView, Id, Layer};

/// Reasoning worth a memo. Below this, the memo would be as long as what it replaces.
const SUBSTANTIAL_REASONING: Weight = Weight(1_500);
/// If this much of the current text that a cut drops is likely to be read again, asking the model
/// which lines it needs costs less than guessing.
const COSTLY_REREADS: Weight = Weight(5_000);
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
    /// Room beyond the budget for files, for current text that is being worked on.
    pub(super) spare: Weight,
}

impl Recipe {
    /// A cut with the usual budgets that leaves the user's words alone.
    pub(super) fn new(state: &State, layer: Layer) -> Self {
        Self {
            layer,
            budgets: state.budgets(),
            room: None,
            tail_from: None,
            spare: Weight::ZERO,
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
    /// For a cut that does not fold. It too gets its notes with the commit.
    pub(super) refresh: Refresh,
    pub(super) carried: Carried,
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
        let carried = Carried::choose(state, &recipe, older, tail);
        let mut draft = match recipe.layer {
            Layer::Snip | Layer::MicroCompact => Self::clearing(state, recipe, tail_start, carried),
            Layer::Collapse | Layer::Summary => fold::draft(state, recipe, tail_start, carried),
        };
        draft.tail_start = tail_start;
        let asks_for_ranges = draft.carried.expected_rereads() >= COSTLY_REREADS
            && state.cuts.memo_failures < MEMO_ATTEMPTS;
        // Before any of the user's words give way, the model gets to say which are rules.
        draft.needs_memo = recipe.layer == Layer::Summary
            || draft.unrecorded >= SUBSTANTIAL_REASONING
            || !draft.abridged.is_empty()
            || asks_for_ranges;

        let old_memo = memo_weight(state, &recipe.budgets);
        if draft.needs_memo {
            draft.weight += old_memo.unwrap_or(TYPICAL_MEMO.min(recipe.budgets.memo));
        } else if draft.fold.is_some() {
            draft.weight += old_memo.unwrap_or_default();
        }
        draft
    }

    /// Layer 2 or 3: markers replace what is outdated or of little use, and the stale files that are
    /// still in use are read again.
    fn clearing(state: &State, recipe: Recipe, tail_start: usize, carried: Carried) -> Self {
        let live = state.view.live();
        let (older, tail) = state.view.split_live(tail_start);
        let mut edits = snip::snip(older, tail, &carried.scripts);
        let mut refresh = Refresh {
            removed: outdated::notes(&state.files, live),
            notes: Vec::new(),
            before: tail.first().map(|entry| entry.id),
        };
        let mut what = "stale text, large inputs, repeats and media";
        edits.extend(outdated::results(&state.files, live));
        if recipe.layer == Layer::MicroCompact {
            let current = carried.files.iter().filter(|held| held.is_current);
            let kept: Vec<&FileView> = current.map(|held| &held.file).collect();
            let cleared = micro_compact::clear(state, older, &kept);
            edits.retain(|edit| !cleared.iter().any(|new| new.replaces_same_result(edit)));
            edits.extend(cleared);
            edits.extend(micro_compact::withdraw_unchanged(live));
            for entry in older.iter().filter(|entry| entry.is_from_cut) {
                if entry.files().any(|(file, _)| !kept.contains(&file)) {
                    refresh.removed.extend(NoteName::of(entry));
                }
            }
            what = "stale text, old results and large inputs";
        }

        let stale = carried.files.iter().filter(|held| !held.is_current);
        let read_again: Weight = stale.map(|held| held.weight).sum();
        let mut draft = Self::in_place(state, recipe, edits, refresh, what);
        draft.weight += read_again;
        draft.carried = carried;
        draft
    }

    /// The chosen files that the cut has to read again, because it does not leave them in place.
    pub(super) fn files_to_read(&self) -> impl Iterator<Item = &Held> {
        let folds = self.recipe.layer >= Layer::Collapse;
        let files = self.carried.files.iter();
        files.filter(move |held| folds || !held.is_current)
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
        let recipe = Recipe::new(state, Layer::Snip);
        let mut draft = Self::in_place(state, recipe, Vec::new(), Refresh::default(), "");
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
        let recipe = Recipe::new(state, Layer::Snip);
        let mut draft = Self::in_place(state, recipe, edits, Refresh::default(), "images");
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
    fn in_place(
        state: &State,
        recipe: Recipe,
        edits: Vec<Edit>,
        refresh: Refresh,
        what: &str,
    ) -> Self {
        let entries = &state.view.entries;
        let edited: HashSet<Id> = edits.iter().map(|edit| edit.entry).collect();
        let is_changed = |entry: &Entry| edited.contains(&entry.id) || refresh.removes(entry);
        let intact = entries.iter().position(is_changed);
        let intact = intact.unwrap_or(entries.len());

        let rest = &entries[intact..];
        let staying = rest.iter().filter(|entry| !refresh.removes(entry));
        let rest_weight: Weight = staying.map(|entry| entry.weight_after(&edits)).sum();
        let mut strip = Strip::None;
        let mut voided = Weight::ZERO;
        if state.model.binds_thinking {
            strip = Strip::AfterChange;
            voided = thinking_in(rest);
        }
        let blocks = edits.len() + refresh.removed.len();
        let intact_weight = state.frame_weight() + state.view.weight_before(intact);
        Self {
            recipe,
            fold: None,
            strip,
            carried: Carried::default(),
            tail_start: entries.len(),
            intact,
            weight: intact_weight + rest_weight.saturating_sub(voided),
            words_weight: Weight::ZERO,
            unrecorded: state.cuts.unrecorded + voided.times(THINKING_WORTH),
            needs_memo: false,
            abridged: Vec::new(),
            kept: "every message, call and recent result".to_owned(),
            dropped: format!("{} of {what}", counted(blocks, "block")),
            edits,
            refresh,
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
/// round. Notes left by a cut are never part of it.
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
        if !belongs || entry.is_from_cut {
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
