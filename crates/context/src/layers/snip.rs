//! Layer 2: swaps large blocks of little value for markers. Ids and pairs stay.

use std::collections::HashSet;

use serde_json::Value;

use super::{markers, media};
use crate::cut::Edit;
use crate::view::Entry;
use crate::weight::{Weight, fits, weigh};
use crate::{Call, Effect, Id, Kind, Note, Origin};

/// A marker saves too little on anything smaller.
pub(crate) const WORTH_REPLACING: Weight = Weight(100);

/// A shorter command is no script: it stays until a fold gives it a line in the ledger.
const LEAST_SCRIPT: Weight = Weight(300);

/// A long command that has been run.
#[derive(Clone, Debug)]
pub(crate) struct SpentScript {
    entry: Id,
    call: String,
    text: String,
    pub(crate) weight: Weight,
}

impl SpentScript {
    /// The script as a fold restates it.
    pub(crate) fn note(&self) -> Note {
        let source = format!("a script that you have run, #{}", self.entry);
        Note::new(Kind::Reminder, Origin::Assistant, source, &self.text)
    }
}

/// The script in a call that ran a command, if it is long and no cut has taken it out.
pub(crate) fn script(entry: Id, call: &Call) -> Option<SpentScript> {
    let strings = call.input.as_object()?.values().filter_map(Value::as_str);
    let text = strings.max_by_key(|text| text.len())?;
    if fits(text, LEAST_SCRIPT) {
        return None;
    }
    Some(SpentScript {
        entry,
        call: call.id.clone(),
        text: text.to_owned(),
        weight: weigh(text),
    })
}

/// Snips `older`: the inputs of writes and failed calls, the scripts that are not in `kept`, results
/// that come again later, and the images in results.
pub(crate) fn snip(older: &[Entry], newer: &[Entry], kept: &[SpentScript]) -> Vec<Edit> {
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
                Effect::Wrote { .. } => true,
                Effect::Ran { .. } if script(entry.id, call).is_some() => {
                    !kept.iter().any(|script| script.call == call.id)
                }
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
        Value::String(text) if !fits(text, WORTH_REPLACING) => {
            *text = markers::for_argument(text, original);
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
