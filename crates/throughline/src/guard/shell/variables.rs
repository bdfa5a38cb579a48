//! The variables whose values are certain at one point in a script.

use std::collections::HashMap;

use super::is_among;

/// Bash changes these by itself, or does not let them be set.
const MANAGED_BY_BASH: &str = "_ DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS HISTCMD \
    LINENO OLDPWD OPTARG OPTIND PIPESTATUS PPID PWD RANDOM REPLY SECONDS SHELLOPTS SRANDOM UID";

#[derive(Clone, Default, PartialEq)]
pub struct KnownVariables {
    values: HashMap<String, String>,
    /// Whether something has run, or may yet run, that can set any variable at any time.
    gave_up: bool,
    /// Whether this is the shell that the agent started, rather than one that the script starts.
    is_outermost: bool,
}

impl KnownVariables {
    pub fn of_outermost_shell() -> Self {
        Self {
            is_outermost: true,
            ..Self::default()
        }
    }

    /// Whether `$HOME`, `$PWD` and `pwd` are sure to mean what they usually do.
    pub fn are_usual(&self) -> bool {
        self.is_outermost && !self.gave_up
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// With no `value`, the variable is unknown from here on.
    pub fn set(&mut self, name: &str, value: Option<String>) {
        // The first changes how every value is split into words, and the others where paths start.
        if is_among("IFS HOME PWD", name) {
            self.give_up();
        }
        let is_ours = !is_among(MANAGED_BY_BASH, name) && !name.starts_with("BASH");
        match value {
            Some(value) if is_ours && !self.gave_up => self.values.insert(name.to_owned(), value),
            _ => self.values.remove(name),
        };
    }

    pub fn give_up(&mut self) {
        self.values.clear();
        self.gave_up = true;
    }
}

/// Whether setting it changes nothing but the script. Those that the shell and programs heed are
/// in capitals, but for a few.
pub fn is_scripts_own(name: &str) -> bool {
    let is_lower_case = name
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    is_lower_case && !name.ends_with("_proxy") && !name.starts_with("npm_config")
}
