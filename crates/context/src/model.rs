//! What the engine needs to know of a model: its limits, its cache and its prices.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Dollars, Tokens};

/// The longest reply of a model that is not known better. Most current models allow at least this.
const USUAL_MAX_OUTPUT: Tokens = Tokens(32_000);
/// The shortest prefix that most providers cache.
const USUAL_MIN_CACHED: Tokens = Tokens(1024);
/// What Anthropic charges for a write to the cache, as a multiple of the input price.
const WRITE_FACTOR: f64 = 1.25;
const LONG_WRITE_FACTOR: f64 = 2.0;

/// The model that requests are built for.
///
/// ```
/// use throughline_context::{Caching, Model, Prices, Tokens};
///
/// let model = Model::new("some-model", Tokens(400_000))
///     .with_prices(Prices::new(1.25, 10.0, 0.125).with_writes(1.25, 1.25))
///     .with_caching(Caching::Automatic { seconds: 600 });
/// assert!(model.prices.is_some());
/// ```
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
    /// Whether an [automatic](Caching::Automatic) cache writes entries only at a request's end and
    /// at its breakpoints, as that of GPT-5.6 and later does. A Responses body then has them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub breakpoints: bool,
    /// Shorter prefixes are never cached.
    pub min_cached: Tokens,
    /// Whether an edit to the history voids every later thinking block.
    pub binds_thinking: bool,
    /// Whether tools loaded later can be sent with `defer_loading`.
    pub defers_tools: bool,
    /// Request settings that are part of the cache key, such as the effort. Any text; only changes
    /// matter.
    pub settings: String,
    /// Who serves it, in any words, or empty if that is not known. One provider cannot read
    /// another's thinking or cache, so a change counts as a change of model.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub provider: String,
}

impl Model {
    /// A model with unknown prices, cached at markers, whose thinking is bound to its prefix.
    pub fn new(id: impl Into<String>, window: Tokens) -> Self {
        Self {
            id: id.into(),
            window,
            max_output: USUAL_MAX_OUTPUT,
            prices: None,
            caching: Caching::Markers,
            breakpoints: false,
            min_cached: USUAL_MIN_CACHED,
            binds_thinking: true,
            defers_tools: false,
            settings: String::new(),
            provider: String::new(),
        }
    }

    /// Sets who serves it.
    #[must_use]
    pub fn with_provider(mut self, provider: impl Into<String>) -> Self {
        self.provider = provider.into();
        self
    }

    /// Sets the longest reply.
    #[must_use]
    pub fn with_max_output(mut self, max_output: Tokens) -> Self {
        self.max_output = max_output;
        self
    }

    /// Sets the prices.
    #[must_use]
    pub fn with_prices(mut self, prices: Prices) -> Self {
        self.prices = Some(prices);
        self
    }

    /// Sets how the prompt cache is filled.
    #[must_use]
    pub fn with_caching(mut self, caching: Caching) -> Self {
        self.caching = caching;
        self
    }

    /// Sets whether an automatic cache writes entries only at [breakpoints](Self::breakpoints).
    #[must_use]
    pub fn with_breakpoints(mut self, has_breakpoints: bool) -> Self {
        self.breakpoints = has_breakpoints;
        self
    }

    /// Whether any start of an earlier request can be read from the cache, marked or not.
    pub(crate) fn caches_every_prefix(&self) -> bool {
        self.caching != Caching::Markers && !self.breakpoints
    }

    /// Sets the shortest prefix that is cached.
    #[must_use]
    pub fn with_min_cached(mut self, min_cached: Tokens) -> Self {
        self.min_cached = min_cached;
        self
    }

    /// Sets whether an edit to the history voids later thinking.
    #[must_use]
    pub fn with_bound_thinking(mut self, is_bound: bool) -> Self {
        self.binds_thinking = is_bound;
        self
    }

    /// Sets whether tools loaded later can be deferred.
    #[must_use]
    pub fn with_deferred_tools(mut self, can_defer: bool) -> Self {
        self.defers_tools = can_defer;
        self
    }

    /// Sets the request settings that are part of the cache key.
    #[must_use]
    pub fn with_settings(mut self, settings: impl Into<String>) -> Self {
        self.settings = settings.into();
        self
    }

    /// What a request with this usage costs.
    pub fn cost(&self, usage: &Usage) -> Dollars {
        let listed = self.prices.map(|prices| prices.cost(usage));
        usage.billed.or(listed).unwrap_or_default()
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
            write: input * WRITE_FACTOR,
            write_long: input * LONG_WRITE_FACTOR,
            surcharge: None,
        }
    }

    /// Sets the prices of writing to the cache, for the short lifetime and the long.
    #[must_use]
    pub fn with_writes(mut self, short: f64, long: f64) -> Self {
        self.write = short;
        self.write_long = long;
        self
    }

    /// Sets higher rates for long prompts.
    #[must_use]
    pub fn with_surcharge(mut self, surcharge: Surcharge) -> Self {
        self.surcharge = Some(surcharge);
        self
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

    /// The rates for a prompt of this size, with any surcharge applied.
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
    /// What one request cost, where that is known better than from the model's prices. A sum of
    /// several has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub billed: Option<Dollars>,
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
            billed: None,
        }
    }

    /// Usage as OpenAI reports it: `read` and `written` are parts of `prompt`.
    pub fn inclusive(
        prompt: Tokens,
        read: Option<Tokens>,
        written: Tokens,
        output: Tokens,
    ) -> Self {
        let fresh = prompt - read.unwrap_or_default() - written;
        Self::new(fresh, read, written, output)
    }

    /// Sets the input written for the long lifetime, which adds to the prompt.
    #[must_use]
    pub fn with_written_long(mut self, written_long: Tokens) -> Self {
        self.written_long = written_long;
        self
    }

    /// The size of the prompt.
    pub fn prompt(&self) -> Tokens {
        self.fresh + self.read.unwrap_or_default() + self.written + self.written_long
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.fresh += other.fresh;
        if let Some(read) = other.read {
            self.read = Some(self.read.unwrap_or_default() + read);
        }
        self.written += other.written;
        self.written_long += other.written_long;
        self.output += other.output;
        self.billed = None;
    }
}
