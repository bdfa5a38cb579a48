//! Splits bytes into server-sent events.
//!
//! The crates for this put no bound on an event, and discard the `error:` lines that older
//! llama.cpp servers send.

use super::{Refusal, RefusalKind, json};

/// Both are far beyond any real reply. They keep a broken server from filling the memory.
const MOST_EVENT_BYTES: usize = 16 << 20;
const MOST_STREAM_BYTES: usize = 256 << 20;
/// Enough of a page that is not a stream to recognise it by.
const STRAY_SHOWN: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Splitter {
    /// The line being read.
    line: Vec<u8>,
    /// The data of the event being read.
    data: String,
    /// Lines that are no part of an event: a server may answer 200 with a page or a JSON error.
    stray: String,
    received: usize,
    has_seen_event: bool,
}

impl Splitter {
    /// Takes in bytes up to and including the end of a line, and returns the data of the event
    /// that they complete.
    pub(super) fn push(&mut self, piece: &[u8]) -> Result<Option<String>, Refusal> {
        self.received += piece.len();
        self.line.extend(piece);
        let held = self.line.len() + self.data.len() + self.stray.len();
        if held > MOST_EVENT_BYTES || self.received > MOST_STREAM_BYTES {
            return Err(Refusal::fatal(
                "the provider's stream is over the limit of 16 MiB an event or 256 MiB a reply",
            ));
        }
        if piece.ends_with(b"\n") {
            self.end_line()
        } else {
            Ok(None)
        }
    }

    /// The data of a last event that no blank line followed.
    pub(super) fn flush(&mut self) -> Result<Option<String>, Refusal> {
        match self.end_line()? {
            Some(data) => Ok(Some(data)),
            None => Ok(self.end_event()),
        }
    }

    /// Why there was no reply, if the lines that were not events tell.
    pub(super) fn stray_error(&self) -> Option<Refusal> {
        if let Ok(body) = json::parse(&self.stray)
            && !body["error"].is_null()
        {
            return Some(Refusal::in_stream(&body));
        }
        if self.has_seen_event || self.stray.is_empty() {
            return None;
        }
        let start = json::one_line(&self.stray, STRAY_SHOWN);
        let message = format!("the answer is not an event stream (check the base URL): {start}");
        Some(Refusal::new(RefusalKind::Unreachable, message))
    }

    fn end_line(&mut self) -> Result<Option<String>, Refusal> {
        let bytes = std::mem::take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches('\u{feff}').trim_end();
        if line.is_empty() {
            return Ok(self.end_event());
        }
        match line.split_once(':') {
            Some(("data", data)) => self.data.extend([data, "\n"]),
            Some(("error", error)) => {
                let error = json::parse(error).unwrap_or_else(|_| error.into());
                return Err(Refusal::in_stream(&error));
            }
            // A line that starts with a colon is a comment.
            Some(("" | "event" | "id" | "retry", _)) => {}
            _ => self.stray.push_str(line),
        }
        Ok(None)
    }

    fn end_event(&mut self) -> Option<String> {
        let data = std::mem::take(&mut self.data);
        if data.trim().is_empty() {
            return None;
        }
        self.has_seen_event = true;
        Some(data)
    }
}
