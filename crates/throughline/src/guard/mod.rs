//! Decides, in code, what the model may do. Deny rules come first, then plan mode, ask rules,
//! allow rules and the mode.
//!
//! [`GuardConfig`] is what the settings say, and lasts a launch. Each conversation has a [`Guard`]
//! of its own on top of that, which holds its mode and whatever it has been granted.

mod access;
pub mod authority;
mod checkouts;
mod commands;
mod condition;
mod config;
pub mod environment;
mod file_set;
mod footprint;
#[cfg(fuzzing)]
pub mod fuzzing;
mod mode;
mod offer;
mod pattern;
mod permissions;
mod protected;
mod rule;
mod rulebook;
pub mod sandbox;
mod saved;
mod shell;
#[cfg(test)]
mod tests;
mod touches;
pub mod trust;
mod verdict;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

pub use access::Access;
use access::Attempt;
use anyhow::{Result, ensure};
pub use condition::Condition;
pub use config::{GuardConfig, managed_switch};
pub use footprint::Footprint;
pub use mode::Mode;
use permissions::Permissions;
pub use permissions::ReadFilter;
use reqwest::Url;
pub use rule::{Rule, RuleKind, RuleOrigin};
use serde_json::{Value, json};
use shell::ParsedScript;
pub use verdict::{Verdict, without_advice};

use crate::base::dirs::resolve;

/// Subagents that work side by side check their commands while another's is still running.
const COMMANDS_REMEMBERED: usize = 32;
const READ_ONLY: &str = "nothing may be changed in plan mode, or by a read-only agent";

/// One conversation's permissions. Its subagents share them; other conversations do not.
pub struct Guard {
    config: Rc<GuardConfig>,
    /// It holds the rules that the user has saved. Only in a worktree is it not also `config`.
    launch_config: Rc<GuardConfig>,
    consent: Rc<Consent>,
    /// Directories outside the project that may be read without asking.
    opened: RefCell<Vec<PathBuf>>,
    /// Files and directories that one read was allowed in, against what the rules alone would say.
    approved: RefCell<Vec<PathBuf>>,
    /// A script that each shell reads first.
    prelude: RefCell<Option<PathBuf>>,
    /// The commands that were checked last, the newest first, so that each is parsed only once.
    recent_commands: RefCell<VecDeque<Arc<ParsedScript>>>,
}

/// What the user has agreed to in a conversation. It holds for all of its agents at once, wherever
/// they work.
#[derive(Default)]
struct Consent {
    mode: Cell<Mode>,
    mode_before_plan: Cell<Mode>,
    /// Allow rules that last until the user's next message.
    grants: RefCell<Vec<Rule>>,
    /// Allow rules that last until the user leaves the conversation.
    approvals: RefCell<Vec<Rule>>,
}

impl Guard {
    pub fn new(config: Rc<GuardConfig>) -> Self {
        let consent = Consent::default();
        consent.mode.set(config.first_mode);
        Self {
            launch_config: Rc::clone(&config),
            config,
            consent: Rc::new(consent),
            opened: RefCell::default(),
            approved: RefCell::default(),
            prelude: RefCell::default(),
            recent_commands: RefCell::default(),
        }
    }

    /// This conversation's permissions, under the rules of another directory.
    pub fn under(&self, config: Rc<GuardConfig>) -> Self {
        Self {
            launch_config: Rc::clone(&self.launch_config),
            consent: Rc::clone(&self.consent),
            prelude: self.prelude.clone(),
            ..Self::new(config)
        }
    }

    /// The verdict on a call. With `read_only`, the caller is held to plan mode's limits whatever
    /// the mode.
    ///
    /// A shell command can take seconds to check, so that is done on another thread.
    pub async fn check(
        &self,
        tool: &str,
        input: &Value,
        access: &Access,
        read_only: bool,
    ) -> Verdict {
        let attempt = Attempt::new(tool, input, access, &self.config.rulebook().dirs).await;
        if let Some(script) = &attempt.script {
            let mut recent = self.recent_commands.borrow_mut();
            recent.push_front(Arc::clone(script));
            recent.truncate(COMMANDS_REMEMBERED);
        }
        attempt.verdict(self.permissions(), read_only).await
    }

    /// The verdict on reading `path` with the Read tool.
    pub fn check_read(&self, path: &Path) -> Verdict {
        let input = json!({"file_path": path.to_string_lossy()});
        Access::Read(path.to_owned()).verdict("Read", &input, &self.permissions(), false)
    }

    /// The verdict on following a redirect to `url`.
    pub fn check_url(&self, url: &Url) -> Verdict {
        let input = json!({"url": url.as_str()});
        Access::Fetch(url.to_string()).verdict("WebFetch", &input, &self.permissions(), false)
    }

    /// For each of `conditions`, whether this call meets it.
    pub async fn conditions_met(
        &self,
        conditions: &[&Condition],
        tool: &str,
        input: &Value,
        access: &Access,
    ) -> Vec<bool> {
        let rulebook = self.config.rulebook();
        let attempt = Attempt::new(tool, input, access, &rulebook.dirs).await;
        let mut met = Vec::new();
        for condition in conditions {
            met.push(condition.is_met_by(&attempt, &rulebook).await);
        }
        met
    }

    /// Whether an allow rule names exactly this host.
    pub fn names_host(&self, url: &Url) -> bool {
        self.permissions().allows(|rule| rule.names_host(url))
    }

    /// Whether `dir` is in the project, or in a directory that was added to it.
    pub fn is_working_directory(&self, dir: &Path) -> bool {
        rulebook::Located::new(dir).is_in(&self.config.rulebook().working)
    }

    pub fn denies_read(&self, path: &Path) -> bool {
        self.config.denies_read(path)
    }

    /// The files that `script` plainly read or wrote, with links resolved. It must have been
    /// checked lately; of any other command, nothing is known.
    pub fn files_named(&self, script: &str) -> Vec<PathBuf> {
        let Some(parsed) = self.recently_checked(script) else {
            return Vec::new();
        };
        let files = parsed
            .named_paths()
            .into_iter()
            .filter(|path| path.is_file());
        files.map(|path| resolve(&path)).collect()
    }

    /// What `script` may show and change, on the same condition.
    pub fn footprint(&self, script: &str) -> Footprint {
        let parsed = self.recently_checked(script);
        parsed.map_or_else(Footprint::default, |parsed| Footprint::of(&parsed))
    }

    fn recently_checked(&self, script: &str) -> Option<Arc<ParsedScript>> {
        let recent = self.recent_commands.borrow();
        recent.iter().find(|parsed| parsed.text == script).cloned()
    }

    pub fn read_filter(&self) -> ReadFilter {
        ReadFilter::new(self.permissions(), self.approved.borrow().clone())
    }

    /// Notes that a call is going ahead, so the filter does not hide what it was allowed to read.
    pub fn admitted(&self, access: &Access) {
        if let Access::Read(path) = access
            && !self.read_filter().allows(path)
        {
            self.approved.borrow_mut().push(resolve(path));
        }
    }

    /// Allows `rules` until [`revoke_grants`](Self::revoke_grants), as a skill's `allowed-tools`
    /// does.
    pub fn grant(&self, rules: &[String]) {
        let rules = self.config.rulebook().parse_allow_rules(rules);
        self.consent.grants.borrow_mut().extend(rules);
    }

    pub fn revoke_grants(&self) {
        self.consent.grants.borrow_mut().clear();
    }

    /// Allows `rules` until [`revoke_approvals`](Self::revoke_approvals).
    pub fn approve(&self, rules: &[String]) {
        let rules = self.config.rulebook().parse_allow_rules(rules);
        self.consent.approvals.borrow_mut().extend(rules);
    }

    pub fn revoke_approvals(&self) {
        self.consent.approvals.borrow_mut().clear();
    }

    /// Allows `rules` in this project from now on.
    pub fn remember(&self, rules: &[String]) -> Result<()> {
        self.launch_config.remember(rules)
    }

    /// The rules in force, but for those that a skill has brought.
    pub fn rules(&self) -> Vec<Rule> {
        [
            &self.config.rulebook().rules[..],
            &self.consent.approvals.borrow(),
        ]
        .concat()
    }

    /// Removes one of the [`rules`](Self::rules). Only an allow rule can go, so this never lets
    /// more run.
    pub fn forget(&self, rule: &Rule) -> Result<()> {
        ensure!(
            rule.kind == RuleKind::Allow,
            "a deny or ask rule can be removed only where it is set"
        );
        self.consent
            .approvals
            .borrow_mut()
            .retain(|other| !other.is_same_as(rule));
        self.config.forget(rule)
    }

    /// Lets what is below `dir` be read without asking. Deny and ask rules still hold.
    pub fn open_for_reading(&self, dir: &Path) {
        self.opened.borrow_mut().push(resolve(dir));
    }

    /// A command that runs `script` as [`GuardConfig::shell`] does, after the prelude.
    pub fn shell(&self, script: &str) -> Result<Command> {
        let mut command = self.config.shell(script);
        if let Some(prelude) = &*self.prelude.borrow() {
            command.env("BASH_ENV", prelude);
        }
        Ok(command)
    }

    /// Has every later shell read `script` first.
    pub fn start_shells_with(&self, script: Option<PathBuf>) {
        self.prelude.replace(script);
    }

    pub fn is_sandboxed(&self) -> bool {
        self.config.is_sandboxed()
    }

    pub fn mode(&self) -> Mode {
        self.consent.mode.get()
    }

    pub fn set_mode(&self, mode: Mode) {
        let old = self.consent.mode.replace(mode);
        if old != Mode::Plan {
            self.consent.mode_before_plan.set(old);
        }
    }

    /// Goes back to the mode that was in force before plan mode.
    pub fn leave_plan_mode(&self) {
        self.consent.mode.set(self.consent.mode_before_plan.get());
    }

    fn permissions(&self) -> Permissions {
        let mut grants = self.consent.grants.borrow().clone();
        grants.extend_from_slice(&self.consent.approvals.borrow());
        if !Rc::ptr_eq(&self.config, &self.launch_config) {
            let rulebook = self.launch_config.rulebook();
            let rules = rulebook.rules.iter();
            grants.extend(
                rules
                    .filter(|rule| rule.origin == RuleOrigin::Saved)
                    .cloned(),
            );
        }
        Permissions {
            rulebook: self.config.rulebook(),
            mode: self.mode(),
            grants,
            opened: self.opened.borrow().clone(),
        }
    }
}
