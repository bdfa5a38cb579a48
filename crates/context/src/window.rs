//! How the window is divided between prompt and reply, and what refusals have taught of its size.

use serde::{Deserialize, Serialize};

use crate::Tokens;

/// The room kept for a reply. It also holds a memo and the message that asks for it.
const REPLY_SHARE: f64 = 0.13;
const MOST_REPLY_RESERVE: Tokens = Tokens(32_000);
/// The margin for error in an estimate that rests on a reported count.
const MARGIN_SHARE: f64 = 0.03;
/// How far off an estimate can be at worst, as a share of the prompt.
const WORST_ERROR: f64 = 0.15;
/// Enough for long thinking and a large file, without inviting a runaway reply.
const LONGEST_REPLY: Tokens = Tokens(64_000);
/// How far to back off when the provider names no limit.
const BACK_OFF: f64 = 0.85;
/// A guess at the window stops once at this many times the fixed part of the prompt before it goes
/// lower. So small a prompt is more likely to have been refused for the reply that it allowed.
const WORKABLE_MULTIPLE: f64 = 3.0;
/// Each time that a limit proves to be still there, it is kept for this many times as long.
const PATIENCE_FACTOR: u32 = 4;

fn reply_reserve(window: Tokens) -> Tokens {
    window.times(REPLY_SHARE).min(MOST_REPLY_RESERVE)
}

/// The largest prompt to send: the window, less the reply and the margin.
pub(crate) fn ceiling(window: Tokens) -> Tokens {
    window - reply_reserve(window) - window.times(MARGIN_SHARE)
}

/// The longest reply to allow after a prompt of about `prompt` tokens.
pub(crate) fn max_output(window: Tokens, prompt: Tokens, models_most: Tokens) -> Tokens {
    let room = window - prompt - window.times(MARGIN_SHARE);
    // Some servers refuse a request whose prompt and allowance together pass the window. So
    // anything beyond the reserve is offered only if it would fit even with the worst estimate.
    let certain_room = room - prompt.times(WORST_ERROR);
    let offered = certain_room.max(reply_reserve(window)).min(room);
    offered.min(models_most).min(LONGEST_REPLY).max(Tokens(1))
}

/// A window smaller than the model's, learned from refusals.
///
/// Its cause may pass: a server is restarted with more memory, or a gateway picks another route.
/// So the full window is tried again at the user's next message, and if the limit is still there,
/// after 4 messages, then 16, and so on. A try that fails costs one refused request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LearnedLimit {
    in_force: Option<Tokens>,
    /// The limit that was lifted for a try.
    lifted: Option<Tokens>,
    tries: u32,
    messages_until_try: u32,
    /// Whether a refusal is still waiting for the cut that answers it.
    pub(crate) just_refused: bool,
}

impl LearnedLimit {
    pub(crate) fn window(&self, models_window: Tokens) -> Tokens {
        self.in_force.unwrap_or(models_window).min(models_window)
    }

    pub(crate) fn learn(&mut self, window: Tokens) {
        self.in_force = Some(window);
        self.lifted = None;
        self.messages_until_try = PATIENCE_FACTOR.saturating_pow(self.tries);
        self.just_refused = true;
    }

    /// Call for each message of the user's.
    pub(crate) fn count_message(&mut self) {
        self.messages_until_try = self.messages_until_try.saturating_sub(1);
        if self.in_force.is_some() && self.messages_until_try == 0 {
            self.lifted = self.in_force.take();
            self.tries = self.tries.saturating_add(1);
            self.just_refused = false;
        }
    }

    /// The window to work within after a prompt of `size`, of which `fixed` cannot be cut, was
    /// refused, perhaps with a `stated` limit.
    pub(crate) fn after_refusal(
        &self,
        models_window: Tokens,
        size: Tokens,
        fixed: Tokens,
        stated: Option<Tokens>,
    ) -> Tokens {
        let window = self.window(models_window);
        // A limit that is no news and forces no cut would only bring the same request again.
        if let Some(stated) = stated
            && (stated < window || ceiling(stated) < size)
        {
            return stated.min(window);
        }
        let workable = fixed.times(WORKABLE_MULTIPLE);
        let backed_off = size.max(workable).min(window).times(BACK_OFF);
        backed_off.min(self.lifted.unwrap_or(backed_off))
    }
}
