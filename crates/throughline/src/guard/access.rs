//! What a call would touch, and the verdict on that.

use std::path::PathBuf;

use reqwest::Url;
use serde_json::Value;

use super::policy::{Located, Policy, Use};
use super::rule::{self, Rule};
use super::{Mode, READ_ONLY, Verdict, commands};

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

impl Access {
    pub(super) fn verdict(
        &self,
        tool: &str,
        input: &Value,
        policy: &Policy,
        mode: Mode,
        read_only: bool,
    ) -> Verdict {
        let read_only = read_only || mode == Mode::Plan;
        let names = |rule: &Rule| self.is_named_by(rule, tool, input);
        let unless_allowed = |reason: String, rule: String| match mode == Mode::BypassPermissions
            || policy.allows(names)
        {
            true => Verdict::Allow,
            false => Verdict::ask(reason, rule),
        };
        let verdict = match self {
            Self::Internal | Self::Skill { .. } | Self::Agent(_) => Verdict::Allow,
            Self::Write(_) | Self::Mcp if read_only => Verdict::Deny(READ_ONLY.to_owned()),
            Self::Read(path) if policy.allows(names) => {
                policy.restrict(&Located::new(path), Use::Read)
            }
            Self::Read(path) => policy.read(&Located::new(path), mode),
            Self::Write(path) => policy.write(tool, &Located::new(path), mode),
            Self::Shell(script) => commands::check(policy, script, mode, read_only),
            Self::Fetch(url) => match Url::parse(url.trim()).as_ref().map(rule::host_name) {
                Ok("") | Err(_) => {
                    Verdict::Deny(format!("{url:?} is not a full http or https URL"))
                }
                Ok(host) => unless_allowed(
                    format!("fetching from {host} needs permission"),
                    format!("{tool}(domain:{host})"),
                ),
            },
            Self::Mcp | Self::PlanApproval => {
                unless_allowed(format!("{tool} needs permission"), tool.to_owned())
            }
        };
        let restricted = policy
            .restriction(names)
            .map(|rule| Verdict::by(rule, &format!("this use of {tool}")));
        restricted.unwrap_or(Verdict::Allow).and(verdict)
    }

    /// Whether `rule` singles out this call. Files and commands have more to them, and are left to their own checks.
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
