//! Undoes what Write, Edit and commands did to files, from the versions kept beside the transcript.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use throughline_context::{Event, Id, Timestamp};

use crate::base::dirs::resolve;
use crate::base::{digest, write_private};
use crate::store::facts::Fact;
use crate::store::reader::Reader;
use crate::store::{Former, RecordedChange, TRANSCRIPT_FILE, sessions};
use crate::tools::files::{Replaced, write_atomically};

/// All that was done to one file since some moment.
pub struct FileChange {
    pub path: PathBuf,
    original: Former,
    /// Where the copy of the original is, if one was kept.
    versions: PathBuf,
    /// The digest of what was last written; `None` if it was removed.
    written: Option<String>,
    /// Whether each write started from what the one before had left.
    is_unbroken: bool,
    /// Whether one of the writes may not have been the agent's.
    pub is_doubtful: bool,
}

/// What one call did to one file, for the main agent or for a subagent.
struct FileWrite {
    at: Timestamp,
    change: RecordedChange,
    /// Where the agent that made it keeps the versions of files.
    versions: PathBuf,
}

impl FileChange {
    fn starting_with(write: FileWrite) -> Self {
        Self {
            path: write.change.path,
            original: write.change.before,
            versions: write.versions,
            written: write.change.after,
            is_unbroken: true,
            is_doubtful: write.change.is_doubtful,
        }
    }

    fn add(&mut self, write: FileWrite) {
        let change = write.change;
        // A command also notices what a subagent writes beside it.
        if change.after == self.written {
            return;
        }
        let follows_on = match &change.before {
            Former::Absent => self.written.is_none(),
            Former::Kept { digest, .. } => self.written.as_ref() == Some(digest),
            Former::Unknown => false,
        };
        self.is_unbroken &= follows_on;
        self.is_doubtful |= change.is_doubtful;
        self.written = change.after;
    }

    /// Whether undoing it might also undo someone else's work.
    pub fn is_disturbed(&self) -> bool {
        let is_as_written = self.current().map(|bytes| digest(&bytes)) == self.written;
        self.is_doubtful || !self.is_unbroken || !is_as_written
    }

    pub fn created_the_file(&self) -> bool {
        self.original == Former::Absent
    }

    /// Whether a command changed it unforeseen, so that there is nothing to put back.
    pub fn has_no_copy(&self) -> bool {
        self.original == Former::Unknown
    }

    /// Puts the file back as it was. If it holds others' work, that is first saved in the
    /// conversation's directory, and the copy's path is returned.
    pub fn undo(&self, conversation_dir: &Path) -> Result<Option<PathBuf>> {
        ensure!(
            resolve(&self.path) == self.path,
            "its path now leads somewhere else"
        );
        let (digest, mode) = match &self.original {
            Former::Kept { digest, mode } => (digest, *mode),
            Former::Unknown => bail!("a command changed it, and its old content was not kept"),
            Former::Absent => {
                let copy = self.save_if_disturbed(conversation_dir)?;
                if self.path.exists() {
                    fs::remove_file(&self.path)?;
                }
                return Ok(copy);
            }
        };
        // The digest comes from the log, so it must not be able to name a file anywhere else.
        let name = Path::new(digest).file_name().unwrap_or_default();
        let kept = self.versions.join(name);
        ensure!(
            kept.exists(),
            "its old content was not kept, as happens when a file holds a provider key or the \
             copy cannot be written"
        );
        let original = fs::read(kept).context("its old content cannot be read")?;
        let copy = self.save_if_disturbed(conversation_dir)?;
        let was_removed = !self.path.exists();
        write_atomically(&self.path, &original)?;
        if was_removed && let Some(mode) = mode {
            fs::set_permissions(&self.path, Permissions::from_mode(mode & 0o777))?;
        }
        Ok(copy)
    }

    fn save_if_disturbed(&self, conversation_dir: &Path) -> Result<Option<PathBuf>> {
        if !self.is_disturbed() {
            return Ok(None);
        }
        let Some(bytes) = self.current() else {
            return Ok(None);
        };
        let name = self.path.file_name().unwrap_or_default();
        let copy = conversation_dir
            .join("rewound")
            .join(digest(&bytes))
            .join(name);
        write_private(&copy, &bytes)?;
        Ok(Some(copy))
    }

    fn current(&self) -> Option<Vec<u8>> {
        // Reading anything else, such as a pipe, might never end.
        if !self.path.is_file() {
            return None;
        }
        fs::read(&self.path).ok()
    }
}

/// What the conversation in `dir` and its subagents have written since its record `first`, which
/// was made at the time `since`.
pub fn changes(dir: &Path, first: Id, since: Timestamp) -> Result<Vec<FileChange>> {
    let mut writes = writes_since(dir, first, since)?;
    writes.sort_by_key(|write| write.at);
    let mut changes = BTreeMap::<PathBuf, FileChange>::new();
    for write in writes {
        match changes.get_mut(&write.change.path) {
            Some(change) => change.add(write),
            None => {
                let change = FileChange::starting_with(write);
                changes.insert(change.path.clone(), change);
            }
        }
    }
    Ok(changes.into_values().collect())
}

fn writes_since(dir: &Path, first: Id, since: Timestamp) -> Result<Vec<FileWrite>> {
    let mut writes = Vec::new();
    for record in Reader::open(&dir.join(TRANSCRIPT_FILE))? {
        let record = record?;
        if record.id < first || record.at < since {
            continue;
        }
        for change in changes_in(&record.event) {
            writes.push(FileWrite {
                at: record.at,
                change,
                versions: dir.join("files"),
            });
        }
    }
    // A subagent numbers its records by itself, so only their times can be compared.
    for subagent in sessions::under([sessions::agents_home(dir)]) {
        writes.extend(writes_since(&subagent.dir, Id(0), since)?);
    }
    Ok(writes)
}

fn changes_in(event: &Event) -> Vec<RecordedChange> {
    match Fact::in_event(event) {
        Some(Fact::CommandChanges(changes)) => serde_json::from_value(changes).unwrap_or_default(),
        Some(Fact::ReplacedFile(replaced)) => {
            Vec::from_iter(serde_json::from_value(replaced).ok().map(by_a_tool))
        }
        _ => Vec::new(),
    }
}

fn by_a_tool(replaced: Replaced) -> RecordedChange {
    RecordedChange {
        path: replaced.path,
        before: match replaced.before {
            Some(digest) => Former::Kept { digest, mode: None },
            None => Former::Absent,
        },
        after: Some(replaced.after),
        is_doubtful: false,
    }
}
