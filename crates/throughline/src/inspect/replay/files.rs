//! The project's files as far as the log shows them, and when the model would have had to read one again.

use std::collections::HashSet;

use serde_json::Value;
use throughline_context::{Call, Context, Effect, FileView, Outcome, Sources, quote};

use crate::inspect::log::{Response, field};

#[derive(Default)]
pub struct Files<'a> {
    /// Every result and every call so far, oldest first.
    seen: Vec<Seen<'a>>,
    /// What was seen from here on is still in the window as it was.
    intact_from: usize,
    /// The files read again since the last cut. A real read would show the edits that the recorded text lacks.
    refreshed: HashSet<String>,
}

enum Seen<'a> {
    Result { outcome: &'a Outcome, whole: bool },
    Call(&'a Call),
}

impl<'a> Files<'a> {
    pub fn called(&mut self, response: &'a Response) {
        self.seen.extend(response.calls().map(Seen::Call));
    }

    pub fn returned(&mut self, outcome: &'a Outcome, whole: bool) {
        self.seen.push(Seen::Result { outcome, whole });
    }

    /// The window is being rewritten.
    pub fn forget(&mut self) {
        self.intact_from = self.seen.len();
        self.refreshed.clear();
    }

    /// A read for each file that `response` edits at a line which the recorded model had seen and this one cannot.
    pub fn missing(&mut self, response: &Response, context: &Context) -> Vec<(String, Outcome)> {
        let mut reads: Vec<(String, Outcome)> = Vec::new();
        for (path, line) in response.calls().flat_map(edited_lines) {
            let Some(index) = self
                .seen
                .iter()
                .rposition(|seen| seen.text_with(line).is_some())
            else {
                continue;
            };
            let seen = &self.seen[index];
            let intact =
                index >= self.intact_from && !matches!(seen, Seen::Result { whole: false, .. });
            let refreshed = matches!(seen, Seen::Call(_)) && self.refreshed.contains(path);
            if intact
                || refreshed
                || reads.iter().any(|(read, _)| read == path)
                || shows(context, line)
            {
                continue;
            }
            let with_line = self
                .reads()
                .find(|(file, outcome)| file.path == path && outcome.text.contains(line));
            let read = with_line.or_else(|| self.reads().find(|(file, _)| file.path == path));
            let outcome = read.map_or_else(
                || {
                    let mut outcome = Outcome::new("", seen.text_with(line).unwrap_or_default());
                    let lines = outcome.text.lines().count() as u64;
                    outcome.effect = Effect::Read(FileView::new(path, "", 1..=lines, lines));
                    outcome
                },
                |(_, outcome)| outcome.clone(),
            );
            reads.push((path.to_owned(), outcome));
            self.refreshed.insert(path.to_owned());
        }
        reads
    }

    /// Newest first.
    fn reads(&self) -> impl Iterator<Item = (&'a FileView, &'a Outcome)> {
        self.seen.iter().rev().filter_map(|seen| match *seen {
            Seen::Result {
                outcome:
                    outcome @ Outcome {
                        effect: Effect::Read(file),
                        ..
                    },
                ..
            } => Some((file, outcome)),
            _ => None,
        })
    }
}

impl Sources for Files<'_> {
    fn file(&mut self, wanted: &FileView) -> Option<(FileView, String)> {
        let (file, outcome) = self.reads().find(|(file, _)| *file == wanted)?;
        self.refreshed.insert(file.path.clone());
        Some((file.clone(), outcome.text.clone()))
    }
}

impl<'a> Seen<'a> {
    fn text_with(&self, line: &str) -> Option<&'a str> {
        fn within<'a>(value: &'a Value, line: &str) -> Option<&'a str> {
            match value {
                Value::String(text) => text.contains(line).then_some(text),
                Value::Array(values) => values.iter().find_map(|value| within(value, line)),
                Value::Object(fields) => fields.values().find_map(|value| within(value, line)),
                _ => None,
            }
        }
        match *self {
            Self::Result { outcome, .. } => outcome.text.contains(line).then_some(&outcome.text),
            Self::Call(call) => within(&call.input, line),
        }
    }
}

fn shows(context: &Context, line: &str) -> bool {
    let (quoted, escaped) = (quote(line), Value::from(line).to_string());
    let in_a_call = &escaped[1..escaped.len() - 1];
    context
        .items()
        .iter()
        .any(|item| item.text.contains(&*quoted) || item.text.contains(in_a_call))
}

/// For each passage that a call replaces: the file, and the passage's longest line, which stands for it.
fn edited_lines(call: &Call) -> Vec<(&str, &str)> {
    let input = &call.input;
    let Some(path) = field(input, &["file_path", "path"]) else {
        let patch =
            field(input, &["input", "patch", "cmd", "command"]).or(input["command"][1].as_str());
        return patch.map_or(Vec::new(), patched_lines);
    };
    let edits = [input]
        .into_iter()
        .chain(input["edits"].as_array().into_iter().flatten());
    let replaced = edits.filter_map(|edit| field(edit, &["old_string", "oldText"]));
    replaced
        .filter_map(|text| Some((path, longest(text.lines())?)))
        .collect()
}

/// The same for Codex's `apply_patch`.
fn patched_lines(patch: &str) -> Vec<(&str, &str)> {
    let updates = patch
        .split("\n*** ")
        .filter_map(|section| section.strip_prefix("Update File: ")?.split_once('\n'));
    let hunks =
        updates.flat_map(|(path, body)| body.split("\n@@").map(move |hunk| (path.trim(), hunk)));
    let old = |hunk| longest(str::lines(hunk).filter_map(|line| line.strip_prefix(['-', ' '])));
    hunks
        .filter_map(|(path, hunk)| Some((path, old(hunk)?)))
        .collect()
}

fn longest<'a>(lines: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    lines
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .max_by_key(|line| line.len())
}
