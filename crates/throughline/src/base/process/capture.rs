//! A command's output, in bounded memory.

use std::collections::VecDeque;

/// More than any build or test run that someone would search prints.
const HEAD_BYTES: usize = 8 << 20;
/// The end is kept as well, since that is where a command says how it went.
const TAIL_BYTES: usize = 1 << 20;
/// Enough to fill a few rows of any terminal.
const LAST_LINES_BYTES: usize = 4_000;

/// The start and end of a stream.
#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// How many bytes between the two were let go.
    pub dropped: u64,
}

impl Capture {
    pub fn push(&mut self, bytes: &[u8]) {
        let room = HEAD_BYTES - self.head.len();
        let (start, rest) = bytes.split_at(bytes.len().min(room));
        self.head.extend(start);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess as u64;
    }

    /// The end of [`text`](Self::text). It is quick however much there is.
    pub fn last_lines(&self) -> String {
        let all = self.head.iter().chain(&self.tail);
        let mut end: Vec<u8> = all.rev().take(LAST_LINES_BYTES).copied().collect();
        end.reverse();
        super::as_displayed(String::from_utf8_lossy(&end).into_owned())
    }

    /// What a terminal would be left showing.
    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.dropped > 0 {
            bytes.extend(format!("\n[{} bytes were not captured]\n", self.dropped).bytes());
        }
        bytes.extend(&self.tail);
        super::as_displayed(String::from_utf8_lossy(&bytes).into_owned())
    }
}
