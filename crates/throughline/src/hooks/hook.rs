//! One hook: when it runs, and what it does.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::Url;
use serde::Deserialize;
use serde_json::Value;

use super::moment::Moment;
use crate::base::dirs::Dirs;
use crate::guard::Condition;

/// Claude Code's default for a hook that asks a model.
const PROMPT_TIMEOUT_SECONDS: f64 = 30.0;

pub struct Hook {
    pub moment: Moment,
    pub matcher: Matcher,
    /// It runs only for the calls that meet this.
    pub condition: Option<Condition>,
    pub kind: HookKind,
    pub timeout: Duration,
    pub in_background: bool,
    pub blocks_on_failure: bool,
    /// Whether a skill's hook is removed once it has run.
    pub once: bool,
    /// The directory above the working one whose settings it is from. It runs there, since it
    /// names its scripts from there.
    pub home: Option<PathBuf>,
    /// The fields that were given and have no effect.
    pub ignored_fields: Vec<String>,
}

/// What a hook does. Each kind answers as a command does: with an exit code and text or JSON.
#[derive(PartialEq)]
pub enum HookKind {
    Command(CommandHook),
    Http(HttpHook),
    Prompt(PromptHook),
    /// A function in the program that drives the agent, by its id.
    Callback(String),
}

#[derive(Deserialize, PartialEq)]
pub struct CommandHook {
    pub command: String,
    /// With these, `command` is a program and no shell is involved.
    pub args: Option<Vec<String>>,
    pub shell: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct HttpHook {
    pub url: String,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The only variables that are filled into the headers.
    #[serde(default)]
    pub allowed_env_vars: Vec<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct PromptHook {
    pub prompt: String,
    pub model: Option<String>,
    /// Whether the turn goes on after it has objected to a call.
    #[serde(default)]
    pub continue_on_block: bool,
}

/// The fields that every kind has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommonFields {
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
    #[serde(rename = "async", default)]
    in_background: bool,
    #[serde(default)]
    async_rewake: bool,
    #[serde(default)]
    once: bool,
    on_failure: Option<String>,
}

const COMMON_FIELDS: [&str; 7] = [
    "type",
    "timeout",
    "if",
    "async",
    "asyncRewake",
    "once",
    "onFailure",
];

impl HookKind {
    /// `None` if the entry's type is not one that is supported.
    pub fn parse(entry: &Value) -> Result<Option<Self>> {
        let kind = match entry["type"].as_str().unwrap_or("command") {
            "command" => Self::Command(CommandHook::deserialize(entry)?),
            "http" => {
                let hook = HttpHook::deserialize(entry)?;
                let is_http =
                    Url::parse(&hook.url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
                ensure!(is_http, "`url` is not an http or https URL");
                Self::Http(hook)
            }
            "prompt" => Self::Prompt(PromptHook::deserialize(entry)?),
            "callback" => Self::Callback(String::deserialize(&entry["id"]).context("`id`")?),
            _ => return Ok(None),
        };
        Ok(Some(kind))
    }

    /// What tells the hook from others, for the user and the transcript.
    pub fn name(&self) -> &str {
        match self {
            Self::Command(hook) => &hook.command,
            // The query may hold a token.
            Self::Http(hook) => hook.url.split('?').next().unwrap_or_default(),
            Self::Prompt(hook) => &hook.prompt,
            Self::Callback(id) => id,
        }
    }

    fn fields(&self) -> &'static [&'static str] {
        match self {
            Self::Callback(_) => &["id"],
            Self::Command(_) => &["command", "args", "shell"],
            Self::Http(_) => &["url", "headers", "allowedEnvVars"],
            Self::Prompt(_) => &["prompt", "model", "continueOnBlock"],
        }
    }
}

impl Hook {
    pub fn new(
        moment: Moment,
        matcher: &str,
        kind: HookKind,
        entry: &Value,
        dirs: &Dirs,
    ) -> Result<Self> {
        let common = CommonFields::deserialize(entry)?;
        let default_seconds = match kind {
            HookKind::Prompt(_) => PROMPT_TIMEOUT_SECONDS,
            _ => moment.default_timeout_seconds(),
        };
        let seconds = common.timeout.unwrap_or(default_seconds);
        ensure!(seconds > 0.0, "`timeout` is a number of seconds above zero");
        let blocks_on_failure = match common.on_failure.as_deref() {
            None | Some("continue") => false,
            Some("block") => true,
            Some(other) => bail!("`onFailure` is continue or block, not {other}"),
        };
        let matcher = if moment.has_subject() {
            Matcher::parse(matcher.trim())?
        } else {
            Matcher::All
        };
        let condition = match &common.condition {
            Some(rule) => Some(Condition::parse(rule, dirs).context("`if`")?),
            None => None,
        };

        let mut ignored_fields = Vec::new();
        for name in entry
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.keys())
        {
            let is_read = COMMON_FIELDS
                .iter()
                .chain(kind.fields())
                .any(|known| known == name);
            if !is_read || (name == "if" && !moment.is_about_a_call()) {
                ignored_fields.push(name.clone());
            }
        }
        Ok(Self {
            moment,
            matcher,
            condition,
            kind,
            timeout: Duration::try_from_secs_f64(seconds).context("`timeout`")?,
            in_background: common.in_background || common.async_rewake,
            blocks_on_failure,
            once: common.once,
            home: None,
            ignored_fields,
        })
    }

    pub fn runs_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.home == other.home
    }

    /// The script that a command starts with, or hands to an interpreter, if it is named by a path
    /// and is not there to run. A command line that is any harder to read is left alone.
    pub fn missing_script(&self, cwd: &Path, project: &Path) -> Option<PathBuf> {
        let HookKind::Command(hook) = &self.kind else {
            return None;
        };
        let words = match &hook.args {
            Some(args) => [vec![hook.command.clone()], args.clone()].concat(),
            None => shell_words::split(&hook.command).ok()?,
        };
        // A script that is handed to an interpreter only has to be readable.
        let is_interpreted = matches!(
            words.first()?.as_str(),
            "sh" | "bash" | "zsh" | "python" | "python3"
        );
        let program = words.get(usize::from(is_interpreted))?;
        let access = if is_interpreted {
            rustix::fs::Access::READ_OK
        } else {
            rustix::fs::Access::EXEC_OK
        };
        let relative = ["${CLAUDE_PROJECT_DIR}/", "$CLAUDE_PROJECT_DIR/"]
            .iter()
            .find_map(|variable| program.strip_prefix(variable));
        let written = relative.unwrap_or(program);
        let is_plain = written
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-".contains(c));
        if !is_plain || !program.contains('/') {
            return None;
        }
        let path = if relative.is_some() { project } else { cwd }.join(written);
        let can_run = rustix::fs::access(&path, access).is_ok();
        if can_run { None } else { Some(path) }
    }
}

pub enum Matcher {
    All,
    Names(Vec<String>),
    /// In JavaScript's syntax, which is what Claude Code's matchers are written in.
    Pattern(regress::Regex),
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
            // JavaScript has no inline flag for the whole expression, but people write this one.
            let compiled = match text.strip_prefix("(?i)") {
                Some(rest) => regress::Regex::with_flags(rest, "i"),
                None => regress::Regex::new(text),
            };
            let pattern = compiled
                .map_err(|error| anyhow!("the matcher is not a regular expression: {error}"))?;
            return Ok(Self::Pattern(pattern));
        }
        let names = text.split([',', '|']).map(|name| match name.trim() {
            // This is the Agent tool's earlier name in Claude Code.
            "Task" => "Agent".to_owned(),
            name => name.to_owned(),
        });
        Ok(Self::Names(names.collect()))
    }

    pub fn matches(&self, subject: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|name| name.eq_ignore_ascii_case(subject)),
            Self::Pattern(pattern) => pattern.find(subject).is_some(),
        }
    }
}
