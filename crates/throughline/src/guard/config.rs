//! The part of the guard that comes from the settings and lasts a launch.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use super::environment::{self, Environment};
use super::rule::{Rule, RuleOrigin};
use super::rulebook::{FileUse, Located, Rulebook};
use super::sandbox::Sandbox;
use super::{Mode, Verdict, saved};
use crate::base::dirs::{Dirs, resolve};
use crate::project::settings::{Settings, SettingsScope};

const LOCAL_SETTINGS: &str = ".throughline/settings.local.json";

/// The rules, the sandbox and the environment of commands.
pub struct GuardConfig {
    /// It changes only when the user saves or removes a rule, or adds a directory.
    rulebook: RefCell<Arc<Rulebook>>,
    /// The mode that each conversation starts in.
    pub(super) first_mode: Mode,
    environment: Environment,
    sandbox: Option<Sandbox>,
    /// What was ignored in the settings, and why.
    pub warnings: Vec<String>,
}

impl GuardConfig {
    pub fn load(dirs: &Dirs, settings: &Settings) -> Result<Rc<Self>> {
        environment::hide_own();
        let mut warnings = Vec::new();
        let rulebook = Rulebook::load(dirs, settings, &mut warnings)?;
        Ok(Rc::new(Self {
            first_mode: Mode::chosen(settings, &mut warnings)?,
            sandbox: Sandbox::if_asked_for(dirs, settings, &rulebook.working)?,
            environment: Environment::new(settings)?,
            rulebook: RefCell::new(Arc::new(rulebook)),
            warnings,
        }))
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    pub fn denies_read(&self, path: &Path) -> bool {
        let verdict = self.rulebook().restrict(&Located::new(path), FileUse::Read);
        matches!(verdict, Verdict::Deny(_))
    }

    /// A command that runs `script` in the working directory, without provider keys, and in the
    /// sandbox if there is one.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = match &self.sandbox {
            Some(sandbox) => sandbox.command("bash"),
            None => Command::new("bash"),
        };
        command.args(["-c", "--", script]);
        command.current_dir(&self.rulebook().dirs.cwd);
        environment::make_unattended(&mut command);
        self.environment.apply(&mut command);
        // With it, `cd` could lead elsewhere than where it was checked to.
        command.env_remove("CDPATH");
        command
    }

    pub(super) fn rulebook(&self) -> Arc<Rulebook> {
        Arc::clone(&self.rulebook.borrow())
    }

    /// Allows `rules` for the rest of this launch, and saves them for later ones.
    pub(super) fn remember(&self, rules: &[String]) -> Result<()> {
        ensure!(
            !self.rulebook().managed_only,
            "managed policy allows no rules but its own"
        );
        self.change_rulebook(|rulebook| rulebook.add_saved(rules));
        saved::add(&self.rulebook().dirs, rules)
    }

    /// Removes an allow rule from this launch, and from the file that it is in if that is ours.
    pub(super) fn forget(&self, rule: &Rule) -> Result<()> {
        let dirs = &self.rulebook().dirs;
        match &rule.origin {
            RuleOrigin::Saved => saved::remove(&saved::path(dirs), &rule.text)?,
            RuleOrigin::SettingsFile(file) => {
                let is_ours = *file == dirs.root.join(LOCAL_SETTINGS) && resolve(file) == *file;
                ensure!(
                    is_ours,
                    "that rule is in {}; remove it there",
                    dirs.name(file)
                );
                saved::remove(file, &rule.text)?;
            }
            RuleOrigin::CommandLine | RuleOrigin::Conversation => {}
        }
        self.change_rulebook(|rulebook| rulebook.rules.retain(|other| !other.is_same_as(rule)));
        Ok(())
    }

    /// Treats `dir` as part of the project for the rest of this launch.
    pub fn add_directory(&self, dir: &Path) {
        self.change_rulebook(|rulebook| rulebook.working.push(resolve(dir)));
    }

    /// The project, and the directories that have been added to it.
    pub fn directories(&self) -> Vec<PathBuf> {
        self.rulebook().working.clone()
    }

    fn change_rulebook(&self, change: impl FnOnce(&mut Rulebook)) {
        change(Arc::make_mut(&mut self.rulebook.borrow_mut()));
    }
}

/// Whether an administrator has turned `key` on.
pub fn managed_switch(settings: &Settings, key: &str) -> Result<bool> {
    let found = settings.find::<bool>(key)?;
    Ok(found.is_some_and(|(layer, on)| on && layer.scope == SettingsScope::Managed))
}

/// The entries of the list `key` in every trusted layer.
pub(super) fn trusted_lists<T: DeserializeOwned>(settings: &Settings, key: &str) -> Result<Vec<T>> {
    let mut entries = Vec::new();
    for layer in settings.trusted_layers() {
        entries.extend(layer.get::<Vec<T>>(key)?.unwrap_or_default());
    }
    Ok(entries)
}
