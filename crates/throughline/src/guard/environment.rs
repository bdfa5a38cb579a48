//! The environment of the programs that the agent starts.

use std::process::Command;

use anyhow::Result;

use crate::base::secrets::{CLOUD_VARIABLES, KEY_VARIABLES};
use crate::project::settings::Settings;

pub struct Environment {
    set: Vec<(String, String)>,
    withheld: Vec<&'static str>,
}

impl Environment {
    pub fn new(settings: &Settings) -> Result<Self> {
        let passed: Vec<String> = super::config::trusted_lists(settings, "passKeys")?;
        let mut set = Vec::new();
        // A command inherits none of these once it is in use as a key, so it has to be given it.
        for name in CLOUD_VARIABLES {
            if passed.iter().any(|key| key == name)
                && let Ok(value) = std::env::var(name)
            {
                set.push((name.to_owned(), value));
            }
        }
        set.extend(settings.env().map(|(name, value)| (name.to_owned(), value)));
        Ok(Self {
            set,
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

/// Keeps programs from waiting for a person in an editor, a pager or a dialog. An editor that
/// exits at once accepts the text that it was given, such as the message of a merge.
pub(super) fn make_unattended(command: &mut Command) {
    command.envs([
        ("EDITOR", "true"),
        ("VISUAL", "true"),
        ("GIT_EDITOR", "true"),
        ("PAGER", "cat"),
        ("GIT_PAGER", "cat"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_ASKPASS", ""),
        ("GCM_INTERACTIVE", "never"),
        ("SSH_ASKPASS_REQUIRE", "never"),
        ("DEBIAN_FRONTEND", "noninteractive"),
    ]);
    for name in ["GIT_SEQUENCE_EDITOR", "GPG_TTY", "SUDO_ASKPASS", "MANPAGER"] {
        command.env_remove(name);
    }
    // The user's `sequence.editor` outranks GIT_EDITOR. Setting GIT_SEQUENCE_EDITOR would also
    // outrank a `git -c` in the command, so the setting itself is pointed back at GIT_EDITOR.
    let inherited = std::env::var("GIT_CONFIG_COUNT").unwrap_or_default();
    let index: u16 = inherited.parse().unwrap_or(0);
    command.env("GIT_CONFIG_COUNT", index.saturating_add(1).to_string());
    command.env(format!("GIT_CONFIG_KEY_{index}"), "sequence.editor");
    command.env(
        format!("GIT_CONFIG_VALUE_{index}"),
        r#"sh -c "${GIT_EDITOR:-true} \"\$@\"" editor"#,
    );
}
