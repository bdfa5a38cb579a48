//! Decides whether to cut and how. It dry-runs layers 2 to 5, and is the only source of
//! [`Cut`](crate::Cut)s.

mod cannot_fit;
mod carry;
mod commit;
mod draft;
mod fold;
mod pressure;
mod price;
mod restore;

pub use cannot_fit::{CannotFit, Obstacle};
pub use commit::Sources;
use draft::{Draft, Recipe};
pub(crate) use price::prices;

use crate::layers::summary::MEMO_ATTEMPTS;
use crate::layers::{media, nominations};
use crate::state::State;
use crate::view::View;
use crate::{Context, Decision, Event, Id, Layer, Memo, Timestamp, Tokens, Trigger};

/// When the planner may cut.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Policy {
    /// Whether to cut when that is cheaper than keeping, and not only under pressure. On by
    /// default.
    pub economy: bool,
    /// Whether a summary may replace the history unasked. On by default.
    pub auto_compact: bool,
    /// The prompt size that counts as pressure. Unset or larger, it is what the model's window
    /// allows.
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

impl Policy {
    /// Sets whether to cut when that is cheaper than keeping.
    #[must_use]
    pub fn with_economy(mut self, economy: bool) -> Self {
        self.economy = economy;
        self
    }

    /// Sets whether a summary may replace the history unasked.
    #[must_use]
    pub fn with_auto_compact(mut self, auto_compact: bool) -> Self {
        self.auto_compact = auto_compact;
        self
    }

    /// Sets the prompt size that counts as pressure.
    #[must_use]
    pub fn with_auto_compact_window(mut self, window: Tokens) -> Self {
        self.auto_compact_window = Some(window);
        self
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

/// A cut that has been chosen but not made. Whatever is recorded in the meantime is kept by it.
#[derive(Clone, Debug)]
pub struct Plan {
    draft: Draft,
    decision: Decision,
    asks_for_memo: bool,
    focus: Option<String>,
    /// The size that the prompt must not exceed afterwards.
    limit: Tokens,
    /// The prompt that it was planned on.
    digest: String,
    /// The first record that it leaves verbatim.
    tail_from: Id,
}

impl Plan {
    fn new(state: &State, now: Timestamp, draft: Draft, trigger: Trigger, why: &str) -> Self {
        let has_prices = state.model.prices.is_some();
        let decision = Decision {
            trigger,
            layer: draft.recipe.layer,
            before: state.tokens(),
            after: state.meter.tokens(draft.weight),
            kept: draft.kept.clone(),
            dropped: draft.dropped.clone(),
            why: why.to_owned(),
            saving: has_prices.then(|| price::appraise(state, now, &draft).saving),
            abridged: draft.abridged.clone(),
        };
        let first_in_tail = state.view.entries.get(draft.tail_start);
        Self {
            decision,
            asks_for_memo: draft.needs_memo && state.cuts.memo_failures < MEMO_ATTEMPTS,
            focus: None,
            limit: state.ceiling(),
            digest: state.digest(&state.view.entries),
            tail_from: first_in_tail.map_or(state.next_id(), |entry| entry.id),
            draft,
        }
    }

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

    /// The part of the memo's prompt that names the messages that this cut could release.
    pub(crate) fn release_offer(&self, view: &View) -> String {
        match &self.draft.fold {
            Some(fold) if self.decision.trigger != Trigger::Price => {
                let earlier = view.said().filter(|_| fold.appends);
                nominations::offer(earlier.chain(&fold.segment.said))
            }
            _ => String::new(),
        }
    }

    /// Drafts the cut again if the conversation has moved on, with all that is new in its tail. A
    /// fold keeps only the entries that it lists, and "unchanged" may have been said since of a
    /// result that is to be cleared.
    fn catch_up(&mut self, state: &State) {
        let recipe = self.draft.recipe;
        if recipe.layer == Layer::Snip || self.digest == state.digest(&state.view.entries) {
            return;
        }
        let recipe = Recipe {
            tail_from: Some(self.tail_from),
            ..recipe
        };
        self.draft = Draft::new(state, recipe);
        self.decision.before = state.tokens();
        self.decision.kept = self.draft.kept.clone();
        self.decision.dropped = self.draft.dropped.clone();
        self.decision.abridged = self.draft.abridged.clone();
    }
}

impl Context {
    /// The cut to make before the next request, if any: the lightest that relieves pressure, or one
    /// that pays.
    ///
    /// # Errors
    /// If the request cannot be made to fit.
    pub fn plan(&self, now: Timestamp, policy: &Policy) -> Result<Option<Plan>, CannotFit> {
        let state = &self.0;
        let limit = self.compaction_point(policy);
        if self.tokens() > limit
            && let Some(draft) = pressure::plan_under_pressure(state, limit, policy.auto_compact)?
        {
            let trigger = if state.limit.just_refused {
                Trigger::Refusal
            } else {
                Trigger::Pressure
            };
            let why = format!("{} tokens is over the limit of {limit}", self.tokens());
            let mut plan = Plan::new(state, now, draft, trigger, &why);
            plan.limit = limit;
            return Ok(Some(plan));
        }
        if let Some(kept) = media::newest_that_fit(state.view.live())
            && let Some(draft) = Draft::without_media(state, kept)
        {
            let why = "too many images for one request";
            return Ok(Some(Plan::new(state, now, draft, Trigger::Pressure, why)));
        }
        if policy.economy {
            return Ok(price::cut_for_price(state, now).ok());
        }
        Ok(None)
    }

    /// The cut that meets `demand`, or `None` if there is nothing for it to remove.
    pub fn plan_for(&self, now: Timestamp, demand: Demand) -> Option<Plan> {
        let state = &self.0;
        match demand {
            Demand::DropThinking => {
                let draft = Draft::without_thinking(state)?;
                let why = "the provider cannot use the thinking";
                Some(Plan::new(state, now, draft, Trigger::Refusal, why))
            }
            Demand::DropMedia => {
                let draft = Draft::without_media(state, 0)?;
                let why = "the provider rejected an image";
                Some(Plan::new(state, now, draft, Trigger::Refusal, why))
            }
            Demand::NewMemo => {
                let draft = Draft::new(state, Recipe::new(state, Layer::Collapse));
                let mut plan = Plan::new(state, now, draft, Trigger::Manual, "the memo was edited");
                plan.asks_for_memo = false;
                Some(plan)
            }
            Demand::Summary(focus) => {
                if state.cuts.just_summarised || state.view.last_round().is_none() {
                    return None;
                }
                let draft = pressure::heavy_cut(state, Layer::Summary, state.ceiling());
                let mut plan = Plan::new(state, now, draft, Trigger::Manual, "asked for");
                plan.asks_for_memo = true;
                plan.focus = Some(focus).filter(|focus| !focus.is_empty());
                Some(plan)
            }
        }
    }

    /// The event that makes the planned cut. Nothing changes until you record it.
    ///
    /// If the plan needs a memo and `memo` is `None`, a labelled mechanical digest takes its place.
    #[must_use]
    pub fn cut(&self, plan: Plan, memo: Option<Memo>, sources: &mut impl Sources) -> Event {
        Event::Cut(Box::new(commit::cut(&self.0, plan, memo, sources)))
    }

    /// The prompt size above which a cut is forced.
    pub fn compaction_point(&self, policy: &Policy) -> Tokens {
        let chosen = policy.auto_compact_window.filter(|_| policy.auto_compact);
        chosen.map_or(self.0.ceiling(), |window| window.min(self.0.ceiling()))
    }

    /// A cheap estimate of the prompt size at which the next cut comes, for a meter. It is never over
    /// the [`compaction_point`](Self::compaction_point). A cut for price may come later than this.
    pub fn expected_cut(&self, now: Timestamp, policy: &Policy) -> Tokens {
        let forced = self.compaction_point(policy);
        if policy.economy {
            price::earliest_cut(&self.0, now).min(forced)
        } else {
            forced
        }
    }

    /// In words, what the planner would do now or what it is waiting for.
    pub fn outlook(&self, now: Timestamp, policy: &Policy) -> String {
        match self.plan(now, policy) {
            Ok(Some(Plan { decision, .. })) => {
                format!("{decision} ({}); keeps {}", decision.why, decision.kept)
            }
            Err(error) => error.to_string(),
            Ok(None) => {
                let why = match price::cut_for_price(&self.0, now) {
                    Err(waiting) if policy.economy => waiting.to_string(),
                    _ => "cuts that only save money are off".to_owned(),
                };
                format!(
                    "no cut at {} tokens: {why}; one is forced above {}",
                    self.tokens(),
                    self.compaction_point(policy)
                )
            }
        }
    }
}
