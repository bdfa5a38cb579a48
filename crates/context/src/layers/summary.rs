//! Layer 5: the hand-off memo, how it is asked for and checked, and what stands in when it cannot be had.

use std::collections::HashSet;

use super::budget::shorten;
use super::{micro_compact, snip};
use crate::budgets::Budgets;
use crate::context::State;
use crate::cut::Strip;
use crate::tokens::{head, tail, weigh};
use crate::view::Entry;
use crate::{Context, Kind, Note, Origin, Plan, Reply, Request, Stop, Timestamp, Tokens, log};

/// After this many failures in a row, memos are no longer asked for unless the user does.
pub(crate) const MEMO_ATTEMPTS: u32 = 3;
const DIGEST_SOURCE: &str = "mechanical digest";

/// A hand-off memo that may be committed.
#[derive(Clone, Debug)]
pub struct Memo(pub(crate) String);

impl Memo {
    /// A memo from any source, such as one that the user edited. Nothing is checked.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// What it says.
    pub fn text(&self) -> &str {
        &self.0
    }
}

/// Why a reply cannot serve as a memo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MemoError {
    /// It has no text.
    #[error("the summary was empty")]
    Empty,
    /// It stopped before its end.
    #[error("the summary was cut off or refused")]
    Unfinished,
    /// It is longer than its budget.
    #[error("the summary was too long")]
    Oversized,
    /// It asks for a tool, which must not be run.
    #[error("the model called a tool instead of summarising")]
    CallsTool,
}

impl Context {
    /// The request for the memo that `plan` needs, if it needs one.
    ///
    /// It is a fork of the prefix as last sent, so it reads from the cache. Where that prefix is cold or does not
    /// fit, it is a shrunken copy.
    pub fn memo_request(&self, now: Timestamp, plan: &Plan) -> Option<Request<'_>> {
        let state = &self.0;
        let focus = plan
            .focus()
            .map(|focus| format!("\nThe user asks you to focus on: {focus}"))
            .unwrap_or_default();
        // Asking for well under the budget leaves room for a model that runs over.
        let words = state
            .meter
            .tokens(state.budgets().memo)
            .times(0.25)
            .0
            .min(900);
        let question =
            include_str!("../prompts/memo.md").replace("{words}", &words.to_string()) + &focus;
        let end = state
            .cache
            .sent_entries()
            .max(plan.memo_scope()?)
            .min(state.view.entries.len());
        let entries = &state.view.entries[..end];
        let whole = state.fork_at(now, end, &question);
        let has_thinking = entries
            .iter()
            .filter_map(Entry::as_round)
            .any(|round| round.has_thinking());
        let fits = whole.max_output() >= state.meter.tokens(state.budgets().memo);
        Some(match fits && (state.is_warm(now) || has_thinking) {
            true => whole,
            false => state.fork_of(now, state.shrunken(end), &question),
        })
    }

    /// The memo in a reply to the [`memo_request`](Self::memo_request).
    ///
    /// # Errors
    /// If it must not be committed. Record an [`Event::MemoFailed`](crate::Event::MemoFailed) and plan again: after
    /// three failures, plans use a mechanical digest.
    pub fn check_memo(&self, reply: &Reply) -> Result<Memo, MemoError> {
        let text = reply.text();
        match text.trim() {
            _ if reply.calls().next().is_some() => Err(MemoError::CallsTool),
            _ if reply.stop != Stop::Done => Err(MemoError::Unfinished),
            "" => Err(MemoError::Empty),
            text if weigh(text) > self.0.budgets().memo => Err(MemoError::Oversized),
            text => Ok(Memo::new(text)),
        }
    }

    /// The memo now in the context.
    pub fn memo(&self) -> Option<&str> {
        self.0.memo_note().map(|note| note.text.as_str())
    }
}

impl State {
    pub(crate) fn memo_note(&self) -> Option<&Note> {
        self.view.notes(Kind::Memo).next_back()
    }

    /// The first `end` entries without media, thinking or old results, and if need be without the oldest rounds.
    fn shrunken(&self, end: usize) -> Vec<Entry> {
        let mut view = self.view.clone();
        view.entries.truncate(end.max(view.archive_end));
        let mut edits = snip::snip(view.live(), &[], &HashSet::new());
        edits.extend(micro_compact::clear(view.live(), &[]));
        view.rewrite(self.last_id, &edits, None, Strip::All);
        let room = self.meter.weight(self.ceiling()) - self.frame_weight();
        let (mut excess, mut entries) = (view.weight - room, view.entries);
        let is_file = |entry: &Entry| entry.as_note().is_some_and(|note| note.kind == Kind::File);
        for droppable in [
            |entry: &Entry| entry.as_round().is_some(),
            is_file,
            |_: &Entry| true,
        ] {
            entries.retain(|entry| {
                let goes = excess > Tokens(0) && droppable(entry);
                if goes {
                    excess = excess - entry.weight;
                }
                !goes
            });
        }
        entries
    }

    /// Stands in for a memo: the last real one, and the latest of what the model has said since.
    pub(crate) fn digest_note(&self, folded: &[&Entry], budgets: &Budgets) -> Note {
        let share = budgets.memo.times(0.4);
        let earlier = self
            .memo_note()
            .map_or("", |note| match note.source.as_str() {
                DIGEST_SOURCE => note
                    .text
                    .split_once(SINCE)
                    .map_or("", |(text, _)| text.trim_start_matches(LABEL)),
                _ => &note.text,
            });
        let said: Vec<_> = folded
            .iter()
            .filter_map(|entry| entry.as_round())
            .map(|r| log::prose(&r.parts))
            .collect();
        let text = format!(
            "{LABEL}{}{SINCE}{}",
            head(earlier, share),
            tail(said.join("\n").trim(), share)
        );
        Note::new(Kind::Memo, Origin::Assistant, DIGEST_SOURCE, text)
    }
}

const LABEL: &str = "Mechanical digest: no summary could be had from the model, so this was put together by code \
                     and may miss things. Use Recall for details.\n";
const SINCE: &str = "\nYour latest remarks:\n";

pub(crate) fn memo_note(memo: Memo) -> Note {
    Note::new(Kind::Memo, Origin::Assistant, "your hand-off memo", memo.0)
}

/// The skills that outlast a summary: the start of each, newest first until the budget is spent.
pub(crate) fn restore_skills<'a>(
    skills: impl DoubleEndedIterator<Item = &'a Note>,
    budgets: &Budgets,
) -> Vec<Note> {
    let mut left = budgets.skills;
    let mut restored: Vec<Note> = Vec::new();
    for skill in skills.rev() {
        let start = head(&skill.text, budgets.skill);
        if weigh(start) > left {
            break;
        }
        left = left - weigh(start);
        let rest = if start.len() < skill.text.len() {
            "\n(The rest is left out. Load the skill again for it.)"
        } else {
            ""
        };
        restored.push(Note {
            text: format!("{start}{rest}"),
            ..skill.clone()
        });
    }
    restored.reverse();
    restored
}

/// A memo that was written for a larger window is shortened like any other text.
pub(crate) fn carried(memo: &Note, budgets: &Budgets, fold: crate::Id) -> Note {
    Note {
        text: shorten(&memo.text, budgets.memo, fold),
        ..memo.clone()
    }
}
