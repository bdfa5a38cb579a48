//! What has been typed in this directory before, kept as one JSON string a line.

use std::path::PathBuf;

use crate::base::dirs::Dirs;
use crate::store::write_private;

const MOST_ENTRIES: usize = 500;
/// Longer entries are pastes, which are in the transcript.
const MOST_BYTES: usize = 20_000;

pub struct Past {
    file: PathBuf,
    /// While browsing: the entries and then the draft, and which of them is shown.
    browsing: Option<(Vec<String>, usize)>,
}

impl Past {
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
        if entry.len() > MOST_BYTES {
            return;
        }
        let mut entries = self.entries();
        entries.retain(|old| old != entry);
        entries.push(entry.to_owned());
        let kept = entries.drain(entries.len().saturating_sub(MOST_ENTRIES)..);
        let lines: String = kept
            .map(|entry| format!("{}\n", serde_json::Value::String(entry)))
            .collect();
        // Forgetting a prompt is no reason not to send it.
        let _ = write_private(&self.file, lines.as_bytes());
    }

    /// The entry `step` places from the one shown, which now reads `shown`. Past the newest is the draft.
    pub fn browse(&mut self, step: isize, shown: &str) -> Option<String> {
        let (mut entries, mut position) = self.browsing.take().unwrap_or_else(|| {
            let entries = self.entries();
            let draft = entries.len();
            (entries.into_iter().chain([String::new()]).collect(), draft)
        });
        entries[position] = shown.to_owned();
        let next = position
            .checked_add_signed(step)
            .filter(|&next| next < entries.len());
        position = next.unwrap_or(position);
        let entry = next.map(|next| entries[next].clone());
        self.browsing = Some((entries, position));
        entry
    }
}
