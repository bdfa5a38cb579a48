//! What Write, Edit and commands have done to each file since some moment, as the log tells it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use throughline_context::{Id, Timestamp};

use crate::base::digest;
use crate::store::facts::Fact;
use crate::store::reader::Reader;
use crate::store::{Former, RecordedChange, TRANSCRIPT_FILE, VERSIONS_DIR, sessions, version_path};
use crate::tools::files::Replaced;

/// All that was done to one file since some moment.
pub struct FileChange {
    pub path: PathBuf,
    pub original: Former,
    /// Where the copy of the original is, if one was kept.
    versions: PathBuf,
    /// The digest of what was last written; `None` if it was removed.
    pub written: Option<String>,
    /// Whether each write started from what the one before had left.
    is_unbroken: bool,
    /// Whether one of the writes may not have been the agent's.
    pub is_doubtful: bool,
    /// Whether one of them was a command's, so that the log does not hold what it wrote.
    pub is_by_command: bool,
}

/// What one call did to one file, for the main agent or for a subagent.
struct FileWrite {
    at: Timestamp,
    change: RecordedChange,
    is_by_command: bool,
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
            is_by_command: write.is_by_command,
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
        self.is_by_command |= write.is_by_command;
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

    /// Whether it was there before, and a command has taken it away.
    pub fn is_missing(&self) -> bool {
        let is_file = self.path.symlink_metadata().is_ok_and(|now| now.is_file());
        !self.created_the_file() && self.written.is_none() && !is_file
    }

    /// Whether a command changed it unforeseen, so that there is nothing to put back.
    pub fn has_no_copy(&self) -> bool {
        self.original == Former::Unknown
    }

    /// Where the copy of the original is. `None` if there is none.
    pub fn copy_of_original(&self) -> Option<PathBuf> {
        let Former::Kept { digest, .. } = &self.original else {
            return None;
        };
        version_path(&self.versions, digest).filter(|copy| copy.exists())
    }

    pub fn current(&self) -> Option<Vec<u8>> {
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
        let (changes, is_by_command) = match Fact::in_event(&record.event) {
            Some(Fact::CommandChanges(changes)) => {
                (serde_json::from_value(changes).unwrap_or_default(), true)
            }
            Some(Fact::ReplacedFile(replaced)) => {
                let change = serde_json::from_value(replaced).ok().map(by_a_tool);
                (Vec::from_iter(change), false)
            }
            _ => continue,
        };
        for change in changes {
            writes.push(FileWrite {
                at: record.at,
                change,
                is_by_command,
                versions: dir.join(VERSIONS_DIR),
            });
        }
    }
    // A subagent numbers its records by itself, so only their times can be compared.
    for subagent in sessions::under([sessions::agents_home(dir)]) {
        writes.extend(writes_since(&subagent.dir, Id(0), since)?);
    }
    Ok(writes)
}

fn by_a_tool(replaced: Replaced) -> RecordedChange {
    RecordedChange {
        path: replaced.path,
        before: match replaced.before {
            Some(digest) => Former::Kept {
                digest,
                mode: None,
                inode: None,
            },
            None => Former::Absent,
        },
        after: Some(replaced.after),
        is_doubtful: false,
    }
}
