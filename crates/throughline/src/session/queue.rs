//! The inputs that wait for their turn. Each is delivered once, in order.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use throughline_context::Message;

use super::protocol::{Update, UserInput};
use super::{Outlet, commands};
use crate::agent::Inbox;

/// It is shared between the task that takes commands and the agent, which empties it as it works.
pub struct Queue {
    waiting: RefCell<VecDeque<UserInput>>,
    /// Whether the agent is about to record the oldest input, so that it is too late to take it
    /// back. Until it has, the input stays here, where an interrupt cannot lose it.
    is_oldest_in_hand: Cell<bool>,
    outlet: Outlet,
}

impl Queue {
    pub fn new(outlet: Outlet) -> Self {
        Self {
            waiting: RefCell::default(),
            is_oldest_in_hand: Cell::new(false),
            outlet,
        }
    }

    pub fn push(&self, input: UserInput) {
        self.waiting.borrow_mut().push_back(input);
        self.announce();
    }

    /// Removes the oldest input, to start a turn with.
    pub fn next_turn(&self) -> Option<UserInput> {
        self.is_oldest_in_hand.set(false);
        let input = self.waiting.borrow_mut().pop_front()?;
        self.announce();
        Some(input)
    }

    /// Returns the newest input to the user.
    pub fn take_back(&self) {
        if self.is_oldest_in_hand.get() && self.waiting.borrow().len() == 1 {
            return;
        }
        let Some(input) = self.waiting.borrow_mut().pop_back() else {
            return;
        };
        self.announce();
        (self.outlet)(Update::Draft(input.to_string()));
    }

    fn announce(&self) {
        let waiting = self.waiting.borrow().iter().cloned().collect();
        (self.outlet)(Update::Queue(waiting));
    }
}

impl Inbox for Queue {
    fn next_message(&self) -> Option<Message> {
        let message = as_message(self.waiting.borrow().front()?)?.clone();
        self.is_oldest_in_hand.set(true);
        Some(message)
    }

    fn mark_delivered(&self) {
        self.is_oldest_in_hand.set(false);
        self.waiting.borrow_mut().pop_front();
        self.announce();
    }
}

/// `input`, if it is a message for the model. A command is not: it needs the agent to itself, so
/// it waits for the turn to end.
pub fn as_message(input: &UserInput) -> Option<&Message> {
    match input {
        UserInput::Prompt(message) if commands::parse(&message.text).is_none() => Some(message),
        _ => None,
    }
}
