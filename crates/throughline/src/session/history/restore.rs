//! Puts files back as they were, and destroys nothing that cannot be had again.
//!
//! A file that looks new may hold the only copy of something old: a command may have renamed it,
//! packed it, or moved it in from outside the project. So what a command wrote is saved before it
//! is removed or overwritten.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use chrono::Local;

use super::file_changes::FileChange;
use crate::agent::Agent;
use crate::base::dirs::{Dirs, resolve};
use crate::base::secrets::Secrets;
use crate::base::{digest, write_private};
use crate::store::Former;
use crate::tools::files::write_atomically;

/// Undoes `changes`, and says what became of each file.
pub fn undo(agent: &Agent, mut changes: Vec<&FileChange>) -> Vec<String> {
    let time = Local::now().format("%Y-%m-%dT%H.%M.%S%.3f").to_string();
    let mut restorer = FileRestorer {
        dirs: &agent.host().dirs,
        secrets: &agent.host().secrets,
        backup_dir: agent.transcript().dir().join("rewound").join(time),
        renamed: renamed_contents(&changes),
        restored: HashSet::new(),
    };
    changes.sort_by_cached_key(|change| Stage::of(change));

    let mut report = Vec::new();
    let mut has_unnamed_copies = false;
    for change in changes {
        let name = restorer.dirs.name(&change.path);
        let verb = if change.created_the_file() {
            "Removed"
        } else {
            "Restored"
        };
        let is_disturbed = change.is_disturbed();
        report.push(match restorer.undo(change) {
            Ok(Some(copy)) if is_disturbed => {
                format!("{verb} {name}; what it held is in {}", copy.display())
            }
            Ok(copy) => {
                has_unnamed_copies |= copy.is_some();
                format!("{verb} {name}.")
            }
            Err(error) => format!("Could not put back {name}: {error:#}"),
        });
    }
    if has_unnamed_copies {
        let dir = restorer.backup_dir.display();
        report.push(format!("What commands had written is saved in {dir}"));
    }
    report
}

/// The order of the work. A renamed file gets its old name back before it loses the new one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Restore,
    Remove,
    /// A directory has taken the file's place, or a file that of one of its directories.
    RestoreOnceClear,
}

impl Stage {
    fn of(change: &FileChange) -> Self {
        let mut parents = change.path.ancestors().skip(1);
        if change.created_the_file() {
            Self::Remove
        } else if change.path.is_dir() || parents.any(Path::is_file) {
            Self::RestoreOnceClear
        } else {
            Self::Restore
        }
    }
}

struct FileRestorer<'a> {
    dirs: &'a Dirs,
    secrets: &'a Secrets,
    /// It is made when the first file is saved in it.
    backup_dir: PathBuf,
    /// By their digests, the originals that exist only under another name.
    renamed: HashMap<String, Vec<u8>>,
    /// The digests of what has been put back so far, which needs no backup.
    restored: HashSet<String>,
}

impl FileRestorer<'_> {
    /// Puts one file back as it was. Returns where its content was saved, if it was.
    fn undo(&mut self, change: &FileChange) -> Result<Option<PathBuf>> {
        let path = &change.path;
        ensure!(resolve(path) == *path, "its path now leads somewhere else");
        let (digest, mode) = match &change.original {
            Former::Kept { digest, mode } => (digest, *mode),
            Former::Unknown => bail!("a command changed it, and its old content was not kept"),
            Former::Absent => {
                let copy = self.back_up(change)?;
                if path.exists() {
                    fs::remove_file(path)?;
                }
                return Ok(copy);
            }
        };
        let original = match change.copy_of_original() {
            Some(kept) => fs::read(kept).context("its old content cannot be read")?,
            None => self.renamed.get(digest).cloned().context(
                "its old content was not kept, as happens when a file is large or holds a \
                 provider key, or the copy cannot be written",
            )?,
        };
        let copy = self.back_up(change)?;
        if path.is_dir() {
            remove_empty_tree(path).context("a directory has taken its place")?;
        }
        let was_removed = !path.exists();
        write_atomically(path, &original)?;
        if was_removed && let Some(mode) = mode {
            fs::set_permissions(path, Permissions::from_mode(mode & 0o777))?;
        }
        self.restored.insert(digest.clone());
        Ok(copy)
    }

    /// Saves what the file holds now, unless that is safe elsewhere.
    fn back_up(&self, change: &FileChange) -> Result<Option<PathBuf>> {
        let is_in_transcript = !change.is_by_command && !change.is_disturbed();
        if is_in_transcript || !change.path.is_file() {
            return Ok(None);
        }
        let bytes = fs::read(&change.path).context("it cannot be read, so it cannot be saved")?;
        if self.restored.contains(&digest(&bytes)) {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&bytes);
        ensure!(
            self.secrets.scrub(&text) == text,
            "it holds a provider key, so it cannot be saved first"
        );
        let in_project = change.path.strip_prefix(&self.dirs.project);
        let relative = in_project.or(change.path.strip_prefix("/"))?;
        let copy = self.backup_dir.join(relative);
        write_private(&copy, &bytes).context("it cannot be saved first")?;
        Ok(Some(copy))
    }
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
