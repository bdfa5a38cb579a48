//! Puts files back as they were, and destroys nothing that cannot be had again.
//!
//! A file that looks new may hold the only copy of something old: a command may have renamed it,
//! packed it, or moved it in from outside the project. So what a command wrote is saved before it
//! is removed or overwritten, and it is not removed at all while an old file is still missing.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use chrono::Local;

use super::file_changes::FileChange;
use crate::agent::Agent;
use crate::base::dirs::resolve;
use crate::base::{digest, write_private};
use crate::host::Host;
use crate::store::Former;
use crate::tools::files::write_atomically;

const PERMISSION_BITS: u32 = 0o777;

/// Undoes those of `all` the changes that are `chosen`, and says what became of each file.
pub fn undo(agent: &Agent, chosen: &[&FileChange], all: &[FileChange]) -> Vec<String> {
    let mut in_place = Vec::new();
    let mut new = Vec::new();
    let mut blocked = Vec::new();
    for &change in chosen {
        if change.created_the_file() {
            new.push(change);
        } else if is_blocked(&change.path) {
            blocked.push(change);
        } else {
            in_place.push(change);
        }
    }

    let mut restorer = FileRestorer::new(agent, chosen);
    // A file that may not be saved needs no saving once its content is back under its old name. So
    // those that fail get a second try.
    let mut failed = Vec::new();
    for change in in_place {
        if restorer.undo(change).is_err() {
            failed.push(change);
        }
    }
    for change in failed {
        restorer.undo_or_say_why(change);
    }
    let missing = restorer.first_still_missing(all, &blocked);
    for change in new {
        match missing {
            Some(missing) if change.is_by_command => restorer.leave(change, missing),
            _ => restorer.undo_or_say_why(change),
        }
    }
    for change in blocked {
        restorer.undo_or_say_why(change);
    }
    restorer.into_report()
}

/// Whether a directory has taken the file's place, or a file that of one of its directories.
fn is_blocked(path: &Path) -> bool {
    path.is_dir() || path.ancestors().skip(1).any(Path::is_file)
}

struct FileRestorer<'a> {
    host: &'a Host,
    /// It is made when the first file is saved in it.
    backup_dir: PathBuf,
    /// By their digests, the originals that exist only under another name.
    renamed: HashMap<String, Vec<u8>>,
    /// The digests of what has been put back so far, which needs no backup.
    restored: HashSet<String>,
    report: Vec<String>,
}

impl<'a> FileRestorer<'a> {
    fn new(agent: &'a Agent, changes: &[&FileChange]) -> Self {
        let time = Local::now().format("%Y-%m-%dT%H.%M.%S%.3f").to_string();
        Self {
            host: agent.host(),
            backup_dir: agent.transcript().dir().join("rewound").join(time),
            renamed: renamed_contents(changes),
            restored: HashSet::new(),
            report: Vec::new(),
        }
    }

    fn into_report(mut self) -> Vec<String> {
        if self.backup_dir.exists() {
            let dir = self.backup_dir.display();
            self.report
                .push(format!("What was removed or overwritten is saved in {dir}"));
        }
        self.report
    }

    /// The first of `all` that is gone and will stay so. Those that are `blocked` come back later,
    /// if their content was kept.
    fn first_still_missing<'c>(
        &self,
        all: &'c [FileChange],
        blocked: &[&FileChange],
    ) -> Option<&'c FileChange> {
        for change in all.iter().filter(|change| change.is_missing()) {
            let is_waiting = blocked.iter().any(|other| other.path == change.path);
            if !is_waiting || self.original(change).is_err() {
                return Some(change);
            }
        }
        None
    }

    fn leave(&mut self, change: &FileChange, missing: &FileChange) {
        let name = self.host.dirs.name(&change.path);
        let missing = self.host.dirs.name(&missing.path);
        self.report.push(format!(
            "Left {name} as it is: it may hold what is missing from {missing}."
        ));
    }

    fn undo_or_say_why(&mut self, change: &FileChange) {
        if let Err(error) = self.undo(change) {
            let name = self.host.dirs.name(&change.path);
            self.report
                .push(format!("Could not put back {name}: {error:#}"));
        }
    }

    /// Puts one file back as it was. Only a success is added to the report.
    fn undo(&mut self, change: &FileChange) -> Result<()> {
        let path = &change.path;
        ensure!(resolve(path) == *path, "its path now leads somewhere else");
        let is_disturbed = change.is_disturbed();
        let original = self.original(change)?;
        let copy = self.back_up(change, is_disturbed)?;
        let verb = match original {
            Some(bytes) => {
                write_back(change, &bytes)?;
                self.restored.insert(digest(&bytes));
                "Restored"
            }
            None => {
                if path.exists() {
                    fs::remove_file(path)?;
                }
                "Removed"
            }
        };
        let name = self.host.dirs.name(path);
        self.report.push(match copy {
            Some(copy) if is_disturbed => {
                format!("{verb} {name}; what it held is in {}", copy.display())
            }
            _ => format!("{verb} {name}."),
        });
        Ok(())
    }

    /// What the file held before. `None` if there was no file.
    fn original(&self, change: &FileChange) -> Result<Option<Vec<u8>>> {
        let digest = match &change.original {
            Former::Kept { digest, .. } => digest,
            Former::Unknown => bail!("a command changed it, and its old content was not kept"),
            Former::Absent => return Ok(None),
        };
        let bytes = match change.copy_of_original() {
            Some(kept) => fs::read(kept).context("its old content cannot be read")?,
            None => self.renamed.get(digest).cloned().context(
                "its old content was not kept, as happens when a file is large or holds a \
                 provider key, or the copy cannot be written",
            )?,
        };
        Ok(Some(bytes))
    }

    /// Saves what the file holds now, unless that is safe elsewhere. Returns where.
    fn back_up(&self, change: &FileChange, is_disturbed: bool) -> Result<Option<PathBuf>> {
        let is_in_transcript = !change.is_by_command && !is_disturbed;
        if is_in_transcript || !change.path.is_file() {
            return Ok(None);
        }
        let bytes = fs::read(&change.path).context("it cannot be read, so it cannot be saved")?;
        if self.restored.contains(&digest(&bytes)) {
            return Ok(None);
        }
        ensure!(
            self.host.keeps_sessions(),
            "this conversation is not stored, so the file cannot be saved first"
        );
        ensure!(
            !self.host.secrets.are_in(&bytes),
            "it holds a provider key, so it cannot be saved first"
        );
        let in_project = change.path.strip_prefix(&self.host.dirs.project);
        let relative = in_project.or(change.path.strip_prefix("/"))?;
        let copy = self.backup_dir.join(relative);
        write_private(&copy, &bytes).context("it cannot be saved first")?;
        Ok(Some(copy))
    }
}

/// Gives the file its `original` content, and its permissions where they are known.
fn write_back(change: &FileChange, original: &[u8]) -> Result<()> {
    let path = &change.path;
    let (mode, inode) = match change.original {
        Former::Kept { mode, inode, .. } => (mode, inode),
        Former::Absent | Former::Unknown => (None, None),
    };
    if let Ok(now) = path.metadata() {
        let is_another_file = change.is_by_command && inode != Some(now.ino());
        if now.is_dir() {
            remove_empty_tree(path).context("a directory has taken its place")?;
        } else if is_another_file && (now.nlink() > 1 || now.permissions().readonly()) {
            // Writing to a file with several names would change it under the others too.
            fs::remove_file(path)?;
        }
    }
    write_atomically(path, original)?;
    if let Some(mode) = mode.map(|mode| mode & PERMISSION_BITS)
        && path.metadata()?.mode() & PERMISSION_BITS != mode
    {
        fs::set_permissions(path, Permissions::from_mode(mode))?;
    }
    Ok(())
}

/// The originals of which no copy was kept, and which another of the files holds. They are read
/// before anything is changed, since two files may have swapped names.
fn renamed_contents(changes: &[&FileChange]) -> HashMap<String, Vec<u8>> {
    let mut wanted = HashSet::new();
    for change in changes {
        if let Former::Kept { digest, .. } = &change.original
            && change.copy_of_original().is_none()
        {
            wanted.insert(digest);
        }
    }
    let mut contents = HashMap::new();
    for change in changes {
        if change.written.as_ref().is_some_and(|w| wanted.contains(w))
            && let Some(bytes) = change.current()
        {
            contents.insert(digest(&bytes), bytes);
        }
    }
    contents
}

/// It fails if there is a file anywhere below `dir`.
fn remove_empty_tree(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_tree(&entry.path())?;
        }
    }
    fs::remove_dir(dir)
}
