//! Request bodies, one file a format. Each is a JSON object, to which you can add fields such as `thinking`.

mod anthropic;
mod chat;
mod json;
mod refusal;
mod responses;

pub use refusal::{Refusal, RefusalKind};
use serde_json::{Value, json};

use crate::{Call, Image, Outcome};

fn input(call: &Call) -> Value {
    if call.input.is_object() {
        call.input.clone()
    } else {
        json!({})
    }
}

fn result_text(outcome: &Outcome) -> &str {
    if outcome.text.trim().is_empty() {
        "(no output)"
    } else {
        &outcome.text
    }
}

fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.data)
}

/// An object that takes ownership of its values, where `json!` would copy them.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Object(
        fields
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect(),
    )
}

/// Groups parts into messages, one for each run of the same role.
fn messages(parts: Vec<(&'static str, Value)>) -> Vec<(&'static str, Vec<Value>)> {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, part) in parts {
        match messages.last_mut() {
            Some((last, content)) if *last == role => content.push(part),
            _ => messages.push((role, vec![part])),
        }
    }
    messages
}
