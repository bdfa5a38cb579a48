//! Text being typed, with the keys that shells have taught everyone.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use super::line::{StyledLine, columns, indent};
use super::screen::{CursorPosition, ScreenFrame};

const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
const ALT: KeyModifiers = KeyModifiers::ALT;
/// The width of the mark that stands before the text.
const MARK_COLUMNS: usize = 2;
/// Each step is a copy of the whole draft.
const MOST_UNDO_STEPS: usize = 200;

#[derive(Default)]
pub struct Editor {
    text: String,
    /// A byte offset.
    cursor: usize,
    /// What Ctrl+Y puts back.
    killed: String,
    /// The text and the cursor before each change, oldest first.
    earlier: Vec<(String, usize)>,
    /// Where the last letter was typed. One typed there next is undone together with it.
    end_of_typing: Option<usize>,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn after_cursor(&self) -> &str {
        &self.text[self.cursor..]
    }

    /// This cannot be undone.
    pub fn take(&mut self) -> String {
        self.earlier.clear();
        self.end_of_typing = None;
        self.cursor = 0;
        std::mem::take(&mut self.text)
    }

    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), &with_line_feeds(text));
    }

    pub fn insert(&mut self, text: &str) {
        self.replace(self.cursor..self.cursor, &with_line_feeds(text));
    }

    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        if self.text[range.clone()] != *text {
            if self.earlier.len() == MOST_UNDO_STEPS {
                self.earlier.remove(0);
            }
            self.earlier.push((self.text.clone(), self.cursor));
        }
        self.end_of_typing = None;
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    /// A word is undone whole, with the space before it.
    fn type_character(&mut self, character: char) {
        let goes_on = self.end_of_typing == Some(self.cursor) && !character.is_whitespace();
        self.insert(&character.to_string());
        if goes_on {
            self.earlier.pop();
        }
        self.end_of_typing = Some(self.cursor);
    }

    fn undo(&mut self) {
        if let Some((text, cursor)) = self.earlier.pop() {
            self.text = text;
            self.cursor = cursor;
            self.end_of_typing = None;
        }
    }

    pub fn kill_all(&mut self) {
        self.kill(0..self.text.len());
    }

    pub fn handle_key(&mut self, key: KeyEvent) {
        use KeyCode::{Backspace, Char, Delete, End, Enter, Home, Left, Right};
        let at = self.cursor;
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (Left, CONTROL | ALT) | (Char('b'), ALT) => self.cursor = self.word_start(),
            (Right, CONTROL | ALT) | (Char('f'), ALT) => self.cursor = self.word_end(),
            (Left, _) | (Char('b'), CONTROL) => self.cursor = self.one_left(),
            (Right, _) | (Char('f'), CONTROL) => self.cursor = self.one_right(),
            (Home, _) | (Char('a'), CONTROL) => self.cursor = self.line_start(),
            (End, _) | (Char('e'), CONTROL) => self.cursor = self.line_end(),
            (Backspace, CONTROL | ALT) => self.kill(self.word_start()..at),
            (Char('w'), CONTROL) => self.kill(self.shell_word_start()..at),
            (Char('d'), ALT) => self.kill(at..self.word_end()),
            // At the edge of a line, these two take the line break.
            (Char('u'), CONTROL) => self.kill(self.line_start().min(self.one_left())..at),
            (Char('k'), CONTROL) => self.kill(at..self.line_end().max(self.one_right())),
            (Char('y'), CONTROL) => self.insert(&self.killed.clone()),
            (Backspace, _) | (Char('h'), CONTROL) => self.replace(self.one_left()..at, ""),
            (Delete, _) | (Char('d'), CONTROL) => self.replace(at..self.one_right(), ""),
            (Enter, _) | (Char('j'), CONTROL) => self.insert("\n"),
            // Terminals report Ctrl+_ in each of these ways.
            (Char('_' | '-' | '/' | '7'), CONTROL) => self.undo(),
            (Char(c), KeyModifiers::NONE) => self.type_character(c),
            _ => {}
        }
    }

    fn one_left(&self) -> usize {
        self.cursor - last_character_bytes(self.before_cursor())
    }

    fn one_right(&self) -> usize {
        let next = self.after_cursor().graphemes(true).next();
        self.cursor + next.map_or(0, str::len)
    }

    fn line_start(&self) -> usize {
        self.before_cursor().rfind('\n').map_or(0, |end| end + 1)
    }

    fn line_end(&self) -> usize {
        let after = self.after_cursor();
        self.cursor + after.find('\n').unwrap_or(after.len())
    }

    fn word_start(&self) -> usize {
        self.before_cursor()
            .trim_end_matches(|c: char| !c.is_alphanumeric())
            .trim_end_matches(char::is_alphanumeric)
            .len()
    }

    fn word_end(&self) -> usize {
        let beyond = self
            .after_cursor()
            .trim_start_matches(|c: char| !c.is_alphanumeric())
            .trim_start_matches(char::is_alphanumeric);
        self.text.len() - beyond.len()
    }

    /// For a shell only white space ends a word, so a whole path is one.
    fn shell_word_start(&self) -> usize {
        self.before_cursor()
            .trim_end()
            .trim_end_matches(|c: char| !c.is_whitespace())
            .len()
    }

    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].to_owned();
            self.replace(range, "");
        }
    }

    /// Moves by `step` rows of a terminal `width` wide. Returns whether there was such a row.
    pub fn move_rows(&mut self, step: isize, width: usize) -> bool {
        let rows = self.row_ranges(width);
        let cursor = self.cursor_position(&rows);
        let Some(target) = cursor.row.checked_add_signed(step) else {
            return false;
        };
        let Some(range) = rows.get(target) else {
            return false;
        };
        let row_text = &self.text[range.clone()];
        let mut used = 0;
        for (offset, character) in row_text.grapheme_indices(true) {
            used += columns(character);
            if used > cursor.column {
                self.cursor = range.start + offset;
                return true;
            }
        }
        // The row is too short for the column. The end of a wrapped row is the start of the next,
        // so there the cursor stops one character early.
        let is_wrapped = rows
            .get(target + 1)
            .is_some_and(|next| next.start == range.end);
        self.cursor = range.end;
        if is_wrapped {
            self.cursor -= last_character_bytes(row_text);
        }
        true
    }

    /// The text after a `mark` two columns wide, or `placeholder` if there is none.
    pub fn frame(&self, mark: StyledLine, placeholder: StyledLine, width: usize) -> ScreenFrame {
        let ranges = self.row_ranges(width);
        let mut cursor = self.cursor_position(&ranges);
        cursor.column += MARK_COLUMNS;
        let rows = if self.text.is_empty() {
            vec![placeholder]
        } else {
            let row = |range: Range<usize>| StyledLine::from(&self.text[range]);
            ranges.into_iter().map(row).collect()
        };
        ScreenFrame {
            rows: indent(mark, rows),
            cursor,
        }
    }

    /// The bytes of the text that each row shows. There is always at least one row.
    fn row_ranges(&self, width: usize) -> Vec<Range<usize>> {
        // The cursor may need a column after the text, and a wide character needs two.
        let room = width.saturating_sub(MARK_COLUMNS + 1).max(2);
        let mut rows = Vec::new();
        let mut row_start = 0;
        let mut used = 0;
        let mut after_last_space = None;
        for (at, character) in self.text.grapheme_indices(true) {
            if character == "\n" {
                rows.push(row_start..at);
                row_start = at + 1;
                used = 0;
                after_last_space = None;
                continue;
            }
            let needed = character_columns(character);
            if used + needed > room {
                // A word moves down whole. Scripts with wide characters may break anywhere.
                let row_end = match after_last_space {
                    Some(word_start) if needed == 1 => word_start,
                    _ => at,
                };
                rows.push(row_start..row_end);
                row_start = row_end;
                used = columns(&self.text[row_end..at]);
                after_last_space = None;
            }
            used += needed;
            if character == " " {
                after_last_space = Some(at + 1);
            }
        }
        rows.push(row_start..self.text.len());
        rows
    }

    fn cursor_position(&self, rows: &[Range<usize>]) -> CursorPosition {
        let row = rows
            .iter()
            .rposition(|range| range.start <= self.cursor)
            .unwrap_or(0);
        let column = columns(&self.text[rows[row].start..self.cursor]);
        CursorPosition { row, column }
    }
}

/// Terminals paste a line's end as a carriage return.
pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn last_character_bytes(text: &str) -> usize {
    text.graphemes(true).next_back().map_or(0, str::len)
}

/// A long paste is laid out for every frame, so plain ASCII takes a short cut.
fn character_columns(character: &str) -> usize {
    match character.as_bytes() {
        [b' '..=b'~'] => 1,
        _ => columns(character),
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::tests::plain;
    use super::*;

    fn press(editor: &mut Editor, code: KeyCode, modifiers: KeyModifiers) {
        editor.handle_key(KeyEvent::new(code, modifiers));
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
        let frame = editor.frame("› ".into(), StyledLine::default(), 12);
        assert_eq!(plain(&frame.rows), ["› one two ", "  three", "  日本語"]);
        assert_eq!(frame.cursor, CursorPosition { row: 2, column: 8 });
        let moved = [-1, -1, -1].map(|step| editor.move_rows(step, 12));
        assert_eq!(moved, [true, true, false]);
        assert_eq!(editor.before_cursor(), "one t");
    }
}
