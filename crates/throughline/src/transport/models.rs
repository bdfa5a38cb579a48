//! The model table, and what a name given to `--model` means.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use throughline_context::{KnownModels, Model, ModelRow, ThinkingMode, Tokens, Truncation, Wire};

use super::Vars;
use super::names::{self, Prefix, split_suffix};
use super::service::Service;

/// The variables with which Claude Code's users say what an alias means. The later one wins.
const ALIAS_VARIABLES: [(&str, &str); 5] = [
    ("ANTHROPIC_DEFAULT_FABLE_MODEL", "fable"),
    ("ANTHROPIC_DEFAULT_OPUS_MODEL", "opus"),
    ("ANTHROPIC_DEFAULT_SONNET_MODEL", "sonnet"),
    ("ANTHROPIC_SMALL_FAST_MODEL", "haiku"),
    ("ANTHROPIC_DEFAULT_HAIKU_MODEL", "haiku"),
];
/// An alias may name another, as `best` does. A longer chain than this is a loop.
const MOST_ALIAS_STEPS: usize = 4;
/// The window that a `[1m]` suffix asks for.
const MILLION: Tokens = Tokens(1_000_000);

const ALIASES: [(&str, &str); 9] = [
    ("sonnet", "claude-sonnet-5-6"),
    ("opus", "claude-opus-5-6"),
    ("haiku", "claude-haiku-5-5"),
    ("fable", "claude-fable-5-2"),
    ("best", "fable"),
    ("default", "sonnet"),
    ("opusplan", "sonnet"),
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
    pub(super) row: ModelRow,
}

impl ModelChoice {
    pub(super) fn is_claude(&self) -> bool {
        self.model.id.to_ascii_lowercase().contains("claude")
    }

    /// Whether its maker offers no tool calls in this wire format. An id with a slash is a router's,
    /// which translates.
    pub(super) fn lacks_tools(&self) -> bool {
        self.row.needs_responses && self.wire == Wire::Chat && !self.model.id.contains('/')
    }

    /// Whether its provider has a search tool. Bedrock and Chat servers have none.
    pub fn can_search(&self) -> bool {
        let is_listed = self.model.prices.is_some();
        let is_bedrock = matches!(self.service, Service::Bedrock | Service::Mantle);
        is_listed && self.wire != Wire::Chat && !is_bedrock
    }

    /// The level that a body names when the user has `chosen` this one.
    pub(super) fn effort_to_send<'a>(&'a self, chosen: Option<&'a str>) -> Option<&'a str> {
        match chosen {
            Some("max") if self.wire == Wire::Responses && !self.row.takes_max_effort => {
                Some("xhigh")
            }
            Some("xhigh" | "max") if self.row.budget_and_effort => Some("high"),
            None if self.wire != Wire::Chat => self.row.effort.as_deref(),
            other => other,
        }
    }

    /// What the user should know before relying on it.
    pub fn cautions(&self) -> Vec<String> {
        let id = &self.model.id;
        let mut cautions = Vec::new();
        if self.lacks_tools() {
            cautions.push(format!(
                "OpenAI takes tools for {id} only on its Responses API: use --model openai/{id}"
            ));
        }
        if self.row.retired {
            cautions.push(format!("{id} is retired, so its provider may refuse it"));
        }
        cautions
    }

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
    /// its server may have no other. Nor on a cloud, where each model has to be enabled.
    pub fn cheaper_alias(&self) -> Option<&'static str> {
        let is_listed = self.model.prices.is_some();
        match (self.service, self.wire) {
            (Service::Anthropic, _) if is_listed => Some("haiku"),
            (Service::OpenAi, Wire::Responses) if is_listed => Some("gpt-small"),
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
    /// The prefixes of the clouds that are switched on.
    clouds: Vec<&'static str>,
    /// The values of Claude Code's variables. Each is an id for whoever serves Claude, even if it
    /// looks as though it had a prefix.
    gateway_ids: Vec<String>,
}

impl ModelTable {
    /// The built-in table, with the `models` and `modelAliases` of each of `settings` laid over it
    /// in turn.
    pub fn new<'a>(settings: impl IntoIterator<Item = &'a Value>) -> Result<Self> {
        Self::with_variables(settings, &|_| None)
    }

    /// The same, with what Claude Code's variables say of clouds and aliases under the settings.
    pub fn with_variables<'a>(
        settings: impl IntoIterator<Item = &'a Value>,
        var: Vars,
    ) -> Result<Self> {
        let aliases = ALIASES.map(|(alias, name)| (alias.to_owned(), name.to_owned()));
        let mut table = Self {
            model_aliases: aliases.into(),
            models: KnownModels::built_in(),
            clouds: names::clouds(var),
            gateway_ids: Vec::new(),
        };
        let mut given = Vec::from_iter(var("ANTHROPIC_MODEL"));
        for (variable, alias) in ALIAS_VARIABLES {
            if let Some(id) = var(variable) {
                table.model_aliases.insert(alias.to_owned(), id.clone());
                given.push(id);
            }
        }
        for id in &given {
            table.gateway_ids.push(split_suffix(id).0.to_owned());
        }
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
        let (name, mut has_suffix) = self.follow_aliases(name);
        let Some((prefix, mut id)) = self.split_prefix(name) else {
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
        // These services name their models themselves, so no id of theirs is an alias.
        if matches!(
            prefix.service,
            Service::Bedrock | Service::Mantle | Service::Vertex
        ) {
            let (meaning, meaning_has_suffix) = self.follow_aliases(id);
            id = meaning;
            has_suffix |= meaning_has_suffix;
        }

        let mut full_name = format!("{}/{id}", prefix.name);
        let makers_id = names::table_id(id);
        let key = self.models.listed_name(&full_name);
        let key = key.or(self.models.listed_name(id)).unwrap_or(&makers_id);
        let row = self.models.row(key);
        let row = row.with_context(|| format!("the `models` entry for {id} is not valid"))?;
        let mut row = row.unwrap_or_default();
        if has_suffix {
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
            row,
        })
    }

    /// What `name` stands for, and whether it or an alias on the way has `[1m]`.
    fn follow_aliases<'a>(&'a self, name: &'a str) -> (&'a str, bool) {
        let (mut name, mut has_suffix) = split_suffix(name);
        for _ in 0..MOST_ALIAS_STEPS {
            let Some(meaning) = self.model_aliases.get(&name.to_ascii_lowercase()) else {
                break;
            };
            let (next, next_has_suffix) = split_suffix(meaning);
            name = next;
            has_suffix |= next_has_suffix;
        }
        (name, has_suffix)
    }

    /// The prefix that `name` has or implies, and the model's id.
    fn split_prefix<'a>(&self, name: &'a str) -> Option<(&'static Prefix, &'a str)> {
        let is_gateway_id = self.gateway_ids.iter().any(|id| id == name);
        if !is_gateway_id {
            if let Some((start, id)) = name.split_once('/')
                && let Some(prefix) = names::prefix(start)
            {
                return Some((prefix, id));
            }
            if name.starts_with("gpt-") {
                return Some((names::prefix("openai")?, name));
            }
        }
        let prefix = match self.clouds.first() {
            // With both of Bedrock's endpoints on, the form of the id chooses.
            Some(_) if self.clouds.contains(&"mantle") && name.starts_with("anthropic.") => {
                "mantle"
            }
            Some(cloud) => cloud,
            None if is_gateway_id || name.starts_with("claude-") => "anthropic",
            None => return None,
        };
        Some((names::prefix(prefix)?, name))
    }
}
