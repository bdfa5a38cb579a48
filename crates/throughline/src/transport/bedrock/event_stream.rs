//! AWS's binary framing, in which each frame wraps one event of the Messages API.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use aws_smithy_eventstream::smithy::parse_response_headers;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use throughline_context::{Decoder, Delta, Refusal};

/// Reads one response.
pub struct EventStream {
    frames: MessageFrameDecoder,
    /// The start of a frame whose end has not come.
    unread: Vec<u8>,
}

impl EventStream {
    pub fn new() -> Self {
        Self {
            frames: MessageFrameDecoder::new_with_size_limits(),
            unread: Vec::new(),
        }
    }

    /// Gives `decoder` each event that `bytes` complete, and returns what they have to show.
    pub fn feed(&mut self, bytes: &[u8], decoder: &mut Decoder) -> Result<Vec<Delta>, Refusal> {
        self.unread.extend(bytes);
        let mut rest = self.unread.as_slice();
        let mut shown = Vec::new();
        while let DecodedFrame::Complete(frame) =
            self.frames.decode_frame(&mut rest).map_err(damaged)?
        {
            let headers = parse_response_headers(&frame).map_err(damaged)?;
            let kind = headers.smithy_type.as_str();
            let payload: Value = serde_json::from_slice(frame.payload()).unwrap_or_default();
            if headers.message_type.as_str() == "exception" {
                return Err(exception(kind, &payload));
            }
            if kind == "chunk" {
                let encoded = payload["bytes"].as_str().unwrap_or_default();
                let event = STANDARD.decode(encoded).map_err(damaged)?;
                shown.extend(decoder.event(&String::from_utf8_lossy(&event))?);
            }
        }
        self.unread = rest.to_vec();
        Ok(shown)
    }
}

fn exception(kind: &str, payload: &Value) -> Refusal {
    let message = payload["message"].as_str().or(payload["Message"].as_str());
    let error = json!({"type": kind, "message": message.unwrap_or(kind)});
    Refusal::in_stream(&json!({"error": error}))
}

fn damaged(error: impl std::fmt::Display) -> Refusal {
    Refusal::transient(format!("Bedrock sent a frame that cannot be read: {error}"))
}
