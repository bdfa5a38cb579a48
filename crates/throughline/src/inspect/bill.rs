//! Counts of tokens and dollars that add up.

use serde::Serialize;
use throughline_context::{Dollars, Tokens};

use super::timeline::ModelCall;

/// What some calls used and cost.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Bill {
    pub calls: usize,
    pub cache_read_tokens: Tokens,
    pub cache_write_tokens: Tokens,
    pub fresh_tokens: Tokens,
    pub output_tokens: Tokens,
    /// `None` if no call with usage has a price.
    pub cost_usd: Option<Dollars>,
}

impl Bill {
    pub fn of(call: &ModelCall) -> Self {
        let usage = call.usage();
        Self {
            calls: 1,
            cache_read_tokens: usage.read.unwrap_or_default(),
            cache_write_tokens: usage.written + usage.written_long,
            fresh_tokens: usage.fresh,
            output_tokens: usage.output,
            cost_usd: call.response.usage.and(call.cost()),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.cache_read_tokens += other.cache_read_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.fresh_tokens += other.fresh_tokens;
        self.output_tokens += other.output_tokens;
        add_known(&mut self.cost_usd, other.cost_usd);
    }

    pub fn tokens(&self) -> Tokens {
        self.cache_read_tokens + self.cache_write_tokens + self.fresh_tokens + self.output_tokens
    }
}

/// Some tokens, and their cost if it is known.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Amount {
    pub tokens: Tokens,
    pub cost_usd: Option<Dollars>,
}

impl Amount {
    pub fn new(tokens: Tokens, cost: Dollars) -> Self {
        Self {
            tokens,
            cost_usd: Some(cost),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.tokens += other.tokens;
        add_known(&mut self.cost_usd, other.cost_usd);
    }
}

/// A sum is unknown only while all of its terms are.
pub fn add_known(sum: &mut Option<Dollars>, term: Option<Dollars>) {
    if let Some(term) = term {
        *sum.get_or_insert_default() += term;
    }
}

/// Puts the costliest first. Rows of the same or of unknown cost keep their order.
pub fn sort_by_cost<T>(rows: &mut [T], cost: impl Fn(&T) -> Option<Dollars>) {
    let amount = |row: &T| cost(row).unwrap_or_default().0;
    rows.sort_by(|a, b| amount(b).total_cmp(&amount(a)));
}
