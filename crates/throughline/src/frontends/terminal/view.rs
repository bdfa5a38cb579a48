//! All that is on the screen, and what each key does to it.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Stylize;

use super::dialog::Dialog;
use super::feed::Feed;
use super::line::Line;
use super::prompt::Prompt;
use super::queue::Queue;
use super::screen::{self, Frame};
use super::status;
use crate::agent::{Notice, Shared, Source};
use crate::base::now;
use crate::guard::Mode;

/// A question waits for this long a pause in typing, so that an Enter meant for a message cannot answer it.
const TYPING_PAUSE: Duration = Duration::from_millis(1500);

/// What a key asks for that the view cannot do itself.
pub enum Action {
    Interrupt,
    Exit,
    Suspend,
    OpenEditor,
    ClearScreen,
}

/// The part that the agent's notices change. It exists before the agent does.
#[derive(Default)]
pub struct Inflow {
    pub feed: Feed,
    pub queue: Queue,
    pub dialogs: VecDeque<Dialog>,
}

impl Inflow {
    pub fn notice(&mut self, source: &Source, notice: Notice) {
        self.echo_heard();
        match notice {
            Notice::Question(question) => self.dialogs.push_back(Dialog::new(question)),
            notice => self.feed.notice(source, notice),
        }
    }

    pub fn echo_heard(&mut self) {
        self.queue
            .heard()
            .iter()
            .for_each(|message| self.feed.echo(message));
    }

    fn open_dialog(&mut self) -> Option<&mut Dialog> {
        self.dialogs.front_mut().filter(|dialog| dialog.is_open)
    }
}

pub struct View {
    pub prompt: Prompt,
    /// When the agent took the input that it is working on.
    pub busy_since: Option<Instant>,
    shared: Rc<Shared>,
    /// The mode at launch, which stays in the cycle.
    first_mode: Mode,
    last_key: Option<Instant>,
    /// Whether the last key was a Ctrl+C with nothing to cancel.
    is_leaving: bool,
}

impl View {
    pub fn new(shared: Rc<Shared>) -> Self {
        let (prompt, first_mode) = (Prompt::new(Rc::clone(&shared)), shared.guard.mode());
        Self {
            prompt,
            busy_since: None,
            shared,
            first_mode,
            last_key: None,
            is_leaving: false,
        }
    }

    pub fn key(&mut self, key: KeyEvent, inflow: &mut Inflow) -> Option<Action> {
        use KeyCode::{BackTab, Char, Esc, Up};
        inflow.echo_heard();
        let was_leaving = std::mem::take(&mut self.is_leaving);
        let (control, busy) = (
            key.modifiers == KeyModifiers::CONTROL,
            self.busy_since.is_some(),
        );
        let is_blank = self.prompt.editor.text().is_empty();
        match key.code {
            Char('z') if control => return Some(Action::Suspend),
            Char('l') if control => return Some(Action::ClearScreen),
            Char('o') if control => inflow.feed.expand(),
            Char('c') if control && busy => return Some(Action::Interrupt),
            BackTab => self.cycle_mode(),
            _ if let Some(dialog) = inflow.open_dialog() => {
                let (answer, dialog) = (dialog.key(key)?, inflow.dialogs.pop_front()?);
                inflow
                    .feed
                    .answered(&dialog.question.title.clone(), &dialog.close(answer));
            }
            Esc => return (!self.prompt.dismiss() && busy).then_some(Action::Interrupt),
            Char('c') if control && was_leaving => return Some(Action::Exit),
            Char('c') if control && is_blank => self.is_leaving = !self.prompt.dismiss(),
            Char('c') if control => {
                self.prompt.dismiss();
                self.prompt.editor.kill_all();
            }
            Char('d') if control && is_blank && !busy => return Some(Action::Exit),
            Char('g') if control && !busy => return Some(Action::OpenEditor),
            Up if is_blank && let Some(input) = inflow.queue.take_back() => {
                self.prompt.editor.set(&input)
            }
            _ => {
                self.last_key = Some(Instant::now());
                if let Some(input) = self.prompt.key(key, screen::size().0) {
                    inflow.queue.push(input);
                }
            }
        }
        None
    }

    pub fn paste(&mut self, text: &str, inflow: &mut Inflow) {
        self.last_key = Some(Instant::now());
        match inflow.open_dialog() {
            Some(dialog) => dialog.editor.insert(text),
            None => self.prompt.paste(text),
        }
    }

    pub fn frame(&self, inflow: &mut Inflow) -> Frame {
        let (width, height) = screen::size();
        inflow.echo_heard();
        let is_typing = !self.prompt.editor.text().is_empty()
            && self.last_key.is_some_and(|at| at.elapsed() < TYPING_PAUSE);
        if let Some(dialog) = inflow
            .dialogs
            .front_mut()
            .filter(|dialog| !dialog.is_open && !is_typing)
        {
            dialog.is_open = true;
            inflow.feed.detail(&dialog.question.detail);
        }
        let mut frame = match inflow.open_dialog() {
            Some(dialog) => dialog.frame(width, height).below(vec![Line::default()]),
            None => {
                let mut above = self
                    .busy_since
                    .map_or_else(Vec::new, |since| inflow.feed.live(since.elapsed()));
                above.extend(inflow.queue.rows().into_iter().chain([Line::default()]));
                self.prompt
                    .frame(self.placeholder(inflow), width)
                    .cropped((height / 2).max(1))
                    .below(above)
            }
        };
        frame.rows.push("─".repeat(width).dim().into());
        match (&self.prompt.menu, &inflow.feed.status) {
            (Some(menu), _) if inflow.dialogs.is_empty() => frame.rows.extend(menu.rows()),
            (_, Some(status)) => {
                frame
                    .rows
                    .extend(status::rows(status, self.shared.guard.mode(), now(), width))
            }
            _ => {}
        }
        frame
    }

    fn placeholder(&self, inflow: &Inflow) -> &'static str {
        match self.busy_since {
            _ if self.is_leaving => "Ctrl+C again to leave",
            Some(_) if !inflow.queue.is_empty() => "↑ takes back the last one",
            Some(_) => "Type to queue a message",
            None => "",
        }
    }

    fn cycle_mode(&self) {
        let guard = &self.shared.guard;
        let usual = [Mode::Default, Mode::AcceptEdits, Mode::Plan];
        let next = match guard.mode() {
            Mode::Default => Mode::AcceptEdits,
            Mode::AcceptEdits => Mode::Plan,
            Mode::Plan if !usual.contains(&self.first_mode) => self.first_mode,
            _ => Mode::Default,
        };
        // Approving a plan goes back to the mode before it, which must not be one that was only passed through.
        guard.set_mode(Mode::Default);
        guard.set_mode(next);
    }
}
