//! A repository's checkout and its worktrees. A file that is restricted in one is restricted in all.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::dirs::{Dirs, resolve};
use crate::project::worktree;

/// The top directory of each.
#[derive(Clone)]
pub struct Checkouts {
    /// The one that is being worked in, which a rule's relative paths start from.
    own: PathBuf,
    main: PathBuf,
    /// Where worktrees are made. Those that are made later are known by being in here.
    worktree_home: PathBuf,
    /// The worktrees that git knew of when the rules were loaded, wherever they are.
    linked: Vec<PathBuf>,
}

impl Checkouts {
    pub fn around(dirs: &Dirs) -> Self {
        let main = dirs.repository();
        Self {
            own: dirs.root.clone(),
            worktree_home: main.join(worktree::HOME),
            linked: linked_worktrees(&main),
            main,
        }
    }

    /// Whether a rule `matches` the file at `path`, or the same file in another checkout.
    pub fn any_copy(&self, path: &Path, matches: impl Fn(&Path) -> bool) -> bool {
        if matches(path) {
            return true;
        }
        let Some(top) = self.top_above(path) else {
            return false;
        };
        let inside = path.strip_prefix(top).unwrap_or(path);
        if top != self.own && matches(&self.own.join(inside)) {
            return true;
        }
        // A rule may name a file of the main checkout by its absolute path. One about all of that
        // checkout names no file in particular, and so says nothing of the copies.
        let is_inside_main = top != self.main && top.starts_with(&self.main);
        is_inside_main && matches(&self.main.join(inside)) && !matches(&self.main)
    }

    /// The top of the innermost checkout that holds `path`.
    fn top_above<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().find(|&dir| {
            dir == self.own
                || dir == self.main
                || dir.parent() == Some(self.worktree_home.as_path())
                || self.linked.iter().any(|top| top == dir)
        })
    }
}

/// Git keeps a folder for each worktree, in which `gitdir` holds the path of its `.git`.
fn linked_worktrees(main: &Path) -> Vec<PathBuf> {
    let Ok(entries) = main.join(".git/worktrees").read_dir() else {
        return Vec::new();
    };
    let mut tops = Vec::new();
    for entry in entries.flatten() {
        if let Ok(marker) = fs::read_to_string(entry.path().join("gitdir"))
            && let Some(top) = entry.path().join(marker.trim_end()).parent()
        {
            tops.push(resolve(top));
        }
    }
    tops
}
