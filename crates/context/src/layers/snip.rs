//! Layer 2: swaps large blocks of little value for markers. Ids and pairs stay.

use std::collections::HashSet;

use serde_json::Value;

use crate::cut::{Change, Edit};
use crate::quoting::marker;
use crate::tokens::weigh;
use crate::view::{Body, Entry};
use crate::{Call, Effect, Id, Shape, Tokens};

/// A marker saves too little on anything smaller.
pub(crate) const WORTH_REPLACING: Tokens = Tokens(100);

/// Snips `older`: the inputs of writes and failed calls, results that come again later, and media.
///
/// Edits to the files in `in_use` stay, since they are how the model knows what those files now hold.
pub(crate) fn snip(older: &[Entry], newer: &[Entry], in_use: &HashSet<&str>) -> Vec<Edit> {
    let mut later: HashSet<&str> = newer
        .iter()
        .flat_map(Entry::answers)
        .map(|a| a.outcome.text.as_str())
        .collect();
    let mut edits = media(older);
    for entry in older.iter().rev() {
        for (call, answer) in entry.as_round().into_iter().flat_map(|round| round.calls()) {
            let outcome = &answer.outcome;
            let spent = match &outcome.effect {
                Effect::Wrote { path, .. } => !in_use.contains(path.as_str()),
                _ => outcome.is_error,
            };
            edits.extend(spent.then(|| input(entry.id, call)).flatten());
            let repeated = !later.insert(&outcome.text);
            if repeated && answer.weight > WORTH_REPLACING && outcome.images.is_empty() {
                let text = marker("the same as a later result", answer.id.unwrap_or(entry.id));
                let change = Change::Result {
                    call: call.id.clone(),
                    text,
                    shape: Shape::Marker,
                };
                edits.push(Edit {
                    entry: entry.id,
                    change,
                });
            }
        }
    }
    edits
}

/// Replaces the long strings in a call's input.
pub(crate) fn input(entry: Id, call: &Call) -> Option<Edit> {
    let mut input = call.input.clone();
    elide_strings(&mut input, entry);
    (input != call.input).then(|| Edit {
        entry,
        change: Change::Input {
            call: call.id.clone(),
            input,
        },
    })
}

fn elide_strings(value: &mut Value, original: Id) {
    match value {
        Value::String(text) if weigh(text) > WORTH_REPLACING => {
            *text = marker(&format!("{} bytes", text.len()), original)
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| elide_strings(item, original)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|field| elide_strings(field, original)),
        _ => {}
    }
}

/// Replaces every image in `entries` by a marker.
pub(crate) fn media(entries: &[Entry]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for entry in entries {
        if let Body::User { text, images, .. } = &entry.body
            && !images.is_empty()
        {
            let change = Change::Text(format!("{text}\n{}", marker("an image", entry.id)));
            edits.push(Edit {
                entry: entry.id,
                change,
            });
        }
        for answer in entry
            .answers()
            .iter()
            .filter(|answer| !answer.outcome.images.is_empty())
        {
            let text = format!(
                "{}\n{}",
                answer.outcome.text,
                marker("an image", answer.id.unwrap_or(entry.id))
            );
            let change = Change::Result {
                call: answer.outcome.call.clone(),
                text,
                shape: Shape::Marker,
            };
            edits.push(Edit {
                entry: entry.id,
                change,
            });
        }
    }
    edits
}
