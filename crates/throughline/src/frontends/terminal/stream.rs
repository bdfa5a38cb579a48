//! A reply as it arrives. What can no longer change goes into the scrollback, and the rest stays live.

use pulldown_cmark::{Event, Tag};

use super::line::Line;
use super::markdown::{parser, render};

/// Rows of a long block that stay live, since a closing `**` or backtick may yet restyle them.
const LIVE_ROWS: usize = 8;

#[derive(Default)]
pub struct Stream {
    /// The source of the blocks that are not finished.
    source: String,
    /// How many of their rows are in the scrollback already, and at what width.
    given: Option<(usize, usize)>,
    /// Whether a block came before them.
    follows: bool,
}

impl Stream {
    pub fn push(&mut self, text: &str) {
        self.source += text;
    }

    /// The rows that have become final, and those that are still live.
    pub fn advance(&mut self, width: usize) -> (Vec<Line>, Vec<Line>) {
        // Half a line may look like the start of a block and turn out to be part of the one before.
        let whole = self.source.rfind('\n').map_or(0, |end| end + 1);
        let (start, has_table) = last_block(&self.source[..whole]);
        let mut finished = self.take(start, width);
        let (given, width) = self.given.unwrap_or((0, width));
        let mut live = self.rows(&self.source, width);
        live.drain(..given.min(live.len()));
        // A table's columns depend on all of its rows, and a paragraph's first line may turn out to be a table's.
        let settled = if has_table {
            0
        } else {
            live.len().saturating_sub(LIVE_ROWS)
        };
        let settled = if settled > 0 && self.source.trim_start().starts_with('|') {
            0
        } else {
            settled
        };
        if settled > 0 {
            self.given = Some((given + settled, width));
            finished.extend(live.drain(..settled));
        }
        (finished, live)
    }

    /// The rest of the reply.
    pub fn finish(&mut self, width: usize) -> Vec<Line> {
        std::mem::take(self).take(usize::MAX, width)
    }

    fn take(&mut self, end: usize, width: usize) -> Vec<Line> {
        let source: String = self.source.drain(..end.min(self.source.len())).collect();
        if source.trim().is_empty() {
            return Vec::new();
        }
        let (given, width) = self.given.take().unwrap_or((0, width));
        let rows = self.rows(&source, width);
        self.follows |= !rows.is_empty();
        rows.into_iter().skip(given).collect()
    }

    fn rows(&self, source: &str, width: usize) -> Vec<Line> {
        let rows = render(source, width);
        (self.follows && !rows.is_empty())
            .then(Line::default)
            .into_iter()
            .chain(rows)
            .collect()
    }
}

/// Where the line on which the last block starts begins, and whether there is a table in that block.
fn last_block(source: &str) -> (usize, bool) {
    let (mut start, mut has_table, mut depth) = (0, false, 0);
    for (event, range) in parser(source).into_offset_iter() {
        if depth == 0 {
            (start, has_table) = (range.start, false);
        }
        has_table |= matches!(event, Event::Start(Tag::Table(_)));
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
    }
    (
        source[..start].rfind('\n').map_or(0, |end| end + 1),
        has_table,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_looks_the_same_however_it_is_split() {
        let reply = format!(
            "\n# Title\n\nSome **bold** 日本語 text.\n\n1. a\n\n2. b\n   - c\n\n```\n{}```\n| x | y |\n|---|---|\n{}\n---\n{}",
            "code\n\n".repeat(9),
            (1..12)
                .map(|n| format!("| {} | 2 |\n", "w".repeat(n)))
                .collect::<String>(),
            "many words ".repeat(40),
        );
        for size in [1, 2, 3, 7, 50, 1000] {
            let (mut stream, mut rows) = (Stream::default(), Vec::new());
            for piece in reply.chars().collect::<Vec<_>>().chunks(size) {
                stream.push(&piece.iter().collect::<String>());
                rows.extend(stream.advance(30).0);
            }
            assert!(rows.len() > 30, "most of it is shown before it ends");
            rows.extend(stream.finish(30));
            assert_eq!(rows, render(&reply, 30), "in pieces of {size}");
        }
    }
}
