//! A list to pick one item from, which narrows as the user types.

use crossterm::event::{KeyCode, KeyEvent};
use crossterm::style::Stylize;

use super::editor::Editor;
use super::line::StyledLine;
use super::screen::ScreenFrame;
use crate::session::protocol::{PickItem, PickQuestion};

/// A longer list scrolls.
const MOST_SHOWN: usize = 8;
/// The rows around the list: a gap, the title, the count, the input, the rule and the status.
const SURROUNDING_ROWS: usize = 7;

pub struct Picker {
    title: String,
    items: Vec<PickItem>,
    /// The indices of the items that hold every word typed.
    matching: Vec<usize>,
    /// A position in `matching`.
    selected: usize,
    editor: Editor,
}

pub enum Picked {
    Item(usize),
    Nothing,
}

impl Picker {
    pub fn new(question: PickQuestion) -> Self {
        let mut items = question.items;
        for item in &mut items {
            item.searchable =
                format!("{} {} {}", item.label, item.about, item.searchable).to_lowercase();
        }
        Self {
            title: question.title,
            matching: (0..items.len()).collect(),
            items,
            selected: 0,
            editor: Editor::default(),
        }
    }

    pub fn item_count(&self) -> usize {
        self.items.len()
    }

    pub fn handle_key(&mut self, key: KeyEvent) -> Option<Picked> {
        let count = self.matching.len().max(1);
        match key.code {
            KeyCode::Esc => return Some(Picked::Nothing),
            KeyCode::Enter => return self.matching.get(self.selected).copied().map(Picked::Item),
            KeyCode::Up => self.selected = (self.selected + count - 1) % count,
            KeyCode::Down => self.selected = (self.selected + 1) % count,
            _ => {
                self.editor.handle_key(key);
                self.narrow();
            }
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
        self.narrow();
    }

    fn narrow(&mut self) {
        let typed = self.editor.text().to_lowercase();
        self.selected = 0;
        self.matching.clear();
        for (index, item) in self.items.iter().enumerate() {
            if typed
                .split_whitespace()
                .all(|word| item.searchable.contains(word))
            {
                self.matching.push(index);
            }
        }
    }

    pub fn frame(&self, width: usize, height: usize) -> ScreenFrame {
        let mut rows =
            StyledLine::from(self.title.as_str().bold()).hang("? ".dark_yellow().bold(), width);
        // An item takes up to two rows.
        let shown = (height.saturating_sub(SURROUNDING_ROWS) / 2).clamp(1, MOST_SHOWN);
        let first = (self.selected + 1).saturating_sub(shown);
        for (position, &index) in self.matching.iter().enumerate().skip(first).take(shown) {
            let item = &self.items[index];
            rows.push(if position == self.selected {
                format!("❯ {}", item.label).dark_cyan().bold().into()
            } else {
                StyledLine::from("  ") + item.label.as_str()
            });
            if !item.about.is_empty() {
                rows.push(format!("    {}", item.about).dim().into());
            }
        }
        let more = self.matching.len().saturating_sub(first + shown);
        if self.matching.is_empty() {
            rows.push("  Nothing matches.".dim().into());
        } else if more > 0 {
            rows.push(format!("  … {more} more").dim().into());
        }
        let hint = "Type to search · Enter picks · Esc closes";
        self.editor
            .frame("› ".dark_yellow().bold().into(), hint.dim().into(), width)
            .below(rows)
    }
}
