//! Layer 3: clears old results that can be fetched again. The user's words and key answers stay.

use super::snip::WORTH_REPLACING;
use crate::cut::{Change, Edit};
use crate::quoting::marker;
use crate::view::{Answer, Entry};
use crate::{Effect, FileView, Id, Shape};

/// Clears the results in `older`, but for reports, answers, the latest failure and the reads in `kept`.
pub(crate) fn clear(older: &[Entry], kept: &[&FileView]) -> Vec<Edit> {
    let failed = |answer: &&Answer| {
        answer.outcome.is_error && matches!(answer.outcome.effect, Effect::Ran { .. })
    };
    let latest_failure = older
        .iter()
        .flat_map(Entry::answers)
        .rfind(failed)
        .and_then(|answer| answer.id);
    let mut edits = Vec::new();
    for entry in older {
        for answer in entry.answers() {
            let stays = match &answer.outcome.effect {
                Effect::Report | Effect::Answer(_) => true,
                Effect::Read(file) => kept.contains(&file),
                _ => answer.id == latest_failure || !answer.outcome.tools.is_empty(),
            };
            if !stays && answer.weight > WORTH_REPLACING {
                edits.push(cleared(entry.id, answer, "an old result"));
            }
        }
    }
    edits
}

/// Withdraws each "unchanged" in `entries`, since a cut may take away the content that it points to.
pub(crate) fn withdraw_unchanged(entries: &[Entry]) -> Vec<Edit> {
    let said = |answer: &&Answer| {
        matches!(answer.outcome.effect, Effect::Unchanged(_))
            && answer.outcome.shape == Shape::Verbatim
    };
    let what = "a repeated read (read it again if it is not shown)";
    entries
        .iter()
        .flat_map(|entry| {
            entry
                .answers()
                .iter()
                .filter(said)
                .map(|a| cleared(entry.id, a, what))
        })
        .collect()
}

pub(crate) fn cleared(entry: Id, answer: &Answer, what: &str) -> Edit {
    let text = marker(what, answer.id.unwrap_or(entry));
    Edit {
        entry,
        change: Change::Result {
            call: answer.outcome.call.clone(),
            text,
            shape: Shape::Marker,
        },
    }
}
