//! A view of the conversation that does not need its agent, and so works while that is busy.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, ensure};
use throughline_context::{Aside, Context, Policy, Purpose};

use super::off_thread;
use crate::agent::{Agent, Shared, SideRequest, policy_in_force};
use crate::base::now;
use crate::store;
use crate::transport::Provider;

/// The requests that were made beside a turn. Only the agent writes the log, so they wait here.
pub type UnrecordedAsides = Rc<RefCell<Vec<Aside>>>;

#[derive(Clone)]
pub struct Lookout {
    pub shared: Rc<Shared>,
    pub id: String,
    /// Where the conversation is stored.
    pub dir: PathBuf,
    pub provider: Rc<Provider>,
    pub policy: Policy,
    pub asides: UnrecordedAsides,
}

impl Lookout {
    pub fn of(agent: &Agent) -> Self {
        Self {
            shared: Rc::clone(agent.shared()),
            id: agent.id().to_owned(),
            dir: agent.transcript().dir().to_owned(),
            provider: Rc::clone(agent.provider()),
            policy: policy_in_force(agent),
            asides: Rc::default(),
        }
    }

    /// The context as it is now. It is a function of the log, which is always up to date.
    pub async fn read_context(&self) -> Result<Context> {
        let dir = self.dir.clone();
        off_thread(move || store::read_context(&dir)).await
    }

    /// Asks `question` on the cached prefix of `context`, without the calls that are still running.
    pub async fn ask(&self, context: &Context, question: &str) -> Result<String> {
        let label = SideRequest::Question.label();
        let fork = context.fork();
        let request = fork.side_request(now(), question);
        let purpose = Purpose::Question(label.to_owned());
        let reply = self.provider.send(&request, purpose, &|_| {}).await?;
        self.shared
            .bill(context.model(), label, &reply.usage.unwrap_or_default());
        self.asides.borrow_mut().push(Aside::new(label, &reply));
        let answer = reply.text();
        ensure!(!answer.trim().is_empty(), "the model gave no answer");
        Ok(self.shared.host.secrets.scrub(&answer).into_owned())
    }
}
