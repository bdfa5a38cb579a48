//! What a terminal would be left showing of a command's output: the last frame of each progress
//! bar, and no colour codes.

use std::collections::VecDeque;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

const ESCAPE: char = '\u{1b}';
const BACKSPACE: u8 = 0x08;
const FORM_FEED: u8 = 0x0c;
/// The cursor can move up only as far as a screen is high. No real screen has more rows than this.
const MOST_ROWS: usize = 200;
/// A jump to the right stops here, as it would at the edge of a wide screen.
const MOST_COLUMNS: usize = 500;

/// `output` after its carriage returns, cursor movements and erasures have had their effect.
pub fn as_displayed(output: String) -> String {
    if !output.contains(['\r', ESCAPE, char::from(BACKSPACE)]) {
        return output;
    }
    let mut screen = Screen::default();
    for line in output.split_inclusive('\n') {
        // Each line has a parser of its own, so that a stray escape cannot hide all that follows.
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        let body = line.strip_suffix('\n');
        for byte in body.unwrap_or(line).bytes() {
            parser.advance(&mut screen, byte);
        }
        if body.is_some() {
            screen.next_line();
        }
    }
    screen.into_text()
}

struct Screen {
    /// The lines that have left the top of the screen, and can no longer change.
    scrollback: String,
    /// There is always at least one, and the cursor is on one of them.
    rows: VecDeque<Vec<char>>,
    row: usize,
    column: usize,
    /// The row and column that the cursor was asked to remember.
    saved: Option<(usize, usize)>,
}

impl Default for Screen {
    fn default() -> Self {
        Self {
            scrollback: String::new(),
            rows: VecDeque::from([Vec::new()]),
            row: 0,
            column: 0,
            saved: None,
        }
    }
}

impl Screen {
    fn next_line(&mut self) {
        self.column = 0;
        self.row += 1;
        if self.row == self.rows.len() {
            self.rows.push_back(Vec::new());
        }
        if self.rows.len() > MOST_ROWS
            && let Some(oldest) = self.rows.pop_front()
        {
            self.scrollback.extend(oldest);
            self.scrollback.push('\n');
            self.row -= 1;
            if let Some((row, _)) = &mut self.saved {
                *row = row.saturating_sub(1);
            }
        }
    }

    fn save_cursor(&mut self) {
        self.saved = Some((self.row, self.column));
    }

    /// It is restored only within its line. A full-screen program saves it when it starts, and to
    /// go back there would write over all that it printed.
    fn restore_cursor(&mut self) {
        if let Some((row, column)) = self.saved
            && row == self.row
        {
            self.column = column;
        }
    }

    fn move_down(&mut self, rows: usize) {
        self.row = (self.row + rows).min(self.rows.len() - 1);
    }

    fn erase_in_line(&mut self, part: usize) {
        let line = &mut self.rows[self.row];
        match part {
            0 => line.truncate(self.column),
            1 => {
                let end = line.len().min(self.column + 1);
                line[..end].fill(' ');
            }
            _ => line.clear(),
        }
    }

    fn into_text(self) -> String {
        let rows: Vec<String> = self.rows.into_iter().map(String::from_iter).collect();
        self.scrollback + &rows.join("\n")
    }
}

impl Perform for Screen {
    fn print(&mut self, character: char) {
        let line = &mut self.rows[self.row];
        if line.len() <= self.column {
            line.resize(self.column + 1, ' ');
        }
        line[self.column] = character;
        self.column += 1;
    }

    fn execute(&mut self, control: u8) {
        match control {
            b'\r' => self.column = 0,
            BACKSPACE => self.column = self.column.saturating_sub(1),
            // These are part of the text, as in a Makefile.
            b'\0' | b'\t' | FORM_FEED => self.print(char::from(control)),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, action: u8) {
        match action {
            b'7' => self.save_cursor(),
            b'8' => self.restore_cursor(),
            _ => {}
        }
    }

    /// Clearing the whole screen is left out on purpose. What a test run printed before it cleared
    /// the screen may be the very thing that matters.
    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let first = params.iter().flatten().next();
        let argument = usize::from(first.copied().unwrap_or(0));
        let steps = argument.max(1);
        match action {
            b'A' => self.row = self.row.saturating_sub(steps),
            b'B' => self.move_down(steps),
            b'C' => self.column = (self.column + steps).min(MOST_COLUMNS).max(self.column),
            b'D' => self.column = self.column.saturating_sub(steps),
            b'E' => {
                self.move_down(steps);
                self.column = 0;
            }
            b'F' => {
                self.row = self.row.saturating_sub(steps);
                self.column = 0;
            }
            b'G' => self.column = steps.min(MOST_COLUMNS) - 1,
            b's' => self.save_cursor(),
            b'u' => self.restore_cursor(),
            b'K' => self.erase_in_line(argument),
            b'J' if argument == 0 => {
                self.erase_in_line(0);
                self.rows.truncate(self.row + 1);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_last_frame_is_what_stays() {
        for (printed, shown) in [
            ("10%\r50%\r100%\ndone\n", "100%\ndone\n"),
            ("a long frame\r\x1b[Kend", "end"),
            ("a long frame\rend", "endong frame"),
            ("\x1b[31mréd\x1b[0m\tx\r\nnext\r\n", "réd\tx\nnext\n"),
            ("a 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n", "a 2\nb 2\n"),
            ("a\nb\nc\n\x1b[2F\x1b[Jd\n", "a\nd\n"),
            ("at \x1b710%\x1b899%", "at 99%"),
            ("at \x1b[s10%\x1b[u99%", "at 99%"),
            ("a\0b\r\n", "a\0b\n"),
            ("work |\x08/\x08-\x08.", "work ."),
            ("\x1b]8;;http://x\x07link\x1b]8;;\x07", "link"),
            ("\x1b]never ended\nstill here", "\nstill here"),
            ("failed\n\x1b[2J\x1b[Hagain", "failed\nagain"),
        ] {
            assert_eq!(as_displayed(printed.to_owned()), shown, "{printed:?}");
        }
    }

    #[test]
    fn lines_that_scroll_off_are_kept() {
        let lines: String = (0..3 * MOST_ROWS).map(|n| format!("{n}\n")).collect();
        assert_eq!(as_displayed(lines.replace('\n', "\r\n")), lines);
    }

    proptest! {
        #[test]
        fn no_escape_survives(output in "(\x1b\\[[0-9]{0,6}[A-Km]|[aé\r\n\x08\x1b]){0,40}") {
            prop_assert!(!as_displayed(output).contains([ESCAPE, '\r']));
        }
    }
}
