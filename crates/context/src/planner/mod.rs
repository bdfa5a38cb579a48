//! Decides whether to cut and how. It dry-runs layers 2 to 5, and is the only source of [`Cut`](crate::Cut)s.

mod cannot_fit;
mod commit;
mod draft;
mod price;

pub use cannot_fit::{CannotFit, Obstacle};
pub use commit::Sources;
use draft::Draft;

use crate::context::State;
use crate::layers::summary::MEMO_ATTEMPTS;
use crate::view::Entry;
use crate::{Context, Decision, Layer, Timestamp, Tokens, Trigger};

/// Providers tighten their limits on images past this many.
const MOST_IMAGES: usize = 20;
/// Leaves room for text under the smallest limit on a request's body, 20 MB.
const MOST_IMAGE_BYTES: usize = 15_000_000;
/// A cut under pressure must free at least this much of the room above the fixed part of the prompt.
const ROOM_TO_FREE: f64 = 0.55;
const MOST_FUTILE_SUMMARIES: u32 = 3;

/// When the planner may cut.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Policy {
    /// Whether to cut when that is cheaper than keeping, and not only under pressure. On by default.
    pub economy: bool,
    /// Whether a summary may replace the history unasked. On by default.
    pub auto_compact: bool,
    /// The prompt size that counts as pressure. Unset or larger, it is what the model's window allows.
    pub auto_compact_window: Option<Tokens>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            economy: true,
            auto_compact: true,
            auto_compact_window: None,
        }
    }
}

/// A cut that is wanted whatever the size of the prompt.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Demand {
    /// Summarise now, with this focus if it is not empty.
    Summary(String),
    /// Fold now, so that a memo passed to [`Context::cut`] replaces the current one.
    NewMemo,
    /// The provider rejected a thinking block: remove them all.
    DropThinking,
    /// The provider rejected an image or the size of the body: remove all images.
    DropMedia,
}

/// A cut that has been chosen but not made. It holds only for the state that it was planned on.
#[derive(Clone, Debug)]
pub struct Plan {
    draft: Draft,
    decision: Decision,
    asks_for_memo: bool,
    focus: Option<String>,
    /// The size that the prompt must not exceed afterwards.
    limit: Tokens,
}

impl Plan {
    /// What the cut would do, and why.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    pub(crate) fn focus(&self) -> Option<&str> {
        self.focus.as_deref()
    }

    /// How many entries the memo must account for, if one is to be asked for.
    pub(crate) fn memo_scope(&self) -> Option<usize> {
        self.asks_for_memo.then_some(self.draft.tail_start)
    }
}

impl Context {
    /// The cut to make before the next request, if any: the lightest that relieves pressure, or one that pays.
    ///
    /// # Errors
    /// If the request cannot be made to fit.
    pub fn plan(&self, now: Timestamp, policy: &Policy) -> Result<Option<Plan>, CannotFit> {
        let state = &self.0;
        if self.tokens() > self.compaction_point(policy) {
            return self.relieve(now, policy);
        }
        if let Some(draft) = state.excess_media() {
            return Ok(Some(state.plan_of(
                now,
                draft,
                Trigger::Pressure,
                "too many images for one request".into(),
            )));
        }
        Ok(policy
            .economy
            .then(|| state.cut_for_price(now).ok())
            .flatten())
    }

    /// The cut that meets `demand`, or `None` if there is nothing for it to remove.
    pub fn plan_for(&self, now: Timestamp, demand: Demand) -> Option<Plan> {
        let state = &self.0;
        let refused =
            |draft, why: &str| state.plan_of(now, draft, Trigger::Refusal, why.to_owned());
        match demand {
            Demand::DropThinking => Some(refused(
                state.without_thinking()?,
                "the provider cannot use the thinking",
            )),
            Demand::DropMedia => Some(refused(
                state.without_media(0)?,
                "the provider rejected an image",
            )),
            Demand::NewMemo => {
                let draft = state.draft(Layer::Collapse, state.budgets());
                let plan = state.plan_of(now, draft, Trigger::Manual, "the memo was edited".into());
                Some(Plan {
                    asks_for_memo: false,
                    ..plan
                })
            }
            Demand::Summary(focus) => {
                if state.cuts.just_summarised || state.view.last_round().is_none() {
                    return None;
                }
                let draft = state.deepest_needed(Layer::Summary, state.ceiling());
                let plan = state.plan_of(now, draft, Trigger::Manual, "asked for".into());
                Some(Plan {
                    asks_for_memo: true,
                    focus: Some(focus).filter(|focus| !focus.is_empty()),
                    ..plan
                })
            }
        }
    }

    /// The prompt size above which a cut is forced.
    pub fn compaction_point(&self, policy: &Policy) -> Tokens {
        let chosen = policy.auto_compact_window.filter(|_| policy.auto_compact);
        chosen.map_or(self.0.ceiling(), |window| window.min(self.0.ceiling()))
    }

    /// In words, what the planner would do now or what it is waiting for.
    pub fn outlook(&self, now: Timestamp, policy: &Policy) -> String {
        let point = self.compaction_point(policy);
        match self.plan(now, policy) {
            Ok(Some(Plan { decision, .. })) => {
                format!("{decision} ({}); keeps {}", decision.why, decision.kept)
            }
            Err(error) => error.to_string(),
            Ok(None) => {
                let waiting = self.0.cut_for_price(now).err().filter(|_| policy.economy);
                let why = waiting.map_or("the policy is to keep".to_owned(), |waiting| {
                    waiting.to_string()
                });
                format!(
                    "no cut at {} tokens: {why}; one is forced above {point}",
                    self.tokens()
                )
            }
        }
    }

    fn relieve(&self, now: Timestamp, policy: &Policy) -> Result<Option<Plan>, CannotFit> {
        let (state, limit) = (&self.0, self.compaction_point(policy));
        let trigger = if state.learned_window.is_some() {
            Trigger::Refusal
        } else {
            Trigger::Pressure
        };
        let why = format!("{} tokens is over the limit of {limit}", self.tokens());
        let plan = |draft| {
            Ok(Some(Plan {
                limit,
                ..state.plan_of(now, draft, trigger, why)
            }))
        };
        let lighter = [Layer::Snip, Layer::MicroCompact, Layer::Collapse].into_iter();
        if let Some(draft) = lighter
            .map(|layer| state.draft(layer, state.budgets()))
            .find(|d| state.is_enough(d, limit))
        {
            return plan(draft);
        }
        let heaviest = if policy.auto_compact {
            Layer::Summary
        } else {
            Layer::Collapse
        };
        let draft = state.deepest_needed(heaviest, limit);
        let after = state.meter.tokens(draft.weight);
        let thrashing = state.cuts.futile >= MOST_FUTILE_SUMMARIES;
        if self.tokens() <= state.ceiling() && after > limit.times(0.9) {
            // The chosen window is too small for what must stay, but the model's own still has room.
            Ok(None)
        } else if after > state.ceiling() || thrashing || draft.weight >= state.weight() {
            let obstacle = if policy.auto_compact {
                Obstacle::FixedPart
            } else {
                Obstacle::SummariesOff
            };
            Err(CannotFit::new(state, obstacle))
        } else {
            plan(draft)
        }
    }
}

impl State {
    fn is_enough(&self, draft: &Draft, limit: Tokens) -> bool {
        let (fixed, limit) = (self.fixed_weight(), self.meter.weight(limit));
        draft.weight <= (fixed + (limit - fixed).times(1.0 - ROOM_TO_FREE)).min(limit)
            && draft.weight < self.weight()
    }

    /// A fold that leaves as much as it can while still freeing enough room.
    fn deepest_needed(&self, layer: Layer, limit: Tokens) -> Draft {
        let squeezed = |factor| self.draft(layer, self.budgets().squeezed(factor));
        let roomy = |draft: &Draft| self.meter.tokens(draft.weight) <= limit.times(0.75);
        [1.0, 0.6, 0.3]
            .into_iter()
            .map(squeezed)
            .find(roomy)
            .unwrap_or_else(|| squeezed(0.1))
    }

    fn excess_media(&self) -> Option<Draft> {
        let sizes = self
            .view
            .live()
            .iter()
            .flat_map(Entry::images)
            .map(|image| image.data.len());
        let (count, bytes) = sizes.fold((0, 0), |(count, bytes), size| (count + 1, bytes + size));
        let too_many = count > MOST_IMAGES || bytes > MOST_IMAGE_BYTES;
        // Keep the newest entry's images if they are within the limits by themselves.
        let newest: Vec<_> = self
            .view
            .live()
            .last()?
            .images()
            .map(|image| image.data.len())
            .collect();
        let spared = usize::from(
            newest.len() <= MOST_IMAGES && newest.iter().sum::<usize>() <= MOST_IMAGE_BYTES,
        );
        too_many.then(|| self.without_media(spared)).flatten()
    }

    fn plan_of(&self, now: Timestamp, draft: Draft, trigger: Trigger, why: String) -> Plan {
        let decision = Decision {
            trigger,
            layer: draft.layer,
            before: self.meter.total(self.weight()),
            after: self.meter.tokens(draft.weight),
            kept: draft.kept.clone(),
            dropped: draft.dropped.clone(),
            why,
            abridged: Vec::new(),
            saving: self.model.prices.map(|_| self.appraise(now, &draft).saving),
        };
        let asks_for_memo = draft.needs_memo && self.cuts.memo_failures < MEMO_ATTEMPTS;
        Plan {
            draft,
            decision,
            asks_for_memo,
            focus: None,
            limit: self.ceiling(),
        }
    }
}
