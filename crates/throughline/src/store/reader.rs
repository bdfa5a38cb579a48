//! Reads a transcript, recovering every intact record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use throughline_context::{Id, Record, Timestamp};

use crate::base::json;
use crate::store::facts::Fact;

pub const FORMAT: u64 = 1;
/// Above any record that can be written, given the limits on input, images and replies.
const MOST_LINE_BYTES: u64 = 512 << 20;
/// Logs run to many megabytes, so the default buffer would take many more reads.
const BUFFER_BYTES: usize = 64 << 10;

/// The first line of a transcript.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// The format's version. The key also tells our transcripts from other agents'.
    pub throughline: u64,
    #[serde(default)]
    pub id: String,
    #[serde(default)]
    pub cwd: PathBuf,
    #[serde(default)]
    pub started: Timestamp,
}

pub struct Reader<R = BufReader<File>> {
    source: R,
    /// `None` if the first line is damaged.
    pub header: Option<Header>,
    /// The byte offsets of the lines that were not records.
    pub damaged: Vec<u64>,
    /// Where the next line starts.
    pub offset: u64,
    /// How many times the ids skipped, with no damaged line to account for it.
    pub gaps: usize,
    /// The id of the line before, if it was a record.
    previous: Option<Id>,
    line: Vec<u8>,
    /// What a line has to hold to be parsed at all.
    required: &'static [u8],
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        Self::new(BufReader::with_capacity(BUFFER_BYTES, file))
            .with_context(|| format!("cannot read {}", path.display()))
    }
}

impl<R: BufRead + Seek> Reader<R> {
    pub fn new(source: R) -> Result<Self> {
        let mut reader = Self {
            source,
            header: None,
            damaged: Vec::new(),
            offset: 0,
            gaps: 0,
            previous: None,
            line: Vec::new(),
            required: b"",
        };
        reader.next_line()?;
        let first: serde_json::Value = reader.parse().unwrap_or_default();
        let format = first["throughline"].as_u64().unwrap_or(FORMAT);
        ensure!(
            format <= FORMAT,
            "it is in transcript format {format}, and this version reads up to format {FORMAT}: upgrade throughline"
        );
        reader.header = serde_json::from_value(first).ok();
        if reader.header.is_none() {
            reader.seek(0)?;
        }
        Ok(reader)
    }

    pub fn seek(&mut self, offset: u64) -> io::Result<()> {
        self.offset = self.source.seek(SeekFrom::Start(offset))?;
        Ok(())
    }

    /// Most of the time that reading takes goes on parsing, which this spares the other lines.
    pub fn pass_over_lines_without(&mut self, text: &'static [u8]) {
        self.required = text;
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

    fn check_sequence(&mut self, record: &Record) {
        let skips = self
            .previous
            .replace(record.id)
            .is_some_and(|previous| record.id.0.saturating_sub(previous.0) > 1);
        match Fact::in_event(&record.event) {
            Some(Fact::TornLineClosed(closed)) => self.damaged.retain(|&at| at != closed),
            Some(Fact::RecordsLeftOut) => {}
            _ => self.gaps += usize::from(skips),
        }
    }

    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.offset += self
            .source
            .by_ref()
            .take(MOST_LINE_BYTES)
            .read_until(b'\n', &mut self.line)? as u64;
        Ok(!self.line.is_empty())
    }

    fn parse<T: serde::de::DeserializeOwned>(&self) -> Option<T> {
        json::parse(String::from_utf8_lossy(&self.line).trim_start_matches('\u{feff}')).ok()
    }
}

impl<R: BufRead + Seek> Iterator for Reader<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let start = self.offset;
            match self.next_line() {
                Err(error) => return Some(Err(error)),
                Ok(false) => return None,
                Ok(true) if self.line.trim_ascii().is_empty() => {}
                Ok(true) if memchr::memmem::find(&self.line, self.required).is_none() => {}
                Ok(true) => match self.parse::<Record>() {
                    None => {
                        self.damaged.push(start);
                        self.previous = None;
                    }
                    Some(record) => {
                        self.check_sequence(&record);
                        return Some(Ok(record));
                    }
                },
            }
        }
    }
}

#[cfg(test)]
mod tests;
