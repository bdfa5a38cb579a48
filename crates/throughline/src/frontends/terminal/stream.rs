//! A reply as it arrives. What cannot change any more goes into the scrollback, and the rest stays
//! live.

use pulldown_cmark::{Event, Tag};

use super::line::StyledLine;
use super::markdown::{parser, render};

/// Rows of a long block that stay live, since a closing `**` or backtick may yet restyle them.
const LIVE_ROWS: usize = 8;

#[derive(Default)]
pub struct StreamedReply {
    /// The Markdown of the blocks that are not finished.
    source: String,
    /// The part of those blocks that is in the scrollback already, if any is.
    printed: Option<PrintedRows>,
    /// Whether a block came before them, from which a blank line sets them apart.
    follows_a_block: bool,
}

/// The rest of a block is laid out at the width of its start, even if the terminal is resized.
#[derive(Clone, Copy)]
struct PrintedRows {
    count: usize,
    width: usize,
}

pub struct ReplyRows {
    /// The rows that have become final since the last look.
    pub finished: Vec<StyledLine>,
    pub live: Vec<StyledLine>,
}

impl StreamedReply {
    pub fn push(&mut self, text: &str) {
        self.source += text;
    }

    pub fn advance(&mut self, width: usize) -> ReplyRows {
        // Half a line may look like the start of a block and turn out to be part of the one before.
        let whole_lines = &self.source[..line_start(&self.source, self.source.len())];
        let last_block = LastBlock::of(whole_lines);
        let mut finished = self.finish_up_to(last_block.start, width);

        let mut printed = self.printed.unwrap_or(PrintedRows { count: 0, width });
        let mut live = self.unprinted_rows(&self.source, printed);
        // A table's columns depend on all of its rows, and a paragraph's first line may turn out to
        // be a table's.
        let may_be_table = last_block.has_table || self.source.trim_start().starts_with('|');
        if !may_be_table && live.len() > LIVE_ROWS {
            let settled = live.len() - LIVE_ROWS;
            finished.extend(live.drain(..settled));
            printed.count += settled;
            self.printed = Some(printed);
        }
        ReplyRows { finished, live }
    }

    /// Ends the reply, and returns the rest of its rows.
    pub fn finish(&mut self, width: usize) -> Vec<StyledLine> {
        let rest = self.finish_up_to(self.source.len(), width);
        *self = Self::default();
        rest
    }

    /// Removes the source before `end`, and returns its rows that have not been printed.
    fn finish_up_to(&mut self, end: usize, width: usize) -> Vec<StyledLine> {
        let source: String = self.source.drain(..end).collect();
        if source.trim().is_empty() {
            return Vec::new();
        }
        let printed = self.printed.unwrap_or(PrintedRows { count: 0, width });
        let rows = self.unprinted_rows(&source, printed);
        if printed.count > 0 || !rows.is_empty() {
            self.follows_a_block = true;
        }
        self.printed = None;
        rows
    }

    fn unprinted_rows(&self, source: &str, printed: PrintedRows) -> Vec<StyledLine> {
        let mut rows = render(source, printed.width);
        if self.follows_a_block && !rows.is_empty() {
            rows.insert(0, StyledLine::default());
        }
        rows.into_iter().skip(printed.count).collect()
    }
}

/// The last of a text's outermost blocks, which is the only one that more text can change.
struct LastBlock {
    /// The start of the line on which it begins.
    start: usize,
    has_table: bool,
}

impl LastBlock {
    fn of(source: &str) -> Self {
        let mut start = 0;
        let mut has_table = false;
        let mut depth = 0;
        for (event, range) in parser(source).into_offset_iter() {
            if depth == 0 {
                start = range.start;
                has_table = false;
            }
            match event {
                Event::Start(tag) => {
                    depth += 1;
                    has_table |= matches!(tag, Tag::Table(_));
                }
                Event::End(_) => depth -= 1,
                _ => {}
            }
        }
        Self {
            start: line_start(source, start),
            has_table,
        }
    }
}

/// The start of the line that `offset` is on.
fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |end| end + 1)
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
            let mut stream = StreamedReply::default();
            let mut rows = Vec::new();
            for piece in reply.chars().collect::<Vec<_>>().chunks(size) {
                stream.push(&piece.iter().collect::<String>());
                rows.extend(stream.advance(30).finished);
            }
            assert!(rows.len() > 30, "most of it is shown before it ends");
            rows.extend(stream.finish(30));
            assert_eq!(rows, render(&reply, 30), "in pieces of {size}");
        }
    }
}
