//! JSON from other programs.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

/// Parses `text`, reading half of a surrogate pair as U+FFFD. JavaScript programs write those when they cut a string.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("the pattern is valid")
    });
    serde_json::from_str(text).or_else(|_| {
        let mend = |escape: &Captures| escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned();
        serde_json::from_str(&ESCAPE.replace_all(text, mend))
    })
}
