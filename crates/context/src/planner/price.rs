//! Weighs keeping against cutting, in money.
//!
//! Carrying a token costs one cache read a step. A cut stops that for what it drops, but pays to write again what
//! follows the last surviving cache entry, for the memo, and for what the model then fetches again. The waste of
//! carrying grows with the square of the time since the last cut while the price of a cut stays about the same, so
//! the average cost of a step is least when a cut is made as soon as the waste has reached its price.

use std::fmt;

use super::Plan;
use super::draft::Draft;
use crate::context::State;
use crate::layers::summary::MEMO_ATTEMPTS;
use crate::model::charge;
use crate::{Dollars, Layer, Prices, Timestamp, Tokens, Trigger};

/// Published work finds that tasks suffer with less room than this.
const WARM_FLOOR: Tokens = Tokens(64_000);
const COLD_FLOOR: Tokens = Tokens(40_000);
/// A cut must drop at least this share of the prompt.
const LEAST_GAIN: f64 = 0.2;
/// A conversation is expected to go on for as long as it has lasted beyond this many steps. A shorter one may end
/// before any cut has paid for itself.
const SHORT_JOB_STEPS: u64 = 25;
/// Nothing is predicted further ahead than this.
const LONGEST_HORIZON_STEPS: u64 = 200;
/// The output of the step that asks for a file again.
const REFETCH_OUTPUT: Tokens = Tokens(100);
const TYPICAL_PRICES: Prices = Prices::new(3.0, 15.0, 0.3);

pub(super) struct Appraisal {
    /// What the cut costs now, beyond sending the prompt as it is. Negative when it saves at once.
    outlay: Dollars,
    /// What each later step saves.
    per_step: Dollars,
    /// The net saving over the steps likely to follow before the next cut.
    pub(super) saving: Dollars,
    /// The steps over which the dropped tokens piled up.
    cycle_steps: f64,
}

/// Why no cut is made for price.
pub(super) enum Waiting {
    UnderFloor(Tokens),
    DoesNotPay,
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnderFloor(floor) => write!(f, "nothing is cut for price under {floor}"),
            Self::DoesNotPay => f.write_str("keeping is still cheaper than any cut"),
        }
    }
}

impl State {
    pub(crate) fn prices(&self) -> Prices {
        self.model
            .prices
            .unwrap_or(TYPICAL_PRICES)
            .at(self.meter.total(self.weight()))
    }

    pub(crate) fn growth_per_step(&self) -> f64 {
        (self.cache.growth.0 as f64 / self.totals.steps.max(1) as f64).max(100.0)
    }

    pub(super) fn cut_for_price(&self, now: Timestamp) -> Result<Plan, Waiting> {
        let (tokens, warm) = (self.meter.total(self.weight()), self.is_warm(now));
        let floor = if warm { WARM_FLOOR } else { COLD_FLOOR };
        if tokens < floor {
            return Err(Waiting::UnderFloor(floor));
        }
        let can_refresh_memo =
            |draft: &Draft| draft.fold.is_some() && self.cuts.memo_failures < MEMO_ATTEMPTS;
        let candidates = [Layer::Snip, Layer::MicroCompact, Layer::Collapse]
            .into_iter()
            .map(|layer| self.draft(layer, self.budgets()))
            .filter(|draft| draft.weight <= self.weight().times(1.0 - LEAST_GAIN))
            .filter(|draft| !draft.needs_memo || can_refresh_memo(draft))
            .map(|draft| (self.appraise(now, &draft), draft));
        let (best, draft) = candidates
            .max_by(|(a, _), (b, _)| a.saving.0.total_cmp(&b.saving.0))
            .ok_or(Waiting::DoesNotPay)?;
        let wasted = best.per_step.0 * best.cycle_steps / 2.0;
        if self.steps_left() == 0 || best.saving <= Dollars(0.0) || wasted < best.outlay.0 {
            return Err(Waiting::DoesNotPay);
        }
        let cache = if warm { "warm" } else { "cold" };
        let why = match self.model.prices {
            Some(_) => format!(
                "the cache is {cache}; it costs {} now and saves {} a step",
                best.outlay, best.per_step
            ),
            None => format!(
                "the cache is {cache}, and at typical prices cutting is cheaper than keeping"
            ),
        };
        Ok(self.plan_of(now, draft, Trigger::Price, why))
    }

    fn steps_left(&self) -> u64 {
        self.totals
            .steps
            .saturating_sub(SHORT_JOB_STEPS)
            .min(LONGEST_HORIZON_STEPS)
    }

    pub(super) fn appraise(&self, now: Timestamp, draft: &Draft) -> Appraisal {
        let prices = self.prices();
        let write = if self.lifetimes(now).tail {
            prices.write_long
        } else {
            prices.write
        };
        let send = |prompt: Tokens, cached: Tokens, rest: f64| {
            charge(cached, prices.read) + charge(prompt - cached, rest)
        };
        let (before, after) = (
            self.meter.tokens(self.weight()),
            self.meter.tokens(draft.weight),
        );
        let cached = self.cached_within(now, self.view.entries.len());
        let keeping = send(before, cached, write);
        let cutting = send(
            after,
            self.cached_within(now, draft.intact).min(after),
            write,
        );
        let memo_size = self.meter.tokens(
            self.memo_weight()
                .unwrap_or(self.budgets().memo.times(0.25)),
        );
        let memo = match draft.needs_memo {
            true => send(before, cached, prices.input) + charge(memo_size, prices.output),
            false => Dollars(0.0),
        };
        let step = charge(after, prices.read) + charge(REFETCH_OUTPUT, prices.output);
        let refetch = |weight| step + charge(self.meter.tokens(weight), write);
        let refetches: f64 = draft
            .evicted
            .iter()
            .map(|held| held.chance * refetch(held.weight).0)
            .sum();

        let outlay = cutting + memo + Dollars(refetches * self.files.appetite()) - keeping;
        let per_step = charge(before - after, prices.read);
        let cycle_steps = (before - after).0 as f64 / self.growth_per_step();
        let saving = Dollars(per_step.0 * cycle_steps.min(self.steps_left() as f64)) - outlay;
        Appraisal {
            outlay,
            per_step,
            saving,
            cycle_steps,
        }
    }
}
