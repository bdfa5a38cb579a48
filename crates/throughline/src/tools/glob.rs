use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::GlobBuilder;
use ignore::WalkBuilder;
use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::{Output, Scope, define};
use crate::base::dirs::Dirs;
use crate::guard::ReadFilter;

const MOST_FILES: usize = 100;

#[derive(Deserialize)]
pub struct Input {
    pattern: String,
    path: Option<String>,
}

impl Input {
    /// The directory to walk, and the pattern below it. Leading directories of the pattern count as the former.
    pub fn split(&self, dirs: &Dirs) -> (PathBuf, &str) {
        let literal = self
            .pattern
            .find(['*', '?', '[', '{'])
            .unwrap_or(self.pattern.len());
        let (leading, pattern) = self
            .pattern
            .split_at(self.pattern[..literal].rfind('/').map_or(0, |at| at + 1));
        let from = self
            .path
            .as_deref()
            .filter(|_| !leading.starts_with("~/"))
            .unwrap_or_default();
        (
            dirs.absolute(&Path::new(from).join(leading).to_string_lossy()),
            pattern,
        )
    }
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
    let (dirs, filter) = (scope.dirs.clone(), scope.guard.read_filter());
    tokio::task::spawn_blocking(move || list(&input, &dirs, &filter))
        .await?
        .map(Output::text)
}

/// Walks in a fixed order, through hidden files but not ignored ones or git's own.
pub fn walker(root: &Path) -> WalkBuilder {
    let mut walk = WalkBuilder::new(root);
    // Ignore files count up to the repository's root and no further: one in the home directory often ignores everything.
    let in_repository = root.ancestors().any(|dir| dir.join(".git").exists());
    walk.require_git(in_repository).parents(in_repository);
    walk.hidden(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    walk
}

fn list(input: &Input, dirs: &Dirs, filter: &ReadFilter) -> Result<String> {
    let (root, pattern) = input.split(dirs);
    ensure!(root.is_dir(), "{} is not a directory", dirs.name(&root));
    let glob = GlobBuilder::new(pattern)
        .literal_separator(true)
        .build()?
        .compile_matcher();
    let wanted = |path: &Path| {
        path.strip_prefix(&root)
            .is_ok_and(|below| glob.is_match(below))
            && filter.allows(path)
    };
    let depth = (!pattern.contains("**")).then(|| pattern.split('/').count());
    let files = walker(&root)
        .max_depth(depth)
        .build()
        .flatten()
        .filter(|entry| wanted(entry.path()) && entry.path().is_file());
    let mut files: Vec<_> = files
        .map(|file| (file.metadata().ok().and_then(|m| m.modified().ok()), file))
        .collect();
    files.sort_by_key(|(modified, _)| std::cmp::Reverse(*modified));
    let mut lines: Vec<_> = files
        .iter()
        .take(MOST_FILES)
        .map(|(_, file)| dirs.name(file.path()))
        .collect();
    lines.extend(
        (files.len() > MOST_FILES)
            .then(|| format!("({} more; narrow the pattern)", files.len() - MOST_FILES)),
    );
    Ok(if lines.is_empty() {
        "No files match".to_owned()
    } else {
        lines.join("\n")
    })
}
