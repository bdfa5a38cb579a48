//! The things a conversation is made of.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ChangedFile;
use crate::printed::Printed;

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
    /// [`FileView::rules`].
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

/// A tool on offer to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    /// What the model calls it.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its input.
    pub schema: Value,
}

impl Tool {
    /// A definition from its three parts.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        // A transcript that held a deeper one could not be read again.
        let schema = if crate::nesting::is_storable(&schema) {
            schema
        } else {
            serde_json::json!({"type": "object"})
        };
        Self {
            name: name.into(),
            description: description.into(),
            schema,
        }
    }
}

/// A picture. It is counted by its dimensions, never by its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The file, in base64.
    pub data: String,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
}

impl Image {
    /// An image from its base64 `data`.
    pub fn new(
        media_type: impl Into<String>,
        data: impl Into<String>,
        width: u32,
        height: u32,
    ) -> Self {
        Self {
            media_type: media_type.into(),
            data: data.into(),
            width,
            height,
        }
    }
}

/// Something the user said. Nothing else may be recorded as one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message {
    /// Their words.
    pub text: String,
    /// What they attached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// What the model is shown of a text too long for the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) excerpt: Option<String>,
}

impl Message {
    /// A message without attachments.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// Attaches an image.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Whether recording found it too long for the window, so that the model is shown only its
    /// start and its end.
    pub fn is_excerpted(&self) -> bool {
        self.excerpt.is_some()
    }
}

/// Text that the harness puts before the model, labelled with where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// What it is for.
    pub kind: Kind,
    /// Whose words these are.
    pub origin: Origin,
    /// A path or a short name. A later pin, rule or skill replaces an earlier one of the same
    /// source.
    pub source: String,
    /// The content.
    pub text: String,
    /// The lines it shows, if it is a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<FileView>,
    /// The files that the work which it reports has changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<ChangedFile>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reports_change: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lasting: Option<Lasting>,
    /// What the model is shown of a text that is over its budget. Empty if there was no room at
    /// all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) excerpt: Option<String>,
}

/// Why a note outlasts the fold that drops other notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Lasting {
    Report,
    Objection,
}

impl Note {
    /// A note that shows no file.
    pub fn new(
        kind: Kind,
        origin: Origin,
        source: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        Self {
            kind,
            origin,
            source: source.into(),
            text: text.into(),
            file: None,
            changed: Vec::new(),
            reports_change: false,
            lasting: None,
            excerpt: None,
        }
    }

    /// The text that the model is shown.
    pub(crate) fn shown(&self) -> &str {
        self.excerpt.as_deref().unwrap_or(&self.text)
    }

    /// Says which lines of a file the note shows.
    #[must_use]
    pub fn with_file(mut self, file: FileView) -> Self {
        self.file = Some(file);
        self
    }

    /// Says that the note tells of a change to a file, as a diff does. Once the model has replied
    /// to it, any cut removes it.
    #[must_use]
    pub fn reporting_change(mut self) -> Self {
        self.reports_change = true;
        self
    }

    /// Words of the user's to restate after every fold. Record it as an
    /// [`Event::Pin`](crate::Event::Pin).
    pub fn pin(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(Kind::Pin, Origin::User, source, text)
    }

    /// The result of work done elsewhere, such as by another agent. Cuts keep it as they keep a
    /// result with [`Effect::Report`].
    pub fn report(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            lasting: Some(Lasting::Report),
            ..Self::new(Kind::Reminder, Origin::Tool, source, text)
        }
    }

    /// A hook's reason why the turn must not end yet. It reopens the user's message, and cuts keep
    /// it until the turn has ended.
    pub fn objection(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            lasting: Some(Lasting::Objection),
            ..Self::new(Kind::Reminder, Origin::Hook, source, text)
        }
    }

    /// A passing notice from the harness, sent as a `<system-reminder>`.
    pub fn reminder(source: impl Into<String>, text: impl Into<String>) -> Self {
        Self::new(Kind::Reminder, Origin::Engine, source, text)
    }
}

/// One part of a model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Prose.
    Text(String),
    /// Reasoning in the provider's own form, sent back unchanged: an Anthropic content block, a
    /// Responses item, or an object of extra fields for a Chat message.
    Thinking(Value),
    /// A request to run a tool.
    Call(Call),
}

/// A request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Pairs it with its [`Outcome`]. Recording replaces an id that is missing, invalid or already
    /// in use.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its arguments. Anything but an object is sent back as an empty one.
    pub input: Value,
    /// Fields that the provider attached and wants back beside its thinking.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub opaque: serde_json::Map<String, Value>,
}

impl Call {
    /// A call with no opaque fields.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            input,
            opaque: serde_json::Map::new(),
        }
    }
}

/// What came of a [`Call`].
///
/// ```
/// use throughline_context::{Effect, Outcome};
///
/// let outcome = Outcome::error("call_1", "2 tests failed").with_effect(Effect::ran("make test"));
/// assert!(outcome.is_error);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The id of the call.
    pub call: String,
    /// What the model is told.
    pub text: String,
    /// Whether the call failed.
    #[serde(default)]
    pub is_error: bool,
    /// What the call did, which decides how long the text is worth keeping.
    #[serde(default)]
    pub effect: Effect,
    /// Pictures to show with the text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    /// Tools that this result makes available. `text` should describe them, for models that cannot
    /// defer tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// Files that the call changed, besides that of an [`Effect::Wrote`]: those that a command or
    /// a subagent did. They are listed after every fold, and earlier reads of them are stale.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<ChangedFile>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) printed: Vec<Printed>,
    #[serde(default)]
    pub(crate) shape: Shape,
}

impl Outcome {
    /// A successful result with no particular effect.
    pub fn new(call: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            call: call.into(),
            text: text.into(),
            ..Self::default()
        }
    }

    /// A failure.
    pub fn error(call: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            is_error: true,
            ..Self::new(call, text)
        }
    }

    /// The result for a call that may or may not have run.
    pub fn interrupted(call: impl Into<String>) -> Self {
        Self::error(
            call,
            "Interrupted, outcome unknown. Check what happened before you run it again.",
        )
    }

    /// Says what the call did.
    #[must_use]
    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.effect = effect;
        self
    }

    /// Says that the text shows `file` line for line, from its own line `at`, counting from 1. Use
    /// it for what a command such as `cat` printed, in the order of the text. Those lines are then
    /// paged, kept and restored as a read is.
    #[must_use]
    pub fn with_printed(mut self, file: FileView, at: u64) -> Self {
        self.printed.push(Printed { file, at });
        self
    }

    /// Adds a picture to show with the text.
    #[must_use]
    pub fn with_image(mut self, image: Image) -> Self {
        self.images.push(image);
        self
    }

    /// Adds tools that this result makes available.
    #[must_use]
    pub fn with_tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }
}

/// What a call did, as far as the engine cares.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Nothing to track.
    #[default]
    None,
    /// It shows these lines.
    Read(FileView),
    /// It says that these lines are already in the request.
    Unchanged(FileView),
    /// It changed a file.
    Wrote {
        /// The file.
        path: String,
        /// The digest of what it now holds.
        digest: String,
    },
    /// It ran a command. With [`Outcome::is_error`], the command is pinned until it passes.
    Ran {
        /// The command line.
        command: String,
        /// Bytes of output that never reached [`Outcome::text`].
        #[serde(default)]
        uncaptured: u64,
    },
    /// It is an answer that cannot be had again by a cheap call, such as a subagent's report.
    Report,
    /// It is the user's own answer, kept with their other words.
    Answer(String),
}

impl Effect {
    /// It changed the file at `path`, which now has this digest.
    pub fn wrote(path: impl Into<String>, digest: impl Into<String>) -> Self {
        Self::Wrote {
            path: path.into(),
            digest: digest.into(),
        }
    }

    /// It ran `command`, and all of the output was captured.
    pub fn ran(command: impl Into<String>) -> Self {
        Self::Ran {
            command: command.into(),
            uncaptured: 0,
        }
    }
}

/// Lines of one version of a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileView {
    /// The file, spelled the same way each time.
    pub path: String,
    /// Any digest of the whole file.
    pub digest: String,
    /// The first line shown, counting from 1.
    pub first: u64,
    /// The last line shown.
    pub last: u64,
    /// The lines in the whole file.
    pub lines: u64,
    /// The sources of the [`Kind::Rule`] notes that apply to this file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
}

impl FileView {
    /// The lines `shown` of a file that has `lines` in all.
    pub fn new(
        path: impl Into<String>,
        digest: impl Into<String>,
        shown: std::ops::RangeInclusive<u64>,
        lines: u64,
    ) -> Self {
        let (first, last) = shown.into_inner();
        Self {
            path: path.into(),
            digest: digest.into(),
            first,
            last,
            lines,
            rules: Vec::new(),
        }
    }

    /// Adds the source of a [`Kind::Rule`] note that applies to this file.
    #[must_use]
    pub fn with_rule(mut self, source: impl Into<String>) -> Self {
        self.rules.push(source.into());
        self
    }

    /// Other lines of the same version.
    pub(crate) fn with_range(&self, first: u64, last: u64) -> Self {
        Self {
            first,
            last,
            ..self.clone()
        }
    }

    pub(crate) fn line_count(&self) -> u64 {
        self.last.saturating_add(1).saturating_sub(self.first)
    }

    /// The range in words, on one line and with no live tag in its path.
    pub(crate) fn describe(&self) -> String {
        let path = crate::quote(&self.path).replace('\n', " ");
        format!("lines {}-{} of {path}", self.first, self.last)
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.path == other.path && self.first <= other.first && other.last <= self.last
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path && self.first <= other.last && other.first <= self.last
    }
}
