//! All that is on the screen, and what each key and each of the session's updates does to it.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Stylize;
use throughline_context::Message;

use super::dialog::Dialog;
use super::feed::Feed;
use super::input_line::InputLine;
use super::line::StyledLine;
use super::screen::{self, ScreenFrame};
use super::{questions, reports, status};
use crate::base::dirs::Dirs;
use crate::base::now;
use crate::base::text::one_line;
use crate::session::protocol::{
    Command, Mode, Notice, Opened, Report, Source, Status, TurnEnd, Update, UserInput,
};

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
    ClearScreen,
}

impl From<Command> for KeyAction {
    fn from(command: Command) -> Self {
        Self::Send(vec![command])
    }
}

pub struct TerminalView {
    pub input: InputLine,
    feed: Feed,
    /// The questions that wait for an answer, oldest first.
    dialogs: VecDeque<Dialog>,
    /// The inputs that wait for the session, oldest first.
    queue: Vec<UserInput>,
    /// When the running turn began.
    busy_since: Option<Instant>,
    status: Option<Status>,
    mode: Mode,
    /// It stays in the cycle of modes even if it is not a usual one.
    mode_at_launch: Option<Mode>,
    last_typed: Option<Instant>,
    /// Whether the last key was a Ctrl+C with nothing to cancel.
    is_about_to_leave: bool,
    closing_error: Option<String>,
}

impl TerminalView {
    pub fn new(dirs: Dirs) -> Self {
        let mut feed = Feed::default();
        feed.print(reports::banner(&dirs, screen::width()));
        Self {
            input: InputLine::new(dirs),
            feed,
            dialogs: VecDeque::new(),
            queue: Vec::new(),
            busy_since: None,
            status: None,
            mode: Mode::Default,
            mode_at_launch: None,
            last_typed: None,
            is_about_to_leave: false,
            closing_error: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.busy_since.is_some()
    }

    /// Why the session could not be opened, or not be closed in order.
    pub fn closing_error(&self) -> Option<&str> {
        self.closing_error.as_deref()
    }

    pub fn show_error(&mut self, text: &str) {
        self.feed.error(text);
    }

    /// The lines that are ready for the scrollback.
    pub fn take_finished_lines(&mut self) -> Vec<StyledLine> {
        self.feed.take_finished()
    }

    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Opened(opened) => self.open_conversation(*opened),
            Update::Started(input) => {
                self.busy_since = Some(Instant::now());
                self.feed.echo(&input.to_string());
            }
            Update::ModelSet(_)
            | Update::Woke
            | Update::Aside { .. }
            | Update::Tasks(_)
            | Update::TaskEnded(_)
            | Update::StatusLine(_) => {}
            Update::Queue(inputs) => self.queue = inputs,
            Update::Draft(text) => self.input.add_to_draft(&text),
            Update::Notice(source, notice) => self.apply_notice(&source, notice),
            Update::ShellOutput(text) => self.feed.add_live_output(&text),
            Update::Commands(commands) => self.input.commands = commands,
            Update::Finished { end, .. } => self.end_turn(end),
            Update::Closed { resume_id, error } => {
                if let Some(id) = resume_id {
                    self.feed
                        .hint(&format!("To go on: throughline --resume {id}"));
                }
                self.closing_error = error;
            }
        }
    }

    fn open_conversation(&mut self, opened: Opened) {
        self.mode = opened.mode;
        self.mode_at_launch.get_or_insert(opened.mode);
        self.status = Some(opened.status);
        self.input.commands = opened.commands;
        self.input.secrets = opened.secrets;
        self.feed.recap(&opened.recap);
    }

    fn apply_notice(&mut self, source: &Source, notice: Notice) {
        match notice {
            Notice::Question(question) => self.dialogs.push_back(questions::dialog_for(question)),
            Notice::Status(status) if source.parent_call.is_none() => self.status = Some(status),
            Notice::ModeChanged(mode) => self.mode = mode,
            Notice::Taken(message) => self.feed.echo(&message),
            notice => self.feed.apply_notice(source, notice),
        }
    }

    fn end_turn(&mut self, end: TurnEnd) {
        self.busy_since = None;
        self.dialogs.clear();
        let was_streamed = self.feed.has_shown_a_reply();
        self.feed.end_turn();
        match end {
            TurnEnd::Answered(_) if was_streamed => {}
            TurnEnd::Answered(text) => self.feed.markdown(&text),
            TurnEnd::Reported(report) => {
                if let Report::MemoToEdit(memo) = &report {
                    self.input.set_draft(&format!("/summary edit\n{memo}"));
                }
                self.feed.print(reports::rows(&report, screen::width()));
            }
            TurnEnd::Stopped(reason) => self.feed.warn(&format!("Stopped: {reason}")),
            TurnEnd::Cancelled => self.feed.paragraph("Interrupted.".dark_yellow().into()),
            TurnEnd::Failed(error) => self.feed.error(&error),
        }
    }

    /// Whether `key` has to wait for the suggestions that it acts on.
    pub fn is_too_early_for(&self, key: KeyEvent) -> bool {
        !self.is_asking() && self.input.is_too_early_for(key)
    }

    pub fn handle_key(&mut self, key: KeyEvent) -> Option<KeyAction> {
        let was_about_to_leave = std::mem::take(&mut self.is_about_to_leave);
        // These keys do the same whether or not a question is open.
        match control_letter(key) {
            Some('z') => return Some(KeyAction::Suspend),
            Some('l') => return Some(KeyAction::ClearScreen),
            Some('c') if self.is_busy() => return Some(Command::Cancel.into()),
            Some('o') => {
                self.feed.expand_latest_result();
                return None;
            }
            _ if key.code == KeyCode::BackTab => return Some(self.cycle_mode()),
            _ => {}
        }
        if self.is_asking() {
            self.handle_dialog_key(key);
            None
        } else if was_about_to_leave && control_letter(key) == Some('c') {
            Some(KeyAction::Exit)
        } else {
            self.handle_input_key(key)
        }
    }

    fn handle_dialog_key(&mut self, key: KeyEvent) {
        if let Some(dialog) = self.dialogs.front_mut()
            && let Some(choice) = dialog.handle_key(key)
            && let Some(dialog) = self.dialogs.pop_front()
        {
            self.feed
                .answered(dialog.title(), &dialog.in_words(&choice));
            dialog.answer(choice);
        }
    }

    fn handle_input_key(&mut self, key: KeyEvent) -> Option<KeyAction> {
        let is_blank = self.input.editor.text().is_empty();
        let was_suggesting = self.input.is_suggesting();
        match (key.code, control_letter(key)) {
            (KeyCode::Esc, _) if self.is_busy() && !was_suggesting => Some(Command::Cancel.into()),
            (KeyCode::Esc, _) => {
                self.input.close_suggestions();
                None
            }
            (_, Some('c')) => {
                self.input.close_suggestions();
                if is_blank {
                    self.is_about_to_leave = !was_suggesting;
                } else {
                    self.input.editor.kill_all();
                }
                None
            }
            (_, Some('d')) if is_blank && !self.is_busy() => Some(KeyAction::Exit),
            (_, Some('g')) if !self.is_busy() => Some(KeyAction::OpenEditor),
            (KeyCode::Up, _) if is_blank && !self.queue.is_empty() => {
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
        match self.dialogs.front_mut() {
            Some(dialog) if dialog.is_open() => dialog.paste(text),
            _ => self.input.paste(text),
        }
    }

    fn cycle_mode(&self) -> KeyAction {
        let unusual = self
            .mode_at_launch
            .filter(|mode| !USUAL_MODES.contains(mode));
        let steps = match self.mode {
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
        self.dialogs.front().is_some_and(Dialog::is_open)
    }

    fn is_typing(&self) -> bool {
        let typed_lately = self
            .last_typed
            .is_some_and(|at| at.elapsed() < TYPING_PAUSE);
        typed_lately && !self.input.editor.text().is_empty()
    }

    /// The live rows: the open question or else the input line, and the status under it.
    pub fn frame(&mut self) -> ScreenFrame {
        let width = screen::width();
        let height = screen::height();
        if !self.is_asking()
            && !self.is_typing()
            && let Some(dialog) = self.dialogs.front_mut()
        {
            self.feed.print(dialog.open(width));
        }
        let mut frame = match self.dialogs.front() {
            Some(dialog) if dialog.is_open() => dialog
                .frame(width, height)
                .below(vec![StyledLine::default()]),
            _ => self.input_frame(width, height),
        };
        frame.rows.push("─".repeat(width).dim().into());
        if let Some(menu) = &self.input.menu
            && self.dialogs.is_empty()
        {
            frame.rows.extend(menu.rows());
        } else if let Some(status) = &self.status {
            frame
                .rows
                .extend(status::rows(status, self.mode, now(), width));
        }
        frame
    }

    /// The input line, under what is running and what is queued.
    fn input_frame(&mut self, width: usize, height: usize) -> ScreenFrame {
        let mut above = match self.busy_since {
            Some(since) => self.feed.live_rows(since.elapsed()),
            None => Vec::new(),
        };
        let (older, shown) = self
            .queue
            .split_at(self.queue.len().saturating_sub(QUEUED_ROWS));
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
        if self.is_about_to_leave {
            "Ctrl+C again to leave"
        } else if !self.is_busy() {
            ""
        } else if self.queue.is_empty() {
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
