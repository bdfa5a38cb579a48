//! A file's whole text, as the engine's effects and sources want it described.

use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_128;

use crate::{Context, Event, FileView, Note};

/// One version of a file, for a host that can hold the whole of it in memory.
///
/// ```
/// use throughline_context::TextFile;
///
/// let read = TextFile::new("a.txt", "one\ntwo\nthree\n").view(2, 2);
/// let edited = TextFile::new("a.txt", "zero\none\ntwo\nthree\n");
/// let (_, text) = edited.read_again(&read).unwrap();
/// assert_eq!(text, "2\tone\n3\ttwo\n");
///
/// let named = throughline_context::FileView::new("a.txt", "", 2..=2, 0);
/// assert_eq!(edited.read_again(&named).unwrap().1, "2\tone\n");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TextFile<'a> {
    path: &'a str,
    text: &'a str,
}

impl<'a> TextFile<'a> {
    /// The file at `path`, which holds `text`.
    pub fn new(path: &'a str, text: &'a str) -> Self {
        Self { path, text }
    }

    /// Tells this version from any other.
    pub fn digest(&self) -> String {
        format!("{:032x}", xxh3_128(self.text.as_bytes()))
    }

    /// The lines from `first` to `last`, counting from 1, as far as the file has them.
    pub fn view(&self, first: u64, last: u64) -> FileView {
        let lines = self.line_count();
        let shown = first.max(1)..=last.min(lines);
        FileView::new(self.path, self.digest(), shown, lines)
    }

    /// The answer to [`Sources::file`](crate::Sources::file): about the lines of `old`, numbered.
    /// Edits may have moved them, so the range widens by the change in the file's length.
    pub fn read_again(&self, old: &FileView) -> Option<(FileView, String)> {
        let lines = self.line_count();
        let removed = old.lines.saturating_sub(lines);
        // A range that the model named does not say how long the file was.
        let added = match old.lines {
            0 => 0,
            before => lines.saturating_sub(before),
        };
        let view = self.view(
            old.first.saturating_sub(removed),
            old.last.saturating_add(added),
        );
        let mut shown = String::new();
        for (number, line) in (1..=view.last).zip(self.text.lines()) {
            if number >= view.first {
                let _ = writeln!(shown, "{number}\t{line}");
            }
        }
        if shown.is_empty() {
            return None;
        }
        Some((view, shown))
    }

    /// What to record for the files in `context` that have changed since the model saw them.
    /// `current_text` gives what a path holds, or `None` if that cannot be told. The files' digests
    /// must be this type's.
    pub fn stale_events(
        context: &Context,
        mut current_text: impl FnMut(&str) -> Option<String>,
    ) -> Vec<Event> {
        let mut paths: Vec<&str> = context.files().map(|file| file.path.as_str()).collect();
        paths.sort_unstable();
        paths.dedup();
        paths.retain(|path| !context.is_stale(path));

        let mut events = Vec::new();
        for path in paths {
            let Some(text) = current_text(path) else {
                continue;
            };
            if context.known_digest(path) == Some(&TextFile::new(path, &text).digest()) {
                continue;
            }
            let reminder = format!(
                "{path:?} has changed since you read it, so what you saw of it is stale. Read it \
                 before you edit it."
            );
            events.push(Event::Note(Note::reminder("changed file", reminder)));
            events.push(Event::Stale {
                path: path.to_owned(),
            });
        }
        events
    }

    fn line_count(&self) -> u64 {
        self.text.lines().count() as u64
    }
}
