//! What a conversation's main agent and its subagents share.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use throughline_context::{Call, Dollars, Model, Tokens, Usage};

use super::interrupt::Interrupt;
use super::question::{self, Ask};
use super::{Listener, Notice, Source};
use crate::guard::Guard;
use crate::hooks::Hooks;
use crate::host::Host;
use crate::tools::jobs::JobBoard;
use crate::transport::Progress;

/// The permissions, spend and listener of one conversation.
///
/// Two conversations on one [`Host`] each have their own, so that neither sees the other's plan
/// mode, grants or notices.
pub struct Shared {
    pub host: Rc<Host>,
    pub guard: Rc<Guard>,
    pub hooks: Hooks,
    pub spend: Rc<RefCell<Spend>>,
    pub interrupt: Rc<Interrupt>,
    pub jobs: Rc<JobBoard>,
    listener: Listener,
    can_ask: bool,
    warned: Rc<RefCell<HashSet<String>>>,
}

/// What a conversation has used in this launch, across all of its agents.
#[derive(Clone, Default)]
pub struct Spend {
    pub models: BTreeMap<String, ModelSpend>,
    /// The main agent's replies.
    pub turns: u64,
    /// Time spent waiting for providers.
    pub waited: Duration,
    pub denials: Vec<Call>,
}

#[derive(Clone, Default)]
pub struct ModelSpend {
    pub usage: Usage,
    pub cost: Dollars,
    pub window: Tokens,
}

impl Spend {
    pub fn cost(&self) -> Dollars {
        self.models.values().map(|model| model.cost).sum()
    }

    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        for model in self.models.values() {
            total += model.usage;
        }
        total
    }
}

impl Shared {
    /// Notices go to `listener`. With `can_ask`, so do questions, and it has to answer them.
    pub fn new(host: Rc<Host>, listener: Listener, can_ask: bool) -> Result<Rc<Self>> {
        let guard = Rc::new(Guard::new(Rc::clone(&host.guard)));
        let shared = Self {
            hooks: Hooks::new(
                Rc::clone(&host.hooks),
                Rc::clone(&guard),
                host.secrets.clone(),
            ),
            guard,
            spend: Rc::default(),
            interrupt: Rc::default(),
            jobs: Rc::default(),
            warned: Rc::default(),
            host,
            listener,
            can_ask,
        };
        for warning in shared.host.warnings() {
            shared.warn(warning);
        }
        Ok(Rc::new(shared))
    }

    /// The same conversation, for a subagent on a [`Host::for_subagent`]. In a worktree it has
    /// that directory's rules, and still shares the conversation's mode and approvals.
    pub(super) fn on(&self, host: Rc<Host>) -> Rc<Self> {
        let mut guard = Rc::clone(&self.guard);
        if !Rc::ptr_eq(&host.guard, &self.host.guard) {
            guard = Rc::new(self.guard.under(Rc::clone(&host.guard)));
        }
        Rc::new(Self {
            hooks: self
                .hooks
                .elsewhere(Rc::clone(&host.hooks), Rc::clone(&guard)),
            guard,
            host,
            spend: Rc::clone(&self.spend),
            interrupt: Rc::clone(&self.interrupt),
            jobs: Rc::clone(&self.jobs),
            listener: Rc::clone(&self.listener),
            can_ask: self.can_ask,
            warned: Rc::clone(&self.warned),
        })
    }

    /// Whether there is anyone to answer a question.
    pub fn can_ask(&self) -> bool {
        self.can_ask
    }

    /// Whether a person or a program is there to answer questions about calls.
    pub fn can_approve(&self) -> bool {
        self.can_ask || self.host.options.approver.is_some()
    }

    /// Adds one request to the spend.
    pub fn bill(&self, model: &Model, purpose: &str, usage: &Usage) {
        let cost = model.cost(usage);
        let mut spend = self.spend.borrow_mut();
        let row = spend.models.entry(model.id.clone()).or_default();
        row.usage += *usage;
        row.cost += cost;
        row.window = model.window;
        self.host.telemetry.request(&model.id, purpose, usage, cost);
    }

    /// Passes `notice` to the front end, without any key that is in its text.
    pub fn notify(&self, source: &Source, mut notice: Notice) {
        if let Notice::Warning(text)
        | Notice::Info(text)
        | Notice::Calling { subject: text, .. }
        | Notice::Printing { tail: text, .. }
        | Notice::Returned {
            diff: Some(text), ..
        }
        | Notice::Progress(Progress::Retrying(text) | Progress::Text(text)) = &mut notice
        {
            *text = self.host.secrets.scrub(text).into_owned();
        }
        if let Notice::Edited { edit, .. } = &mut notice {
            edit.scrub(&self.host.secrets);
        }
        (self.listener)(source, notice);
    }

    /// Warns, unless the same has been said before.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        if self.warned.borrow_mut().insert(warning.clone()) {
            self.notify(&Source::default(), Notice::Warning(warning));
        }
    }

    /// The user's answer, or `None` if there is no one to ask.
    pub async fn ask<Q: Ask>(&self, source: &Source, question: Q) -> Option<Q::Answer> {
        let is_heard = self.can_ask || (Q::IS_ABOUT_A_CALL && self.can_approve());
        if !is_heard {
            return None;
        }
        Some(question::ask(&self.listener, source, question).await)
    }
}
