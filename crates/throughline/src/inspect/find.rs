//! Finds logs on disk, without reading them.

use std::env;
use std::path::{Path, PathBuf};

use crate::base::dirs::Dirs;
use crate::store::sessions;

/// The folders under Codex's home that hold its logs.
pub const CODEX_FOLDERS: [&str; 2] = ["sessions", "archived_sessions"];

/// The logs of all four agents, with those of their subagents.
pub fn everywhere(dirs: &Dirs) -> Vec<PathBuf> {
    let ours = sessions::everywhere(dirs);
    let mut logs: Vec<_> = ours.iter().map(|session| session.transcript()).collect();
    for folder in other_agents_folders(dirs) {
        logs.extend(under(&folder));
    }
    logs
}

/// Where Claude Code, Codex and pi keep their logs. The folders need not exist.
pub fn other_agents_folders(dirs: &Dirs) -> Vec<PathBuf> {
    let variable = |name| {
        let value = env::var(name).ok().filter(|value| !value.is_empty())?;
        Some(dirs.absolute(&value))
    };
    let mut folders = vec![dirs.claude.join("projects")];
    if variable("CLAUDE_CONFIG_DIR").is_none() {
        // Some versions of Claude Code kept them here instead.
        let config = variable("XDG_CONFIG_HOME").unwrap_or_else(|| dirs.home.join(".config"));
        folders.push(config.join("claude/projects"));
    }
    let codex = variable("CODEX_HOME").unwrap_or_else(|| dirs.home.join(".codex"));
    folders.extend(CODEX_FOLDERS.map(|folder| codex.join(folder)));
    let pi = variable("PI_CODING_AGENT_DIR").unwrap_or_else(|| dirs.home.join(".pi/agent"));
    folders.push(variable("PI_CODING_AGENT_SESSION_DIR").unwrap_or_else(|| pi.join("sessions")));
    folders
}

/// The files at any depth under `folder` that are named as logs are, in the order of their paths.
pub fn under(folder: &Path) -> Vec<PathBuf> {
    within(folder, None)
}

/// The same for the files directly in `folder`.
pub fn directly_in(folder: &Path) -> Vec<PathBuf> {
    within(folder, Some(1))
}

fn within(folder: &Path, depth: Option<usize>) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(folder)
        .standard_filters(false)
        .follow_links(true)
        .max_depth(depth)
        .build();
    let mut logs = Vec::new();
    for path in walk.flatten().map(ignore::DirEntry::into_path) {
        // Agents leave empty files behind for conversations in which nothing was said.
        let has_content = |file: std::fs::Metadata| file.is_file() && file.len() > 0;
        if is_named_as_log(&path) && path.metadata().is_ok_and(has_content) {
            logs.push(path);
        }
    }
    logs.sort();
    logs
}

pub fn is_named_as_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    let name = name.to_string_lossy().to_ascii_lowercase();
    name.ends_with(".jsonl") || name.ends_with(".jsonl.zst")
}
