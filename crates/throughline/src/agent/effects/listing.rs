//! Lists the files of a directory, within a limit on the work.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::base::dirs::Dirs;
use crate::tools::walk;

/// For a slow disk.
const LONGEST_LISTING: Duration = Duration::from_millis(500);
/// Directories that tools fill by themselves, and that not every project ignores.
const NOT_THE_PROJECTS: [&str; 8] = [
    ".git",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "__pycache__",
    "node_modules",
];

/// How much more listing may be done.
pub(super) struct ListingBudget {
    entries: usize,
    deadline: Instant,
}

impl ListingBudget {
    pub fn new(entries: usize) -> Self {
        Self {
            entries,
            deadline: Instant::now() + LONGEST_LISTING,
        }
    }

    fn try_spend_entry(&mut self) -> bool {
        self.entries = self.entries.saturating_sub(1);
        self.entries > 0 && Instant::now() < self.deadline
    }
}

pub(super) struct ListedDirectory {
    pub root: PathBuf,
    /// `None` is all the way down.
    pub depth: Option<usize>,
}

impl ListedDirectory {
    /// The regular files and symbolic links in it that are not ignored. `None` if there are more
    /// than `budget` allows.
    pub fn files(
        &self,
        dirs: &Dirs,
        budget: &mut ListingBudget,
    ) -> Option<Vec<(PathBuf, Metadata)>> {
        // A file may have taken the directory's place, and is then listed itself.
        if !self.root.exists() {
            return Some(Vec::new());
        }
        let own_data = dirs.data.clone();
        let mut walk = walk::builder(&self.root);
        walk.max_depth(self.depth).filter_entry(move |entry| {
            !is_not_the_projects(entry.file_name()) && entry.path() != own_data
        });
        let mut files = Vec::new();
        for entry in walk.build().flatten() {
            if !budget.try_spend_entry() {
                return None;
            }
            if entry
                .file_type()
                .is_some_and(|kind| kind.is_file() || kind.is_symlink())
                && let Ok(metadata) = entry.metadata()
            {
                files.push((entry.into_path(), metadata));
            }
        }
        Some(files)
    }
}

pub(super) fn is_not_the_projects(name: &OsStr) -> bool {
    NOT_THE_PROJECTS.iter().any(|known| name == *known)
}
