//! How a tool call looks: one line, and under it a diff, a to-do list or the end of an error.

use std::sync::LazyLock;

use crossterm::style::Stylize;
use regex::Regex;
use throughline_context::{Call, Effect, Outcome};

use super::diff;
use super::line::{StyledLine, indent};
use crate::base::text::{counted, one_line};

/// What is shown under a call is set in by this much.
pub const BODY_MARGIN: &str = "    ";
/// Enough for the end of a stack trace, or a compiler's last complaint and its verdict.
const ERROR_LINES: usize = 4;
/// The most rows that an error's last line may be wrapped to.
const LAST_ERROR_ROWS: usize = 3;
/// A subagent's task only has to tell it apart from the others.
const TASK_CHARACTERS: usize = 24;
/// More than fits beside a heading on a wide terminal.
const SUMMARY_CHARACTERS: usize = 200;

/// A call that has not returned yet.
pub struct RunningCall {
    /// The conversation or subagent that made it. Call ids are unique only within one.
    pub session: String,
    pub call: Call,
    pub subject: String,
    /// The task of the subagent that made it, if one did.
    pub task: Option<String>,
}

impl RunningCall {
    pub fn heading(&self, mark: StyledLine) -> StyledLine {
        let name = self.call.name.as_str();
        match &self.task {
            Some(task) => {
                let task = one_line(task, TASK_CHARACTERS);
                mark + format!(" {task} › {name} {}", self.subject).dim()
            }
            None => mark + " " + name.bold() + format!(" {}", self.subject).trim_end(),
        }
    }

    /// The rows that the call leaves in the scrollback once it has returned.
    pub fn finished(&self, outcome: &Outcome, diff: Option<&str>, width: usize) -> Vec<StyledLine> {
        if matches!(outcome.effect, Effect::Answer(_)) {
            // The question and its answer have just been shown.
            return Vec::new();
        }
        let text = without_colours(&outcome.text);
        let body_width = width.saturating_sub(BODY_MARGIN.len());
        let mut summary = StyledLine::default();
        let mut body = Vec::new();
        if outcome.is_error {
            body = end_of_error(&text, body_width);
        } else if let Some(diff) = diff {
            summary = diff::counts(diff);
            body = diff::excerpt(diff, body_width);
        } else if self.call.name == "TodoWrite" {
            body = checklist(&self.call, body_width);
        } else {
            summary = summarise(&outcome.effect, &text).dim().into();
        }

        let mark = if outcome.is_error {
            "✗".dark_red()
        } else {
            "●".dark_green()
        };
        let mut rows = vec![side_by_side(&self.heading(mark.into()), &summary, width)];
        rows.extend(indent(BODY_MARGIN, body));
        rows
    }
}

/// Both on one row. The summary gives way first, but keeps a quarter of the width.
fn side_by_side(heading: &StyledLine, summary: &StyledLine, width: usize) -> StyledLine {
    let separator = StyledLine::from(" · ".dim());
    let room = width.saturating_sub(separator.width());
    let summary = summary.clip(room.saturating_sub(heading.width()).max(width / 4));
    if summary.is_empty() {
        return heading.clip(width);
    }
    heading.clip(room.saturating_sub(summary.width())) + separator + summary
}

/// A result in a few words.
fn summarise(effect: &Effect, text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    match effect {
        Effect::Read(file) if file.first <= 1 && file.last >= file.lines => {
            counted(file.lines as usize, "line")
        }
        Effect::Read(file) => format!("lines {}-{} of {}", file.first, file.last, file.lines),
        Effect::Unchanged(_) => "unchanged".to_owned(),
        Effect::Report => one_line(text, SUMMARY_CHARACTERS),
        // A command's verdict comes last.
        Effect::Ran { .. } => one_line(lines.next_back().unwrap_or_default(), SUMMARY_CHARACTERS),
        _ => match lines.count() {
            0 | 1 => one_line(text, SUMMARY_CHARACTERS),
            count => counted(count, "line"),
        },
    }
}

/// Programs colour their output even for a pipe, and an escape sequence made inert is only noise.
pub fn without_colours(text: &str) -> String {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*[mK]").expect("the pattern is valid"));
    COLOUR
        .replace_all(text, "")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

/// The last lines that say anything. The very last may be the whole reason, so it is wrapped where
/// the others are clipped.
fn end_of_error(text: &str, width: usize) -> Vec<StyledLine> {
    let telling: Vec<&str> = text
        .lines()
        .filter(|line| line.contains(char::is_alphanumeric))
        .collect();
    let shown = &telling[telling.len().saturating_sub(ERROR_LINES)..];
    let Some((last, earlier)) = shown.split_last() else {
        return Vec::new();
    };
    let mut rows = Vec::new();
    for line in earlier {
        rows.push(StyledLine::from(line.dim()).clip(width));
    }
    let last = StyledLine::from(last.dim()).clip(width * LAST_ERROR_ROWS);
    rows.extend(last.wrap(width));
    rows
}

fn checklist(call: &Call, width: usize) -> Vec<StyledLine> {
    let mut rows = Vec::new();
    for todo in call.input["todos"].as_array().into_iter().flatten() {
        let content = todo["content"].as_str().unwrap_or_default();
        let (mark, content) = match todo["status"].as_str() {
            Some("completed") => ("✓ ".dark_green(), content.dim()),
            Some("cancelled") => ("- ".dim(), content.dim().crossed_out()),
            Some("in_progress") => ("▸ ".dark_cyan(), content.bold()),
            _ => ("○ ".dim(), content.stylize()),
        };
        rows.extend(StyledLine::from(content).hang(mark, width));
    }
    rows
}
