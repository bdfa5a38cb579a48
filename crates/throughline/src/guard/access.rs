//! What a call would touch, and the verdict on that.

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Url;
use serde_json::Value;

use super::permissions::Permissions;
use super::rule::{self, Rule};
use super::rulebook::{FileUse, Located};
use super::shell::{self, ParsedScript};
use super::{Mode, READ_ONLY, Verdict, commands};
use crate::base::dirs::Dirs;

#[derive(Clone, Debug)]
pub enum Access {
    /// Only the conversation.
    Internal,
    /// An absolute path, with `..` and symlinks as the model wrote them.
    Read(PathBuf),
    Write(PathBuf),
    /// A script, and the directory that it starts in.
    Shell {
        script: String,
        dir: PathBuf,
    },
    Fetch(String),
    WebSearch,
    Skill {
        name: String,
        arguments: Option<String>,
    },
    Agent(String),
    Mcp,
    /// Leaving plan mode with no user to ask.
    PlanApproval,
}

/// A call that is ready to be judged: if it is a shell command, that has been parsed.
pub(super) struct Attempt<'a> {
    pub tool: &'a str,
    input: &'a Value,
    access: &'a Access,
    pub script: Option<Arc<ParsedScript>>,
}

impl<'a> Attempt<'a> {
    pub async fn new(tool: &'a str, input: &'a Value, access: &'a Access, dirs: &Dirs) -> Self {
        let script = match access {
            Access::Shell { script, dir } => {
                Some(Arc::new(shell::parse(script, dir, &dirs.home).await))
            }
            _ => None,
        };
        Self {
            tool,
            input,
            access,
            script,
        }
    }

    pub async fn verdict(&self, permissions: Permissions, read_only: bool) -> Verdict {
        let read_only = read_only || permissions.mode == Mode::Plan;
        let on_call = self
            .access
            .verdict(self.tool, self.input, &permissions, read_only);
        let Some(script) = self.script.clone() else {
            return on_call;
        };
        // Judging a command may mean walking a whole tree, and this thread has to hear the user.
        let judge = move || commands::check(&permissions, &script, read_only);
        match tokio::task::spawn_blocking(judge).await {
            Ok(on_script) => on_call.and(on_script),
            Err(error) => Verdict::Deny(format!("this command could not be checked: {error}")),
        }
    }
}

impl Access {
    /// The verdict on all but the inside of a shell command, which [`Attempt`] adds.
    pub(super) fn verdict(
        &self,
        tool: &str,
        input: &Value,
        permissions: &Permissions,
        read_only: bool,
    ) -> Verdict {
        let rulebook = &permissions.rulebook;
        let names_call = |rule: &Rule| self.is_named_by(rule, tool, input);
        let is_allowed =
            permissions.mode == Mode::BypassPermissions || permissions.allows(names_call);
        let verdict = match self {
            Self::Internal | Self::Skill { .. } | Self::Agent(_) | Self::Shell { .. } => {
                Verdict::Allow
            }
            Self::Write(_) | Self::Mcp if read_only => Verdict::Deny(READ_ONLY.to_owned()),
            Self::Read(path) if is_allowed => rulebook.restrict(&Located::new(path), FileUse::Read),
            Self::Read(path) => permissions.read(&Located::new(path)),
            Self::Write(path) => permissions.write(tool, &Located::new(path)),
            Self::Fetch(url) => match Url::parse(url.trim()).as_ref().map(rule::host_name) {
                Ok("") | Err(_) => {
                    Verdict::Deny(format!("{url:?} is not a full http or https URL"))
                }
                Ok(_) if is_allowed => Verdict::Allow,
                Ok(host) => Verdict::ask(
                    format!("fetching from {host} needs permission"),
                    format!("{tool}(domain:{host})"),
                ),
            },
            Self::Mcp | Self::WebSearch | Self::PlanApproval if is_allowed => Verdict::Allow,
            Self::Mcp | Self::WebSearch | Self::PlanApproval => {
                Verdict::ask(format!("{tool} needs permission"), tool)
            }
        };
        match rulebook.restriction(names_call) {
            Some(rule) => Verdict::by(rule, &format!("this use of {tool}")).and(verdict),
            None => verdict,
        }
    }

    /// Whether `rule` singles out this call. Files and commands have more to them, and are left to
    /// their own checks.
    fn is_named_by(&self, rule: &Rule, tool: &str, input: &Value) -> bool {
        let by_subject = match self {
            Self::Fetch(url) => Url::parse(url.trim()).is_ok_and(|url| rule.matches_url(&url)),
            Self::Agent(kind) => rule.matches_agent(kind),
            Self::Skill { name, arguments } => {
                let name = name.trim().trim_start_matches('/');
                let line = format!("{name} {}", arguments.as_deref().unwrap_or_default());
                [name, &name.to_lowercase(), &line]
                    .iter()
                    .any(|line| rule.matches_line("Skill", line))
            }
            _ => false,
        };
        by_subject || rule.covers(tool) || rule.matches_input(tool, input)
    }
}
