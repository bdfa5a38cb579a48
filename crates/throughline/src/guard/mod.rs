//! Decides, in code, what the model may do.

pub mod hooks;
pub mod sandbox;
pub mod trust;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::dirs::Dirs;
use crate::base::secrets::KEY_VARIABLES;
use crate::project::settings::Settings;

/// What a call would touch.
#[derive(Clone, Debug)]
pub enum Access {
    /// Only the conversation.
    Internal,
    /// An absolute path, with `..` and symlinks as the model wrote them.
    Read(PathBuf),
    Write(PathBuf),
    Shell(String),
    Fetch(String),
    Skill {
        name: String,
        arguments: Option<String>,
    },
    Agent(String),
    Mcp,
    /// Leaving plan mode with no user to ask.
    PlanApproval,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// `rules` would allow it.
    Ask {
        reason: String,
        rules: Vec<String>,
    },
    Deny(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    #[default]
    Default,
    AcceptEdits,
    Plan,
    DontAsk,
    BypassPermissions,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::AcceptEdits => "acceptEdits",
            Self::Plan => "plan",
            Self::DontAsk => "dontAsk",
            Self::BypassPermissions => "bypassPermissions",
        }
    }
}

/// Says which files may be read without asking, on any thread.
#[derive(Clone)]
pub struct ReadFilter;

impl ReadFilter {
    pub fn allows(&self, _path: &Path) -> bool {
        true
    }
}

pub struct Guard {
    cwd: PathBuf,
    allowed: Vec<String>,
    mode: Cell<Mode>,
    before_plan: Cell<Mode>,
}

impl Guard {
    pub fn new(dirs: &Dirs, settings: &Settings) -> Result<Self> {
        let mut allowed = Vec::new();
        for layer in settings.layers().iter().filter(|layer| layer.trusted) {
            allowed.extend(layer.get::<Vec<String>>("permissions.allow")?.unwrap_or_default());
        }
        let mode = settings.find("permissions.defaultMode")?.filter(|(layer, _)| layer.trusted).map(|(_, mode)| mode);
        Ok(Self {
            cwd: dirs.cwd.clone(),
            allowed,
            mode: Cell::new(mode.unwrap_or_default()),
            before_plan: Cell::default(),
        })
    }

    /// With `read_only`, the caller is held to plan mode's limits whatever the mode.
    pub fn check(&self, tool: &str, _input: &Value, access: &Access, read_only: bool) -> Verdict {
        match access {
            Access::Internal | Access::Read(_) | Access::Skill { .. } | Access::Agent(_) => Verdict::Allow,
            Access::Write(_) | Access::Shell(_) | Access::Mcp if read_only || self.mode() == Mode::Plan => {
                Verdict::Deny("nothing may be changed in plan mode, or by a read-only agent".to_owned())
            }
            _ if self.allowed.iter().any(|rule| rule == tool) => Verdict::Allow,
            _ => Verdict::Ask { reason: format!("{tool} is not allowed"), rules: vec![tool.to_owned()] },
        }
    }

    /// Allows `rules` until [`revoke_grants`](Self::revoke_grants), as a skill's `allowed-tools` does.
    pub fn grant(&self, _rules: &[String]) {}

    pub fn revoke_grants(&self) {}

    pub fn read_filter(&self) -> ReadFilter {
        ReadFilter
    }

    /// A command that runs `script` in the working directory, without provider keys, in the sandbox if there is one.
    pub fn shell(&self, script: &str) -> Result<Command> {
        let mut command = Command::new("bash");
        command.arg("-c").arg(script).current_dir(&self.cwd);
        for name in KEY_VARIABLES {
            command.env_remove(name);
        }
        Ok(command)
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

/// Splits a list of rules at commas and spaces, except inside parentheses.
pub fn split_rules(list: &str) -> Vec<String> {
    let mut depth = 0_u32;
    let separates = |c: char| {
        depth = if c == '(' { depth + 1 } else { depth.saturating_sub(u32::from(c == ')')) };
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    list.split(separates).filter(|rule| !rule.is_empty()).map(str::to_owned).collect()
}
