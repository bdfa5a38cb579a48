//! The part of the guard that comes from the settings and lasts a launch.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::environment::{self, Environment};
use super::rulebook::{FileUse, Located, Rulebook};
use super::sandbox::Sandbox;
use super::{Mode, Verdict};
use crate::base::dirs::{Dirs, resolve};
use crate::project::json_file;
use crate::project::settings::{Settings, SettingsScope};

const LOCAL_SETTINGS: &str = ".throughline/settings.local.json";

/// The rules, the sandbox and the environment of commands.
pub struct GuardConfig {
    /// It changes only when a rule is saved to the settings.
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
    pub(super) fn remember(&self, rules: &[String]) -> Result<PathBuf> {
        let mut rulebook = Rulebook::clone(&self.rulebook());
        ensure!(
            !rulebook.managed_only,
            "managed policy allows no rules but its own"
        );
        let path = rulebook.dirs.root.join(LOCAL_SETTINGS);
        let parsed = rulebook.parse_allow_rules(rules);
        rulebook.rules.extend(parsed);
        self.rulebook.replace(Arc::new(rulebook));

        ensure!(
            resolve(&path) == path,
            "{} leads elsewhere through a link",
            path.display()
        );
        json_file::update(&path, |values| {
            let list = allow_list(values).context("`permissions.allow` is not a list")?;
            for rule in rules {
                if !list.contains(&json!(rule)) {
                    list.push(json!(rule));
                }
            }
            Ok(())
        })?;
        Ok(path)
    }
}

/// The list `permissions.allow` of a settings file, which is added if it is missing.
fn allow_list(settings: &mut Value) -> Option<&mut Vec<Value>> {
    let settings = settings.as_object_mut()?;
    let permissions = settings.entry("permissions").or_insert(json!({}));
    let permissions = permissions.as_object_mut()?;
    let list = permissions.entry("allow").or_insert(json!([]));
    list.as_array_mut()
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
