//! The interactive terminal. It runs inline, so that scrolling, searching and copying stay the
//! terminal's own.
//!
//! This file is the loop. It hands keys and the session's updates to the [`TerminalView`], carries
//! out what that asks for, and draws it.

mod activity;
mod ansi;
mod asking;
mod attention;
mod calls;
mod chips;
mod clipboard;
mod complete;
mod conversation;
mod dialog;
mod diff;
mod editor;
mod feed;
mod history;
mod input_line;
mod keyboard;
mod line;
mod markdown;
mod pager;
mod path_search;
mod picker;
mod questions;
mod reports;
mod screen;
mod scrollback;
mod status;
mod stream;
mod syntax;
mod table;
mod todos;
mod tty;
mod view;

use std::collections::VecDeque;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use crossterm::event::{Event, KeyEventKind};
use tokio::signal::unix::SignalKind;
use tokio::time::{Instant, sleep_until};

use self::keyboard::Keyboard;
use self::screen::{Screen, ScreenFrame};
use self::scrollback::Scrollback;
use self::tty::RawMode;
use self::view::{KeyAction, TerminalView};
use super::signals::{self, StopSignals};
use super::{FrontEndOptions, SessionLink};
use crate::base::dirs::Dirs;
use crate::session::protocol::{Command, Notice, Question, Update};

/// Keys and updates that come faster than this are drawn together.
const FRAME_TIME: Duration = Duration::from_millis(16);
/// How often an idle screen is redrawn, for the cache's countdown.
const IDLE_FRAME_TIME: Duration = Duration::from_secs(1);
const STOP_SIGNALS: [SignalKind; 4] = [
    SignalKind::hangup(),
    SignalKind::interrupt(),
    SignalKind::quit(),
    SignalKind::terminate(),
];

pub async fn run(mut options: FrontEndOptions) -> Result<ExitCode> {
    options.host.interactive = true;
    let dirs = Dirs::from_env()?;
    let mut view = TerminalView::new(dirs.clone());
    let mut session = SessionLink::interactive(dirs, options.host, options.start);
    wait_until_open(&mut session, &mut view).await?;

    let mut screen = Screen::default();
    let mut first_inputs = Vec::new();
    if options.picks_conversation {
        first_inputs.push("/resume".to_owned());
    }
    first_inputs.extend(options.prompt.filter(|text| !text.trim().is_empty()));
    let outcome = interact(&mut session, &mut view, &mut screen, first_inputs).await;

    session.send(Command::Close);
    while let Some(update) = session.next_update().await {
        view.apply(update);
    }
    // After a hang-up there is no terminal to write to.
    let _ = screen.draw(
        &view.conversation.feed.scrollback.take_finished(),
        ScreenFrame::default(),
    );
    let exit_code = outcome?;
    if let Some(error) = &view.conversation.closing_error {
        bail!("{error}");
    }
    ensure!(
        view.conversation.has_closed,
        "the conversation ended unexpectedly; --continue resumes it"
    );
    Ok(ExitCode::from(exit_code))
}

/// The terminal stays as the shell left it until there is a conversation to show.
async fn wait_until_open(session: &mut SessionLink, view: &mut TerminalView) -> Result<()> {
    while let Some(update) = session.next_update().await {
        match update {
            Update::Notice(_, Notice::Question(Question::Trust(question, answer))) => {
                let _ = answer.send(questions::ask_trust_on_a_line(&question));
            }
            Update::Opened(_) => {
                view.apply(update);
                return Ok(());
            }
            _ => view.apply(update),
        }
    }
    bail!(
        "{}",
        view.conversation
            .closing_error
            .as_deref()
            .unwrap_or("the conversation did not open")
    )
}

/// Takes the terminal over until the user leaves, and returns the exit code.
async fn interact(
    session: &mut SessionLink,
    view: &mut TerminalView,
    screen: &mut Screen,
    first_inputs: Vec<String>,
) -> Result<u8> {
    let mut terminal = Terminal {
        signals: StopSignals::listen(&STOP_SIGNALS)?,
        raw_mode: RawMode::enter()?,
        keyboard: None,
        held_events: VecDeque::new(),
        session,
        view,
        screen,
    };
    for text in first_inputs {
        terminal.send(view::submit(&text)).await;
    }
    let outcome = terminal.run().await;
    let _ = terminal.put_away();
    outcome
}

struct Terminal<'a> {
    session: &'a mut SessionLink,
    view: &'a mut TerminalView,
    screen: &'a mut Screen,
    signals: StopSignals,
    raw_mode: RawMode,
    /// Absent while another program has the keyboard.
    keyboard: Option<Keyboard>,
    /// What has been typed and not handled yet. A key that picks a suggestion waits here until the
    /// suggestions have come, and so does all that is typed after it.
    held_events: VecDeque<Event>,
}

impl Terminal<'_> {
    /// Returns the exit code.
    async fn run(&mut self) -> Result<u8> {
        let hung_up = signals::exit_code(SignalKind::hangup());
        let mut last_frame = Instant::now();
        let mut next_frame = last_frame;
        loop {
            let keyboard = match &mut self.keyboard {
                Some(keyboard) => keyboard,
                absent => absent.insert(Keyboard::listen()?),
            };
            let is_looking_for_paths = self.view.input.is_looking_for_paths();
            tokio::select! {
                exit_code = self.signals.received() => return Ok(exit_code),
                update = self.session.next_update() => match update {
                    Some(update) => self.view.apply(update),
                    None => return Ok(0),
                },
                event = keyboard.next() => match event {
                    Some(event) => self.accept_event(event),
                    None => return Ok(hung_up),
                },
                () = self.view.input.receive_paths(), if is_looking_for_paths => {}
                () = sleep_until(next_frame) => {
                    if self.draw().is_err() {
                        return Ok(hung_up);
                    }
                    // If this fails, the next key brings the rest.
                    let _ = self.raw_mode.announce_unread_input();
                    last_frame = Instant::now();
                    next_frame = last_frame + self.time_between_frames();
                    continue;
                }
            }
            self.apply_ready_updates();
            if let Some(exit_code) = self.handle_held_events().await? {
                return Ok(exit_code);
            }
            self.copy_if_asked().await?;
            next_frame = next_frame.min(last_frame + FRAME_TIME);
        }
    }

    fn time_between_frames(&self) -> Duration {
        if self.view.conversation.is_busy() {
            feed::SPINNER_STEP
        } else {
            IDLE_FRAME_TIME
        }
    }

    fn apply_ready_updates(&mut self) {
        while let Some(update) = self.session.ready_update() {
            self.view.apply(update);
        }
    }

    fn accept_event(&mut self, event: Event) {
        // Esc and Ctrl+C never wait for a search, however large the tree.
        if let Event::Key(key) = event
            && view::is_cancel_key(key)
            && !self.held_events.is_empty()
        {
            self.held_events.pop_front();
            self.view.input.close_suggestions();
        }
        self.held_events.push_back(event);
    }

    /// Returns an exit code if one of the events ends the program.
    async fn handle_held_events(&mut self) -> Result<Option<u8>> {
        while let Some(event) = self.held_events.pop_front() {
            match event {
                Event::Key(key) if self.view.is_too_early_for(key) => {
                    self.held_events.push_front(event);
                    break;
                }
                Event::Key(key) if key.kind != KeyEventKind::Release => {
                    if let Some(action) = self.view.handle_key(key)
                        && let Some(exit_code) = self.carry_out(action).await?
                    {
                        return Ok(Some(exit_code));
                    }
                }
                Event::Paste(text) => self.view.paste(&text),
                Event::FocusGained => self.view.conversation.attention.has_focus = true,
                Event::FocusLost => self.view.conversation.attention.has_focus = false,
                _ => {}
            }
        }
        Ok(None)
    }

    /// Returns an exit code if the action ends the program.
    async fn carry_out(&mut self, action: KeyAction) -> Result<Option<u8>> {
        match action {
            KeyAction::Send(commands) => {
                for command in commands {
                    self.send(command).await;
                }
            }
            KeyAction::Exit => return Ok(Some(0)),
            KeyAction::ClearScreen => self.screen.clear()?,
            KeyAction::PasteImage => match clipboard::save_image().await {
                Ok(file) => self.view.input.add_image(file),
                Err(error) => self.scrollback().error(&format!("{error:#}")),
            },
            KeyAction::Suspend => {
                self.put_away()?;
                self.raw_mode.suspend()?;
            }
            KeyAction::OpenEditor => {
                self.put_away()?;
                let draft = self.view.input.whole_draft();
                let editing = self.raw_mode.run_editor(&draft);
                let edited = tokio::select! {
                    exit_code = self.signals.received() => return Ok(Some(exit_code)),
                    edited = editing => edited,
                };
                match edited {
                    Ok(text) => self.view.input.set_draft(&text),
                    Err(error) => self.scrollback().error(&format!("{error:#}")),
                }
            }
        }
        Ok(None)
    }

    /// What a key does depends on the session's state, so the session gets to react to a command
    /// before the next key is handled.
    async fn send(&mut self, command: Command) {
        self.session.send(command);
        tokio::task::yield_now().await;
        self.apply_ready_updates();
    }

    async fn copy_if_asked(&mut self) -> io::Result<()> {
        if let Some(text) = self.view.conversation.to_copy.take() {
            let report = clipboard::copy(&text).await?;
            self.scrollback().hint(report);
        }
        Ok(())
    }

    fn scrollback(&mut self) -> &mut Scrollback {
        &mut self.view.conversation.feed.scrollback
    }

    fn draw(&mut self) -> io::Result<()> {
        let conversation = &mut self.view.conversation;
        conversation.attention.show(conversation.work_state());
        screen::send(&conversation.attention.take_unsent())?;
        if let Some(frame) = self.view.pager_frame() {
            return self.screen.cover(frame);
        }
        let frame = self.view.frame();
        let finished = self.scrollback().take_finished();
        self.screen.draw(&finished, frame)
    }

    /// Leaves only the scrollback on the screen, and the keyboard to whoever is next.
    fn put_away(&mut self) -> io::Result<()> {
        self.keyboard = None;
        let attention = &mut self.view.conversation.attention;
        attention.give_up_title();
        screen::send(&attention.take_unsent())?;
        let finished = self.scrollback().take_finished();
        self.screen.draw(&finished, ScreenFrame::default())
    }
}
