//! Undoes what Write and Edit did to files, from the versions kept beside the transcript.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use throughline_context::{Id, Timestamp};

use crate::base::digest;
use crate::base::dirs::resolve;
use crate::store::facts::Fact;
use crate::store::reader::Reader;
use crate::store::{TRANSCRIPT_FILE, Transcript, sessions, write_private};
use crate::tools::files::{Replaced, write_atomically};

/// All that was done to one file since some moment.
pub struct Change {
    pub path: PathBuf,
    /// The kept copy of what it held at first; `None` if it did not exist.
    original: Option<PathBuf>,
    /// The digest of what was last written.
    written: String,
    /// Whether each write started from what the one before had left.
    is_unbroken: bool,
}

impl Change {
    /// Whether undoing it would also undo work by the user or by a command.
    pub fn is_disturbed(&self) -> bool {
        !self.is_unbroken
            || self
                .current()
                .is_none_or(|bytes| digest(&bytes) != self.written)
    }

    pub fn verb(&self) -> &'static str {
        if self.original.is_some() {
            "Restored"
        } else {
            "Removed"
        }
    }

    /// Returns where others' work in the file was saved first, if it held any.
    pub fn undo(&self, transcript: &Transcript) -> Result<Option<PathBuf>> {
        ensure!(
            resolve(&self.path) == self.path,
            "its path now leads somewhere else"
        );
        let original = self
            .original
            .as_ref()
            .map(fs::read)
            .transpose()
            .context("its old content was not kept")?;
        let mut copy = None;
        if let Some(bytes) = self.current().filter(|_| self.is_disturbed()) {
            let name = self.path.file_name().unwrap_or_default();
            write_private(
                copy.insert(
                    transcript
                        .dir()
                        .join("rewound")
                        .join(digest(&bytes))
                        .join(name),
                ),
                &bytes,
            )?;
        }
        match original {
            Some(bytes) => write_atomically(&self.path, &bytes)?,
            None if self.path.exists() => fs::remove_file(&self.path)?,
            None => {}
        }
        Ok(copy)
    }

    fn current(&self) -> Option<Vec<u8>> {
        self.path.is_file().then(|| fs::read(&self.path).ok())?
    }
}

/// What the conversation in `dir` and its subagents have written since its record `first`, which was made `at`.
pub fn changes(dir: &Path, first: Id, at: Timestamp) -> Result<Vec<Change>> {
    let mut writes = Vec::new();
    gather(dir, first, at, &mut writes)?;
    writes.sort_by_key(|(at, ..)| *at);
    let mut changes = BTreeMap::<PathBuf, Change>::new();
    for (
        _,
        versions,
        Replaced {
            path,
            before,
            after,
            ..
        },
    ) in writes
    {
        let change = changes.entry(path.clone()).and_modify(|change| {
            change.is_unbroken &= before.as_ref() == Some(&change.written);
        });
        let original =
            before.and_then(|digest| Some(versions.join(Path::new(&digest).file_name()?)));
        change
            .or_insert(Change {
                path,
                original,
                written: String::new(),
                is_unbroken: true,
            })
            .written = after;
    }
    Ok(changes.into_values().collect())
}

/// Adds each write, with its time and the directory of the versions that it names.
fn gather(
    dir: &Path,
    first: Id,
    since: Timestamp,
    writes: &mut Vec<(Timestamp, PathBuf, Replaced)>,
) -> Result<()> {
    for record in Reader::open(&dir.join(TRANSCRIPT_FILE))? {
        let record = record?;
        if let Some(Fact::ReplacedFile(value)) = Fact::in_event(&record.event)
            && record.id >= first
            && record.at >= since
        {
            writes.extend(
                serde_json::from_value(value)
                    .map(|replaced| (record.at, dir.join("files"), replaced)),
            );
        }
    }
    let subagents = sessions::under([sessions::agents_home(dir)]);
    subagents
        .iter()
        .try_for_each(|subagent| gather(&subagent.dir, Id(0), since, writes))
}
