//! From the events of a streamed response to a reply.

use std::fmt::Debug;

use serde_json::Value;

use super::{Refusal, json, sse};
use crate::{Part, Reply, Sent, Stop, Usage};

/// What an event of a stream has to show, before the reply is whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delta {
    /// More of the reply's prose.
    Text(String),
    /// More of the model's thinking.
    Thinking(String),
    /// The model has begun a call of the tool with this name.
    Call(String),
    /// More of the JSON input of the call that was begun last.
    Input(String),
}

/// Builds a [`Reply`] from the events of one streamed response. [`Wire::decoder`] makes one.
///
/// Give it either the bytes of server-sent events, with [`feed`](Self::feed), or one event at a
/// time, with [`event`](Self::event). After an error, discard it and what it has shown.
///
/// [`Wire::decoder`]: crate::Wire::decoder
#[derive(Debug)]
pub struct Decoder {
    format: Box<dyn StreamFormat>,
    sent: Sent,
    splitter: sse::Splitter,
    progress: u64,
    has_ended: bool,
}

/// The events of one wire format.
pub(super) trait StreamFormat: Debug + Send + Sync {
    /// Takes in an event, and returns what it has to show.
    fn event(&mut self, event: &Value) -> Result<Vec<Delta>, Refusal>;

    /// Whether `event` only keeps the connection open.
    fn is_ping(&self, event: &Value) -> bool;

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
    pub(super) remarks: Vec<String>,
}

impl Decoded {
    pub(super) fn into_reply(self, sent: Sent) -> Reply {
        let mut reply = Reply::new(sent, self.parts, self.stop, self.usage);
        reply.remarks = self.remarks;
        reply
    }
}

impl Decoder {
    pub(super) fn new(format: impl StreamFormat + 'static, sent: Sent) -> Self {
        Self {
            format: Box::new(format),
            sent,
            splitter: sse::Splitter::default(),
            progress: 0,
            has_ended: false,
        }
    }

    /// Takes in the next bytes of a stream of server-sent events, split anywhere, and returns what
    /// they have to show.
    ///
    /// # Errors
    ///
    /// If an event reports an error or cannot be read, or the stream is absurdly long.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Vec<Delta>, Refusal> {
        let mut shown = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if let Some(data) = self.splitter.push(piece)? {
                shown.extend(self.event(&data)?);
            }
        }
        Ok(shown)
    }

    /// Takes in the data of one event, which is JSON text or `[DONE]`, and returns what it has to
    /// show.
    ///
    /// # Errors
    ///
    /// If the event reports an error or cannot be read.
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
        if !self.format.is_ping(&event) {
            self.progress += 1;
        }
        self.has_ended |= self.format.is_last(&event);
        self.format.event(&event)
    }

    /// How many events have brought the reply nearer. Pings and comments, which a server can send
    /// for ever, are not among them. So give up on a stream when this has not risen for too long.
    pub fn progress(&self) -> u64 {
        self.progress
    }

    /// Whether the last event has come, so that there is no need to wait for more.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The reply, once the stream is over.
    ///
    /// # Errors
    ///
    /// If the stream ended before the reply did, or was not a stream.
    pub fn finish(mut self) -> Result<Reply, Refusal> {
        if let Some(data) = self.splitter.flush()? {
            self.event(&data)?;
        }
        if let Some(decoded) = self.format.finish() {
            return Ok(decoded.into_reply(self.sent));
        }
        let ended_early = || Refusal::transient("the stream ended before the reply did");
        Err(self.splitter.stray_error().unwrap_or_else(ended_early))
    }
}

/// The remark for a piece of a reply that has no [`Part`].
pub(super) fn left_out(kind: &Value) -> String {
    /// Longer than any real type's name.
    const SHOWN: usize = 60;
    let kind = json::one_line(json::text(kind), SHOWN);
    format!("a part of the reply was left out, since its type is not known: `{kind}`")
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

#[cfg(test)]
mod tests;
