//! Weighs keeping against cutting, in money.
//!
//! Carrying a token costs one cache read a step. A cut stops that for what it drops, but pays to
//! write again what follows the last surviving cache entry, for the memo, and for what the model
//! then fetches again. The waste of carrying grows with the square of the time since the last cut
//! while the price of a cut stays about the same, so the average cost of a step is least when a cut
//! is made as soon as the waste has reached its price.

use std::fmt;

use super::Plan;
use super::draft::{Draft, Recipe, memo_weight};
use crate::cache;
use crate::layers::summary::MEMO_ATTEMPTS;
use crate::model::charge;
use crate::state::State;
use crate::{Dollars, Layer, Prices, Timestamp, Tokens, Trigger};

/// Published work finds that tasks suffer with less room than this.
const WARM_FLOOR: Tokens = Tokens(64_000);
/// A cold cache has to be written again anyway, so a cut then is worth making sooner.
const COLD_FLOOR: Tokens = Tokens(40_000);
/// A cut must drop at least this share of the prompt.
const LEAST_GAIN: f64 = 0.2;
/// A conversation is expected to go on for as long as it has lasted beyond this many steps. A
/// shorter one may end before any cut has paid for itself.
const SHORT_JOB_STEPS: u64 = 25;
/// Nothing is predicted further ahead than this.
const LONGEST_HORIZON_STEPS: u64 = 200;
/// The output of the step that asks for a file again.
const REFETCH_OUTPUT: Tokens = Tokens(100);
/// The share of its budget that a first memo is expected to use.
const FIRST_MEMO_SHARE: f64 = 0.25;
/// Only the ratios matter, for a model whose prices are unknown.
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
            Self::UnderFloor(floor) => write!(f, "nothing is cut to save money under {floor}"),
            Self::DoesNotPay => f.write_str("keeping is still cheaper than any cut"),
        }
    }
}

/// The prices that the next request will be charged at.
pub(crate) fn prices(state: &State) -> Prices {
    let prices = state.model.prices.unwrap_or(TYPICAL_PRICES);
    prices.at(state.tokens())
}

/// The cut that saves most, if it is time for it. It never touches the user's words.
pub(super) fn cut_for_price(state: &State, now: Timestamp) -> Result<Plan, Waiting> {
    let is_warm = state.cache.is_warm(now);
    let floor = floor(state, now);
    if state.tokens() < floor {
        return Err(Waiting::UnderFloor(floor));
    }
    if steps_left(state) == 0 {
        return Err(Waiting::DoesNotPay);
    }

    let mut candidates = Vec::new();
    for layer in [Layer::Snip, Layer::MicroCompact, Layer::Collapse] {
        let draft = Draft::new(state, Recipe::new(state, layer));
        let gains_enough = draft.weight <= state.weight().times(1.0 - LEAST_GAIN);
        let can_have_memo = state.cuts.memo_failures < MEMO_ATTEMPTS;
        if gains_enough && (!draft.needs_memo || can_have_memo) {
            candidates.push((appraise(state, now, &draft), draft));
        }
    }
    let (best, draft) = candidates
        .into_iter()
        .max_by(|(a, _), (b, _)| a.saving.0.total_cmp(&b.saving.0))
        .ok_or(Waiting::DoesNotPay)?;
    // The dropped tokens piled up evenly, so on average half of them were carried at each step.
    let wasted = best.per_step.0 * best.cycle_steps / 2.0;
    if best.saving <= Dollars(0.0) || wasted < best.outlay.0 {
        return Err(Waiting::DoesNotPay);
    }

    let cache = if is_warm { "warm" } else { "cold" };
    let why = if state.model.prices.is_some() {
        format!(
            "the cache is {cache}; it costs {} now and saves {} a step",
            best.outlay, best.per_step
        )
    } else {
        format!("the cache is {cache}, and at typical prices cutting is cheaper than keeping")
    };
    Ok(Plan::new(state, now, draft, Trigger::Price, &why))
}

/// The least size at which a cut for price can come, if the prompt goes on growing as it has.
pub(super) fn earliest_cut(state: &State, now: Timestamp) -> Tokens {
    let steps_to_wait = SHORT_JOB_STEPS.saturating_sub(state.totals.steps);
    let growth = state.cache.growth_per_step(state.totals.steps) * steps_to_wait as f64;
    floor(state, now).max(state.tokens() + Tokens(growth as u64))
}

fn floor(state: &State, now: Timestamp) -> Tokens {
    if state.cache.is_warm(now) {
        WARM_FLOOR
    } else {
        COLD_FLOOR
    }
}

fn steps_left(state: &State) -> u64 {
    let steps = state.totals.steps.saturating_sub(SHORT_JOB_STEPS);
    steps.min(LONGEST_HORIZON_STEPS)
}

pub(super) fn appraise(state: &State, now: Timestamp, draft: &Draft) -> Appraisal {
    let prices = prices(state);
    let write = if cache::lifetimes(state, now).tail {
        prices.write_long
    } else {
        prices.write
    };
    let send = |prompt: Tokens, cached: Tokens, price_of_rest: f64| {
        charge(cached, prices.read) + charge(prompt - cached, price_of_rest)
    };
    let before = state.meter.tokens(state.weight());
    let after = state.meter.tokens(draft.weight);
    let cached_now = cache::held_within(state, now, state.view.entries.len());
    let cached_after = cache::held_within(state, now, draft.intact).min(after);
    let keeping = send(before, cached_now, write);
    let cutting = send(after, cached_after, write);

    let mut memo = Dollars(0.0);
    if draft.needs_memo {
        let budgets = state.budgets();
        let length = memo_weight(state, &budgets).unwrap_or(budgets.memo.times(FIRST_MEMO_SHARE));
        memo = send(before, cached_now, prices.input)
            + charge(state.meter.tokens(length), prices.output);
    }

    let extra_step = charge(after, prices.read) + charge(REFETCH_OUTPUT, prices.output);
    let mut refetches = 0.0;
    for held in &draft.carried.evicted {
        let refetch = extra_step + charge(state.meter.tokens(held.weight), write);
        refetches += held.chance * refetch.0;
    }
    let refetches = Dollars(refetches * state.files.reread_rate());

    let outlay = cutting + memo + refetches - keeping;
    let per_step = charge(before - after, prices.read);
    let cycle_steps = (before - after).0 as f64 / state.cache.growth_per_step(state.totals.steps);
    let steps_saved = cycle_steps.min(steps_left(state) as f64);
    Appraisal {
        outlay,
        per_step,
        saving: Dollars(per_step.0 * steps_saved) - outlay,
        cycle_steps,
    }
}
