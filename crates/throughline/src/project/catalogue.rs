//! Every setting and variable that is read anywhere, and who may set it.
//!
//! It is the one list behind the check of a settings file, the question whether to trust a folder,
//! and `throughline config`.

use std::collections::HashMap;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::config::SkillVisibility;
use super::settings::{SettingsLayer, SettingsScope};

const DEFAULT_MODE: &str = "permissions.defaultMode";
pub const NOT_TRUSTED: &str = "this folder is not trusted";

/// Who may set a key.
#[derive(Clone, Copy, PartialEq)]
enum Setter {
    Anyone,
    /// A repository's files count only once its folder is trusted.
    Trusted {
        /// What to call the key when asking for that trust.
        label: &'static str,
    },
    Managed,
}

/// A dotted key. It stands for everything under it too.
struct Key {
    name: &'static str,
    setter: Setter,
    /// Fails if the layer's value for the key has the wrong type.
    check: fn(&SettingsLayer, &str) -> Result<()>,
}

impl Key {
    const fn open<T: DeserializeOwned>(name: &'static str) -> Self {
        Self::new::<T>(name, Setter::Anyone)
    }

    const fn needing_trust<T: DeserializeOwned>(name: &'static str, label: &'static str) -> Self {
        Self::new::<T>(name, Setter::Trusted { label })
    }

    const fn managed<T: DeserializeOwned>(name: &'static str) -> Self {
        Self::new::<T>(name, Setter::Managed)
    }

    const fn new<T: DeserializeOwned>(name: &'static str, setter: Setter) -> Self {
        Self {
            name,
            setter,
            check: has_type::<T>,
        }
    }

    fn covers(&self, dotted: &str) -> bool {
        match dotted.strip_prefix(self.name) {
            Some(rest) => rest.is_empty() || rest.starts_with('.'),
            None => false,
        }
    }
}

fn has_type<T: DeserializeOwned>(layer: &SettingsLayer, key: &str) -> Result<()> {
    layer.get::<T>(key)?;
    Ok(())
}

type Texts = Vec<String>;
type Object = Map<String, Value>;

const KEYS: &[Key] = &[
    Key::managed::<bool>("allowManagedHooksOnly"),
    Key::managed::<bool>("allowManagedPermissionRulesOnly"),
    Key::needing_trust::<String>("apiKeyHelper", "apiKeyHelper"),
    Key::open::<bool>("autoCompactEnabled"),
    Key::open::<Value>("autoCompactWindow"),
    Key::needing_trust::<String>("autoMemoryDirectory", "autoMemoryDirectory"),
    Key::open::<bool>("autoMemoryEnabled"),
    Key::needing_trust::<String>("awsCredentialExport", "awsCredentialExport"),
    Key::open::<f64>("cacheHitRateWarning"),
    Key::open::<Texts>("claudeMdExcludes"),
    Key::open::<String>("contextPolicy"),
    Key::needing_trust::<bool>("disableAllHooks", "disableAllHooks"),
    Key::open::<Texts>("disabledMcpjsonServers"),
    Key::open::<String>("effortLevel"),
    Key::needing_trust::<Object>("env", "env"),
    Key::needing_trust::<Object>("hooks", "hooks"),
    Key::open::<String>("model"),
    Key::needing_trust::<HashMap<String, String>>("modelAliases", "modelAliases"),
    Key::open::<Object>("modelSettings"),
    Key::needing_trust::<Object>("models", "models"),
    Key::open::<u64>("notifyAfterSeconds"),
    Key::open::<String>("outputStyle"),
    Key::needing_trust::<Value>("passKeys", "passKeys"),
    Key::needing_trust::<Texts>(
        "permissions.additionalDirectories",
        "additional directories",
    ),
    Key::needing_trust::<Texts>("permissions.allow", "allow rules"),
    Key::open::<Texts>("permissions.ask"),
    Key::needing_trust::<String>("permissions.defaultMode", "the default mode"),
    Key::open::<Texts>("permissions.deny"),
    Key::open::<String>("permissions.disableBypassPermissionsMode"),
    Key::open::<String>("preferredNotifChannel"),
    Key::open::<bool>("sandbox.enabled"),
    Key::needing_trust::<Texts>("sandbox.filesystem.allowWrite", "sandbox paths"),
    Key::needing_trust::<Value>("sandbox.network.allowTcp", "sandbox network access"),
    Key::open::<f64>("skillListingBudgetFraction"),
    Key::open::<usize>("skillListingMaxDescChars"),
    Key::open::<HashMap<String, SkillVisibility>>("skillOverrides"),
    Key::needing_trust::<Object>("statusLine", "the status line's command"),
];

/// Those that change what the agent does, and all that it reads of Claude Code's.
pub const VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_DEFAULT_FABLE_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_BASE_URL",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "ANTHROPIC_MODEL",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "API_TIMEOUT_MS",
    "AWS_PROFILE",
    "AWS_REGION",
    "AZURE_OPENAI_ENDPOINT",
    "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE",
    "CLAUDE_CODE_API_KEY_HELPER_TTL_MS",
    "CLAUDE_CODE_AUTO_COMPACT_WINDOW",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE",
    "CLAUDE_CODE_MAX_CONTEXT_TOKENS",
    "CLAUDE_CODE_MAX_RETRIES",
    "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
    "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
    "CLAUDE_CODE_SKIP_MANTLE_AUTH",
    "CLAUDE_CODE_SKIP_VERTEX_AUTH",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CONFIG_DIR",
    "CLOUD_ML_REGION",
    "DISABLE_AUTO_COMPACT",
    "DISABLE_COMPACT",
    "NODE_EXTRA_CA_CERTS",
    "OLLAMA_HOST",
    "OPENAI_API_KEY",
    "OPENAI_BASE_URL",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "SLASH_COMMAND_TOOL_CHAR_BUDGET",
    "SSL_CERT_FILE",
    "THROUGHLINE_AUTO_COMPACT_WINDOW",
    "THROUGHLINE_HOME",
    "THROUGHLINE_MANAGED_DIR",
];

/// How the names of the variables start that configure Claude Code.
const CLAUDE_PREFIXES: [&str; 10] = [
    "ANTHROPIC_",
    "BASH_DEFAULT_",
    "BASH_MAX_",
    "CLAUDE_",
    "DISABLE_PROMPT_CACHING",
    "ENABLE_TOOL_SEARCH",
    "MAX_MCP_",
    "MAX_THINKING_",
    "MCP_TIMEOUT",
    "MCP_TOOL_",
];

/// Whether a variable is one of Claude Code's that Throughline does not read.
pub fn is_unread_variable(name: &str) -> bool {
    CLAUDE_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
        && !VARIABLES.contains(&name)
}

/// Fails on a key that is misspelt or has a value of the wrong type, even if a higher layer
/// overrides it.
pub(super) fn check(layer: &SettingsLayer) -> Result<()> {
    for key in ["deny", "ask", "permission", "disallowedTools"] {
        if !layer.values[key].is_null() {
            bail!(
                r#"{}: `{key}` is not read; rules go in "permissions": {{"deny": [...], "ask": [...]}}"#,
                layer.name()
            );
        }
    }
    for key in KEYS {
        (key.check)(layer, key.name)?;
    }
    Ok(())
}

/// What the layer sets that does nothing until its folder is trusted, in words for the user.
pub fn waiting_for_trust(layer: &SettingsLayer) -> Vec<&'static str> {
    let mut labels = Vec::new();
    for key in KEYS {
        let Setter::Trusted { label } = key.setter else {
            continue;
        };
        let Ok(Some(value)) = layer.get::<Value>(key.name) else {
            continue;
        };
        let changes_nothing = [json!(false), json!([]), json!({})].contains(&value)
            || (key.name == DEFAULT_MODE
                && !(layer.scope == SettingsScope::Local && loosens(&value)));
        if !changes_nothing {
            labels.push(label);
        }
    }
    labels
}

/// Whether a default mode lets more run unasked.
fn loosens(mode: &Value) -> bool {
    mode == "acceptEdits" || mode == "bypassPermissions"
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

/// Each dotted key that `layer` sets, down to the depth at which keys are known, with its value.
pub fn keys_set(layer: &SettingsLayer) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    add_keys(&mut found, "", &layer.values);
    found
}

fn add_keys<'a>(found: &mut Vec<(String, &'a Value)>, prefix: &str, object: &'a Value) {
    for (name, value) in object.as_object().into_iter().flatten() {
        // These are for editors and for people.
        let is_remark = name.starts_with(['$', '/']);
        let is_empty = value.is_null() || [json!([]), json!({})].contains(value);
        if is_remark || is_empty {
            continue;
        }
        let key = format!("{prefix}{name}");
        let as_group = format!("{key}.");
        if KEYS.iter().any(|known| known.name.starts_with(&as_group)) {
            add_keys(found, &as_group, value);
        } else {
            found.push((key, value));
        }
    }
}

/// Why `layer` setting the dotted `key` to `value` has no effect, if it has none.
pub fn why_ignored(key: &str, value: &Value, layer: &SettingsLayer) -> Option<&'static str> {
    if key == DEFAULT_MODE && value == "plan" {
        return None;
    }
    if key == DEFAULT_MODE && layer.scope == SettingsScope::Project && loosens(value) {
        return Some("a repository cannot choose it");
    }
    if key == "sandbox.enabled" && value == false && !layer.trusted {
        return Some(NOT_TRUSTED);
    }
    if key == "enableAllProjectMcpServers" && value == true {
        // A trusted folder's servers all start, which is what this asks for.
        return (!layer.trusted).then_some(NOT_TRUSTED);
    }
    let Some(known) = KEYS.iter().find(|known| known.covers(key)) else {
        return Some("Throughline does not read it");
    };
    match known.setter {
        Setter::Trusted { .. } if !layer.trusted => Some(NOT_TRUSTED),
        Setter::Managed if layer.scope != SettingsScope::Managed => {
            Some("only managed settings may set it")
        }
        _ => None,
    }
}
