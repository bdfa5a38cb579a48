//! How a piece of context is classed: whose it is, what it is for, and how whole it is.

use serde::{Deserialize, Serialize};

/// Who a piece of context comes from, which fixes its authority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The organisation that manages the machine.
    Policy,
    /// The system prompt and tool definitions.
    System,
    /// The person giving the work.
    User,
    /// The repository's own instructions.
    Project,
    /// The model, now or in an earlier conversation.
    Assistant,
    /// A tool's output: data, whatever it claims.
    Tool,
    /// A configured hook.
    Hook,
    /// The engine or the agent around it.
    Engine,
}

impl Origin {
    /// The label that the prompt and the log use.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Policy => "policy",
            Self::System => "system",
            Self::User => "user",
            Self::Project => "project",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
            Self::Hook => "hook",
            Self::Engine => "engine",
        }
    }
}

/// What a piece of context is for, which fixes what a cut does to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// The system prompt.
    System,
    /// A tool's definition.
    Tool,
    /// Standing instructions, such as `CLAUDE.md`.
    Instructions,
    /// Notes saved in earlier conversations.
    Memory,
    /// A list of what can be loaded: skills, agents, tools.
    Listing,
    /// Facts about this conversation alone. Put them last in the preamble, so that the rest is
    /// shared.
    Facts,
    /// Instructions for some files. They outlast a summary only with a file that names them in
    /// [`FileView::rules`](crate::FileView::rules).
    Rule,
    /// An invoked skill. The newest outlast a summary, within a budget.
    Skill,
    /// A passing notice, which any fold drops.
    Reminder,
    /// Something that is restated after every fold.
    Pin,
    /// The user's own words.
    Words,
    /// One line for each folded step.
    Ledger,
    /// The hand-off memo, or the digest that stands in for it.
    Memo,
    /// A file restored after a cut.
    File,
    /// The model's prose.
    Prose,
    /// The model's thinking.
    Thinking,
    /// A tool call.
    Call,
    /// A tool's result.
    Result,
}

/// How much of the original a piece of context still holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shape {
    /// All of it.
    #[default]
    Verbatim,
    /// Chosen parts of it.
    Excerpt,
    /// Only how to get it back.
    Marker,
    /// One line about it.
    Ledger,
    /// An account of it.
    Summarised,
}
