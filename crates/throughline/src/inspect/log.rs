//! A conversation as any agent recorded it.

use std::iter::successors;
use std::path::PathBuf;
use std::rc::Rc;

use serde::Serialize;
use throughline_context::{
    Call, Event, Kind, Miss, Model, Origin, Part, Shape, Temperature, Timestamp, Tokens, Usage,
};
use xxhash_rust::xxh3::xxh3_64;

use super::labels::{Title, file_label, label};

pub struct Log {
    pub agent: LogWriter,
    /// The main conversation, then its subagents'.
    pub threads: Vec<Thread>,
    /// Lines that could not be read as records.
    pub skipped: usize,
    /// The files that the subagents were read from.
    pub subagent_files: Vec<PathBuf>,
}

/// How much of a log is kept in memory.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Keep {
    /// What the page and a replay need.
    #[default]
    Text,
    /// Only sizes and labels, which are enough for the figures.
    Sizes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
    /// Whether the first message follows one that is not in the log.
    pub starts_midway: bool,
    /// The directory that the agent was started in, if known.
    pub cwd: String,
    /// The first time in the log. A copy of a conversation never starts before its original.
    pub started: Timestamp,
    pub title: Title,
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
    Event(Box<Event>),
    /// The place of an event when only sizes are kept.
    Unkept {
        is_user: bool,
    },
    Response(Box<Response>),
    /// The agent rewrote its history, as described.
    Cut(String),
}

impl StepBody {
    pub fn event(event: Event, keep: Keep) -> Self {
        match keep {
            Keep::Text => Self::Event(Box::new(event)),
            Keep::Sizes => Self::Unkept {
                is_user: matches!(event, Event::User(_)),
            },
        }
    }
}

/// The same for a call in every log that holds a copy of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallKey(u64);

impl CallKey {
    pub fn new(identity: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(identity.as_ref()))
    }
}

pub struct Response {
    /// `None` if the log gives nothing to know it by.
    pub key: Option<CallKey>,
    /// Whether it is a copy of a call that a subagent's parent, or another agent, made.
    pub is_inherited: bool,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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
        let is_file = field(&call.input, &["file_path", "path"]) == Some(subject);
        if !self.cwd.is_empty()
            && let Some(rest) = subject.strip_prefix(&self.cwd)
            && let Some(relative) = rest.strip_prefix('/')
        {
            subject = relative;
        }
        if is_file {
            file_label(&call.name, subject)
        } else {
            label(&format!("{} {subject}", call.name))
        }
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
        match &self.body {
            StepBody::Event(event) => matches!(**event, Event::User(_)),
            StepBody::Unkept { is_user } => *is_user,
            _ => false,
        }
    }
}

impl Response {
    pub fn new(model: Rc<Model>, usage: Option<Usage>) -> Self {
        Self {
            key: None,
            is_inherited: false,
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

/// The first of `keys` that holds a string in `input`.
pub fn field<'a>(input: &'a serde_json::Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| input[key].as_str())
}
