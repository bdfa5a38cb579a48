//! The figures for a whole log. Serialised, they are the output of `--json`.

use std::collections::BTreeMap;

use serde::Serialize;
use throughline_context::{Dollars, Timestamp, Tokens, Usage};

use super::cache::PricedMiss;
use super::log::{ItemSource, Log, LogWriter};
use super::replay::Estimate;
use super::timeline::{ModelCall, Timeline};

const COSTLIEST_ITEMS: usize = 5;
/// A prediction is right if it is off by no more than this share of the prompt.
const TOLERANCE: f64 = 0.05;

#[derive(Serialize)]
pub struct Summary {
    pub agent: LogWriter,
    pub title: String,
    #[serde(flatten)]
    pub total: Bill,
    /// The share of prompt tokens read from the cache, over the calls that reported it.
    pub hit_rate: Option<f64>,
    pub peak_prompt_tokens: Tokens,
    pub cuts: usize,
    pub skipped_lines: usize,
    /// Calls whose model has no price, and which `cost_usd` leaves out.
    pub unpriced_calls: usize,
    pub calls_without_usage: usize,
    pub models: BTreeMap<String, Bill>,
    pub threads: Vec<ThreadBill>,
    pub sources: Vec<Share>,
    pub costliest_items: Vec<CostlyItem>,
    pub misses: Vec<PlacedMiss>,
    pub prediction: Option<Prediction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Estimate>,
}

#[derive(Serialize)]
pub struct Bill {
    pub calls: usize,
    pub cache_read_tokens: Tokens,
    pub cache_write_tokens: Tokens,
    pub fresh_tokens: Tokens,
    pub output_tokens: Tokens,
    /// `None` if no call with usage has a price.
    pub cost_usd: Option<Dollars>,
}

#[derive(Serialize)]
pub struct ThreadBill {
    pub title: String,
    #[serde(flatten)]
    pub bill: Bill,
}

/// Tokens summed over every call that carried them.
#[derive(Serialize)]
pub struct Share {
    pub source: Expense,
    #[serde(skip)]
    pub label: &'static str,
    pub tokens: Tokens,
    pub cost_usd: Option<Dollars>,
}

/// What tokens were spent on.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Expense {
    SideCalls,
    Output,
    #[serde(untagged)]
    Window(ItemSource),
}

#[derive(Serialize)]
pub struct CostlyItem {
    pub label: String,
    pub source: ItemSource,
    pub tokens: Tokens,
    pub cost_usd: Dollars,
}

#[derive(Serialize)]
pub struct PlacedMiss {
    /// An index into `threads`.
    pub thread: usize,
    /// Counted from 1 within the thread.
    pub call: usize,
    pub at_ms: Timestamp,
    #[serde(flatten)]
    pub miss: PricedMiss,
}

/// Cache reads predicted from times and sizes alone, against those reported.
#[derive(Default, Serialize)]
pub struct Prediction {
    pub calls: usize,
    pub calls_right: usize,
    pub predicted_read_tokens: Tokens,
    pub recorded_read_tokens: Tokens,
    /// The calls' absolute errors, summed, as a share of their prompts.
    pub error: f64,
}

impl Summary {
    pub fn new(log: &Log, timelines: &[Timeline]) -> Self {
        let calls = || timelines.iter().flat_map(|timeline| &timeline.calls);
        let total = Bill::of(calls());
        // A provider that does not report its reads has no part in the hit rate.
        let measured: Tokens = calls()
            .map(ModelCall::usage)
            .filter(|usage| usage.read.is_some())
            .map(|u| u.prompt())
            .sum();
        let mut models: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for call in calls().filter(|call| call.response.usage.is_some()) {
            models
                .entry(call.response.model.id.clone())
                .or_default()
                .push(call);
        }
        let thread = |timeline: &Timeline| ThreadBill {
            title: timeline.thread.title(),
            bill: Bill::of(&timeline.calls),
        };
        Self {
            agent: log.agent,
            title: log
                .threads
                .first()
                .map_or("Untitled".to_owned(), |thread| thread.title()),
            hit_rate: (measured > Tokens(0)).then(|| total.cache_read_tokens.share_of(measured)),
            peak_prompt_tokens: calls()
                .map(|call| call.usage().prompt())
                .max()
                .unwrap_or_default(),
            cuts: calls().map(|call| call.cuts.len()).sum(),
            skipped_lines: log.skipped,
            unpriced_calls: calls().filter(|call| call.cost().is_none()).count(),
            calls_without_usage: calls().filter(|call| call.response.usage.is_none()).count(),
            models: models
                .into_iter()
                .map(|(id, calls)| (id, Bill::of(calls)))
                .collect(),
            threads: timelines.iter().map(thread).collect(),
            sources: shares(timelines, &total),
            costliest_items: costliest(timelines),
            misses: misses(timelines),
            prediction: Prediction::of(calls()),
            replay: None,
            total,
        }
    }
}

impl Bill {
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a ModelCall<'a>>) -> Self {
        let mut count = 0;
        let mut usage = Usage::default();
        let mut cost_usd = None;
        for call in calls {
            count += 1;
            usage += call.usage();
            if call.response.usage.is_some()
                && let Some(cost) = call.cost()
            {
                *cost_usd.get_or_insert_default() += cost;
            }
        }
        Self {
            calls: count,
            cache_read_tokens: usage.read.unwrap_or_default(),
            cache_write_tokens: usage.written + usage.written_long,
            fresh_tokens: usage.fresh,
            output_tokens: usage.output,
            cost_usd,
        }
    }
}

impl Prediction {
    fn of<'a>(calls: impl Iterator<Item = &'a ModelCall<'a>>) -> Option<Self> {
        let mut prediction = Self::default();
        let mut errors = Tokens(0);
        let mut prompts = Tokens(0);
        for call in calls {
            let usage = call.usage();
            let (Some(predicted), Some(read)) = (call.predicted_read, usage.read) else {
                continue;
            };
            let error = Tokens(predicted.0.abs_diff(read.0));
            prediction.calls += 1;
            if error.share_of(usage.prompt()) <= TOLERANCE {
                prediction.calls_right += 1;
            }
            prediction.predicted_read_tokens += predicted;
            prediction.recorded_read_tokens += read;
            errors += error;
            prompts += usage.prompt();
        }
        prediction.error = errors.share_of(prompts);
        (prediction.calls > 0).then_some(prediction)
    }
}

/// Costliest first. Tokens and dollars both add up to the total.
fn shares(timelines: &[Timeline], total: &Bill) -> Vec<Share> {
    let row = |source, label| Share {
        source,
        label,
        tokens: Tokens(0),
        cost_usd: total.cost_usd.map(|_| Dollars(0.0)),
    };
    let mut window = ItemSource::ALL.map(|source| row(Expense::Window(source), source.label()));
    let mut asides = row(Expense::SideCalls, "Side calls");
    let mut output = row(Expense::Output, "Output");
    for timeline in timelines {
        window[ItemSource::Unlogged as usize].add(Tokens(0), timeline.unlogged_cost);
        for (item, &cost) in timeline.thread.items.iter().zip(&timeline.carried) {
            window[item.source as usize].add(Tokens(0), cost);
        }
        for call in &timeline.calls {
            let Some(usage) = call.response.usage else {
                continue;
            };
            let cost = call.cost().unwrap_or_default();
            if call.response.aside.is_some() {
                asides.add(usage.prompt() + usage.output, cost);
                continue;
            }
            let mut prompt_only = usage;
            prompt_only.output = Tokens(0);
            output.add(usage.output, cost - call.response.model.cost(&prompt_only));
            for (share, tokens) in window.iter_mut().zip(call.by_source) {
                share.tokens += tokens;
            }
        }
    }
    let mut shares: Vec<_> = window
        .into_iter()
        .chain([asides, output])
        .filter(|s| s.tokens > Tokens(0))
        .collect();
    let cost = |share: &Share| share.cost_usd.unwrap_or_default().0;
    shares.sort_by(|a, b| cost(b).total_cmp(&cost(a)).then(b.tokens.cmp(&a.tokens)));
    shares
}

impl Share {
    fn add(&mut self, tokens: Tokens, cost: Dollars) {
        self.tokens += tokens;
        self.cost_usd = self.cost_usd.map(|sum| sum + cost);
    }
}

fn costliest(timelines: &[Timeline]) -> Vec<CostlyItem> {
    let mut items = Vec::new();
    for timeline in timelines {
        for (index, item) in timeline.thread.items.iter().enumerate() {
            let cost_usd = timeline.carried[index];
            if cost_usd.0 > 0.0 {
                items.push(CostlyItem {
                    label: item.label.clone(),
                    source: item.source,
                    tokens: timeline.sizes[index].unwrap_or_default(),
                    cost_usd,
                });
            }
        }
    }
    items.sort_by(|a, b| b.cost_usd.0.total_cmp(&a.cost_usd.0));
    items.truncate(COSTLIEST_ITEMS);
    items
}

fn misses(timelines: &[Timeline]) -> Vec<PlacedMiss> {
    let mut misses = Vec::new();
    for (thread, timeline) in timelines.iter().enumerate() {
        for (number, call) in (1..).zip(&timeline.calls) {
            if let Some(miss) = call.miss.clone() {
                misses.push(PlacedMiss {
                    thread,
                    call: number,
                    at_ms: call.at,
                    miss,
                });
            }
        }
    }
    misses
}
