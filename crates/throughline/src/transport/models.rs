//! The model table, and what a name given to `--model` means.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};
use throughline_context::{Caching, Model, Prices, Surcharge, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
    Chat,
    Ollama,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Thinking {
    #[default]
    None,
    /// The model decides how much, guided by the effort.
    Adaptive,
    /// The request names a number of tokens.
    Budget,
}

/// A model as chosen: where to send requests, and what the engine should know of it.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The name with its vendor prefix, which resolves to the same choice again.
    pub name: String,
    pub vendor: Vendor,
    pub thinking: Thinking,
    /// False while the window is a guess: neither the table, the user nor the server has given it.
    pub window_known: bool,
    pub model: Model,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct Row {
    window: Option<Tokens>,
    max_output: Option<Tokens>,
    input: Option<f64>,
    output: Option<f64>,
    read: Option<f64>,
    write: Option<f64>,
    surcharge: Option<Surcharge>,
    min_cached: Option<Tokens>,
    thinking: Thinking,
    binds_thinking: Option<bool>,
    defers_tools: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ModelTable {
    model_aliases: BTreeMap<String, String>,
    models: BTreeMap<String, Map<String, Value>>,
}

impl ModelTable {
    /// The built-in table, with the `models` and `modelAliases` of each of `settings` laid over it in turn.
    pub fn new<'a>(settings: impl IntoIterator<Item = &'a Value>) -> Result<Self> {
        let mut table: Self = serde_json::from_str(include_str!("models.json"))?;
        for layer in settings {
            let extra = Self::deserialize(layer)
                .context("the `models` or `modelAliases` setting is not valid")?;
            let aliases = extra.model_aliases.into_iter();
            table
                .model_aliases
                .extend(aliases.map(|(alias, name)| (alias.to_ascii_lowercase(), name)));
            for (id, fields) in extra.models {
                table.models.entry(id).or_default().extend(fields);
            }
        }
        Ok(table)
    }

    pub fn resolve(&self, name: &str) -> Result<Choice> {
        let (given, asked) = split_suffix(name);
        let (name, implied) = split_suffix(
            self.model_aliases
                .get(&given.to_ascii_lowercase())
                .map_or(given, String::as_str),
        );
        let million = asked || implied;
        let (prefix, vendor, id) = match name.split_once('/') {
            Some(("anthropic", id)) => ("anthropic", Vendor::Anthropic, id),
            Some(("openai", id)) => ("openai", Vendor::OpenAi, id),
            Some(("chat", id)) => ("chat", Vendor::Chat, id),
            Some(("ollama", id)) => ("ollama", Vendor::Ollama, id),
            _ if name.starts_with("claude-") => ("anthropic", Vendor::Anthropic, name),
            _ if name.starts_with("gpt-") => ("openai", Vendor::OpenAi, name),
            _ => bail!(
                "cannot tell which provider serves the model `{name}`: write anthropic/{name}, openai/{name}, \
                 chat/{name} or ollama/{name}, or use an alias ({})",
                self.model_aliases
                    .keys()
                    .cloned()
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        };
        ensure!(
            !id.is_empty(),
            "the model name `{name}` needs an id after the slash"
        );
        let full_name = format!("{prefix}/{id}");
        let row = match self.models.get(&full_name).or_else(|| self.fields(id)) {
            Some(fields) => Row::deserialize(fields)
                .with_context(|| format!("the `models` entry for {id} is not valid"))?,
            None => Row::default(),
        };
        let window = if million {
            Some(Tokens(1_000_000))
        } else {
            row.window
        };
        let anthropic = vendor == Vendor::Anthropic;
        let mut model = Model::new(
            id,
            window.unwrap_or(Tokens(if anthropic { 200_000 } else { 128_000 })),
        );
        model.max_output =
            row.max_output
                .unwrap_or(Tokens(if anthropic { 32_000 } else { 16_000 }));
        model.min_cached = row.min_cached.unwrap_or(model.min_cached);
        model.binds_thinking = anthropic && row.binds_thinking.unwrap_or(true);
        model.defers_tools = anthropic && row.defers_tools;
        model.prices = row.prices(anthropic);
        model.caching = match vendor {
            Vendor::Anthropic => Caching::Markers,
            Vendor::OpenAi => Caching::Automatic { seconds: 1800 },
            Vendor::Chat | Vendor::Ollama => Caching::Automatic { seconds: 300 },
        };
        let name = if million {
            full_name + "[1m]"
        } else {
            full_name
        };
        Ok(Choice {
            name,
            vendor,
            thinking: row.thinking,
            window_known: window.is_some(),
            model,
        })
    }

    /// The row for `id`, or for `id` without a date at its end.
    fn fields(&self, id: &str) -> Option<&Map<String, Value>> {
        let is_date = |rest: &str| {
            rest.len() > 8
                && rest
                    .bytes()
                    .all(|b| b.is_ascii_digit() || b == b'-' || b == b'@')
        };
        let dated = || {
            self.models
                .iter()
                .rfind(|(known, _)| id.strip_prefix(*known).is_some_and(is_date))
        };
        self.models
            .get(id)
            .or_else(|| dated().map(|(_, fields)| fields))
    }
}

/// `name` without `[1m]`, and whether it had it.
fn split_suffix(name: &str) -> (&str, bool) {
    let name = name.trim();
    ["[1m]", "[1M]"]
        .iter()
        .find_map(|suffix| name.strip_suffix(suffix))
        .map_or((name, false), |bare| (bare, true))
}

impl Row {
    fn prices(&self, pays_for_writes: bool) -> Option<Prices> {
        let input = self.input?;
        let mut prices = Prices::new(input, self.output?, self.read.unwrap_or(input / 10.0));
        prices.write = self
            .write
            .unwrap_or(if pays_for_writes { prices.write } else { input });
        prices.surcharge = self.surcharge;
        Some(prices)
    }
}
