//! Explains why an `old_string` is not in a file, by showing the nearest text that is.

use std::time::Instant;

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::base::text::{DIFF_TIMEOUT, clip};
use crate::tools::near_miss::with_plain_characters;

/// A line less alike than this, from 0 to 1, is some other line and would only mislead.
const LEAST_LIKENESS: f64 = 0.5;
/// Comparing every line of a larger file takes too long for a hint.
const MOST_FILE_BYTES: usize = 2 << 20;
const MOST_LINES_SHOWN: usize = 12;
const MOST_LINE_CHARS: usize = 300;
const MOST_DIFFERENCES: usize = 3;
const MOST_DIFFERENCE_CHARS: usize = 40;

/// The lines of `content` that are most like `old`, and how they differ. `None` if none is close.
pub fn describe(content: &str, old: &str) -> Option<String> {
    if content.len() > MOST_FILE_BYTES {
        return None;
    }
    let lines: Vec<&str> = content.lines().collect();
    let wanted: Vec<&str> = old.lines().collect();
    let start = best_start(&lines, &wanted)?;
    let found = &lines[start..lines.len().min(start + wanted.len())];

    // Of a long text, the part to show is the one where it first goes wrong.
    let pairs = found.iter().zip(&wanted).skip(1);
    let lines_alike = pairs.take_while(|(line, wanted)| line == wanted).count();
    let mut skipped = 0;
    if wanted
        .first()
        .is_some_and(|first| found[0].ends_with(first))
    {
        skipped = lines_alike.min(found.len().saturating_sub(MOST_LINES_SHOWN));
    }

    let mut text = "The nearest text is:\n".to_owned();
    for (number, line) in (start + 1..)
        .zip(found)
        .skip(skipped)
        .take(MOST_LINES_SHOWN)
    {
        text += &format!("{number}\t{}\n", clip(line, MOST_LINE_CHARS));
    }
    // With the last line's end in the comparison, spaces before it count as a difference.
    let ending = if old.ends_with('\n') { "\n" } else { "" };
    text += &differences(&(wanted.join("\n") + ending), &(found.join("\n") + ending)).join("\n");
    Some(text)
}

/// The index of the line at which `wanted` fits best.
fn best_start(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let lines: Vec<String> = lines.iter().map(|line| comparable(line)).collect();
    let wanted: Vec<String> = wanted.iter().map(|line| comparable(line)).collect();
    // The longest line is the least likely to occur by chance.
    let anchor = (0..wanted.len()).max_by_key(|index| wanted[*index].len())?;
    if wanted[anchor].is_empty() {
        return None;
    }
    let mut best = None;
    let mut best_score = 0.0;
    for (index, line) in lines.iter().enumerate() {
        if likeness(line, &wanted[anchor]) < LEAST_LIKENESS {
            continue;
        }
        let start = index.saturating_sub(anchor);
        let pairs = lines[start..].iter().zip(&wanted).take(MOST_LINES_SHOWN);
        let score: f64 = pairs.map(|(line, wanted)| likeness(line, wanted)).sum();
        if score > best_score {
            best = Some(start);
            best_score = score;
        }
    }
    best
}

/// The line without what is easiest to get wrong: its spacing and its typography.
fn comparable(line: &str) -> String {
    with_plain_characters(line).replace(char::is_whitespace, "")
}

fn likeness(line: &str, wanted: &str) -> f64 {
    if !wanted.is_empty() && line.contains(wanted) {
        return 1.0;
    }
    strsim::sorensen_dice(line, wanted)
}

/// A sentence for each of the first few ways in which `given` differs from `found`.
fn differences(given: &str, found: &str) -> Vec<String> {
    let given: Vec<char> = given.chars().collect();
    let found: Vec<char> = found.chars().collect();
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let mut sentences = Vec::new();
    for step in capture_diff_slices_deadline(Algorithm::Myers, &given, &found, deadline) {
        // An old_string need not be whole lines, so what the file has around it is no difference.
        let is_at_an_end = [0, given.len()].contains(&step.old_range().start);
        if step.tag() == DiffTag::Equal || (step.tag() == DiffTag::Insert && is_at_an_end) {
            continue;
        }
        let sentence = format!(
            "The file has {} where you wrote {}.",
            spelt_out(&found[step.new_range()]),
            spelt_out(&given[step.old_range()])
        );
        if !sentences.contains(&sentence) {
            sentences.push(sentence);
        }
    }
    sentences.truncate(MOST_DIFFERENCES);
    sentences
}

/// A few characters, in a form that shows those that are invisible or look like others.
fn spelt_out(characters: &[char]) -> String {
    if characters.is_empty() {
        return "nothing".to_owned();
    }
    let text = String::from_iter(characters);
    let quoted = format!("{:?}", clip(&text, MOST_DIFFERENCE_CHARS));
    if text.contains('\t') {
        return format!("{quoted} (with a tab)");
    }
    match characters.iter().find(|character| !character.is_ascii()) {
        Some(&character) => format!("{quoted} (with U+{:04X})", u32::from(character)),
        None => quoted,
    }
}
