//! Notices when a file that the model has seen changes on disk, other than by its own calls.

use std::collections::BTreeMap;

use anyhow::Result;
use throughline_context::{Event, Kind, Note, Origin};

use super::Shared;
use crate::base::dirs::{Dirs, Stamp};
use crate::base::text;
use crate::guard::ReadFilter;
use crate::store::{Transcript, Versions};
use crate::tools::files::{Loaded, digest_on_disk};

/// Enough to show a small change. For a larger one the model has to read the file anyway.
const MOST_DIFF_BYTES: usize = 1500;
/// A longer line is data, and would leave no room for the others.
const MOST_DIFF_LINE_CHARS: usize = 300;
/// A file up to this size is hashed too quickly to hold up the keyboard, so no other thread is
/// woken just to find it unchanged.
const SMALL_FILE_BYTES: u64 = 256 << 10;

/// The stamp that each file in the context had when it was last compared, so that it need
/// not be read again.
#[derive(Default)]
pub struct FileWatch {
    stamps: BTreeMap<String, Option<Stamp>>,
}

/// All that is needed to compare one file with what the model knows of it, on another thread.
struct Comparison {
    path: String,
    /// `None` if a command of the model's has removed the file.
    known_digest: Option<String>,
    dirs: Dirs,
    versions: Versions,
    readable: ReadFilter,
}

impl FileWatch {
    /// What to record of the files that have changed since the model saw them.
    pub async fn changes(
        &mut self,
        transcript: &Transcript,
        shared: &Shared,
    ) -> Result<Vec<Event>> {
        let context = transcript.context();
        let dirs = &shared.host.dirs;
        let mut stamps = BTreeMap::new();
        for file in context.files() {
            if !context.is_stale(&file.path) {
                stamps.insert(file.path.clone(), Stamp::at(&dirs.cwd.join(&file.path)));
            }
        }

        let mut events = Vec::new();
        for (path, stamp) in &stamps {
            if self.stamps.get(path) == Some(stamp) {
                continue;
            }
            let known_digest = context.latest_digest(path).map(str::to_owned);
            let is_small = stamp.is_some_and(|stamp| stamp.bytes <= SMALL_FILE_BYTES);
            if is_small && digest_on_disk(dirs, path) == known_digest {
                continue;
            }
            let comparison = Comparison {
                path: path.clone(),
                known_digest,
                dirs: dirs.clone(),
                versions: transcript.versions(),
                readable: shared.guard.read_filter(),
            };
            // Reading and comparing a large file would hold up the keyboard.
            let found = tokio::task::spawn_blocking(|| comparison.run()).await?;
            if found.is_empty() {
                continue;
            }
            // What the model knows may be ahead of the disk: the file as it is in the user's editor.
            let unsaved = shared.host.unsaved.text(&dirs.cwd.join(path)).await;
            let unsaved_digest = unsaved.map(|text| crate::base::digest(text.as_bytes()));
            if unsaved_digest.is_none() || unsaved_digest.as_deref() != context.known_digest(path) {
                events.extend(found);
            }
        }
        // This comes last, so that after an interrupt the same files are compared again.
        self.stamps = stamps;
        Ok(events)
    }
}

impl Comparison {
    /// What to record if the file is not as the model knows it.
    fn run(self) -> Vec<Event> {
        let path = &self.path;
        if digest_on_disk(&self.dirs, path) == self.known_digest {
            return Vec::new();
        }
        let file = Loaded::new(&self.dirs, path).ok();
        let what = match file.as_ref().and_then(|file| file.bytes.as_deref()) {
            Some(_) => "has changed",
            None => "is gone",
        };
        let reminder = format!(
            "{path:?} {what} since you read it, so what you saw of it is stale. Read it before \
             you edit it."
        );
        let reminder = Note::reminder("changed file", reminder);
        let mut events = vec![Event::Note(reminder.reporting_change())];
        if let Some(diff) = file.and_then(|file| self.diff(&file)) {
            let source = format!("diff of {path}");
            let note = Note::new(Kind::Reminder, Origin::Tool, source, diff);
            events.push(Event::Note(note.reporting_change()));
        }
        events.push(Event::Stale { path: self.path });
        events
    }

    /// The start of what has changed, if the old version was kept and the new one may be shown.
    fn diff(&self, file: &Loaded) -> Option<String> {
        // A path that leads elsewhere by now is not the file that the model was allowed to read.
        if file.name != self.path || !self.readable.allows(&file.path) {
            return None;
        }
        let old = self.versions.get(self.known_digest.as_ref()?)?;
        let new = file.bytes.as_deref()?;
        let diff = text::diff(
            &String::from_utf8_lossy(&old),
            &String::from_utf8_lossy(new),
        );
        Some(first_lines(&diff))
    }
}

/// As many whole lines of `diff` as there is room for, and how many more there are.
fn first_lines(diff: &str) -> String {
    let mut shown = String::new();
    for (index, line) in diff.lines().enumerate() {
        let line = text::clip(line, MOST_DIFF_LINE_CHARS);
        if shown.len() + line.len() > MOST_DIFF_BYTES {
            let rest = text::counted(diff.lines().count() - index, "more line");
            return format!("{shown}(The diff has {rest}. Read the file for the rest.)");
        }
        shown += &line;
        shown.push('\n');
    }
    shown
}
