//! Ways in which a body can give way to a server or proxy that has refused it. The encoders carry
//! them out.

use std::fmt;

use super::refusal::{OUTPUT_CAP_FIELDS, contains_any};
use crate::Tokens;

/// A reply shorter than this is of little use, so a refusal of one is reported instead.
const LEAST_OUTPUT_CAP: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Concession {
    /// The optional field of this name is left out.
    Without(&'static str),
    /// Some of OpenAI's models take tools on Chat Completions only with reasoning off.
    ReasoningOff,
    /// OpenAI's newer models want `max_completion_tokens`, which many other servers do not know.
    RenamedOutputCap,
    OutputCap(Tokens),
    /// DeepSeek wants the field even on replies that another model wrote.
    BlankReasoning,
    NoPastReasoning,
    /// Some chat templates allow no user message straight after a tool's.
    AlternatingRoles,
    NoDeferredTools,
}

/// Each concession with the words that call for it in a refusal. The narrower come first.
#[rustfmt::skip]
const OFFERS: [(Concession, &[&str]); 15] = [
    (Concession::RenamedOutputCap, &["max_completion_tokens"]),
    (Concession::Without("ttl"), &["ttl"]),
    (Concession::Without("cache_control"), &["cache_control"]),
    (Concession::Without("prompt_cache_key"), &["prompt_cache_key"]),
    (Concession::Without("stream_options"), &["stream_options", "include_usage"]),
    (Concession::ReasoningOff, &["tools with reasoning_effort"]),
    (Concession::Without("reasoning_effort"), &["reasoning_effort"]),
    (Concession::Without("output_config"), &["output_config", "effort"]),
    (Concession::BlankReasoning, &["must be passed back", "reasoning_content is missing"]),
    (Concession::Without("thinking"), &["thinking"]),
    (Concession::Without("include"), &["'include'", "encrypted_content"]),
    (Concession::Without("reasoning"), &["reasoning"]),
    (Concession::NoPastReasoning, &["reasoning"]),
    (Concession::AlternatingRoles, &["must alternate", "after role 'tool'"]),
    (Concession::NoDeferredTools, &["defer_loading", "tool_reference"]),
];

/// The concessions that `refusal` calls for, in the order to try them. `asked` is the longest
/// reply that the refused body allowed.
pub(super) fn offers(refusal: &str, asked: Tokens) -> Vec<Concession> {
    let refusal = refusal.to_lowercase();
    let mut offers = Vec::new();
    for (offer, words) in OFFERS {
        if contains_any(&refusal, words) {
            offers.push(offer);
        }
    }
    if contains_any(&refusal, &OUTPUT_CAP_FIELDS) && asked.0 > LEAST_OUTPUT_CAP {
        offers.push(Concession::OutputCap(lower_cap(&refusal, asked)));
    }
    offers
}

/// The cap that `refusal` names, or else half of the one refused.
fn lower_cap(refusal: &str, asked: Tokens) -> Tokens {
    let named = refusal
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .filter(|cap| (LEAST_OUTPUT_CAP..asked.0).contains(cap))
        .max();
    Tokens(named.unwrap_or(asked.0 / 2))
}

impl fmt::Display for Concession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Without(field) => write!(f, "without `{field}`"),
            Self::ReasoningOff => {
                f.write_str("with reasoning off (the Responses format keeps it on)")
            }
            Self::RenamedOutputCap => f.write_str("with `max_completion_tokens`"),
            Self::OutputCap(most) => write!(f, "with replies of at most {} tokens", most.0),
            Self::BlankReasoning => f.write_str("with `reasoning_content` on every reply"),
            Self::NoPastReasoning => f.write_str("without the reasoning of earlier replies"),
            Self::AlternatingRoles => f.write_str("with what follows a tool's result joined to it"),
            Self::NoDeferredTools => f.write_str("with every loaded tool sent in full"),
        }
    }
}
