//! A question from the agent: choose an option, or answer in your own words.

use crossterm::event::{KeyCode, KeyEvent};
use crossterm::style::Stylize;
use tokio::sync::oneshot;

use super::editor::Editor;
use super::line::Line;
use super::screen::Frame;
use crate::agent::{Answer, Question};

const SHOWN: usize = 10;

pub struct Dialog {
    pub question: Question,
    pub editor: Editor,
    /// Whether it is on the screen and has the keys.
    pub is_open: bool,
    reply: oneshot::Sender<Answer>,
    selected: usize,
}

impl Dialog {
    pub fn new(question: Question, reply: oneshot::Sender<Answer>) -> Self {
        Self {
            question,
            editor: Editor::default(),
            is_open: false,
            reply,
            selected: 0,
        }
    }

    /// Returns the answer, if the key gives one. No single key but Enter agrees to anything.
    pub fn key(&mut self, key: KeyEvent) -> Option<Answer> {
        let count = self.question.options.len().max(1);
        match key.code {
            KeyCode::Esc => return Some(Answer::Declined),
            KeyCode::Enter if key.modifiers.is_empty() => return self.answer(),
            KeyCode::Up | KeyCode::Down => {
                let from = self.chosen().unwrap_or(self.selected);
                self.selected = (from
                    + if key.code == KeyCode::Up {
                        count - 1
                    } else {
                        1
                    })
                    % count;
                self.editor.kill_all();
            }
            _ => self.editor.key(key),
        }
        None
    }

    /// Sends `answer`, and returns it in words.
    pub fn close(self, answer: Answer) -> String {
        let words = match &answer {
            Answer::Chose(index) => self.question.options[*index].clone(),
            Answer::Said(words) => words.clone(),
            Answer::Declined => "declined".to_owned(),
        };
        let _ = self.reply.send(answer);
        words
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        let (options, chosen) = (&self.question.options, self.chosen());
        let shown = SHOWN.min(height.saturating_sub(5)).max(3);
        let first = (chosen.unwrap_or(0) + 1).saturating_sub(shown);
        let digits = options.len().to_string().len();
        let mut rows =
            Line::from(self.question.title.as_str().bold()).hang("? ".dark_yellow().bold(), width);
        for (index, option) in options.iter().enumerate().skip(first).take(shown) {
            let number = format!("{:>digits$}. ", index + 1);
            let (mark, option) = match chosen == Some(index) {
                true => (
                    format!("❯ {number}").dark_cyan().bold(),
                    Line::from(option.as_str().dark_cyan().bold()),
                ),
                false => (format!("  {number}").dim(), Line::from(option.as_str())),
            };
            // A long list is for picking from; a short one is a decision, and is shown in full.
            rows.extend(if options.len() > shown {
                vec![Line::from(mark) + option]
            } else {
                option.hang(mark, width)
            });
        }
        let more = options.len().saturating_sub(first + shown);
        rows.extend((more > 0).then(|| format!("  … {more} more").dim().into()));
        let hint = match options.is_empty() {
            true => "Type your answer · Esc declines",
            false => "Enter confirms · Esc declines · or type a number or a reply",
        };
        self.editor
            .frame("› ".dark_yellow().bold().into(), hint.dim().into(), width)
            .below(rows)
    }

    fn answer(&self) -> Option<Answer> {
        let words = Some(self.editor.text().trim()).filter(|words| !words.is_empty());
        self.chosen()
            .map(Answer::Chose)
            .or(words.map(|words| Answer::Said(words.to_owned())))
    }

    /// The option that Enter would choose: the one whose number or first word is typed, or else the selected one.
    fn chosen(&self) -> Option<usize> {
        let (options, typed) = (
            &self.question.options,
            self.editor.text().trim().to_lowercase(),
        );
        let word = match typed.as_str() {
            "y" => "yes",
            "n" => "no",
            other => other,
        };
        let starts = |option: &String| {
            option
                .split([' ', ',', ':'])
                .next()
                .is_some_and(|w| w.eq_ignore_ascii_case(word))
        };
        let index = match typed.parse::<usize>() {
            _ if typed.is_empty() => Some(self.selected),
            Ok(number) => number.checked_sub(1),
            Err(_) => options
                .iter()
                .position(starts)
                .filter(|_| ["yes", "no"].contains(&word)),
        };
        index.filter(|&index| index < options.len())
    }
}
