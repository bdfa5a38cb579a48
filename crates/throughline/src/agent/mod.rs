//! The agent: one model working on one transcript.
//!
//! [`Agent`]'s methods are in four files besides this one. Start with `work`, which is the loop;
//! `request` asks the model, `calls` runs its tools, and `lifecycle` opens and closes. The other
//! files are types and functions that those call on.

mod agent_types;
mod call_hooks;
mod calls;
mod cuts;
mod effects;
mod file_watch;
pub mod guidance;
mod hooking;
mod interrupt;
mod keep_alive;
mod lifecycle;
mod mentions;
pub mod model;
mod monitor;
mod moved_lines;
mod notice;
mod notification_hooks;
mod permission;
mod plan_mode;
mod prompt_hooks;
mod question;
mod reminders;
mod repeats;
mod request;
mod role;
pub mod server_offers;
mod servers;
mod setup;
mod shared;
pub mod skills;
mod stand_in;
mod structured;
mod subagent;
mod surroundings;
mod takeover;
mod turn;
mod user_questions;
mod work;
mod workplace;

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
pub use cuts::policy_in_force;
pub use interrupt::Interrupted;
pub use lifecycle::{Start, reopen};
pub use notice::{End, Finish, Listener, Notice, Source, Status};
pub use notification_hooks::IdleAlarm;
pub use plan_mode::sync_plan_mode;
pub use question::*;
pub use request::SideRequest;
pub use role::Role;
pub use setup::set_up;
pub use shared::{Shared, Spend};
pub use subagent::{delegate, record_report};
use throughline_context::{Context, Event, Message, Note, Policy};

use crate::host::Host;
use crate::store::Transcript;
use crate::store::facts::{Fact, Facts};
use crate::tools::jobs::Jobs;
use crate::transport::Provider;

/// Messages typed while the agent works. Each joins the conversation before the next request.
pub trait Inbox {
    /// The oldest message. It stays in the inbox until [`mark_delivered`](Self::mark_delivered).
    fn next_message(&self) -> Option<Message>;

    /// Removes the message that was last handed out, which is now in the log.
    fn mark_delivered(&self);
}

/// One model working on one transcript: a conversation's main agent, or a subagent.
pub struct Agent {
    host: Rc<Host>,
    shared: Rc<Shared>,
    transcript: Transcript,
    provider: Rc<Provider>,
    role: Role,
    policy: Policy,
    inbox: Option<Rc<dyn Inbox>>,
    jobs: Jobs,
    repeats: repeats::Repeats,
    watch: file_watch::FileWatch,
    commands: effects::CommandWatch,
    structured: structured::StructuredAnswer,
    hit_rate_alarm: monitor::HitRateAlarm,
    /// What the user has said to this subagent, or to one of its own, which its parent has to hear.
    users_words: RefCell<Vec<Message>>,
}

impl Agent {
    pub fn id(&self) -> &str {
        self.transcript.id()
    }

    pub fn context(&self) -> &Context {
        self.transcript.context()
    }

    pub fn facts(&self) -> Facts<'_> {
        Facts::of(self.context())
    }

    pub fn host(&self) -> &Rc<Host> {
        &self.host
    }

    pub fn shared(&self) -> &Rc<Shared> {
        &self.shared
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

    pub fn set_inbox(&mut self, inbox: Rc<dyn Inbox>) {
        self.inbox = Some(inbox);
    }

    /// The commands that run in the background.
    pub fn jobs_mut(&mut self) -> &mut Jobs {
        &mut self.jobs
    }

    pub fn status(&self) -> Status {
        Status::of(self.context(), &policy_in_force(self))
    }

    pub fn record(&mut self, event: Event) -> Result<()> {
        self.transcript.record(event)?;
        Ok(())
    }

    pub fn record_all(&mut self, events: Vec<Event>) -> Result<()> {
        for event in events {
            self.record(event)?;
        }
        Ok(())
    }

    pub fn note(&mut self, note: Note) -> Result<()> {
        self.record(Event::Note(note))
    }

    /// Shows `note` now, and has every cut restate it.
    pub fn pin_and_show(&mut self, note: Note) -> Result<()> {
        self.record(Event::Pin(note.clone()))?;
        self.note(note)
    }

    /// Records `fact` if it is news, and returns whether it was.
    pub fn set_fact(&mut self, fact: Fact) -> Result<bool> {
        if self.facts().holds(&fact) {
            return Ok(false);
        }
        self.record(fact.into())?;
        Ok(true)
    }

    pub fn notify(&self, notice: Notice) {
        self.shared.notify(&Source::of(self), notice);
    }

    /// The user's answer, or `None` if there is no one to ask.
    pub async fn ask<Q: Ask>(&self, question: Q) -> Option<Q::Answer> {
        self.shared.ask(&Source::of(self), question).await
    }
}
