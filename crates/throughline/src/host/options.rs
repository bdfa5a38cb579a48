//! How a launch was asked to run.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};
use throughline_context::{Dollars, Tokens};

use crate::base::client::{Buffers, Callbacks};
use crate::base::dirs::Dirs;
use crate::project::ConfigSources;
use crate::project::settings::Settings;
use crate::tools::structured::OutputSchema;
use crate::transport::Script;

pub const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

/// What the command line, or a program that embeds the agent, has chosen.
#[derive(Clone, Default)]
pub struct Options {
    pub model: Option<String>,
    /// Models to use, in order, while that one is overloaded or not served.
    pub fallback_models: Vec<String>,
    pub effort: Option<String>,
    pub context_window: Option<Tokens>,
    pub context_policy: Option<String>,
    pub autocompact: Option<String>,
    pub append_system_prompt: Option<String>,
    /// Takes the place of the built-in system prompt.
    pub system_prompt: Option<String>,
    /// The only built-in tools to offer, if there is such a list.
    pub built_in_tools: Option<Vec<String>>,
    pub output_schema: Option<OutputSchema>,
    /// More agents by name, as `--agents` defines them.
    pub agents: Map<String, Value>,
    /// The agent that the main agent is to work as.
    pub agent: Option<String>,

    /// The id for the conversation that is started, or that a fork makes.
    pub session_id: Option<uuid::Uuid>,
    pub title: Option<String>,
    pub keeps_no_transcript: bool,

    pub permission_mode: Option<String>,
    pub allow_rules: Vec<String>,
    pub deny_rules: Vec<String>,
    pub additional_dirs: Vec<String>,
    pub sandbox: bool,
    /// Whether `--trust` was given.
    pub trust: bool,

    /// More settings, as JSON text or the name of a file.
    pub extra_settings: Option<String>,
    pub mcp_config: Vec<PathBuf>,
    pub disable_hooks: bool,
    pub sources: ConfigSources,

    /// The value of `--permission-prompt-tool`. With it, the front end answers questions about calls
    /// even though no person is there.
    pub approver: Option<String>,
    /// The program that drives the session, if it can run hooks and servers.
    pub callbacks: Option<Rc<dyn Callbacks>>,
    /// Its hooks, in the shape of the `hooks` setting.
    pub callback_hooks: Map<String, Value>,
    pub buffers: Option<Rc<dyn Buffers>>,

    /// Whether a person is at a terminal. Commands that only look are then answered in mid-turn, a
    /// command that reaches its time limit goes on in the background, and the end of a background
    /// task starts a turn.
    pub interactive: bool,

    pub max_turns: Option<u64>,
    pub max_budget: Option<Dollars>,
    pub strict_cache: bool,
    /// Answers in place of any provider.
    pub script: Option<Script>,
}

impl Options {
    /// The settings in force in `dirs`, with these options as their highest layer but for policy.
    pub fn load_settings(&self, dirs: &Dirs, trusted: bool) -> Result<Settings> {
        let extra = self.extra_settings.as_deref();
        Settings::load_from(
            self.sources.clone(),
            dirs,
            self.as_settings(),
            extra,
            trusted,
        )
    }

    /// The options that have a setting, in the shape of a settings file.
    pub fn as_settings(&self) -> Value {
        let mut settings = json!({
            "model": self.model,
            "effortLevel": self.effort,
            "contextPolicy": self.context_policy,
            "disableAllHooks": self.disable_hooks.then_some(true),
            "sandbox": {"enabled": self.sandbox.then_some(true)},
            "permissions": {
                "allow": self.allow_rules,
                "deny": self.deny_rules,
                "additionalDirectories": self.additional_dirs,
                "defaultMode": self.permission_mode,
            },
        });
        remove_unset(&mut settings);
        settings
    }
}

/// Removes what was not given, so that it hides no setting of a lower layer.
fn remove_unset(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    for field in fields.values_mut() {
        remove_unset(field);
    }
    fields.retain(|_, field| match field {
        Value::Object(fields) => !fields.is_empty(),
        Value::Array(items) => !items.is_empty(),
        other => !other.is_null(),
    });
}

/// Reads a window size such as `32768`, `200k` or `1M`.
pub fn parse_window(text: &str) -> Result<Tokens> {
    let plain = text.trim().to_ascii_lowercase().replace([',', '_'], "");
    let (digits, unit) = match plain.as_bytes().last() {
        Some(b'k') => (&plain[..plain.len() - 1], 1_000),
        Some(b'm') => (&plain[..plain.len() - 1], 1_000_000),
        _ => (plain.as_str(), 1),
    };
    let tokens = digits
        .parse::<u64>()
        .ok()
        .and_then(|count| count.checked_mul(unit))
        .filter(|tokens| (2_000..=100_000_000).contains(tokens));
    tokens.map(Tokens).with_context(|| {
        format!("`{text}` is not a window: give 2000 tokens or more, as in 32768, 200k or 1M")
    })
}

/// Reads one of [`EFFORTS`], in any letter case.
pub fn parse_effort(level: &str) -> Result<String> {
    let level = level.trim().to_ascii_lowercase();
    ensure!(
        EFFORTS.contains(&level.as_str()),
        "`{level}` is not an effort level; there are {}",
        EFFORTS.join(", ")
    );
    Ok(level)
}
