//! Turns a plan into the record of a cut, with the memo and whatever is read again from outside.

use super::Plan;
use super::draft::Draft;
use super::fold::boundary;
use super::restore::Restorer;
use crate::archive::Segment;
use crate::cut::Fold;
use crate::excerpt::shorten;
use crate::layers::summary;
use crate::refresh::NoteName;
use crate::state::State;
use crate::view::{Entry, View};
use crate::weight::Weight;
use crate::{Abridged, Cut, FileView, Kind, Layer, Memo, Note, Trigger};

/// What a cut reads again from outside the log. `()` supplies nothing.
pub trait Sources {
    /// The current text of the lines in `file`, as a read would show it, and which lines those are.
    /// If the file has changed, they may have moved. `None` leaves the file out.
    ///
    /// A range that the model named may run past the end, and its [`FileView::lines`] may be 0.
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
    } else if memo.is_some() {
        let is_memo = |entry: &&Entry| entry.as_note().is_some_and(|n| n.kind == Kind::Memo);
        let old_memos = state.view.live().iter().filter(is_memo);
        let new_memo = memo_note(state, &draft, memo.as_ref());
        draft
            .refresh
            .removed
            .extend(old_memos.filter_map(NoteName::of));
        draft.refresh.notes.extend(new_memo);
    }
    let has_digest = fold.is_some() && draft.needs_memo;
    if memo.is_some() || has_digest {
        draft.unrecorded = Weight::ZERO;
    }

    let needed = match &memo {
        Some(memo) => memo.nominations.verified_ranges(state),
        None => Vec::new(),
    };
    let without_files = view_after(state, &draft, fold.as_ref());
    let files =
        Restorer::new(state, &draft, &without_files, limit, sources).restore(&needed, &draft);
    match &mut fold {
        Some(fold) => fold.notes.extend(files),
        None => draft.refresh.notes.extend(files),
    }

    let after = view_after(state, &draft, fold.as_ref());
    decision.after = state.meter.tokens(state.frame_weight() + after.weight);
    Cut {
        decision,
        edits: draft.edits,
        fold,
        refresh: Some(draft.refresh).filter(|refresh| !refresh.is_empty()),
        strip: draft.strip,
        unrecorded: draft.unrecorded,
        memo_written: memo.is_some(),
    }
}

fn view_after(state: &State, draft: &Draft, fold: Option<&Fold>) -> View {
    let mut view = state.view.clone();
    let refresh = Some(&draft.refresh);
    view.rewrite(
        state.next_id(),
        &draft.edits,
        fold.cloned(),
        refresh,
        draft.strip,
    );
    view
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
    let after = view_after(state, draft, Some(fold));
    let mut pins = state.pins.clone();
    pins.add_rules(&fold.rules, &draft.recipe.budgets);
    pins.restate_rules(&after)
}
