//! Layer 4: folds finished rounds into a ledger, and keeps the ledger within its budget.
//!
//! Over that budget, lines age into one line a turn, oldest first; then those lines go, oldest
//! first.

use super::words::Words;
use crate::archive::{LedgerLine, LineKind, Segment};
use crate::budgets::Budgets;
use crate::excerpt::{GIST, failure_gist, gist, shorten};
use crate::runs::tally;
use crate::state::State;
use crate::view::{Answer, Body, Entry, View};
use crate::weight::{Weight, weigh};
use crate::{Call, Effect, Id, log};

/// Ageing rewrites the cached archive, so each time it frees enough room for several more folds.
const AFTER_AGEING: f64 = 0.5;
/// The share of an aged ledger that keeps its newest lines as they are.
const RECENT_SHARE: f64 = 0.67;
/// A conclusion or report longer than this share of the ledger is shown as an excerpt.
const ONE_FINDING_SHARE: f64 = 0.15;
/// About one line of a terminal: how much of a command, or of a turn's upshot, to quote.
const ONE_LINE: Weight = Weight(30);

/// The archive after a fold.
pub(crate) struct Archived {
    /// Whether `segment` follows the existing ones, or replaces them.
    pub(crate) appends: bool,
    pub(crate) segment: Segment,
    /// Prose that the memo does not account for and the ledger does not hold.
    pub(crate) lost_prose: Weight,
}

/// Archives the `folded` entries as a ledger, beside the user's `words`.
pub(crate) fn with_ledger(
    state: &State,
    folded: &[&Entry],
    words: &Words<'_>,
    budgets: &Budgets,
) -> Archived {
    let view = &state.view;
    let (new_lines, lost_prose) = transcribe(state, folded, budgets);
    let old_lines = view.segments.iter().flat_map(|segment| &segment.lines);
    let old_weight: Weight = old_lines.clone().map(LedgerLine::weight).sum();
    let ledger_weight = old_weight + new_lines.iter().map(LedgerLine::weight).sum();

    if ledger_weight <= budgets.ledger && words.abridged().is_empty() {
        let segment = Segment {
            said: words.quoted[view.said().count()..].to_vec(),
            unquoted: 0,
            lines: new_lines,
        };
        return Archived {
            appends: true,
            segment,
            lost_prose,
        };
    }

    let lines: Vec<LedgerLine> = old_lines.cloned().chain(new_lines).collect();
    let unrecorded_before = findings_after(&lines, state.cuts.memo_covers);
    let mut archived = words_only(view, words);
    archived.segment.lines = age(lines, budgets.ledger.times(AFTER_AGEING));
    let unrecorded_after = findings_after(&archived.segment.lines, state.cuts.memo_covers);
    archived.lost_prose = lost_prose + unrecorded_before.saturating_sub(unrecorded_after);
    archived
}

/// An archive with no ledger, for a summary.
pub(crate) fn words_only(view: &View, words: &Words<'_>) -> Archived {
    let mut said = words.quoted.clone();
    said.sort_by_key(|said| said.id);
    let dropped_earlier = view.segments.iter().map(|segment| segment.unquoted);
    Archived {
        appends: false,
        segment: Segment {
            said,
            unquoted: dropped_earlier.fold(words.dropped, u64::saturating_add),
            lines: Vec::new(),
        },
        lost_prose: Weight::ZERO,
    }
}

fn findings_after(lines: &[LedgerLine], id: Id) -> Weight {
    let is_later_finding = |line: &&LedgerLine| line.kind == LineKind::Finding && line.id > id;
    lines
        .iter()
        .filter(is_later_finding)
        .map(LedgerLine::weight)
        .sum()
}

/// The ledger lines for `folded`, and the weight of the prose that neither they nor the memo hold.
fn transcribe(state: &State, folded: &[&Entry], budgets: &Budgets) -> (Vec<LedgerLine>, Weight) {
    let finding_cap = budgets.ledger.times(ONE_FINDING_SHARE);
    let mut lines = Vec::new();
    let mut lost_prose = Weight::ZERO;
    for entry in folded {
        let turn = turn_of(&state.view, entry.id);
        let finding = |id, label: &str, text: &str| LedgerLine {
            id,
            turn,
            kind: LineKind::Finding,
            text: format!("{label}: {}", shorten(text, finding_cap, id)),
        };
        let round = match &entry.body {
            Body::Round(round) => round,
            Body::Note { note, .. } if note.lasting.is_some() => {
                let label = format!("{} said", gist(&note.source, GIST));
                lines.push(finding(entry.id, &label, &note.text));
                continue;
            }
            _ => continue,
        };
        let prose = log::prose(&round.parts);
        let mut left_out = weigh(&prose);
        if round.answers.is_empty() {
            let label = if round.is_interrupted() {
                "You began to say"
            } else {
                "You concluded"
            };
            lines.push(finding(entry.id, label, &prose));
            left_out = left_out.saturating_sub(finding_cap);
        }
        if entry.id > state.cuts.memo_covers {
            lost_prose += left_out;
        }
        for (call, answer) in round.calls() {
            let id = answer.id.unwrap_or(entry.id);
            let text = describe(call, answer);
            if answer.outcome.effect == Effect::Report {
                let label = format!("{text} reported");
                lines.push(finding(id, &label, &answer.outcome.text));
            } else {
                lines.push(LedgerLine {
                    id,
                    turn,
                    kind: LineKind::Step,
                    text,
                });
            }
        }
    }
    (lines, lost_prose)
}

/// The last message of the user's before the record `id`.
fn turn_of(view: &View, id: Id) -> Id {
    let live = view.live().iter().filter(|e| e.is_user()).map(|e| e.id);
    let archived = view.segments.iter().filter_map(|s| s.said.last());
    live.chain(archived.map(|said| said.id))
        .filter(|&turn| turn < id)
        .max()
        .unwrap_or_default()
}

/// What ran, on what, with what outcome.
fn describe(call: &Call, answer: &Answer) -> String {
    let target = match &answer.outcome.effect {
        Effect::Read(file) | Effect::Unchanged(file) => {
            format!("{}:{}-{}", file.path, file.first, file.last)
        }
        Effect::Wrote { path, .. } => path.clone(),
        Effect::Ran { command, .. } => gist(command, ONE_LINE),
        _ => {
            let mut arguments = call.input.as_object().into_iter().flatten();
            let first_string = arguments.find_map(|(_, value)| value.as_str());
            gist(first_string.unwrap_or_default(), GIST)
        }
    };
    if answer.outcome.is_error {
        let failure = failure_gist(&answer.outcome.text);
        format!("{} {target} → failed: {failure}", call.name)
    } else if matches!(answer.outcome.effect, Effect::Ran { .. })
        && let Some(tally) = tally(&answer.outcome.text)
    {
        format!("{} {target} → {}", call.name, gist(tally, GIST))
    } else if let [first, others @ ..] = &answer.outcome.changed[..] {
        let more = match others.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        format!("{} {target} → changed {}{more}", call.name, first.path)
    } else {
        format!("{} {target}", call.name)
    }
}

/// Keeps the newest lines as they are, and one line a turn before them, all within `budget`.
fn age(mut lines: Vec<LedgerLine>, budget: Weight) -> Vec<LedgerLine> {
    let recent = lines.split_off(first_within(&lines, budget.times(RECENT_SHARE)));
    let left = budget.saturating_sub(recent.iter().map(LedgerLine::weight).sum());
    let turns = lines.chunk_by(|a, b| a.turn == b.turn);
    let mut aged: Vec<LedgerLine> = turns.filter_map(one_line).collect();
    aged.drain(..first_within(&aged, left));
    aged.extend(recent);
    aged
}

/// Where the longest end of `lines` that fits `budget` starts.
fn first_within(lines: &[LedgerLine], mut budget: Weight) -> usize {
    let mut start = lines.len();
    while start > 0 && budget.try_spend(lines[start - 1].weight()) {
        start -= 1;
    }
    start
}

fn one_line(turn: &[LedgerLine]) -> Option<LedgerLine> {
    let last = turn.last()?;
    let steps = turn.iter().map(|line| match line.kind {
        LineKind::Step => 1,
        LineKind::Finding => 0,
        LineKind::Turn(steps) => steps,
    });
    let upshot = turn.iter().rfind(|line| line.kind != LineKind::Step);
    Some(LedgerLine {
        id: last.id,
        turn: last.turn,
        kind: LineKind::Turn(steps.fold(0, u64::saturating_add)),
        text: gist(upshot.map_or("", |line| &line.text), ONE_LINE),
    })
}
