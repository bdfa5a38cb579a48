//! Format 1 of a stored log: a header, then one record a line. The host reads and writes the file.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::json;
use crate::{Event, Id, Record, Timestamp};

const FORMAT: u64 = 1;
/// How every header starts.
const OPENING: &[u8] = br#"{"throughline":"#;
/// The keys of the facts that tell a reader that an irregularity is no news.
const TORN_LINE_CLOSED: &str = "torn-line-closed";
const RECORDS_LEFT_OUT: &str = "records-left-out";

/// The first line of a transcript.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// The format's version. The key also tells these transcripts from other programs'.
    pub throughline: u64,
    /// The conversation's name.
    #[serde(default)]
    pub id: String,
    /// The directory that it was started in.
    #[serde(default)]
    pub cwd: PathBuf,
    /// When it was started.
    #[serde(default)]
    pub started: Timestamp,
}

/// A transcript that a later version wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "it is in transcript format {0}, and this version reads up to format {FORMAT}: upgrade \
     throughline"
)]
pub struct NewerFormat(u64);

impl Header {
    /// The header of a new transcript.
    pub fn new(id: impl Into<String>, cwd: &std::path::Path, started: Timestamp) -> Self {
        Self {
            throughline: FORMAT,
            id: id.into(),
            // JSON has no place for a name that is not Unicode.
            cwd: PathBuf::from(cwd.to_string_lossy().into_owned()),
            started,
        }
    }

    /// Reads a transcript's first line. `None` if that is not a header.
    ///
    /// # Errors
    /// If it is the header of a format that this version cannot read.
    pub fn parse(line: &[u8]) -> Result<Option<Self>, NewerFormat> {
        let first: Value = parse(line).unwrap_or_default();
        let format = first["throughline"].as_u64().unwrap_or(FORMAT);
        if format > FORMAT {
            return Err(NewerFormat(format));
        }
        Ok(serde_json::from_value(first).ok())
    }

    /// Whether a file that holds only `bytes` is what a crash left of a header, and so may be
    /// begun again.
    pub fn is_unfinished(bytes: &[u8]) -> bool {
        let is_header = OPENING.starts_with(bytes) || bytes.starts_with(OPENING);
        is_header && !bytes.contains(&b'\n')
    }
}

/// Reads the lines that follow a [`Header`], recovering every intact record.
///
/// ```
/// use throughline_context::RecordParser;
///
/// let whole = br#"{"id":1,"at":0,"type":"user","text":"Hello"}"#;
/// let mut parser = RecordParser::default();
/// assert!(parser.line(0, whole).is_some());
/// assert!(parser.line(45, &whole[..20]).is_none());
/// assert_eq!(parser.damaged_lines(), [45]);
/// ```
#[derive(Clone, Debug, Default)]
pub struct RecordParser {
    damaged: Vec<u64>,
    /// How many times the ids skipped, with no damaged line to account for it.
    gaps: usize,
    /// The id of the line before, if it was a record.
    previous: Option<Id>,
}

impl RecordParser {
    /// The record on the line that starts at byte `offset`. `None` if it is blank or damaged.
    pub fn line(&mut self, offset: u64, line: &[u8]) -> Option<Record> {
        if line.trim_ascii().is_empty() {
            return None;
        }
        let Some(record) = parse::<Record>(line) else {
            self.damaged.push(offset);
            self.previous = None;
            return None;
        };
        self.check_sequence(&record);
        Some(record)
    }

    /// The offsets of the lines that were not records.
    pub fn damaged_lines(&self) -> &[u64] {
        &self.damaged
    }

    /// In words, what has been found missing so far.
    pub fn damage(&self) -> Option<String> {
        let mut problems = Vec::new();
        if let Some(first) = self.damaged.first() {
            let count = self.damaged.len();
            problems.push(format!(
                "skipped {count} damaged record(s), the first at byte {first}"
            ));
        }
        if self.gaps > 0 {
            problems.push(format!("records are missing in {} place(s)", self.gaps));
        }
        if problems.is_empty() {
            return None;
        }
        Some(format!(
            "{}; the rest was recovered",
            problems.join(", and ")
        ))
    }

    /// If the last line was damaged: the event to record, on a line of its own, so that the damage
    /// is not reported again. It is meant for a line that a crash left without its end.
    pub fn close_torn_line(&self) -> Option<Event> {
        if self.previous.is_some() {
            return None;
        }
        Some(Event::Fact {
            key: TORN_LINE_CLOSED.to_owned(),
            value: self.damaged.last()?.to_string(),
        })
    }

    /// The event to record after ids that were skipped on purpose, so that the gap is not taken
    /// for damage.
    pub fn excuse_gap() -> Event {
        Event::Fact {
            key: RECORDS_LEFT_OUT.to_owned(),
            value: String::new(),
        }
    }

    fn check_sequence(&mut self, record: &Record) {
        let previous = self.previous.replace(record.id);
        let skips = previous.is_some_and(|previous| record.id.0.saturating_sub(previous.0) > 1);
        match &record.event {
            Event::Fact { key, value } if key == TORN_LINE_CLOSED => {
                self.damaged.retain(|offset| offset.to_string() != *value);
            }
            Event::Fact { key, .. } if key == RECORDS_LEFT_OUT => {}
            _ => self.gaps += usize::from(skips),
        }
    }
}

fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    let text = String::from_utf8_lossy(line);
    let text = text.trim_start_matches('\u{feff}');
    if let Ok(parsed) = serde_json::from_str(text) {
        return Some(parsed);
    }
    // An editor may have left half of a surrogate pair, which this parser mends.
    serde_json::from_value(json::parse(text).ok()?).ok()
}
