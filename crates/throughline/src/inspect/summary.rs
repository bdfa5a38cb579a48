//! The figures for a whole log. Serialised, they are the output of `--json`.

use std::collections::BTreeMap;

use serde::Serialize;
use throughline_context::{Dollars, Timestamp, Tokens, Usage};

use super::cache::Miss;
use super::log::{Agent, Log, Source};
use super::replay::Estimate;
use super::timeline::{Call, Timeline};

const COSTLIEST_ITEMS: usize = 5;
/// A prediction is right if it is off by no more than this share of the prompt.
const TOLERANCE: f64 = 0.05;

#[derive(Serialize)]
pub struct Summary {
    pub agent: Agent,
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
    pub source: Outlet,
    #[serde(skip)]
    pub label: &'static str,
    pub tokens: Tokens,
    pub cost_usd: Option<Dollars>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outlet {
    SideCalls,
    Output,
    #[serde(untagged)]
    Window(Source),
}

#[derive(Serialize)]
pub struct CostlyItem {
    pub label: String,
    pub source: Source,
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
    pub miss: Miss,
}

/// Cache reads predicted from times and sizes alone, against those reported.
#[derive(Serialize)]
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
        let measured: Tokens = calls()
            .map(Call::usage)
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
    pub fn of<'a>(calls: impl IntoIterator<Item = &'a Call<'a>>) -> Self {
        let (mut count, mut usage, mut cost_usd) = (0, Usage::default(), None);
        for call in calls {
            count += 1;
            usage += call.usage();
            if let Some(cost) = call.response.usage.and(call.cost()) {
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
    fn of<'a>(calls: impl Iterator<Item = &'a Call<'a>>) -> Option<Self> {
        let compared = |call: &Call| {
            Some([
                call.predicted_read?,
                call.usage().read?,
                call.usage().prompt(),
            ])
        };
        let rows: Vec<_> = calls.filter_map(compared).collect();
        let sum = |column: usize| rows.iter().map(|row| row[column]).sum::<Tokens>();
        let error = |&[predicted, read, _]: &[Tokens; 3]| Tokens(predicted.0.abs_diff(read.0));
        (!rows.is_empty()).then(|| Self {
            calls: rows.len(),
            calls_right: rows
                .iter()
                .filter(|row| error(row).share_of(row[2]) <= TOLERANCE)
                .count(),
            predicted_read_tokens: sum(0),
            recorded_read_tokens: sum(1),
            error: rows.iter().map(error).sum::<Tokens>().share_of(sum(2)),
        })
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
    let mut window = Source::ALL.map(|source| row(Outlet::Window(source), source.label()));
    let (mut asides, mut output) = (
        row(Outlet::SideCalls, "Side calls"),
        row(Outlet::Output, "Output"),
    );
    for timeline in timelines {
        window[Source::Unlogged as usize].add(Tokens(0), timeline.unlogged_cost);
        for (item, &cost) in timeline.thread.items.iter().zip(&timeline.carried) {
            window[item.source as usize].add(Tokens(0), cost);
        }
        for call in timeline
            .calls
            .iter()
            .filter(|call| call.response.usage.is_some())
        {
            let (mut usage, cost) = (call.usage(), call.cost().unwrap_or_default());
            if call.response.aside.is_some() {
                asides.add(usage.prompt() + usage.output, cost);
            } else {
                output.add(
                    std::mem::take(&mut usage.output),
                    cost - call.response.model.cost(&usage),
                );
                window
                    .iter_mut()
                    .zip(call.by_source)
                    .for_each(|(share, tokens)| share.tokens += tokens);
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
    let mut items: Vec<_> = (timelines.iter())
        .flat_map(|timeline| {
            timeline
                .thread
                .items
                .iter()
                .zip(&timeline.sizes)
                .zip(&timeline.carried)
        })
        .filter(|(_, cost)| cost.0 > 0.0)
        .collect();
    items.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
    (items.into_iter().take(COSTLIEST_ITEMS))
        .map(|((item, size), &cost_usd)| CostlyItem {
            label: item.label.clone(),
            source: item.source,
            tokens: size.unwrap_or_default(),
            cost_usd,
        })
        .collect()
}

fn misses(timelines: &[Timeline]) -> Vec<PlacedMiss> {
    let mut misses = Vec::new();
    for (thread, timeline) in timelines.iter().enumerate() {
        for (number, call) in (1..).zip(&timeline.calls) {
            misses.extend(call.miss.clone().map(|miss| PlacedMiss {
                thread,
                call: number,
                at_ms: call.at,
                miss,
            }));
        }
    }
    misses
}
