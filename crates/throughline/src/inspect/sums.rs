//! All that is added up over calls. The sums of threads add up to a log's, and those of logs to an
//! overview's, so no log has to stay in memory.

use std::collections::BTreeMap;

use serde::Serialize;
use throughline_context::{Dollars, Tokens};

use super::advice::Evidence;
use super::bill::{Amount, Bill, sort_by_cost};
use super::cache::MissCause;
use super::log::{ItemSource, LogWriter};
use super::period::Day;
use super::replay::Estimate;
use super::timeline::{ByUnloggedPart, ModelCall, Timeline, UnloggedPart};

const COSTLIEST_ITEMS: usize = 5;
/// A prediction is right if it is off by no more than this share of the prompt.
const TOLERANCE: f64 = 0.05;

/// Whether to replay, and how.
#[derive(Clone, Copy)]
pub enum Replaying {
    No,
    /// `window` takes the place of each model's own.
    Yes {
        window: Option<Tokens>,
    },
}

#[derive(Clone, Default)]
pub struct Sums {
    pub total: Bill,
    /// The prompts of the calls that said how much they read from the cache.
    pub measured_prompts: Tokens,
    pub peak_prompt: Tokens,
    pub cuts: usize,
    pub unpriced_calls: usize,
    pub calls_without_usage: usize,
    /// Compactions whose request for a summary is not in the log.
    pub unbilled_compactions: usize,
    pub models: BTreeMap<String, Bill>,
    pub days: BTreeMap<Day, Bill>,
    pub expenses: BTreeMap<Expense, Amount>,
    pub unlogged: ByUnloggedPart<Amount>,
    pub costliest_items: Vec<CostlyItem>,
    pub misses: BTreeMap<MissCause, MissTotal>,
    pub prediction: Prediction,
    pub evidence: BTreeMap<LogWriter, Evidence>,
    pub replay: Option<Estimate>,
}

/// What tokens were spent on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Expense {
    SideCalls,
    Output,
    #[serde(untagged)]
    Window(ItemSource),
}

#[derive(Clone, Serialize)]
pub struct CostlyItem {
    pub label: String,
    pub source: ItemSource,
    pub tokens: Tokens,
    pub cost_usd: Dollars,
    /// How many calls carried it.
    pub calls: usize,
    pub thread: usize,
    /// The call that first sent it, counted from 1 within the thread.
    pub call: usize,
    /// Its place among the thread's items.
    pub index: usize,
    /// Its log, when there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct MissTotal {
    pub misses: usize,
    #[serde(flatten)]
    pub amount: Amount,
}

impl MissTotal {
    pub fn add(&mut self, other: Self) {
        self.misses += other.misses;
        self.amount.add(other.amount);
    }
}

/// Cache reads predicted from times and sizes alone, against those reported.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Prediction {
    pub calls: usize,
    pub calls_right: usize,
    pub predicted_read_tokens: Tokens,
    pub recorded_read_tokens: Tokens,
    /// The calls' absolute errors, summed, as a share of their prompts.
    pub error: f64,
    #[serde(skip)]
    errors: Tokens,
    #[serde(skip)]
    prompts: Tokens,
}

impl Prediction {
    fn of(call: &ModelCall) -> Option<Self> {
        let predicted = call.predicted_read?;
        let read = call.usage().read?;
        let errors = Tokens(predicted.0.abs_diff(read.0));
        let prompts = call.usage().prompt();
        let error = errors.share_of(prompts);
        Some(Self {
            calls: 1,
            calls_right: usize::from(error <= TOLERANCE),
            predicted_read_tokens: predicted,
            recorded_read_tokens: read,
            error,
            errors,
            prompts,
        })
    }

    fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.calls_right += other.calls_right;
        self.predicted_read_tokens += other.predicted_read_tokens;
        self.recorded_read_tokens += other.recorded_read_tokens;
        self.errors += other.errors;
        self.prompts += other.prompts;
        self.error = self.errors.share_of(self.prompts);
    }
}

impl Sums {
    /// The sums of each thread of a log that `agent` wrote.
    pub fn of_threads(agent: LogWriter, timelines: &[Timeline], replaying: Replaying) -> Vec<Self> {
        let mut threads = Vec::new();
        for (thread, timeline) in timelines.iter().enumerate() {
            let mut sums = Self::default();
            for call in timeline.counted_calls() {
                sums.add_call(call);
            }
            sums.add_items(timeline, thread);
            // Most of our own cuts need no summary, and those that do have it in the log.
            if agent != LogWriter::Throughline {
                sums.unbilled_compactions = timeline.cuts_without_summary_usage;
            }
            let evidence = Evidence::of(agent, timeline, thread == 0, &sums);
            sums.evidence.insert(agent, evidence);
            if let Replaying::Yes { window } = replaying {
                sums.replay = Some(Estimate::of(timeline, window));
            }
            threads.push(sums);
        }
        threads
    }

    pub fn total_of<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for part in parts {
            total.add(part);
        }
        total
    }

    pub fn expense(&self, source: ItemSource) -> Amount {
        let amount = self.expenses.get(&Expense::Window(source));
        amount.copied().unwrap_or_default()
    }

    pub fn unlogged_part(&self, part: UnloggedPart) -> Amount {
        self.unlogged[part as usize]
    }

    pub fn misses_by(&self, cause: MissCause) -> MissTotal {
        self.misses.get(&cause).copied().unwrap_or_default()
    }

    /// The day of the first call that has a time.
    pub fn first_day(&self) -> Option<Day> {
        self.days.keys().copied().find(|day| day.is_known())
    }

    fn add_call(&mut self, call: &ModelCall) {
        let bill = Bill::of(call);
        self.total.add(&bill);
        self.days.entry(Day::of(call.at)).or_default().add(&bill);
        self.cuts += call.cuts.len();
        let Some(usage) = call.response.usage else {
            self.calls_without_usage += 1;
            return;
        };
        let model = &call.response.model;
        self.models.entry(model.id.clone()).or_default().add(&bill);
        self.unpriced_calls += usize::from(bill.cost_usd.is_none());
        self.peak_prompt = self.peak_prompt.max(usage.prompt());
        // A provider that does not report its reads has no part in the hit rate.
        if usage.read.is_some() {
            self.measured_prompts += usage.prompt();
        }
        if let Some(prediction) = Prediction::of(call) {
            self.prediction.add(prediction);
        }
        if let Some(miss) = &call.miss {
            let amount = Amount {
                tokens: miss.tokens,
                cost_usd: miss.cost_usd,
            };
            let total = self.misses.entry(miss.cause).or_default();
            total.add(MissTotal { misses: 1, amount });
        }

        let cost = bill.cost_usd.unwrap_or_default();
        if call.response.aside.is_some() {
            self.spend(Expense::SideCalls, bill.tokens(), cost);
            return;
        }
        let mut prompt_only = usage;
        prompt_only.output = Tokens(0);
        self.spend(
            Expense::Output,
            usage.output,
            cost - model.cost(&prompt_only),
        );
        // What these tokens cost is known by item, not by call.
        for (source, tokens) in ItemSource::ALL.into_iter().zip(call.by_source) {
            self.spend(Expense::Window(source), tokens, Dollars(0.0));
        }
    }

    fn add_items(&mut self, timeline: &Timeline, thread: usize) {
        self.unlogged = timeline.unlogged;
        for part in timeline.unlogged {
            let cost = part.cost_usd.unwrap_or_default();
            self.spend(Expense::Window(ItemSource::Unlogged), Tokens(0), cost);
        }
        for (index, item) in timeline.thread.items.iter().enumerate() {
            let carried = timeline.carried[index];
            self.spend(Expense::Window(item.source), Tokens(0), carried.cost);
            let last_place = self.costliest_items.get(COSTLIEST_ITEMS - 1);
            if carried.cost > last_place.map_or(Dollars(0.0), |last| last.cost_usd) {
                self.rank(CostlyItem {
                    label: item.label.clone(),
                    source: item.source,
                    tokens: carried.size.unwrap_or_default(),
                    cost_usd: carried.cost,
                    calls: carried.calls,
                    thread,
                    call: carried.first_call + 1,
                    index,
                    path: None,
                });
            }
        }
    }

    fn spend(&mut self, expense: Expense, tokens: Tokens, cost: Dollars) {
        let amount = self.expenses.entry(expense).or_default();
        amount.add(Amount::new(tokens, cost));
    }

    fn rank(&mut self, item: CostlyItem) {
        self.costliest_items.push(item);
        sort_by_cost(&mut self.costliest_items, |item| Some(item.cost_usd));
        self.costliest_items.truncate(COSTLIEST_ITEMS);
    }

    fn add(&mut self, other: &Self) {
        self.total.add(&other.total);
        self.measured_prompts += other.measured_prompts;
        self.peak_prompt = self.peak_prompt.max(other.peak_prompt);
        self.cuts += other.cuts;
        self.unpriced_calls += other.unpriced_calls;
        self.calls_without_usage += other.calls_without_usage;
        self.unbilled_compactions += other.unbilled_compactions;
        self.prediction.add(other.prediction);
        for (model, bill) in &other.models {
            self.models.entry(model.clone()).or_default().add(bill);
        }
        for (&day, bill) in &other.days {
            self.days.entry(day).or_default().add(bill);
        }
        for (&expense, &amount) in &other.expenses {
            self.expenses.entry(expense).or_default().add(amount);
        }
        for (part, amount) in self.unlogged.iter_mut().zip(other.unlogged) {
            part.add(amount);
        }
        for item in &other.costliest_items {
            self.rank(item.clone());
        }
        for (&cause, &total) in &other.misses {
            self.misses.entry(cause).or_default().add(total);
        }
        for (&agent, evidence) in &other.evidence {
            self.evidence.entry(agent).or_default().add(evidence);
        }
        if let Some(estimate) = &other.replay {
            match &mut self.replay {
                Some(sum) => sum.add(estimate),
                None => self.replay = Some(estimate.clone()),
            }
        }
    }
}
