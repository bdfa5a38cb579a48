//! Layer 2: swaps large blocks of little value for markers. Ids and pairs stay.

use std::collections::HashSet;

use serde_json::Value;

use super::media;
use crate::cut::Edit;
use crate::quoting::marker;
use crate::view::Entry;
use crate::weight::{Weight, weigh};
use crate::{Call, Effect, Id};

/// A marker saves too little on anything smaller.
pub(crate) const WORTH_REPLACING: Weight = Weight(100);

/// Snips `older`: the inputs of writes and failed calls, results that come again later, and the
/// images in results.
///
/// Edits to the files in `in_use` stay, since they are how the model knows what those files now
/// hold.
pub(crate) fn snip(older: &[Entry], newer: &[Entry], in_use: &HashSet<&str>) -> Vec<Edit> {
    let newer_answers = newer.iter().flat_map(Entry::answers);
    let mut later_texts: HashSet<&str> = newer_answers.map(|a| &*a.outcome.text).collect();
    let mut edits = Vec::new();
    for entry in older.iter().rev() {
        let Some(round) = entry.as_round() else {
            continue;
        };
        for (call, answer) in round.calls() {
            let outcome = &answer.outcome;
            let input_is_spent = match &outcome.effect {
                Effect::Wrote { path, .. } => !in_use.contains(path.as_str()),
                _ => outcome.is_error,
            };
            if input_is_spent {
                edits.extend(input(entry.id, call));
            }
            let is_repeated = !later_texts.insert(&outcome.text);
            if !outcome.images.is_empty() {
                edits.push(media::trim_result(entry.id, answer, &outcome.text, 0));
            } else if is_repeated && answer.weight > WORTH_REPLACING {
                edits.push(Edit::clear(entry.id, answer, "the same as a later result"));
            }
        }
    }
    edits
}

/// Replaces the long strings in a call's input, if it has any.
fn input(entry: Id, call: &Call) -> Option<Edit> {
    let mut input = call.input.clone();
    elide_strings(&mut input, entry);
    if input == call.input {
        return None;
    }
    Some(Edit::input(entry, call, input))
}

pub(super) fn elide_strings(value: &mut Value, original: Id) {
    match value {
        Value::String(text) if weigh(text) > WORTH_REPLACING => {
            *text = marker(&format!("{} bytes", text.len()), original);
        }
        Value::Array(items) => {
            for item in items {
                elide_strings(item, original);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                elide_strings(field, original);
            }
        }
        _ => {}
    }
}
