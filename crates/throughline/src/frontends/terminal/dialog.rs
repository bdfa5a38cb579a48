//! A question on the screen: choose an option, or answer in your own words.

use crossterm::event::{KeyCode, KeyEvent};
use crossterm::style::Stylize;

use super::editor::Editor;
use super::line::StyledLine;
use super::screen::ScreenFrame;
use super::{diff, markdown};
use crate::session::protocol::ChoiceAnswer;

/// A longer list of options scrolls.
const MOST_OPTION_ROWS: usize = 10;
/// The options of a permission are always all in view.
const LEAST_OPTION_ROWS: usize = 3;
/// The rows around the options: a gap, the title, the input, the rule and the status.
const SURROUNDING_ROWS: usize = 5;

/// What a question is about. All of it is shown.
pub enum DialogDetail {
    Text(String),
    Markdown(String),
    Diff(String),
}

pub struct Dialog {
    title: String,
    detail: DialogDetail,
    options: Vec<String>,
    on_answer: Box<dyn FnOnce(ChoiceAnswer)>,
    editor: Editor,
    selected: usize,
    is_open: bool,
}

impl Dialog {
    pub fn new(
        title: String,
        detail: DialogDetail,
        options: Vec<String>,
        on_answer: impl FnOnce(ChoiceAnswer) + 'static,
    ) -> Self {
        Self {
            title,
            detail,
            options,
            on_answer: Box::new(on_answer),
            editor: Editor::default(),
            selected: 0,
            is_open: false,
        }
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// Whether it is on the screen and has the keys.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Returns the detail, which goes into the scrollback since it may be taller than the screen.
    pub fn open(&mut self, width: usize) -> Vec<StyledLine> {
        self.is_open = true;
        let bar = StyledLine::from("┃ ".dark_yellow());
        let inner = width.saturating_sub(bar.width());
        let rows = match &self.detail {
            DialogDetail::Text(text) if text.trim().is_empty() => Vec::new(),
            DialogDetail::Text(text) => StyledLine::from(text.trim_end()).wrap(inner),
            DialogDetail::Markdown(text) => markdown::render(text, inner),
            DialogDetail::Diff(text) => text
                .lines()
                .flat_map(|line| diff::coloured(line).wrap(inner))
                .collect(),
        };
        rows.into_iter().map(|row| bar.clone() + row).collect()
    }

    /// Returns the answer, if the key gives one. No single key but Enter agrees to anything.
    pub fn handle_key(&mut self, key: KeyEvent) -> Option<ChoiceAnswer> {
        match key.code {
            KeyCode::Esc => return Some(ChoiceAnswer::Declined),
            KeyCode::Enter if key.modifiers.is_empty() => return self.entered_answer(),
            KeyCode::Up => self.move_selection(-1),
            KeyCode::Down => self.move_selection(1),
            _ => self.editor.handle_key(key),
        }
        None
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
    }

    pub fn in_words(&self, answer: &ChoiceAnswer) -> String {
        match answer {
            ChoiceAnswer::Chose(index) => self.options[*index].clone(),
            ChoiceAnswer::Said(words) => words.clone(),
            ChoiceAnswer::Declined => "declined".to_owned(),
        }
    }

    pub fn answer(self, answer: ChoiceAnswer) {
        (self.on_answer)(answer);
    }

    pub fn frame(&self, width: usize, height: usize) -> ScreenFrame {
        let mut rows =
            StyledLine::from(self.title.as_str().bold()).hang("? ".dark_yellow().bold(), width);
        rows.extend(self.option_rows(width, height));
        let hint = if self.options.is_empty() {
            "Type your answer · Esc declines"
        } else {
            "Enter confirms · Esc declines · or type a number or a reply"
        };
        self.editor
            .frame("› ".dark_yellow().bold().into(), hint.dim().into(), width)
            .below(rows)
    }

    fn option_rows(&self, width: usize, height: usize) -> Vec<StyledLine> {
        let room = height.saturating_sub(SURROUNDING_ROWS);
        let shown = room.clamp(LEAST_OPTION_ROWS, MOST_OPTION_ROWS);
        let chosen = self.chosen();
        let first = (chosen.unwrap_or(0) + 1).saturating_sub(shown);
        let digits = self.options.len().to_string().len();

        let mut rows = Vec::new();
        for (index, option) in self.options.iter().enumerate().skip(first).take(shown) {
            let number = format!("{:>digits$}. ", index + 1);
            let mut mark = format!("  {number}").dim();
            let mut label = option.as_str().stylize();
            if chosen == Some(index) {
                mark = format!("❯ {number}").dark_cyan().bold();
                label = label.dark_cyan().bold();
            }
            // A long list is for picking from. A short one is a decision, and is shown in full.
            if self.options.len() > shown {
                rows.push(StyledLine::from(mark) + label);
            } else {
                rows.extend(StyledLine::from(label).hang(mark, width));
            }
        }
        let more = self.options.len().saturating_sub(first + shown);
        if more > 0 {
            rows.push(format!("  … {more} more").dim().into());
        }
        rows
    }

    fn move_selection(&mut self, step: isize) {
        let from = self.chosen().unwrap_or(self.selected) as isize;
        let count = self.options.len().max(1) as isize;
        self.selected = (from + step).rem_euclid(count) as usize;
        self.editor.kill_all();
    }

    fn entered_answer(&self) -> Option<ChoiceAnswer> {
        let words = self.editor.text().trim();
        match self.chosen() {
            Some(index) => Some(ChoiceAnswer::Chose(index)),
            None if words.is_empty() => None,
            None => Some(ChoiceAnswer::Said(words.to_owned())),
        }
    }

    /// The option that Enter would choose: the one that is typed, by its number or as yes or no, or
    /// else the selected one.
    fn chosen(&self) -> Option<usize> {
        let index = match self.editor.text().trim().to_lowercase().as_str() {
            "" => self.selected,
            "y" | "yes" => self.option_starting_with("yes")?,
            "n" | "no" => self.option_starting_with("no")?,
            other => other.parse::<usize>().ok()?.checked_sub(1)?,
        };
        (index < self.options.len()).then_some(index)
    }

    fn option_starting_with(&self, word: &str) -> Option<usize> {
        self.options.iter().position(|option| {
            let first_word = option.split([' ', ',', ':']).next().unwrap_or_default();
            first_word.eq_ignore_ascii_case(word)
        })
    }
}
