//! Turns a plan into the record of a cut, with the memo and whatever is read again from outside.

use super::Plan;
use super::draft::Draft;
use super::fold::{boundary, latest};
use crate::archive::Segment;
use crate::cut::Fold;
use crate::excerpt::shorten;
use crate::layers::summary;
use crate::state::State;
use crate::view::{Entry, weigh_note};
use crate::weight::{Weight, weigh};
use crate::{Abridged, Cut, FileView, Kind, Layer, Memo, Note, Origin, Tokens, Trigger};

/// Files are restored only while the prompt stays under this share of its limit.
const FILL_WITH_FILES: f64 = 0.85;
/// How much the files may have grown since they were read, and still all be restored.
const FILE_GROWTH: f64 = 1.3;

/// What a cut reads again from outside the log. `()` supplies nothing.
pub trait Sources {
    /// The current text of about the lines in `file`, as a read would show it, and which lines
    /// those are. `None` leaves the file out.
    fn file(&mut self, _file: &FileView) -> Option<(FileView, String)> {
        None
    }

    /// The preamble as it is now, for a summary. `None` keeps the one in the context.
    fn preamble(&mut self) -> Option<Vec<Note>> {
        None
    }
}

impl Sources for () {}

pub(super) fn cut(
    state: &State,
    mut plan: Plan,
    memo: Option<Memo>,
    sources: &mut impl Sources,
) -> Cut {
    plan.catch_up(state);
    let Plan {
        mut draft,
        mut decision,
        limit,
        ..
    } = plan;

    let mut fold = draft.fold.take();
    if let Some(fold) = &mut fold {
        if let Some(memo) = &memo {
            fold.rules = memo.nominations.verified_rules(&state.view);
            if decision.trigger != Trigger::Price {
                for message in release(state, fold, memo) {
                    decision.abridged.retain(|other| other.id != message.id);
                    decision.abridged.push(message);
                }
            }
        }
        if draft.recipe.layer == Layer::Summary {
            let current = state.view.preamble().iter().filter_map(Entry::as_note);
            fold.preamble = sources.preamble().filter(|new| !new.iter().eq(current));
        }
        let mut notes = Vec::from_iter(memo_note(state, &draft, memo.as_ref()));
        notes.push(boundary());
        notes.extend(standing_rules(state, &draft, fold));
        notes.append(&mut fold.notes);
        fold.notes = notes;
        restore_files(state, &draft, fold, limit, sources);
        if memo.is_some() || draft.needs_memo {
            draft.unrecorded = Weight::ZERO;
        }
    }
    let after = weight_after(state, &draft, fold.as_ref());
    decision.after = state.meter.tokens(after);
    Cut {
        decision,
        edits: draft.edits,
        fold,
        strip: draft.strip,
        unrecorded: draft.unrecorded,
        memo_written: memo.is_some(),
    }
}

fn weight_after(state: &State, draft: &Draft, fold: Option<&Fold>) -> Weight {
    let mut trial = state.view.clone();
    trial.rewrite(state.next_id(), &draft.edits, fold.cloned(), draft.strip);
    state.frame_weight() + trial.weight
}

/// The new memo, or a digest in its place, or the old memo if no new one was needed.
fn memo_note(state: &State, draft: &Draft, memo: Option<&Memo>) -> Option<Note> {
    let budgets = &draft.recipe.budgets;
    let mut note = match memo {
        Some(memo) => memo.note(),
        None if draft.needs_memo => {
            let (older, _) = state.view.split_live(draft.tail_start);
            summary::digest(&state.view, older, budgets)
        }
        None => state.view.memo()?.clone(),
    };
    // It may have been written for a larger window.
    let shown = shorten(&note.text, budgets.memo, state.next_id());
    note.excerpt = Some(shown).filter(|shown| *shown != note.text);
    Some(note)
}

/// Shortens the messages that `memo` releases. If there are any, the whole archive is rewritten.
fn release(state: &State, fold: &mut Fold, memo: &Memo) -> Vec<Abridged> {
    let nominations = &memo.nominations;
    if fold.appends && state.view.said().any(|said| nominations.releases(said)) {
        fold.segment = Segment::joined(state.view.segments.iter().chain([&fold.segment]));
        fold.appends = false;
    }
    nominations.release(&mut fold.segment.said)
}

/// The verified rules whose messages will not show them after this fold.
fn standing_rules(state: &State, draft: &Draft, fold: &Fold) -> Option<Note> {
    if state.pins.rules_weight() == Weight::ZERO && fold.rules.is_empty() {
        return None;
    }
    let mut after = state.view.clone();
    after.rewrite(
        state.next_id(),
        &draft.edits,
        Some(fold.clone()),
        draft.strip,
    );
    let mut pins = state.pins.clone();
    pins.add_rules(&fold.rules, &draft.recipe.budgets);
    pins.restate_rules(&after)
}

/// Adds the files that the draft chose to `fold`, read afresh and each with its rules, while there
/// is room. They come last because the memo and the preamble may be larger than was planned.
fn restore_files(
    state: &State,
    draft: &Draft,
    fold: &mut Fold,
    limit: Tokens,
    sources: &mut impl Sources,
) {
    let most = state.meter.weight(limit).times(FILL_WITH_FILES);
    let mut room = most.saturating_sub(weight_after(state, draft, Some(fold)));
    let planned: Weight = draft.files.iter().map(|held| held.weight).sum();
    let mut for_contents = planned.times(FILE_GROWTH);

    let (older, tail) = state.view.split_live(draft.tail_start);
    let known_rules = latest(older, tail, Kind::Rule);
    for held in &draft.files {
        let Some((file, text)) = sources.file(&held.file) else {
            continue;
        };
        let contents = weigh(&text);
        let mut notes = Vec::new();
        for (_, rule) in &known_rules {
            let is_this_rule = |note: &Note| note.kind == Kind::Rule && note.source == rule.source;
            if file.rules.contains(&rule.source) && !fold.notes.iter().any(is_this_rule) {
                notes.push(rule.clone());
            }
        }
        notes.push(file_note(file, text));
        if contents <= for_contents && room.try_spend(notes.iter().map(weigh_note).sum()) {
            for_contents = for_contents.saturating_sub(contents);
            fold.notes.extend(notes);
        }
    }
}

fn file_note(file: FileView, text: String) -> Note {
    let FileView {
        path,
        first,
        last,
        lines,
        ..
    } = &file;
    let source = format!("{path}, lines {first}-{last} of {lines}");
    let mut note = Note::new(Kind::File, Origin::Tool, source, text);
    note.file = Some(file);
    note
}
