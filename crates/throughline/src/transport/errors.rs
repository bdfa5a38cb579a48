//! Reads a provider's refusal for what it is, since each kind needs a different response.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde_json::Value;
use throughline_context::Tokens;

use crate::base::text::one_line;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The same request may work later.
    Transient {
        retry_after: Option<Duration>,
    },
    /// No server answered, or what answered is not a provider.
    Unreachable,
    /// The prompt is too long.
    Overflow {
        limit: Option<Tokens>,
        counted: Option<Tokens>,
    },
    /// The body has too many bytes.
    TooLarge,
    Thinking,
    Media,
    /// The request was refused for another reason, perhaps a field that can be left out.
    Invalid,
    /// No retry and no change to the request will help.
    Fatal,
}

impl Failure {
    pub fn transient(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Transient { retry_after: None },
            message: message.into(),
        }
    }

    pub fn fatal(message: impl Into<String>) -> Self {
        Self {
            kind: FailureKind::Fatal,
            message: message.into(),
        }
    }

    /// An error that came inside a stream, after status 200.
    pub fn in_stream(error: &Value) -> Self {
        let text = error.to_string();
        let codes = [&error["code"], &error["error"]["code"], &error["status"]];
        let mut codes = codes
            .into_iter()
            .filter_map(|code| code.to_string().trim_matches('"').parse().ok());
        let status = codes.find(|code| (400..600).contains(code));
        let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let guess = match () {
            () if mentions(&["rate_limit", "Throttling", "throttling"]) => 429,
            () if mentions(&["authentication_error", "permission_error", "billing_error"]) => 401,
            () if mentions(&["not_found_error"]) => 404,
            () if mentions(&["request_too_large"]) => 413,
            () if mentions(&["invalid_request", "invalid_prompt", "ValidationException"])
                || OVERFLOW.is_match(&text) =>
            {
                400
            }
            () => 500,
        };
        Self {
            message: describe(&text),
            ..Self::classify(status.unwrap_or(guess), &text, None)
        }
    }

    pub fn classify(status: u16, body: &str, retry_after: Option<Duration>) -> Self {
        let text = body.to_lowercase().replace("\\u003e", ">");
        let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
        // The rest of a body may echo the request, in which any word can occur.
        let said = describe(body).to_lowercase();
        let says = |words: &[&str]| words.iter().any(|word| said.contains(word));
        let overflow = || FailureKind::Overflow {
            limit: number(&LIMIT, &text),
            counted: number(&COUNTED, &text),
        };
        let kind = match status {
            _ if mentions(&[
                "enforced_spend_limit_reached",
                "insufficient_quota",
                "credit balance",
            ]) =>
            {
                FailureKind::Fatal
            }
            // One request that is larger than the whole quota for a minute can never be let through.
            413 | 429 if mentions(&["request too large"]) && mentions(&["per min"]) => overflow(),
            _ if mentions(&["too many tokens, please wait", "throttl"]) => {
                FailureKind::Transient { retry_after }
            }
            408 | 409 | 429 => FailureKind::Transient { retry_after },
            400 | 413 | 422 | 500 if OVERFLOW.is_match(&text) => overflow(),
            // llama.cpp and Ollama answer 500, and OpenRouter 404, to requests that can never pass as they are.
            _ if says(&["image input"]) => FailureKind::Media,
            500 if says(&["must alternate"]) => FailureKind::Invalid,
            500.. => FailureKind::Transient { retry_after },
            413 => FailureKind::TooLarge,
            400 | 422 if mentions(&THINKING) => FailureKind::Thinking,
            400 | 422 if says(&["image", "pdf"]) => FailureKind::Media,
            400 | 422 if LIKE_OVERFLOW.is_match(&said) && !says(&OUTPUT_CAPS) => overflow(),
            400 | 422 => FailureKind::Invalid,
            _ => FailureKind::Fatal,
        };
        let hint = match status {
            _ if kind != FailureKind::Fatal => "",
            300..=399 => " (redirects are not followed: put the final address in the base URL)",
            401 | 403 => " (check the API key)",
            404 => " (check the model name and the base URL)",
            _ => "",
        };
        Self {
            kind,
            message: format!("HTTP {status}: {}{hint}", describe(body)),
        }
    }
}

pub const OUTPUT_CAPS: [&str; 3] = ["max_tokens", "max_output_tokens", "max_completion_tokens"];
const THINKING: [&str; 7] = [
    "corrupted thought signature",
    "`signature` in `thinking`",
    "`redacted_thinking` blocks",
    "of type 'reasoning'",
    "required 'reasoning' item",
    "encrypted content",
    "invalid_encrypted_content",
];

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", alternatives.join("|"))).expect("the pattern is valid")
}

static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        "(prompt|input) is too long",
        "context_length_exceeded|exceed_context_size|contextwindowexceeded",
        "exceeds? (the )?(available )?context",
        "maximum (context|prompt) length",
        "(longer|greater) than the context length",
        "reduce the length of the messages",
        "exceeds? (the configured limit|model maximum|the maximum number of tokens)",
    ])
});

/// For wording that no known server uses.
static LIKE_OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
    const SUBJECT: &str =
        r"\b(tokens?|context|prompt|input|conversation|sequence|history|request)\b";
    const EXCESS: &str = r"\b(exceed|too (long|large|big|many|much)|overflow|over the|not fit|beyond|(longer|larger) than)";
    pattern(&[
        &format!("{SUBJECT}.*{EXCESS}"),
        &format!("{EXCESS}.*{SUBJECT}"),
    ])
});

static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"> ([\d,]{4,})",
        r#"n_ctx\\?": ?(\d+)"#,
        r"(?:length is|limit of|context size \(|allowed \(|model maximum \(|: limit) ?([\d,]{4,})",
    ])
});

/// vLLM's "at least N input tokens" is left out: it is a bound, not a count.
static COUNTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&[
        r"(\d+) tokens >",
        r"(\d+) \+ \d+ >",
        r"(?:resulted in |request has |request contains |request \(|token count \(|prompt tokens \()(\d+)",
        r"\((\d+) in the messages",
    ])
});

fn number(pattern: &Regex, text: &str) -> Option<Tokens> {
    let found = pattern.captures(text)?.iter().skip(1).flatten().next()?;
    found.as_str().replace(',', "").parse().ok().map(Tokens)
}

/// The human part of an error body.
fn describe(body: &str) -> String {
    let parsed: Value = serde_json::from_str(body).unwrap_or_default();
    let root = parsed.get(0).unwrap_or(&parsed);
    let error = root.get("error").unwrap_or(root);
    let fields = [
        &error["metadata"]["raw"],
        &error["message"],
        &error["detail"],
        error,
    ];
    // Servers written with FastAPI list each field that they refuse, with its value.
    let first = [&error["detail"][0], &error["message"]["detail"][0]]
        .into_iter()
        .find(|first| first.is_object());
    let refused_field = first.map(|first| format!("{}: {}", first["loc"], first["msg"]));
    one_line(
        fields
            .into_iter()
            .find_map(Value::as_str)
            .or(refused_field.as_deref())
            .unwrap_or(body),
        600,
    )
}

#[cfg(test)]
mod tests;
