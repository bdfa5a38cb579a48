//! Git worktrees in which a conversation or a subagent works apart from the checkout.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::base::dirs::{Dirs, resolve};

/// Where they are kept in a checkout. Claude Code keeps its own there too.
pub const HOME: &str = ".claude/worktrees";

pub struct Worktree {
    pub path: PathBuf,
    checkout: PathBuf,
    branch: String,
    /// The commit that it was made at. `None` if the worktree or its branch was there before.
    base: Option<String>,
}

impl Worktree {
    /// The worktree called `name`. If there is none, it is made from the commit that `dirs` is at.
    pub fn open(dirs: &Dirs, name: &str) -> Result<Self> {
        let is_plain = name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c));
        ensure!(
            is_plain && name.starts_with(char::is_alphanumeric) && !name.contains(".."),
            "{name:?} is no name for a worktree: use letters, digits, `-`, `_` and `.`"
        );
        let head = git(&dirs.root, &["rev-parse", "--verify", "HEAD"])
            .context("a worktree needs a git repository with a commit in it")?;
        let checkout = dirs.repository();
        let path = checkout.join(HOME).join(name);
        ensure!(
            resolve(&path) == path,
            "{} leads elsewhere through a link",
            path.display()
        );
        let mut worktree = Self {
            path,
            checkout,
            branch: format!("worktree-{name}"),
            base: None,
        };
        if worktree.path.join(".git").is_file() {
            return Ok(worktree);
        }

        let Self {
            checkout, branch, ..
        } = &worktree;
        let place = format!("{HOME}/{name}");
        let reference = format!("refs/heads/{branch}");
        if git(checkout, &["rev-parse", "--verify", &reference]).is_ok() {
            git(checkout, &["worktree", "add", &place, branch])?;
        } else {
            git(checkout, &["worktree", "add", "-b", branch, &place, &head])?;
            worktree.base = Some(head);
        }
        // Failing that, `git status` in the checkout lists one folder more.
        let _ = hide_from_status(&worktree.checkout);
        Ok(worktree)
    }

    /// The worktree's counterpart of the directory that `dirs` works in.
    pub fn counterpart(&self, dirs: &Dirs) -> PathBuf {
        match dirs.cwd.strip_prefix(&dirs.root) {
            Ok(inside) if self.path.join(inside).is_dir() => self.path.join(inside),
            _ => self.path.clone(),
        }
    }

    /// Removes the worktree and its branch, if this launch made them and nothing in them has
    /// changed. Otherwise it returns a sentence that says where they are.
    pub fn close(self) -> Option<String> {
        if self.is_untouched() && self.remove().is_ok() {
            return None;
        }
        Some(format!(
            "The worktree {} is kept, on the branch {}.",
            self.path.display(),
            self.branch
        ))
    }

    /// Ignored files count as changes, since git would delete them without a word. So does a
    /// commit that was made and then left.
    fn is_untouched(&self) -> bool {
        let Some(base) = &self.base else { return false };
        let status = git(
            &self.path,
            &[
                "status",
                "--porcelain",
                "--ignored",
                "--untracked-files=normal",
            ],
        );
        let commits = git(
            &self.path,
            &["rev-parse", "HEAD", &format!("refs/heads/{}", self.branch)],
        );
        let visited = git(&self.path, &["reflog", "--format=%H"]);
        let is_base = |listed: String| listed.lines().all(|commit| commit == base);
        status.is_ok_and(|changes| changes.is_empty())
            && commits.is_ok_and(is_base)
            && visited.is_ok_and(is_base)
            && self.has_unwatched_files().is_ok_and(|has_any| !has_any)
    }

    /// Whether git was told not to look at some file that is there, so that `status` would miss a
    /// change to it. `h` marks assume-unchanged, `S` skip-worktree, and `s` both.
    fn has_unwatched_files(&self) -> Result<bool> {
        let listed = git(&self.path, &["ls-files", "-v", "-z"])?;
        let mut entries = listed.split('\0').filter_map(|entry| entry.split_once(' '));
        Ok(entries
            .any(|(mark, name)| matches!(mark, "h" | "S" | "s") && self.path.join(name).exists()))
    }

    fn remove(&self) -> Result<()> {
        git(
            &self.checkout,
            &["worktree", "remove", &self.path.to_string_lossy()],
        )?;
        // A branch that is left over holds nothing new, and is used again under this name.
        let _ = git(&self.checkout, &["branch", "-D", &self.branch]);
        Ok(())
    }
}

/// The configuration that the checkout has and a worktree inside it lacks, usually because it is
/// not committed. Anywhere else there is none.
pub fn left_in_checkout(dirs: &Dirs) -> Vec<&'static str> {
    let checkout = dirs.repository();
    if !dirs.root.starts_with(&checkout) {
        return Vec::new();
    }
    let mut names = vec![
        ".claude/settings.json",
        ".throughline/settings.json",
        ".mcp.json",
        "CLAUDE.md",
        "CLAUDE.local.md",
        "AGENTS.md",
        ".claude/CLAUDE.md",
        ".claude/agents",
        ".claude/commands",
        ".claude/rules",
        ".claude/skills",
    ];
    names.retain(|name| checkout.join(name).exists() && !dirs.root.join(name).exists());
    names
}

fn hide_from_status(checkout: &Path) -> Result<()> {
    let file = checkout.join(git(checkout, &["rev-parse", "--git-path", "info/exclude"])?);
    let pattern = format!("/{HOME}/");
    let patterns = fs::read_to_string(&file).unwrap_or_default();
    if !patterns.lines().any(|line| line == pattern) {
        fs::create_dir_all(file.parent().unwrap_or(checkout))?;
        let mut file = OpenOptions::new().create(true).append(true).open(file)?;
        writeln!(file, "\n{pattern}")?;
    }
    Ok(())
}

/// What git prints. It runs none of the repository's hooks, which the model may have edited.
fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let output = Command::new("git")
        .args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.fsmonitor=false",
        ])
        .args(args)
        .current_dir(dir)
        .stdin(Stdio::null())
        .output()
        .context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
