//! Layer 4: folds finished rounds into a ledger, and keeps the archive within its budgets.
//!
//! The order of dropping: ledger lines age into one line a turn, oldest first; then those lines go, oldest first.
//! The user's messages go oldest first, except the very first.

use super::budget::{failure_gist, shorten};
use crate::archive::{Line, LineKind, Said, Segment};
use crate::budgets::Budgets;
use crate::context::State;
use crate::tokens::{gist, weigh};
use crate::view::{Answer, Body, Entry, Round};
use crate::{Call, Effect, Id, Tokens, log};

/// Ageing rewrites the cached archive, so each time it frees enough room for several more folds.
const AFTER_AGEING: f64 = 0.5;
const WORDS_AFTER_DROPPING: f64 = 0.8;
/// A longer ledger line or message is shown as an excerpt.
const SHARE_OF_ONE_ITEM: f64 = 0.15;

/// The archive after a fold.
pub(crate) struct Archived {
    /// Whether `segment` follows the existing ones, or replaces them.
    pub(crate) appends: bool,
    pub(crate) segment: Segment,
    /// Prose that the memo does not account for and the ledger does not hold.
    pub(crate) lost_prose: Tokens,
}

impl State {
    /// Archives the `folded` entries. With `ledger` false, only the user's words are kept.
    pub(crate) fn archive(&self, folded: &[&Entry], budgets: &Budgets, ledger: bool) -> Archived {
        let (mut segment, mut lost_prose) = self.transcribe(folded, budgets);
        let all = || self.view.segments.iter().chain([&segment]);
        let words_fit = all()
            .flat_map(|s| &s.said)
            .map(Said::weight)
            .sum::<Tokens>()
            <= budgets.words;
        let ledger_fits = all()
            .flat_map(|s| &s.lines)
            .map(Line::weight)
            .sum::<Tokens>()
            <= budgets.ledger;
        let appends = ledger && words_fit && ledger_fits;
        if !appends {
            let mut merged = Segment {
                said: all().flat_map(|s| s.said.clone()).collect(),
                unquoted: all().fold(0, |sum, s| s.unquoted.saturating_add(sum)),
                lines: all()
                    .filter(|_| ledger)
                    .flat_map(|s| s.lines.clone())
                    .collect(),
            };
            merged.said.sort_by_key(|said| said.id);
            if !words_fit {
                drop_oldest_words(&mut merged, budgets.words.times(WORDS_AFTER_DROPPING));
            }
            let unrecorded = |lines: &[Line]| -> Tokens {
                let findings = lines
                    .iter()
                    .filter(|l| l.kind == LineKind::Finding && l.id > self.cuts.memo_covers);
                findings.map(Line::weight).sum()
            };
            let before = unrecorded(&merged.lines);
            merged.lines = age(merged.lines, budgets.ledger.times(AFTER_AGEING));
            lost_prose += before - unrecorded(&merged.lines);
            segment = merged;
        }
        Archived {
            appends,
            segment,
            lost_prose,
        }
    }

    fn transcribe(&self, folded: &[&Entry], budgets: &Budgets) -> (Segment, Tokens) {
        let (mut segment, mut lost) = (Segment::default(), Tokens(0));
        let said = |id, text: &str, answered| Said {
            id,
            text: shorten(text, budgets.words.times(SHARE_OF_ONE_ITEM), id),
            answered,
        };
        let finding_cap = budgets.ledger.times(SHARE_OF_ONE_ITEM);
        for entry in folded {
            match &entry.body {
                Body::User { text, .. } => {
                    segment
                        .said
                        .push(said(entry.id, text, entry.id < self.answered_before))
                }
                Body::Note { .. } => {}
                Body::Round(round) => {
                    let turn = self.turn_of(entry.id);
                    let (lines, narration) = ledger_lines(entry.id, turn, round, finding_cap);
                    segment.lines.extend(lines);
                    if entry.id > self.cuts.memo_covers {
                        lost += narration;
                    }
                    for answer in &round.answers {
                        if let Effect::Answer(words) = &answer.outcome.effect {
                            segment
                                .said
                                .push(said(answer.id.unwrap_or(entry.id), words, true));
                        }
                    }
                }
            }
        }
        (segment, lost)
    }

    /// The last message of the user's before the record `id`.
    fn turn_of(&self, id: Id) -> Id {
        let live = self
            .view
            .live()
            .iter()
            .filter(|entry| entry.is_user())
            .map(|entry| entry.id);
        let archived = self
            .view
            .segments
            .iter()
            .filter_map(|segment| segment.said.last())
            .map(|said| said.id);
        live.chain(archived)
            .filter(|&turn| turn < id)
            .max()
            .unwrap_or_default()
    }
}

/// The lines for a round, and the weight of the prose that they leave out.
fn ledger_lines(id: Id, turn: Id, round: &Round, finding_cap: Tokens) -> (Vec<Line>, Tokens) {
    let prose = log::prose(&round.parts);
    let finding = |id, label: &str, text: &str| Line {
        id,
        turn,
        kind: LineKind::Finding,
        text: format!("{label}: {}", shorten(text, finding_cap, id)),
    };
    if round.answers.is_empty() {
        return (
            vec![finding(id, "You concluded", &prose)],
            weigh(&prose) - finding_cap,
        );
    }
    let line = |(call, answer): (&Call, &Answer)| {
        let id = answer.id.unwrap_or(id);
        match answer.outcome.effect {
            Effect::Report => finding(
                id,
                &format!("{} reported", describe(call, answer)),
                &answer.outcome.text,
            ),
            _ => Line {
                id,
                turn,
                kind: LineKind::Step,
                text: describe(call, answer),
            },
        }
    };
    (round.calls().map(line).collect(), weigh(&prose))
}

/// What ran, on what, with what outcome.
fn describe(call: &Call, answer: &Answer) -> String {
    let target = match &answer.outcome.effect {
        Effect::Read(file) | Effect::Unchanged(file) => {
            format!("{}:{}-{}", file.path, file.first, file.last)
        }
        Effect::Wrote { path, .. } => path.clone(),
        Effect::Ran { command, .. } => gist(command, Tokens(30)),
        _ => {
            let mut strings = call
                .input
                .as_object()
                .into_iter()
                .flatten()
                .filter_map(|(_, value)| value.as_str());
            gist(strings.next().unwrap_or_default(), Tokens(24))
        }
    };
    match answer.outcome.is_error {
        true => format!(
            "{} {target} → failed: {}",
            call.name,
            failure_gist(&answer.outcome.text)
        ),
        false => format!("{} {target}", call.name),
    }
}

fn drop_oldest_words(segment: &mut Segment, budget: Tokens) {
    let mut excess = segment.said.iter().map(Said::weight).sum::<Tokens>() - budget;
    let (before, mut first) = (segment.said.len(), true);
    segment.said.retain(|said| {
        let stays = std::mem::take(&mut first) || excess == Tokens(0);
        if !stays {
            excess = excess - said.weight();
        }
        stays
    });
    segment.unquoted = segment
        .unquoted
        .saturating_add((before - segment.said.len()) as u64);
}

/// Keeps the newest lines within two thirds of `budget`, and one line a turn before them within the rest.
fn age(mut lines: Vec<Line>, budget: Tokens) -> Vec<Line> {
    let recent = lines.split_off(first_within(&lines, budget.times(0.67)));
    let mut turns: Vec<Line> = lines
        .chunk_by(|a, b| a.turn == b.turn)
        .filter_map(one_line)
        .collect();
    turns.drain(..first_within(&turns, budget - recent.iter().map(Line::weight).sum()));
    turns.extend(recent);
    turns
}

/// Where the longest end of `lines` that fits `budget` starts.
fn first_within(lines: &[Line], budget: Tokens) -> usize {
    let mut spent = Tokens(0);
    let too_much = |line: &Line| {
        spent += line.weight();
        spent > budget
    };
    lines
        .iter()
        .rposition(too_much)
        .map_or(0, |index| index + 1)
}

fn one_line(turn: &[Line]) -> Option<Line> {
    let last = turn.last()?;
    let steps = turn.iter().map(|line| match line.kind {
        LineKind::Step => 1,
        LineKind::Finding => 0,
        LineKind::Turn(steps) => steps,
    });
    let upshot = turn
        .iter()
        .rfind(|line| line.kind != LineKind::Step)
        .map_or("", |line| &line.text);
    let kind = LineKind::Turn(steps.fold(0, u64::saturating_add));
    Some(Line {
        id: last.id,
        turn: last.turn,
        kind,
        text: gist(upshot, Tokens(30)),
    })
}
