//! What the guard says of a call.

use super::rule::{Rule, RuleKind};

/// The endings of a reason that tell the model what to do instead.
const NAME_LITERALLY: &str = "; name each program and file literally";
pub(super) const USE_GREP: &str = "; Grep leaves it out";

/// The reason for a verdict, as a person is shown it.
pub fn without_advice(reason: &str) -> String {
    reason.replace(NAME_LITERALLY, "").replace(USE_GREP, "")
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Allow,
    /// Nothing allows it yet. The user may, and so would `rules`, of which there is at least one.
    Ask {
        reason: String,
        rules: Vec<String>,
    },
    /// Only the user can allow it, and only this once.
    AskEachTime(String),
    Deny(String),
}

impl Verdict {
    pub(super) fn ask(reason: String, rule: impl Into<String>) -> Self {
        Self::Ask {
            reason,
            rules: vec![rule.into()],
        }
    }

    /// What a deny or ask rule says of `action`, a phrase such as "reading .env".
    pub(super) fn by(rule: &Rule, action: &str) -> Self {
        if rule.kind == RuleKind::Deny {
            Self::Deny(format!("{action} is denied by the rule {}", rule.text))
        } else {
            Self::AskEachTime(format!(
                "{action} needs approval each time, by the ask rule {}",
                rule.text
            ))
        }
    }

    /// What is said when it is not known whether `rule` applies to `what`.
    pub(super) fn cannot_tell(what: &str, rule: &Rule) -> Self {
        Self::AskEachTime(format!(
            "{what} cannot be checked against the rule {} before it runs{NAME_LITERALLY}",
            rule.text
        ))
    }

    /// The verdict on doing both things: the stricter one, with the rules that both need.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Deny(reason), _) | (_, Self::Deny(reason)) => Self::Deny(reason),
            (Self::AskEachTime(reason), _) | (_, Self::AskEachTime(reason)) => {
                Self::AskEachTime(reason)
            }
            (Self::Allow, verdict) | (verdict, Self::Allow) => verdict,
            (Self::Ask { reason, mut rules }, Self::Ask { rules: more, .. }) => {
                for rule in more {
                    if !rules.contains(&rule) {
                        rules.push(rule);
                    }
                }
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
