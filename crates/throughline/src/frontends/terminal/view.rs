//! All that is on the screen, and what each key does to it.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Stylize;
use throughline_context::Message;

use super::asking::Form;
use super::attention::WorkState;
use super::conversation::Conversation;
use super::input_line::InputLine;
use super::line::StyledLine;
use super::pager::{Pager, PagerState};
use super::screen::{self, ScreenFrame};
use crate::base::dirs::Dirs;
use crate::base::now;
use crate::base::text::one_line;
use crate::session::protocol::{Command, Mode, Update, UserInput};

/// A question waits for this long a pause in typing, so that an Enter meant for a message cannot
/// answer it.
const TYPING_PAUSE: Duration = Duration::from_millis(1500);
/// Older inputs in the queue are only counted, which leaves the screen to the turn.
const QUEUED_ROWS: usize = 4;
/// The modes that Shift+Tab always goes through.
const USUAL_MODES: [Mode; 3] = [Mode::Default, Mode::AcceptEdits, Mode::Plan];

/// What a key asks for that the view cannot do itself.
pub enum KeyAction {
    Send(Vec<Command>),
    Exit,
    Suspend,
    OpenEditor,
    PasteImage,
    ClearScreen,
}

impl From<Command> for KeyAction {
    fn from(command: Command) -> Self {
        Self::Send(vec![command])
    }
}

/// What the last key would do if it were pressed again.
#[derive(Clone, Copy, PartialEq)]
enum SecondPress {
    Leave,
    Rewind,
}

pub struct TerminalView {
    pub input: InputLine,
    pub conversation: Conversation,
    pager: Option<Pager>,
    last_typed: Option<Instant>,
    second_press: Option<SecondPress>,
}

impl TerminalView {
    pub fn new(dirs: Dirs) -> Self {
        Self {
            conversation: Conversation::new(&dirs),
            input: InputLine::new(dirs),
            pager: None,
            last_typed: None,
            second_press: None,
        }
    }

    pub fn apply(&mut self, update: Update) {
        self.conversation.apply(update, &mut self.input);
    }

    /// Whether `key` has to wait for the suggestions that it acts on.
    pub fn is_too_early_for(&self, key: KeyEvent) -> bool {
        !self.is_asking() && self.input.is_too_early_for(key)
    }

    pub fn handle_key(&mut self, key: KeyEvent) -> Option<KeyAction> {
        let second_press = self.second_press.take();
        let is_busy = self.conversation.is_busy();
        let feed = &mut self.conversation.feed;
        if let Some(pager) = &mut self.pager {
            if pager.handle_key(key, &feed.pages, screen::height()) == PagerState::Closed {
                self.pager = None;
            }
            return None;
        }
        // These keys do the same whether or not a question is open.
        match control_letter(key) {
            Some('z') => return Some(KeyAction::Suspend),
            Some('l') => return Some(KeyAction::ClearScreen),
            Some('c') if is_busy => return Some(Command::Cancel.into()),
            Some('o') => {
                self.pager = Pager::at_latest(&feed.pages);
                return None;
            }
            _ if key.code == KeyCode::BackTab => return Some(self.cycle_mode()),
            _ => {}
        }
        let asking = &mut self.conversation.asking;
        if key.code == KeyCode::Esc && asking.open().and_then(Form::holds_up_work).is_some() {
            // The question stays until the turn has ended. Declining it would let the turn go on.
            return Some(Command::Cancel.into());
        }
        if key.code == KeyCode::Enter
            && key.modifiers.is_empty()
            && let Some(command) = asking.take_aside()
        {
            return Some(submit(&command).into());
        }
        if asking.open().is_some() {
            asking.handle_key(key, &mut feed.scrollback);
            return None;
        }
        match second_press {
            Some(SecondPress::Leave) if control_letter(key) == Some('c') => Some(self.leave()),
            Some(SecondPress::Rewind) if key.code == KeyCode::Esc && !is_busy => {
                Some(submit("/rewind").into())
            }
            _ => self.handle_input_key(key),
        }
    }

    /// With background tasks running, the session asks first.
    fn leave(&self) -> KeyAction {
        if self.conversation.status_bar.running_tasks > 0 {
            return submit("/exit").into();
        }
        KeyAction::Exit
    }

    fn handle_input_key(&mut self, key: KeyEvent) -> Option<KeyAction> {
        let is_busy = self.conversation.is_busy();
        let is_blank = self.input.editor.text().is_empty();
        let was_suggesting = self.input.is_suggesting();
        match (key.code, control_letter(key)) {
            (KeyCode::Esc, _) if is_busy && !was_suggesting => Some(Command::Cancel.into()),
            (KeyCode::Esc, _) => {
                self.input.close_suggestions();
                if is_blank && !was_suggesting {
                    self.second_press = Some(SecondPress::Rewind);
                }
                None
            }
            (_, Some('c')) => {
                self.input.close_suggestions();
                if !is_blank {
                    self.input.editor.kill_all();
                } else if !was_suggesting {
                    self.second_press = Some(SecondPress::Leave);
                }
                None
            }
            (_, Some('b')) if self.conversation.feed.is_running_a_command() => {
                Some(Command::Background.into())
            }
            (_, Some('d')) if is_blank && !is_busy => Some(self.leave()),
            (_, Some('g')) if !is_busy => Some(KeyAction::OpenEditor),
            (_, Some('v')) => Some(KeyAction::PasteImage),
            (KeyCode::Up, _) if is_blank && !self.conversation.queue.is_empty() => {
                Some(Command::TakeBack.into())
            }
            _ => {
                self.last_typed = Some(Instant::now());
                let text = self.input.handle_key(key, screen::width())?;
                Some(submit(&text).into())
            }
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.last_typed = Some(Instant::now());
        if self.is_asking() {
            self.conversation.asking.paste(text);
        } else {
            self.input.paste(text);
        }
    }

    fn cycle_mode(&self) -> KeyAction {
        let unusual = self
            .conversation
            .mode_at_launch
            .filter(|mode| !USUAL_MODES.contains(mode));
        let steps = match self.conversation.status_bar.mode {
            Mode::Default => vec![Mode::AcceptEdits],
            // Approving a plan goes back to the mode before it, which must not be one that was only
            // passed through.
            Mode::AcceptEdits => vec![Mode::Default, Mode::Plan],
            Mode::Plan => vec![unusual.unwrap_or(Mode::Default)],
            Mode::DontAsk | Mode::BypassPermissions => vec![Mode::Default],
        };
        KeyAction::Send(steps.into_iter().map(Command::SetMode).collect())
    }

    /// Whether a question is on the screen and has the keys.
    fn is_asking(&self) -> bool {
        self.conversation.asking.open().is_some()
    }

    fn is_typing(&self) -> bool {
        let typed_lately = self
            .last_typed
            .is_some_and(|at| at.elapsed() < TYPING_PAUSE);
        typed_lately && !self.input.editor.text().is_empty()
    }

    /// The whole screen, if the pager is open.
    pub fn pager_frame(&mut self) -> Option<ScreenFrame> {
        let is_waiting = self.conversation.work_state() == WorkState::Waiting;
        let news = if is_waiting {
            "A question waits · "
        } else {
            ""
        };
        let pages = &self.conversation.feed.pages;
        Some(
            self.pager
                .as_mut()?
                .frame(pages, news, screen::width(), screen::height()),
        )
    }

    /// The live rows: the open question or else the input line, and the status under it.
    pub fn frame(&mut self) -> ScreenFrame {
        let width = screen::width();
        let height = screen::height();
        if !self.is_typing() {
            let scrollback = &mut self.conversation.feed.scrollback;
            self.conversation.asking.open_next(scrollback, width);
        }
        let mut frame = match self.conversation.asking.frame(width, height) {
            Some(question) => question.below(vec![StyledLine::default()]),
            None => self.input_frame(width, height),
        };
        frame.rows.push("─".repeat(width).dim().into());
        match &self.input.menu {
            Some(menu) if !self.is_asking() => frame.rows.extend(menu.rows()),
            _ => frame
                .rows
                .extend(self.conversation.status_bar.rows(now(), width)),
        }
        frame
    }

    /// The input line, under what is running and what is queued.
    fn input_frame(&mut self, width: usize, height: usize) -> ScreenFrame {
        let mut above = self.conversation.live_rows();
        let queue = &self.conversation.queue;
        let (older, shown) = queue.split_at(queue.len().saturating_sub(QUEUED_ROWS));
        if !older.is_empty() {
            above.push(format!("  {} queued before", older.len()).dim().into());
        }
        for input in shown {
            let start = one_line(&input.to_string(), width);
            above.push(format!("  queued: {start}").dim().into());
        }
        above.push(StyledLine::default());
        // A long draft takes at most half of the screen.
        let draft = self.input.frame(self.placeholder(), width);
        draft.cropped((height / 2).max(1)).below(above)
    }

    fn placeholder(&self) -> &'static str {
        if self.second_press == Some(SecondPress::Leave) {
            "Ctrl+C again to leave"
        } else if self.second_press == Some(SecondPress::Rewind) {
            "Esc again to go back to an earlier message"
        } else if !self.conversation.is_busy() {
            ""
        } else if self.conversation.queue.is_empty() {
            "Type to queue a message"
        } else {
            "↑ takes back the last one"
        }
    }
}

/// The command that sends what was typed.
pub fn submit(text: &str) -> Command {
    let input = match text.strip_prefix('!') {
        Some(script) => UserInput::Shell(script.to_owned()),
        None => UserInput::Prompt(Message::new(text)),
    };
    Command::Submit(input)
}

pub fn is_cancel_key(key: KeyEvent) -> bool {
    key.code == KeyCode::Esc || control_letter(key) == Some('c')
}

/// The letter, if `key` is a letter with Ctrl alone.
fn control_letter(key: KeyEvent) -> Option<char> {
    match key.code {
        KeyCode::Char(letter) if key.modifiers == KeyModifiers::CONTROL => Some(letter),
        _ => None,
    }
}
