//! A file, or a directory with those of the files below it that a command would reach.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use ignore::WalkBuilder;

use super::rulebook::Located;
use crate::base::dirs::resolve;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileSet {
    pub root: PathBuf,
    /// `None` if nothing below the root is reached.
    pub below: Option<Selection>,
}

/// Which files of a tree are reached. The default is all of them. Where a program's own choice
/// cannot be told exactly, this chooses more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// If there are any, a file's name or that of a directory above it matches one of these globs.
    pub names: Vec<String>,
    pub excluded_files: Vec<String>,
    pub excluded_dirs: Vec<String>,
    pub skips_git_ignored: bool,
    pub skips_hidden: bool,
    pub follows_links: bool,
}

impl Selection {
    /// What git works on: everything that it does not ignore.
    pub fn seen_by_git() -> Self {
        Self {
            skips_git_ignored: true,
            ..Self::default()
        }
    }
}

impl FileSet {
    /// Every entry that a walk of the tree visits: the file if it is selected, and otherwise
    /// `None`, so that the caller can bound the work.
    pub fn walk(&self) -> impl Iterator<Item = Option<Located>> + use<> {
        let root = resolve(&self.root);
        let selection = self.below.clone().unwrap_or_default();
        let names = name_filter(&selection.names, &self.root);
        let entries = walker(&root, &selection).flatten();
        let mut links: Vec<PathBuf> = Vec::new();
        entries.map(move |entry| {
            if entry.path_is_symlink() {
                links.push(entry.path().to_owned());
            }
            let path = entry.into_path();
            let relative = path.strip_prefix(&root).unwrap_or(&path);
            if let Some(names) = &names
                && !relative.iter().any(|name| names.is_match(name))
            {
                return None;
            }
            // The walk is depth first, so the links above an entry are the latest ones.
            while links.last().is_some_and(|link| !path.starts_with(link)) {
                links.pop();
            }
            if links.is_empty() {
                // Resolving costs a system call for each part of a path, and this one needs none.
                let given = path.clone();
                Some(Located { given, real: path })
            } else {
                Some(Located::new(&path))
            }
        })
    }
}

fn walker(root: &Path, selection: &Selection) -> ignore::Walk {
    let excluded_files = globs(&selection.excluded_files, false).unwrap_or_default();
    let excluded_dirs = globs(&selection.excluded_dirs, false).unwrap_or_default();
    WalkBuilder::new(root)
        .standard_filters(false)
        .parents(selection.skips_git_ignored)
        .git_ignore(selection.skips_git_ignored)
        .git_exclude(selection.skips_git_ignored)
        .hidden(selection.skips_hidden)
        .follow_links(selection.follows_links)
        .filter_entry(move |entry| {
            if entry.file_type().is_some_and(|kind| kind.is_dir()) {
                !excluded_dirs.is_match(entry.file_name())
            } else {
                !excluded_files.is_match(entry.file_name())
            }
        })
        .build()
}

/// `None` if every name is selected, as it is when the root itself has a matching name.
fn name_filter(names: &[String], root: &Path) -> Option<GlobSet> {
    if names.is_empty() {
        return None;
    }
    let names = globs(names, true)?;
    let as_written = root.as_os_str().to_string_lossy();
    let root_name = as_written.trim_end_matches('/').rsplit('/').next()?;
    if names.is_match(OsStr::new(root_name)) {
        return None;
    }
    Some(names)
}

/// `None` if one of `patterns` may mean something else to the glob library than to a program.
fn globs(patterns: &[String], ignore_case: bool) -> Option<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        if pattern.contains("[:") {
            return None;
        }
        let glob = GlobBuilder::new(pattern)
            .case_insensitive(ignore_case)
            .build();
        set.add(glob.ok()?);
    }
    set.build().ok()
}
