//! The open conversation, and what becomes of one input in it.

use std::rc::Rc;

use anyhow::Result;
use throughline_context::Event;

use super::commands::{self, Done};
use super::history::{self, Moved};
use super::lookout::{Lookout, UnrecordedAsides};
use super::protocol::{Report, SlashCommand, TurnEnd, Update, UserInput};
use super::queue::{self, Queue};
use super::{Outlet, opened};
use crate::agent::{Agent, End, IdleAlarm, Interrupted, Notice, Shared, Start};
use crate::host::Host;
use crate::store::labels;

/// One user's conversation on a host. Nothing in it is shared with another session.
pub struct Session {
    /// The permissions, hooks and spend, which the main agent's subagents share.
    shared: Rc<Shared>,
    /// The main agent, whose log holds the facts. Commands such as `/clear` replace it.
    agent: Agent,
    /// The slash commands as the front end knows them.
    commands: Vec<SlashCommand>,
    asides: UnrecordedAsides,
    outlet: Outlet,
    /// Set between turns, if there is a user to notify.
    idle_alarm: Option<IdleAlarm>,
}

pub enum TurnCause {
    Input(UserInput),
    /// A background task has ended, and the model does not know yet.
    TaskEnded,
}

/// What is `None` stays as it is.
pub struct ModelChange {
    pub name: Option<String>,
    pub effort: Option<String>,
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
        let start = prefer_interactive(start, &shared.host);
        let agent = Agent::open(Rc::clone(&shared), start).await?;
        let mut session = Self {
            shared,
            agent,
            commands: Vec::new(),
            asides: Rc::default(),
            outlet,
            idle_alarm: None,
        };
        session.announce_conversation(true);
        Ok(session)
    }

    /// A view of the conversation that stays usable while a turn runs.
    pub fn lookout(&self) -> Lookout {
        Lookout {
            asides: Rc::clone(&self.asides),
            ..Lookout::of(&self.agent)
        }
    }

    /// Whether the end of a background task should start a turn.
    pub fn is_called_by_a_task(&mut self) -> bool {
        self.agent.jobs_mut().take_call_for_attention() && self.shared.host.options.interactive
    }

    pub async fn set_model(&mut self, change: ModelChange) {
        let outcome =
            match commands::model::change(&mut self.agent, change.name, change.effort).await {
                Ok(()) => Ok(self.agent.status()),
                Err(error) => Err(self.shared.host.scrubbed(&error).to_string()),
            };
        (self.outlet)(Update::ModelSet(outcome));
    }

    /// Deals with `cause`, and tells the front end how that ended. Messages that reach `queue`
    /// meanwhile join the turn.
    pub async fn run_turn(&mut self, cause: TurnCause, queue: Rc<Queue>) -> Next {
        (self.outlet)(match &cause {
            TurnCause::Input(input) => Update::Started(input.clone()),
            TurnCause::TaskEnded => Update::Woke,
        });
        self.idle_alarm = None;
        self.agent.set_inbox(queue);
        let first_record = self.agent.context().next_id();
        match self.perform(&cause).await {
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
                // The user wants the work to stop, so what has ended by now does not restart it.
                self.agent.jobs_mut().take_call_for_attention();
                // A hook may have been holding the message up, so that it never reached the log.
                let is_unrecorded = self.agent.context().next_id() == first_record;
                if let TurnCause::Input(input) = cause
                    && is_unrecorded
                    && queue::as_message(&input).is_some()
                {
                    (self.outlet)(Update::Draft(input.to_string()));
                }
            }
            Err(error) => self.fail(&error),
        }
        if self.shared.can_ask() {
            self.idle_alarm = Some(IdleAlarm::set(&self.agent));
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
        let recorded = self.record_asides();
        self.agent.close(reason).await?;
        recorded
    }

    fn record_asides(&mut self) -> Result<()> {
        self.agent
            .record_all(self.asides.take().into_iter().map(Event::Aside).collect())
    }

    /// Does what `cause` calls for, until that is done or the user interrupts.
    async fn perform(&mut self, cause: &TurnCause) -> Result<Done> {
        self.record_asides()?;
        let work = dispatch(&mut self.agent, cause, &self.outlet);
        let done = match self.shared.interrupt.unless_raised(work).await {
            Ok(done) => done,
            Err(interrupted) => Err(interrupted.into()),
        };
        let answered = self.agent.answer_open_calls();
        let recorded = self.record_asides();
        let done = done?;
        answered?;
        recorded?;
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
        if self.shared.host.options.interactive {
            // Without the mark, `--continue` merely takes the latest conversation of any kind.
            let _ = labels::mark_interactive(self.agent.transcript().dir());
        }
        let opened = opened::describe(&self.agent, with_recap);
        self.commands = opened.commands.clone();
        (self.outlet)(Update::Opened(Box::new(opened)));
    }
}

/// At a terminal, "the latest conversation" is not one that a script has had since.
fn prefer_interactive(mut start: Start, host: &Host) -> Start {
    if let Start::Resume { id: id @ None, .. } = &mut start
        && host.options.interactive
    {
        *id = labels::latest_interactive(&host.dirs).map(|stored| stored.id);
    }
    start
}

async fn dispatch(agent: &mut Agent, cause: &TurnCause, outlet: &Outlet) -> Result<Done> {
    agent.answer_open_calls()?;
    let TurnCause::Input(input) = cause else {
        return Ok(Done::Worked(agent.work().await?));
    };
    let message = match input {
        UserInput::Shell(script) => return commands::shell::run(agent, script, outlet).await,
        UserInput::Prompt(message) => message,
    };
    // What a skill allowed holds until the user speaks again.
    agent.shared().guard.revoke_grants();
    match commands::parse(&message.text) {
        Some((name, arguments)) => {
            let done = commands::run(agent, name, arguments, &message.images).await?;
            Ok(commands::tasks::confirm_stopping(agent, done).await)
        }
        None => Ok(Done::Worked(agent.prompt(message.clone()).await?)),
    }
}
