//! What a body says besides the conversation.

use serde::Deserialize;
use serde_json::Value;

use super::concessions::{Bargain, Concession};
use super::{Refusal, RefusalKind, Wire};
use crate::{Request, Tokens};

/// How a model is asked to think.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ThinkingMode {
    /// It is not asked to.
    #[default]
    None,
    /// The model decides how much, guided by the effort.
    Adaptive,
    /// The request names a number of tokens, which follows from the effort.
    Budget,
}

/// The settings that [`Wire::body`] encodes beside the conversation.
///
/// Keep one value for a whole conversation. Thinking and effort are part of a provider's cache
/// key, and the value remembers what a server has [refused](Self::concede).
#[derive(Clone, Debug, PartialEq)]
pub struct BodyOptions {
    pub(super) thinking: ThinkingMode,
    pub(super) effort: Option<String>,
    pub(super) cache_key: Option<String>,
    pub(super) stream: bool,
    pub(super) chat_markers: bool,
    pub(super) extra_fields: Vec<(String, Value)>,
    output_cap: Option<Tokens>,
    /// In the order in which they were made.
    pub(super) concessions: Vec<Concession>,
    bargain: Option<Bargain>,
}

impl Default for BodyOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl BodyOptions {
    /// A streamed reply, as long as fits, with no thinking.
    pub fn new() -> Self {
        Self {
            thinking: ThinkingMode::None,
            effort: None,
            cache_key: None,
            stream: true,
            chat_markers: false,
            extra_fields: Vec::new(),
            output_cap: None,
            concessions: Vec::new(),
            bargain: None,
        }
    }

    /// Asks the model to think. Chat Completions has no field for this but the effort.
    #[must_use]
    pub fn with_thinking(mut self, thinking: ThinkingMode) -> Self {
        self.thinking = thinking;
        self
    }

    /// Sets the effort: `low`, `medium`, `high`, `xhigh`, `max`, or a level of the provider's own.
    #[must_use]
    pub fn with_effort(mut self, effort: impl Into<String>) -> Self {
        self.effort = Some(effort.into());
        self
    }

    /// On the Responses API, requests with the same key are routed to the same cache.
    #[must_use]
    pub fn with_cache_key(mut self, key: impl Into<String>) -> Self {
        self.cache_key = Some(key.into());
        self
    }

    /// Asks for events, to give to a [`Decoder`](crate::Decoder), or else for one whole body, to
    /// give to [`Wire::reply`].
    #[must_use]
    pub fn with_stream(mut self, stream: bool) -> Self {
        self.stream = stream;
        self
    }

    /// Puts Anthropic's cache markers in a Chat body too, for a gateway that passes them on to a
    /// Claude model. Without them, nothing is cached there.
    #[must_use]
    pub fn with_chat_markers(mut self, has_markers: bool) -> Self {
        self.chat_markers = has_markers;
        self
    }

    /// Allows no reply longer than `cap`, even if one would fit.
    #[must_use]
    pub fn with_output_cap(mut self, cap: Tokens) -> Self {
        self.output_cap = Some(cap);
        self
    }

    /// Adds a field of your own to the top level of each body.
    #[must_use]
    pub fn with_field(mut self, name: impl Into<String>, value: Value) -> Self {
        self.extra_fields.push((name.into(), value));
        self
    }

    /// The longest reply that the body for `request` asks for.
    pub fn output_cap(&self, request: &Request<'_>) -> Tokens {
        let mut cap = request.max_output();
        if let Some(chosen) = self.output_cap {
            cap = cap.min(chosen);
        }
        for concession in &self.concessions {
            if let Concession::OutputCap(conceded) = *concession {
                cap = cap.min(conceded);
            }
        }
        cap
    }

    /// Gives way on whatever a [`RefusalKind::Invalid`] names, such as an optional field that a
    /// proxy does not know. Every later body is encoded that way, unless the same refusal comes
    /// again: then the concession did not help, and is taken back.
    ///
    /// Returns words that complete "trying again …", or `None` if nothing that the refusal names
    /// would change the body.
    pub fn concede(
        &mut self,
        wire: Wire,
        request: &Request<'_>,
        refusal: &Refusal,
    ) -> Option<String> {
        if refusal.kind != RefusalKind::Invalid {
            return None;
        }
        let mut bargain = match self.bargain.take() {
            Some(bargain) if bargain.is_about(&refusal.message) => bargain,
            _ => Bargain::new(&refusal.message),
        };
        let in_vain = bargain.withdraw();
        self.concessions.retain(|made| !in_vain.contains(made));

        let refused_body = wire.body(request, self);
        let made_before = self.concessions.len();
        let mut change = None;
        for offer in bargain.offers(self.output_cap(request)) {
            self.concessions.extend(&offer);
            if wire.body(request, self) != refused_body {
                change = Some(bargain.make(offer));
                break;
            }
            self.concessions.truncate(made_before);
        }
        self.bargain = Some(bargain);
        change
    }

    pub(super) fn has_conceded(&self, concession: Concession) -> bool {
        self.concessions.contains(&concession)
    }

    /// Whether the server has refused the optional field of this name.
    pub(super) fn is_refused(&self, field: &str) -> bool {
        self.concessions
            .iter()
            .any(|concession| matches!(concession, Concession::Without(name) if *name == field))
    }

    pub(super) fn set_unless_refused(&self, object: &mut Value, field: &str, value: Value) {
        if !self.is_refused(field) {
            object[field] = value;
        }
    }
}
