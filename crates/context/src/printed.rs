//! Lines of files inside a command's output, as `cat` or `sed -n` print them. They are paged, kept
//! and dropped as reads are, while the rest of the output is treated as any command's.

use serde::{Deserialize, Serialize};

use crate::excerpt::{self, Original};
use crate::quoting::marker;
use crate::weight::{Weight, fits, head, weigh};
use crate::{FileView, Id, Outcome};

/// Room for the marker that says which lines of one file are missing.
const GAP: Weight = Weight(40);
/// The most of a page that output other than file text may take.
const OTHER_OUTPUT_SHARE: f64 = 0.5;
/// Output that is only this much too long stays whole, so that no call is spent on a few lines.
const TOLERATED_EXCESS: f64 = 1.1;

/// A range of a file, and where in a result's text it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Printed {
    pub(crate) file: FileView,
    /// The line of the text that holds the range's first line, counting from 1.
    pub(crate) at: u64,
}

/// Whole lines of a result's text.
pub(crate) struct OutputPiece<'a> {
    pub(crate) text: &'a str,
    /// The line that it starts at, counting from 1.
    at: u64,
    /// The range that it shows, if it is file text.
    pub(crate) file: Option<&'a FileView>,
}

/// A result's new text, with the ranges that are still in it.
#[derive(Default)]
pub(crate) struct Reprint {
    pub(crate) text: String,
    pub(crate) printed: Vec<Printed>,
    lines: u64,
}

impl Reprint {
    fn push(&mut self, text: &str, file: Option<FileView>) {
        if let Some(file) = file {
            let at = self.lines + 1;
            self.printed.push(Printed { file, at });
        }
        self.lines += text.lines().count() as u64;
        self.text += text;
        if !text.is_empty() && !text.ends_with('\n') {
            self.text.push('\n');
        }
    }
}

/// All of the text, in order. A range that is out of order or past the end counts as other output.
pub(crate) fn pieces(outcome: &Outcome) -> Vec<OutputPiece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = outcome.text.as_str();
    let mut at = 1;
    for printed in &outcome.printed {
        let Some(lines_before) = printed.at.checked_sub(at) else {
            continue;
        };
        let (before, from_range) = split_after_lines(rest, lines_before);
        let (text, after) = split_after_lines(from_range, printed.file.line_count());
        if text.is_empty() {
            continue;
        }
        if !before.is_empty() {
            pieces.push(OutputPiece {
                text: before,
                at,
                file: None,
            });
        }
        pieces.push(OutputPiece {
            text,
            at: printed.at,
            file: Some(&printed.file),
        });
        at = printed.at.saturating_add(printed.file.line_count());
        rest = after;
    }
    if !rest.is_empty() {
        pieces.push(OutputPiece {
            text: rest,
            at,
            file: None,
        });
    }
    pieces
}

fn split_after_lines(text: &str, lines: u64) -> (&str, &str) {
    let taken = text.split_inclusive('\n').take(lines as usize);
    text.split_at(taken.map(str::len).sum())
}

/// The output without its file text.
pub(crate) fn other_output(outcome: &Outcome) -> String {
    let others = pieces(outcome).into_iter().filter(|p| p.file.is_none());
    others.map(|piece| piece.text).collect()
}

/// Replaces each range for which `marker_for` gives a marker. `None` if there is no such range.
pub(crate) fn without(
    outcome: &Outcome,
    marker_for: impl Fn(&FileView) -> Option<String>,
) -> Option<Reprint> {
    if outcome.printed.is_empty() {
        return None;
    }
    let mut reprint = Reprint::default();
    let mut has_changed = false;
    for piece in pieces(outcome) {
        if let Some(marker) = piece.file.and_then(&marker_for) {
            reprint.push(&marker, None);
            has_changed = true;
        } else {
            reprint.push(piece.text, piece.file.cloned());
        }
    }
    has_changed.then_some(reprint)
}

/// Whether the output needs no paging: all of it is within `allowance`, or nearly, and what is not
/// file text is within `other_cap`.
pub(crate) fn is_one_page(outcome: &Outcome, allowance: Weight, other_cap: Weight) -> bool {
    fits(&outcome.text, allowance.times(TOLERATED_EXCESS))
        && fits(&other_output(outcome), other_cap)
}

/// The output within `allowance`. Each range keeps its start unbroken, for as long as there is
/// room, and other output becomes an excerpt. `None` if it has too many pieces for that.
pub(crate) fn page(
    outcome: &Outcome,
    allowance: Weight,
    other_cap: Weight,
    id: Id,
) -> Option<Reprint> {
    let pieces = pieces(outcome);
    let other_weight = weigh(&other_output(outcome));
    let for_other = other_weight
        .min(other_cap)
        .min(allowance.times(OTHER_OUTPUT_SHARE));
    let for_gaps = GAP.times(outcome.printed.len() as f64);
    let mut for_files = allowance.saturating_sub(for_other + for_gaps);

    let mut reprint = Reprint::default();
    for piece in pieces {
        if let Some(file) = piece.file {
            push_start(&mut reprint, file, piece.text, &mut for_files, id);
            continue;
        }
        let share = weigh(piece.text).0 as f64 / other_weight.0.max(1) as f64;
        let budget = for_other.times(share);
        if for_other == other_weight || fits(piece.text, budget + GAP) {
            reprint.push(piece.text, None);
        } else {
            let original = Original::from_line(id, piece.at);
            reprint.push(&excerpt::of_output(piece.text, budget, original), None);
        }
    }
    fits(&reprint.text, allowance.times(TOLERATED_EXCESS)).then_some(reprint)
}

/// Adds as many of the first lines of `text` as `budget` pays for, and a marker for the others.
fn push_start(reprint: &mut Reprint, file: &FileView, text: &str, budget: &mut Weight, id: Id) {
    if budget.try_spend(weigh(text)) {
        reprint.push(text, Some(file.clone()));
        return;
    }
    let start = head(text, *budget);
    let start = &start[..start.rfind('\n').map_or(0, |feed| feed + 1)];
    *budget = Weight::ZERO;
    let next = file.first.saturating_add(start.lines().count() as u64);
    if !start.is_empty() {
        reprint.push(start, Some(file.with_range(file.first, next - 1)));
    }
    let missing = file.with_range(next, file.last).describe();
    let what = format!("{missing}, which Read shows from offset={next}");
    reprint.push(&marker(&what, id), None);
}
