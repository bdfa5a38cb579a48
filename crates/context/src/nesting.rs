//! Keeps JSON from outside shallow enough that a record which holds it can be read again.

use serde_json::Value;

/// A record nests such a value a few levels deeper, and has to stay within the parser's limit of
/// 128.
const DEEPEST: usize = 100;

pub(crate) fn is_storable(value: &Value) -> bool {
    depth(value) <= DEEPEST
}

fn depth(value: &Value) -> usize {
    let deepest_member = match value {
        Value::Object(fields) => fields.values().map(depth).max(),
        Value::Array(items) => items.iter().map(depth).max(),
        _ => None,
    };
    1 + deepest_member.unwrap_or(0)
}
