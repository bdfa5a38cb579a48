//! The wire formats, in both directions: a request's body out, and a reply or an error in.
//!
//! Each format has a folder, with an `encode` and a `decode`. Nothing here knows an address or a
//! key.

mod anthropic;
pub(crate) mod call_ids;
mod chat;
mod concessions;
mod content;
mod decoder;
pub(crate) mod json;
mod options;
mod refusal;
mod responses;
mod sse;
#[cfg(test)]
mod tests;

pub use decoder::{Decoder, Delta};
pub use options::{BodyOptions, ThinkingMode};
pub use refusal::{Refusal, RefusalKind};
use serde_json::Value;

use crate::{Part, Reply, Request, Sent, Usage};

/// A provider's format for requests and replies.
///
/// ```
/// use serde_json::json;
/// use throughline_context::{BodyOptions, Context, Event, Message, Model, Timestamp, Tokens, Wire};
///
/// let now = Timestamp(0);
/// let mut context = Context::new();
/// let _ = context.record(now, Event::Model(Model::new("claude-sonnet-4-6", Tokens(200_000))));
/// let _ = context.record(now, Event::User(Message::new("Hello")));
///
/// let request = context.request(now);
/// let body = Wire::Anthropic.body(&request, &BodyOptions::new().with_stream(false));
/// assert_eq!(body["messages"][0]["content"][0]["text"], "Hello");
///
/// // Post `body` with any HTTP client or SDK, and hand over what comes back.
/// let response = json!({"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"});
/// let reply = Wire::Anthropic.reply(request.sent(), &response)?;
/// assert_eq!(reply.text(), "Hi");
/// # Ok::<(), throughline_context::Refusal>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wire {
    /// Anthropic's Messages API, at `/v1/messages`.
    Anthropic,
    /// OpenAI's Responses API, at `/v1/responses`.
    Responses,
    /// Chat Completions, at `/v1/chat/completions` on OpenAI or any compatible server.
    Chat,
}

impl Wire {
    /// The whole body for `request`, as a JSON object.
    pub fn body(self, request: &Request<'_>, options: &BodyOptions) -> Value {
        let mut body = match self {
            Self::Anthropic => anthropic::body(request, options),
            Self::Responses => responses::body(request, options),
            Self::Chat => chat::body(request, options),
        };
        for (name, value) in &options.extra_fields {
            options.set_unless_refused(&mut body, name, value.clone());
        }
        body
    }

    /// A body that has the provider read `request` without answering, which renews its cache
    /// entries. The response is not streamed. `None` if the format or the options allow no such
    /// request.
    pub fn renewal_body(self, request: &Request<'_>, options: &BodyOptions) -> Option<Value> {
        if self != Self::Anthropic {
            return None;
        }
        let options = anthropic::renewal_options(request, options)?;
        Some(self.body(request, &options))
    }

    /// Starts reading the streamed response to the request whose [`Request::sent`] is `sent`.
    pub fn decoder(self, sent: Sent) -> Decoder {
        match self {
            Self::Anthropic => Decoder::new(anthropic::Stream::default(), sent),
            Self::Responses => Decoder::new(responses::Stream::default(), sent),
            Self::Chat => Decoder::new(chat::Stream::default(), sent),
        }
    }

    /// Reads the whole body of a response that was not streamed.
    ///
    /// # Errors
    ///
    /// If the body reports an error, or is not a reply in this format.
    pub fn reply(self, sent: Sent, response: &Value) -> Result<Reply, Refusal> {
        if !response["error"].is_null() {
            return Err(Refusal::in_stream(response));
        }
        let decoded = match self {
            Self::Anthropic => anthropic::whole(response),
            Self::Responses => responses::whole(response),
            Self::Chat => chat::whole(response),
        };
        Ok(decoded?.into_reply(sent))
    }

    /// Reads a finished HTTP response of any kind: an error, one JSON body, or a whole stream.
    ///
    /// # Errors
    ///
    /// If it is not a reply. The [`Refusal`] says what may help.
    pub fn response(self, sent: Sent, status: u16, body: &str) -> Result<Reply, Refusal> {
        if !(200..300).contains(&status) {
            return Err(Refusal::classify(status, body, None));
        }
        if let Ok(response) = json::parse(body) {
            return self.reply(sent, &response);
        }
        let mut decoder = self.decoder(sent);
        decoder.feed(body.as_bytes())?;
        decoder.finish()
    }

    /// Reads what a model said, as another program has stored it: a Messages `content`, a
    /// Responses `output` or a Chat `message`. What the engine has no [`Part`] for is left out.
    pub fn parts(self, content: &Value) -> Vec<Part> {
        match self {
            Self::Anthropic => anthropic::parts(content),
            Self::Responses => responses::parts(json::list(content)),
            Self::Chat => chat::parts(content),
        }
    }

    /// Reads a response's `usage` object. `None` if it does not count the prompt.
    pub fn usage(self, usage: &Value) -> Option<Usage> {
        match self {
            Self::Anthropic => anthropic::usage(usage),
            Self::Responses => responses::usage(usage),
            Self::Chat => chat::usage(usage),
        }
    }
}

/// Short for [`Wire::body`] with the default options.
impl Request<'_> {
    /// The streaming body for Anthropic's `/v1/messages`, with its cache markers.
    pub fn anthropic(&self) -> Value {
        Wire::Anthropic.body(self, &BodyOptions::new())
    }

    /// The streaming body for OpenAI's `/v1/responses`. Nothing is stored with the provider.
    ///
    /// The system prompt is in `instructions`, which newer models do not cache. [`Wire::body`]
    /// sends it as the first message, which they do.
    pub fn openai_responses(&self) -> Value {
        let mut body = Wire::Responses.body(self, &BodyOptions::new());
        if !self.system.is_empty()
            && let Some(input) = body["input"].as_array_mut()
        {
            input.remove(0);
        }
        body["instructions"] = self.system.join("\n\n").into();
        body
    }

    /// The streaming body for `/v1/chat/completions` on OpenAI or any compatible server.
    pub fn openai_chat(&self) -> Value {
        Wire::Chat.body(self, &BodyOptions::new())
    }
}
