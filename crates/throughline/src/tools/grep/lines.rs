//! What one file's matches look like in the result.

use std::io;
use std::ops::Range;
use std::path::Path;

use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};

use super::{OutputMode, Query};
use crate::base::dirs::Dirs;

/// A longer line is shown only around its match.
const LINE_BYTES: usize = 400;

pub struct FileMatches<'a> {
    query: &'a Query,
    /// Each is an entry without the file's name, which most files never need worked out.
    lines: Vec<String>,
    pub count: u64,
    pub is_binary: bool,
}

impl<'a> FileMatches<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self {
            query,
            lines: Vec::new(),
            count: 0,
            is_binary: false,
        }
    }

    pub fn into_entries(self, path: &Path, dirs: &Dirs) -> Vec<String> {
        let name = dirs.name(path);
        match self.query.mode {
            OutputMode::FilesWithMatches => vec![name],
            OutputMode::Count => vec![format!("{name}:{}", self.count)],
            OutputMode::Content => self
                .lines
                .iter()
                .map(|line| format!("{name}{line}"))
                .collect(),
        }
    }

    fn add_line(&mut self, separator: char, number: Option<u64>, bytes: &[u8]) {
        let line = String::from_utf8_lossy(bytes);
        let line = line.trim_end_matches(['\r', '\n']);
        let label = match number {
            Some(number) => format!("{separator}{number}{separator}"),
            None => separator.to_string(),
        };
        for Range { start, end } in self.parts_to_show(line) {
            let end = end.min(line.ceil_char_boundary(start + LINE_BYTES));
            let mut entry = format!("{label}{}", line[start..end].replace('\0', "\u{fffd}"));
            if line.len() > LINE_BYTES {
                entry += &format!(" (bytes {start}-{end} of {})", line.len());
            }
            self.lines.push(entry);
        }
    }

    fn parts_to_show(&self, line: &str) -> Vec<Range<usize>> {
        let mut places = self.query.locator.find_iter(line);
        if self.query.only_matching {
            let places = places.take(self.query.needed + 1);
            return places.map(|place| place.range()).collect();
        }
        let mut start = 0;
        if line.len() > LINE_BYTES
            && let Some(place) = places.next()
        {
            start = line.floor_char_boundary(place.start().saturating_sub(LINE_BYTES / 2));
        }
        let around_the_match = start..line.len();
        vec![around_the_match]
    }

    fn wants_more(&self) -> bool {
        self.lines.len() <= self.query.needed
    }
}

impl Sink for FileMatches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.count += 1;
        match self.query.mode {
            OutputMode::FilesWithMatches => Ok(false),
            OutputMode::Count => Ok(true),
            OutputMode::Content => {
                for (index, line) in (0..).zip(found.lines()) {
                    if !self.wants_more() {
                        break;
                    }
                    self.add_line(':', found.line_number().map(|first| first + index), line);
                }
                Ok(self.wants_more())
            }
        }
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        self.add_line('-', near.line_number(), near.bytes());
        // Leading context comes before its match, which still has to be counted.
        Ok(self.wants_more() || self.count == 0)
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(self.count == 0)
    }
}
