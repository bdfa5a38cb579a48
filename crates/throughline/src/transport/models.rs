//! The model table, and what a name given to `--model` means.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use throughline_context::{
    Caching, Model, Prices, Surcharge, ThinkingMode, Tokens, Truncation, Wire,
};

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
/// The usual price of input read from the cache is the price of input over this.
const READ_DISCOUNT: f64 = 10.0;

/// What is assumed of a model where its row is silent. It depends on the wire format.
struct Defaults {
    window: Tokens,
    max_output: Tokens,
    caching: Caching,
}

impl Defaults {
    fn of(wire: Wire) -> Self {
        if wire == Wire::Anthropic {
            return Self {
                window: Tokens(200_000),
                max_output: Tokens(32_000),
                caching: Caching::Markers,
            };
        }
        // OpenAI keeps an entry for half an hour. Of other servers only five minutes are expected.
        let seconds = if wire == Wire::Responses { 1800 } else { 300 };
        Self {
            window: Tokens(128_000),
            max_output: Tokens(16_000),
            caching: Caching::Automatic { seconds },
        }
    }
}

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

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct ModelRow {
    window: Option<Tokens>,
    max_output: Option<Tokens>,
    input: Option<f64>,
    output: Option<f64>,
    read: Option<f64>,
    write: Option<f64>,
    surcharge: Option<Surcharge>,
    min_cached: Option<Tokens>,
    thinking: ThinkingMode,
    binds_thinking: Option<bool>,
    /// Settings may name it, and it changes nothing.
    #[serde(rename = "defersTools")]
    _defers_tools: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ModelTable {
    model_aliases: BTreeMap<String, String>,
    models: BTreeMap<String, Map<String, Value>>,
}

impl ModelTable {
    /// The built-in table, with the `models` and `modelAliases` of each of `settings` laid over it
    /// in turn.
    pub fn new<'a>(settings: impl IntoIterator<Item = &'a Value>) -> Result<Self> {
        let mut table: Self = serde_json::from_str(include_str!("models.json"))?;
        for layer in settings {
            let extra = Self::deserialize(layer)
                .context("the `models` or `modelAliases` setting is not valid")?;
            for (alias, name) in extra.model_aliases {
                table.model_aliases.insert(alias.to_ascii_lowercase(), name);
            }
            for (id, fields) in extra.models {
                table.models.entry(id).or_default().extend(fields);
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
        let mut row = match self.models.get(&full_name).or_else(|| self.fields(id)) {
            Some(fields) => ModelRow::deserialize(fields)
                .with_context(|| format!("the `models` entry for {id} is not valid"))?,
            None => ModelRow::default(),
        };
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

    /// The row for `id`, or for `id` without a date at its end.
    fn fields(&self, id: &str) -> Option<&Map<String, Value>> {
        if let Some(fields) = self.models.get(id) {
            return Some(fields);
        }
        // Of two ids that both start this one, the longer sorts later.
        let (_, fields) = self
            .models
            .iter()
            .rfind(|(known, _)| id.strip_prefix(*known).is_some_and(is_date_suffix))?;
        Some(fields)
    }
}

/// Such as `-20250929`, `@20250929` or `-2025-09-29`.
fn is_date_suffix(text: &str) -> bool {
    text.len() > "20250929".len()
        && text
            .bytes()
            .all(|b| b.is_ascii_digit() || b == b'-' || b == b'@')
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

impl ModelRow {
    fn model(&self, id: &str, wire: Wire) -> Model {
        let defaults = Defaults::of(wire);
        let mut model = Model::new(id, self.window.unwrap_or(defaults.window));
        model.max_output = self.max_output.unwrap_or(defaults.max_output);
        model.caching = defaults.caching;
        model.min_cached = self.min_cached.unwrap_or(model.min_cached);
        model.binds_thinking = wire == Wire::Anthropic && self.binds_thinking.unwrap_or(true);
        model.prices = self.prices(defaults.caching);
        model
    }

    fn prices(&self, caching: Caching) -> Option<Prices> {
        let input = self.input?;
        let read = self.read.unwrap_or(input / READ_DISCOUNT);
        let mut prices = Prices::new(input, self.output?, read);
        if let Some(write) = self.write {
            prices.write = write;
        } else if caching != Caching::Markers {
            // A cache that fills itself usually charges nothing extra for it.
            prices.write = input;
        }
        prices.surcharge = self.surcharge;
        Some(prices)
    }
}
