//! Draws inline: finished lines go into the terminal's own scrollback, and a few live rows below them are redrawn.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveTo, MoveToColumn, MoveUp, Show};
use crossterm::queue;
use crossterm::terminal::{self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};

use super::line::Line;

/// The live rows.
#[derive(Clone, Default, PartialEq)]
pub struct Frame {
    pub rows: Vec<Line>,
    /// Its row and column.
    pub cursor: (usize, usize),
}

impl Frame {
    pub fn below(mut self, mut above: Vec<Line>) -> Self {
        self.cursor.0 += above.len();
        above.append(&mut self.rows);
        Self {
            rows: above,
            ..self
        }
    }

    /// At most `height` rows: the last ones, unless that would hide the cursor.
    pub fn cropped(mut self, height: usize) -> Self {
        let hidden = self.rows.len().saturating_sub(height).min(self.cursor.0);
        self.rows.drain(..hidden);
        self.rows.truncate(height.max(1));
        self.cursor.0 -= hidden;
        self
    }
}

/// The columns, and the rows that may be live.
pub fn size() -> (usize, usize) {
    let (columns, rows) = terminal::window_size().map_or((0, 0), |size| (size.columns, size.rows));
    // A pseudo-terminal that no one has sized reports zeros.
    if columns == 0 || rows == 0 {
        (80, 23)
    } else {
        (columns.into(), usize::from(rows - 1).max(1))
    }
}

#[derive(Default)]
pub struct Screen {
    shown: Frame,
}

impl Screen {
    pub fn draw(&mut self, finished: &[Line], frame: Frame) -> io::Result<()> {
        let (width, height) = size();
        let mut frame = frame.cropped(height);
        // A row that the terminal wrapped would throw out the count of rows to erase.
        frame.rows.iter_mut().for_each(|row| *row = row.clip(width));
        frame.cursor.1 = frame.cursor.1.min(width - 1);
        if finished.is_empty() && frame == self.shown {
            return Ok(());
        }
        let mut out = Vec::new();
        queue!(out, BeginSynchronizedUpdate, Hide)?;
        self.erase(&mut out, width)?;
        finished
            .iter()
            .try_for_each(|line| write!(out, "{line}\r\n"))?;
        write!(
            out,
            "{}",
            frame
                .rows
                .iter()
                .map(Line::to_string)
                .collect::<Vec<_>>()
                .join("\r\n")
        )?;
        move_up(
            &mut out,
            frame.rows.len().saturating_sub(frame.cursor.0 + 1),
        )?;
        queue!(
            out,
            MoveToColumn(frame.cursor.1 as u16),
            Show,
            EndSynchronizedUpdate
        )?;
        self.shown = frame;
        io::stdout().write_all(&out)?;
        io::stdout().flush()
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.shown = Frame::default();
        crossterm::execute!(io::stdout(), Clear(ClearType::All), MoveTo(0, 0))
    }

    fn erase(&self, out: &mut Vec<u8>, width: usize) -> io::Result<()> {
        // If the window has narrowed, the terminal has wrapped what was drawn.
        let (row, column) = self.shown.cursor;
        let above: usize = self.shown.rows[..row]
            .iter()
            .map(|row| row.width().div_ceil(width).max(1))
            .sum();
        move_up(out, above + column / width)?;
        // Clearing from the top left corner would make some terminals copy the screen into their scrollback.
        queue!(
            out,
            MoveToColumn(1),
            Clear(ClearType::FromCursorDown),
            MoveToColumn(0),
            Clear(ClearType::CurrentLine)
        )
    }
}

fn move_up(out: &mut Vec<u8>, rows: usize) -> io::Result<()> {
    if rows == 0 {
        Ok(())
    } else {
        queue!(out, MoveUp(rows as u16))
    }
}
