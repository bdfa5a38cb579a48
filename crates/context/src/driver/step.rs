//! What a [`Driver`](super::Driver) is asked for, what it asks of its host, and how it can fail.

use std::fmt;

use crate::{CannotFit, Decision, Event, Memo, Misuse, Refusal, Request, Timestamp, Tokens};

/// What a [`Driver`](super::Driver) sets out to do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Goal {
    /// Make room, then get the model's next reply and have it recorded.
    Reply,
    /// Make room, then ask a question on the conversation's cached prefix. Only the bill is
    /// recorded, and the text arrives as a [`Step::Answer`].
    Question {
        /// The name of the request on the bill.
        label: String,
        /// The question.
        text: String,
    },
    /// Replace the history with a memo, whatever its size. If no good memo can be had, the history
    /// stays as it is. If there is nothing to summarise, no cut is recorded.
    Summary {
        /// What the memo should dwell on. It may be empty.
        focus: String,
    },
    /// Put this memo in the place of the current one.
    ReplaceMemo(Memo),
    /// Renew the provider's cache for as long as that pays. Run it while a slow tool works, and
    /// drop it when the tool returns.
    KeepAlive,
}

/// What the host should do next.
///
/// A host must act on [`Record`](Self::Record) and [`Send`](Self::Send). It may ignore every other
/// step, including those that later versions add.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(
    clippy::large_enum_variant,
    reason = "a step is matched at once and never stored in bulk"
)]
pub enum Step<'a> {
    /// Record this event in the context, and append the record to the log.
    Record(Event),
    /// Send this request, and give what comes back to [`Driver::handle`](super::Driver::handle).
    /// Retry what may pass by itself first: the driver takes any refusal as final.
    Send(Request<'a>, Purpose),
    /// A summary is about to replace the history. Call
    /// [`Driver::veto_summary`](super::Driver::veto_summary) now to prevent that.
    Summarising(Decision),
    /// There is room, and the conversation's request comes next. This is the moment to record
    /// messages that arrived meanwhile. If anything is recorded, the driver checks the room again.
    Ready,
    /// Nothing is due before this time. Only [`Goal::KeepAlive`] waits.
    Wait(Timestamp),
    /// The answer to a [`Goal::Question`].
    Answer(String),
    /// Something went wrong that the driver is dealing with, and that the user may want to know.
    Warn(Warning),
}

/// What a request is for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// The conversation's next reply. It is the only one worth showing as it streams.
    Work,
    /// A memo.
    Summary,
    /// A renewal of the cache. Send it with no room for output.
    KeepAlive,
    /// A [`Goal::Question`] with this label.
    Question(String),
}

impl Purpose {
    /// The name that the request has on the bill.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Work => "work",
            Self::Summary => "summary",
            Self::KeepAlive => "keep-alive",
            Self::Question(label) => label,
        }
    }
}

/// A setback that does not end the driver's work.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// A memo was asked for and not accepted, for this reason.
    NoMemo(String),
    /// The provider rejected thinking or images, so a cut removes them.
    ContentRejected(Refusal),
    /// The provider takes less than was thought.
    WindowLowered {
        /// How that showed.
        refusal: Refusal,
        /// The window from here on.
        window: Tokens,
    },
    /// One of a reply's [remarks](crate::Reply::remarks).
    Remark(String),
    /// The reply that was just received will not be used, so whatever was shown of it is void.
    ReplyDiscarded,
    /// The server counted so few tokens that it may have dropped the start of the prompt.
    MaybeTruncated {
        /// The server's count.
        counted: Tokens,
        /// The engine's estimate.
        estimate: Tokens,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoMemo(reason) => write!(f, "no memo: {reason}"),
            Self::ContentRejected(refusal) => refusal.fmt(f),
            Self::WindowLowered { refusal, window } => {
                write!(f, "{refusal}; working within {window} tokens from now on")
            }
            Self::Remark(remark) => f.write_str(remark),
            Self::ReplyDiscarded => f.write_str("the reply is discarded"),
            Self::MaybeTruncated { counted, estimate } => write!(
                f,
                "the server counted {counted} tokens of a prompt of about {estimate}; \
                 if it is cutting prompts short, {}",
                super::truncation::REMEDY
            ),
        }
    }
}

/// Why a [`Driver`](super::Driver) did not reach its goal. The conversation is still whole, and a
/// new driver can try again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum DriverError {
    /// No cut brings the prompt within the window.
    #[error(transparent)]
    CannotFit(#[from] CannotFit),
    /// The provider refused, and no change to the history would help.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A [`Goal::Summary`] got no good memo. This is what was wrong with the last one.
    #[error("nothing was compacted: {0}")]
    NoMemo(String),
    /// The reply to a [`Goal::Question`] had no text.
    #[error("the model gave no answer")]
    NoAnswer,
    /// The host broke the protocol.
    #[error(transparent)]
    Misuse(#[from] Misuse),
}
