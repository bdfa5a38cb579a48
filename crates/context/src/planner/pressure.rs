//! Finds the lightest cut that brings a prompt safely under a limit.

use super::draft::{Draft, Recipe};
use super::{CannotFit, Obstacle};
use crate::layers::words::{self, Room};
use crate::state::State;
use crate::weight::Weight;
use crate::{Layer, Tokens, pins};

/// A light cut is enough if it leaves no more than this share of the room that cuts can win. One
/// that left more would soon be followed by another.
const LIGHT_CUT_MAY_LEAVE: f64 = 0.45;
/// The same for the heaviest layer, where the only way to free more is to squeeze the budgets.
const HEAVY_CUT_MAY_LEAVE: f64 = 0.7;
/// The factors on the budgets that the heaviest layer tries in turn, if the usual ones leave too
/// much.
const SQUEEZES: [f64; 3] = [0.6, 0.3, 0.1];
/// A cut that leaves more than this share of a limit has not got under it to any purpose.
const BARELY_UNDER: f64 = 0.9;
/// What a fold writes however little it keeps: the boundary, and the wrapping of its notes.
const FOLD_OVERHEAD: Weight = Weight(250);
/// With less room than this, not even a short task and one result would fit.
const LEAST_ROOM: Weight = Weight(300);
const MOST_FUTILE_SUMMARIES: u32 = 3;
/// Cuts in a row after which a prompt that the window can hold is sent as it is.
const ENOUGH_CUTS_IN_A_ROW: u32 = 3;
/// Cuts in a row after which one that it cannot hold is an error, so that no host loops for ever.
const MOST_CUTS_IN_A_ROW: u32 = 8;

/// The cut for a prompt that is over `limit`. `None` if no cut gets under that limit, but the
/// model's own window still has room.
pub(super) fn plan_under_pressure(
    state: &State,
    limit: Tokens,
    may_summarise: bool,
) -> Result<Option<Draft>, CannotFit> {
    let window_has_room = state.tokens() <= state.ceiling();
    if window_has_room && state.cuts.in_a_row >= ENOUGH_CUTS_IN_A_ROW {
        return Ok(None);
    }
    let room = room(state, limit);
    let fixed_part_is_too_large = room.most < LEAST_ROOM
        || state.cuts.futile >= MOST_FUTILE_SUMMARIES
        || state.cuts.in_a_row >= MOST_CUTS_IN_A_ROW;
    if fixed_part_is_too_large && !window_has_room {
        return Err(CannotFit::new(state, Obstacle::FixedPart));
    }
    if let Some(draft) = light_cut(state, limit, room) {
        return Ok(Some(draft));
    }

    let layer = if may_summarise {
        Layer::Summary
    } else {
        Layer::Collapse
    };
    let draft = heavy_cut(state, layer, limit);
    let after = state.meter.tokens(draft.weight);
    if window_has_room && after > limit.times(BARELY_UNDER) {
        Ok(None)
    } else if after <= state.ceiling() {
        Ok(Some(draft))
    } else if may_summarise {
        Err(CannotFit::new(state, Obstacle::FixedPart))
    } else {
        Err(CannotFit::new(state, Obstacle::SummariesOff))
    }
}

fn room(state: &State, limit: Tokens) -> Room {
    let taken = FOLD_OVERHEAD + pins::users_weight(state);
    Room {
        chosen: state.room_under(limit).saturating_sub(taken),
        most: state.room_under(state.ceiling()).saturating_sub(taken),
    }
}

/// The weight of a prompt that holds the fixed part, the user's pins, `words`, and `share` of what
/// else fits `limit`.
fn target(state: &State, limit: Tokens, words: Weight, share: f64) -> Weight {
    let floor = state.fixed_weight() + pins::users_weight(state) + words;
    let limit = state.meter.weight(limit);
    (floor + limit.saturating_sub(floor).times(share)).min(limit)
}

/// The lightest of layers 2 to 4 that frees enough.
fn light_cut(state: &State, limit: Tokens, room: Room) -> Option<Draft> {
    let words = words::untouchable(state, room);
    let target = target(state, limit, words, LIGHT_CUT_MAY_LEAVE);
    for layer in [Layer::Snip, Layer::MicroCompact, Layer::Collapse] {
        let mut recipe = Recipe::new(state, layer);
        recipe.room = Some(room);
        let draft = Draft::new(state, recipe);
        if draft.weight <= target && draft.weight < state.weight() {
            return Some(with_text_in_hand(state, draft, target));
        }
    }
    None
}

/// Gives the room that `draft` leaves under `target` to the file text that the model is working on.
fn with_text_in_hand(state: &State, draft: Draft, target: Weight) -> Draft {
    if !draft.carried.evicts_text_in_hand() {
        return draft;
    }
    let mut recipe = draft.recipe;
    recipe.spare = target.saturating_sub(draft.weight);
    let fuller = Draft::new(state, recipe);
    if fuller.weight <= target && fuller.weight < state.weight() {
        fuller
    } else {
        draft
    }
}

/// A fold that leaves as much as it can while still freeing enough room.
pub(super) fn heavy_cut(state: &State, layer: Layer, limit: Tokens) -> Draft {
    let mut recipe = Recipe::new(state, layer);
    let room = room(state, limit);
    recipe.room = Some(room);

    let mut draft = Draft::new(state, recipe);
    let target = target(state, limit, draft.words_weight, HEAVY_CUT_MAY_LEAVE);
    for factor in SQUEEZES {
        if draft.weight <= target {
            return draft;
        }
        recipe.budgets = state.budgets().squeezed(factor);
        draft = Draft::new(state, recipe);
    }
    // A cut that did not get under the ceiling, because its memo came out longer than expected,
    // would do no better a second time.
    let fits = state.meter.tokens(draft.weight) <= state.ceiling();
    if layer != Layer::Summary || (fits && state.cuts.in_a_row < ENOUGH_CUTS_IN_A_ROW - 1) {
        return draft;
    }
    // The last resort keeps no round at all, so nothing that a round may hold can defeat it.
    let left = room.most.saturating_sub(draft.words_weight);
    recipe.budgets = recipe.budgets.bare(left);
    recipe.tail_from = Some(state.next_id());
    Draft::new(state, recipe)
}
