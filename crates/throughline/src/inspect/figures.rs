//! The figures that are the same for one thread, one log and many logs, as `--json` names them.

use std::collections::BTreeMap;

use serde::Serialize;
use throughline_context::{Dollars, Tokens};

use super::advice::{self, Advice};
use super::bill::{Amount, Bill, sort_by_cost};
use super::cache::MissCause;
use super::glossary;
use super::log::ItemSource;
use super::period::Day;
use super::replay::Estimate;
use super::sums::{CostlyItem, Expense, MissTotal, Prediction, Sums};
use super::timeline::UnloggedPart;
use crate::base::text::counted;

#[derive(Serialize)]
pub struct Figures {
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
    pub unbilled_compactions: usize,
    pub findings: Vec<Advice>,
    pub models: BTreeMap<String, Bill>,
    pub days: BTreeMap<Day, Bill>,
    /// Costliest first. Tokens and dollars both add up to the total.
    pub sources: Vec<Share>,
    pub costliest_items: Vec<CostlyItem>,
    pub miss_causes: Vec<CauseTotal>,
    pub prediction: Option<Prediction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Estimate>,
}

/// Tokens summed over every call that carried them.
#[derive(Serialize)]
pub struct Share {
    pub source: Expense,
    #[serde(flatten)]
    pub amount: Amount,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<PartShare>,
}

#[derive(Serialize)]
pub struct PartShare {
    pub part: UnloggedPart,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Serialize)]
pub struct CauseTotal {
    pub cause: MissCause,
    #[serde(flatten)]
    pub total: MissTotal,
}

impl Figures {
    pub fn new(sums: &Sums, skipped_lines: usize) -> Self {
        let mut miss_causes = Vec::new();
        for (&cause, &total) in &sums.misses {
            miss_causes.push(CauseTotal { cause, total });
        }
        sort_by_cost(&mut miss_causes, |row| row.total.amount.cost_usd);
        let measured = sums.measured_prompts;
        let read = sums.total.cache_read_tokens;
        Self {
            total: sums.total,
            hit_rate: (measured > Tokens(0)).then(|| read.share_of(measured)),
            peak_prompt_tokens: sums.peak_prompt,
            cuts: sums.cuts,
            skipped_lines,
            unpriced_calls: sums.unpriced_calls,
            calls_without_usage: sums.calls_without_usage,
            unbilled_compactions: sums.unbilled_compactions,
            findings: advice::give(sums),
            models: sums.models.clone(),
            days: sums.days.clone(),
            sources: shares(sums),
            costliest_items: sums.costliest_items.clone(),
            miss_causes,
            prediction: (sums.prediction.calls > 0).then_some(sums.prediction),
            replay: sums.replay.clone(),
        }
    }

    /// Its share of the cost, or of the tokens where there are no prices.
    pub fn share_of_total(&self, amount: Amount) -> f64 {
        match (amount.cost_usd, self.total.cost_usd) {
            (Some(cost), Some(whole)) if whole.0 > 0.0 => cost.0 / whole.0,
            _ => amount.tokens.share_of(self.total.tokens()),
        }
    }

    /// The cost and the largest share of it, in a sentence or two.
    pub fn headline(&self) -> String {
        if self.total.calls == 0 {
            return "No model calls.".to_owned();
        }
        let calls = counted(self.total.calls, "call");
        let mut headline = match self.total.cost_usd {
            Some(cost) if self.unpriced_calls > 0 => {
                let priced = counted(self.total.calls - self.unpriced_calls, "call");
                let unpriced = self.unpriced_calls;
                format!("{cost} for {priced}, and {unpriced} more of unknown cost.")
            }
            Some(cost) => format!("{cost} for {calls}."),
            None => format!("{calls}, of unknown cost."),
        };
        if let Some(largest) = self.sources.first() {
            let share = self.share_of_total(largest.amount) * 100.0;
            let mut what = glossary::term("", largest.source).label.to_lowercase();
            if largest.source == Expense::Window(ItemSource::Unlogged) {
                what += " (mostly the system prompt and tools)";
            }
            headline += &format!(" Largest share: {what}, {share:.0}%.");
        }
        if self.findings.is_empty() && self.total.cost_usd.is_some() {
            headline += " These figures point to no particular saving.";
        }
        headline
    }

    /// What the figures leave out.
    pub fn caveats(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.skipped_lines > 0 {
            let lines = counted(self.skipped_lines, "line");
            notes.push(format!("{lines} skipped as unreadable."));
        }
        if self.calls_without_usage > 0 {
            let calls = counted(self.calls_without_usage, "call");
            notes.push(format!("{calls} without usage, counted as free."));
        }
        if self.unbilled_compactions > 0 {
            let compactions = counted(self.unbilled_compactions, "compaction");
            notes.push(format!(
                "{compactions} left out of the cost: the agent did not log the summary's usage."
            ));
        }
        if self.unpriced_calls > 0 {
            let calls = counted(self.unpriced_calls, "call");
            let unpriced = self
                .models
                .iter()
                .filter(|(_, bill)| bill.cost_usd.is_none());
            let ids: Vec<_> = unpriced.map(|(id, _)| id.as_str()).collect();
            let ids = ids.join(", ");
            notes.push(format!(
                "{calls} left out of the cost: add {ids} to the `models` setting."
            ));
        }
        notes
    }
}

fn shares(sums: &Sums) -> Vec<Share> {
    // Without prices, a part of the bill is unknown and not free.
    let priced = |amount: Amount| Amount {
        tokens: amount.tokens,
        cost_usd: sums
            .total
            .cost_usd
            .and(amount.cost_usd.or(Some(Dollars(0.0)))),
    };
    let mut shares = Vec::new();
    for (&source, &amount) in &sums.expenses {
        let mut parts = Vec::new();
        if source == Expense::Window(ItemSource::Unlogged) {
            for part in UnloggedPart::ALL {
                let amount = priced(sums.unlogged_part(part));
                parts.push(PartShare { part, amount });
            }
            parts.retain(|part| part.amount.tokens > Tokens(0));
        }
        shares.push(Share {
            source,
            amount: priced(amount),
            parts,
        });
    }
    shares.retain(|share| share.amount.tokens > Tokens(0));
    shares.sort_by_key(|share| std::cmp::Reverse(share.amount.tokens));
    sort_by_cost(&mut shares, |share| share.amount.cost_usd);
    shares
}
