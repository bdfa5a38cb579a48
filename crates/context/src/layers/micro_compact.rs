//! Layer 3: clears old results that can be fetched again. The user's words and key answers stay.

use super::snip::WORTH_REPLACING;
use crate::cut::Edit;
use crate::view::{Answer, Entry};
use crate::{Effect, FileView, Shape};

/// Clears the results in `older`, but for reports, answers, the latest failure and the reads in
/// `kept`.
pub(crate) fn clear(older: &[Entry], kept: &[&FileView]) -> Vec<Edit> {
    let is_failed_command = |answer: &&Answer| {
        answer.outcome.is_error && matches!(answer.outcome.effect, Effect::Ran { .. })
    };
    let latest_failure = older
        .iter()
        .flat_map(Entry::answers)
        .rfind(is_failed_command)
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
                edits.push(Edit::clear(entry.id, answer, "an old result"));
            }
        }
    }
    edits
}

/// Withdraws each "unchanged" in `entries`, since a cut may take away the content that it points
/// to.
pub(crate) fn withdraw_unchanged(entries: &[Entry]) -> Vec<Edit> {
    let what = "a repeated read (read it again if it is not shown)";
    let mut edits = Vec::new();
    for entry in entries {
        for answer in entry.answers() {
            let outcome = &answer.outcome;
            if matches!(outcome.effect, Effect::Unchanged(_)) && outcome.shape == Shape::Verbatim {
                edits.push(Edit::clear(entry.id, answer, what));
            }
        }
    }
    edits
}
