//! Who serves a model, and the transport that reaches them.
//!
//! To add a service, give it a variant of [`Service`], a prefix in the model table and a
//! [`Transport`]. The wire formats and the retries need no change.

use anyhow::Result;
use futures_util::future::LocalBoxFuture;
use reqwest::{Client, Url};
use serde_json::Value;
use throughline_context::{Decoder, Delta, Refusal, Tokens};

use super::direct::Direct;
use super::{ModelChoice, Vars};

/// Decides a model's address and credentials. It says nothing of the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Anthropic, or whatever `ANTHROPIC_BASE_URL` names.
    Anthropic,
    /// OpenAI, or whatever `OPENAI_BASE_URL` names.
    OpenAi,
    Ollama,
}

impl Service {
    /// The variables in which it looks for a key.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Self::OpenAi => &["OPENAI_API_KEY"],
            Self::Ollama => &[],
        }
    }

    pub(super) fn transport(self, choice: &ModelChoice, var: Vars) -> Result<Box<dyn Transport>> {
        match self {
            Self::Anthropic | Self::OpenAi | Self::Ollama => {
                Ok(Box::new(Direct::new(choice, var)?))
            }
        }
    }
}

/// How a body is to be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Streamed,
    Whole,
}

/// How bodies reach one model on one service, and how its replies come back.
pub trait Transport {
    fn url(&self, delivery: Delivery) -> Url;

    /// Optional fields for the top level of each body. One that is refused is left out.
    fn extra_fields(&self, _cache_key: &str) -> Vec<(&'static str, Value)> {
        Vec::new()
    }

    /// Makes the changes that the service demands of a body, such as leaving out a model that the
    /// URL names.
    fn adjust_body(&self, _body: &mut Value) {}

    /// Adds the credentials. It is called for each attempt, with the request otherwise final, so
    /// it can sign the body or refresh a token.
    fn authenticate<'a>(
        &'a self,
        request: &'a mut reqwest::Request,
    ) -> LocalBoxFuture<'a, Result<(), Refusal>>;

    /// Starts reading one streamed response.
    fn framing(&self) -> Box<dyn Framing> {
        Box::new(ServerSentEvents)
    }

    /// The model's window, if the service can be asked.
    fn served_window<'a>(&'a self, _client: &'a Client) -> LocalBoxFuture<'a, Option<Tokens>> {
        Box::pin(async { None })
    }
}

/// Finds the events in the bytes of a streamed response.
pub trait Framing {
    /// Gives `decoder` each event that `bytes` complete, and returns what they have to show.
    fn feed(&mut self, bytes: &[u8], decoder: &mut Decoder) -> Result<Vec<Delta>, Refusal>;
}

struct ServerSentEvents;

impl Framing for ServerSentEvents {
    fn feed(&mut self, bytes: &[u8], decoder: &mut Decoder) -> Result<Vec<Delta>, Refusal> {
        decoder.feed(bytes)
    }
}
