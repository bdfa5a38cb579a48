//! The files that decide what later runs unasked. No allow rule lets the model write them.

use std::path::Path;

use super::rulebook::{Located, Rulebook};
use crate::base::dirs::{Dirs, resolve, worktree_around};
use crate::project::worktree;

/// These are protected at any depth in a project. So is `.git`, for its hooks and settings.
const IN_A_PROJECT: [&str; 4] = [".agents", ".claude", ".mcp.json", ".throughline"];
/// Inside `.claude`, these hold only prose.
const PROSE: [&str; 4] = ["rules", "output-styles", "CLAUDE.md", "AGENTS.md"];
const AT_HOME: [&str; 11] = [
    ".bash_login",
    ".bash_profile",
    ".bashrc",
    ".claude.json",
    ".config/fish",
    ".gitconfig",
    ".profile",
    ".ssh",
    ".zprofile",
    ".zshenv",
    ".zshrc",
];

pub fn is_protected(file: &Located, rulebook: &Rulebook, may_run_git: bool) -> bool {
    has_protected_name(&file.given, rulebook, may_run_git)
        || has_protected_name(&file.real, rulebook, may_run_git)
        || is_users_configuration(&file.real, &rulebook.dirs)
}

fn has_protected_name(path: &Path, rulebook: &Rulebook, may_run_git: bool) -> bool {
    // Names above the project do not count: it may itself be kept inside a `.claude`.
    let mut projects = rulebook.working.iter();
    let inside = projects.find_map(|dir| path.strip_prefix(dir).ok());
    let mut relevant = inside.unwrap_or(path);
    // A worktree under `.claude/worktrees` is a project of its own.
    if let Some(worktree) = worktree_around(path)
        && worktree.starts_with(rulebook.dirs.project.join(worktree::HOME))
        && !path.iter().any(|name| name == "..")
    {
        relevant = path.strip_prefix(worktree).unwrap_or(relevant);
    }
    let mut names = relevant.iter().peekable();
    while let Some(name) = names.next() {
        let next = names.peek();
        if name == ".claude" && next.is_some_and(|next| PROSE.iter().any(|prose| next == prose)) {
            continue;
        }
        let is_named = |protected: &str| name.eq_ignore_ascii_case(protected);
        if IN_A_PROJECT.into_iter().any(is_named) || (is_named(".git") && !may_run_git) {
            return true;
        }
    }
    false
}

fn is_users_configuration(path: &Path, dirs: &Dirs) -> bool {
    let mut places = vec![
        dirs.data.clone(),
        dirs.config.clone(),
        dirs.claude.clone(),
        dirs.managed.clone(),
    ];
    places.extend(AT_HOME.map(|name| dirs.home.join(name)));
    places.iter().any(|place| {
        let place = resolve(place);
        // Someone who starts the agent inside one of these means to work on it.
        path.starts_with(&place) && !dirs.cwd.starts_with(&place)
    })
}
