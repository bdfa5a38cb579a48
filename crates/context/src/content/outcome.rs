//! The result of a tool call, and what the call did.

use serde::{Deserialize, Serialize};

use crate::printed::Printed;
use crate::{ChangedFile, FileView, Image, Shape, Tool};

/// What came of a [`Call`](crate::Call).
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
