//! Ways to show less of a text.

use crate::Id;
use crate::quoting::{holds_marker, marker};
use crate::runs::tally;
use crate::weight::{Weight, fits, head, tail, weigh};

/// A shortened text keeps these shares of its budget from its start and its end. The rest is for
/// the marker between them.
const START_SHARE: f64 = 0.6;
const END_SHARE: f64 = 0.3;

/// An excerpt of output keeps these shares for its first lines, for lines that report errors, and
/// for its last lines, where commands sum up.
const FIRST_LINES_SHARE: f64 = 0.25;
const ERROR_LINES_SHARE: f64 = 0.3;
const LAST_LINES_SHARE: f64 = 0.4;
/// No one line may take more than this, so that each of the three parts holds a few.
const ONE_LINE_SHARE: f64 = 0.12;
/// Longer lines are minified code or data, of which a sample is enough.
const LONGEST_LINE: Weight = Weight(600);
/// A line clipped to less than this says nothing.
const SHORTEST_LINE: Weight = Weight(8);
/// Room for the marker of one gap.
const GAP: Weight = Weight(20);
/// Room for the gap before the last lines, and for the marker after them.
const EXCERPT_OVERHEAD: Weight = Weight(45);
const NEWLINE: Weight = Weight(1);
/// Enough of a line to recognise it by.
pub(crate) const GIST: Weight = Weight(24);

const ERROR_WORDS: [&str; 8] = [
    "error",
    "fail",
    "panic",
    "exception",
    "traceback",
    "fatal",
    "assert",
    "not ok",
];

/// The start of `text` on one line.
pub(crate) fn gist(text: &str, budget: Weight) -> String {
    let text = text.trim();
    let start = head(text, budget);
    let words = start.split_whitespace().collect::<Vec<_>>().join(" ");
    if start.len() < text.len() {
        words + "…"
    } else {
        words
    }
}

/// The start and end of `text`, within about `budget`, around a marker that names the `original`.
pub(crate) fn shorten(text: &str, budget: Weight, original: Id) -> String {
    if fits(text, budget) {
        return text.to_owned();
    }
    let (start, end) = ends(text, budget);
    let omitted = text.len() - start.len() - end.len();
    let marker = marker(&format!("{omitted} bytes"), original);
    format!("{start}\n{marker}\n{end}")
}

fn ends(text: &str, budget: Weight) -> (&str, &str) {
    let start = head(text, budget.times(START_SHARE));
    let end = tail(&text[start.len()..], budget.times(END_SHARE));
    (start, end)
}

/// Where the whole of an excerpted text can be recalled from.
#[derive(Clone, Copy)]
pub(crate) struct Original {
    id: Id,
    /// The line of the record that the text starts at, if it is an unbroken part of the record.
    first_line: Option<u64>,
    /// How many more bytes there were than the text holds.
    uncaptured: u64,
}

impl Original {
    pub(crate) fn whole(id: Id, uncaptured: u64) -> Self {
        Self {
            uncaptured,
            ..Self::from_line(id, 1)
        }
    }

    pub(crate) fn from_line(id: Id, line: u64) -> Self {
        Self {
            first_line: Some(line),
            ..Self::somewhere_in(id)
        }
    }

    /// For a text that may have gaps already.
    pub(crate) fn somewhere_in(id: Id) -> Self {
        Self {
            id,
            first_line: None,
            uncaptured: 0,
        }
    }

    /// The marker for the text's lines with these indices.
    fn gap(self, lines: std::ops::Range<usize>) -> String {
        let count = lines.len();
        let mut what = format!("{count} line{}", if count == 1 { "" } else { "s" });
        if let Some(first) = self.first_line {
            what += &format!(" from offset={}", first + lines.start as u64);
        }
        marker(&what, self.id)
    }
}

/// The first lines of a tool's output, its last, and those between them that report errors.
pub(crate) fn of_output(text: &str, budget: Weight, original: Original) -> String {
    let room = budget.saturating_sub(EXCERPT_OVERHEAD);
    let line_cap = room
        .times(ONE_LINE_SHARE)
        .clamp(SHORTEST_LINE, LONGEST_LINE);
    let count = text.lines().count();

    // A diff is source code, in which such words report nothing. It reads better unbroken.
    let is_diff = text.lines().any(|line| line.starts_with("@@ -"))
        && (text.starts_with("diff ") || text.starts_with("--- "));
    let error_share = if is_diff { 0.0 } else { ERROR_LINES_SHARE };
    let first_share = FIRST_LINES_SHARE + (ERROR_LINES_SHARE - error_share);

    let forwards = text.lines().enumerate();
    let first = take_lines(forwards, line_cap, room.times(first_share));
    let backwards = (first.len()..count).rev().zip(text.lines().rev());
    let mut last = take_lines(backwards, line_cap, room.times(LAST_LINES_SHARE));
    last.reverse();
    let middle = text.lines().enumerate();
    let middle = middle.take(count - last.len()).skip(first.len());
    let reports = middle.filter(|(_, line)| reports_error(line));
    let errors = take_lines(reports, line_cap, room.times(error_share));

    let mut out = String::new();
    let mut expected_index = 0;
    let mut shown_bytes = 0;
    let mut has_gap = false;
    for (index, line) in first.iter().chain(&errors).chain(&last) {
        if *index != expected_index {
            out += &original.gap(expected_index..*index);
            out += "\n";
            has_gap = true;
        }
        out += line;
        out += "\n";
        expected_index = index + 1;
        shown_bytes += line.len() as u64 + 1;
    }
    // A last marker is needed only if the gaps do not account for all that is missing.
    let has_long_line = text.lines().any(|line| !fits(line, line_cap));
    if has_gap && expected_index == count && !has_long_line && original.uncaptured == 0 {
        return out;
    }
    let total = (text.len() as u64).saturating_add(original.uncaptured);
    let omitted = total.saturating_sub(shown_bytes);
    out + &marker(&format!("{omitted} of {total} bytes"), original.id)
}

/// Takes numbered lines, each clipped to `line_cap`, until `budget` is spent on them and on the
/// gaps between them.
fn take_lines<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    line_cap: Weight,
    mut budget: Weight,
) -> Vec<(usize, String)> {
    let mut taken: Vec<(usize, String)> = Vec::new();
    for (index, line) in lines {
        let line = clip(line, line_cap);
        let mut cost = weigh(&line) + NEWLINE;
        if taken
            .last()
            .is_some_and(|(last, _)| last.abs_diff(index) > 1)
        {
            cost += GAP;
        }
        if !budget.try_spend(cost) {
            break;
        }
        taken.push((index, line));
    }
    taken
}

fn clip(line: &str, cap: Weight) -> String {
    if fits(line, cap) {
        return line.to_owned();
    }
    let (start, end) = ends(line, cap);
    format!("{start} … {end}")
}

fn reports_error(line: &str) -> bool {
    let line = head(line, LONGEST_LINE).to_ascii_lowercase();
    // Test names such as `test_error_paths ... ok` are not reports.
    let in_prose = |(at, word): (usize, &str)| {
        !line[..at].ends_with('_') && !line[at + word.len()..].starts_with('_')
    };
    ERROR_WORDS
        .iter()
        .any(|word| line.match_indices(word).any(in_prose))
}

/// The lines of `text` that say something: neither blank nor a marker.
fn telling_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    let lines = text.lines();
    lines.filter(|line| !line.trim().is_empty() && !holds_marker(line))
}

/// The few lines that best say why a command failed: its first reports of errors, its last, and
/// its last lines, since many programs give their reason there in words of their own.
pub(crate) fn failure_lines(text: &str) -> Vec<&str> {
    const FIRST_REPORTS: usize = 2;
    /// The very last is often only the exit status.
    const LAST_LINES: usize = 3;
    let mut reports = telling_lines(text).filter(|line| reports_error(line));
    let mut chosen: Vec<&str> = reports.by_ref().take(FIRST_REPORTS).collect();
    chosen.extend(reports.next_back());
    let mut last: Vec<&str> = telling_lines(text).rev().take(LAST_LINES).collect();
    last.reverse();
    chosen.retain(|line| !last.contains(line));
    chosen.extend(last);
    chosen
}

/// One line on how a call failed.
pub(crate) fn failure_gist(text: &str) -> String {
    match telling_lines(text).find(|line| reports_error(line)) {
        Some(report) => gist(report, GIST),
        None => {
            // The reason and the exit status, or a message that has only one line.
            let mut last: Vec<&str> = telling_lines(text).rev().take(2).collect();
            last.reverse();
            gist(&last.join(" | "), GIST)
        }
    }
}

/// What an output comes to: its tally of tests, or else its last line.
pub(crate) fn upshot(text: &str) -> String {
    let line = tally(text).or_else(|| telling_lines(text).next_back());
    gist(line.unwrap_or_default(), GIST)
}
