//! Shrinks what a fold has to keep, for when even the newest entries are too large.

use serde_json::{Value, json};

use super::{media, snip};
use crate::cut::Edit;
use crate::excerpt::{self, Original, shorten};
use crate::quoting::marker;
use crate::view::{Body, Entry, weigh_note};
use crate::weight::{Weight, fits, weigh, weigh_image};
use crate::{Call, Id, Image, Note, Shape, log};

/// An image cannot be shortened, so images have first call on this share of an entry's budget.
const IMAGES_SHARE: f64 = 0.8;
/// A note needs this much for its wrapping, a marker and a few words. With less it is dropped.
const LEAST_NOTE: Weight = Weight(90);
/// What a marker can add to a text beyond the budget that it was shortened to.
const MARKER: Weight = Weight(20);

/// Shrinks a message or a round to about `budget`. Thinking is not counted: it goes whole or not
/// at all, which the planner decides.
pub(crate) fn entry(entry: &Entry, budget: Weight) -> Vec<Edit> {
    if entry.weight <= budget {
        return Vec::new();
    }
    let mut for_images = budget.times(IMAGES_SHARE);
    let beside_images = budget.saturating_sub(for_images);
    match &entry.body {
        Body::Note { .. } => Vec::new(),
        Body::User { text, images, .. } => {
            // The words come before the images.
            let mut left = budget.saturating_sub(weigh(text));
            let kept = newest_within(images, &mut left);
            let text = shorten(text, budget, entry.id);
            vec![media::trim_message(entry.id, &text, images, kept)]
        }
        Body::Round(round) => {
            let mut images_kept = Vec::new();
            for answer in round.answers.iter().rev() {
                images_kept.push(newest_within(&answer.outcome.images, &mut for_images));
            }
            images_kept.reverse();
            let share = (beside_images + for_images).split(round.answers.len() + 1);

            let mut edits = Vec::new();
            let prose = log::prose(&round.parts);
            if !fits(&prose, share) {
                edits.push(Edit::text(entry.id, shorten(&prose, share, entry.id)));
            }
            let share = share.max(snip::WORTH_REPLACING);
            for ((call, answer), kept) in round.calls().zip(images_kept) {
                edits.extend(input(entry.id, call, share));
                let outcome = &answer.outcome;
                if !fits(&outcome.text, share) {
                    let id = answer.id.unwrap_or(entry.id);
                    let original = match outcome.shape {
                        Shape::Verbatim => Original::whole(id, 0),
                        _ => Original::somewhere_in(id),
                    };
                    let text = excerpt::of_output(&outcome.text, share, original);
                    edits.push(media::trim_result(entry.id, answer, &text, kept));
                } else if kept < outcome.images.len() {
                    edits.push(media::trim_result(entry.id, answer, &outcome.text, kept));
                }
            }
            edits
        }
    }
}

/// How many of the last `images` can be paid for out of `budget`.
fn newest_within(images: &[Image], budget: &mut Weight) -> usize {
    let mut kept = 0;
    for image in images.iter().rev() {
        if !budget.try_spend(weigh_image(image)) {
            break;
        }
        kept += 1;
    }
    kept
}

/// Replaces a call's long strings; if that is not enough, its large arguments of any type; and if
/// it has too many for that, all of them.
fn input(entry: Id, call: &Call, budget: Weight) -> Option<Edit> {
    let elided = |json: String| Value::from(marker(&format!("{} bytes", json.len()), entry));
    let mut input = call.input.clone();
    snip::elide_strings(&mut input, entry);
    if !fits(&input.to_string(), budget) {
        for argument in input.as_object_mut()?.values_mut() {
            let json = argument.to_string();
            if !fits(&json, snip::WORTH_REPLACING) {
                *argument = elided(json);
            }
        }
    }
    if !fits(&input.to_string(), budget) {
        input = json!({"arguments": elided(call.input.to_string())});
    }
    if input == call.input {
        return None;
    }
    Some(Edit::input(entry, call, input))
}

/// Brings `notes`, each with the record that it comes from, within `budget` together. The longest
/// get excerpts. If there are too many even for that, the first are dropped.
pub(crate) fn notes(notes: Vec<(Id, Note)>, budget: Weight) -> Vec<(Id, Note)> {
    let mut left = budget;
    let mut kept = Vec::new();
    for (id, note) in notes.into_iter().rev() {
        let weight = weigh_note(&note);
        let wrapping = weight.saturating_sub(weigh(note.shown()));
        let least = weight.min(LEAST_NOTE.max(wrapping + MARKER));
        if left.try_spend(least) {
            kept.push((id, note, weight));
        }
    }
    kept.reverse();

    let cap = fair_share(kept.iter().map(|(_, _, weight)| *weight).collect(), budget);
    let mut fitted = Vec::new();
    for (id, mut note, weight) in kept {
        if weight > cap.max(LEAST_NOTE) {
            let wrapping = weight.saturating_sub(weigh(note.shown()));
            let room = cap.saturating_sub(wrapping + MARKER);
            note.excerpt = Some(shorten(&note.text, room, id));
            note.file = None;
        }
        fitted.push((id, note));
    }
    fitted
}

/// The highest cap under which `weights` add up to no more than `budget`.
fn fair_share(mut weights: Vec<Weight>, mut budget: Weight) -> Weight {
    weights.sort();
    for (index, weight) in weights.iter().enumerate() {
        let share = budget.split(weights.len() - index);
        if *weight > share {
            return share;
        }
        budget = budget.saturating_sub(*weight);
    }
    weights.last().copied().unwrap_or_default()
}
