//! The model table, and what a name given to `--model` means.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use throughline_context::{KnownModels, Model, ThinkingMode, Tokens, Truncation, Wire};

use super::service::Service;

/// What the prefix of a model's name stands for.
struct Prefix {
    name: &'static str,
    wire: Wire,
    service: Service,
}

#[rustfmt::skip]
const PREFIXES: [Prefix; 4] = [
    Prefix { name: "anthropic", wire: Wire::Anthropic, service: Service::Anthropic },
    Prefix { name: "openai", wire: Wire::Responses, service: Service::OpenAi },
    Prefix { name: "chat", wire: Wire::Chat, service: Service::OpenAi },
    Prefix { name: "ollama", wire: Wire::Chat, service: Service::Ollama },
];

/// The window that a `[1m]` suffix asks for.
const MILLION: Tokens = Tokens(1_000_000);

const ALIASES: [(&str, &str); 6] = [
    ("sonnet", "claude-sonnet-5-6"),
    ("opus", "claude-opus-5-6"),
    ("haiku", "claude-haiku-5-5"),
    ("fable", "claude-fable-5-2"),
    ("gpt", "gpt-6.2-sol"),
    ("gpt-small", "gpt-6-luna"),
];

/// A model as chosen: where to send requests, and what the engine should know of it.
#[derive(Clone, Debug)]
pub struct ModelChoice {
    /// The name with its prefix, which resolves to the same choice again.
    pub name: String,
    pub wire: Wire,
    pub service: Service,
    pub thinking: ThinkingMode,
    /// False while the window is a guess: neither the table, the user nor the server has given it.
    pub window_known: bool,
    pub model: Model,
}

impl ModelChoice {
    /// Whether the server might drop the start of a long prompt instead of refusing it.
    pub fn truncation(&self) -> Truncation {
        if self.wire != Wire::Chat {
            Truncation::Never
        } else if self.service == Service::Ollama || !self.window_known {
            Truncation::Possible
        } else {
            Truncation::Unlikely
        }
    }

    /// The alias of a small model from the same maker. `None` for a model that is not in the table:
    /// its server may have no other.
    pub fn cheaper_alias(&self) -> Option<&'static str> {
        let is_listed = self.model.prices.is_some();
        match self.wire {
            Wire::Anthropic if is_listed => Some("haiku"),
            Wire::Responses if is_listed => Some("gpt-small"),
            _ => None,
        }
    }
}

/// What one settings file adds to the table.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Additions {
    model_aliases: BTreeMap<String, String>,
    models: BTreeMap<String, Map<String, Value>>,
}

pub struct ModelTable {
    model_aliases: BTreeMap<String, String>,
    models: KnownModels,
}

impl ModelTable {
    /// The built-in table, with the `models` and `modelAliases` of each of `settings` laid over it
    /// in turn.
    pub fn new<'a>(settings: impl IntoIterator<Item = &'a Value>) -> Result<Self> {
        let aliases = ALIASES.map(|(alias, name)| (alias.to_owned(), name.to_owned()));
        let mut table = Self {
            model_aliases: aliases.into(),
            models: KnownModels::built_in(),
        };
        for layer in settings {
            let extra = Additions::deserialize(layer)
                .context("the `models` or `modelAliases` setting is not valid")?;
            for (alias, name) in extra.model_aliases {
                table.model_aliases.insert(alias.to_ascii_lowercase(), name);
            }
            for (id, fields) in extra.models {
                table.models.amend(id, fields);
            }
        }
        Ok(table)
    }

    pub fn aliases(&self) -> impl Iterator<Item = &str> {
        self.model_aliases.keys().map(String::as_str)
    }

    pub fn resolve(&self, name: &str) -> Result<ModelChoice> {
        let (given, given_has_suffix) = split_suffix(name);
        let aliased = self.model_aliases.get(&given.to_ascii_lowercase());
        let (name, alias_has_suffix) = split_suffix(aliased.map_or(given, String::as_str));
        let Some((prefix, id)) = split_prefix(name) else {
            let aliases: Vec<&str> = self.model_aliases.keys().map(String::as_str).collect();
            bail!(
                "cannot tell which provider serves the model `{name}`: write anthropic/{name}, \
                 openai/{name}, chat/{name} or ollama/{name}, or use an alias ({})",
                aliases.join(", ")
            );
        };
        ensure!(
            !id.is_empty(),
            "the model name `{name}` needs an id after the slash"
        );

        let mut full_name = format!("{}/{id}", prefix.name);
        let key = self.models.listed_name(&full_name).unwrap_or(id);
        let row = self.models.row(key);
        let row = row.with_context(|| format!("the `models` entry for {id} is not valid"))?;
        let mut row = row.unwrap_or_default();
        if given_has_suffix || alias_has_suffix {
            row.window = Some(MILLION);
            full_name.push_str("[1m]");
        }
        Ok(ModelChoice {
            name: full_name,
            wire: prefix.wire,
            service: prefix.service,
            thinking: row.thinking,
            window_known: row.window.is_some(),
            model: row.model(id, prefix.wire),
        })
    }
}

/// `name` without `[1m]`, and whether it had it.
fn split_suffix(name: &str) -> (&str, bool) {
    let name = name.trim();
    match name.strip_suffix("[1m]").or(name.strip_suffix("[1M]")) {
        Some(bare) => (bare, true),
        None => (name, false),
    }
}

/// The prefix that `name` has or implies, and the model's id.
fn split_prefix(name: &str) -> Option<(&'static Prefix, &str)> {
    let named = |wanted: &str| PREFIXES.iter().find(|prefix| prefix.name == wanted);
    if let Some((start, id)) = name.split_once('/')
        && let Some(prefix) = named(start)
    {
        Some((prefix, id))
    } else if name.starts_with("claude-") {
        Some((named("anthropic")?, name))
    } else if name.starts_with("gpt-") {
        Some((named("openai")?, name))
    } else {
        None
    }
}
