//! What the engine needs to know of a model: its limits, its cache and its prices.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Dollars, Tokens};

/// The model that requests are built for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Model {
    /// The provider's name for it.
    // In the log it shares an object with the record's own `id`.
    #[serde(rename = "name")]
    pub id: String,
    /// The most that a prompt and its reply may hold together.
    pub window: Tokens,
    /// The longest reply it can give.
    pub max_output: Tokens,
    /// `None` if unknown: costs then count as zero, and cuts are weighed at typical ratios.
    pub prices: Option<Prices>,
    /// How its prompt cache is filled.
    pub caching: Caching,
    /// Shorter prefixes are never cached.
    pub min_cached: Tokens,
    /// Whether an edit to the history voids every later thinking block.
    pub binds_thinking: bool,
    /// Whether tools loaded later can be sent with `defer_loading`.
    pub defers_tools: bool,
    /// Request settings that are part of the cache key, such as the effort. Any text; only changes matter.
    pub settings: String,
}

impl Model {
    /// A model with unknown prices, cached at markers, whose thinking is bound to its prefix.
    pub fn new(id: impl Into<String>, window: Tokens) -> Self {
        Self {
            id: id.into(),
            window,
            max_output: Tokens(32_000),
            prices: None,
            caching: Caching::Markers,
            min_cached: Tokens(1024),
            binds_thinking: true,
            defers_tools: false,
            settings: String::new(),
        }
    }

    /// What a request with this usage costs.
    pub fn cost(&self, usage: &Usage) -> Dollars {
        self.prices
            .map_or(Dollars(0.0), |prices| prices.cost(usage))
    }
}

/// How a provider's prompt cache is filled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Caching {
    /// Only where the request has a marker, for five minutes or an hour.
    Markers,
    /// At every prefix, unasked.
    Automatic {
        /// How long an unused entry is expected to last. Misses can teach a shorter time.
        seconds: u64,
    },
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prices {
    /// Input that is neither read from the cache nor written to it.
    pub input: f64,
    /// Output, thinking included.
    pub output: f64,
    /// Input read from the cache.
    pub read: f64,
    /// Input written to the cache for the short lifetime.
    pub write: f64,
    /// Input written to the cache for the long lifetime.
    pub write_long: f64,
    /// Higher rates for long prompts.
    pub surcharge: Option<Surcharge>,
}

/// Factors on a whole request's prices once its prompt is longer than `above`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surcharge {
    /// The longest prompt at the base prices.
    pub above: Tokens,
    /// The factor on every kind of input.
    pub input: f64,
    /// The factor on output.
    pub output: f64,
}

impl Prices {
    /// Prices with cache writes at the usual 1.25 and 2 times the input price.
    pub const fn new(input: f64, output: f64, read: f64) -> Self {
        Self {
            input,
            output,
            read,
            write: input * 1.25,
            write_long: input * 2.0,
            surcharge: None,
        }
    }

    /// What a request with this usage costs.
    pub fn cost(&self, usage: &Usage) -> Dollars {
        let prices = self.at(usage.prompt());
        let parts = [
            (usage.fresh, prices.input),
            (usage.read.unwrap_or_default(), prices.read),
            (usage.written, prices.write),
            (usage.written_long, prices.write_long),
            (usage.output, prices.output),
        ];
        parts
            .into_iter()
            .map(|(tokens, price)| charge(tokens, price))
            .sum()
    }

    pub(crate) fn at(&self, prompt: Tokens) -> Self {
        let Some(Surcharge { input, output, .. }) = self.surcharge.filter(|s| prompt > s.above)
        else {
            return *self;
        };
        Self {
            input: self.input * input,
            output: self.output * output,
            read: self.read * input,
            write: self.write * input,
            write_long: self.write_long * input,
            surcharge: None,
        }
    }
}

pub(crate) fn charge(tokens: Tokens, per_million: f64) -> Dollars {
    Dollars(tokens.0 as f64 * per_million / 1e6)
}

/// A provider's count for one request, in parts that do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Input that the cache had no part in.
    pub fresh: Tokens,
    /// Input read from the cache. `None` if the provider did not say, which is not zero.
    pub read: Option<Tokens>,
    /// Input written to the cache for the short lifetime.
    pub written: Tokens,
    /// Input written to the cache for the long lifetime.
    pub written_long: Tokens,
    /// Output, thinking included.
    pub output: Tokens,
}

impl Usage {
    /// Usage as Anthropic reports it: the prompt is the sum of the first three.
    pub fn new(fresh: Tokens, read: Option<Tokens>, written: Tokens, output: Tokens) -> Self {
        Self {
            fresh,
            read,
            written,
            written_long: Tokens(0),
            output,
        }
    }

    /// Usage as OpenAI reports it: `read` and `written` are parts of `prompt`.
    pub fn inclusive(
        prompt: Tokens,
        read: Option<Tokens>,
        written: Tokens,
        output: Tokens,
    ) -> Self {
        Self::new(
            prompt - read.unwrap_or_default() - written,
            read,
            written,
            output,
        )
    }

    /// The size of the prompt.
    pub fn prompt(&self) -> Tokens {
        self.fresh + self.read.unwrap_or_default() + self.written + self.written_long
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.fresh += other.fresh;
        self.read = [self.read, other.read]
            .into_iter()
            .flatten()
            .reduce(|a, b| a + b);
        self.written += other.written;
        self.written_long += other.written_long;
        self.output += other.output;
    }
}
