//! The open conversation, and what becomes of one input in it.

use std::rc::Rc;

use anyhow::Result;

use super::commands::{self, Done};
use super::history::{self, Moved};
use super::protocol::{Report, SlashCommand, TurnEnd, Update, UserInput};
use super::queue::{self, Queue};
use super::{Outlet, opened};
use crate::agent::{Agent, End, Interrupted, Notice, Shared, Start};

/// One user's conversation on a host. Nothing in it is shared with another session.
pub struct Session {
    /// The permissions, hooks and spend, which the main agent's subagents share.
    shared: Rc<Shared>,
    /// The main agent, whose log holds the facts. Commands such as `/clear` replace it.
    agent: Agent,
    /// The slash commands as the front end knows them.
    commands: Vec<SlashCommand>,
    outlet: Outlet,
}

/// What follows a turn.
#[derive(PartialEq)]
pub enum Next {
    Stay,
    /// The user has asked to leave.
    Exit,
}

impl Session {
    pub async fn open(shared: Rc<Shared>, start: Start, outlet: Outlet) -> Result<Self> {
        let agent = Agent::open(Rc::clone(&shared), start).await?;
        let mut session = Self {
            shared,
            agent,
            commands: Vec::new(),
            outlet,
        };
        session.announce_conversation(true);
        Ok(session)
    }

    /// Deals with `input`, and tells the front end how that ended. Messages that reach `queue`
    /// meanwhile join the turn.
    pub async fn run_turn(&mut self, input: UserInput, queue: Rc<Queue>) -> Next {
        (self.outlet)(Update::Started(input.clone()));
        self.agent.set_inbox(queue);
        let first_record = self.agent.context().next_id();
        match self.perform(&input).await {
            Ok(Done::Worked(finish)) if finish.end == End::Done => {
                self.finish(TurnEnd::Answered(finish.text));
            }
            Ok(Done::Worked(finish)) => self.finish(TurnEnd::Stopped(finish.end)),
            Ok(Done::Report(report)) => self.finish(TurnEnd::Reported(report)),
            // Moving is not interrupted half way, which would leave no conversation open.
            Ok(Done::Move(destination)) => match destination.go(&mut self.agent).await {
                Ok(moved) => self.finish_move(moved),
                Err(error) => self.fail(&error),
            },
            Ok(Done::Exit) => {
                self.finish(TurnEnd::Reported(Report::Text(String::new())));
                return Next::Exit;
            }
            Err(error) if error.is::<Interrupted>() => {
                self.finish(TurnEnd::Cancelled);
                // A hook may have been holding the message up, so that it never reached the log.
                let is_unrecorded = self.agent.context().next_id() == first_record;
                if is_unrecorded && queue::as_message(&input).is_some() {
                    (self.outlet)(Update::Draft(input.to_string()));
                }
            }
            Err(error) => self.fail(&error),
        }
        Next::Stay
    }

    /// What `--resume` needs to find this conversation, if it will be kept.
    pub fn resume_id(&self) -> Option<String> {
        history::resume_id(&self.agent).map(str::to_owned)
    }

    pub async fn close(mut self) -> Result<()> {
        // These are the reasons that SessionEnd hooks know.
        let reason = if self.shared.can_ask() {
            "prompt_input_exit"
        } else {
            "other"
        };
        self.agent.close(reason).await
    }

    /// Does what `input` asks, until that is done or the user interrupts.
    async fn perform(&mut self, input: &UserInput) -> Result<Done> {
        let work = dispatch(&mut self.agent, input, &self.outlet);
        let done = match self.shared.interrupt.unless_raised(work).await {
            Ok(done) => done,
            Err(interrupted) => Err(interrupted.into()),
        };
        let answered = self.agent.answer_open_calls();
        let done = done?;
        answered?;
        Ok(done)
    }

    fn finish(&mut self, end: TurnEnd) {
        let commands = commands::all(&self.agent);
        if commands != self.commands {
            self.commands = commands.clone();
            (self.outlet)(Update::Commands(commands));
        }
        self.agent.notify(Notice::Status(self.agent.status()));
        let spend = self.shared.spend.borrow().clone();
        (self.outlet)(Update::Finished { end, spend });
    }

    fn fail(&mut self, error: &anyhow::Error) {
        let words = self.shared.host.scrubbed(error).to_string();
        self.finish(TurnEnd::Failed(words));
    }

    fn finish_move(&mut self, moved: Moved) {
        self.finish(TurnEnd::Reported(Report::Text(moved.report)));
        self.announce_conversation(moved.needs_recap);
        if let Some(draft) = moved.draft {
            (self.outlet)(Update::Draft(draft));
        }
    }

    fn announce_conversation(&mut self, with_recap: bool) {
        let opened = opened::describe(&self.agent, with_recap);
        self.commands = opened.commands.clone();
        (self.outlet)(Update::Opened(Box::new(opened)));
    }
}

async fn dispatch(agent: &mut Agent, input: &UserInput, outlet: &Outlet) -> Result<Done> {
    agent.answer_open_calls()?;
    let message = match input {
        UserInput::Shell(script) => return commands::shell::run(agent, script, outlet).await,
        UserInput::Prompt(message) => message,
    };
    // What a skill allowed holds until the user speaks again.
    agent.shared().guard.revoke_grants();
    match commands::parse(&message.text) {
        Some((name, arguments)) => commands::run(agent, name, arguments).await,
        None => Ok(Done::Worked(agent.prompt(message.clone()).await?)),
    }
}
