//! The many ways in which servers say that a prompt is too long.

use std::sync::LazyLock;

use regex::Regex;

use super::RefusalKind;
use crate::Tokens;

/// Whether `text` holds the words that some known server uses for an overflow.
pub(super) fn is_known_wording(text: &str) -> bool {
    KNOWN_WORDING.is_match(text)
}

/// Whether `text` says that something like a prompt is too large, in whatever words.
pub(super) fn is_likely_wording(text: &str) -> bool {
    LIKELY_WORDING.is_match(text)
}

/// An overflow, with whichever of its numbers `text` names.
pub(super) fn read(text: &str) -> RefusalKind {
    RefusalKind::Overflow {
        limit: number(&LIMIT, text),
        counted: number(&COUNTED, text),
    }
}

fn pattern(alternatives: &[&str]) -> Regex {
    Regex::new(&format!("(?i){}", alternatives.join("|"))).expect("the pattern is valid")
}

static KNOWN_WORDING: LazyLock<Regex> = LazyLock::new(|| {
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

static LIKELY_WORDING: LazyLock<Regex> = LazyLock::new(|| {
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

/// The number in whichever of the pattern's groups matched.
fn number(pattern: &Regex, text: &str) -> Option<Tokens> {
    let found = pattern.captures(text)?.iter().skip(1).flatten().next()?;
    found.as_str().replace(',', "").parse().ok().map(Tokens)
}
