//! What the guard says of a call.

use super::rule::{Effect, Rule};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// `rules` would allow it. If there are none, only the user can, each time.
    Ask {
        reason: String,
        rules: Vec<String>,
    },
    Deny(String),
}

impl Verdict {
    pub(super) fn ask(reason: String, rule: impl Into<String>) -> Self {
        Self::Ask {
            reason,
            rules: vec![rule.into()],
        }
    }

    pub fn insist(reason: String) -> Self {
        Self::Ask {
            reason,
            rules: Vec::new(),
        }
    }

    /// What a deny or ask rule says of `deed`.
    pub(super) fn by(rule: &Rule, deed: &str) -> Self {
        match rule.effect {
            Effect::Deny => Self::Deny(format!("{deed} is denied by the rule {}", rule.text)),
            _ => Self::insist(format!(
                "{deed} needs approval each time, by the ask rule {}",
                rule.text
            )),
        }
    }

    /// The verdict on doing both things: the stricter one, with the rules that both need.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Deny(reason), _) | (_, Self::Deny(reason)) => Self::Deny(reason),
            (Self::Allow, verdict) | (verdict, Self::Allow) => verdict,
            (Self::Ask { reason, rules }, _) | (_, Self::Ask { reason, rules })
                if rules.is_empty() =>
            {
                Self::insist(reason)
            }
            (
                Self::Ask { reason, mut rules },
                Self::Ask {
                    rules: mut more, ..
                },
            ) => {
                more.retain(|rule| !rules.contains(rule));
                rules.extend(more);
                Self::Ask { reason, rules }
            }
        }
    }
}

impl FromIterator<Self> for Verdict {
    fn from_iter<I: IntoIterator<Item = Self>>(verdicts: I) -> Self {
        verdicts.into_iter().fold(Self::Allow, Self::and)
    }
}
