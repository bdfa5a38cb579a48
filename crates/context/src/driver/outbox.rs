//! Steps that are decided, and wait to be handed to the host.

use std::collections::VecDeque;

use super::{Step, Warning};
use crate::{Aside, Context, Event, Id, Misuse, Reply};

#[derive(Debug, Default)]
pub(super) struct Outbox {
    steps: VecDeque<Step<'static>>,
    /// The id that the event of the last step should have taken.
    awaited_record: Option<Id>,
}

impl Outbox {
    /// The oldest waiting step, once the host has recorded what the one before gave it.
    pub(super) fn next(&mut self, context: &Context) -> Result<Option<Step<'static>>, Misuse> {
        if self
            .awaited_record
            .is_some_and(|id| context.next_id() <= id)
        {
            return Err(Misuse::NotRecorded);
        }
        let step = self.steps.pop_front();
        self.awaited_record = match step {
            Some(Step::Record(_)) => Some(context.next_id()),
            _ => None,
        };
        Ok(step)
    }

    pub(super) fn record(&mut self, event: Event) {
        self.steps.push_back(Step::Record(event));
    }

    /// Records what a reply cost, without its content.
    pub(super) fn bill(&mut self, label: &str, reply: &Reply) {
        self.record(Event::Aside(Aside::new(label, reply)));
    }

    pub(super) fn warn(&mut self, warning: Warning) {
        self.steps.push_back(Step::Warn(warning));
    }

    pub(super) fn answer(&mut self, text: String) {
        self.steps.push_back(Step::Answer(text));
    }
}
