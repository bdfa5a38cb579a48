//! Commands that the user has set to run at given moments, with Claude Code's input, exit codes and output.

mod config;
mod process;
mod reply;

use std::cell::RefCell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
pub use config::Hook;
use futures_util::future::join_all;
pub use reply::Reply;
use serde_json::Value;

use super::environment::Environment;
use crate::base::dirs::Dirs;
use crate::base::secrets::Secrets;
use crate::project::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PreCompact,
    PostCompact,
    Stop,
    SubagentStop,
    SessionEnd,
}

impl Event {
    const ALL: [Self; 9] = [
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PostToolUse,
        Self::PreCompact,
        Self::PostCompact,
        Self::Stop,
        Self::SubagentStop,
        Self::SessionEnd,
    ];
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

pub struct Hooks {
    hooks: Vec<Hook>,
    cwd: PathBuf,
    root: PathBuf,
    environment: Environment,
    /// Why a hook has stopped all work, until the main agent has heeded it.
    pub halt: RefCell<Option<String>>,
    /// What will not run, and why.
    pub warnings: Vec<String>,
}

impl Hooks {
    pub fn new(dirs: &Dirs, settings: &Settings) -> Result<Self> {
        let mut warnings = Vec::new();
        Ok(Self {
            hooks: config::load(dirs, settings, &mut warnings)?,
            cwd: dirs.cwd.clone(),
            root: dirs.root.clone(),
            environment: Environment::new(settings)?,
            halt: RefCell::default(),
            warnings,
        })
    }

    pub fn matching(&self, event: Event, subject: &str) -> Vec<&Hook> {
        self.hooks
            .iter()
            .filter(|hook| hook.event == event && hook.matches(subject))
            .collect()
    }

    /// Runs `hooks` together, identical ones once. SessionStart hooks may add exports to `env_file`.
    pub async fn run(
        &self,
        hooks: &[&Hook],
        input: &Value,
        env_file: &Path,
        secrets: &Secrets,
    ) -> Vec<Reply> {
        let input = format!("{}\n", secrets.scrub(&input.to_string()));
        let is_first = |at: &usize| {
            !hooks[..*at]
                .iter()
                .any(|h| (&h.command, &h.args) == (&hooks[*at].command, &hooks[*at].args))
        };
        let runs = (0..hooks.len()).filter(is_first).map(async |at| {
            let (hook, input) = (hooks[at], input.clone());
            let (command, limit) = (self.command(hook, env_file), hook.timeout);
            let run = async move { process::run(command, &input, limit).await };
            if hook.in_background {
                tokio::task::spawn_local(run);
                return None;
            }
            Some(Reply::new(hook, run.await, secrets))
        });
        let replies: Vec<_> = join_all(runs).await.into_iter().flatten().collect();
        if let Some(reason) = replies.iter().find_map(|reply| reply.halt.as_ref()) {
            self.halt
                .replace(Some(format!("a hook stopped the work: {reason}")));
        }
        replies
    }

    fn command(&self, hook: &Hook, env_file: &Path) -> Command {
        // Claude Code's project directory is the one whose `.claude` holds the settings.
        let project = if self.cwd.join(".claude").is_dir() || !self.root.join(".claude").is_dir() {
            &self.cwd
        } else {
            &self.root
        };
        let expand = |text: &str| text.replace("${CLAUDE_PROJECT_DIR}", &project.to_string_lossy());
        let mut command = Command::new(if hook.args.is_some() {
            expand(&hook.command)
        } else {
            "sh".to_owned()
        });
        match &hook.args {
            Some(args) => command.args(args.iter().map(|argument| expand(argument))),
            None => command.args(["-c", &hook.command]),
        };
        self.environment.apply(&mut command);
        command
            .current_dir(&self.cwd)
            .env("CLAUDE_PROJECT_DIR", project);
        command.envs((hook.event == Event::SessionStart).then_some(("CLAUDE_ENV_FILE", env_file)));
        command
    }
}
