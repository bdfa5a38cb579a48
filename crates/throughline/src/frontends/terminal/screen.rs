//! Draws inline: finished lines go into the terminal's own scrollback, and a few live rows below
//! them are redrawn.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveTo, MoveToColumn, MoveUp, Show};
use crossterm::queue;
use crossterm::terminal::{self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};

use super::line::StyledLine;
use super::tty;

/// Assumed of a pseudo-terminal that no one has sized, which reports zeros.
const DEFAULT_COLUMNS: usize = 80;
const DEFAULT_ROWS: usize = 24;

/// The live rows.
#[derive(Clone, Default, PartialEq)]
pub struct ScreenFrame {
    pub rows: Vec<StyledLine>,
    pub cursor: CursorPosition,
}

/// Counted from zero, from the top left corner of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CursorPosition {
    pub row: usize,
    pub column: usize,
}

impl ScreenFrame {
    /// This frame, moved down to make room for `above`.
    pub fn below(mut self, above: Vec<StyledLine>) -> Self {
        self.cursor.row += above.len();
        self.rows = [above, self.rows].concat();
        self
    }

    /// At most `height` rows: the last ones, unless that would hide the cursor.
    pub fn cropped(mut self, height: usize) -> Self {
        let hidden = self.rows.len().saturating_sub(height).min(self.cursor.row);
        self.rows.drain(..hidden);
        self.rows.truncate(height.max(1));
        self.cursor.row -= hidden;
        self
    }
}

/// The terminal's columns.
pub fn width() -> usize {
    match terminal::window_size() {
        Ok(size) if size.columns > 0 => size.columns.into(),
        _ => DEFAULT_COLUMNS,
    }
}

/// The rows that may be live. One is left over, so that a frame never scrolls out of reach.
pub fn height() -> usize {
    let rows = match terminal::window_size() {
        Ok(size) if size.rows > 0 => size.rows.into(),
        _ => DEFAULT_ROWS,
    };
    (rows - 1).max(1)
}

/// Writes escape sequences that draw nothing.
pub fn send(sequences: &str) -> io::Result<()> {
    io::stdout().write_all(sequences.as_bytes())?;
    io::stdout().flush()
}

#[derive(Default)]
pub struct Screen {
    shown: ScreenFrame,
    /// What is on the alternate screen, while that hides the usual one.
    cover: Option<ScreenFrame>,
}

impl Screen {
    /// Adds `finished` to the scrollback, and shows `frame` in place of the last one.
    pub fn draw(&mut self, finished: &[StyledLine], frame: ScreenFrame) -> io::Result<()> {
        if self.cover.take().is_some() {
            tty::leave_alternate_screen()?;
        }
        let width = width();
        let mut frame = frame.cropped(height());
        // A row that the terminal wrapped would throw out the count of rows to erase.
        for row in &mut frame.rows {
            *row = row.clip(width);
        }
        frame.cursor.column = frame.cursor.column.min(width - 1);
        if finished.is_empty() && frame == self.shown {
            return Ok(());
        }

        let mut out = Vec::new();
        queue!(out, BeginSynchronizedUpdate, Hide)?;
        self.erase(&mut out, width)?;
        for line in finished {
            write!(out, "{line}\r\n")?;
        }
        let live: Vec<String> = frame.rows.iter().map(StyledLine::to_string).collect();
        write!(out, "{}", live.join("\r\n"))?;
        let rows_below_cursor = frame.rows.len().saturating_sub(frame.cursor.row + 1);
        move_up(&mut out, rows_below_cursor)?;
        queue!(out, MoveToColumn(frame.cursor.column as u16))?;
        queue!(out, Show, EndSynchronizedUpdate)?;

        self.shown = frame;
        io::stdout().write_all(&out)?;
        io::stdout().flush()
    }

    /// Shows `frame` alone, until the next [`draw`](Self::draw).
    pub fn cover(&mut self, frame: ScreenFrame) -> io::Result<()> {
        match &self.cover {
            Some(shown) if *shown == frame => return Ok(()),
            Some(_) => {}
            None => tty::enter_alternate_screen()?,
        }
        let width = width();
        let mut out = Vec::new();
        queue!(
            out,
            BeginSynchronizedUpdate,
            Hide,
            MoveTo(0, 0),
            Clear(ClearType::FromCursorDown)
        )?;
        for (number, row) in (0..).zip(&frame.rows) {
            queue!(out, MoveTo(0, number))?;
            write!(out, "{}", row.clip(width))?;
        }
        let cursor = MoveTo(frame.cursor.column as u16, frame.cursor.row as u16);
        queue!(out, cursor, Show, EndSynchronizedUpdate)?;
        self.cover = Some(frame);
        io::stdout().write_all(&out)?;
        io::stdout().flush()
    }

    pub fn clear(&mut self) -> io::Result<()> {
        // Some terminals keep what is cleared in their scrollback, so the live rows go first.
        self.draw(&[], ScreenFrame::default())?;
        crossterm::execute!(io::stdout(), Clear(ClearType::All), MoveTo(0, 0))
    }

    fn erase(&self, out: &mut Vec<u8>, width: usize) -> io::Result<()> {
        // If the window has narrowed, the terminal has wrapped what was drawn.
        let cursor = self.shown.cursor;
        let mut rows_above_cursor = cursor.column / width;
        for row in &self.shown.rows[..cursor.row] {
            rows_above_cursor += row.width().div_ceil(width).max(1);
        }
        move_up(out, rows_above_cursor)?;
        // Clearing from the top left corner would make some terminals copy the screen into their
        // scrollback, so the first cell is cleared separately.
        queue!(out, MoveToColumn(1), Clear(ClearType::FromCursorDown))?;
        queue!(out, MoveToColumn(0), Clear(ClearType::CurrentLine))
    }
}

/// Terminals take a move of zero rows for a move of one.
fn move_up(out: &mut Vec<u8>, rows: usize) -> io::Result<()> {
    if rows > 0 {
        queue!(out, MoveUp(rows as u16))?;
    }
    Ok(())
}
