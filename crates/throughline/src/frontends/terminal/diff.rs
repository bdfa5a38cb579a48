//! Unified diffs as rows of styled text.

use crossterm::style::{ContentStyle, Stylize};

use super::line::StyledLine;
use super::syntax::Highlighter;
use crate::base::text::{clip, counted};

/// An excerpt is at most about one small screen.
const EXCERPT_LINES: usize = 24;
/// In an excerpt, one long line takes about this many rows at most.
const EXCERPT_ROWS_PER_LINE: usize = 3;

/// How many lines were added and removed, as in `+3 -1`.
pub fn counts(diff: &str) -> StyledLine {
    let added = diff.lines().filter(|line| line.starts_with('+')).count();
    let removed = diff.lines().filter(|line| line.starts_with('-')).count();
    StyledLine::from(format!("+{added}").dark_green()) + " " + format!("-{removed}").dark_red()
}

/// One line of a diff as it is written, in its colour.
pub fn coloured(line: &str) -> StyledLine {
    match line.as_bytes().first() {
        Some(b'+') => line.dark_green().into(),
        Some(b'-') => line.dark_red().into(),
        Some(b'@') => line.dim().into(),
        _ => line.into(),
    }
}

/// All of a diff, each line with its number in the file.
pub fn whole(path: &str, diff: &str, width: usize) -> Vec<StyledLine> {
    numbered(path, &content_lines(diff), usize::MAX, width)
}

/// The start of a diff, each line with its number in the file.
pub fn excerpt(path: &str, diff: &str, width: usize) -> Vec<StyledLine> {
    let lines = content_lines(diff);
    let (shown, hidden) = lines.split_at(lines.len().min(EXCERPT_LINES));
    let mut rows = numbered(path, shown, width * EXCERPT_ROWS_PER_LINE, width);
    if !hidden.is_empty() {
        let more = counted(hidden.len(), "more line");
        rows.push(format!("   … {more} (Ctrl+O)").dim().into());
    }
    rows
}

/// One file's part of what `git diff` prints.
pub struct FileDiff<'a> {
    pub path: &'a str,
    /// Empty if the file is binary, or only its name or mode has changed.
    pub hunks: &'a str,
}

pub fn by_file(text: &str) -> Vec<FileDiff<'_>> {
    let mut files = Vec::new();
    for part in text
        .trim_start_matches("diff --git ")
        .split("\ndiff --git ")
    {
        let names = part.lines().next().unwrap_or_default();
        files.push(FileDiff {
            path: names
                .rsplit_once(" b/")
                .map_or(names, |(_, new_name)| new_name),
            hunks: part.find("\n@@").map_or("", |start| &part[start + 1..]),
        });
    }
    files
}

/// Leaves out the remark `\ No newline at end of file`.
fn content_lines(diff: &str) -> Vec<&str> {
    diff.lines()
        .filter(|line| !line.starts_with('\\'))
        .collect()
}

fn numbered(path: &str, lines: &[&str], most_characters: usize, width: usize) -> Vec<StyledLine> {
    let mut rows = Vec::new();
    let mut highlighter = Highlighter::default();
    let mut old_number = 0;
    let mut new_number = 0;
    for line in lines {
        let (sign, text) = line.split_at_checked(1).unwrap_or((" ", ""));
        if sign == "@" {
            highlighter = Highlighter::for_file(path);
            old_number = hunk_start(line, '-').unwrap_or(1);
            new_number = hunk_start(line, '+').unwrap_or(1);
            if !rows.is_empty() {
                rows.push("   ⋮".dim().into());
            }
            continue;
        }
        let number = if sign == "-" { old_number } else { new_number };
        let style = match sign {
            "-" => ContentStyle::new().dark_red(),
            "+" => ContentStyle::new().dark_green(),
            _ => ContentStyle::new(),
        };
        let margin =
            StyledLine::from(format!("{number:>4} ").dim()) + style.apply(format!("{sign} "));
        let text = clip(text, most_characters);
        // What is removed stays red throughout, so that it cannot be taken for the new code.
        let text = if sign == "-" {
            style.apply(text).into()
        } else {
            highlighter.line(&text, style)
        };
        rows.extend(text.hang(margin, width));
        if sign != "+" {
            old_number += 1;
        }
        if sign != "-" {
            new_number += 1;
        }
    }
    rows
}

/// The number after `sign` in a hunk's header, such as `@@ -12,3 +14,5 @@`.
fn hunk_start(header: &str, sign: char) -> Option<u64> {
    let (_, range) = header.split_once(sign)?;
    range.split([',', ' ']).next()?.parse().ok()
}
