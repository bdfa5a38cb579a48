//! Repairs that rest on a guess.
//!
//! A cut cannot be undone, and a refusal in unknown words may have nothing to do with the history.
//! So such a repair is made on a copy, and reaches the log only if the provider takes the result.

use crate::{Context, Event, Policy, Refusal, RefusalKind, Request, Timestamp, Tokens};

/// The name on the bill of the request that finds out whether a prompt was too long.
pub(super) const PROBE_LABEL: &str = "smaller-prompt";
/// Times that the copy's window is lowered. Eight take it to about a quarter.
const MOST_STEPS_DOWN: u32 = 8;
/// The planner can ask for a few cuts in a row, each heavier than the last.
const MOST_CUTS: u32 = 4;

/// A guess at why a request was refused.
#[derive(Debug)]
pub(super) struct Trial {
    /// The refusal that stands if the guess is wrong.
    pub(super) refusal: Refusal,
    pub(super) guess: Guess,
}

#[derive(Debug)]
pub(super) enum Guess {
    /// It was the images, which this cut removes. The reply to the trial is the conversation's.
    Images(Box<Event>),
    /// It was the size. The copy was cut with no memo, so the reply to the trial is not used.
    Size,
}

/// The request that follows `cut`.
pub(super) fn request_after(context: &Context, now: Timestamp, cut: &Event) -> Request<'static> {
    let mut copy = context.clone();
    let _ = copy.record(now, cut.clone());
    copy.request(now).into_owned()
}

/// The conversation's request, cut down if possible to the size of the last one that was taken.
/// `None` if it has not grown since then, or cannot be made smaller.
pub(super) fn smaller_request(context: &Context, now: Timestamp) -> Option<Request<'static>> {
    let accepted = context.0.cache.last_prompt()?;
    let mut copy = context.clone();
    for _ in 0..MOST_STEPS_DOWN {
        if copy.tokens() <= accepted || !step_down(&mut copy, now) {
            break;
        }
    }
    let saved = context.tokens() - copy.tokens();
    (saved > Tokens(0)).then(|| copy.request(now).into_owned())
}

/// Lowers the window and cuts to fit it, as after an overflow. Returns whether that fits.
fn step_down(copy: &mut Context, now: Timestamp) -> bool {
    let policy = Policy {
        economy: false,
        ..Policy::default()
    };
    let _ = copy.record(now, copy.overflowed(None, None));
    for _ in 0..MOST_CUTS {
        match copy.plan(now, &policy) {
            Ok(Some(plan)) => {
                let _ = copy.record(now, copy.cut(plan, None, &mut ()));
            }
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
    false
}

/// Whether the provider has taken every image in the prompt before, so that they are unlikely to be
/// what it refuses.
pub(super) fn were_images_accepted(context: &Context) -> bool {
    let state = &context.0;
    let added = state.view.entries.get(state.cache.sent_entries()..);
    !added
        .unwrap_or_default()
        .iter()
        .any(|entry| entry.has_images())
}

/// Whether `second`, the answer to a request without images, shows that removing them got it past
/// one obstacle and on to another.
pub(super) fn is_next_obstacle(second: &Refusal) -> bool {
    matches!(
        second.kind,
        RefusalKind::Overflow { .. } | RefusalKind::TooLarge | RefusalKind::Thinking
    )
}
