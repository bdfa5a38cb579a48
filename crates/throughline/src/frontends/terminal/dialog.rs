//! A question on the screen: choose an option, or answer in your own words.

use crossterm::event::{KeyCode, KeyEvent};
use crossterm::style::Stylize;

use super::editor::Editor;
use super::line::StyledLine;
use super::screen::ScreenFrame;
use super::{diff, markdown};
use crate::session;
use crate::session::protocol::ChoiceAnswer;

/// A longer list of options scrolls.
const MOST_OPTION_ROWS: usize = 10;
/// The options of a permission are always all in view.
const LEAST_OPTION_ROWS: usize = 3;
/// The rows around the options: a gap, the title, the input, the rule and the status.
const SURROUNDING_ROWS: usize = 5;

/// Typed as a reply, these choose the option that starts with "Yes".
const WORDS_OF_ASSENT: [&str; 9] = [
    "y", "yes", "yep", "yeah", "ok", "okay", "sure", "go ahead", "do it",
];

/// A part of what a question is about. All of it is shown.
pub enum DialogDetail {
    Text(String),
    /// Something to know, that is not itself what is being decided on.
    Remark(String),
    Markdown(String),
    Command(String),
    Diff {
        path: String,
        hunks: String,
    },
}

/// What Esc does.
#[derive(Clone, Copy, PartialEq)]
pub enum Escape {
    StopsTurn,
    Declines,
}

pub struct Dialog {
    pub title: String,
    pub escape: Escape,
    details: Vec<DialogDetail>,
    options: Vec<String>,
    /// Which options are ticked, if several may be.
    ticked: Option<Vec<bool>>,
    on_answer: Box<dyn FnOnce(ChoiceAnswer)>,
    editor: Editor,
    selected: usize,
}

impl DialogDetail {
    fn rows(&self, width: usize) -> Vec<StyledLine> {
        match self {
            Self::Text(text) if text.trim().is_empty() => Vec::new(),
            Self::Text(text) => StyledLine::from(text.trim_end()).wrap(width),
            Self::Remark(text) => StyledLine::from(text.as_str().dim()).wrap(width),
            Self::Markdown(text) => markdown::render(text, width),
            // It has no colours, because a wrong guess at a comment would dim what is about to run.
            Self::Command(script) => StyledLine::from(script.trim_end().bold()).wrap(width),
            Self::Diff { path, hunks } => {
                let mut rows = (StyledLine::from(path.as_str().bold()) + " " + diff::counts(hunks))
                    .wrap(width);
                rows.extend(diff::whole(path, hunks, width));
                rows
            }
        }
    }
}

impl Dialog {
    pub fn new(
        title: String,
        details: Vec<DialogDetail>,
        options: Vec<String>,
        on_answer: impl FnOnce(ChoiceAnswer) + 'static,
    ) -> Self {
        Self {
            title,
            escape: Escape::StopsTurn,
            details,
            options,
            ticked: None,
            on_answer: Box::new(on_answer),
            editor: Editor::default(),
            selected: 0,
        }
    }

    /// Lets several options be ticked. They are then answered as words, one on each line.
    pub fn allow_several(&mut self) {
        self.ticked = Some(vec![false; self.options.len()]);
    }

    /// They go into the scrollback, since they may be taller than the screen.
    pub fn detail_rows(&self, width: usize) -> Vec<StyledLine> {
        let bar = StyledLine::from("┃ ".dark_yellow());
        let inner = width.saturating_sub(bar.width());
        let rows = self.details.iter().flat_map(|detail| detail.rows(inner));
        rows.map(|row| bar.clone() + row).collect()
    }

    /// Returns the answer, if the key gives one. A number does at once. A letter never does, since
    /// it may be the start of a reply.
    pub fn handle_key(&mut self, key: KeyEvent) -> Option<ChoiceAnswer> {
        if let Some(index) = self.option_named_by(key) {
            self.selected = index;
            let Some(ticked) = &mut self.ticked else {
                return Some(ChoiceAnswer::Chose(index));
            };
            ticked[index] = !ticked[index];
            return None;
        }
        match key.code {
            KeyCode::Esc => return Some(ChoiceAnswer::Declined),
            KeyCode::Enter if key.modifiers.is_empty() => return self.entered_answer(),
            KeyCode::Up => self.move_selection(-1),
            KeyCode::Down => self.move_selection(1),
            _ => self.editor.handle_key(key),
        }
        None
    }

    fn option_named_by(&self, key: KeyEvent) -> Option<usize> {
        if !key.modifiers.is_empty() || !self.editor.text().is_empty() {
            return None;
        }
        let index = match key.code {
            KeyCode::Char(' ') if self.ticked.is_some() => self.selected,
            KeyCode::Char(digit) => (digit.to_digit(10)? as usize).checked_sub(1)?,
            _ => return None,
        };
        (index < self.options.len()).then_some(index)
    }

    pub fn paste(&mut self, text: &str) {
        self.editor.insert(text);
    }

    /// Takes what has been typed, if it is a command that is answered beside the running turn.
    pub fn take_aside(&mut self) -> Option<String> {
        let is_aside = self.escape == Escape::StopsTurn && session::is_aside(self.editor.text());
        if !is_aside {
            return None;
        }
        Some(self.editor.take())
    }

    pub fn in_words(&self, answer: &ChoiceAnswer) -> String {
        match answer {
            ChoiceAnswer::Chose(index) => self.options[*index].clone(),
            ChoiceAnswer::Said(words) => words.replace('\n', "; "),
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
        let how = if self.options.is_empty() {
            "Type your answer"
        } else if self.ticked.is_some() {
            "Space ticks, Enter sends"
        } else {
            "Press a number, or reply"
        };
        let hint = match self.escape {
            Escape::StopsTurn => format!("{how} · Esc stops the turn"),
            Escape::Declines => format!("{how} · Esc closes"),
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
            let mut number = format!("{:>digits$}. ", index + 1);
            if let Some(ticked) = &self.ticked {
                number += if ticked[index] { "[x] " } else { "[ ] " };
            }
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
        if let Some(ticked) = self.ticked.as_ref().filter(|ticked| ticked.contains(&true)) {
            let options = self
                .options
                .iter()
                .zip(ticked)
                .filter(|(_, is_ticked)| **is_ticked);
            let mut lines: Vec<&str> = options.map(|(option, _)| option.as_str()).collect();
            lines.push(words);
            return Some(ChoiceAnswer::Said(lines.join("\n").trim_end().to_owned()));
        }
        match self.chosen() {
            Some(index) => Some(ChoiceAnswer::Chose(index)),
            None if words.is_empty() => None,
            None => Some(ChoiceAnswer::Said(words.to_owned())),
        }
    }

    /// The option that Enter would choose: the one that is typed as yes or no, or else the selected
    /// one.
    fn chosen(&self) -> Option<usize> {
        let typed = self.editor.text().trim().to_lowercase();
        let index = match typed.trim_end_matches(['.', '!']) {
            _ if typed.is_empty() => self.selected,
            "n" | "no" => self.option_starting_with("no")?,
            word if WORDS_OF_ASSENT.contains(&word) => self.option_starting_with("yes")?,
            _ => return None,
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
