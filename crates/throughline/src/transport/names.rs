//! How models are named: by a prefix for the service, and by each service's spelling of an id.

use std::sync::LazyLock;

use regex::Regex;
use throughline_context::Wire;

use super::Vars;
use super::service::{Service, is_on};

/// What the prefix of a model's name stands for.
pub struct Prefix {
    pub name: &'static str,
    pub wire: Wire,
    pub service: Service,
}

#[rustfmt::skip]
static PREFIXES: [Prefix; 9] = [
    Prefix { name: "anthropic", wire: Wire::Anthropic, service: Service::Anthropic },
    Prefix { name: "openai", wire: Wire::Responses, service: Service::OpenAi },
    Prefix { name: "chat", wire: Wire::Chat, service: Service::OpenAi },
    Prefix { name: "ollama", wire: Wire::Chat, service: Service::Ollama },
    Prefix { name: "bedrock", wire: Wire::Anthropic, service: Service::Bedrock },
    Prefix { name: "mantle", wire: Wire::Anthropic, service: Service::Mantle },
    Prefix { name: "vertex", wire: Wire::Anthropic, service: Service::Vertex },
    Prefix { name: "foundry", wire: Wire::Anthropic, service: Service::Foundry },
    Prefix { name: "azure", wire: Wire::Responses, service: Service::Azure },
];

/// Claude Code's switches, each with the prefix of the cloud that it chooses.
const CLOUD_SWITCHES: [(&str, &str); 4] = [
    ("CLAUDE_CODE_USE_BEDROCK", "bedrock"),
    ("CLAUDE_CODE_USE_MANTLE", "mantle"),
    ("CLAUDE_CODE_USE_VERTEX", "vertex"),
    ("CLAUDE_CODE_USE_FOUNDRY", "foundry"),
];

pub fn prefix(name: &str) -> Option<&'static Prefix> {
    PREFIXES.iter().find(|prefix| prefix.name == name)
}

/// The prefixes of the clouds that are switched on.
pub fn clouds(var: Vars) -> Vec<&'static str> {
    let on = CLOUD_SWITCHES
        .iter()
        .filter(|(switch, _)| is_on(var, switch));
    on.map(|(_, prefix)| *prefix).collect()
}

/// `name` without `[1m]`, and whether it had it.
pub fn split_suffix(name: &str) -> (&str, bool) {
    let name = name.trim();
    match name.strip_suffix("[1m]").or(name.strip_suffix("[1M]")) {
        Some(bare) => (bare, true),
        None => (name, false),
    }
}

/// The name and the date of an id such as `claude-opus-4-5-20251101`.
pub fn split_date(id: &str) -> Option<(&str, &str)> {
    let (name, date) = id.rsplit_once('-')?;
    let is_date = date.len() == "20251101".len() && date.bytes().all(|b| b.is_ascii_digit());
    is_date.then_some((name, date))
}

/// `id` without a date or a revision at its end.
fn undated(id: &str) -> &str {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([-@][0-9]{4}-?[0-9]{2}-?[0-9]{2}|@default)?(-v[0-9]+(:[0-9]+)?)?$")
            .expect("the pattern is valid")
    });
    &id[..ENDING.find(id).map_or(id.len(), |ending| ending.start())]
}

/// The maker's own id for a model, from a cloud's or a gateway's: both
/// `us.anthropic.claude-opus-4-6-v1` and `anthropic/claude-opus-4.6` give `claude-opus-4-6`.
pub fn table_id(id: &str) -> String {
    let id = undated(id.rsplit('/').next().unwrap_or(id));
    match id.find("claude-") {
        Some(start) => id[start..].replace('.', "-"),
        None => id.trim_start_matches("openai.").to_owned(),
    }
}
