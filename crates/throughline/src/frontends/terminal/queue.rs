//! What is typed while the agent works. Each input arrives once, in order.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use crossterm::style::Stylize;
use throughline_context::Message;

use super::line::Line;
use crate::agent::{Agent, parse_command};
use crate::base::text::one_line;

const SHOWN: usize = 4;

#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<String>,
    inbox: Rc<RefCell<VecDeque<Message>>>,
    /// How many of the first that are waiting have been copied to the inbox.
    posted: usize,
}

impl Queue {
    pub fn push(&mut self, input: String) {
        self.waiting.push_back(input);
        self.post();
    }

    /// The next input for an agent that is idle. The messages that follow it go to that agent's `inbox`.
    pub fn next(&mut self, agent: &mut Agent) -> Option<String> {
        self.inbox.borrow_mut().clear();
        self.posted = 0;
        agent.set_inbox(self.inbox.clone());
        let next = self.waiting.pop_front();
        self.post();
        next
    }

    /// The messages that the agent has taken from its inbox since this was last asked.
    pub fn heard(&mut self) -> Vec<String> {
        let taken = self.posted.saturating_sub(self.inbox.borrow().len());
        self.posted -= taken;
        self.waiting.drain(..taken).collect()
    }

    /// Withdraws the newest input. Call [`heard`](Self::heard) first.
    pub fn take_back(&mut self) -> Option<String> {
        let input = self.waiting.pop_back()?;
        self.posted = self.posted.min(self.waiting.len());
        self.inbox.borrow_mut().truncate(self.posted);
        Some(input)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn rows(&self) -> Vec<Line> {
        let older = self.waiting.len().saturating_sub(SHOWN);
        let rows = self
            .waiting
            .iter()
            .skip(older)
            .map(|input| format!("  queued: {}", one_line(input, 200)));
        (older > 0)
            .then(|| format!("  {older} queued before"))
            .into_iter()
            .chain(rows)
            .map(|row| row.dim().into())
            .collect()
    }

    /// A command needs the agent to itself, so it waits for the turn to end, and so does all that follows it.
    fn post(&mut self) {
        let is_message =
            |input: &&String| !input.starts_with('!') && parse_command(input).is_none();
        while let Some(message) = self.waiting.get(self.posted).filter(is_message) {
            self.inbox.borrow_mut().push_back(Message::new(message));
            self.posted += 1;
        }
    }
}
