//! How a tool call looks: one line, and under it a diff, a to-do list or the end of an error.

use std::sync::LazyLock;

use crossterm::style::{ContentStyle, Stylize};
use regex::Regex;
use throughline_context::{Call, Effect, Outcome};

use super::line::{Line, indent};
use crate::base::text::{clip, counted, one_line};

const MOST_DIFF_LINES: usize = 24;
const ERROR_LINES: usize = 4;

/// A call that has not returned yet.
pub struct Open {
    pub session: String,
    pub call: Call,
    pub subject: String,
    /// The task of the subagent that made it, if one did.
    pub task: Option<String>,
}

impl Open {
    pub fn heading(&self, mark: Line) -> Line {
        let name = self.call.name.as_str();
        match &self.task {
            Some(task) => mark + format!(" {} › {name} {}", one_line(task, 24), self.subject).dim(),
            None => mark + " " + name.bold() + format!(" {}", self.subject).trim_end(),
        }
    }

    pub fn finished(&self, outcome: &Outcome, diff: Option<&str>, width: usize) -> Vec<Line> {
        let heading = self.heading(
            if outcome.is_error {
                "✗".dark_red()
            } else {
                "●".dark_green()
            }
            .into(),
        );
        let (text, inner) = (without_colours(&outcome.text), width.saturating_sub(4));
        let (gist, body) = match diff {
            // The question and its answer have just been shown.
            _ if matches!(outcome.effect, Effect::Answer(_)) => return Vec::new(),
            _ if outcome.is_error => (Line::default(), ending(&text, ERROR_LINES, inner)),
            Some(diff) => (changes(diff), numbered(diff, MOST_DIFF_LINES, inner)),
            None if self.call.name == "TodoWrite" => {
                (Line::default(), checklist(&self.call, inner))
            }
            None => (gist(outcome, &text).dim().into(), Vec::new()),
        };
        let first = match gist.clip(width.saturating_sub(heading.width() + 3).max(width / 4)) {
            gist if gist.is_empty() => heading.clip(width),
            gist => heading.clip(width.saturating_sub(gist.width() + 3)) + " · ".dim() + gist,
        };
        [first].into_iter().chain(indent("    ", body)).collect()
    }
}

fn gist(outcome: &Outcome, text: &str) -> String {
    let lines = || text.lines().filter(|line| !line.trim().is_empty());
    match &outcome.effect {
        Effect::Read(file) if file.first <= 1 && file.last >= file.lines => {
            counted(file.lines as usize, "line")
        }
        Effect::Read(file) => format!("lines {}-{} of {}", file.first, file.last, file.lines),
        Effect::Unchanged(_) => "unchanged".to_owned(),
        Effect::Report => one_line(text, 200),
        // A command's verdict comes last.
        Effect::Ran { .. } => one_line(lines().next_back().unwrap_or_default(), 200),
        _ if lines().nth(1).is_none() => one_line(text, 200),
        _ => counted(lines().count(), "line"),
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

/// The last `most` lines that say anything. The very last may be the whole reason, so it is wrapped and not clipped.
fn ending(text: &str, most: usize, width: usize) -> Vec<Line> {
    let mut lines = text
        .lines()
        .rev()
        .filter(|line| line.contains(char::is_alphanumeric))
        .take(most)
        .map(|line| Line::from(line.dim()));
    let last = lines
        .next()
        .map_or_else(Vec::new, |line| line.clip(width * 3).wrap(width));
    let mut rows: Vec<_> = lines.map(|line| line.clip(width)).collect();
    rows.reverse();
    rows.into_iter().chain(last).collect()
}

fn changes(diff: &str) -> Line {
    let lines = |sign| diff.lines().filter(|line| line.starts_with(sign)).count();
    Line::from(format!("+{}", lines('+')).dark_green())
        + " "
        + format!("-{}", lines('-')).dark_red()
}

/// The first `most` lines of a unified diff, each with its number in the file.
pub fn numbered(diff: &str, most: usize, width: usize) -> Vec<Line> {
    let (mut rows, mut old, mut new) = (Vec::new(), 0, 0);
    let mut lines = diff.lines().filter(|line| !line.starts_with('\\'));
    for line in lines.by_ref().take(most) {
        let (sign, text) = line.split_at_checked(1).unwrap_or((" ", ""));
        let (number, style) = match sign {
            "@" => {
                let start = |sign| {
                    line.split(sign)
                        .nth(1)?
                        .split([',', ' '])
                        .next()?
                        .parse::<u64>()
                        .ok()
                };
                (old, new) = (start('-').unwrap_or(1), start('+').unwrap_or(1));
                rows.extend((!rows.is_empty()).then(|| "   ⋮".dim().into()));
                continue;
            }
            "-" => (old, ContentStyle::new().dark_red()),
            "+" => (new, ContentStyle::new().dark_green()),
            _ => (new, ContentStyle::new().dim()),
        };
        (old, new) = (old + u64::from(sign != "+"), new + u64::from(sign != "-"));
        let text = if most == usize::MAX {
            text.into()
        } else {
            clip(text, width * 3)
        };
        let mark = Line::from(format!("{number:>4} ").dim()) + style.apply(format!("{sign} "));
        rows.extend(Line::from(style.apply(text)).hang(mark, width));
    }
    let more = lines.count();
    rows.extend((more > 0).then(|| {
        format!("   … {} (Ctrl+O)", counted(more, "more line"))
            .dim()
            .into()
    }));
    rows
}

fn checklist(call: &Call, width: usize) -> Vec<Line> {
    let item = |todo: &serde_json::Value| {
        let content = todo["content"].as_str().unwrap_or_default();
        let (mark, content) = match todo["status"].as_str() {
            Some("completed") => ("✓ ".dark_green(), content.dim()),
            Some("cancelled") => ("- ".dim(), content.dim().crossed_out()),
            Some("in_progress") => ("▸ ".dark_cyan(), content.bold()),
            _ => ("○ ".dim(), content.stylize()),
        };
        Line::from(content).hang(mark, width)
    };
    call.input["todos"]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(item)
        .collect()
}
