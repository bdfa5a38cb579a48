//! Turns a plan into the record of a cut, with the memo and whatever is read again from outside.

use super::draft::{Draft, boundary, latest};
use crate::context::State;
use crate::cut::Fold;
use crate::layers::summary;
use crate::quoting::wrap;
use crate::tokens::weigh;
use crate::view::Entry;
use crate::{Context, Cut, Event, FileView, Kind, Layer, Memo, Note, Origin, Plan, Tokens};

/// What a cut reads again from outside the log. `()` supplies nothing.
pub trait Sources {
    /// The current text of about the lines in `file`, as a read would show it, and which lines those are.
    /// `None` leaves the file out.
    fn file(&mut self, _file: &FileView) -> Option<(FileView, String)> {
        None
    }

    /// The preamble as it is now, for a summary. `None` keeps the one in the context.
    fn preamble(&mut self) -> Option<Vec<Note>> {
        None
    }
}

impl Sources for () {}

impl Context {
    /// The event that makes the planned cut. Nothing changes until you record it.
    ///
    /// If the plan needs a memo and `memo` is `None`, a labelled mechanical digest takes its place.
    pub fn cut(&self, plan: Plan, memo: Option<Memo>, sources: &mut impl Sources) -> Event {
        let Plan {
            mut draft,
            mut decision,
            limit,
            ..
        } = plan;
        let memo_written = memo.is_some();
        let fold = draft
            .fold
            .take()
            .map(|fold| self.0.complete(fold, &draft, memo, limit, sources));
        let accounted_for = fold.is_some() && (memo_written || draft.needs_memo);
        let mut trial = self.0.view.clone();
        trial.rewrite(self.next_id(), &draft.edits, fold.clone(), draft.strip);
        decision.after = self.0.meter.tokens(self.0.frame_weight() + trial.weight);
        let unrecorded = if accounted_for {
            Tokens(0)
        } else {
            draft.unrecorded
        };
        Event::Cut(Box::new(Cut {
            decision,
            edits: draft.edits,
            fold,
            strip: draft.strip,
            unrecorded,
            memo_written,
        }))
    }
}

impl State {
    fn complete(
        &self,
        fold: Fold,
        draft: &Draft,
        memo: Option<Memo>,
        limit: Tokens,
        sources: &mut impl Sources,
    ) -> Fold {
        let (older, tail) = self
            .view
            .entries
            .split_at(draft.tail_start.min(self.view.entries.len()));
        let folded: Vec<&Entry> = older.iter().skip(self.view.archive_end).collect();
        let memo = match memo {
            Some(memo) => Some(summary::memo_note(memo)),
            None if draft.needs_memo => Some(self.digest_note(&folded, &draft.budgets)),
            None => self.memo_note().map(|m| {
                summary::carried(m, &draft.budgets, self.cuts.last_fold.unwrap_or_default())
            }),
        };
        let summarises = draft.layer == Layer::Summary;
        let current = || self.view.preamble().iter().filter_map(Entry::as_note);
        let preamble = summarises
            .then(|| sources.preamble())
            .flatten()
            .filter(|new| !new.iter().eq(current()));

        // Files give way to whatever turned out larger than planned.
        let weight = |notes: &mut dyn Iterator<Item = &Note>| {
            notes.map(|note| weigh(&wrap(note))).sum::<Tokens>()
        };
        let grown = weight(&mut preamble.iter().flatten()) - weight(&mut current());
        let planned: Tokens = draft.files.iter().map(|held| held.weight).sum();
        let spare = self.meter.weight(limit).times(0.85) - (draft.weight - planned) - grown;
        let mut room = spare.min(planned.times(1.3));
        let mut rules = if summarises {
            latest(&folded, tail, Kind::Rule)
        } else {
            Vec::new()
        };
        let mut take_rules = |file: &FileView| -> Vec<Note> {
            rules
                .extract_if(.., |rule| file.rules.contains(&rule.source))
                .cloned()
                .collect()
        };

        let mut notes: Vec<Note> = memo
            .into_iter()
            .chain([boundary()])
            .chain(fold.notes)
            .collect();
        notes.extend(
            tail.iter()
                .flat_map(Entry::files)
                .flat_map(|(file, _)| take_rules(file)),
        );
        for held in &draft.files {
            let Some((file, text)) = sources
                .file(&held.file)
                .filter(|(_, text)| weigh(text) <= room)
            else {
                continue;
            };
            room = room - weigh(&text);
            notes.extend(take_rules(&file));
            let source = format!(
                "{}, lines {}-{} of {}",
                file.path, file.first, file.last, file.lines
            );
            notes.push(Note {
                file: Some(file),
                ..Note::new(Kind::File, Origin::Tool, source, text)
            });
        }
        Fold {
            preamble,
            notes,
            ..fold
        }
    }
}
