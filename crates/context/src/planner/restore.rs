//! Reads files again for a cut: first the ranges that the model asked for, then the ranked ones.

use super::Sources;
use super::draft::Draft;
use super::fold::latest;
use crate::files::Files;
use crate::state::State;
use crate::view::{View, weigh_note};
use crate::weight::{Weight, weigh};
use crate::{FileView, Kind, Note, Origin, Tokens};

/// Files are restored only while the prompt stays under this share of its limit.
const FILL_WITH_FILES: f64 = 0.85;
/// How much the files may have grown since they were read, and still all be restored.
const FILE_GROWTH: f64 = 1.3;
/// The same for a short range, which one edit can double, as a share of the budget for files.
const GROWTH_OF_SHORT_RANGES: f64 = 0.1;
/// Lines differ in length, so a range that is cut down to a budget aims for this share of it.
const AIM: f64 = 0.9;
/// Fewer lines than this are of no use as the start of a range.
const LEAST_LINES: u64 = 10;

/// Collects the notes that restore files, while the prompt has room for them.
pub(super) struct Restorer<'a, S> {
    files: &'a Files,
    sources: &'a mut S,
    room: Weight,
    /// What the prompt shows already.
    shown: Vec<FileView>,
    /// The rules that the cut drops, which come back with their files.
    absent_rules: Vec<Note>,
    notes: Vec<Note>,
}

impl<'a, S: Sources> Restorer<'a, S> {
    /// `after` is what the cut leaves without the files. They come last because the memo and the
    /// preamble may be larger than was planned.
    pub(super) fn new(
        state: &'a State,
        draft: &Draft,
        after: &View,
        limit: Tokens,
        sources: &'a mut S,
    ) -> Self {
        let most = state.meter.weight(limit).times(FILL_WITH_FILES);
        let (older, tail) = state.view.split_live(draft.tail_start);
        let mut absent_rules = Vec::new();
        for (_, rule) in latest(older, tail, Kind::Rule) {
            if !after.notes(Kind::Rule).any(|n| n.source == rule.source) {
                absent_rules.push(rule);
            }
        }
        Self {
            files: &state.files,
            sources,
            room: most.saturating_sub(state.frame_weight() + after.weight),
            shown: after.files().cloned().collect(),
            absent_rules,
            notes: Vec::new(),
        }
    }

    /// The notes for the `needed` ranges and for those that `draft` chose. The more the first take,
    /// the fewer of the others there are.
    pub(super) fn restore(mut self, needed: &[FileView], draft: &Draft) -> Vec<Note> {
        let budgets = &draft.recipe.budgets;
        let mut for_needed = budgets.needed;
        for wanted in needed {
            let most = for_needed.min(self.room);
            if let Some((file, text)) = self.read_start(wanted, most) {
                self.add(file, text, &mut for_needed);
            }
        }

        let planned: Weight = draft.files_to_read().map(|held| held.weight).sum();
        let mut for_ranked =
            planned.times(FILE_GROWTH) + budgets.files.times(GROWTH_OF_SHORT_RANGES);
        if !self.notes.is_empty() {
            for_ranked = for_ranked.min(for_needed);
        }
        for held in draft.files_to_read() {
            if let Some((file, text)) = self.read(&held.file) {
                self.add(file, text, &mut for_ranked);
            }
        }
        // Rules come first, and then the ranges of each file together and in their order.
        let place = |note: &Note| {
            note.file
                .as_ref()
                .map(|file| (file.path.clone(), file.first))
        };
        self.notes.sort_by_key(place);
        self.notes
    }

    /// What `wanted` has become, without any lines at either end that are shown already.
    fn read(&mut self, wanted: &FileView) -> Option<(FileView, String)> {
        let (file, text) = self.sources.file(&self.files.follow_renames(wanted))?;
        let missing = trim_shown(&file, &self.shown)?;
        if missing == file {
            return Some((file, text));
        }
        self.sources.file(&missing)
    }

    /// The same, cut down to `most`.
    fn read_start(&mut self, wanted: &FileView, most: Weight) -> Option<(FileView, String)> {
        let (file, text) = self.read(wanted)?;
        let weight = weigh(&text);
        if weight <= most {
            return Some((file, text));
        }
        let share = AIM * most.0 as f64 / weight.0 as f64;
        let lines = (file.line_count() as f64 * share) as u64;
        if lines < LEAST_LINES {
            return None;
        }
        let last = file.first.saturating_add(lines - 1);
        self.sources.file(&file.with_range(file.first, last))
    }

    /// Adds the file and its rules, if the prompt has room and `budget` pays for the text.
    fn add(&mut self, file: FileView, text: String, budget: &mut Weight) {
        let contents = weigh(&text);
        let applies = |rule: &Note| file.rules.contains(&rule.source);
        let mut notes = self.absent_rules.clone();
        notes.retain(applies);
        notes.push(file_note(file.clone(), text));
        if contents > *budget || !self.room.try_spend(notes.iter().map(weigh_note).sum()) {
            return;
        }
        *budget = budget.saturating_sub(contents);
        self.absent_rules.retain(|rule| !applies(rule));
        self.notes.extend(notes);
        self.shown.push(file);
    }
}

/// `file` without the lines at either end that are in `shown`. `None` if that leaves none.
fn trim_shown(file: &FileView, shown: &[FileView]) -> Option<FileView> {
    let has = |view: &&FileView, line: u64| {
        view.path == file.path
            && view.digest == file.digest
            && (view.first..=view.last).contains(&line)
    };
    let mut first = file.first;
    while let Some(view) = shown.iter().find(|view| has(view, first)) {
        first = view.last.checked_add(1).filter(|&next| next <= file.last)?;
    }
    let mut last = file.last;
    while last > first
        && let Some(view) = shown.iter().find(|view| has(view, last))
    {
        last = view.first.saturating_sub(1);
    }
    Some(file.with_range(first, last))
}

fn file_note(file: FileView, text: String) -> Note {
    let FileView {
        path,
        first,
        last,
        lines,
        ..
    } = &file;
    let source = format!("{path}, lines {first}-{last} of {lines}, read again from disk");
    Note::new(Kind::File, Origin::Tool, source, text).with_file(file)
}
