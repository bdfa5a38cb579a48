//! Turns the agent's notices into lines: finished ones for the scrollback, and live ones for what is under way.

use std::time::Duration;

use crossterm::style::Stylize;
use throughline_context::{Context, Item, Kind, Origin, Outcome};

use super::calls::{self, Open};
use super::line::{Line, indent};
use super::stream::Stream;
use super::{markdown, prompt, screen};
use crate::agent::{Notice, Source, Status};
use crate::transport::Progress;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
pub const SPIN: Duration = Duration::from_millis(100);
/// Enough of a command's output, or of the model's thinking, to fill the rows that show its end.
const GLIMPSE_BYTES: usize = 2_000;
const RECAPPED_MESSAGES: usize = 3;

/// Neighbouring calls, and the parts of one reply, have no blank line between them.
#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    Other,
    Call,
    Reply,
}

#[derive(Default)]
pub struct Feed {
    pub status: Option<Status>,
    /// Whether the model has answered the current input, in which case its words have been shown.
    pub has_replied: bool,
    finished: Vec<Line>,
    last: Block,
    stream: Stream,
    open: Vec<Open>,
    is_summarising: bool,
    is_thinking: bool,
    glimpse: String,
    /// The latest call's result, and its diff.
    latest: Option<(Outcome, Option<String>)>,
}

pub fn width() -> usize {
    screen::size().0
}

impl Feed {
    pub fn notice(&mut self, source: &Source, notice: Notice) {
        let is_main = source.parent_call.is_none();
        match notice {
            Notice::Calling { call, subject } => {
                let parent = |id: &String| {
                    self.open
                        .iter()
                        .find(|open| open.call.id == *id)
                        .map(|open| open.subject.clone())
                };
                let task = source
                    .parent_call
                    .as_ref()
                    .map(|id| parent(id).unwrap_or_else(|| "subagent".to_owned()));
                self.open.push(Open {
                    session: source.session.clone(),
                    call,
                    subject,
                    task,
                });
            }
            Notice::Returned { outcome, diff } => {
                let is_answered = |open: &mut Open| {
                    open.session == source.session && open.call.id == outcome.call
                };
                let answered = self.open.extract_if(.., is_answered).next();
                self.add(
                    Block::Call,
                    answered.map_or_else(Vec::new, |open| {
                        open.finished(&outcome, diff.as_deref(), width())
                    }),
                );
                self.latest = Some((outcome, diff));
            }
            Notice::Progress(Progress::Retrying(reason)) => {
                if is_main {
                    self.stream = Stream::default();
                }
                self.warn(&reason);
            }
            Notice::Miss(miss) if !miss.cause.is_planned() => self.warn(&miss.to_string()),
            Notice::LowHitRate(low) => self.warn(&low.to_string()),
            Notice::Warning(text) => self.warn(&text),
            Notice::Info(text) => self.say(Line::from(text.dim())),
            _ if !is_main => {}
            Notice::Progress(Progress::Text(text)) => {
                self.clear_activity();
                self.stream.push(&text);
            }
            Notice::Progress(Progress::Thinking(text)) => {
                (self.is_thinking, self.is_summarising) = (true, false);
                self.glimpse(&text);
            }
            Notice::Replied { .. } => {
                self.has_replied = true;
                self.end_reply();
            }
            Notice::Summarising => self.is_summarising = true,
            Notice::Cut(decision) => {
                self.is_summarising = false;
                self.add(
                    Block::Call,
                    Line::from(decision.to_string().dark_magenta())
                        .hang("✂ ".dark_magenta(), width()),
                );
            }
            Notice::Status(status) => self.status = Some(status),
            _ => {}
        }
    }

    pub fn print(&mut self, rows: Vec<Line>) {
        self.add(Block::Other, rows);
    }

    pub fn say(&mut self, text: Line) {
        self.print(text.hang("  ", width()));
    }

    pub fn markdown(&mut self, text: &str) {
        self.print(indent(
            "  ",
            markdown::render(text, width().saturating_sub(2)),
        ));
    }

    pub fn echo(&mut self, input: &str) {
        self.print(prompt::echo(input, width()));
    }

    pub fn warn(&mut self, text: &str) {
        self.add(
            Block::Call,
            Line::from(text.dark_yellow()).hang("! ".dark_yellow().bold(), width()),
        );
    }

    pub fn fail(&mut self, text: &str) {
        self.print(Line::from(text.dark_red()).hang("✗ ".dark_red(), width()));
    }

    /// Shows all of what a question is about, in the form that suits the call that it came from.
    pub fn detail(&mut self, detail: &str) {
        let inner = width().saturating_sub(2);
        let rows = match self.open.last().map(|open| open.call.name.as_str()) {
            _ if detail.trim().is_empty() => return,
            Some("ExitPlanMode") => markdown::render(detail, inner),
            Some("Edit" | "Write") => detail
                .lines()
                .flat_map(|line| markdown::diff_line(line).wrap(inner))
                .collect(),
            _ => Line::from(detail.trim_end()).wrap(inner),
        };
        self.print(
            rows.into_iter()
                .map(|row| Line::from("┃ ".dark_yellow()) + row)
                .collect(),
        );
    }

    pub fn answered(&mut self, title: &str, answer: &str) {
        self.add(
            Block::Call,
            (Line::from(title.dim()) + " " + answer).hang("? ".dim(), width()),
        );
    }

    /// Prints the whole of the latest result.
    pub fn expand(&mut self) {
        match &self.latest {
            Some((_, Some(diff))) => self.print(indent(
                "    ",
                calls::numbered(diff, usize::MAX, width().saturating_sub(4)),
            )),
            Some((outcome, None)) => {
                self.say(calls::without_colours(&outcome.text).as_str().into())
            }
            None => {}
        }
    }

    /// Shows the end of a conversation that has just been opened.
    pub fn recap(&mut self, context: &Context) {
        let items = context.items();
        let is_message = |item: &Item| item.origin == Origin::User && item.source == "user message";
        let messages = items
            .iter()
            .enumerate()
            .filter(|(_, item)| is_message(item))
            .map(|(at, _)| at);
        let recent = &items[messages.rev().take(RECAPPED_MESSAGES).last().unwrap_or(0)..];
        for exchange in recent.chunk_by(|_, next| !is_message(next)) {
            if is_message(&exchange[0]) {
                self.echo(&exchange[0].text);
            }
            match exchange
                .iter()
                .filter(|item| item.kind == Kind::Call)
                .count()
            {
                0 => {}
                1 => self.say("1 tool call".dim().into()),
                calls => self.say(format!("{calls} tool calls").dim().into()),
            }
            exchange
                .iter()
                .rfind(|item| item.kind == Kind::Prose)
                .into_iter()
                .for_each(|last| self.markdown(&last.text));
        }
    }

    /// Adds to the output whose end is shown while it comes.
    pub fn glimpse(&mut self, text: &str) {
        self.glimpse += text;
        self.glimpse.drain(
            ..self
                .glimpse
                .ceil_char_boundary(self.glimpse.len().saturating_sub(GLIMPSE_BYTES)),
        );
    }

    /// Closes whatever was under way when an input was dealt with, or interrupted.
    pub fn end_turn(&mut self) {
        self.end_reply();
        for open in std::mem::take(&mut self.open) {
            self.add(
                Block::Call,
                vec![open.heading("○".dark_yellow().into()).clip(width())],
            );
        }
    }

    pub fn take_finished(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.finished)
    }

    /// What is under way, `elapsed` into the turn.
    pub fn live(&mut self, elapsed: Duration) -> Vec<Line> {
        let inner = width().saturating_sub(2);
        let (finished, live) = self.stream.advance(inner);
        self.add(Block::Reply, indent("  ", finished));
        let spinner = || {
            Line::from(
                SPINNER[(elapsed.as_millis() / SPIN.as_millis()) as usize % SPINNER.len()]
                    .dark_cyan(),
            )
        };
        let mut rows = self.spaced(Block::Reply, indent("  ", live));
        rows.extend(
            self.spaced(
                Block::Call,
                self.open
                    .iter()
                    .map(|open| open.heading(spinner()))
                    .collect(),
            ),
        );
        let activity = match (self.is_summarising, self.is_thinking) {
            (true, _) => "Compacting".dark_magenta(),
            (_, true) => "Thinking".dark_cyan(),
            _ => "Working".dark_cyan(),
        };
        let time = match elapsed.as_secs() {
            seconds @ 0..60 => format!("{seconds}s"),
            seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
        };
        rows.extend([
            Line::default(),
            spinner() + " " + activity + format!(" {time} · Esc interrupts").dim(),
        ]);
        let glimpse = Line::from(calls::without_colours(self.glimpse.trim()).dim());
        let glimpse = if glimpse.is_empty() {
            Vec::new()
        } else {
            glimpse.wrap(inner)
        };
        rows.extend(indent(
            "  ",
            glimpse[glimpse.len().saturating_sub(3)..].to_vec(),
        ));
        rows
    }

    fn end_reply(&mut self) {
        self.clear_activity();
        let rest = self.stream.finish(width().saturating_sub(2));
        self.add(Block::Reply, indent("  ", rest));
        if self.last == Block::Reply {
            self.last = Block::Other;
        }
    }

    fn clear_activity(&mut self) {
        (self.is_summarising, self.is_thinking) = (false, false);
        self.glimpse.clear();
    }

    fn add(&mut self, block: Block, rows: Vec<Line>) {
        if !rows.is_empty() {
            self.finished.extend(self.spaced(block, rows));
            self.last = block;
        }
    }

    fn spaced(&self, block: Block, rows: Vec<Line>) -> Vec<Line> {
        let apart = !rows.is_empty() && (block == Block::Other || block != self.last);
        apart.then(Line::default).into_iter().chain(rows).collect()
    }
}
