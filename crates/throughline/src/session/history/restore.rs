//! Undoes what Write and Edit did to files, from the versions kept beside the transcript.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use throughline_context::{Id, Timestamp};

use crate::base::dirs::resolve;
use crate::base::{digest, write_private};
use crate::store::facts::Fact;
use crate::store::reader::Reader;
use crate::store::{TRANSCRIPT_FILE, sessions};
use crate::tools::files::{Replaced, write_atomically};

/// All that was done to one file since some moment.
pub struct FileChange {
    pub path: PathBuf,
    /// The kept copy of what it held at first; `None` if it did not exist.
    original: Option<PathBuf>,
    /// The digest of what was last written.
    written: String,
    /// Whether each write started from what the one before had left.
    is_unbroken: bool,
}

/// One call of Write or Edit, by the main agent or by a subagent.
struct FileWrite {
    at: Timestamp,
    replaced: Replaced,
    /// Where the agent that made it keeps the versions of files.
    versions: PathBuf,
}

impl FileChange {
    fn starting_with(write: FileWrite) -> Self {
        // The digest comes from the log, so it must not be able to name a file anywhere else.
        let before = write.replaced.before.as_ref().map(Path::new);
        let version = before.and_then(Path::file_name);
        Self {
            original: version.map(|name| write.versions.join(name)),
            path: write.replaced.path,
            written: write.replaced.after,
            is_unbroken: true,
        }
    }

    fn add(&mut self, write: FileWrite) {
        if write.replaced.before.as_ref() != Some(&self.written) {
            self.is_unbroken = false;
        }
        self.written = write.replaced.after;
    }

    /// Whether undoing it would also undo work by the user or by a command.
    pub fn is_disturbed(&self) -> bool {
        let is_as_written = self
            .current()
            .is_some_and(|bytes| digest(&bytes) == self.written);
        !self.is_unbroken || !is_as_written
    }

    pub fn created_the_file(&self) -> bool {
        self.original.is_none()
    }

    /// Puts the file back as it was. If it holds others' work, that is first saved in the
    /// conversation's directory, and the copy's path is returned.
    pub fn undo(&self, conversation_dir: &Path) -> Result<Option<PathBuf>> {
        ensure!(
            resolve(&self.path) == self.path,
            "its path now leads somewhere else"
        );
        let original = match &self.original {
            Some(kept) => Some(fs::read(kept).context("its old content was not kept")?),
            None => None,
        };
        let copy = self.save_if_disturbed(conversation_dir)?;
        match original {
            Some(bytes) => write_atomically(&self.path, &bytes)?,
            None if self.path.exists() => fs::remove_file(&self.path)?,
            None => {}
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
        match changes.get_mut(&write.replaced.path) {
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
        if record.id >= first
            && record.at >= since
            && let Some(Fact::ReplacedFile(value)) = Fact::in_event(&record.event)
            && let Ok(replaced) = serde_json::from_value(value)
        {
            writes.push(FileWrite {
                at: record.at,
                replaced,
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
