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
    /// Some servers that imitate the Responses API know no `developer` role.
    SystemRole,
    /// Mistral refuses the ids that other servers make.
    StrictCallIds,
    /// Gemini wants a signature on each call of the current turn, and has a stand-in for the calls
    /// that have lost theirs.
    PlaceholderSignatures,
}

/// Each concession with the words that call for it in a refusal. The narrower come first.
#[rustfmt::skip]
const OFFERS: [(Concession, &[&str]); 22] = [
    (Concession::RenamedOutputCap, &["max_completion_tokens"]),
    (Concession::PlaceholderSignatures, &["thought_signature", "thought signature"]),
    (Concession::StrictCallIds, &["call id", "call_id", "].id", "tool_use.id"]),
    (Concession::Without("prompt_cache_breakpoint"), &["prompt_cache_breakpoint"]),
    (Concession::Without("display"), &["display"]),
    (Concession::Without("summary"), &["summary", "summaries"]),
    (Concession::SystemRole, &["developer", "message role"]),
    (Concession::Without("status"), &[".status"]),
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
    (Concession::NoPastReasoning, &["reasoning", "thinking"]),
    (Concession::AlternatingRoles, &["must alternate", "after role 'tool'"]),
    (Concession::NoDeferredTools, &["defer_loading", "tool_reference"]),
];

/// The search for what gets a body past one refusal.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Bargain {
    /// In lower case.
    refusal: String,
    /// The offers that have been made, oldest first. Only the last is in force.
    made: Vec<Vec<Concession>>,
}

impl Bargain {
    pub(super) fn new(refusal: &str) -> Self {
        Self {
            refusal: refusal.to_lowercase(),
            made: Vec::new(),
        }
    }

    pub(super) fn is_about(&self, refusal: &str) -> bool {
        self.refusal == refusal.to_lowercase()
    }

    /// The concessions to take back, now that the refusal has come again. A lower cap stays, since
    /// the next one to try is half of it.
    pub(super) fn withdraw(&self) -> Vec<Concession> {
        let mut in_vain = self.made.last().cloned().unwrap_or_default();
        in_vain.retain(|concession| !matches!(concession, Concession::OutputCap(_)));
        in_vain
    }

    /// What is left to offer, in the order to try: each concession that the refusal calls for, then
    /// all that changed the body together, then a cap below the `asked` one.
    pub(super) fn offers(&self, asked: Tokens) -> Vec<Vec<Concession>> {
        let mut offers = Vec::new();
        let mut together = Vec::new();
        for (concession, words) in OFFERS {
            if self.made.contains(&vec![concession]) {
                together.push(concession);
            } else if contains_any(&self.refusal, words) {
                offers.push(vec![concession]);
            }
        }
        if !together.is_empty() && !self.made.contains(&together) {
            offers.push(together);
        }
        if contains_any(&self.refusal, &OUTPUT_CAP_FIELDS) && asked.0 > LEAST_OUTPUT_CAP {
            let cap = lower_cap(&self.refusal, asked);
            offers.push(vec![Concession::OutputCap(cap)]);
        }
        offers
    }

    /// Notes that `offer` is in force, and returns it in words.
    pub(super) fn make(&mut self, offer: Vec<Concession>) -> String {
        let words: Vec<String> = offer.iter().map(Concession::to_string).collect();
        self.made.push(offer);
        words.join(" and ")
    }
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
            Self::SystemRole => f.write_str("with the system prompt in the role `system`"),
            Self::StrictCallIds => f.write_str("with call ids of nine letters and digits"),
            Self::PlaceholderSignatures => f.write_str("with a stand-in for each lost signature"),
        }
    }
}
