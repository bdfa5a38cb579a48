//! Decides, in code, what the model may do. Deny rules come first, then plan mode, ask rules, allow rules and the mode.

mod access;
pub mod authority;
mod commands;
pub mod environment;
pub mod hooks;
mod mode;
mod pattern;
mod policy;
#[cfg(test)]
mod properties;
mod rule;
pub mod sandbox;
mod shell;
pub mod trust;
mod verdict;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

pub use access::Access;
use anyhow::{Context, Result, ensure};
use environment::Environment;
use hooks::Hook;
pub use mode::Mode;
use pattern::Anchors;
use policy::{Located, Policy, Use};
use reqwest::Url;
pub use rule::split_rules;
use rule::{Effect, Rule};
use sandbox::Sandbox;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
pub use verdict::Verdict;

use crate::base::dirs::{Dirs, resolve};
use crate::project::settings::{self, Scope, Settings};

const READ_ONLY: &str = "nothing may be changed in plan mode, or by a read-only agent";

/// Says which files may be read without asking, on any thread.
#[derive(Clone)]
pub struct ReadFilter {
    policy: Arc<Policy>,
    mode: Mode,
    approved: Vec<PathBuf>,
}

impl ReadFilter {
    pub fn allows(&self, path: &Path) -> bool {
        let file = Located::new(path);
        match self.policy.read(&file, self.mode) {
            Verdict::Allow => true,
            // Approving a search of a directory does not answer an ask rule about one file in it.
            Verdict::Ask { rules, .. } => self
                .approved
                .iter()
                .filter(|dir| file.real.starts_with(dir))
                .any(|dir| {
                    !rules.is_empty()
                        || self
                            .policy
                            .file_restriction(&Located::new(dir), Use::Read)
                            .is_some()
                }),
            Verdict::Deny(_) => false,
        }
    }
}

pub struct Guard {
    policy: RefCell<Arc<Policy>>,
    /// Files and directories that one read was allowed in, against what the rules alone would say.
    approved: RefCell<Vec<PathBuf>>,
    mode: Cell<Mode>,
    before_plan: Cell<Mode>,
    environment: Environment,
    /// A script that each shell reads first.
    prelude: RefCell<Option<PathBuf>>,
    sandbox: Option<Sandbox>,
    /// What was ignored in the settings, and why.
    pub warnings: Vec<String>,
}

impl Guard {
    pub fn new(dirs: &Dirs, settings: &Settings) -> Result<Self> {
        environment::hide_own();
        let mut warnings = Vec::new();
        let policy = Policy::load(dirs, settings, &mut warnings)?;
        Ok(Self {
            mode: Cell::new(Mode::chosen(settings, &mut warnings)?),
            sandbox: Sandbox::if_asked_for(dirs, settings, &policy.working)?,
            environment: Environment::new(settings)?,
            policy: RefCell::new(Arc::new(policy)),
            approved: RefCell::default(),
            before_plan: Cell::default(),
            prelude: RefCell::default(),
            warnings,
        })
    }

    /// With `read_only`, the caller is held to plan mode's limits whatever the mode.
    pub fn check(&self, tool: &str, input: &Value, access: &Access, read_only: bool) -> Verdict {
        access.verdict(tool, input, &self.policy.borrow(), self.mode(), read_only)
    }

    /// Whether `hook` is for this call: its `if` rule, were it the only deny rule, would have stopped it.
    pub fn concerns(&self, hook: &Hook, tool: &str, input: &Value, access: &Access) -> bool {
        hook.condition.as_ref().is_none_or(|rule| {
            let policy = Policy {
                rules: vec![rule.clone()],
                ..Policy::clone(&self.policy.borrow())
            };
            let is_about = rule.is_about(tool) || (tool == "Write" && rule.is_about("Edit"));
            is_about
                && access.verdict(tool, input, &policy, Mode::BypassPermissions, false)
                    != Verdict::Allow
        })
    }

    /// The verdict on following a redirect to `url`.
    pub fn check_url(&self, url: &Url) -> Verdict {
        self.check(
            "WebFetch",
            &json!({"url": url.as_str()}),
            &Access::Fetch(url.to_string()),
            false,
        )
    }

    /// Whether an allow rule names exactly this host.
    pub fn names_host(&self, url: &Url) -> bool {
        self.policy.borrow().allows(|rule| rule.names_host(url))
    }

    pub fn denies_read(&self, path: &Path) -> bool {
        matches!(
            self.policy
                .borrow()
                .restrict(&Located::new(path), Use::Read),
            Verdict::Deny(_)
        )
    }

    /// The files that `script` plainly reads or writes, with links resolved.
    pub fn files_named(&self, script: &str) -> Vec<PathBuf> {
        let parsed = shell::parse(script, &self.policy.borrow().dirs);
        let touches = parsed
            .commands
            .into_iter()
            .flat_map(|command| command.touches)
            .chain(parsed.redirects);
        touches
            .filter_map(|touch| touch.path)
            .filter(|path| path.is_file())
            .map(|path| resolve(&path))
            .collect()
    }

    pub fn read_filter(&self) -> ReadFilter {
        let (policy, approved) = (
            Arc::clone(&self.policy.borrow()),
            self.approved.borrow().clone(),
        );
        ReadFilter {
            policy,
            mode: self.mode(),
            approved,
        }
    }

    /// Notes that a call is going ahead, so that the filter does not hide what it was allowed to read.
    pub fn admitted(&self, access: &Access) {
        if let Access::Read(path) = access
            && !self.read_filter().allows(path)
        {
            self.approved.borrow_mut().push(resolve(path));
        }
    }

    /// Allows `rules` until [`revoke_grants`](Self::revoke_grants), as a skill's `allowed-tools` does.
    pub fn grant(&self, rules: &[String]) {
        let rules = self.allow_rules(rules);
        self.change(|policy| policy.grants.extend(rules));
    }

    pub fn revoke_grants(&self) {
        self.change(|policy| policy.grants.clear());
    }

    /// Allows `rules` from now on, and saves them for later launches. Returns the file that they are in.
    pub fn remember(&self, rules: &[String]) -> Result<PathBuf> {
        ensure!(
            !self.policy.borrow().managed_only,
            "managed policy allows no rules but its own"
        );
        let parsed = self.allow_rules(rules);
        self.change(|policy| policy.rules.extend(parsed));
        let path = self
            .policy
            .borrow()
            .dirs
            .root
            .join(".throughline/settings.local.json");
        ensure!(
            resolve(&path) == path,
            "{} leads elsewhere through a link",
            path.display()
        );
        settings::update(&path, |values| {
            let permissions = values
                .as_object_mut()
                .map(|all| all.entry("permissions").or_insert(json!({})));
            let list = permissions
                .and_then(Value::as_object_mut)
                .map(|all| all.entry("allow").or_insert(json!([])));
            let list = list
                .and_then(Value::as_array_mut)
                .context("`permissions.allow` is not a list")?;
            let new: Vec<_> = rules
                .iter()
                .map(|rule| json!(rule))
                .filter(|rule| !list.contains(rule))
                .collect();
            list.extend(new);
            Ok(())
        })?;
        Ok(path)
    }

    fn allow_rules(&self, rules: &[String]) -> Vec<Rule> {
        let policy = self.policy.borrow();
        let anchors = Anchors {
            dirs: &policy.dirs,
            source: &policy.dirs.root,
        };
        let parsed = rules
            .iter()
            .filter_map(|text| Rule::parse(text, Effect::Allow, &anchors).ok());
        parsed.filter(|_| !policy.managed_only).collect()
    }

    /// Lets what is below `dir` be read without asking. Deny and ask rules still hold.
    pub fn open_for_reading(&self, dir: &Path) {
        self.change(|policy| policy.readable.push(resolve(dir)));
    }

    fn change(&self, change: impl FnOnce(&mut Policy)) {
        change(Arc::make_mut(&mut self.policy.borrow_mut()));
    }

    /// A command that runs `script` in the working directory, without provider keys, in the sandbox if there is one.
    pub fn shell(&self, script: &str) -> Result<Command> {
        let mut command = self
            .sandbox
            .as_ref()
            .map_or_else(|| Command::new("bash"), |sandbox| sandbox.command("bash"));
        command
            .args(["-c", "--", script])
            .current_dir(&self.policy.borrow().dirs.cwd);
        self.environment.apply(&mut command);
        // With it, `cd` could lead elsewhere than where it was checked to.
        command.env_remove("CDPATH");
        command.envs(self.prelude.borrow().iter().map(|path| ("BASH_ENV", path)));
        Ok(command)
    }

    /// Has every later shell read `script` first.
    pub fn start_shells_with(&self, script: Option<PathBuf>) {
        self.prelude.replace(script);
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    pub fn mode(&self) -> Mode {
        self.mode.get()
    }

    pub fn set_mode(&self, mode: Mode) {
        let old = self.mode.replace(mode);
        if old != Mode::Plan {
            self.before_plan.set(old);
        }
    }

    /// Goes back to the mode that was in force before plan mode.
    pub fn leave_plan_mode(&self) {
        self.mode.set(self.before_plan.get());
    }
}

/// Whether an administrator has turned `key` on.
fn managed_switch(settings: &Settings, key: &str) -> Result<bool> {
    Ok(settings
        .find::<bool>(key)?
        .is_some_and(|(layer, on)| on && layer.scope == Scope::Managed))
}

/// The entries of the list `key` in every trusted layer.
fn trusted_lists<T: DeserializeOwned>(settings: &Settings, key: &str) -> Result<Vec<T>> {
    let lists = settings
        .trusted_layers()
        .map(|layer| layer.get::<Vec<T>>(key));
    Ok(lists
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .flatten()
        .collect())
}
