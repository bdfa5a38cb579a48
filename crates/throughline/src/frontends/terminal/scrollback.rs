//! The lines that are finished, on their way into the terminal's scrollback.

use crossterm::style::Stylize;

use super::line::{MARGIN, StyledLine, indent};
use super::markdown;
use super::screen::width;
use crate::base::text::counted;

/// A longer message is a paste, of which the start is enough to know it by.
const ECHOED_ROWS: usize = 8;

/// What a group of lines is. Neighbouring steps, and the parts of one reply, have no blank line
/// between them.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Passage {
    #[default]
    Standalone,
    /// A call, a cut, a warning or an answered question.
    Step,
    Reply,
}

#[derive(Default)]
pub struct Scrollback {
    finished: Vec<StyledLine>,
    last_passage: Passage,
}

impl Scrollback {
    pub fn print(&mut self, rows: Vec<StyledLine>) {
        self.add(Passage::Standalone, rows);
    }

    pub fn paragraph(&mut self, text: StyledLine) {
        self.print(text.hang(MARGIN, width()));
    }

    pub fn hint(&mut self, text: &str) {
        self.paragraph(text.dim().into());
    }

    pub fn markdown(&mut self, text: &str) {
        self.print(indent(MARGIN, markdown::render(text, inner_width())));
    }

    /// Shows what the user sent.
    pub fn echo(&mut self, input: &str) {
        let mut rows = StyledLine::from(input.bold()).hang("› ".dark_cyan().bold(), width());
        // Counting one hidden row would take as much room as showing it.
        if rows.len() > ECHOED_ROWS + 1 {
            let more = counted(rows.len() - ECHOED_ROWS, "more line");
            rows.truncate(ECHOED_ROWS);
            rows.push(format!("  … {more}").dim().into());
        }
        self.print(rows);
    }

    pub fn step(&mut self, mark: impl Into<StyledLine>, text: impl Into<StyledLine>) {
        self.add(Passage::Step, text.into().hang(mark, width()));
    }

    pub fn warn(&mut self, text: &str) {
        self.step("! ".dark_yellow().bold(), text.dark_yellow());
    }

    pub fn error(&mut self, text: &str) {
        self.print(StyledLine::from(text.dark_red()).hang("✗ ".dark_red(), width()));
    }

    pub fn answered(&mut self, question: &str, answer: &str) {
        self.step("? ".dim(), StyledLine::from(question.dim()) + " " + answer);
    }

    /// The next reply is not a part of this one.
    pub fn end_reply(&mut self) {
        if self.last_passage == Passage::Reply {
            self.last_passage = Passage::Standalone;
        }
    }

    pub fn add(&mut self, passage: Passage, rows: Vec<StyledLine>) {
        if !rows.is_empty() {
            self.finished.extend(self.set_apart(passage, rows));
            self.last_passage = passage;
        }
    }

    /// `rows`, after a blank line unless they go on from the last finished lines.
    pub fn set_apart(&self, passage: Passage, mut rows: Vec<StyledLine>) -> Vec<StyledLine> {
        let goes_on = passage != Passage::Standalone && passage == self.last_passage;
        if !rows.is_empty() && !goes_on {
            rows.insert(0, StyledLine::default());
        }
        rows
    }

    pub fn take_finished(&mut self) -> Vec<StyledLine> {
        std::mem::take(&mut self.finished)
    }
}

/// The width that is left beside the margin.
pub fn inner_width() -> usize {
    width().saturating_sub(MARGIN.len())
}
