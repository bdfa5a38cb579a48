//! The records of the append-only log. Their serialised form is stable: later versions read all of
//! it.

use serde::{Deserialize, Serialize};

use crate::{
    Call, Context, Cut, Id, Message, Miss, Misuse, Model, Note, Outcome, Part, Sent, Timestamp,
    Tokens, Tool, Usage,
};

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Rises through the log.
    pub id: Id,
    /// When it was made.
    pub at: Timestamp,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Fixes the start of every request. Only the first one counts.
    Setup(Setup),
    /// Requests are for this model from now on.
    Model(Model),
    /// The user spoke.
    User(Message),
    /// The harness adds a note to the end of the conversation.
    Note(Note),
    /// Keeps a note to restate after each fold, without showing it now. Empty text removes the pin
    /// of that source.
    Pin(Note),
    /// The model answered a request.
    Reply(Reply),
    /// A call was answered.
    Result(Outcome),
    /// A request that leaves no trace in the context was paid for.
    Aside(Aside),
    /// The history was rewritten.
    Cut(Box<Cut>),
    /// A memo was asked for and not accepted.
    MemoFailed {
        /// Why not.
        reason: String,
    },
    /// The provider takes less than the model's window.
    Limit {
        /// The window to work within, until the model changes.
        window: Tokens,
        /// The provider's count for the request it refused.
        counted: Option<Tokens>,
    },
    /// A file changed without the agent's tools, so earlier reads of it are stale.
    Stale {
        /// The file.
        path: String,
    },
    /// The host's own state, for [`Context::fact`](crate::Context::fact). It never reaches a
    /// prompt.
    Fact {
        /// What it is about.
        key: String,
        /// Replaces the earlier value; empty removes it.
        value: String,
    },
}

impl Event {
    /// Checks that `context` has a place for this event.
    ///
    /// [`Context::record`] and [`Context::apply`] take any event and ignore one that has none, so
    /// that a damaged log still opens. Check a new event first, to hear of the mistake.
    ///
    /// # Errors
    /// For a second [`Setup`], and for a result that no call is waiting for.
    pub fn check(&self, context: &Context) -> Result<(), Misuse> {
        match self {
            Self::Setup(_) if context.0.frame.is_some() => Err(Misuse::SecondSetup),
            Self::Result(outcome) => {
                let waiting = context.pending_calls();
                if waiting.iter().any(|call| call.id == outcome.call) {
                    Ok(())
                } else {
                    Err(Misuse::StrayResult(outcome.call.clone()))
                }
            }
            _ => Ok(()),
        }
    }
}

impl From<Setup> for Event {
    fn from(setup: Setup) -> Self {
        Self::Setup(setup)
    }
}

impl From<Model> for Event {
    fn from(model: Model) -> Self {
        Self::Model(model)
    }
}

impl From<Message> for Event {
    fn from(message: Message) -> Self {
        Self::User(message)
    }
}

impl From<Reply> for Event {
    fn from(reply: Reply) -> Self {
        Self::Reply(reply)
    }
}

impl From<Outcome> for Event {
    fn from(outcome: Outcome) -> Self {
        Self::Result(outcome)
    }
}

/// The start of every request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Setup {
    /// The tools, in any order.
    pub tools: Vec<Tool>,
    /// The system prompt. The first block should be the same for every conversation: a cache marker
    /// follows it.
    pub system: Vec<String>,
    /// Instructions, memory, listings and facts. A summary reloads them.
    pub preamble: Vec<Note>,
}

impl Setup {
    /// A set-up from its three parts.
    pub fn new(tools: Vec<Tool>, system: Vec<String>, preamble: Vec<Note>) -> Self {
        Self {
            tools,
            system,
            preamble,
        }
    }

    /// Adds tools.
    #[must_use]
    pub fn with_tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Adds a block to the system prompt.
    #[must_use]
    pub fn with_system(mut self, text: impl Into<String>) -> Self {
        self.system.push(text.into());
        self
    }

    /// Adds a note to the preamble.
    #[must_use]
    pub fn with_note(mut self, note: Note) -> Self {
        self.preamble.push(note);
        self
    }
}

/// A model's whole answer to a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// What it thought, said and called, in order.
    pub parts: Vec<Part>,
    /// Why it ended.
    pub stop: Stop,
    /// The provider's count, if it gave one.
    pub usage: Option<Usage>,
    /// The request that it answers.
    pub sent: Sent,
    /// Filled in on recording, if less was read from the cache than the last request left there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub miss: Option<Miss>,
    /// Whether it was broken off before the provider had ended it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interrupted: bool,
    /// What the user should know of it, such as why the model declined or what was left out. The
    /// model is not shown these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

impl Reply {
    /// The answer to the request whose [`Request::sent`](crate::Request::sent) is `sent`.
    pub fn new(sent: Sent, parts: Vec<Part>, stop: Stop, usage: Option<Usage>) -> Self {
        Self {
            parts,
            stop,
            usage,
            sent,
            miss: None,
            interrupted: false,
            remarks: Vec::new(),
        }
    }

    /// The prose that had arrived when a reply was broken off. The model is shown it, marked as
    /// interrupted, and the user's message stays open. Unfinished thinking and calls cannot be sent
    /// back, so they have no place here.
    pub fn interrupted(sent: Sent, text: impl Into<String>) -> Self {
        Self {
            interrupted: true,
            ..Self::new(sent, vec![Part::Text(text.into())], Stop::CutOff, None)
        }
    }

    /// Its tool calls, in order.
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        calls(&self.parts)
    }

    /// Removes its thinking, with the opaque fields that refer to it. Providers refuse thinking
    /// that follows other bytes than it was written after.
    pub fn strip_thinking(&mut self) {
        strip_thinking(&mut self.parts);
    }

    /// Its prose.
    pub fn text(&self) -> String {
        prose(&self.parts)
    }
}

pub(crate) fn calls(parts: &[Part]) -> impl Iterator<Item = &Call> {
    parts.iter().filter_map(|part| match part {
        Part::Call(call) => Some(call),
        _ => None,
    })
}

pub(crate) fn strip_thinking(parts: &mut Vec<Part>) {
    parts.retain(|part| !matches!(part, Part::Thinking(_)));
    for part in parts {
        if let Part::Call(call) = part {
            call.opaque.clear();
        }
    }
}

pub(crate) fn prose(parts: &[Part]) -> String {
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The model finished, with or without tool calls.
    Done,
    /// It ran into the output limit or the end of the window.
    CutOff,
    /// The provider paused it, and it will go on if asked.
    Paused,
    /// The model or a filter declined.
    Refused,
}

/// A paid request outside the conversation: a memo, a side question, a cache renewal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Aside {
    /// What it was for.
    pub purpose: String,
    /// The provider's count, if it gave one.
    pub usage: Option<Usage>,
    /// The request.
    pub sent: Sent,
}

impl Aside {
    /// The bill for a reply to a prompt that is not the conversation's, and renews none of its
    /// cache entries.
    pub fn unrelated(purpose: impl Into<String>, reply: &Reply) -> Self {
        let mut aside = Self::new(purpose, reply);
        aside.sent.markers.clear();
        aside
    }

    /// The bill for `reply`, without its content.
    pub fn new(purpose: impl Into<String>, reply: &Reply) -> Self {
        Self {
            purpose: purpose.into(),
            usage: reply.usage,
            sent: reply.sent.clone(),
        }
    }
}
