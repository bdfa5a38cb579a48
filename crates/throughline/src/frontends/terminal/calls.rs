//! How a tool call looks: one line, and under it its output so far, a diff or the end of an error.

use std::sync::LazyLock;

use crossterm::style::Stylize;
use regex::Regex;
use throughline_context::{Call, Effect, Outcome};

use super::line::{StyledLine, indent};
use super::{diff, todos};
use crate::base::text::{counted, one_line};
use crate::session::protocol::{Source, result_in_words, success_in_words};

/// What is shown under a call is set in by this much.
pub const BODY_MARGIN: &str = "    ";
/// Enough for the end of a stack trace, or a compiler's last complaint and its verdict.
const ERROR_LINES: usize = 4;
/// Enough of a running command's output to see that it moves, and where it is.
const LIVE_LINES: usize = 5;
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
    /// The last lines that its command has printed.
    pub tail: String,
    /// What the subagent that it started is doing, and how many calls that has made.
    pub subagent_doing: String,
    pub subagent_calls: usize,
    /// Whether the user has just seen its diff, in a question.
    pub was_previewed: bool,
}

impl RunningCall {
    pub fn new(session: String, call: Call, subject: String, task: Option<String>) -> Self {
        Self {
            session,
            call,
            subject,
            task,
            tail: String::new(),
            subagent_doing: String::new(),
            subagent_calls: 0,
            was_previewed: false,
        }
    }

    pub fn is(&self, source: &Source, id: &str) -> bool {
        self.session == source.session && self.call.id == id
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.call.name, self.subject)
    }

    pub fn heading(&self, mark: StyledLine) -> StyledLine {
        match &self.task {
            Some(task) => {
                mark + format!(" {} › {}", one_line(task, TASK_CHARACTERS), self.title()).dim()
            }
            None => {
                mark + " "
                    + self.call.name.as_str().bold()
                    + format!(" {}", self.subject).trim_end()
            }
        }
    }

    /// The rows that stand for the call while it runs.
    pub fn live(&self, mark: StyledLine, width: usize) -> Vec<StyledLine> {
        let mut summary = self.subagent_doing.clone();
        if self.subagent_calls > 0 {
            summary += &format!(" · {}", counted(self.subagent_calls, "call"));
        }
        let mut rows = vec![side_by_side(
            &self.heading(mark),
            &summary.dim().into(),
            width,
        )];
        rows.extend(indent(BODY_MARGIN, last_rows(&self.tail)));
        rows
    }

    /// The rows that the call leaves in the scrollback once it has returned.
    pub fn finished(&self, outcome: &Outcome, diff: Option<&str>, width: usize) -> Vec<StyledLine> {
        let text = for_people(outcome);
        let body_width = width.saturating_sub(BODY_MARGIN.len());
        let mut summary = StyledLine::default();
        let mut body = Vec::new();
        if outcome.is_error {
            body = match outcome.effect {
                Effect::Ran { .. } | Effect::Report => end_of_error(&text, body_width),
                _ => end_of_error(first_sentence(&text), body_width),
            };
        } else if let Some(diff) = diff {
            summary = diff::counts(diff);
            if !self.was_previewed {
                body = diff::excerpt(&self.subject, diff, body_width);
            }
        } else {
            summary = self.summarise(&outcome.effect, &text).dim().into();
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

    /// A result in a few words.
    fn summarise(&self, effect: &Effect, text: &str) -> String {
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        match effect {
            Effect::Read(file) if file.first <= 1 && file.last >= file.lines => {
                counted(file.lines as usize, "line")
            }
            Effect::Read(file) => format!("lines {}-{} of {}", file.first, file.last, file.lines),
            Effect::Unchanged(_) => "unchanged".to_owned(),
            Effect::Report => one_line(text, SUMMARY_CHARACTERS),
            // A command's verdict comes last.
            Effect::Ran { .. } => {
                one_line(lines.next_back().unwrap_or_default(), SUMMARY_CHARACTERS)
            }
            _ if self.call.name == "TodoWrite" => todos::progress(&todos::written_by(&self.call)),
            _ => match (success_in_words(&self.call.name, text), lines.count()) {
                (Some(words), _) => words,
                (None, 0 | 1) => one_line(first_sentence(text), SUMMARY_CHARACTERS),
                (None, count) => counted(count, "line"),
            },
        }
    }
}

/// A result's text, as it is shown.
pub fn for_people(outcome: &Outcome) -> String {
    without_colours(&result_in_words(outcome))
}

/// A tool says first what happened. The rest is advice to the model.
fn first_sentence(text: &str) -> &str {
    let line = text.trim_start().lines().next().unwrap_or_default();
    line.split_once(". ").map_or(line, |(sentence, _)| sentence)
}

/// The last few lines of a command's output. The screen clips those that are too long.
pub fn last_rows(output: &str) -> Vec<StyledLine> {
    let lines: Vec<&str> = output.trim_end().lines().collect();
    let shown = &lines[lines.len().saturating_sub(LIVE_LINES)..];
    shown.iter().map(|line| line.dim().into()).collect()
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
pub fn end_of_error(text: &str, width: usize) -> Vec<StyledLine> {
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
