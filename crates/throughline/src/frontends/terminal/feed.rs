//! Turns what the agent does into lines: finished ones for the scrollback, and live ones for what
//! is under way.

use std::time::Duration;

use crossterm::style::Stylize;
use throughline_context::{Call, Outcome};

use super::activity::Activity;
use super::calls::{self, BODY_MARGIN, RunningCall};
use super::line::{MARGIN, StyledLine, indent};
use super::pager::Page;
use super::screen::width;
use super::scrollback::{Passage, Scrollback, inner_width};
use super::stream::StreamedReply;
use super::{diff, todos};
use crate::base::text::{counted, minutes_and_seconds};
use crate::session::protocol::{
    EndedTask, Exchange, Notice, PastStep, Progress, Source, Todo, cut_in_words,
};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// The spinner goes round once a second.
pub const SPINNER_STEP: Duration = Duration::from_millis(100);
/// The end of the model's thinking is shown on this many rows.
const THINKING_ROWS: usize = 3;
/// Enough to fill those rows on any terminal.
const THINKING_BYTES: usize = 2_000;
/// For a command that ends at once, the hint would only flicker.
const BACKGROUND_HINT_AFTER: Duration = Duration::from_secs(1);
/// Of a larger set of changes, the other files are only named.
const DIFFED_FILES: usize = 10;

#[derive(Default)]
pub struct Feed {
    pub scrollback: Scrollback,
    /// The results and the thinking so far, oldest first.
    pub pages: Vec<Page>,
    /// The last lines of the command that the user is running, if they are running one.
    pub shell_output: Option<String>,
    reply: StreamedReply,
    has_shown_a_reply: bool,
    running_calls: Vec<RunningCall>,
    activity: Activity,
    todos: Vec<Todo>,
}

impl Feed {
    pub fn apply_notice(&mut self, source: &Source, notice: Notice) {
        match notice {
            Notice::Calling { call, subject } => self.start_call(source, call, subject),
            Notice::Printing { call, tail } => {
                if let Some(running) = self.running_call(source, &call) {
                    running.tail = tail;
                }
            }
            Notice::Returned { outcome, diff } => {
                let is_its_call = |running: &mut RunningCall| running.is(source, &outcome.call);
                let call = self.running_calls.extract_if(.., is_its_call).next();
                if let Some(call) = call {
                    self.finish_call(&call, &outcome, diff);
                }
            }
            Notice::Progress(Progress::Retrying(reason)) => {
                if source.parent_call.is_none() {
                    self.reply = StreamedReply::default();
                    self.activity = Activity::Working;
                }
                self.scrollback.warn(&reason);
            }
            Notice::Miss(miss) if !miss.cause.is_planned() => {
                self.scrollback.warn(&miss.to_string())
            }
            Notice::LowHitRate(low) => self.scrollback.warn(&low.to_string()),
            Notice::Warning(text) => self.scrollback.warn(&text),
            Notice::Info(text) => self.scrollback.hint(&text),
            notice if source.parent_call.is_none() => self.apply_main_agents_notice(notice),
            // A subagent's words and cuts are not shown.
            Notice::Progress(Progress::Thinking(_)) => self.show_subagent(source, "thinking"),
            Notice::Progress(_) => self.show_subagent(source, "writing"),
            Notice::Summarising => self.show_subagent(source, "compacting"),
            _ => {}
        }
    }

    fn apply_main_agents_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Progress(progress) => {
                if let Some(thinking) = self.activity.advance(&progress) {
                    self.keep_thinking(thinking);
                }
                if let Progress::Text(text) = progress {
                    self.reply.push(&text);
                }
            }
            Notice::Replied { .. } => {
                self.has_shown_a_reply = true;
                self.end_reply();
            }
            Notice::Todos(todos) => self.todos = todos,
            Notice::Mention { name, attached } => {
                let text = match attached {
                    Some(extent) => format!("@{name} · {extent}").dim(),
                    None => format!("@{name} matched no file").dark_yellow(),
                };
                self.scrollback.step("  ↳ ".dim(), text);
            }
            Notice::Summarising => self.activity = Activity::Compacting,
            Notice::Cut(decision) => {
                self.activity = Activity::Working;
                self.scrollback
                    .step("✂ ".dark_magenta(), cut_in_words(&decision).dark_magenta());
            }
            _ => {}
        }
    }

    fn start_call(&mut self, source: &Source, call: Call, subject: String) {
        self.show_subagent(source, "working");
        if let Some(parent) = self.parent_call(source) {
            parent.subagent_calls += 1;
        }
        let task = self.task_of(source);
        self.running_calls.push(RunningCall::new(
            source.session.clone(),
            call,
            subject,
            task,
        ));
    }

    fn show_subagent(&mut self, source: &Source, doing: &str) {
        if let Some(parent) = self.parent_call(source) {
            doing.clone_into(&mut parent.subagent_doing);
        }
    }

    /// What the subagent that `source` is was asked to do. `None` for the main agent.
    pub fn task_of(&mut self, source: &Source) -> Option<String> {
        source.parent_call.as_ref()?;
        Some(match self.parent_call(source) {
            Some(parent) => parent.subject.clone(),
            None => "subagent".to_owned(),
        })
    }

    fn parent_call(&mut self, source: &Source) -> Option<&mut RunningCall> {
        let id = source.parent_call.as_ref()?;
        self.running_calls
            .iter_mut()
            .find(|running| running.call.id == *id)
    }

    pub fn running_call(&mut self, source: &Source, id: &str) -> Option<&mut RunningCall> {
        self.running_calls
            .iter_mut()
            .find(|running| running.is(source, id))
    }

    pub fn is_running_a_command(&self) -> bool {
        self.shell_output.is_some()
            || self
                .running_calls
                .iter()
                .any(|running| running.call.name == "Bash")
    }

    fn finish_call(&mut self, call: &RunningCall, outcome: &Outcome, diff: Option<String>) {
        // The question and its answer have just been shown.
        if call.call.name == "AskUserQuestion" && !outcome.is_error {
            return;
        }
        self.scrollback.add(
            Passage::Step,
            call.finished(outcome, diff.as_deref(), width()),
        );
        self.pages.push(match diff {
            Some(diff) => Page::diff(call.title(), call.subject.clone(), diff),
            None => Page::text(call.title(), calls::for_people(outcome)),
        });
    }

    fn keep_thinking(&mut self, text: String) {
        let words = counted(text.split_whitespace().count(), "word");
        self.scrollback
            .step("∴ ".dim(), format!("Thought for {words} (Ctrl+O)").dim());
        self.pages.push(Page::text("Thinking".to_owned(), text));
    }

    pub fn end_task(&mut self, task: EndedTask) {
        let (mark, outcome) = match task.exit_code {
            Some(0) => ("● ".dark_green(), "finished".to_owned()),
            Some(code) => ("✗ ".dark_red(), format!("failed with exit code {code}")),
            None => ("✗ ".dark_red(), "was lost".to_owned()),
        };
        let heading = StyledLine::from(mark) + format!("Background task {outcome}: ").bold();
        let mut rows = vec![(heading + task.command.as_str()).clip(width())];
        let last_lines = calls::end_of_error(&task.tail, width().saturating_sub(BODY_MARGIN.len()));
        rows.extend(indent(BODY_MARGIN, last_lines));
        self.scrollback.print(rows);
        self.pages.push(Page::text(task.command, task.tail));
    }

    /// Shows what `git diff` has printed, file by file.
    pub fn show_changes(&mut self, text: &str) {
        let mut rows = Vec::new();
        for (index, file) in diff::by_file(text).into_iter().enumerate() {
            rows.push(StyledLine::from(MARGIN) + file.path.bold() + " " + diff::counts(file.hunks));
            if index < DIFFED_FILES {
                rows.extend(indent(
                    MARGIN,
                    diff::excerpt(file.path, file.hunks, inner_width()),
                ));
            }
            let title = format!("Changes to {}", file.path);
            self.pages.push(Page::diff(
                title,
                file.path.to_owned(),
                file.hunks.to_owned(),
            ));
        }
        self.scrollback.print(rows);
    }

    /// Shows the latest part of a conversation that has just been opened.
    pub fn recap(&mut self, exchanges: Vec<Exchange>) {
        self.put_todos_away();
        for exchange in exchanges {
            match &exchange.message {
                Some(message) => self.scrollback.echo(message),
                None => self
                    .scrollback
                    .hint("What came before is left out; /export writes all of it."),
            }
            let was_answered = matches!(exchange.steps.last(), Some(PastStep::Said(_)));
            for step in exchange.steps {
                self.recap_step(step);
            }
            if was_answered {
                self.put_todos_away();
            }
        }
    }

    fn recap_step(&mut self, step: PastStep) {
        match step {
            PastStep::Thought(text) => self.keep_thinking(text),
            PastStep::Said(text) => self.scrollback.markdown(&text),
            PastStep::Called {
                call,
                subject,
                outcome,
                diff,
            } => {
                if call.name == "TodoWrite" {
                    self.todos = todos::written_by(&call);
                }
                let call = RunningCall::new(String::new(), *call, subject, None);
                match outcome {
                    Some(outcome) => self.finish_call(&call, &outcome, diff),
                    None => self.abandon_call(&call),
                }
            }
        }
    }

    /// Whether the model has replied in this turn.
    pub fn has_shown_a_reply(&self) -> bool {
        self.has_shown_a_reply
    }

    /// Closes whatever was still under way.
    pub fn end_turn(&mut self) {
        self.has_shown_a_reply = false;
        self.shell_output = None;
        self.end_reply();
        for call in std::mem::take(&mut self.running_calls) {
            self.abandon_call(&call);
        }
    }

    fn abandon_call(&mut self, call: &RunningCall) {
        let heading = call.heading("○".dark_yellow().into());
        self.scrollback
            .add(Passage::Step, vec![heading.clip(width())]);
    }

    /// What is under way, `elapsed` into the turn.
    pub fn live_rows(&mut self, elapsed: Duration) -> Vec<StyledLine> {
        let reply = self.reply.advance(inner_width());
        self.scrollback
            .add(Passage::Reply, indent(MARGIN, reply.finished));
        let mut rows = self
            .scrollback
            .set_apart(Passage::Reply, indent(MARGIN, reply.live));

        let spinner = spinner(elapsed);
        let mut calls = indent(
            MARGIN,
            calls::last_rows(self.shell_output.as_deref().unwrap_or_default()),
        );
        for call in &self.running_calls {
            calls.extend(call.live(spinner.clone(), width()));
        }
        rows.extend(self.scrollback.set_apart(Passage::Step, calls));

        if self.is_running_a_command() && elapsed >= BACKGROUND_HINT_AFTER {
            rows.push(
                format!("{BODY_MARGIN}Ctrl+B sends it to the background")
                    .dim()
                    .italic()
                    .into(),
            );
        }

        let keys = format!(" {} · Esc interrupts", minutes_and_seconds(elapsed));
        rows.push(StyledLine::default());
        rows.extend(
            (StyledLine::from(self.activity.label().dark_cyan()) + keys.dim())
                .hang(spinner + " ", width()),
        );
        if let Activity::Thinking(text) = &self.activity {
            rows.extend(indent(MARGIN, end_of_thinking(text)));
        }
        rows
    }

    /// Takes the to-do list off the screen, until the model next writes it.
    pub fn put_todos_away(&mut self) {
        self.todos.clear();
    }

    pub fn todo_rows(&self) -> Vec<StyledLine> {
        todos::rows(&self.todos)
    }

    fn end_reply(&mut self) {
        if let Some(thinking) = self.activity.change_to(Activity::Working) {
            self.keep_thinking(thinking);
        }
        let rest = self.reply.finish(inner_width());
        self.scrollback.add(Passage::Reply, indent(MARGIN, rest));
        self.scrollback.end_reply();
    }
}

fn end_of_thinking(text: &str) -> Vec<StyledLine> {
    let start = text.ceil_char_boundary(text.len().saturating_sub(THINKING_BYTES));
    let mut rows = StyledLine::from(text[start..].trim().dim()).wrap(inner_width());
    rows.split_off(rows.len().saturating_sub(THINKING_ROWS))
}

fn spinner(elapsed: Duration) -> StyledLine {
    let steps = elapsed.as_millis() / SPINNER_STEP.as_millis();
    SPINNER[steps as usize % SPINNER.len()].dark_cyan().into()
}
