//! The project's files as far as the log shows them, and when the model would have had to read one
//! again.

use std::collections::HashSet;

use serde_json::Value;
use throughline_context::{Call, Context, Effect, FileView, Outcome, Sources, quote};

use crate::inspect::log::{Response, field};

#[derive(Default)]
pub struct SeenFiles<'a> {
    /// Every result and every call so far, oldest first.
    seen: Vec<SeenEvent<'a>>,
    /// What was seen from here on is still in the window as it was.
    intact_from: usize,
    /// The files read again since the last cut. A real read would show the edits that the recorded
    /// text lacks.
    refreshed: HashSet<String>,
    /// The files that the cut being made has read again.
    restored: HashSet<String>,
}

enum SeenEvent<'a> {
    Result { outcome: &'a Outcome, whole: bool },
    Call(&'a Call),
}

impl<'a> SeenFiles<'a> {
    pub fn called(&mut self, response: &'a Response) {
        self.seen.extend(response.calls().map(SeenEvent::Call));
    }

    pub fn returned(&mut self, outcome: &'a Outcome, whole: bool) {
        self.seen.push(SeenEvent::Result { outcome, whole });
    }

    /// The window has been rewritten, by a cut or a rewind.
    pub fn rewritten(&mut self) {
        self.intact_from = self.seen.len();
        self.refreshed = std::mem::take(&mut self.restored);
    }

    /// The path and result of a read for each file that `response` edits at a line which the
    /// recorded model had seen and this one cannot.
    pub fn missing(&mut self, response: &Response, context: &Context) -> Vec<(String, Outcome)> {
        let mut reads: Vec<(String, Outcome)> = Vec::new();
        for (path, line) in response.calls().flat_map(edited_lines) {
            if reads.iter().any(|(read, _)| read == path) {
                continue;
            }
            if let Some(text) = self.lost_text(path, line)
                && !shows(context, line)
            {
                reads.push((path.to_owned(), self.reread(path, line, text)));
                self.refreshed.insert(path.to_owned());
            }
        }
        reads
    }

    /// The latest text in which `line` was seen, unless that is sure to be in the window still.
    fn lost_text(&self, path: &str, line: &str) -> Option<&'a str> {
        let has_line = |seen: &SeenEvent| seen.text_with(line).is_some();
        let index = self.seen.iter().rposition(has_line)?;
        let seen = &self.seen[index];
        let is_uncut = index >= self.intact_from;
        let is_in_window = match seen {
            SeenEvent::Result { whole, .. } => is_uncut && *whole,
            SeenEvent::Call(_) => is_uncut || self.refreshed.contains(path),
        };
        if is_in_window {
            return None;
        }
        seen.text_with(line)
    }

    /// What reading `path` again would give: a recorded read with `line` in it, or any recorded
    /// read of the file, or failing those the `text` in which the line was seen.
    fn reread(&self, path: &str, line: &str, text: &str) -> Outcome {
        let reads_of_file = || self.reads().filter(|(file, _)| file.path == path);
        let with_line = reads_of_file().find(|(_, outcome)| outcome.text.contains(line));
        if let Some((_, outcome)) = with_line.or_else(|| reads_of_file().next()) {
            return outcome.clone();
        }
        let lines = text.lines().count() as u64;
        Outcome::new("", text).with_effect(Effect::Read(FileView::new(path, "", 1..=lines, lines)))
    }

    /// Newest first.
    fn reads(&self) -> impl Iterator<Item = (&'a FileView, &'a Outcome)> {
        self.seen.iter().rev().filter_map(|seen| {
            let SeenEvent::Result { outcome, .. } = *seen else {
                return None;
            };
            match &outcome.effect {
                Effect::Read(file) => Some((file, outcome)),
                _ => None,
            }
        })
    }
}

impl Sources for SeenFiles<'_> {
    fn file(&mut self, wanted: &FileView) -> Option<(FileView, String)> {
        let (file, outcome) = self.reads().find(|(file, _)| *file == wanted)?;
        self.restored.insert(file.path.clone());
        Some((file.clone(), outcome.text.clone()))
    }
}

impl<'a> SeenEvent<'a> {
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
    let quoted = quote(line);
    // A call is shown as JSON, so the line is escaped there.
    let escaped = Value::from(line).to_string();
    let in_a_call = &escaped[1..escaped.len() - 1];
    context
        .items()
        .iter()
        .any(|item| item.text.contains(&*quoted) || item.text.contains(in_a_call))
}

/// For each passage that a call replaces: the file, and the passage's longest line, which stands
/// for it.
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
    let mut passages = Vec::new();
    for section in patch.split("\n*** ") {
        let update = section.strip_prefix("Update File: ");
        let Some((path, hunks)) = update.and_then(|update| update.split_once('\n')) else {
            continue;
        };
        for hunk in hunks.split("\n@@") {
            let old_lines = hunk
                .lines()
                .filter_map(|line| line.strip_prefix(['-', ' ']));
            if let Some(line) = longest(old_lines) {
                passages.push((path.trim(), line));
            }
        }
    }
    passages
}

fn longest<'a>(lines: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    lines
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .max_by_key(|line| line.len())
}
