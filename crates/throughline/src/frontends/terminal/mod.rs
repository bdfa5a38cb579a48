//! The interactive terminal. It runs inline, so that scrolling, searching and copying stay the terminal's own.

mod calls;
mod complete;
mod dialog;
mod editor;
mod feed;
mod inputs;
mod line;
mod map;
mod markdown;
mod past;
mod prompt;
mod queue;
mod screen;
mod status;
mod stream;
mod tty;
mod view;

use std::cell::RefCell;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use crossterm::event::{Event, EventStream, KeyEventKind};
use crossterm::style::Stylize;
use futures_util::StreamExt;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use self::line::Line;
use self::screen::{Frame, Screen};
use self::tty::{Raw, Signals};
use self::view::{Action, Inflow, View};
use crate::agent::{Agent, Listener, Notice, Shared, Source, decide_trust};
use crate::base::dirs::Dirs;
use crate::cli::Cli;
use crate::host::Host;

/// Keys and notices that come faster than this are drawn together.
const FRAME: Duration = Duration::from_millis(16);
/// How often an idle screen is checked, for the cache's countdown.
const IDLE_TICK: Duration = Duration::from_secs(1);
const HUNG_UP: u8 = 129;

pub async fn run(cli: &Cli) -> Result<ExitCode> {
    let (inflow, changed) = (
        Rc::new(RefCell::new(Inflow::default())),
        Rc::new(Notify::new()),
    );
    let listener = {
        let (inflow, changed) = (Rc::clone(&inflow), Rc::clone(&changed));
        move |source: &Source, notice: Notice| {
            inflow.borrow_mut().notice(source, notice);
            changed.notify_one();
        }
    };
    let dirs = Dirs::from_env()?;
    inflow.borrow_mut().feed.print(banner(&dirs));
    // Loading may ask whether to trust the repository, so raw mode comes after it.
    let options = cli.options();
    let on_plain_terminal: Listener = Rc::new(|_, notice| dialog::answer_trust(notice));
    let trusted = decide_trust(&dirs, options.trust, Some(&on_plain_terminal)).await?;
    let host = Host::load(dirs, options, trusted).await?;
    let shared = Shared::new(host, Rc::new(listener), true)?;
    let outcome = async {
        let mut agent = Agent::open(Rc::clone(&shared), cli.start()).await?;
        let conversed = async {
            let (signals, raw, view) = (
                Signals::listen()?,
                Raw::enter()?,
                View::new(Rc::clone(&shared)),
            );
            let mut terminal = Terminal {
                inflow,
                changed,
                view,
                screen: Screen::default(),
                events: None,
                signals,
                raw,
            };
            terminal.converse(&mut agent, cli.prompt.clone()).await
        }
        .await;
        let closed = agent.close("prompt_input_exit").await;
        conversed.and_then(|code| closed.map(|()| code))
    }
    .await;
    shared.host.shut_down().await;
    outcome
        .map(ExitCode::from)
        .map_err(|error| shared.host.scrubbed(&error))
}

fn banner(dirs: &Dirs) -> Vec<Line> {
    let place = dirs
        .cwd
        .strip_prefix(&dirs.home)
        .map_or(dirs.cwd.clone(), |rest| {
            std::path::Path::new("~").join(rest)
        });
    let title = Line::from("Throughline".bold())
        + format!(" {} · {}", env!("CARGO_PKG_VERSION"), place.display()).dim();
    let hints = "/help for commands and keys · @ attaches a file · ! runs a command";
    (title + "\n" + hints.dim()).hang("━ ".dark_cyan(), feed::width())
}

struct Terminal {
    inflow: Rc<RefCell<Inflow>>,
    changed: Rc<Notify>,
    view: View,
    screen: Screen,
    /// Absent while another program has the keyboard.
    events: Option<EventStream>,
    signals: Signals,
    raw: Raw,
}

/// Why the terminal stopped attending to a job.
enum Outcome<T> {
    Done(T),
    /// By Esc if the agent was busy, and by an input if it was not.
    Interrupted,
    Exit(u8),
}

impl Terminal {
    /// Takes inputs until the user leaves, and returns the exit code.
    async fn converse(&mut self, agent: &mut Agent, first: Option<String>) -> Result<u8> {
        self.inflow.borrow_mut().feed.recap(agent.context());
        first
            .filter(|text| !text.trim().is_empty())
            .into_iter()
            .for_each(|text| self.inflow.borrow_mut().queue.push(text));
        let code = loop {
            let status = agent.status();
            self.view.prompt.commands = agent.commands();
            self.inflow.borrow_mut().feed.status = Some(status);
            let next = self.inflow.borrow_mut().queue.next(agent);
            let outcome = match next {
                Some(input) => self.perform(agent, &input).await?,
                None => self.attend(std::future::pending()).await?,
            };
            if let Outcome::Exit(code) = outcome {
                break code;
            }
        };
        if let Some(id) = agent.resumable_as() {
            let hint = format!("To go on: throughline --resume {id}");
            self.inflow.borrow_mut().feed.say(hint.dim().into());
        }
        // After a hang-up there is no terminal to write to.
        let _ = self.put_away();
        Ok(code)
    }

    /// Runs `job` while drawing and answering keys. Returning early drops it, which is how the agent is interrupted.
    async fn attend<T>(&mut self, job: impl Future<Output = T>) -> Result<Outcome<T>> {
        let mut job = std::pin::pin!(job);
        let is_busy = self.view.busy_since.is_some();
        let (mut drawn, mut due) = (Instant::now(), Instant::now());
        loop {
            let events = self.events.get_or_insert_with(EventStream::new);
            tokio::select! {
                result = &mut job => return Ok(Outcome::Done(result)),
                code = self.signals.stop() => return Ok(Outcome::Exit(code)),
                () = self.changed.notified() => {}
                event = events.next() => {
                    let Some(Ok(event)) = event else { return Ok(Outcome::Exit(HUNG_UP)) };
                    if let Some(outcome) = self.handle(event).await? {
                        return Ok(outcome);
                    }
                    if !is_busy && !self.inflow.borrow().queue.is_empty() {
                        return Ok(Outcome::Interrupted);
                    }
                }
                () = sleep_until(due) => {
                    let frame = self.view.frame(&mut self.inflow.borrow_mut());
                    if self.screen.draw(&self.inflow.borrow_mut().feed.take_finished(), frame).is_err() {
                        return Ok(Outcome::Exit(HUNG_UP));
                    }
                    drawn = Instant::now();
                    due = drawn + if is_busy { feed::SPIN } else { IDLE_TICK };
                    continue;
                }
            }
            due = due.min(drawn + FRAME);
        }
    }

    async fn handle<T>(&mut self, event: Event) -> Result<Option<Outcome<T>>> {
        let action = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.view.key(key, &mut self.inflow.borrow_mut())
            }
            Event::Paste(text) => {
                self.view.paste(&text, &mut self.inflow.borrow_mut());
                None
            }
            _ => None,
        };
        match action {
            None => {}
            Some(Action::Interrupt) => return Ok(Some(Outcome::Interrupted)),
            Some(Action::Exit) => return Ok(Some(Outcome::Exit(0))),
            Some(Action::ClearScreen) => {
                // Some terminals keep what is cleared in their scrollback.
                self.screen.draw(&[], Frame::default())?;
                self.screen.clear()?;
            }
            Some(Action::Suspend) => {
                self.put_away()?;
                self.raw.suspend()?;
            }
            Some(Action::OpenEditor) => {
                self.put_away()?;
                self.view.prompt.dismiss();
                tokio::select! {
                    code = self.signals.stop() => return Ok(Some(Outcome::Exit(code))),
                    edited = self.raw.edit(self.view.prompt.editor.text()) => match edited {
                        Ok(text) => self.view.prompt.editor.set(&text),
                        Err(error) => self.inflow.borrow_mut().feed.fail(&format!("{error:#}")),
                    },
                }
            }
        }
        Ok(None)
    }

    /// Leaves only the scrollback on the screen, and the keyboard to whoever is next.
    fn put_away(&mut self) -> std::io::Result<()> {
        self.events = None;
        self.screen.draw(
            &self.inflow.borrow_mut().feed.take_finished(),
            Frame::default(),
        )
    }
}
