//! Which of the files on disk a launch takes its configuration from. What an administrator manages
//! and what the command line gives always count.

use super::settings::SettingsScope;

#[derive(Clone, Debug, Default)]
pub struct ConfigSources {
    /// What `--setting-sources` names. `None` stands for all.
    pub only: Option<Vec<SettingsScope>>,
    /// `--bare`: settings count, but nothing is looked for besides.
    pub is_bare: bool,
    /// `--strict-mcp-config`: no MCP server is looked for.
    pub is_strict_about_servers: bool,
}

impl ConfigSources {
    pub fn has_settings(&self, scope: SettingsScope) -> bool {
        is_given(scope) || self.only.as_ref().is_none_or(|only| only.contains(&scope))
    }

    /// Whether the instructions, rules, skills, agents and plugins of `scope` are loaded.
    pub fn has_files(&self, scope: SettingsScope) -> bool {
        is_given(scope) || (self.has_settings(scope) && !self.is_bare)
    }

    pub fn has_servers(&self, scope: SettingsScope) -> bool {
        self.has_files(scope) && !self.is_strict_about_servers
    }
}

fn is_given(scope: SettingsScope) -> bool {
    matches!(scope, SettingsScope::Flags | SettingsScope::Managed)
}
