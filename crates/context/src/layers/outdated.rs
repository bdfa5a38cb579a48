//! Takes out what is no longer true: text that its file has since lost, and old reports of changes.
//! Every layer that cuts starts with this, and it spares not even the tail.

use super::markers;
use crate::cut::Edit;
use crate::files::Files;
use crate::refresh::NoteName;
use crate::view::Entry;
use crate::{Effect, FileView, Shape, printed};

/// Replaces the stale file text in the results of `entries`.
pub(crate) fn results(files: &Files, entries: &[Entry]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for entry in entries {
        for answer in entry.answers() {
            let outcome = &answer.outcome;
            let marker_if_stale = |file: &FileView| {
                let original = answer.id.unwrap_or(entry.id);
                (!files.is_current(file)).then(|| markers::for_stale_file(file, original))
            };
            if let Effect::Read(file) | Effect::Unchanged(file) = &outcome.effect {
                if outcome.shape != Shape::Marker
                    && let Some(marker) = marker_if_stale(file)
                {
                    edits.push(Edit::result(entry.id, answer, marker, Shape::Marker));
                }
            } else if let Some(reprint) = printed::without(outcome, marker_if_stale) {
                edits.push(Edit::reprint(entry.id, answer, reprint));
            }
        }
    }
    edits
}

/// The notes in `entries` that show stale text, or report a change that the model has answered.
pub(crate) fn notes(files: &Files, entries: &[Entry]) -> Vec<NoteName> {
    let mut names = Vec::new();
    let mut is_answered = false;
    for entry in entries.iter().rev() {
        is_answered |= entry.as_round().is_some();
        let Some(note) = entry.as_note() else {
            continue;
        };
        let is_stale = note.file.as_ref().is_some_and(|f| !files.is_current(f));
        if is_stale || (note.reports_change && is_answered) {
            names.extend(NoteName::of(entry));
        }
    }
    names
}
