//! One pass over a file that keeps only the lines asked for, so that memory does not grow with
//! the file.

use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;

use anyhow::{Context, Result};

use crate::base::Digest;
use crate::tools::files::{MOST_LINE_CHARS, check_size};

const BUFFER_BYTES: usize = 64 << 10;
/// Enough of a line to tell whether it is too long, even after a byte order mark and with four
/// bytes to each character.
const MOST_LINE_BYTES: usize = (MOST_LINE_CHARS + 2) * 4;

pub struct Scan {
    pub digest: String,
    pub total_lines: u64,
    /// The start of each line asked for, without its ending.
    pub lines: Vec<String>,
}

impl Scan {
    /// Keeps the `wanted` lines, counting from 1, until they add up to `most_bytes`.
    pub fn of(
        source: impl Read,
        name: &str,
        wanted: RangeInclusive<u64>,
        most_bytes: usize,
    ) -> Result<Self> {
        let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
        let mut digest = Digest::default();
        let mut size = 0;
        let mut ended_lines = 0;
        let mut is_line_open = false;
        let mut kept = Vec::new();
        let mut line_start = 0;
        loop {
            let chunk = source
                .fill_buf()
                .with_context(|| format!("cannot read {name}"))?;
            if chunk.is_empty() {
                break;
            }
            size += chunk.len() as u64;
            check_size(size, name)?;
            digest.update(chunk);
            is_line_open = !chunk.ends_with(b"\n");

            let first_number = ended_lines + 1;
            ended_lines += memchr::memchr_iter(b'\n', chunk).count() as u64;
            let overlaps = first_number <= *wanted.end() && ended_lines + 1 >= *wanted.start();
            if overlaps && line_start < most_bytes {
                let pieces = chunk.split_inclusive(|&byte| byte == b'\n');
                for (number, piece) in (first_number..).zip(pieces) {
                    if !wanted.contains(&number) || line_start >= most_bytes {
                        continue;
                    }
                    let body = piece.strip_suffix(b"\n").unwrap_or(piece);
                    let room = MOST_LINE_BYTES - (kept.len() - line_start);
                    kept.extend(&body[..body.len().min(room)]);
                    if body.len() < piece.len() {
                        kept.push(b'\n');
                        line_start = kept.len();
                    }
                }
            }
            let length = chunk.len();
            source.consume(length);
        }

        let kept = String::from_utf8_lossy(&kept);
        let mut lines: Vec<String> = kept.lines().map(str::to_owned).collect();
        if *wanted.start() == 1
            && let Some(first) = lines.first_mut()
        {
            *first = first.trim_start_matches('\u{feff}').to_owned();
        }
        Ok(Self {
            digest: digest.finish(),
            total_lines: ended_lines + u64::from(is_line_open),
            lines,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// The two halves arrive as separate chunks, which may divide a character or a CRLF.
        #[test]
        fn it_agrees_with_reading_the_whole_file(
            text in "[aé\r\n]{0,40}",
            split in 0..80_usize,
            first in 1..8_u64,
            count in 1..8_u64,
        ) {
            let (start, end) = text.as_bytes().split_at(split.min(text.len()));
            let scan = Scan::of(start.chain(end), "f", first..=first + count - 1, 1000).unwrap();
            let wanted = text.lines().skip(first as usize - 1).take(count as usize);
            prop_assert_eq!(scan.lines, wanted.collect::<Vec<_>>());
            prop_assert_eq!(scan.total_lines, text.lines().count() as u64);
            prop_assert_eq!(scan.digest, crate::base::digest(text.as_bytes()));
        }
    }
}
