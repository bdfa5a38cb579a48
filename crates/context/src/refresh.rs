//! The notes that a cut takes out and puts in when it leaves the rounds where they are.

use serde::{Deserialize, Serialize};

use crate::view::{Entry, View};
use crate::{Id, Note};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refresh {
    pub(crate) removed: Vec<NoteName>,
    /// A new memo, and files as they are on disk.
    pub(crate) notes: Vec<Note>,
    /// The entry that those go before. With `None` they go last.
    pub(crate) before: Option<Id>,
}

/// Picks out a note. An id alone cannot, since all the notes that a cut leaves share the cut's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct NoteName {
    entry: Id,
    source: String,
}

impl NoteName {
    pub(crate) fn of(entry: &Entry) -> Option<Self> {
        Some(Self {
            entry: entry.id,
            source: entry.as_note()?.source.clone(),
        })
    }

    pub(crate) fn is_of(&self, entry: &Entry) -> bool {
        entry.id == self.entry && entry.as_note().is_some_and(|n| n.source == self.source)
    }
}

impl Refresh {
    pub(crate) fn is_empty(&self) -> bool {
        self.removed.is_empty() && self.notes.is_empty()
    }

    pub(crate) fn removes(&self, entry: &Entry) -> bool {
        self.removed.iter().any(|name| name.is_of(entry))
    }

    /// Changes the entries of `view`, as part of the cut recorded as `id`.
    pub(crate) fn apply(&self, id: Id, view: &mut View) {
        let mut live = view.entries.split_off(view.archive_end);
        let position = live.iter().rposition(|entry| Some(entry.id) == self.before);
        let mut tail = live.split_off(position.unwrap_or(live.len()));
        live.retain(|entry| !self.removes(entry));
        tail.retain(|entry| !self.removes(entry));

        let notes = self.notes.iter().cloned();
        view.entries.extend(live);
        view.entries
            .extend(notes.map(|note| Entry::left_by_cut(id, note)));
        view.entries.extend(tail);
    }
}
