//! The dry run of a fold: a cut that replaces older entries by an archive and a few notes.

use std::collections::HashSet;

use super::carry::Carried;
use super::draft::{Draft, Recipe, THINKING_WORTH, counted, thinking_in};
use crate::budgets::Budgets;
use crate::content::Lasting;
use crate::cut::{Edit, Fold, Strip};
use crate::files::Held;
use crate::layers::{collapse, micro_compact, outdated, shrink, summary, words};
use crate::refresh::Refresh;
use crate::state::State;
use crate::view::{Entry, weigh_note};
use crate::weight::Weight;
use crate::{Id, Kind, Layer, Note, Origin, pins};

/// A round holds its calls and prose as well as its results, so it may pass their budget this far.
const ROUND_ALLOWANCE: f64 = 1.2;

pub(super) fn draft(state: &State, recipe: Recipe, tail_start: usize, carried: Carried) -> Draft {
    let view = &state.view;
    let budgets = &recipe.budgets;
    let (older, tail) = view.split_live(tail_start);

    let words = words::fold(state, older, tail, recipe.room);
    let mut kept = Kept::new(&words);
    kept.add_rounds(state, tail, budgets);
    let outdated = outdated::notes(&state.files, tail);
    let mut staying_notes = lasting_notes(state, older, budgets);
    staying_notes.extend(
        tail.iter()
            .filter(|entry| !outdated.iter().any(|name| name.is_of(entry))),
    );
    // These are restated below, and may be too long to have twice.
    staying_notes.retain(|entry| !state.pins.is_users(entry));
    kept.add_notes(staying_notes, budgets);
    let (staying, folded): (Vec<&Entry>, Vec<&Entry>) =
        view.live().iter().partition(|e| kept.ids.contains(&e.id));

    let archived = if recipe.layer == Layer::Summary {
        collapse::words_only(view, &words)
    } else {
        collapse::with_ledger(state, &folded, &words, budgets)
    };
    let mut notes = state.pins.restate_users(pins::users_budget(state));
    notes.extend(state.pins.restate(budgets, tail));
    notes.extend(carried_instructions(&recipe, older, tail));
    notes.extend(notice_of_images(state, older, &kept));
    notes.extend(carried.scripts.iter().map(|script| script.note()));

    let kept_thinking = thinking_in(staying.iter().copied());
    let strip = if state.model.binds_thinking {
        Strip::AfterChange
    } else if kept_thinking > budgets.round {
        Strip::All
    } else {
        Strip::None
    };
    let voided = match strip {
        Strip::None => Weight::ZERO,
        Strip::AfterChange | Strip::All => kept_thinking,
    };
    let lost_thinking = voided + thinking_in(folded.iter().copied());

    let intact = if archived.appends {
        view.archive_end
    } else {
        view.preamble_end
    };
    let staying_weight: Weight = staying.iter().map(|e| e.weight_after(&kept.edits)).sum();
    let written = archived.segment.notes().chain([boundary()]);
    let weight = state.frame_weight()
        + view.weight_before(intact)
        + written.map(|note| weigh_note(&note)).sum()
        + notes.iter().map(weigh_note).sum()
        + state.pins.rules_weight().min(budgets.pin)
        + carried.files.iter().map(|held| held.weight).sum()
        + staying_weight.saturating_sub(voided);

    let folded_rounds = folded.iter().filter_map(|entry| entry.as_round()).count();
    Draft {
        recipe,
        edits: kept.edits,
        fold: Some(Fold {
            preamble: None,
            appends: archived.appends,
            segment: archived.segment,
            notes,
            kept: staying.iter().map(|entry| entry.id).collect(),
            rules: Vec::new(),
        }),
        strip,
        refresh: Refresh::default(),
        tail_start,
        intact,
        weight,
        words_weight: words.weight(),
        unrecorded: state.cuts.unrecorded
            + archived.lost_prose
            + lost_thinking.times(THINKING_WORTH),
        needs_memo: false,
        abridged: words.abridged(),
        kept: describe_kept(tail, &carried.files),
        dropped: counted(folded_rounds, "finished round"),
        carried,
    }
}

/// The entries that stay where they are, and the changes that bring them within their budgets.
struct Kept {
    ids: HashSet<Id>,
    edits: Vec<Edit>,
}

impl Kept {
    fn new(words: &words::Words<'_>) -> Self {
        Self {
            ids: words.live.iter().map(|entry| entry.id).collect(),
            edits: words.edits.clone(),
        }
    }

    fn add_rounds(&mut self, state: &State, tail: &[Entry], budgets: &Budgets) {
        self.edits.extend(micro_compact::withdraw_unchanged(tail));
        self.edits.extend(outdated::results(&state.files, tail));
        for entry in tail {
            if let Some(round) = entry.as_round() {
                self.ids.insert(entry.id);
                let entry = entry.after(&self.edits);
                let budget = budgets.round.times(ROUND_ALLOWANCE);
                if entry.weight.saturating_sub(round.thinking) > budget {
                    self.edits.extend(shrink::entry(&entry, budget));
                }
            }
        }
    }

    fn add_notes(&mut self, entries: Vec<&Entry>, budgets: &Budgets) {
        let mut notes: Vec<(Id, Note)> = entries
            .into_iter()
            .filter_map(|entry| Some((entry.id, entry.as_note()?.clone())))
            .collect();
        // If any must go, the first do: hooks' output before rules, and reports last of all.
        notes.sort_by_key(|(_, note)| (note.lasting.is_some(), note.origin != Origin::Hook));
        for (id, note) in shrink::notes(notes, budgets.notes) {
            self.ids.insert(id);
            self.edits.extend(note.excerpt.map(|to| Edit::text(id, to)));
        }
    }
}

/// The reports in `older`, and the objections of a turn that is still open: always the newest, and
/// earlier ones within their budget. The others go to the ledger.
fn lasting_notes<'a>(state: &State, older: &'a [Entry], budgets: &Budgets) -> Vec<&'a Entry> {
    let mut left = budgets.lasting;
    let mut later_texts = HashSet::new();
    let mut kept = Vec::new();
    for entry in older.iter().rev() {
        let Some(note) = entry.as_note() else {
            continue;
        };
        let still_holds = match note.lasting {
            Some(Lasting::Report) => true,
            Some(Lasting::Objection) => state.turns.is_open(entry.id),
            None => false,
        };
        if !still_holds || !later_texts.insert(&note.text) {
            continue;
        }
        if left.try_spend(entry.weight) || kept.is_empty() {
            kept.push(entry);
        }
    }
    kept.reverse();
    kept
}

/// The skills and rules in `older` that the fold restates. A collapse keeps them all. A summary
/// keeps the start of recent skills, and the rules for the files in the tail.
fn carried_instructions(recipe: &Recipe, older: &[Entry], tail: &[Entry]) -> Vec<Note> {
    let without_ids = |notes: Vec<(Id, Note)>| notes.into_iter().map(|(_, note)| note);
    let skills = without_ids(latest(older, tail, Kind::Skill));
    let mut rules = latest(older, tail, Kind::Rule);
    if recipe.layer != Layer::Summary {
        return skills.chain(without_ids(rules)).collect();
    }
    rules.retain(|(_, rule)| {
        let mut files = tail.iter().flat_map(Entry::files);
        files.any(|(file, _)| file.rules.contains(&rule.source))
    });
    let mut notes = summary::restore_skills(skills.collect(), &recipe.budgets);
    notes.extend(without_ids(shrink::notes(rules, recipe.budgets.notes)));
    notes
}

/// A finished message that stays for its images has lost its answer, and would look like a new
/// task.
fn notice_of_images(state: &State, older: &[Entry], kept: &Kept) -> Option<Note> {
    let messages = older.iter().filter(|entry| entry.is_user());
    let count = messages
        .filter(|entry| kept.ids.contains(&entry.id) && !state.turns.is_open(entry.id))
        .count();
    if count == 0 {
        return None;
    }
    let text = format!(
        "The user's next {} came in earlier turns, which have ended. They stay for their images.",
        counted(count, "message")
    );
    Some(Note::reminder("earlier images", text))
}

fn describe_kept(tail: &[Entry], files: &[Held]) -> String {
    let rounds = tail.iter().filter_map(Entry::as_round).count();
    let steps = counted(rounds, "recent step");
    let paths: Vec<&str> = files.iter().map(|held| held.file.path.as_str()).collect();
    if paths.is_empty() {
        return format!("your messages, the pins and {steps}");
    }
    format!(
        "your messages, the pins, {steps} and lines of {}",
        paths.join(", ")
    )
}

/// The notice that tells the model what a fold has done.
pub(super) fn boundary() -> Note {
    Note::reminder("boundary", include_str!("../prompts/boundary.md"))
}

/// The latest note of each source in `older`, oldest first, unless `tail` has a later one.
pub(super) fn latest(older: &[Entry], tail: &[Entry], kind: Kind) -> Vec<(Id, Note)> {
    let in_tail = tail.iter().filter_map(Entry::as_note);
    let in_tail = in_tail.filter(|note| note.kind == kind);
    let mut sources: HashSet<&str> = in_tail.map(|note| note.source.as_str()).collect();
    let mut notes = Vec::new();
    for entry in older.iter().rev() {
        if let Some(note) = entry.as_note()
            && note.kind == kind
            && sources.insert(&note.source)
        {
            notes.push((entry.id, note.clone()));
        }
    }
    notes.reverse();
    notes
}
