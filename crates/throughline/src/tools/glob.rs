//! `Glob`: the files whose paths match a pattern, newest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use globset::{GlobBuilder, GlobSetBuilder};
use ignore::{DirEntry, WalkState};
use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::walk::{self, SearchWaiter};
use super::{Output, Scope, define, near_miss};
use crate::base::dirs::Dirs;
use crate::guard::ReadFilter;

/// A longer list is better narrowed than read.
const MOST_FILES: usize = 100;

#[derive(Deserialize)]
pub struct Input {
    pattern: String,
    path: Option<String>,
}

impl Input {
    /// The directory to walk, and the pattern below it. The pattern's leading directories count as
    /// part of the former.
    pub fn split(&self, dirs: &Dirs) -> (PathBuf, &str) {
        // Routers name directories `[slug]`. Brackets that spell the name of one are not a wildcard.
        let base = dirs.absolute(self.path.as_deref().unwrap_or("."));
        let mut wildcards = self
            .pattern
            .match_indices(['*', '?', '[', '{'])
            .map(|(at, _)| at);
        let wildcard = wildcards.find(|at| match self.pattern[*at..].find('/') {
            Some(slash) => !base.join(&self.pattern[..at + slash]).is_dir(),
            None => true,
        });
        let literal = &self.pattern[..wildcard.unwrap_or(self.pattern.len())];
        let directories_end = literal.rfind('/').map_or(0, |at| at + 1);
        let (leading, pattern) = self.pattern.split_at(directories_end);
        let root = match &self.path {
            Some(path) if !leading.starts_with("~/") => Path::new(path).join(leading),
            _ => PathBuf::from(leading),
        };
        (dirs.absolute(&root.to_string_lossy()), pattern)
    }
}

/// The greatest is the newest, and among files of one age the first by name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    modified: Option<SystemTime>,
    path: Reverse<OsString>,
}

pub fn tool() -> Tool {
    let properties = json!({"pattern": {"type": "string"}, "path": {"type": "string"}});
    define(
        "Glob",
        include_str!("../prompts/tools/glob.md"),
        &["pattern"],
        properties,
    )
}

pub async fn run(input: Input, scope: &Scope<'_>) -> Result<Output> {
    let dirs = scope.dirs.clone();
    let filter = scope.guard.read_filter();
    let text = walk::in_background(move |caller| list(&input, &dirs, &filter, caller)).await?;
    Ok(Output::text(text))
}

fn list(input: &Input, dirs: &Dirs, filter: &ReadFilter, caller: &SearchWaiter) -> Result<String> {
    let (root, pattern) = input.split(dirs);
    ensure!(root.is_dir(), "{} is not a directory", dirs.name(&root));
    let mut matches = BinaryHeap::from(find(&root, pattern, caller)?);
    let mut lines = Vec::new();
    // Asking the guard costs several system calls, so it is asked only about files to be named.
    while lines.len() < MOST_FILES
        && let Some(newest) = matches.pop()
    {
        let path = Path::new(&newest.path.0);
        if filter.allows(path) {
            lines.push(dirs.name(path));
        }
    }
    if !matches.is_empty() {
        lines.push(format!("({} more; narrow the pattern)", matches.len()));
    }
    if lines.is_empty() {
        return Ok("No files match (ignored ones are left out)".to_owned());
    }
    Ok(lines.join("\n"))
}

fn find(root: &Path, pattern: &str, caller: &SearchWaiter) -> Result<Vec<Match>> {
    let mut globs = GlobSetBuilder::new();
    for reading in near_miss::glob_readings(pattern) {
        globs.add(GlobBuilder::new(&reading).literal_separator(true).build()?);
    }
    let globs = globs.build()?;
    let mut walk = walk::builder(root);
    if !pattern.contains("**") {
        walk.max_depth(Some(pattern.split('/').count()));
    }
    let matches = Mutex::new(Vec::new());
    walk::visit(&walk, caller, || {
        let glob = globs.clone();
        let matches = &matches;
        move |entry: Result<DirEntry, ignore::Error>| {
            if let Ok(entry) = entry
                && let Ok(below) = entry.path().strip_prefix(root)
                && glob.is_match(below)
                && walk::is_file(&entry)
            {
                let found = Match {
                    modified: entry.metadata().ok().and_then(|file| file.modified().ok()),
                    path: Reverse(entry.into_path().into()),
                };
                matches
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .push(found);
            }
            WalkState::Continue
        }
    });
    Ok(matches.into_inner().unwrap_or_else(PoisonError::into_inner))
}
