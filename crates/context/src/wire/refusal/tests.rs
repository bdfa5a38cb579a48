use serde_json::json;

use super::*;

fn kind(status: u16, message: &str) -> RefusalKind {
    Refusal::classify(
        status,
        &json!({"error": {"message": message}}).to_string(),
        None,
    )
    .kind
}

fn overflow(limit: Option<u64>, counted: Option<u64>) -> RefusalKind {
    RefusalKind::Overflow {
        limit: limit.map(Tokens),
        counted: counted.map(Tokens),
    }
}

const TRANSIENT: RefusalKind = RefusalKind::Transient { retry_after: None };

#[test]
fn each_servers_overflow_is_read_with_its_numbers() {
    let with_both = [
        "prompt is too long: 9031 tokens > 8192 maximum",
        "input length and `max_tokens` exceed context limit: 9031 + 4000 > 8192, decrease input length or `max_tokens`",
        "Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 9031 tokens.",
        "request (9031 tokens) exceeds the available context size (8192 tokens), try increasing it",
        "This model's maximum context length is 8192 tokens. However, you requested 10031 tokens (9031 in the messages, \
         1000 in the completion).",
        "The input token count (9031) exceeds the maximum number of tokens allowed (8192).",
        "The model returned the following errors: prompt is too long: 9031 tokens > 8192 maximum",
        "prompt tokens (9031) exceed model maximum (8192)",
        "This model's maximum prompt length is 8192 but the request contains 9031 tokens.",
    ];
    let with_limit = [
        "This model's maximum context length is 8192 tokens. However, you requested 1000 output tokens and your prompt \
         contains at least 7193 input tokens, for a total of at least 8193 tokens.",
        "This endpoint's maximum context length is 8192 tokens. However, you requested about 10031 tokens.",
    ];
    let with_neither = [
        "Your input exceeds the context window of this model. Please adjust your input and try again.",
        "the prompt is longer than the context length currently available to the model",
        "litellm.ContextWindowExceededError: upstream said no",
        "Input is too long for requested model.",
        "Please reduce the length of the messages or completion.",
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "this conversation does not fit",
    ];
    for (messages, expected) in [
        (&with_both[..], overflow(Some(8192), Some(9031))),
        (&with_limit, overflow(Some(8192), None)),
        (&with_neither, overflow(None, None)),
    ] {
        for message in messages {
            assert_eq!(kind(400, message), expected, "{message}");
        }
    }
    assert_eq!(kind(413, "Prompt is too long"), overflow(None, None));
}

#[test]
fn an_overflow_is_found_inside_each_wrapping() {
    let inner = json!({"error": {"message": "prompt is too long: 9031 tokens > 8192 maximum"}});
    let routed = json!({"error": {"message": "Provider returned error", "metadata": {"raw": inner.to_string()}}});
    for body in [
        json!([inner]).to_string(),
        routed.to_string(),
        inner.to_string().replace('>', "\\u003e"),
    ] {
        assert_eq!(
            Refusal::classify(400, &body, None).kind,
            overflow(Some(8192), Some(9031)),
            "{body}"
        );
    }
}

#[test]
fn other_refusals_are_told_apart() {
    let quota =
        "Request too large for gpt-5.5 on tokens per min (TPM): Limit 30000, Requested 45000.";
    let cases = [
        (
            429,
            "Too many tokens: this request would exceed the rate limit of 30,000 input tokens per minute",
            TRANSIENT,
        ),
        (400, "ThrottlingException: Too many tokens", TRANSIENT),
        (529, "Overloaded", TRANSIENT),
        (429, quota, overflow(Some(30_000), None)),
        (429, "enforced_spend_limit_reached", RefusalKind::Fatal),
        (429, "insufficient_quota", RefusalKind::Fatal),
        (401, "invalid x-api-key", RefusalKind::Fatal),
        (
            413,
            "<html>Request Entity Too Large</html>",
            RefusalKind::TooLarge,
        ),
        (
            400,
            "messages.1.content.0: Invalid `signature` in `thinking` block",
            RefusalKind::Thinking,
        ),
        (
            400,
            "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.",
            RefusalKind::Thinking,
        ),
        (
            400,
            "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
            RefusalKind::Thinking,
        ),
        (
            400,
            "image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
            RefusalKind::Media,
        ),
        (500, "image input is not supported", RefusalKind::Media),
        (
            404,
            "No endpoints found that support image input",
            RefusalKind::Media,
        ),
        (
            400,
            "max_tokens is too large: 16000. This model supports at most 4096 completion tokens",
            RefusalKind::Invalid,
        ),
    ];
    for (status, message, expected) in cases {
        assert_eq!(kind(status, message), expected, "{message}");
    }
}

#[test]
fn an_echo_of_the_request_does_not_decide_the_kind() {
    let detail = json!([{"loc": ["body", "cache_control"], "msg": "Extra inputs", "input": "the image is too large"}]);
    let refusal = Refusal::classify(422, &json!({"detail": detail}).to_string(), None);
    assert_eq!(refusal.kind, RefusalKind::Invalid);
    assert!(refusal.message.contains("cache_control"), "{refusal}");
}

#[test]
fn errors_inside_a_stream_are_read_without_a_status() {
    let cases = [
        (
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
            TRANSIENT,
        ),
        (json!({"message": "Too many tokens"}), TRANSIENT),
        (
            json!({"type": "error", "code": "context_length_exceeded", "message": "no"}),
            overflow(None, None),
        ),
        (
            json!({"error": {"code": "401", "message": "no"}}),
            RefusalKind::Fatal,
        ),
        (
            json!({"error": {"type": "not_found_error", "message": "no"}}),
            RefusalKind::Fatal,
        ),
    ];
    for (event, expected) in cases {
        assert_eq!(Refusal::in_stream(&event).kind, expected, "{event}");
    }
}
