//! Helpers for the JSON that providers send and take. A field that is missing, or of the wrong
//! type, reads as empty.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::Tokens;

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn count(value: &Value) -> Option<Tokens> {
    value.as_u64().map(Tokens)
}

/// An object that takes ownership of its values, where `json!` would copy them.
pub(super) fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let fields = fields
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value));
    Value::Object(fields.collect())
}

/// Appends to a string field of an object.
pub(super) fn append(object: &mut Map<String, Value>, key: &str, more: &str) {
    if let Some(Value::String(text)) = object.get_mut(key) {
        text.push_str(more);
    } else {
        object.insert(key.to_owned(), more.into());
    }
}

/// A copy of an object without its null fields. An SDK writes one for each field that the provider
/// left out, and the provider refuses them when they are sent back.
pub(super) fn without_nulls(object: &Value) -> Value {
    let mut copy = object.clone();
    if let Value::Object(fields) = &mut copy {
        fields.retain(|_, value| !value.is_null());
    }
    copy
}

/// Parses `text`, reading half of a surrogate pair as U+FFFD. Servers send one when they split a
/// string in the middle of a character.
pub(crate) fn parse(text: &str) -> serde_json::Result<Value> {
    // An escaped backslash, a whole pair, or (in the group) half of one.
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})")
            .expect("the pattern is valid")
    });
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(value);
    }
    let mended = ESCAPE.replace_all(text, |escape: &Captures| match escape.get(1) {
        Some(_) => "\u{fffd}".to_owned(),
        None => escape[0].to_owned(),
    });
    serde_json::from_str(&mended)
}

/// At most `most` characters from the start of `text`, on one line, for an error message.
pub(super) fn one_line(text: &str, most: usize) -> String {
    let text = text.trim();
    let start = match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    start.split_whitespace().collect::<Vec<_>>().join(" ")
}
