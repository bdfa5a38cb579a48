//! What the model sees now.

mod entry;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(crate) use entry::{
    Answer, Block, Body, Entry, INTERRUPTED, Round, readable_thinking, weigh_note, weigh_part,
    weigh_tool, wrap_shown,
};

use crate::archive::{Said, Segment};
use crate::quoting::quote;
use crate::weight::Weight;
use crate::{FileView, Id, Kind, Note, Outcome};

/// The request after its tools and system prompt, most stable first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct View {
    /// The preamble, then the archive's notes, then the live conversation.
    pub(crate) entries: Vec<Entry>,
    pub(crate) preamble_end: usize,
    pub(crate) archive_end: usize,
    /// The data behind the archive's notes.
    pub(crate) segments: Vec<Segment>,
    pub(crate) weight: Weight,
}

impl View {
    pub(crate) fn push(&mut self, entry: Entry) {
        self.weight += entry.weight;
        self.entries.push(entry);
    }

    pub(crate) fn insert_preamble(&mut self, id: Id, notes: Vec<Note>) {
        self.preamble_end += notes.len();
        self.archive_end += notes.len();
        let entries = notes.into_iter().map(|note| Entry::note(id, note));
        self.entries.splice(..0, entries);
        self.reweigh();
    }

    /// Drops the live entries from position `end` on.
    pub(crate) fn truncate(&mut self, end: usize) {
        self.entries.truncate(end.max(self.archive_end));
        self.reweigh();
    }

    /// Whether its positions lie within it, which a snapshot from outside need not.
    pub(crate) fn is_sound(&self) -> bool {
        self.preamble_end <= self.archive_end && self.archive_end <= self.entries.len()
    }

    /// Where the next cut is expected to start. Before the first, it is where the prefix that all
    /// of a project's conversations share ends.
    pub(crate) fn stable_end(&self) -> usize {
        if self.archive_end > self.preamble_end {
            return self.archive_end;
        }
        let is_facts = |entry: &Entry| entry.as_note().is_some_and(|note| note.kind == Kind::Facts);
        let facts = self.preamble().iter().position(is_facts);
        facts.unwrap_or(self.preamble_end)
    }

    /// The live entries before `position`, and those from it on. A plan that was made before a fork
    /// or another cut may hold a position that is no longer among them.
    pub(crate) fn split_live(&self, position: usize) -> (&[Entry], &[Entry]) {
        let position = position.clamp(self.archive_end, self.entries.len());
        self.live().split_at(position - self.archive_end)
    }

    /// The user's words in the archive.
    pub(crate) fn said(&self) -> impl Iterator<Item = &Said> {
        self.segments.iter().flat_map(|segment| &segment.said)
    }

    pub(crate) fn memo(&self) -> Option<&Note> {
        self.notes(Kind::Memo).next_back()
    }

    /// The file contents that it shows in full.
    pub(crate) fn files(&self) -> impl Iterator<Item = &FileView> {
        let files = self.entries.iter().flat_map(Entry::files);
        files.map(|(file, _)| file)
    }

    pub(crate) fn reweigh(&mut self) {
        self.weight = self.weight_before(self.entries.len());
    }

    pub(crate) fn weight_before(&self, position: usize) -> Weight {
        self.entries
            .iter()
            .take(position)
            .map(|entry| entry.weight)
            .sum()
    }

    pub(crate) fn preamble(&self) -> &[Entry] {
        &self.entries[..self.preamble_end]
    }

    pub(crate) fn live(&self) -> &[Entry] {
        &self.entries[self.archive_end..]
    }

    pub(crate) fn notes(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Note> {
        self.entries
            .iter()
            .filter_map(Entry::as_note)
            .filter(move |note| note.kind == kind)
    }

    pub(crate) fn last_round(&self) -> Option<&Round> {
        self.entries.iter().rev().find_map(Entry::as_round)
    }

    /// Puts a result beside its call. Returns `None` for a stray or repeated result, which is
    /// dropped.
    pub(crate) fn answer(&mut self, id: Id, mut outcome: Outcome) -> Option<&Answer> {
        let mut newest_first = self.entries.iter_mut().rev();
        let entry = newest_first.find(|entry| entry.as_round().is_some())?;
        let Body::Round(round) = &mut entry.body else {
            return None;
        };
        let is_waiting = |a: &Answer| a.id.is_none() && a.outcome.call == outcome.call;
        let slot = round.answers.iter().position(is_waiting)?;
        if let Cow::Owned(quoted) = quote(&outcome.text) {
            outcome.text = quoted;
        }
        round.answers[slot] = Answer::new(Some(id), outcome);
        let before = entry.weight;
        entry.measure();
        self.weight = (self.weight + entry.weight).saturating_sub(before);
        entry.answers().get(slot)
    }
}
