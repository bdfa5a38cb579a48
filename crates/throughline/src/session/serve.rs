//! A session's task: it opens the session, runs each queued input as a turn, and closes it. It
//! keeps taking commands all the while.

use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::lookout::Lookout;
use super::protocol::{Command, Mode, Opening, Place, TurnEnd, Update, UserInput};
use super::queue::Queue;
use super::services;
use super::turns::{ModelChange, Next, Session, TurnCause};
use super::{Outlet, commands, notices_to, status_line};
use crate::agent::{Notice, Shared, Source, Start, decide_trust};
use crate::base::dirs::Dirs;
use crate::host::{Host, Options};

pub async fn run(opening: Opening, commands: UnboundedReceiver<Command>, outlet: Outlet) {
    let mut server = SessionServer {
        commands,
        early: VecDeque::new(),
        queue: Rc::new(Queue::new(Rc::clone(&outlet))),
        outlet,
        model_changes: VecDeque::new(),
        asides: JoinSet::new(),
        running_tasks: 0,
        is_closing: false,
        resume_id: None,
    };
    let result = server.serve(opening).await;
    (server.outlet)(Update::Closed {
        resume_id: server.resume_id,
        error: result.err().map(|error| format!("{error:#}")),
    });
}

struct SessionServer {
    commands: UnboundedReceiver<Command>,
    /// The commands that came while the session was opening.
    early: VecDeque<Command>,
    queue: Rc<Queue>,
    outlet: Outlet,
    /// They wait for the turn to end.
    model_changes: VecDeque<ModelChange>,
    /// The commands that are being answered beside a turn.
    asides: JoinSet<()>,
    /// How many background tasks the front end was last told of.
    running_tasks: usize,
    is_closing: bool,
    resume_id: Option<String>,
}

impl SessionServer {
    async fn serve(&mut self, opening: Opening) -> Result<()> {
        let Opening {
            place,
            start,
            can_ask,
        } = opening;
        let (dirs, options) = match place {
            Place::Host(host) => return self.serve_on(&host, start, can_ask).await,
            Place::Directory(dirs, options) => (*dirs, *options),
        };
        let loading = load_host(dirs, options, can_ask, Rc::clone(&self.outlet));
        let Some(host) = self.unless_closed(loading).await else {
            return Ok(());
        };
        let host = host?;
        let result = self.serve_on(&host, start, can_ask).await;
        host.shut_down().await;
        result
    }

    async fn serve_on(&mut self, host: &Rc<Host>, start: Start, can_ask: bool) -> Result<()> {
        let result = self.run_session(host, start, can_ask).await;
        result.map_err(|error| host.scrubbed(&error))
    }

    async fn run_session(&mut self, host: &Rc<Host>, start: Start, can_ask: bool) -> Result<()> {
        let outlet = status_line::attach(host, Rc::clone(&self.outlet))?;
        let shared = Shared::new(Rc::clone(host), notices_to(&outlet), can_ask)?;
        let opening = Session::open(Rc::clone(&shared), start, outlet);
        let Some(session) = self.unless_closed(opening).await else {
            return Ok(());
        };
        let mut session = session?;
        while !self.is_closing {
            shared.interrupt.clear();
            if let Some(change) = self.model_changes.pop_front() {
                session.set_model(change).await;
                continue;
            }
            let cause = match self.queue.next_turn() {
                Some(input) => TurnCause::Input(input),
                None if session.is_called_by_a_task() => TurnCause::TaskEnded,
                None => {
                    self.handle_next_event(&shared, None).await;
                    continue;
                }
            };
            let lookout = session.lookout();
            let turn = session.run_turn(cause, Rc::clone(&self.queue));
            if self.handle_events_during(turn, &lookout).await == Next::Exit {
                break;
            }
        }
        self.asides.abort_all();
        // The hooks that run at the end are no part of the turn that was stopped.
        shared.interrupt.clear();
        self.resume_id = session.resume_id();
        session.close().await
    }

    /// Runs a step of opening, unless the front end closes the session first. Other commands wait.
    async fn unless_closed<T>(&mut self, step: impl Future<Output = T>) -> Option<T> {
        let mut step = pin!(step);
        loop {
            tokio::select! {
                biased;
                command = self.commands.recv() => match command {
                    None | Some(Command::Close) => return None,
                    Some(command) => self.early.push_back(command),
                },
                done = &mut step => return Some(done),
            }
        }
    }

    /// Runs `turn` to its end. A cancelled turn is never dropped: it is told to stop, and saves
    /// what it has done.
    async fn handle_events_during(
        &mut self,
        turn: impl Future<Output = Next>,
        lookout: &Lookout,
    ) -> Next {
        let mut turn = pin!(turn);
        while !self.is_closing {
            tokio::select! {
                biased;
                () = self.handle_next_event(&lookout.shared, Some(lookout)) => {}
                next = &mut turn => return next,
            }
        }
        turn.await
    }

    /// Waits for a command or for news of the background tasks. `turn` is the view of the running
    /// turn, if there is one. It is safe to cancel.
    async fn handle_next_event(&mut self, shared: &Shared, turn: Option<&Lookout>) {
        tokio::select! {
            biased;
            () = shared.jobs.changed() => {}
            command = self.next_command() => self.handle_command(command, shared, turn),
        }
        self.report_tasks(shared);
    }

    fn report_tasks(&mut self, shared: &Shared) {
        let ended = shared.jobs.take_ended();
        if !shared.host.options.interactive {
            return;
        }
        for job in ended {
            (self.outlet)(Update::TaskEnded(commands::tasks::ended(
                &job,
                &shared.host.secrets,
            )));
        }
        let running = shared.jobs.running().len();
        if running != self.running_tasks {
            self.running_tasks = running;
            (self.outlet)(Update::Tasks(running));
        }
    }

    async fn next_command(&mut self) -> Command {
        if let Some(command) = self.early.pop_front() {
            return command;
        }
        // A front end that has dropped its handle has gone away.
        self.commands.recv().await.unwrap_or(Command::Close)
    }

    /// Answers `input` beside the running turn if it only looks, and otherwise queues it.
    fn submit(&mut self, input: UserInput, turn: Option<&Lookout>) {
        if let Some(lookout) = turn
            .filter(|lookout| lookout.shared.host.options.interactive)
            .cloned()
            && let Some(look) = commands::Look::in_input(&input)
        {
            let outlet = Rc::clone(&self.outlet);
            self.asides.spawn_local(async move {
                let end = match look.run_beside_turn(&lookout).await {
                    Ok(report) => TurnEnd::Reported(report),
                    Err(error) => TurnEnd::Failed(lookout.shared.host.scrubbed(&error).to_string()),
                };
                outlet(Update::Aside { input, end });
            });
        } else {
            self.queue.push(input);
        }
    }

    fn handle_command(&mut self, command: Command, shared: &Shared, turn: Option<&Lookout>) {
        match command {
            Command::Submit(input) => self.submit(input, turn),
            Command::CallTool {
                name,
                arguments,
                reply,
            } => services::call_tool(&shared.host, name, arguments, reply),
            Command::ListServers(reply) => {
                let _ = reply.send(services::server_statuses(&shared.host));
            }
            Command::TakeBack => self.queue.take_back(),
            Command::Cancel => shared.interrupt.raise(),
            Command::Background => shared.jobs.release(),
            Command::SetModel { name, effort } => {
                self.model_changes.push_back(ModelChange { name, effort })
            }
            Command::SetMode(mode) => set_mode(shared, mode),
            Command::Close => {
                shared.interrupt.raise();
                self.is_closing = true;
            }
        }
    }
}

fn set_mode(shared: &Shared, mode: Mode) {
    let notice = match mode.ensure_allowed(&shared.host.settings) {
        Ok(()) => {
            shared.guard.set_mode(mode);
            Notice::ModeChanged(mode)
        }
        Err(error) => Notice::Warning(format!("{error:#}")),
    };
    shared.notify(&Source::default(), notice);
}

async fn load_host(
    dirs: Dirs,
    options: Options,
    can_ask: bool,
    outlet: Outlet,
) -> Result<Rc<Host>> {
    let listener = notices_to(&outlet);
    let user = can_ask.then_some(&listener);
    let trusted = decide_trust(&dirs, options.trust, user).await?;
    Host::load(dirs, options, trusted).await
}
