//! The agent: its loop is here, and each thing that the loop calls on has a file beside it.

mod autocompact;
mod calls;
mod commands;
mod delegate;
mod file_watch;
mod govern;
mod guarded;
pub mod guidance;
mod history;
mod hooks;
mod lifecycle;
mod mentions;
mod monitor;
mod notice;
mod plan_mode;
mod question;
mod reminders;
mod request;
mod servers;
mod shared;
mod shims;
pub mod skills;
mod surroundings;
mod switch;
mod window_map;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::Result;
pub use commands::parse_command;
pub use delegate::Role;
pub use lifecycle::Start;
pub use notice::{End, Finish, Listener, Notice, Source, Status};
pub use question::*;
pub use shared::{Shared, Spend};
use throughline_context::{Context, Dollars, Event, Message, Note, Policy, Stop};

use crate::host::Host;
use crate::store::Transcript;
use crate::store::facts::{Fact, Facts};
use crate::tools::jobs::Jobs;
use crate::transport::Provider;

/// Replies in a row that are cut off or empty before the agent stops asking the model to go on.
const MOST_FALSE_STOPS: u32 = 3;

/// Messages typed while the agent works. Each joins the conversation before the next request.
pub trait Inbox {
    /// The oldest message. It stays in the inbox until [`mark_delivered`](Self::mark_delivered).
    fn next_message(&self) -> Option<Message>;

    /// Removes the message that was last handed out, which is now in the log.
    fn mark_delivered(&self);

    fn has_message(&self) -> bool;
}

impl Inbox for RefCell<VecDeque<Message>> {
    fn next_message(&self) -> Option<Message> {
        self.borrow().front().cloned()
    }

    fn mark_delivered(&self) {
        self.borrow_mut().pop_front();
    }

    fn has_message(&self) -> bool {
        !self.borrow().is_empty()
    }
}

/// One conversation with one model.
///
/// To interrupt it, drop the future that is running it and call [`settle`](Self::settle). The log is whole at every
/// point where that can happen, and dropping ends any command that was running.
pub struct Agent {
    host: Rc<Host>,
    shared: Rc<Shared>,
    transcript: Transcript,
    provider: Rc<Provider>,
    role: Role,
    policy: Policy,
    inbox: Option<Rc<dyn Inbox>>,
    jobs: Jobs,
    watch: file_watch::FileWatch,
    monitor: monitor::Monitor,
    /// What subagents have cost, once one has run in this launch.
    delegated: Cell<Option<Dollars>>,
}

impl Agent {
    /// Takes one input from the user, a `/command` or a prompt, and works until it is dealt with.
    pub async fn submit(&mut self, message: Message) -> Result<Finish> {
        self.settle()?;
        self.shared.guard.revoke_grants();
        match parse_command(&message.text) {
            Some((name, arguments)) => self.command(name, arguments).await,
            None => self.prompt(message).await,
        }
    }

    pub async fn prompt(&mut self, message: Message) -> Result<Finish> {
        match self.hear(message).await? {
            Some(refusal) => Ok(Finish::ended(End::Stopped(refusal))),
            None => self.work().await,
        }
    }

    /// Asks the model and runs its calls until it has nothing more to do.
    pub async fn work(&mut self) -> Result<Finish> {
        let (mut turns, mut false_stops, mut stops_overruled) = (0, 0, 0);
        let mut text = String::new();
        loop {
            if let Some(end) = self.limit_reached(turns) {
                return Ok(Finish { end, text });
            }
            self.remind().await?;
            let reply = self.next_reply().await?;
            turns += 1;
            text = if false_stops > 0 {
                text + &reply.text()
            } else {
                reply.text()
            };

            if reply.stop == Stop::Refused {
                self.settle()?;
                return Ok(Finish {
                    end: End::Stopped(format!("the model declined to go on. {text}")),
                    text,
                });
            }
            if reply.calls().next().is_some() {
                false_stops = 0;
                self.run_calls(reply.calls().cloned().collect()).await?;
            } else if reply.stop != Stop::Done || (text.trim().is_empty() && false_stops == 0) {
                false_stops += 1;
                if false_stops > MOST_FALSE_STOPS {
                    return Ok(Finish {
                        end: End::Stopped("the model's replies keep being cut off".to_owned()),
                        text,
                    });
                }
                self.note(Note::reminder(
                    "unfinished reply",
                    include_str!("../prompts/go_on.md"),
                ))?;
            } else if !self.inbox.as_ref().is_some_and(|inbox| inbox.has_message()) {
                if !self.stop_is_overruled(&text, stops_overruled).await? {
                    return Ok(Finish {
                        end: End::Done,
                        text,
                    });
                }
                stops_overruled += 1;
            }
        }
    }

    fn limit_reached(&self, turns: u64) -> Option<End> {
        let over_budget = self
            .host
            .options
            .max_budget
            .filter(|&most| self.shared.spend.borrow().cost() >= most);
        (self.halt_reason().map(End::Stopped))
            .or(self
                .role
                .max_turns
                .filter(|&most| turns >= most)
                .map(End::MaxTurns))
            .or(over_budget.map(End::Budget))
    }

    pub fn id(&self) -> &str {
        self.transcript.id()
    }

    pub fn context(&self) -> &Context {
        self.transcript.context()
    }

    pub fn shared(&self) -> &Rc<Shared> {
        &self.shared
    }

    pub fn host(&self) -> &Rc<Host> {
        &self.host
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn provider(&self) -> &Rc<Provider> {
        &self.provider
    }

    pub fn role(&self) -> &Role {
        &self.role
    }

    pub fn policy(&self) -> Policy {
        self.policy
    }

    pub fn set_policy(&mut self, policy: Policy) {
        self.policy = policy;
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts::of(self.context())
    }

    pub fn set_inbox(&mut self, inbox: Rc<dyn Inbox>) {
        self.inbox = Some(inbox);
    }

    /// The commands that run in the background.
    pub fn jobs_mut(&mut self) -> &mut Jobs {
        &mut self.jobs
    }

    pub fn record(&mut self, event: Event) -> Result<()> {
        self.transcript.record(event).map(drop)
    }

    pub fn note(&mut self, note: Note) -> Result<()> {
        self.record(Event::Note(note))
    }

    /// Stores the agent's own state in the log. Returns whether that changed it.
    pub fn set_fact(&mut self, fact: Fact) -> Result<bool> {
        if self.facts().holds(&fact) {
            return Ok(false);
        }
        self.record(fact.into())?;
        Ok(true)
    }
}
