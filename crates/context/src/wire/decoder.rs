//! From the events of a streamed response to a reply.

use std::fmt::Debug;

use serde_json::Value;

use super::{Refusal, json};
use crate::{Part, Reply, Sent, Stop, Usage};

/// What an event of a stream has to show, before the reply is whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta {
    /// More of the reply's prose.
    Text(String),
    /// More of the model's thinking.
    Thinking(String),
    /// The event only keeps the connection open. It is no sign that a reply is being written, so
    /// it should not put off a timeout.
    Ping,
}

/// Builds a [`Reply`] from the events of one streamed response. [`Wire::decoder`] makes one.
///
/// [`Wire::decoder`]: crate::Wire::decoder
#[derive(Debug)]
pub struct Decoder {
    format: Box<dyn StreamFormat>,
    sent: Sent,
    has_ended: bool,
}

/// The events of one wire format.
pub(super) trait StreamFormat: Debug + Send + Sync {
    /// Takes in an event, and returns what it has to show.
    fn event(&mut self, event: &Value) -> Result<Vec<Delta>, Refusal>;

    /// Whether the format sends nothing after `event`.
    fn is_last(&self, event: &Value) -> bool;

    /// Takes in the `[DONE]` with which some servers close a stream.
    fn done(&mut self) {}

    /// `None` if the stream ended before the reply did.
    fn finish(self: Box<Self>) -> Option<Decoded>;
}

/// A reply, as far as the provider's response tells it.
pub(super) struct Decoded {
    pub(super) parts: Vec<Part>,
    pub(super) stop: Stop,
    pub(super) usage: Option<Usage>,
}

impl Decoded {
    pub(super) fn into_reply(self, sent: Sent) -> Reply {
        Reply::new(sent, self.parts, self.stop, self.usage)
    }
}

impl Decoder {
    pub(super) fn new(format: impl StreamFormat + 'static, sent: Sent) -> Self {
        Self {
            format: Box::new(format),
            sent,
            has_ended: false,
        }
    }

    /// Takes in the data of one event, which is JSON text or `[DONE]`, and returns what it has to
    /// show.
    ///
    /// # Errors
    ///
    /// If the event reports an error or cannot be read. What came before it should be discarded.
    pub fn event(&mut self, data: &str) -> Result<Vec<Delta>, Refusal> {
        let data = data.trim();
        if data == "[DONE]" {
            self.has_ended = true;
            self.format.done();
            return Ok(Vec::new());
        }
        let event = json::parse(data).map_err(|error| {
            Refusal::transient(format!("the provider sent an unreadable event: {error}"))
        })?;
        self.has_ended |= self.format.is_last(&event);
        self.format.event(&event)
    }

    /// Whether the last event has come, so that there is no need to wait for more.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The reply, once the stream is over.
    ///
    /// # Errors
    ///
    /// If the stream ended before the reply did. The same request may be sent again.
    pub fn finish(self) -> Result<Reply, Refusal> {
        match self.format.finish() {
            Some(decoded) => Ok(decoded.into_reply(self.sent)),
            None => Err(Refusal::transient("the stream ended before the reply did")),
        }
    }
}

/// The error for a whole body that lacks `field`, which every reply in its format has.
pub(super) fn not_a_reply(response: &Value, field: &str) -> Refusal {
    /// Enough to recognise what was passed instead.
    const SHOWN: usize = 200;
    let start = json::one_line(&response.to_string(), SHOWN);
    Refusal::fatal(format!(
        "the response has no `{field}`, so it is not a reply in this format: {start}"
    ))
}
