//! Ways to show less of a text.

use crate::Id;
use crate::quoting::marker;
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
/// Room for the marker and the line numbers.
const EXCERPT_OVERHEAD: Weight = Weight(40);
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

/// The first lines of a tool's output, its last, and those between them that report errors.
/// `uncaptured` is how many more bytes there were than `text` holds.
pub(crate) fn of_output(text: &str, budget: Weight, original: Id, uncaptured: u64) -> String {
    let room = budget.saturating_sub(EXCERPT_OVERHEAD);
    let line_cap = room
        .times(ONE_LINE_SHARE)
        .clamp(SHORTEST_LINE, LONGEST_LINE);
    let count = text.lines().count();

    let forwards = text.lines().enumerate();
    let first = take_lines(forwards, line_cap, room.times(FIRST_LINES_SHARE));
    let backwards = (first.len()..count).rev().zip(text.lines().rev());
    let mut last = take_lines(backwards, line_cap, room.times(LAST_LINES_SHARE));
    last.reverse();
    let middle = text.lines().enumerate();
    let middle = middle.take(count - last.len()).skip(first.len());
    let reports = middle.filter(|(_, line)| reports_error(line));
    let errors = take_lines(reports, line_cap, room.times(ERROR_LINES_SHARE));

    let mut out = String::new();
    let mut expected_index = 0;
    let mut shown_bytes = 0;
    for (index, line) in first.iter().chain(&errors).chain(&last) {
        if *index != expected_index {
            out += &format!("… (line {})\n", index + 1);
        }
        out += line;
        out += "\n";
        expected_index = index + 1;
        shown_bytes += line.len() as u64 + 1;
    }
    let total = (text.len() as u64).saturating_add(uncaptured);
    let omitted = total.saturating_sub(shown_bytes);
    out + &marker(&format!("{omitted} of {total} bytes"), original)
}

/// Takes numbered lines, each clipped to `line_cap`, until `budget` is spent.
fn take_lines<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
    line_cap: Weight,
    mut budget: Weight,
) -> Vec<(usize, String)> {
    let mut taken = Vec::new();
    for (index, line) in lines {
        let line = clip(line, line_cap);
        if !budget.try_spend(weigh(&line) + NEWLINE) {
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

pub(crate) fn error_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| reports_error(line))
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

/// One line on how a call failed.
pub(crate) fn failure_gist(text: &str) -> String {
    let line = error_lines(text).next().or(text.lines().last());
    gist(line.unwrap_or_default(), GIST)
}
