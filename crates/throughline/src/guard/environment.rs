//! The environment of the programs that the agent starts.

use std::process::Command;

use anyhow::Result;

use crate::base::secrets::KEY_VARIABLES;
use crate::project::settings::Settings;

pub struct Environment {
    set: Vec<(String, String)>,
    withheld: Vec<&'static str>,
}

impl Environment {
    pub fn new(settings: &Settings) -> Result<Self> {
        let passed: Vec<String> = super::config::trusted_lists(settings, "passKeys")?;
        Ok(Self {
            set: settings
                .env()
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
            withheld: KEY_VARIABLES
                .into_iter()
                .filter(|name| !passed.iter().any(|key| key == name))
                .collect(),
        })
    }

    /// Takes out the provider keys that no setting passes on, and puts in the `env` setting.
    pub fn apply(&self, command: &mut Command) {
        for name in &self.withheld {
            command.env_remove(name);
        }
        command.envs(self.set.iter().cloned());
    }
}

/// Keeps the user's other processes from reading this one's environment, and so its keys, in
/// `/proc`.
pub(super) fn hide_own() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}
