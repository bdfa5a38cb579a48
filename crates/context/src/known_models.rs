//! The limits and list prices of well-known models.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Caching, Model, Prices, Surcharge, ThinkingMode, Tokens, Wire};

/// The usual price of input read from the cache is the price of input over this.
const READ_DISCOUNT: f64 = 10.0;

/// Rows of facts about models, by the provider's name for each.
///
/// ```
/// use throughline_context::{KnownModels, Wire};
///
/// let id = "claude-haiku-4-5-20251001";
/// let row = KnownModels::built_in().row(id)?.unwrap_or_default();
/// assert!(row.model(id, Wire::Anthropic).prices.is_some());
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KnownModels {
    rows: BTreeMap<String, Map<String, Value>>,
}

impl KnownModels {
    /// The models that this version of the crate knows.
    pub fn built_in() -> Self {
        let rows = serde_json::from_str(include_str!("models.json"));
        Self {
            rows: rows.expect("the built-in table is valid"),
        }
    }

    /// Adds a row, or changes some fields of one. The fields are those of `models.json`.
    pub fn amend(&mut self, id: impl Into<String>, fields: Map<String, Value>) {
        self.rows.entry(id.into()).or_default().extend(fields);
    }

    /// The row for `id`, or for `id` without a date at its end.
    ///
    /// # Errors
    /// If the row was amended with an unknown field, or with a value of the wrong type.
    pub fn row(&self, id: &str) -> Result<Option<ModelRow>, serde_json::Error> {
        let fields = self.listed_name(id).and_then(|name| self.rows.get(name));
        fields.map(ModelRow::deserialize).transpose()
    }

    /// The name under which `id` has a row: itself, or itself without a date.
    pub fn listed_name(&self, id: &str) -> Option<&str> {
        let is_match = |name: &&String| match id.strip_prefix(name.as_str()) {
            Some(rest) => rest.is_empty() || is_date_suffix(rest),
            None => false,
        };
        // Of two names that both start this one, the longer sorts later.
        self.rows.keys().rfind(is_match).map(String::as_str)
    }
}

/// Such as `-20250929`, `@20250929` or `-2025-09-29`.
fn is_date_suffix(text: &str) -> bool {
    text.len() > "20250929".len()
        && text
            .bytes()
            .all(|b| b.is_ascii_digit() || b == b'-' || b == b'@')
}

/// What is known of one model. The default is a model of which nothing is known.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ModelRow {
    /// Its window, if that is known.
    pub window: Option<Tokens>,
    max_output: Option<Tokens>,
    input: Option<f64>,
    output: Option<f64>,
    read: Option<f64>,
    write: Option<f64>,
    surcharge: Option<Surcharge>,
    min_cached: Option<Tokens>,
    /// How it is asked to think.
    pub thinking: ThinkingMode,
    binds_thinking: Option<bool>,
    breakpoints: bool,
    /// The effort to ask for when the user has chosen none.
    pub effort: Option<String>,
    /// Whether the Responses API takes the effort `max` for it.
    pub takes_max_effort: bool,
    /// Whether it takes an effort beside its thinking budget.
    pub budget_and_effort: bool,
    /// What to name in the `anthropic-beta` header.
    pub betas: Vec<String>,
    /// Whether it calls tools only on the Responses API.
    pub needs_responses: bool,
    /// Whether its maker has stopped serving it.
    pub retired: bool,
    /// Settings may name it, and it changes nothing.
    #[serde(rename = "defersTools")]
    _defers_tools: bool,
}

impl ModelRow {
    /// The model `id` as it is served over `wire`. Where the row is silent, what is usual for that
    /// format is assumed.
    pub fn model(&self, id: &str, wire: Wire) -> Model {
        let defaults = Defaults::of(wire);
        let mut model = Model::new(id, self.window.unwrap_or(defaults.window));
        model.max_output = self.max_output.unwrap_or(defaults.max_output);
        // Claude caches and thinks in its own way, whichever format a gateway speaks for it.
        let is_behind_gateway = wire == Wire::Chat && id.to_ascii_lowercase().contains("claude");
        let is_claude = wire == Wire::Anthropic || is_behind_gateway;
        model.caching = if is_claude {
            Caching::Markers
        } else {
            defaults.caching
        };
        model.breakpoints = wire == Wire::Responses && self.breakpoints;
        model.min_cached = self.min_cached.unwrap_or(model.min_cached);
        model.binds_thinking = self.binds_thinking.unwrap_or(is_claude);
        model.prices = self.prices(model.caching);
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
