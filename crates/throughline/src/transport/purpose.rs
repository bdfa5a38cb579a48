//! What a request is for.

/// Sent in the `x-agent-purpose` header, so that a gateway can attribute cost, and kept with each
/// bill in the transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A question of the user's that stays out of the conversation.
    SideQuestion,
    /// The brief for a subagent on another model.
    HandOff,
    /// A check that the provider answers.
    Doctor,
}

impl Purpose {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::SideQuestion => "side-question",
            Self::HandOff => "hand-off",
            Self::Doctor => "doctor",
        }
    }
}

impl From<Purpose> for throughline_context::Purpose {
    fn from(purpose: Purpose) -> Self {
        Self::Question(purpose.as_str().to_owned())
    }
}
