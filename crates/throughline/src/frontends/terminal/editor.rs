//! Text being typed, with the keys that shells have taught everyone.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use super::line::{Line, columns, indent};
use super::screen::Frame;

const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
const ALT: KeyModifiers = KeyModifiers::ALT;

#[derive(Default)]
pub struct Editor {
    text: String,
    /// A byte offset.
    cursor: usize,
    /// What Ctrl+Y puts back.
    killed: String,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn take(&mut self) -> String {
        self.cursor = 0;
        std::mem::take(&mut self.text)
    }

    pub fn set(&mut self, text: &str) {
        self.take();
        self.insert(text);
    }

    /// Terminals paste a line's end as a carriage return.
    pub fn insert(&mut self, text: &str) {
        self.replace(
            self.cursor..self.cursor,
            &text.replace("\r\n", "\n").replace('\r', "\n"),
        );
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    pub fn kill_all(&mut self) {
        self.killed = self.take();
    }

    pub fn key(&mut self, key: KeyEvent) {
        use KeyCode::{Backspace, Char, Delete, End, Enter, Home, Left, Right};
        let (before, after) = self.text.split_at(self.cursor);
        let at = self.cursor;
        let left = at - before.graphemes(true).next_back().map_or(0, str::len);
        let right = at + after.graphemes(true).next().map_or(0, str::len);
        let line_start = before.rfind('\n').map_or(0, |end| end + 1);
        let line_end = at + after.find('\n').unwrap_or(after.len());
        let (in_word, in_gap) = (char::is_alphanumeric, |c: char| !c.is_alphanumeric());
        let word_start = before
            .trim_end_matches(in_gap)
            .trim_end_matches(in_word)
            .len();
        let word_end = self.text.len()
            - after
                .trim_start_matches(in_gap)
                .trim_start_matches(in_word)
                .len();
        let token_start = before
            .trim_end()
            .trim_end_matches(|c: char| !c.is_whitespace())
            .len();
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (Left, CONTROL | ALT) | (Char('b'), ALT) => self.cursor = word_start,
            (Right, CONTROL | ALT) | (Char('f'), ALT) => self.cursor = word_end,
            (Left, _) | (Char('b'), CONTROL) => self.cursor = left,
            (Right, _) | (Char('f'), CONTROL) => self.cursor = right,
            (Home, _) | (Char('a'), CONTROL) => self.cursor = line_start,
            (End, _) | (Char('e'), CONTROL) => self.cursor = line_end,
            (Backspace, CONTROL | ALT) => self.kill(word_start..at),
            (Char('w'), CONTROL) => self.kill(token_start..at),
            (Char('d'), ALT) => self.kill(at..word_end),
            (Char('u'), CONTROL) => self.kill(line_start.min(left)..at),
            (Char('k'), CONTROL) => self.kill(at..line_end.max(right)),
            (Char('y'), CONTROL) => self.insert(&self.killed.clone()),
            (Backspace, _) | (Char('h'), CONTROL) => self.replace(left..at, ""),
            (Delete, _) | (Char('d'), CONTROL) => self.replace(at..right, ""),
            (Enter, _) | (Char('j'), CONTROL) => self.insert("\n"),
            (Char(c), KeyModifiers::NONE) => self.insert(c.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].to_owned();
            self.replace(range, "");
        }
    }

    /// Moves by `step` rows of a terminal `width` wide. Returns whether there was such a row.
    pub fn move_rows(&mut self, step: isize, width: usize) -> bool {
        let (rows, (row, column)) = self.layout(width);
        let Some(target) = row.checked_add_signed(step).and_then(|row| rows.get(row)) else {
            return false;
        };
        let mut used = 0;
        let beyond = self.text[target.clone()]
            .grapheme_indices(true)
            .find(|(_, cell)| {
                used += columns(cell);
                used > column
            });
        // The end of a wrapped row is the start of the next.
        let wraps = rows
            .iter()
            .any(|next| next.start == target.end && next != target);
        let last = self.text[target.clone()]
            .graphemes(true)
            .next_back()
            .filter(|_| wraps)
            .map_or(0, str::len);
        self.cursor = beyond.map_or(target.end - last, |(at, _)| target.start + at);
        true
    }

    /// The text after a `mark` two columns wide, or `placeholder` if there is none.
    pub fn frame(&self, mark: Line, placeholder: Line, width: usize) -> Frame {
        let (rows, (row, column)) = self.layout(width);
        let rows = match self.text.is_empty() {
            true => vec![placeholder],
            false => rows
                .into_iter()
                .map(|range| self.text[range].into())
                .collect(),
        };
        Frame {
            rows: indent(mark, rows),
            cursor: (row, 2 + column),
        }
    }

    /// The bytes of each row, and the cursor's row and column.
    fn layout(&self, width: usize) -> (Vec<Range<usize>>, (usize, usize)) {
        // The mark takes two columns, and the cursor may need one more.
        let room = width.saturating_sub(3).max(2);
        let (mut rows, mut start, mut used, mut gap) = (Vec::new(), 0, 0, None);
        for (at, cell) in self.text.grapheme_indices(true) {
            if cell == "\n" {
                rows.push(start..at);
                (start, used, gap) = (at + 1, 0, None);
                continue;
            }
            let wide = if matches!(cell.as_bytes(), [b' '..=b'~']) {
                1
            } else {
                columns(cell)
            };
            if used + wide > room {
                let end = gap.take().filter(|_| wide == 1).unwrap_or(at);
                rows.push(start..end);
                (start, used) = (end, columns(&self.text[end..at]));
            }
            used += wide;
            gap = if cell == " " { Some(at + 1) } else { gap };
        }
        rows.push(start..self.text.len());
        let row = rows
            .iter()
            .rposition(|row| row.start <= self.cursor)
            .unwrap_or(0);
        let column = columns(&self.text[rows[row].start..self.cursor]);
        (rows, (row, column))
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::tests::plain;
    use super::*;

    fn press(editor: &mut Editor, code: KeyCode, modifiers: KeyModifiers) {
        editor.key(KeyEvent::new(code, modifiers));
    }

    #[test]
    fn keys_act_on_whole_characters_and_words() {
        let mut editor = Editor::default();
        editor.set("fix src/a.rs 👨‍👩‍👧");
        press(&mut editor, KeyCode::Backspace, KeyModifiers::NONE);
        press(&mut editor, KeyCode::Char('w'), CONTROL);
        assert_eq!(editor.text(), "fix ");
        press(&mut editor, KeyCode::Char('b'), ALT);
        press(&mut editor, KeyCode::Char('y'), CONTROL);
        assert_eq!(editor.text(), "src/a.rs fix ");
    }

    #[test]
    fn the_cursor_follows_wrapped_rows_and_wide_characters() {
        let mut editor = Editor::default();
        editor.set("one two three\r日本語");
        let frame = editor.frame("› ".into(), Line::default(), 12);
        assert_eq!(
            (plain(&frame.rows).join("|").as_str(), frame.cursor),
            ("› one two |  three|  日本語", (2, 8))
        );
        assert!(editor.move_rows(-1, 12) && editor.move_rows(-1, 12) && !editor.move_rows(-1, 12));
        assert_eq!(editor.before_cursor(), "one t");
    }
}
