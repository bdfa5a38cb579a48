//! Layer 3: clears old results that can be fetched again. The user's words and key answers stay.

use super::markers;
use super::snip::WORTH_REPLACING;
use crate::cut::Edit;
use crate::state::State;
use crate::view::{Answer, Entry};
use crate::{Effect, FileView, Id, Shape, printed};

/// Clears the results in `older`, but for reports, answers, the latest failure, the latest test or
/// build run, and the file text in `kept`.
pub(crate) fn clear(state: &State, older: &[Entry], kept: &[&FileView]) -> Vec<Edit> {
    let latest_failure = latest_failure(older);
    let latest_run = state.pins.run.as_ref().map(|run| run.id);
    let mut edits = Vec::new();
    for entry in older {
        for answer in entry.answers() {
            let outcome = &answer.outcome;
            let id = answer.id.unwrap_or(entry.id);
            let stays = matches!(outcome.effect, Effect::Report | Effect::Answer(_))
                || [latest_failure, latest_run].contains(&Some(id))
                || !outcome.tools.is_empty()
                || answer.files().any(|(file, _)| kept.contains(&file));
            let marker_unless_kept = |file: &FileView| {
                if kept.contains(&file) {
                    None
                } else if state.files.is_current(file) {
                    Some(markers::for_file(file, id))
                } else {
                    Some(markers::for_stale_file(file, id))
                }
            };
            if stays {
                let reprint = printed::without(outcome, marker_unless_kept);
                edits.extend(reprint.map(|reprint| Edit::reprint(entry.id, answer, reprint)));
            } else if answer.weight > WORTH_REPLACING && outcome.shape != Shape::Marker {
                let for_read = answer.file().and_then(marker_unless_kept);
                let marker = for_read.unwrap_or_else(|| markers::for_result(outcome, id));
                edits.push(Edit::result(entry.id, answer, marker, Shape::Marker));
            }
        }
    }
    edits
}

fn latest_failure(entries: &[Entry]) -> Option<Id> {
    let is_failed_command = |answer: &&Answer| {
        answer.outcome.is_error && matches!(answer.outcome.effect, Effect::Ran { .. })
    };
    let mut answers = entries.iter().flat_map(Entry::answers);
    answers.rfind(is_failed_command)?.id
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
