//! Carries out a Write or an Edit.
//!
//! The file is locked from before it is read until it has been replaced, so two agents cannot both
//! change the same version. All the slow work is done on another thread and changes nothing. Only
//! the last step does, and no `await` follows it, so an interrupt finds either an untouched file
//! or a result to record.

use std::fs::{File, Metadata, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use throughline_context::{Effect, Event, holds_marker};

use super::UnsavedFiles;
use super::replace::Replacement;
use super::{FileEdit, MOST_FILE_BYTES, MOST_LINE_CHARS, open, read_all};
use crate::base::dirs::{Stamp, resolve};
use crate::base::secrets::REDACTED;
use crate::base::{digest, text};
use crate::store::Versions;
use crate::store::facts::Fact;
use crate::tools::{Output, Scope};

/// Another agent holds a lock for milliseconds. One held this long is some other program's.
const LOCK_TIMEOUT: Duration = Duration::from_secs(20);
const LOCK_POLL: Duration = Duration::from_millis(2);
/// Enough of a refused line for the model to find it.
const QUOTED_CHARS: usize = 200;

/// What a file held before Write or Edit changed it.
#[derive(Serialize, Deserialize)]
pub struct Replaced {
    pub path: PathBuf,
    /// The digest of the kept version, or `None` if there was no file.
    pub before: Option<String>,
    pub after: String,
}

/// What a tool makes of a file.
pub struct Rewritten {
    pub content: String,
    /// What the model is told.
    pub report: String,
}

/// The text of a file that is about to be changed.
#[derive(Clone, Copy)]
pub struct OnDisk<'a> {
    pub text: &'a str,
    pub acquaintance: Acquaintance,
}

/// How well the model knows a file as it is now.
#[derive(Clone, Copy, PartialEq)]
pub enum Acquaintance {
    Current,
    /// The file has changed since the model read it.
    Outdated,
    Unread,
}

impl OnDisk<'_> {
    /// Fails unless this is the version that the model last read or wrote.
    pub fn ensure_known(&self, name: &str) -> Result<()> {
        match self.acquaintance {
            Acquaintance::Current => Ok(()),
            Acquaintance::Outdated => bail!(changed_meanwhile(name)),
            Acquaintance::Unread if self.text.is_empty() => Ok(()),
            Acquaintance::Unread if crate::tools::read::is_notebook(Path::new(name)) => {
                bail!(
                    "Read shows only the cells of {name}, so change it with a script or in single edits."
                )
            }
            Acquaintance::Unread => bail!("Read {name} before you change it."),
        }
    }
}

/// A file that the model wants to change.
pub struct Target {
    pub path: PathBuf,
    /// The name that the context knows it by.
    pub name: String,
    /// The digest of the version that the model last read or wrote.
    known_digest: Option<String>,
    /// Whether that version holds changes by others that the model has not read.
    has_unread_changes: bool,
    versions: Versions,
    /// The file with the changes that the user has yet to save, if there are any.
    unsaved: Option<String>,
}

/// Makes the new text of a file from the old, which is `None` if there is no file.
type Rewrite = Box<dyn FnOnce(Option<OnDisk>) -> Result<Rewritten> + Send>;

/// A Write or an Edit, before the file has been looked at.
pub struct Change {
    pub target: Target,
    pub rewrite: Rewrite,
}

impl Change {
    pub async fn make(mut self, open_files: &UnsavedFiles) -> Result<Output> {
        let unsaved = open_files.text(&self.target.path).await;
        self.target.unsaved = unsaved.clone();
        let output = self.target.change(self.rewrite).await?;
        if let Some(edit) = &output.edit {
            open_files.written(&edit.path, &edit.new, unsaved.as_deref());
        }
        Ok(output)
    }

    /// What [`make`](Self::make) would do to the file as it is now, or the error that it would give.
    pub async fn preview(mut self, open_files: &UnsavedFiles) -> Result<FileEdit> {
        self.target.unsaved = open_files.text(&self.target.path).await;
        tokio::task::spawn_blocking(move || self.target.preview(self.rewrite)).await?
    }
}

/// A change that lacks only its last step.
struct Prepared {
    lock: Option<Lock>,
    replacement: Replacement,
    output: Output,
}

/// An open file that no other agent will change.
struct Lock {
    file: File,
    metadata: Metadata,
}

impl Target {
    pub fn new(given: &str, scope: &Scope) -> Self {
        let path = resolve(&scope.dirs.absolute(given));
        let name = scope.dirs.name(&path);
        Self {
            known_digest: scope.context().known_digest(&name).map(str::to_owned),
            has_unread_changes: scope.context().is_stale(&name),
            versions: scope.transcript.versions(),
            unsaved: None,
            path,
            name,
        }
    }

    /// Replaces the file by what `rewrite` makes of its text, which is `None` if there is no file.
    async fn change(
        self,
        rewrite: impl FnOnce(Option<OnDisk>) -> Result<Rewritten> + Send + 'static,
    ) -> Result<Output> {
        let path = self.path.clone();
        let name = self.name.clone();
        let prepared = tokio::task::spawn_blocking(move || self.prepare(rewrite)).await??;
        // Editors and commands take no lock, so look once more at the last moment.
        if let Some(lock) = &prepared.lock
            && !lock.is_still_at(&path)
        {
            bail!(changed_meanwhile(&name));
        }
        let committed = prepared.replacement.commit();
        committed.with_context(|| format!("cannot write {name}"))?;
        Ok(prepared.output)
    }

    fn prepare(
        self,
        rewrite: impl FnOnce(Option<OnDisk>) -> Result<Rewritten>,
    ) -> Result<Prepared> {
        let name = &self.name;
        let lock = Lock::take(&self.path, name)?;
        let old = match &lock {
            Some(lock) => Some(utf8_text(read_all(&lock.file, name)?, name)?),
            None => None,
        };
        let old = self.unsaved.clone().or(old);
        let on_disk = old.as_deref().map(|text| OnDisk {
            text,
            acquaintance: self.acquaintance_with(text),
        });
        let Rewritten { content, report } = rewrite(on_disk)?;
        ensure!(
            content.len() as u64 <= MOST_FILE_BYTES,
            "that would make {name} larger than the limit of 64 MiB"
        );
        let old_text = old.as_deref().unwrap_or_default();
        refuse_placeholders(old_text, &content)?;

        let before = match &old {
            Some(old) => Some(self.versions.keep(old.as_bytes())?),
            None => None,
        };
        let replaced = Replaced {
            path: self.path.clone(),
            before,
            after: self.versions.keep(content.as_bytes())?,
        };
        let mut output = Output::text(report)
            .with_events([Fact::ReplacedFile(serde_json::to_value(&replaced)?).into()])
            .with_effect(Effect::Wrote {
                path: name.clone(),
                digest: replaced.after,
            });
        output.diff = Some(text::diff(old_text, &content));
        output.edit = Some(FileEdit {
            path: self.path.clone(),
            old: old.clone(),
            new: content.clone(),
        });
        // Having written the file, the model would otherwise count as knowing all of it.
        if on_disk.is_some_and(|file| file.acquaintance == Acquaintance::Outdated) {
            output.events.push(Event::Stale { path: name.clone() });
        }

        let metadata = lock.as_ref().map(|lock| &lock.metadata);
        let replacement = Replacement::prepare(&self.path, metadata, content.into_bytes())
            .with_context(|| format!("cannot write {name}"))?;
        Ok(Prepared {
            lock,
            replacement,
            output,
        })
    }

    fn preview(self, rewrite: Rewrite) -> Result<FileEdit> {
        let name = &self.name;
        let old = match open(&self.path, name)? {
            Some(file) => Some(utf8_text(read_all(&file, name)?, name)?),
            None => None,
        };
        let old = self.unsaved.clone().or(old);
        let on_disk = old.as_deref().map(|text| OnDisk {
            text,
            acquaintance: self.acquaintance_with(text),
        });
        let new = rewrite(on_disk)?.content;
        refuse_placeholders(old.as_deref().unwrap_or_default(), &new)?;
        Ok(FileEdit {
            path: self.path,
            old,
            new,
        })
    }

    fn acquaintance_with(&self, text: &str) -> Acquaintance {
        match &self.known_digest {
            None => Acquaintance::Unread,
            Some(known) if *known == digest(text.as_bytes()) && !self.has_unread_changes => {
                Acquaintance::Current
            }
            Some(_) => Acquaintance::Outdated,
        }
    }
}

fn utf8_text(bytes: Vec<u8>, name: &str) -> Result<String> {
    match String::from_utf8(bytes) {
        Ok(text) => Ok(text),
        Err(_) => {
            bail!("{name} is not UTF-8, and this tool would re-encode it; change it with Bash")
        }
    }
}

impl Lock {
    /// Waits for the lock on the file at `path`. Gives `None` if there is no file.
    fn take(path: &Path, name: &str) -> Result<Option<Self>> {
        let deadline = Instant::now() + LOCK_TIMEOUT;
        while Instant::now() < deadline {
            let Some(file) = open(path, name)? else {
                return Ok(None);
            };
            // Any other error means a file system without locks, where the last look has to do.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                std::thread::sleep(LOCK_POLL);
                continue;
            }
            let metadata = file.metadata()?;
            let lock = Self { file, metadata };
            // Whoever held the lock before may have put another file at the path.
            if lock.is_still_at(path) {
                return Ok(Some(lock));
            }
        }
        bail!("{name} is locked or being written by another program")
    }

    /// Whether `path` leads to this very file, unchanged since it was locked.
    fn is_still_at(&self, path: &Path) -> bool {
        Stamp::at(path) == Some(Stamp::of(&self.metadata))
    }
}

fn changed_meanwhile(name: &str) -> String {
    format!("{name} has changed since you read it. Read it again first.")
}

/// Refuses new lines that hold what the model was shown in place of the real text.
fn refuse_placeholders(old: &str, new: &str) -> Result<()> {
    for line in new.lines() {
        let is_placeholder = holds_marker(line) || line.contains(REDACTED) || is_clipped(line);
        if is_placeholder && !old.contains(line) {
            bail!(
                "this is a placeholder or a shortened line from your context, not file content: \
                 {}\nWrite the real text, or change only the parts around it.",
                text::one_line(line, QUOTED_CHARS)
            );
        }
    }
    Ok(())
}

/// Whether `line` is exactly as long as Read leaves a longer one, and ends as that does.
fn is_clipped(line: &str) -> bool {
    line.ends_with('…') && line.chars().count() == MOST_LINE_CHARS + 1
}
