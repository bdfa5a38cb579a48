//! Reads a provider's error for what it is, since each kind needs a different response.

mod overflow;

use std::time::Duration;

use serde_json::Value;

use super::json::one_line;
use crate::Tokens;

/// Enough for any provider's own message, and short of a whole error page.
const LONGEST_MESSAGE: usize = 600;

/// What the formats call the longest reply that a request allows.
pub(super) const OUTPUT_CAP_FIELDS: [&str; 3] =
    ["max_tokens", "max_output_tokens", "max_completion_tokens"];

const KEY_HINT: &str = " (check the API key)";

const OUT_OF_MONEY: [&str; 3] = [
    "enforced_spend_limit_reached",
    "insufficient_quota",
    "credit balance",
];

/// The codes with which a safety or compliance system stops a request. It must not be sent again.
const BLOCKED: [&str; 7] = [
    "\"misalignment_policy_violation\"",
    "\"bio_policy\"",
    "\"cyber_policy\"",
    "\"content_policy_violation\"",
    "\"content_filter\"",
    "\"data_residency_mismatch\"",
    "contentpolicyviolation",
];
/// The same, in a reason.
const BLOCKED_WORDS: [&str; 5] = [
    "usage polic",
    "content policy",
    "content management policy",
    "content filter",
    "safety system",
];

/// The server could not read a call that its own model wrote. Another sample may do better.
const BAD_GENERATION: [&str; 3] = [
    "tool_use_failed",
    "failed_generation",
    "output_parse_failed",
];

const BAD_THINKING: [&str; 7] = [
    "corrupted thought signature",
    "`signature` in `thinking`",
    "`redacted_thinking` blocks",
    "of type 'reasoning'",
    "required 'reasoning' item",
    "encrypted content",
    "invalid_encrypted_content",
];

/// Why a request got no reply.
///
/// ```
/// use throughline_context::{Refusal, RefusalKind, Tokens};
///
/// let body = r#"{"error": {"message": "prompt is too long: 9031 tokens > 8192 maximum"}}"#;
/// let refusal = Refusal::classify(400, body, None);
/// assert_eq!(
///     refusal.kind,
///     RefusalKind::Overflow { limit: Some(Tokens(8192)), counted: Some(Tokens(9031)) },
/// );
/// ```
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Refusal {
    /// What can be done about it.
    pub kind: RefusalKind,
    /// The provider's reason, on one line, for the user.
    pub message: String,
    /// The HTTP status, if it came with one.
    pub status: Option<u16>,
}

/// The kinds of [`Refusal`], told apart by what may help.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum RefusalKind {
    /// The same request may work later.
    Transient {
        /// How long the provider asked you to wait.
        retry_after: Option<Duration>,
    },
    /// No server answered, or what answered is not a provider.
    Unreachable,
    /// The prompt has too many tokens.
    Overflow {
        /// The window, if the error names it.
        limit: Option<Tokens>,
        /// The size of the prompt, if the error names it.
        counted: Option<Tokens>,
    },
    /// The body has too many bytes.
    TooLarge,
    /// The provider will not take back the model's earlier thinking.
    Thinking,
    /// The provider will not take an image.
    Media,
    /// The request was refused for another reason, perhaps a field that can be left out.
    Invalid,
    /// No retry and no change to the request will help.
    Fatal,
}

impl Refusal {
    /// A refusal whose kind you know already.
    pub fn new(kind: RefusalKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            status: None,
        }
    }

    /// A failure that may pass, such as a broken connection.
    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(RefusalKind::Transient { retry_after: None }, message)
    }

    /// A failure that nothing will mend.
    pub fn fatal(message: impl Into<String>) -> Self {
        Self::new(RefusalKind::Fatal, message)
    }

    /// Reads an HTTP error from any provider. `retry_after` is the wait that its headers ask for.
    pub fn classify(status: u16, body: &str, retry_after: Option<Duration>) -> Self {
        let reason = reason_in(body);
        let kind = kind_of(status, body, &reason, retry_after);
        let hint = match (kind, status) {
            _ if is_blocked(&body.to_lowercase(), &reason.to_lowercase()) => "",
            (RefusalKind::Fatal, 300..=399) => {
                " (redirects are not followed: put the final address in the base URL)"
            }
            (RefusalKind::Fatal, 401 | 403) => KEY_HINT,
            (RefusalKind::Fatal, 404) => " (check the model name and the base URL)",
            _ => "",
        };
        Self {
            status: Some(status),
            ..Self::new(kind, format!("HTTP {status}: {reason}{hint}"))
        }
    }

    /// Whether new credentials might get the request through. A safety system's refusal can have
    /// the same status, and is not one of these.
    pub fn is_about_credentials(&self) -> bool {
        self.message.ends_with(KEY_HINT)
    }

    /// Reads an error that came with no status of its own, as one inside a stream does.
    pub fn in_stream(error: &Value) -> Self {
        let body = error.to_string();
        let status = stated_status(error).unwrap_or_else(|| likely_status(&body));
        let reason = reason_in(&body);
        Self::new(kind_of(status, &body, &reason, None), reason)
    }
}

/// Servers disagree about statuses, so some wordings decide before the status does.
fn kind_of(status: u16, body: &str, reason: &str, retry_after: Option<Duration>) -> RefusalKind {
    // Servers written in Go escape `>`, which separates a count from its limit.
    let body = body.to_lowercase().replace("\\u003e", ">");
    // A body may echo the request, in which any word can occur. So everyday words such as "image"
    // are looked for only in the reason.
    let reason = reason.to_lowercase();
    let transient = RefusalKind::Transient { retry_after };

    if contains_any(&body, &BAD_GENERATION) {
        return RefusalKind::Transient {
            retry_after: Some(Duration::ZERO),
        };
    }
    if contains_any(&body, &OUT_OF_MONEY) || is_blocked(&body, &reason) {
        return RefusalKind::Fatal;
    }
    // One request that is larger than the whole quota for a minute can never be let through.
    let exceeds_quota = body.contains("request too large") && body.contains("per min");
    if matches!(status, 413 | 429) && exceeds_quota {
        return overflow::read(&body);
    }
    let is_throttled = contains_any(&body, &["too many tokens, please wait", "throttl"]);
    if matches!(status, 408 | 409 | 429) || is_throttled {
        return transient;
    }
    if matches!(status, 400 | 413 | 422 | 500) && overflow::is_known_wording(&body) {
        return overflow::read(&body);
    }
    // llama.cpp and Ollama answer 500, and OpenRouter 404, to requests that can never pass.
    if reason.contains("image input") {
        return RefusalKind::Media;
    }
    match status {
        500 if reason.contains("must alternate") => RefusalKind::Invalid,
        500.. => transient,
        413 => RefusalKind::TooLarge,
        400 | 422 => kind_of_bad_request(&body, &reason),
        _ => RefusalKind::Fatal,
    }
}

fn is_blocked(body: &str, reason: &str) -> bool {
    // An image that is blocked can be taken out, and would otherwise shut the conversation.
    let blames_image = body.contains("image_content_policy_violation");
    !blames_image && (contains_any(body, &BLOCKED) || contains_any(reason, &BLOCKED_WORDS))
}

fn kind_of_bad_request(body: &str, reason: &str) -> RefusalKind {
    if contains_any(body, &BAD_THINKING) {
        RefusalKind::Thinking
    } else if contains_any(reason, &["image", "pdf"]) {
        RefusalKind::Media
    } else if overflow::is_likely_wording(reason) && !contains_any(reason, &OUTPUT_CAP_FIELDS) {
        overflow::read(body)
    } else {
        RefusalKind::Invalid
    }
}

/// The HTTP status that some gateways put inside an error, as a number or as text.
fn stated_status(error: &Value) -> Option<u16> {
    [&error["code"], &error["error"]["code"], &error["status"]]
        .into_iter()
        .filter_map(|code| code.to_string().trim_matches('"').parse().ok())
        .find(|code| (400..600).contains(code))
}

/// The status that an error would have had, had it come before the stream began.
fn likely_status(body: &str) -> u16 {
    const NAMES: [(&[&str], u16); 6] = [
        (&["rate_limit", "Throttling", "throttling"], 429),
        (
            &["authentication_error", "permission_error", "billing_error"],
            401,
        ),
        (&["not_found_error"], 404),
        (&["invalid_image", "\"image_", "_image\""], 400),
        (&["request_too_large"], 413),
        (
            &[
                "invalid_request",
                "invalid_prompt",
                "ValidationException",
                "validationException",
            ],
            400,
        ),
    ];
    for (names, status) in NAMES {
        if contains_any(body, names) {
            return status;
        }
    }
    if overflow::is_known_wording(body) {
        400
    } else {
        500
    }
}

/// The part of an error's body that was written for people.
fn reason_in(body: &str) -> String {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    // Google wraps its error in a list.
    let root = parsed.get(0).unwrap_or(&parsed);
    let error = root.get("error").unwrap_or(root);
    let places = [
        &error["metadata"]["raw"],
        &error["message"],
        &error["Message"],
        &error["detail"],
        error,
    ];
    if let Some(message) = places.into_iter().find_map(Value::as_str) {
        return one_line(message, LONGEST_MESSAGE);
    }
    // Servers written with FastAPI list each field that they refuse, with its value.
    for field in [&error["detail"][0], &error["message"]["detail"][0]] {
        if field.is_object() {
            let message = format!("{}: {}", field["loc"], field["msg"]);
            return one_line(&message, LONGEST_MESSAGE);
        }
    }
    one_line(body, LONGEST_MESSAGE)
}

pub(super) fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests;
