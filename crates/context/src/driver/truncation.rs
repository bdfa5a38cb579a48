//! Notices a server that drops the start of a long prompt, and says so only by counting less.

use super::Warning;
use crate::{Context, Demand, Refusal, RefusalKind, Reply, Tokens};

pub(super) const REMEDY: &str = "raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)";

/// No server has a smaller window, so a lower count means that it does not count properly.
const SMALLEST_REAL_WINDOW: Tokens = Tokens(2_000);
/// A count below this share of an estimate that rests on an earlier count is suspicious.
const LEAST_SHARE_OF_CALIBRATED: f64 = 0.7;
/// Without an earlier count, a frugal tokenizer alone can explain a count of half the estimate.
const LEAST_SHARE_OF_UNCALIBRATED: f64 = 0.45;

/// Whether the server might cut a long prompt short instead of refusing it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Truncation {
    /// It refuses, as Anthropic and OpenAI do. Its counts are not questioned.
    #[default]
    Never,
    /// A low count earns a warning and no more. This suits a hosted service with a stated window,
    /// which may spread requests over servers that count differently.
    Unlikely,
    /// A count that has stopped growing with the prompt is taken as proof: the reply is discarded,
    /// and the prompt is shrunk. This suits Ollama, and any server whose window is not known.
    Possible,
}

/// What the count in a reply says of the prompt that the model saw.
pub(super) enum Finding {
    Whole,
    Doubtful(Warning),
    /// With the refusal that the server should have given.
    Truncated(Refusal),
}

impl Truncation {
    pub(super) fn examine(self, context: &Context, reply: &Reply) -> Finding {
        let Some(usage) = reply.usage else {
            return Finding::Whole;
        };
        let counted = usage.prompt();
        if self == Self::Never || counted < SMALLEST_REAL_WINDOW {
            return Finding::Whole;
        }
        // The first comparison spares the common case the cost of planning two cuts.
        let is_within = |bound| counted <= bound && counted + uncounted(context, reply) <= bound;

        let sent = &reply.sent;
        let estimate = sent.estimate;
        let earlier_prompt = sent.predicted_read;
        let has_grown = sent.calibrated && earlier_prompt < estimate;
        if self == Self::Possible && has_grown && is_within(earlier_prompt) {
            let kind = RefusalKind::Overflow {
                limit: Some(earlier_prompt),
                counted: None,
            };
            let message = format!(
                "the server counted {counted} tokens of a prompt of about {estimate}, \
                 so it is cutting prompts short: {REMEDY}"
            );
            return Finding::Truncated(Refusal::new(kind, message));
        }

        let least_share = if sent.calibrated {
            LEAST_SHARE_OF_CALIBRATED
        } else {
            LEAST_SHARE_OF_UNCALIBRATED
        };
        if is_within(estimate.times(least_share)) {
            return Finding::Doubtful(Warning::MaybeTruncated { counted, estimate });
        }
        Finding::Whole
    }
}

/// What an honest server may leave out of its count: chat templates drop old thinking, and servers
/// differ tenfold in what they count for an image.
fn uncounted(context: &Context, reply: &Reply) -> Tokens {
    let mut total = Tokens(0);
    for demand in [Demand::DropThinking, Demand::DropMedia] {
        if let Some(plan) = context.plan_for(reply.sent.at, demand) {
            total += plan.decision().before - plan.decision().after;
        }
    }
    total
}
