//! What one conversation may do at one moment, as a value that can go to another thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::rule::{Rule, RuleKind};
use super::rulebook::{FileUse, Located, Rulebook};
use super::{Mode, Verdict, protected};

#[derive(Clone)]
pub struct Permissions {
    pub rulebook: Arc<Rulebook>,
    pub mode: Mode,
    /// The conversation's own allow rules.
    pub grants: Vec<Rule>,
    /// The conversation's own directories that may be read without asking.
    pub opened: Vec<PathBuf>,
}

impl Permissions {
    /// Whether any allow rule `matches`.
    pub fn allows(&self, matches: impl Fn(&Rule) -> bool) -> bool {
        let mut rules = self.rulebook.rules.iter().chain(&self.grants);
        rules.any(|rule| rule.kind == RuleKind::Allow && matches(rule))
    }

    pub fn read(&self, file: &Located) -> Verdict {
        let restricted = self.rulebook.restrict(file, FileUse::Read);
        restricted.and(self.reach(file))
    }

    /// Whether `file` is somewhere that may be read, whatever the deny and ask rules say of it.
    pub fn reach(&self, file: &Located) -> Verdict {
        let rulebook = &self.rulebook;
        let is_allowed = file.is_in(&rulebook.working)
            || file.is_in(&rulebook.readable)
            || file.is_in(&rulebook.writable)
            || file.is_in(&self.opened)
            || self.mode == Mode::BypassPermissions
            || self.allows(|rule| rule.covers("Read") || rule.matches_path("Read", &file.real));
        if is_allowed {
            Verdict::Allow
        } else {
            outside_project("Read", file)
        }
    }

    /// `tool` is `Write` or `Edit`. Without a path, their rules reach no further than the working
    /// directories.
    pub fn write(&self, tool: &str, file: &Located) -> Verdict {
        let rulebook = &self.rulebook;
        let restricted = rulebook
            .restrict(file, FileUse::Write)
            .and(self.protect(file, false));
        let is_inside = file.is_in(&rulebook.working);
        let may_edit_project = self.mode == Mode::AcceptEdits
            || self.allows(|rule| rule.covers("Edit") || rule.covers(tool));
        let is_allowed = (is_inside && may_edit_project)
            || file.is_in(&rulebook.writable)
            || self.mode == Mode::BypassPermissions
            || self.allows(|rule| rule.matches_path("Edit", &file.real));
        if is_allowed {
            restricted
        } else if is_inside {
            let name = rulebook.dirs.name(&file.real);
            let reason = format!("it changes {name}, and no rule allows that");
            restricted.and(Verdict::ask(reason, "Edit"))
        } else {
            restricted.and(outside_project("Edit", file))
        }
    }

    /// Keeps the model from widening its own permissions by writing `file`. Whoever `may_run_git`
    /// can change `.git` anyway.
    pub fn protect(&self, file: &Located, may_run_git: bool) -> Verdict {
        let rulebook = &self.rulebook;
        if self.mode == Mode::BypassPermissions
            || file.is_in(&rulebook.writable)
            || !protected::is_protected(file, rulebook, may_run_git)
        {
            return Verdict::Allow;
        }
        Verdict::AskEachTime(format!(
            "{} decides what may run, so changing it needs approval each time, or \
             --permission-mode bypassPermissions",
            rulebook.dirs.name(&file.given)
        ))
    }
}

fn outside_project(tool: &str, file: &Located) -> Verdict {
    let path = file.real.to_string_lossy();
    Verdict::ask(
        format!("{path} is outside the project (--add-dir adds a directory to it)"),
        format!("{tool}(/{})", globset::escape(&path)),
    )
}

/// Says which files may be read without asking, on any thread.
#[derive(Clone)]
pub struct ReadFilter {
    permissions: Permissions,
    /// Files and directories that the user has approved a read of.
    approved: Vec<PathBuf>,
}

impl ReadFilter {
    pub(super) fn new(permissions: Permissions, approved: Vec<PathBuf>) -> Self {
        Self {
            permissions,
            approved,
        }
    }

    pub fn allows(&self, path: &Path) -> bool {
        let file = Located::new(path);
        match self.permissions.read(&file) {
            Verdict::Allow => true,
            Verdict::Ask { .. } => file.is_in(&self.approved),
            // Approving a search of a directory does not answer an ask rule about one file in it.
            Verdict::AskEachTime(_) => self
                .approved
                .iter()
                .any(|dir| file.real.starts_with(dir) && self.is_restricted(dir)),
            Verdict::Deny(_) => false,
        }
    }

    fn is_restricted(&self, path: &Path) -> bool {
        let rulebook = &self.permissions.rulebook;
        let rule = rulebook.file_restriction(&Located::new(path), FileUse::Read);
        rule.is_some()
    }
}
