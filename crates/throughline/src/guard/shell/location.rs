//! Where the shell may be, and so which files a word may name.

use std::path::{Path, PathBuf};

use super::word::Word;
use super::{Touch, TouchKind};
use crate::base::dirs::resolve;
use crate::guard::file_set::{FileSet, Selection};

/// Each path is checked from every possible directory, so beyond this many they count as unknown.
const MOST_DIRS: usize = 16;
const HARMLESS_FILES: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
/// These lead to the shell's own directory and files, which are not this process's.
const PRIVATE_TO_THE_SHELL: [&str; 3] = ["/proc/self/", "/proc/thread-self/", "/dev/fd/"];

#[derive(Clone, PartialEq)]
pub struct ShellLocation {
    pub home: PathBuf,
    /// The directories that the shell may be in at this point. `None` is one that cannot be known.
    pub dirs: Vec<Option<PathBuf>>,
}

impl ShellLocation {
    pub fn new(start: &Path, home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            dirs: vec![Some(start.to_owned())],
        }
    }

    pub fn home_word(&self) -> Word {
        Word::literal(&self.home.to_string_lossy())
    }

    /// The directory that the shell is in, if it can be in only one.
    pub fn certain_dir(&self) -> Option<&Path> {
        match &self.dirs[..] {
            [only] => only.as_deref(),
            _ => None,
        }
    }

    /// The directory that `script` prints, if it is one of the usual ways to ask where the shell is.
    pub fn printed_by(&self, script: &str) -> Option<PathBuf> {
        let dir = self.certain_dir()?;
        match script.trim() {
            "pwd" => Some(dir.to_owned()),
            "git rev-parse --show-toplevel" => {
                let dir = resolve(dir);
                let root = dir.ancestors().find(|dir| dir.join(".git").exists());
                root.map(Path::to_owned)
            }
            _ => None,
        }
    }

    pub fn may_also_be_in(&mut self, dirs: Vec<Option<PathBuf>>) {
        for dir in dirs {
            let dir = if self.dirs.len() < MOST_DIRS {
                dir
            } else {
                None
            };
            if !self.dirs.contains(&dir) {
                self.dirs.push(dir);
            }
        }
    }

    /// The path that `word` names, from each directory that the shell may be in.
    pub fn paths(&self, word: &Word) -> Vec<Option<PathBuf>> {
        let Some(name) = &word.value else {
            return vec![None];
        };
        if PRIVATE_TO_THE_SHELL.iter().any(|own| name.contains(own)) {
            return vec![None];
        }
        if name.starts_with('/') {
            return vec![Some(name.into())];
        }
        let join = |dir: &Option<PathBuf>| dir.as_ref().map(|dir| dir.join(name));
        self.dirs.iter().map(join).collect()
    }

    /// A touch of the file that `word` names.
    pub fn file(&self, word: &Word, kind: TouchKind) -> Vec<Touch> {
        self.touches(word, kind, None)
    }

    /// A touch of the file that `word` names, and of everything below it.
    pub fn tree(&self, word: &Word, kind: TouchKind) -> Vec<Touch> {
        self.touches(word, kind, Some(&Selection::default()))
    }

    pub fn touches(&self, word: &Word, kind: TouchKind, below: Option<&Selection>) -> Vec<Touch> {
        if HARMLESS_FILES.contains(&word.text()) {
            return Vec::new();
        }
        let touch = |files| Touch {
            files,
            written: word.text().to_owned(),
            kind,
        };
        let mut touches = Vec::new();
        if let Some(listed) = &word.listed {
            for mut files in listed.iter().cloned() {
                // A program that is handed a link opens what it leads to.
                if let Some(selection) = &mut files.below {
                    selection.follows_links |= kind == TouchKind::Read;
                }
                touches.push(touch(Some(files)));
            }
        } else {
            for path in self.paths(word) {
                let below = below.cloned();
                touches.push(touch(path.map(|root| FileSet { root, below })));
            }
        }
        touches
    }
}
