//! Turns what the agent does into lines: finished ones for the scrollback, and live ones for what
//! is under way.

use std::time::Duration;

use crossterm::style::Stylize;
use throughline_context::{Call, Outcome};

use super::calls::{self, BODY_MARGIN, RunningCall};
use super::line::{MARGIN, StyledLine, indent};
use super::screen::width;
use super::stream::StreamedReply;
use super::{diff, markdown};
use crate::base::text::counted;
use crate::session::protocol::{Exchange, Notice, PastStep, Progress, Source};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// The spinner goes round once a second.
pub const SPINNER_STEP: Duration = Duration::from_millis(100);
/// The end of a command's output, or of the model's thinking, is shown on this many rows.
const LIVE_OUTPUT_ROWS: usize = 3;
/// Enough to fill those rows on any terminal.
const LIVE_OUTPUT_BYTES: usize = 2_000;
/// Enough to remind the user where a resumed conversation stands.
const RECAPPED_EXCHANGES: usize = 3;
/// A longer message is a paste, of which the start is enough to know it by.
const ECHOED_ROWS: usize = 20;

/// What a group of lines is. Neighbouring steps, and the parts of one reply, have no blank line
/// between them.
#[derive(Clone, Copy, Default, PartialEq)]
enum Passage {
    #[default]
    Standalone,
    /// A call, a cut, a warning or an answered question.
    Step,
    Reply,
}

#[derive(Clone, Copy, Default)]
enum Activity {
    #[default]
    Working,
    Thinking,
    Compacting,
}

struct CallResult {
    outcome: Outcome,
    diff: Option<String>,
}

#[derive(Default)]
pub struct Feed {
    finished: Vec<StyledLine>,
    last_passage: Passage,
    reply: StreamedReply,
    has_shown_a_reply: bool,
    running_calls: Vec<RunningCall>,
    activity: Activity,
    live_output: String,
    latest_result: Option<CallResult>,
}

impl Feed {
    pub fn apply_notice(&mut self, source: &Source, notice: Notice) {
        let is_main_agent = source.parent_call.is_none();
        match notice {
            Notice::Calling { call, subject } => self.start_call(source, call, subject),
            Notice::Returned { outcome, diff } => {
                self.finish_call(source, CallResult { outcome, diff });
            }
            Notice::Progress(Progress::Retrying(reason)) => {
                if is_main_agent {
                    self.reply = StreamedReply::default();
                }
                self.warn(&reason);
            }
            Notice::Miss(miss) if !miss.cause.is_planned() => self.warn(&miss.to_string()),
            Notice::LowHitRate(low) => self.warn(&low.to_string()),
            Notice::Warning(text) => self.warn(&text),
            Notice::Info(text) => self.hint(&text),
            notice if is_main_agent => self.apply_main_agents_notice(notice),
            _ => {}
        }
    }

    /// A subagent's words and cuts are not shown.
    fn apply_main_agents_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Progress(Progress::Text(text)) => {
                self.clear_activity();
                self.reply.push(&text);
            }
            Notice::Progress(Progress::Thinking(text)) => {
                self.activity = Activity::Thinking;
                self.add_live_output(&text);
            }
            Notice::Replied { .. } => {
                self.has_shown_a_reply = true;
                self.end_reply();
            }
            Notice::Summarising => self.activity = Activity::Compacting,
            Notice::Cut(decision) => {
                self.activity = Activity::Working;
                let text = StyledLine::from(decision.to_string().dark_magenta());
                self.add(Passage::Step, text.hang("✂ ".dark_magenta(), width()));
            }
            _ => {}
        }
    }

    fn start_call(&mut self, source: &Source, call: Call, subject: String) {
        let task = source.parent_call.as_deref().map(|id| self.task_of(id));
        self.running_calls.push(RunningCall {
            session: source.session.clone(),
            call,
            subject,
            task,
        });
    }

    /// What the subagent that this call started was asked to do.
    fn task_of(&self, call_id: &str) -> String {
        match self
            .running_calls
            .iter()
            .find(|running| running.call.id == call_id)
        {
            Some(parent) => parent.subject.clone(),
            None => "subagent".to_owned(),
        }
    }

    fn finish_call(&mut self, source: &Source, result: CallResult) {
        let position = self.running_calls.iter().position(|running| {
            running.session == source.session && running.call.id == result.outcome.call
        });
        if let Some(position) = position {
            let call = self.running_calls.remove(position);
            let rows = call.finished(&result.outcome, result.diff.as_deref(), width());
            self.add(Passage::Step, rows);
        }
        self.latest_result = Some(result);
    }

    pub fn print(&mut self, rows: Vec<StyledLine>) {
        self.add(Passage::Standalone, rows);
    }

    pub fn paragraph(&mut self, text: StyledLine) {
        self.print(text.hang(MARGIN, width()));
    }

    pub fn hint(&mut self, text: &str) {
        self.paragraph(text.dim().into());
    }

    pub fn markdown(&mut self, text: &str) {
        self.print(indent(MARGIN, markdown::render(text, inner_width())));
    }

    /// Shows what the user sent.
    pub fn echo(&mut self, input: &str) {
        let mut rows = StyledLine::from(input.bold()).hang("› ".dark_cyan().bold(), width());
        // Counting one hidden row would take as much room as showing it.
        if rows.len() > ECHOED_ROWS + 1 {
            let more = counted(rows.len() - ECHOED_ROWS, "more line");
            rows.truncate(ECHOED_ROWS);
            rows.push(format!("  … {more}").dim().into());
        }
        self.print(rows);
    }

    pub fn warn(&mut self, text: &str) {
        let rows = StyledLine::from(text.dark_yellow()).hang("! ".dark_yellow().bold(), width());
        self.add(Passage::Step, rows);
    }

    pub fn error(&mut self, text: &str) {
        self.print(StyledLine::from(text.dark_red()).hang("✗ ".dark_red(), width()));
    }

    pub fn answered(&mut self, question: &str, answer: &str) {
        let text = StyledLine::from(question.dim()) + " " + answer;
        self.add(Passage::Step, text.hang("? ".dim(), width()));
    }

    /// Prints the whole of the latest result, or of its diff if it has one.
    pub fn expand_latest_result(&mut self) {
        let Some(result) = &self.latest_result else {
            return;
        };
        if let Some(diff) = &result.diff {
            let rows = diff::whole(diff, width().saturating_sub(BODY_MARGIN.len()));
            self.print(indent(BODY_MARGIN, rows));
        } else {
            self.paragraph(calls::without_colours(&result.outcome.text).as_str().into());
        }
    }

    /// Shows the end of a conversation that has just been opened.
    pub fn recap(&mut self, exchanges: &[Exchange]) {
        for exchange in &exchanges[exchanges.len().saturating_sub(RECAPPED_EXCHANGES)..] {
            if let Some(message) = &exchange.message {
                self.echo(message);
            }
            for step in &exchange.steps {
                if let PastStep::Said(text) = step {
                    self.markdown(text);
                }
            }
        }
    }

    /// Adds to the output whose end is shown while it comes.
    pub fn add_live_output(&mut self, text: &str) {
        self.live_output += text;
        let excess = self.live_output.len().saturating_sub(LIVE_OUTPUT_BYTES);
        self.live_output
            .drain(..self.live_output.ceil_char_boundary(excess));
    }

    /// Whether the model has replied in this turn.
    pub fn has_shown_a_reply(&self) -> bool {
        self.has_shown_a_reply
    }

    /// Closes whatever was still under way.
    pub fn end_turn(&mut self) {
        self.has_shown_a_reply = false;
        self.end_reply();
        for call in std::mem::take(&mut self.running_calls) {
            let heading = call.heading("○".dark_yellow().into());
            self.add(Passage::Step, vec![heading.clip(width())]);
        }
    }

    pub fn take_finished(&mut self) -> Vec<StyledLine> {
        std::mem::take(&mut self.finished)
    }

    /// What is under way, `elapsed` into the turn.
    pub fn live_rows(&mut self, elapsed: Duration) -> Vec<StyledLine> {
        let reply = self.reply.advance(inner_width());
        self.add(Passage::Reply, indent(MARGIN, reply.finished));
        let mut rows = self.set_apart(Passage::Reply, indent(MARGIN, reply.live));

        let spinner = spinner(elapsed);
        let calls = self
            .running_calls
            .iter()
            .map(|call| call.heading(spinner.clone()));
        rows.extend(self.set_apart(Passage::Step, calls.collect()));

        let activity = match self.activity {
            Activity::Working => "Working".dark_cyan(),
            Activity::Thinking => "Thinking".dark_cyan(),
            Activity::Compacting => "Compacting".dark_magenta(),
        };
        let clock = format!(" {} · Esc interrupts", minutes_and_seconds(elapsed));
        rows.push(StyledLine::default());
        rows.push(spinner + " " + activity + clock.dim());

        let output = calls::without_colours(self.live_output.trim());
        if !output.is_empty() {
            let mut output = StyledLine::from(output.dim()).wrap(inner_width());
            output.drain(..output.len().saturating_sub(LIVE_OUTPUT_ROWS));
            rows.extend(indent(MARGIN, output));
        }
        rows
    }

    fn end_reply(&mut self) {
        self.clear_activity();
        let rest = self.reply.finish(inner_width());
        self.add(Passage::Reply, indent(MARGIN, rest));
        // The next reply is not a part of this one.
        if self.last_passage == Passage::Reply {
            self.last_passage = Passage::Standalone;
        }
    }

    fn clear_activity(&mut self) {
        self.activity = Activity::Working;
        self.live_output.clear();
    }

    fn add(&mut self, passage: Passage, rows: Vec<StyledLine>) {
        if !rows.is_empty() {
            self.finished.extend(self.set_apart(passage, rows));
            self.last_passage = passage;
        }
    }

    /// `rows`, after a blank line unless they go on from the last finished lines.
    fn set_apart(&self, passage: Passage, mut rows: Vec<StyledLine>) -> Vec<StyledLine> {
        let goes_on = passage != Passage::Standalone && passage == self.last_passage;
        if !rows.is_empty() && !goes_on {
            rows.insert(0, StyledLine::default());
        }
        rows
    }
}

/// The width that is left beside the margin.
fn inner_width() -> usize {
    width().saturating_sub(MARGIN.len())
}

fn spinner(elapsed: Duration) -> StyledLine {
    let steps = elapsed.as_millis() / SPINNER_STEP.as_millis();
    SPINNER[steps as usize % SPINNER.len()].dark_cyan().into()
}

fn minutes_and_seconds(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}
