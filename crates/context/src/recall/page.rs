//! Cuts an original to one unbroken range, so that it does not become an excerpt again.

use super::RecallError;
use crate::{Context, Pager};

/// Text is weighed in pieces this long, so that a page can end inside a very long line.
const PIECE_CHARS: usize = 40;

/// The part of a text that was asked for. Lines and columns count from 1.
#[derive(Debug)]
pub(super) struct Page {
    pub(super) first_line: usize,
    pub(super) first_column: usize,
    pub(super) most_lines: usize,
}

impl Page {
    pub(super) fn is_first(&self) -> bool {
        self.first_line == 1 && self.first_column == 1
    }

    pub(super) fn of(&self, text: &str, context: &Context) -> Result<String, RecallError> {
        let total = text.lines().count();
        if self.first_line > total.max(1) {
            return Err(RecallError::PastTheEnd(total));
        }
        let mut pager = Pager::for_result(context);
        let lines = (1..).zip(text.lines()).skip(self.first_line - 1);
        for (number, line) in lines.take(self.most_lines) {
            let mut column = if number == self.first_line {
                self.first_column
            } else {
                1
            };
            let mut rest = line.chars().skip(column - 1).chain(['\n']).peekable();
            while rest.peek().is_some() {
                let piece: String = rest.by_ref().take(PIECE_CHARS).collect();
                if !pager.push(&piece) {
                    let page = pager.into_text();
                    return Ok(format!(
                        "{page}\n(Continue with offset={number} column={column}; \
                         there are {total} lines.)"
                    ));
                }
                column = column.saturating_add(PIECE_CHARS);
            }
        }
        Ok(pager.into_text())
    }
}
