//! Every setting and variable that is read anywhere, so that `throughline config` can tell which are in force.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::settings::{Layer, Scope};
use super::skills::Shown;

/// Who may set a key.
#[derive(Clone, Copy, PartialEq)]
enum Setter {
    Anyone,
    /// A repository's files count only once its folder is trusted.
    Trusted,
    Managed,
}

type Check = fn(&Layer, &str) -> Result<()>;

fn is<T: DeserializeOwned>(layer: &Layer, key: &str) -> Result<()> {
    layer.get::<T>(key).map(drop)
}

/// A key stands for everything under it too.
const KEYS: &[(&str, Setter, Check)] = &[
    ("allowManagedHooksOnly", Setter::Managed, is::<bool>),
    (
        "allowManagedPermissionRulesOnly",
        Setter::Managed,
        is::<bool>,
    ),
    ("autoCompactEnabled", Setter::Anyone, is::<bool>),
    ("autoCompactWindow", Setter::Anyone, is::<Value>),
    ("autoMemoryDirectory", Setter::Trusted, is::<String>),
    ("autoMemoryEnabled", Setter::Anyone, is::<bool>),
    ("cacheHitRateWarning", Setter::Anyone, is::<f64>),
    ("claudeMdExcludes", Setter::Anyone, is::<Vec<String>>),
    ("contextPolicy", Setter::Anyone, is::<String>),
    ("disableAllHooks", Setter::Trusted, is::<bool>),
    ("disabledMcpjsonServers", Setter::Anyone, is::<Vec<String>>),
    ("effortLevel", Setter::Anyone, is::<String>),
    ("env", Setter::Trusted, is::<Map<String, Value>>),
    ("hooks", Setter::Trusted, is::<Map<String, Value>>),
    ("model", Setter::Anyone, is::<String>),
    (
        "modelAliases",
        Setter::Trusted,
        is::<HashMap<String, String>>,
    ),
    ("modelSettings", Setter::Anyone, is::<Map<String, Value>>),
    ("models", Setter::Trusted, is::<Map<String, Value>>),
    ("outputStyle", Setter::Anyone, is::<String>),
    ("passKeys", Setter::Trusted, is::<Value>),
    (
        "permissions.additionalDirectories",
        Setter::Trusted,
        is::<Vec<String>>,
    ),
    ("permissions.allow", Setter::Trusted, is::<Vec<String>>),
    ("permissions.ask", Setter::Anyone, is::<Vec<String>>),
    ("permissions.defaultMode", Setter::Trusted, is::<String>),
    ("permissions.deny", Setter::Anyone, is::<Vec<String>>),
    (
        "permissions.disableBypassPermissionsMode",
        Setter::Anyone,
        is::<String>,
    ),
    ("sandbox.enabled", Setter::Anyone, is::<bool>),
    (
        "sandbox.filesystem.allowWrite",
        Setter::Trusted,
        is::<Vec<String>>,
    ),
    ("sandbox.network.allowTcp", Setter::Trusted, is::<Value>),
    ("skillListingBudgetFraction", Setter::Anyone, is::<f64>),
    ("skillListingMaxDescChars", Setter::Anyone, is::<usize>),
    (
        "skillOverrides",
        Setter::Anyone,
        is::<HashMap<String, Shown>>,
    ),
];

/// Those that change what the agent does, and not only how it looks.
pub const VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "API_TIMEOUT_MS",
    "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE",
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_MAX_CONTEXT_TOKENS",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_CONFIG_DIR",
    "DISABLE_AUTO_COMPACT",
    "DISABLE_COMPACT",
    "OLLAMA_HOST",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "SLASH_COMMAND_TOOL_CHAR_BUDGET",
    "THROUGHLINE_AUTO_COMPACT_WINDOW",
    "THROUGHLINE_HOME",
    "THROUGHLINE_MANAGED_DIR",
];

/// Fails on a key that is misspelt or has a value of the wrong type, even if a higher layer overrides it.
pub(super) fn check(layer: &Layer) -> Result<()> {
    let misplaced = ["deny", "ask", "permission", "disallowedTools"]
        .into_iter()
        .find(|key| !layer.values[key].is_null());
    if let Some(key) = misplaced {
        bail!(
            r#"{}: `{key}` is not read; rules go in "permissions": {{"deny": [...], "ask": [...]}}"#,
            layer.name()
        );
    }
    KEYS.iter()
        .try_for_each(|(key, _, check)| check(layer, key))
}

pub fn defaults() -> [(&'static str, Value); 6] {
    [
        ("autoCompactEnabled", json!(true)),
        ("autoMemoryEnabled", json!(true)),
        ("contextPolicy", json!("economy")),
        ("outputStyle", json!("default")),
        ("permissions.defaultMode", json!("default")),
        ("sandbox.enabled", json!(false)),
    ]
}

/// Why `layer` setting the dotted `key` to `value` has no effect, if it has none.
pub fn why_ignored(key: &str, value: &Value, layer: &Layer) -> Option<&'static str> {
    let covers = |known: &str| {
        key.strip_prefix(known)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let loosens = value == "acceptEdits" || value == "bypassPermissions";
    match KEYS
        .iter()
        .find(|(known, ..)| covers(known))
        .map(|(_, from, _)| from)
    {
        _ if key == "permissions.defaultMode" && value == "plan" => None,
        _ if key == "permissions.defaultMode" && layer.scope == Scope::Project && loosens => {
            Some("a repository cannot choose it")
        }
        _ if key == "sandbox.enabled" && value == false && !layer.trusted => {
            Some("this folder is not trusted")
        }
        None => Some("Throughline does not read it"),
        Some(Setter::Trusted) if !layer.trusted => Some("this folder is not trusted"),
        Some(Setter::Managed) if layer.scope != Scope::Managed => {
            Some("only managed settings may set it")
        }
        Some(_) => None,
    }
}
