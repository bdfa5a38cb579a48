//! Calls, results, images and markers, as far as every format treats them alike.

use serde_json::{Value, json};

use super::{BodyOptions, json};
use crate::nesting::is_storable;
use crate::{Caching, Call, Image, Outcome, Request};

/// A call's input as it is sent back. Providers take only an object.
pub(super) fn input_object(call: &Call) -> Value {
    if call.input.is_object() {
        call.input.clone()
    } else {
        json!({})
    }
}

/// Providers refuse a blank result.
pub(super) fn result_text(outcome: &Outcome) -> &str {
    if outcome.text.trim().is_empty() {
        "(no output)"
    } else {
        &outcome.text
    }
}

/// Anthropic's marker after the first `entries` entries, if the request has one there.
pub(super) fn cache_marker(
    request: &Request<'_>,
    options: &BodyOptions,
    entries: usize,
) -> Option<Value> {
    let markers = request.markers();
    let marker = markers.iter().find(|marker| marker.after == entries)?;
    if request.model.caching != Caching::Markers || options.is_refused("cache_control") {
        return None;
    }
    let mut control = json!({"type": "ephemeral"});
    if marker.long {
        options.set_unless_refused(&mut control, "ttl", "1h".into());
    }
    Some(control)
}

pub(super) fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.data)
}

/// A call's arguments as JSON text, though some servers send an object.
pub(super) fn argument_text(arguments: &Value) -> String {
    match arguments {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        whole => whole.to_string(),
    }
}

/// A call's input. Text that is not JSON is kept as a string, for the tool to refuse.
pub(super) fn parse_input(arguments: &str) -> Value {
    let arguments = arguments.trim();
    if arguments.is_empty() {
        return json!({});
    }
    match json::parse(arguments) {
        Ok(input) if is_storable(&input) => input,
        _ => arguments.into(),
    }
}
