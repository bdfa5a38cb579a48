//! What has been typed in this directory before, kept as one JSON string a line.

use std::path::PathBuf;

use serde_json::Value;

use crate::base::dirs::Dirs;
use crate::base::write_private;

/// The file is rewritten for each prompt, so it is kept small.
const MOST_ENTRIES: usize = 500;
/// Longer entries are pastes, which are in the transcript.
const MOST_ENTRY_BYTES: usize = 20_000;

pub struct PromptHistory {
    file: PathBuf,
    browsing: Option<Browsing>,
}

/// A walk through the history with the arrow keys. Changes to an entry last as long as the walk.
struct Browsing {
    /// Oldest first, and then the draft that was being typed.
    entries: Vec<String>,
    shown: usize,
}

impl PromptHistory {
    pub fn new(dirs: &Dirs) -> Self {
        Self {
            file: dirs.project_data(&dirs.cwd).join("prompts.jsonl"),
            browsing: None,
        }
    }

    /// Oldest first. They are read each time, since other terminals add to them.
    pub fn entries(&self) -> Vec<String> {
        let saved = std::fs::read_to_string(&self.file).unwrap_or_default();
        saved
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub fn add(&mut self, entry: &str) {
        self.browsing = None;
        if entry.len() > MOST_ENTRY_BYTES {
            return;
        }
        let mut entries = self.entries();
        entries.retain(|old| old != entry);
        entries.push(entry.to_owned());
        let excess = entries.len().saturating_sub(MOST_ENTRIES);
        let mut lines = String::new();
        for entry in entries.into_iter().skip(excess) {
            lines += &format!("{}\n", Value::String(entry));
        }
        // Forgetting a prompt is no reason not to send it.
        let _ = write_private(&self.file, lines.as_bytes());
    }

    /// The entry `step` places from the one shown, whose text is `shown_text` by this time.
    pub fn browse(&mut self, step: isize, shown_text: &str) -> Option<String> {
        if self.browsing.is_none() {
            let mut entries = self.entries();
            let shown = entries.len();
            entries.push(String::new());
            self.browsing = Some(Browsing { entries, shown });
        }
        let browsing = self.browsing.as_mut()?;
        browsing.entries[browsing.shown] = shown_text.to_owned();
        let next = browsing.shown.checked_add_signed(step)?;
        let entry = browsing.entries.get(next)?.clone();
        browsing.shown = next;
        Some(entry)
    }
}
