//! From the bytes of a response to a reply.

use serde_json::Value;
use throughline_context::{Part, Stop, Tokens, Usage};

use super::{Failure, FailureKind};
use crate::base::json;
use crate::base::text::one_line;

const MOST_EVENT_BYTES: usize = 16 << 20;
const MOST_REPLY_BYTES: usize = 256 << 20;
const LAST_EVENTS: [&str; 3] = ["message_stop", "response.completed", "response.incomplete"];

/// What arrives while a reply is being written.
#[derive(Clone, Debug)]
pub enum Progress {
    Text(String),
    Thinking(String),
    /// The attempt failed: discard what it wrote.
    Retrying(String),
}

pub type Observer<'a> = &'a dyn Fn(Progress);

#[derive(Debug, PartialEq)]
pub struct Assembled {
    pub parts: Vec<Part>,
    pub stop: Stop,
    pub usage: Option<Usage>,
}

/// Builds a reply from one wire format's events.
pub trait Assembler {
    fn event(&mut self, event: Value, observer: Observer) -> Result<(), Failure>;
    /// `None` if the stream ended before the reply did.
    fn finish(self: Box<Self>) -> Option<Assembled>;
}

/// Splits server-sent events. Written here because the crates for it put no bound on an event, and discard the
/// `error:` lines that older llama.cpp servers send.
pub struct Decoder {
    assembler: Box<dyn Assembler>,
    line: Vec<u8>,
    data: String,
    /// Lines that are not events: a server may answer 200 with a plain JSON error.
    stray: String,
    received: usize,
    started: bool,
    /// Whether the format's last event has come.
    pub ended: bool,
}

impl Decoder {
    pub fn new(assembler: Box<dyn Assembler>) -> Self {
        let (line, data, stray) = Default::default();
        Self {
            assembler,
            line,
            data,
            stray,
            received: 0,
            started: false,
            ended: false,
        }
    }

    pub fn feed(&mut self, bytes: &[u8], observer: Observer) -> Result<(), Failure> {
        self.received += bytes.len();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if self.line.len() + self.data.len() + self.stray.len() > MOST_EVENT_BYTES
                || self.received > MOST_REPLY_BYTES
            {
                return Err(Failure::fatal(
                    "the provider's stream is over the limit of 16 MiB an event or 256 MiB a reply",
                ));
            }
            if piece.ends_with(b"\n") {
                self.end_line(observer)?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self, observer: Observer) -> Result<Assembled, Failure> {
        self.end_line(observer)?;
        self.end_line(observer)?;
        self.assembler
            .finish()
            .ok_or_else(|| match json::parse::<Value>(&self.stray) {
                Ok(body) if !body["error"].is_null() => Failure::in_stream(&body),
                _ if self.started || self.stray.is_empty() => {
                    Failure::transient("the stream ended before the reply did")
                }
                _ => Failure::new(
                    FailureKind::Unreachable,
                    format!(
                        "the answer is not an event stream (check the base URL): {}",
                        one_line(&self.stray, 200)
                    ),
                ),
            })
    }

    fn end_line(&mut self, observer: Observer) -> Result<(), Failure> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end();
        match line.split_once(':') {
            Some(("data", data)) => self.data.extend([data, "\n"]),
            Some(("error", error)) => {
                return Err(Failure::in_stream(
                    &json::parse(error).unwrap_or(error.into()),
                ));
            }
            Some(("" | "event" | "id" | "retry", _)) => {}
            _ if !line.is_empty() => self.stray.push_str(line),
            _ => match std::mem::take(&mut self.data).trim() {
                "" => {}
                "[DONE]" => self.event(Value::Null, observer)?,
                data => {
                    let unreadable = |error| {
                        Failure::transient(format!(
                            "the provider sent an unreadable event: {error}"
                        ))
                    };
                    self.event(json::parse(data).map_err(unreadable)?, observer)?;
                }
            },
        }
        Ok(())
    }

    fn event(&mut self, event: Value, observer: Observer) -> Result<(), Failure> {
        self.started = true;
        self.ended |= event.is_null() || LAST_EVENTS.contains(&text(&event["type"]));
        self.assembler.event(event, observer)
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> Option<Tokens> {
    value.as_u64().map(Tokens)
}

/// Arguments as JSON text, though some servers send an object.
pub fn argument_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        whole => whole.to_string(),
    }
}

/// A call's arguments. Text that is not JSON is kept as a string, for the tool to refuse.
pub fn arguments(raw: &str) -> Value {
    // The log nests an input a few levels deeper, and has to stay within the parser's limit of 128.
    const MOST_DEPTH: usize = 100;
    fn depth(value: &Value) -> usize {
        let members = value
            .as_object()
            .into_iter()
            .flat_map(|fields| fields.values());
        1 + members
            .chain(value.as_array().into_iter().flatten())
            .map(depth)
            .max()
            .unwrap_or(0)
    }
    match raw.trim() {
        "" => Value::Object(Default::default()),
        raw => json::parse(raw)
            .ok()
            .filter(|value| depth(value) <= MOST_DEPTH)
            .unwrap_or_else(|| raw.into()),
    }
}

/// Appends to a string field of an object.
pub fn append(object: &mut serde_json::Map<String, Value>, key: &str, more: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(object.insert(key.to_owned(), more.into())),
    }
}

#[cfg(test)]
mod tests;
