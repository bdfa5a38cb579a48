//! Layer 6: what to change after the provider has refused a request.

use super::outbox::Outbox;
use super::{DriverError, Warning};
use crate::{Context, Demand, Event, Refusal, RefusalKind, Timestamp};

/// A change that may get the next request through.
pub(super) struct Repair {
    pub(super) event: Event,
    pub(super) warning: Warning,
}

impl Repair {
    pub(super) fn make(self, outbox: &mut Outbox) {
        outbox.warn(self.warning);
        outbox.record(self.event);
    }
}

/// The repair for `refusal`, or `None` if no change to the history would help.
pub(super) fn repair(context: &Context, now: Timestamp, refusal: &Refusal) -> Option<Repair> {
    let remove = |demand| {
        let plan = context.plan_for(now, demand)?;
        Some(Repair {
            event: context.cut(plan, None, &mut ()),
            warning: Warning::ContentRejected(refusal.clone()),
        })
    };
    let lower_window = |limit, counted| {
        let event = context.overflowed(limit, counted);
        let Event::Limit { window, .. } = event else {
            return None;
        };
        let refusal = refusal.clone();
        let warning = Warning::WindowLowered { refusal, window };
        Some(Repair { event, warning })
    };
    match refusal.kind {
        RefusalKind::Thinking => remove(Demand::DropThinking),
        RefusalKind::Media => remove(Demand::DropMedia),
        // Images are most of the bytes, if there are any.
        RefusalKind::TooLarge => remove(Demand::DropMedia).or_else(|| lower_window(None, None)),
        RefusalKind::Overflow { limit, counted } => lower_window(limit, counted),
        _ => None,
    }
}

/// Whether any other request would have been refused too, so that this one is not to blame.
pub(super) fn is_outage(refusal: &Refusal) -> bool {
    matches!(
        refusal.kind,
        RefusalKind::Transient { .. } | RefusalKind::Unreachable | RefusalKind::Fatal
    )
}

/// The event that restores the model's own window, if `error` shows that lowering it was in vain.
/// A limit under which no request gets through was misread, and would shut the conversation for
/// good.
pub(super) fn unlearn_limit(context: &Context, error: &DriverError) -> Option<Event> {
    let is_still_too_large = match error {
        DriverError::CannotFit(_) => true,
        DriverError::Refused(refusal) => matches!(
            refusal.kind,
            RefusalKind::Overflow { .. } | RefusalKind::TooLarge
        ),
        _ => false,
    };
    let window = context.model().window;
    if !is_still_too_large || context.window() >= window {
        return None;
    }
    Some(Event::Limit {
        window,
        counted: None,
    })
}
