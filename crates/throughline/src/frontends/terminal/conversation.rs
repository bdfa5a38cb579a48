//! What the terminal knows of its session, and what each update does to that.

use std::time::Instant;

use crossterm::style::Stylize;

use super::asking::Asking;
use super::attention::{Attention, WorkState};
use super::feed::Feed;
use super::input_line::InputLine;
use super::line::StyledLine;
use super::status::StatusBar;
use super::{questions, reports, screen};
use crate::base::dirs::Dirs;
use crate::session::protocol::{
    Mode, Notice, Opened, Question, Report, Source, TurnEnd, Update, UserInput,
};

#[derive(Default)]
pub struct Conversation {
    pub feed: Feed,
    pub asking: Asking,
    pub status_bar: StatusBar,
    pub attention: Attention,
    /// The inputs that wait for the session, oldest first.
    pub queue: Vec<UserInput>,
    /// It stays in the cycle of modes even if it is not a usual one.
    pub mode_at_launch: Option<Mode>,
    /// Text that is to go on the clipboard.
    pub to_copy: Option<String>,
    /// Why the session could not be opened, or not be closed in order.
    pub closing_error: Option<String>,
    /// False if the session has gone without a word, as after a panic.
    pub has_closed: bool,
    /// When the running turn began.
    busy_since: Option<Instant>,
    has_had_a_turn: bool,
}

impl Conversation {
    pub fn new(dirs: &Dirs) -> Self {
        let mut conversation = Self::default();
        conversation
            .feed
            .scrollback
            .print(reports::banner(dirs, screen::width()));
        let place = dirs.cwd.file_name().unwrap_or_default();
        conversation.attention.place = place.to_string_lossy().into_owned();
        conversation
    }

    pub fn is_busy(&self) -> bool {
        self.busy_since.is_some()
    }

    pub fn work_state(&self) -> WorkState {
        if !self.asking.is_empty() {
            WorkState::Waiting
        } else if self.is_busy() {
            WorkState::Busy
        } else if self.has_had_a_turn {
            WorkState::Done
        } else {
            WorkState::Ready
        }
    }

    /// What is under way, and what is still to do.
    pub fn live_rows(&mut self) -> Vec<StyledLine> {
        let todos = self.feed.todo_rows();
        let mut rows = match self.busy_since {
            Some(since) => self.feed.live_rows(since.elapsed()),
            None if todos.is_empty() => Vec::new(),
            None => vec![StyledLine::default()],
        };
        rows.extend(todos);
        rows
    }

    pub fn apply(&mut self, update: Update, input: &mut InputLine) {
        match update {
            Update::Opened(opened) => self.open(*opened, input),
            Update::Started(started) => {
                self.busy_since = Some(Instant::now());
                self.feed.scrollback.echo(&started.to_string());
                if matches!(started, UserInput::Shell(_)) {
                    self.feed.shell_output = Some(String::new());
                }
            }
            Update::Woke => self.busy_since = Some(Instant::now()),
            Update::Aside { input: asked, end } => {
                self.feed.scrollback.echo(&asked.to_string());
                self.show_end(end, input);
            }
            Update::Tasks(count) => self.status_bar.running_tasks = count,
            Update::TaskEnded(task) => {
                if !self.is_busy() {
                    self.attention.call("a background task has ended");
                }
                self.feed.end_task(task);
            }
            Update::StatusLine(text) => self.status_bar.custom = text,
            Update::Queue(inputs) => self.queue = inputs,
            Update::Draft(text) => input.add_to_draft(&text),
            Update::Notice(source, notice) => self.apply_notice(&source, notice),
            Update::ShellOutput(tail) => self.feed.shell_output = Some(tail),
            Update::Commands(commands) => input.commands = commands,
            // The terminal changes the model with `/model`.
            Update::ModelSet(_) => {}
            Update::Finished { end, .. } => self.end_turn(end, input),
            Update::Closed { resume_id, error } => {
                if let Some(id) = resume_id {
                    self.feed
                        .scrollback
                        .hint(&format!("To go on: throughline --resume {id}"));
                }
                self.closing_error = error;
                self.has_closed = true;
            }
        }
    }

    fn open(&mut self, opened: Opened, input: &mut InputLine) {
        self.mode_at_launch.get_or_insert(opened.mode);
        self.status_bar.mode = opened.mode;
        self.status_bar.status = Some(opened.status);
        self.attention.alerts = opened.alerts;
        input.commands = opened.commands;
        input.secrets = opened.secrets;
        self.feed.recap(opened.recap);
    }

    fn apply_notice(&mut self, source: &Source, notice: Notice) {
        match notice {
            Notice::Question(question) => self.ask(source, question),
            Notice::Status(status) if source.parent_call.is_none() => {
                self.status_bar.status = Some(status)
            }
            Notice::ModeChanged(mode) => self.status_bar.mode = mode,
            Notice::Taken(message) => self.feed.scrollback.echo(&message),
            notice => self.feed.apply_notice(source, notice),
        }
    }

    fn ask(&mut self, source: &Source, question: Question) {
        if let Question::Permission(asked, _) = &question
            && let Some(call) = self.feed.running_call(source, &asked.call.id)
        {
            call.was_previewed = asked.edit.is_some();
        }
        let form = questions::form_for(question, self.feed.task_of(source));
        if let Some(title) = form.holds_up_work() {
            self.attention.call(title);
        }
        self.asking.push(form);
    }

    fn end_turn(&mut self, end: TurnEnd, input: &mut InputLine) {
        let took = self
            .busy_since
            .take()
            .map(|since| since.elapsed())
            .unwrap_or_default();
        match &end {
            TurnEnd::Answered(_) => self.attention.call_after(took, "done"),
            TurnEnd::Reported(Report::ShellOutput(_)) => {
                self.attention.call_after(took, "the command has ended")
            }
            TurnEnd::Stopped(_) | TurnEnd::Failed(_) => {
                self.attention.call_after(took, "stopped early")
            }
            TurnEnd::Reported(_) | TurnEnd::Cancelled => {}
        }
        // Models often leave the last item unticked. Work that was cut short keeps its list.
        if matches!(end, TurnEnd::Answered(_)) {
            self.feed.put_todos_away();
        }
        self.has_had_a_turn = true;
        self.asking.clear();
        let was_streamed = self.feed.has_shown_a_reply();
        self.feed.end_turn();
        if !(was_streamed && matches!(end, TurnEnd::Answered(_))) {
            self.show_end(end, input);
        }
    }

    fn show_end(&mut self, end: TurnEnd, input: &mut InputLine) {
        let scrollback = &mut self.feed.scrollback;
        match end {
            TurnEnd::Answered(text) => scrollback.markdown(&text),
            TurnEnd::Reported(Report::Diff(text)) => self.feed.show_changes(&text),
            TurnEnd::Reported(Report::ToCopy(text)) => self.to_copy = Some(text),
            TurnEnd::Reported(report) => {
                if let Report::MemoToEdit(memo) = &report {
                    input.set_draft(&format!("/memo edit\n{memo}"));
                }
                scrollback.print(reports::rows(&report, screen::width()));
            }
            TurnEnd::Stopped(reason) => scrollback.warn(&format!("Stopped: {reason}")),
            TurnEnd::Cancelled => scrollback.paragraph("Interrupted.".dark_yellow().into()),
            TurnEnd::Failed(error) => scrollback.error(&error),
        }
    }
}
