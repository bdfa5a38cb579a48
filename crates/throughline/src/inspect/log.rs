//! A conversation as any agent recorded it.

use std::iter::successors;
use std::rc::Rc;

use serde::Serialize;
use throughline_context::{
    Call, Event, Kind, Miss, Model, Origin, Part, Shape, Temperature, Timestamp, Tokens, Usage,
};

use crate::base::text::{inert, one_line};

/// In characters: about a line of a terminal.
pub const LONGEST_LABEL: usize = 100;

pub struct Log {
    pub agent: LogWriter,
    /// The main conversation, then its subagents'.
    pub threads: Vec<Thread>,
    /// Lines that could not be read as records.
    pub skipped: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum LogWriter {
    Throughline,
    ClaudeCode,
    Codex,
    Pi,
}

impl LogWriter {
    pub fn name(self) -> &'static str {
        match self {
            Self::Throughline => "Throughline",
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Pi => "pi",
        }
    }
}

/// The history of one context window. Items and steps are named by their index here.
#[derive(Default)]
pub struct Thread {
    pub items: Vec<WindowItem>,
    /// The items that start every request.
    pub frame: Vec<usize>,
    /// In the order of the log. Rewinds make them a tree.
    pub steps: Vec<LogStep>,
    /// The step that the next one follows.
    pub head: Option<usize>,
    /// Whether the log holds everything that was sent.
    pub is_whole: bool,
    /// The directory that the agent was started in, if known.
    pub cwd: String,
}

pub struct LogStep {
    pub at: Timestamp,
    pub parent: Option<usize>,
    /// What it adds to the window.
    pub items: Vec<usize>,
    /// Whether `items` replace the window instead.
    pub restarts: bool,
    pub body: StepBody,
}

pub enum StepBody {
    /// Something other than a response, in the engine's terms.
    Event(Event),
    Response(Response),
    /// The agent rewrote its history, as described.
    Cut(String),
}

pub struct Response {
    pub model: Rc<Model>,
    pub parts: Vec<Part>,
    pub usage: Option<Usage>,
    /// What a call outside the conversation was for.
    pub aside: Option<String>,
    /// What the log shows of the settings that are part of the cache key. Only changes matter.
    pub settings: String,
    /// The read that our engine predicted and the miss that it diagnosed, when the call was made.
    pub verdict: Option<(Tokens, Option<Miss>)>,
}

/// One piece of a window.
#[derive(Clone, Debug)]
pub struct WindowItem {
    pub source: ItemSource,
    pub label: String,
    pub origin: Origin,
    /// Its temperature once it is no longer recent.
    pub temperature: Temperature,
    pub shape: Shape,
    pub estimate: Tokens,
    pub text: String,
    /// Rises through the log. A reply's parts and their results share one.
    pub entry: u64,
}

/// What a window is split into. The order is that of the chart, bottom up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemSource {
    Unlogged,
    System,
    Instructions,
    Harness,
    User,
    Replies,
    Calls,
    Files,
    Results,
}

impl ItemSource {
    pub const ALL: [Self; 9] = [
        Self::Unlogged,
        Self::System,
        Self::Instructions,
        Self::Harness,
        Self::User,
        Self::Replies,
        Self::Calls,
        Self::Files,
        Self::Results,
    ];

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::System | Kind::Tool => Self::System,
            Kind::Instructions | Kind::Memory | Kind::Listing | Kind::Rule | Kind::Skill => {
                Self::Instructions
            }
            Kind::Words => Self::User,
            Kind::Prose | Kind::Thinking => Self::Replies,
            Kind::Call => Self::Calls,
            Kind::File => Self::Files,
            Kind::Result => Self::Results,
            _ => Self::Harness,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Unlogged => "Not in the log",
            Self::System => "System and tools",
            Self::Instructions => "Instructions",
            Self::Harness => "Summaries and notes",
            Self::User => "User messages",
            Self::Replies => "Replies and thinking",
            Self::Calls => "Tool calls",
            Self::Files => "Files read",
            Self::Results => "Other tool results",
        }
    }
}

impl Thread {
    /// Adds a step after the head, and makes it the head.
    pub fn push(&mut self, at: Timestamp, body: StepBody) -> usize {
        let index = self.steps.len();
        let restarts = matches!(body, StepBody::Cut(_));
        self.steps.push(LogStep {
            at,
            parent: self.head,
            items: Vec::new(),
            restarts,
            body,
        });
        self.head = Some(index);
        index
    }

    /// `from` and the steps before it, newest first, back to where the window last restarted.
    pub fn lineage(&self, from: Option<usize>) -> impl Iterator<Item = usize> {
        successors(from, |&index| {
            let step = &self.steps[index];
            if step.restarts { None } else { step.parent }
        })
    }

    /// The items of a request made just after the step `last`.
    pub fn window(&self, last: Option<usize>) -> Vec<usize> {
        let newest_first = self
            .lineage(last)
            .flat_map(|index| self.steps[index].items.iter().rev());
        let mut window: Vec<_> = newest_first
            .chain(self.frame.iter().rev())
            .copied()
            .collect();
        window.reverse();
        window
    }

    /// The tool, and what it was used on.
    pub fn describe(&self, call: &Call) -> String {
        const SUBJECTS: [&str; 8] = [
            "file_path",
            "command",
            "cmd",
            "pattern",
            "path",
            "url",
            "query",
            "description",
        ];
        let mut subject = field(&call.input, &SUBJECTS).unwrap_or_default();
        if !self.cwd.is_empty()
            && let Some(rest) = subject.strip_prefix(&self.cwd)
            && let Some(relative) = rest.strip_prefix('/')
        {
            subject = relative;
        }
        label(&format!("{} {subject}", call.name))
    }

    /// The start of the first thing that the user said.
    pub fn title(&self) -> String {
        for step in &self.steps {
            if let StepBody::Event(Event::User(message)) = &step.body {
                let text = message.text.trim();
                if !text.is_empty() && !text.starts_with('/') {
                    return label(text);
                }
            }
        }
        "Untitled".to_owned()
    }
}

impl LogStep {
    pub fn response(&self) -> Option<&Response> {
        if let StepBody::Response(response) = &self.body {
            Some(response)
        } else {
            None
        }
    }

    pub fn is_user(&self) -> bool {
        matches!(self.body, StepBody::Event(Event::User(_)))
    }
}

impl Response {
    pub fn new(model: Rc<Model>, usage: Option<Usage>) -> Self {
        Self {
            model,
            parts: Vec::new(),
            usage,
            aside: None,
            settings: String::new(),
            verdict: None,
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.parts.iter().filter_map(|part| {
            if let Part::Call(call) = part {
                Some(call)
            } else {
                None
            }
        })
    }
}

/// A short name made of text from a log, safe to print.
pub fn label(text: &str) -> String {
    inert(&one_line(text, LONGEST_LABEL)).into_owned()
}

/// The first of `keys` that holds a string in `input`.
pub fn field<'a>(input: &'a serde_json::Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| input[key].as_str())
}
