//! From the bytes of a response to a reply.

use serde_json::Value;
use throughline_context::{Part, Stop, Tokens, Usage};

use super::errors::Failure;
use crate::base::json;

const MOST_EVENT_BYTES: usize = 16 << 20;
const MOST_REPLY_BYTES: usize = 256 << 20;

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
}

impl Decoder {
    pub fn new(assembler: Box<dyn Assembler>) -> Self {
        Self { assembler, line: Vec::new(), data: String::new(), stray: String::new(), received: 0 }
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
        let error = json::parse::<Value>(&self.stray).ok().filter(|body| !body["error"].is_null());
        let ended_early = || Failure::transient("the stream ended before the reply did");
        self.assembler.finish().ok_or_else(|| error.as_ref().map_or_else(ended_early, Failure::in_stream))
    }

    fn end_line(&mut self, observer: Observer) -> Result<(), Failure> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end();
        match line.split_once(':') {
            Some(("data", data)) => self.data.extend([data, "\n"]),
            Some(("error", error)) => return Err(Failure::in_stream(&json::parse(error).unwrap_or(error.into()))),
            Some(("" | "event" | "id" | "retry", _)) => {}
            _ if !line.is_empty() => self.stray.push_str(line),
            _ => match std::mem::take(&mut self.data).trim() {
                "" => {}
                "[DONE]" => self.assembler.event(Value::Null, observer)?,
                data => {
                    let unreadable =
                        |error| Failure::transient(format!("the provider sent an unreadable event: {error}"));
                    self.assembler.event(json::parse(data).map_err(unreadable)?, observer)?;
                }
            },
        }
        Ok(())
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> Option<Tokens> {
    value.as_u64().map(Tokens)
}

/// A call's arguments. Text that is not JSON is kept as a string, for the tool to refuse.
pub fn arguments(raw: &str) -> Value {
    // The log nests an input a few levels deeper, and has to stay within the parser's limit of 128.
    const MOST_DEPTH: usize = 100;
    fn depth(value: &Value) -> usize {
        let members = value.as_object().into_iter().flat_map(|fields| fields.values());
        1 + members.chain(value.as_array().into_iter().flatten()).map(depth).max().unwrap_or(0)
    }
    match raw.trim() {
        "" => Value::Object(Default::default()),
        raw => json::parse(raw).ok().filter(|value| depth(value) <= MOST_DEPTH).unwrap_or_else(|| raw.into()),
    }
}

/// Appends to a string field of an object.
pub fn append(object: &mut serde_json::Map<String, Value>, key: &str, more: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(more),
        _ => drop(object.insert(key.to_owned(), more.into())),
    }
}
