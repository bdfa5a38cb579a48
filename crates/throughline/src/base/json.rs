//! JSON from other programs.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

/// Parses `text`, reading half of a surrogate pair as U+FFFD. JavaScript programs write those
/// when they cut a string.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("the pattern is valid")
    });
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    // Escaped backslashes and whole pairs are matched only so that they are stepped over.
    let mended = ESCAPE.replace_all(text, |escape: &Captures| match escape.get(1) {
        Some(_lone_half) => char::REPLACEMENT_CHARACTER.to_string(),
        None => escape[0].to_owned(),
    });
    serde_json::from_str(&mended)
}
