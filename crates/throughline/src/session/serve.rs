//! A session's task: it opens the session, runs each queued input as a turn, and closes it. It
//! keeps taking commands all the while.

use std::collections::VecDeque;
use std::pin::pin;
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::mpsc::UnboundedReceiver;

use super::protocol::{Command, Opening, Place, Update};
use super::queue::Queue;
use super::turns::{Next, Session};
use super::{Outlet, notices_to};
use crate::agent::{Notice, Shared, Source, Start, decide_trust};
use crate::base::dirs::Dirs;
use crate::host::{Host, Options};

pub async fn run(opening: Opening, commands: UnboundedReceiver<Command>, outlet: Outlet) {
    let mut server = SessionServer {
        commands,
        early: VecDeque::new(),
        queue: Rc::new(Queue::new(Rc::clone(&outlet))),
        outlet,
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
        let shared = Shared::new(Rc::clone(host), notices_to(&self.outlet), can_ask)?;
        let opening = Session::open(Rc::clone(&shared), start, Rc::clone(&self.outlet));
        let Some(session) = self.unless_closed(opening).await else {
            return Ok(());
        };
        let mut session = session?;
        while !self.is_closing {
            let Some(input) = self.queue.next_turn() else {
                let command = self.next_command().await;
                self.handle_command(command, &shared);
                continue;
            };
            shared.interrupt.clear();
            let turn = session.run_turn(input, Rc::clone(&self.queue));
            if self.handle_commands_during(turn, &shared).await == Next::Exit {
                break;
            }
        }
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
    async fn handle_commands_during(
        &mut self,
        turn: impl Future<Output = Next>,
        shared: &Shared,
    ) -> Next {
        let mut turn = pin!(turn);
        while !self.is_closing {
            tokio::select! {
                biased;
                command = self.next_command() => self.handle_command(command, shared),
                next = &mut turn => return next,
            }
        }
        turn.await
    }

    async fn next_command(&mut self) -> Command {
        if let Some(command) = self.early.pop_front() {
            return command;
        }
        // A front end that has dropped its handle has gone away.
        self.commands.recv().await.unwrap_or(Command::Close)
    }

    fn handle_command(&mut self, command: Command, shared: &Shared) {
        match command {
            Command::Submit(input) => self.queue.push(input),
            Command::TakeBack => self.queue.take_back(),
            Command::Cancel => shared.interrupt.raise(),
            Command::Background | Command::SetModel { .. } => {}
            Command::SetMode(mode) => {
                shared.guard.set_mode(mode);
                shared.notify(&Source::default(), Notice::ModeChanged(mode));
            }
            Command::Close => {
                shared.interrupt.raise();
                self.is_closing = true;
            }
        }
    }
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
