//! The `hooks` setting, in Claude Code's shape.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::dirs::Dirs;
use crate::guard::environment::Environment;
use crate::guard::{Condition, managed_switch};
use crate::project::settings::{Settings, SettingsScope};

/// When a hook runs. Claude Code calls these events, and they have its names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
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

impl Moment {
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

    fn named(name: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|moment| moment.to_string().eq_ignore_ascii_case(name))
    }

    /// Whether output that is not JSON goes to the model.
    pub fn takes_prose(self) -> bool {
        matches!(self, Self::SessionStart | Self::UserPromptSubmit)
    }

    pub fn can_add_context(self) -> bool {
        !matches!(self, Self::PreCompact | Self::PostCompact)
    }

    pub fn can_block(self) -> bool {
        !matches!(
            self,
            Self::SessionStart | Self::PostCompact | Self::SessionEnd
        )
    }

    /// Whether it is about a tool, source, trigger or kind of agent that a matcher could name.
    fn has_subject(self) -> bool {
        !matches!(self, Self::UserPromptSubmit | Self::Stop)
    }

    /// Claude Code's default timeouts, which are short where the user is kept waiting.
    fn default_timeout_seconds(self) -> f64 {
        match self {
            Self::UserPromptSubmit => 30.0,
            Self::SessionEnd => 1.5,
            _ => 600.0,
        }
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The hooks that may run in this launch.
pub struct HookConfig {
    hooks: Vec<Hook>,
    pub(super) dirs: Dirs,
    environment: Environment,
    /// What will not run, and why.
    pub warnings: Vec<String>,
}

pub struct Hook {
    pub moment: Moment,
    matcher: Matcher,
    /// It runs only for the calls that meet this.
    pub condition: Option<Condition>,
    pub command: String,
    /// With these, `command` is a program and no shell is involved.
    args: Option<Vec<String>>,
    pub timeout: Duration,
    pub in_background: bool,
    pub blocks_on_failure: bool,
}

enum Matcher {
    All,
    Names(Vec<String>),
    Pattern(Regex),
}

#[derive(Deserialize)]
#[serde(expecting = r#"an object such as {"matcher": "Bash", "hooks": [...]}"#)]
struct GroupSetting {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HookSetting {
    command: String,
    args: Option<Vec<String>>,
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async", default)]
    in_background: bool,
    on_failure: Option<String>,
}

impl HookConfig {
    /// A malformed hook is an error, since it may be there to stop something.
    pub fn load(dirs: &Dirs, settings: &Settings) -> Result<Rc<Self>> {
        let mut config = Self {
            hooks: Vec::new(),
            dirs: dirs.clone(),
            environment: Environment::new(settings)?,
            warnings: Vec::new(),
        };
        let mut unsupported = BTreeSet::new();
        for layer in settings.trusted_layers() {
            if !may_have_hooks(layer.scope, settings)? {
                continue;
            }
            let moments: Map<String, Value> = layer.get("hooks")?.unwrap_or_default();
            for (name, groups) in moments {
                config
                    .add(&name, groups, &mut unsupported)
                    .with_context(|| format!("{}: the {name} hooks are not valid", layer.name()))?;
            }
        }
        if !unsupported.is_empty() {
            config.warnings.push(format!(
                "some hooks will not run, as these are not supported: {}",
                Vec::from_iter(unsupported).join(", ")
            ));
        }
        Ok(Rc::new(config))
    }

    /// Adds the hooks that one settings file has for the moment called `name`.
    fn add(&mut self, name: &str, groups: Value, unsupported: &mut BTreeSet<String>) -> Result<()> {
        let Some(moment) = Moment::named(name) else {
            unsupported.insert(format!("the event {name}"));
            return Ok(());
        };
        for group in Vec::<GroupSetting>::deserialize(groups)? {
            let matcher = group.matcher.unwrap_or_default();
            for entry in group.hooks {
                let kind = entry["type"].as_str().unwrap_or("command");
                if kind == "command" {
                    let setting = HookSetting::deserialize(entry)?;
                    let hook = Hook::new(moment, &matcher, setting, &self.dirs)?;
                    self.hooks.push(hook);
                } else {
                    unsupported.insert(format!("the type {kind}"));
                }
            }
        }
        Ok(())
    }

    /// `subject` is the tool, source, trigger or kind of agent that the moment is about.
    pub(super) fn matching(&self, moment: Moment, subject: &str) -> Vec<&Hook> {
        self.hooks
            .iter()
            .filter(|hook| hook.moment == moment && hook.matcher.matches(subject))
            .collect()
    }

    /// The process to start for `hook`. A SessionStart hook may add exports to `env_file`.
    pub(super) fn command(&self, hook: &Hook, env_file: &Path) -> Command {
        let project = self.project_dir();
        let mut command;
        if let Some(args) = &hook.args {
            // There is no shell to expand the variable.
            let expand =
                |text: &String| text.replace("${CLAUDE_PROJECT_DIR}", &project.to_string_lossy());
            command = Command::new(expand(&hook.command));
            command.args(args.iter().map(expand));
        } else {
            command = Command::new("sh");
            command.args(["-c", &hook.command]);
        }
        self.environment.apply(&mut command);
        command.current_dir(&self.dirs.cwd);
        command.env("CLAUDE_PROJECT_DIR", project);
        if hook.moment == Moment::SessionStart {
            command.env("CLAUDE_ENV_FILE", env_file);
        }
        command
    }

    /// Claude Code's project directory is the one whose `.claude` holds the settings.
    fn project_dir(&self) -> &Path {
        let Dirs { cwd, root, .. } = &self.dirs;
        if root.join(".claude").is_dir() && !cwd.join(".claude").is_dir() {
            root
        } else {
            cwd
        }
    }
}

/// Whether the hooks in the settings of `scope` run. Only an administrator can disable their own.
fn may_have_hooks(scope: SettingsScope, settings: &Settings) -> Result<bool> {
    let mut disabled_by = None;
    for layer in settings.trusted_layers() {
        if let Some(is_disabled) = layer.get::<bool>("disableAllHooks")? {
            disabled_by = is_disabled.then_some(layer.scope);
        }
    }
    if scope == SettingsScope::Managed {
        return Ok(disabled_by != Some(SettingsScope::Managed));
    }
    Ok(disabled_by.is_none() && !managed_switch(settings, "allowManagedHooksOnly")?)
}

impl Hook {
    fn new(moment: Moment, matcher: &str, setting: HookSetting, dirs: &Dirs) -> Result<Self> {
        let seconds = setting.timeout.unwrap_or(moment.default_timeout_seconds());
        ensure!(seconds > 0.0, "`timeout` is a number of seconds above zero");
        let blocks_on_failure = match setting.on_failure.as_deref() {
            None | Some("continue") => false,
            Some("block") => true,
            Some(other) => bail!("`onFailure` is continue or block, not {other}"),
        };
        let matcher = if moment.has_subject() {
            Matcher::parse(matcher.trim())?
        } else {
            Matcher::All
        };
        let condition = match &setting.condition {
            Some(rule) => Some(Condition::parse(rule, dirs).context("`if`")?),
            None => None,
        };
        Ok(Self {
            moment,
            matcher,
            condition,
            command: setting.command,
            args: setting.args,
            timeout: Duration::try_from_secs_f64(seconds).context("`timeout`")?,
            in_background: setting.in_background,
            blocks_on_failure,
        })
    }

    pub fn runs_same_as(&self, other: &Self) -> bool {
        self.command == other.command && self.args == other.args
    }
}

impl Matcher {
    fn parse(text: &str) -> Result<Self> {
        if text.is_empty() || text == "*" {
            return Ok(Self::All);
        }
        let is_list = text
            .chars()
            .all(|c| c.is_alphanumeric() || "_- ,|".contains(c));
        if !is_list {
            let pattern = Regex::new(text).context("the matcher is not a regular expression")?;
            return Ok(Self::Pattern(pattern));
        }
        let names = text.split([',', '|']).map(|name| match name.trim() {
            // This is the Agent tool's earlier name in Claude Code.
            "Task" => "Agent".to_owned(),
            name => name.to_owned(),
        });
        Ok(Self::Names(names.collect()))
    }

    fn matches(&self, subject: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|name| name.eq_ignore_ascii_case(subject)),
            Self::Pattern(pattern) => pattern.is_match(subject),
        }
    }
}
