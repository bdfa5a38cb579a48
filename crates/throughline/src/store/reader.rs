//! Reads a transcript, recovering every intact record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use throughline_context::{Header, Record, RecordParser};

/// Above any record that can be written, given the limits on input, images and replies.
const MOST_LINE_BYTES: u64 = 512 << 20;
/// Logs run to many megabytes, so the default buffer would take many more reads.
const BUFFER_BYTES: usize = 64 << 10;

pub struct Reader<R = BufReader<File>> {
    source: R,
    /// `None` if the first line is damaged.
    pub header: Option<Header>,
    /// Where the next line starts.
    pub offset: u64,
    parser: RecordParser,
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
            offset: 0,
            parser: RecordParser::default(),
            line: Vec::new(),
            required: b"",
        };
        reader.next_line()?;
        reader.header = Header::parse(&reader.line)?;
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
        self.parser.damage()
    }

    /// What knows of the lines that were not records.
    pub fn parser(&self) -> &RecordParser {
        &self.parser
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
}

impl<R: BufRead + Seek> Iterator for Reader<R> {
    type Item = io::Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let start = self.offset;
            match self.next_line() {
                Err(error) => return Some(Err(error)),
                Ok(false) => return None,
                Ok(true) if memchr::memmem::find(&self.line, self.required).is_none() => {}
                Ok(true) => {
                    if let Some(record) = self.parser.line(start, &self.line) {
                        return Some(Ok(record));
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
