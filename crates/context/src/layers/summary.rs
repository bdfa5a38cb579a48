//! Layer 5: the hand-off memo, how it is asked for and checked, and what stands in when it cannot
//! be had.

use super::nominations::Nominations;
use super::{media, micro_compact, snip};
use crate::budgets::Budgets;
use crate::cut::Strip;
use crate::state::State;
use crate::view::{Entry, Round, View};
use crate::weight::{Weight, head, tail, weigh};
use crate::{Context, Kind, Note, Origin, Plan, Reply, Request, Stop, Timestamp, layout, log};

/// After this many failures in a row, memos are no longer asked for unless the user does.
pub(crate) const MEMO_ATTEMPTS: u32 = 3;
/// Words asked for, for each token of the budget. This leaves room for a model that runs over.
const WORDS_PER_TOKEN: f64 = 0.25;
/// A longer memo costs more in output than it adds.
const MOST_WORDS: u64 = 900;
/// A numbered line of source code, for telling the model how many it may ask for.
const TYPICAL_LINE: Weight = Weight(13);

const DIGEST_SOURCE: &str = "mechanical digest";
const DIGEST_LABEL: &str = "Mechanical digest: no summary could be had from the model, so this was \
                            put together by code and may miss things. Use Recall for details.\n";
const DIGEST_REMARKS: &str = "\nYour latest remarks:\n";
/// The share of the memo's budget for each of a digest's two parts. The rest is for its label.
const DIGEST_PART_SHARE: f64 = 0.4;

/// A hand-off memo that may be committed.
#[derive(Clone, Debug)]
pub struct Memo {
    text: String,
    pub(crate) nominations: Nominations,
}

impl Memo {
    /// A memo from any source, such as one that the user edited. Nothing is checked.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            nominations: Nominations::default(),
        }
    }

    /// What it says.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn note(&self) -> Note {
        let source = "your hand-off memo";
        Note::new(Kind::Memo, Origin::Assistant, source, &self.text)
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
    /// It is a fork of the prefix as last sent, so it reads from the cache. Where that prefix is
    /// cold or does not fit, it is a shrunken copy.
    pub fn memo_request(&self, now: Timestamp, plan: &Plan) -> Option<Request<'_>> {
        let state = &self.0;
        let end = plan.memo_scope()?.max(state.cache.sent_entries());
        let end = end.min(state.view.entries.len());
        let question = question(self, plan, end);

        let whole = layout::side(state, now, end, &question);
        let fits = whole.max_output() >= self.memo_allowance();
        let mut rounds = state.view.entries[..end].iter().filter_map(Entry::as_round);
        // A shrunken copy would lose the thinking, which is what the memo is most needed for.
        if fits && (state.cache.is_warm(now) || rounds.any(Round::has_thinking)) {
            return Some(whole);
        }
        let entries = shrunken(state, end, &question);
        Some(layout::uncached_side(state, now, entries, &question))
    }

    /// The memo in a reply to the [`memo_request`](Self::memo_request).
    ///
    /// The reply may also quote rules of the user's to keep, release long messages that are no
    /// longer needed, and name lines of files to restore. [`cut`](Self::cut) checks each of those
    /// against the conversation.
    ///
    /// # Errors
    /// If it must not be committed. Record an [`Event::MemoFailed`](crate::Event::MemoFailed) and
    /// plan again: after three failures, plans use a mechanical digest.
    pub fn check_memo(&self, reply: &Reply) -> Result<Memo, MemoError> {
        if reply.calls().next().is_some() {
            return Err(MemoError::CallsTool);
        }
        if reply.stop != Stop::Done {
            return Err(MemoError::Unfinished);
        }
        let (text, nominations) = Nominations::split_from(&reply.text());
        if text.is_empty() {
            return Err(MemoError::Empty);
        }
        if weigh(&text) > self.0.budgets().memo {
            return Err(MemoError::Oversized);
        }
        Ok(Memo { text, nominations })
    }

    /// The memo now in the context.
    pub fn memo(&self) -> Option<&str> {
        self.0.view.memo().map(|note| note.text.as_str())
    }
}

/// What to ask of a model that is shown the first `end` entries.
fn question(context: &Context, plan: &Plan, end: usize) -> String {
    let words = context.memo_allowance().times(WORDS_PER_TOKEN).0;
    let words = words.min(MOST_WORDS).to_string();
    let mut question = include_str!("../prompts/memo.md").replace("{words}", &words);
    let unseen = &context.0.view.entries[end..];
    let mut unseen_rounds = unseen.iter().filter_map(Entry::as_round);
    if unseen_rounds.any(|round| round.calls().next().is_some()) {
        question += include_str!("../prompts/later_calls.md");
    }
    if context.files().next().is_some() {
        let lines = context.0.budgets().needed.0 / TYPICAL_LINE.0;
        question += &include_str!("../prompts/needs.md").replace("{lines}", &lines.to_string());
    }
    question += &plan.release_offer(&context.0.view);
    if let Some(focus) = plan.focus() {
        let focus = head(focus, context.0.budgets().pin);
        question += &format!("\nThe user asks you to focus on: {focus}");
    }
    question
}

/// The first `end` entries without media, thinking or old results. If that still leaves no room for
/// `question`, the oldest rounds go too, then restored files, then anything.
fn shrunken(state: &State, end: usize, question: &str) -> Vec<Entry> {
    let mut view = state.view.clone();
    view.truncate(end);
    let mut edits = media::remove_oldest(view.live(), 0);
    edits.extend(snip::snip(view.live(), &[], &[]));
    edits.extend(micro_compact::clear(state, view.live(), &[]));
    view.rewrite(state.last_id, &edits, None, None, Strip::All);

    let weight = state.frame_weight() + view.weight + weigh(question);
    let mut excess = weight.saturating_sub(state.meter.weight(state.ceiling()));
    let order: [fn(&Entry) -> bool; 4] = [
        |entry| entry.as_round().is_some(),
        |entry| entry.as_note().is_some_and(|note| note.kind == Kind::File),
        |entry| entry.as_note().is_some_and(|n| n.kind == Kind::Reminder),
        |_| true,
    ];
    let mut entries = view.entries;
    for may_go in order {
        for entry in std::mem::take(&mut entries) {
            if excess > Weight::ZERO && may_go(&entry) {
                excess = excess.saturating_sub(entry.weight);
            } else {
                entries.push(entry);
            }
        }
    }
    entries
}

/// Stands in for a memo: the last real one, and the latest of what the model said in `folded`.
pub(crate) fn digest(view: &View, folded: &[Entry], budgets: &Budgets) -> Note {
    let last_real_memo = match view.memo() {
        None => "",
        // The log holds an earlier digest only as text, so its memo has to be found in that.
        Some(note) if note.source == DIGEST_SOURCE => {
            let (labelled, _) = note.text.split_once(DIGEST_REMARKS).unwrap_or_default();
            labelled.trim_start_matches(DIGEST_LABEL)
        }
        Some(note) => &note.text,
    };
    let rounds = folded.iter().filter_map(Entry::as_round);
    let remarks: Vec<String> = rounds.map(|round| log::prose(&round.parts)).collect();
    let share = budgets.memo.times(DIGEST_PART_SHARE);
    let text = format!(
        "{DIGEST_LABEL}{}{DIGEST_REMARKS}{}",
        head(last_real_memo, share),
        tail(remarks.join("\n").trim(), share)
    );
    Note::new(Kind::Memo, Origin::Assistant, DIGEST_SOURCE, text)
}

/// The skills that outlast a summary: the start of each, newest first until the budget is spent.
pub(crate) fn restore_skills(skills: Vec<Note>, budgets: &Budgets) -> Vec<Note> {
    let mut left = budgets.skills;
    let mut restored = Vec::new();
    for mut skill in skills.into_iter().rev() {
        let start = head(&skill.text, budgets.skill);
        if !left.try_spend(weigh(start)) {
            break;
        }
        if start.len() < skill.text.len() {
            skill.text = format!("{start}\n(The rest is left out. Load the skill again for it.)");
        }
        skill.excerpt = None;
        restored.push(skill);
    }
    restored.reverse();
    restored
}
