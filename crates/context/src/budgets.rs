//! Every reserve and cap, as a share of the window with an upper bound.

use crate::Tokens;

/// Budgets in weight, the unit that content is measured in before calibration.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budgets {
    pub(crate) read: Tokens,
    pub(crate) result: Tokens,
    /// A failed command is mostly passing lines around a few that matter.
    pub(crate) failure: Tokens,
    pub(crate) round: Tokens,
    pub(crate) memo: Tokens,
    pub(crate) words: Tokens,
    pub(crate) ledger: Tokens,
    pub(crate) changed_files: Tokens,
    pub(crate) pin: Tokens,
    pub(crate) files: Tokens,
    pub(crate) tail: Tokens,
    pub(crate) skill: Tokens,
    pub(crate) skills: Tokens,
}

impl Budgets {
    /// `weight` converts a count of the provider's tokens.
    pub(crate) fn new(window: Tokens, weight: impl Fn(Tokens) -> Tokens) -> Self {
        let share = |fraction: f64, most: u64| weight(window.times(fraction).min(Tokens(most)));
        Self {
            read: share(0.15, 20_000),
            result: share(0.06, 6_000),
            failure: share(0.04, 3_000),
            round: share(0.25, 60_000),
            memo: share(0.07, 6_000),
            words: share(0.08, 24_000),
            ledger: share(0.05, 3_000),
            changed_files: share(0.02, 4_000),
            pin: share(0.04, 8_000),
            files: share(0.10, 10_000),
            tail: share(0.06, 3_000),
            skill: share(0.04, 5_000),
            skills: share(0.125, 25_000),
        }
    }

    /// The budgets for what a cut leaves, scaled down for a window that the usual ones would crowd.
    pub(crate) fn squeezed(self, factor: f64) -> Self {
        Self {
            round: self.round.times(factor),
            ledger: self.ledger.times(factor),
            files: self.files.times(factor),
            tail: self.tail.times(factor),
            skills: self.skills.times(factor),
            // The user's words and the list of changes give way last.
            words: self.words.times(factor.sqrt()),
            changed_files: self.changed_files.times(factor.sqrt()),
            ..self
        }
    }
}

/// The room kept for a reply. It also holds the memo and the message that asks for it.
pub(crate) fn reply_reserve(window: Tokens) -> Tokens {
    window.times(0.13).min(Tokens(32_000))
}

/// The largest prompt to send: the window, less the reply and a margin for error in the estimate.
pub(crate) fn ceiling(window: Tokens) -> Tokens {
    window - reply_reserve(window) - window.times(0.03)
}
