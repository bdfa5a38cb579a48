//! The questions that wait for the user. One at a time is on the screen, and has the keys.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use tokio::sync::oneshot::Sender;

use super::dialog::{Dialog, Escape};
use super::picker::{Picked, Picker};
use super::screen::ScreenFrame;
use super::scrollback::Scrollback;

/// An Enter this soon after a number was typed out of habit, and must not answer the next question.
const HABITUAL_ENTER: Duration = Duration::from_millis(500);

pub enum Form {
    Dialog(Dialog),
    Picker(Picker, Sender<Option<usize>>),
}

impl Form {
    /// The title, if it is the model's work that waits for the answer.
    pub fn holds_up_work(&self) -> Option<&str> {
        match self {
            Self::Dialog(dialog) if dialog.escape == Escape::StopsTurn => Some(&dialog.title),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Asking {
    open: Option<Form>,
    /// Oldest first.
    waiting: VecDeque<Form>,
    answered_by_number_at: Option<Instant>,
}

impl Asking {
    pub fn push(&mut self, form: Form) {
        self.waiting.push_back(form);
    }

    pub fn clear(&mut self) {
        self.open = None;
        self.waiting.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_none() && self.waiting.is_empty()
    }

    /// The question that is on the screen.
    pub fn open(&self) -> Option<&Form> {
        self.open.as_ref()
    }

    /// Puts the next question on the screen, unless one is there.
    pub fn open_next(&mut self, scrollback: &mut Scrollback, width: usize) {
        if self.open.is_some() {
            return;
        }
        self.open = self.waiting.pop_front();
        if let Some(Form::Dialog(dialog)) = &self.open {
            scrollback.print(dialog.detail_rows(width));
        }
    }

    pub fn handle_key(&mut self, key: KeyEvent, scrollback: &mut Scrollback) {
        let number_at = self.answered_by_number_at.take();
        if key.code == KeyCode::Enter && number_at.is_some_and(|at| at.elapsed() < HABITUAL_ENTER) {
            return;
        }
        match self.open.take() {
            Some(Form::Dialog(mut dialog)) => match dialog.handle_key(key) {
                Some(choice) => {
                    if matches!(key.code, KeyCode::Char(_)) {
                        self.answered_by_number_at = Some(Instant::now());
                    }
                    scrollback.answered(&dialog.title, &dialog.in_words(&choice));
                    dialog.answer(choice);
                }
                None => self.open = Some(Form::Dialog(dialog)),
            },
            Some(Form::Picker(mut picker, sender)) => match picker.handle_key(key) {
                Some(Picked::Item(index)) => {
                    let _ = sender.send(Some(index));
                }
                // Dropping the sender declines.
                Some(Picked::Nothing) => {}
                None => self.open = Some(Form::Picker(picker, sender)),
            },
            None => {}
        }
    }

    /// Takes a command such as `/cost` that was typed at the open question, which stays open.
    pub fn take_aside(&mut self) -> Option<String> {
        match &mut self.open {
            Some(Form::Dialog(dialog)) => dialog.take_aside(),
            _ => None,
        }
    }

    pub fn paste(&mut self, text: &str) {
        match &mut self.open {
            Some(Form::Dialog(dialog)) => dialog.paste(text),
            Some(Form::Picker(picker, _)) => picker.paste(text),
            None => {}
        }
    }

    pub fn frame(&self, width: usize, height: usize) -> Option<ScreenFrame> {
        Some(match self.open.as_ref()? {
            Form::Dialog(dialog) => dialog.frame(width, height),
            Form::Picker(picker, _) => picker.frame(width, height),
        })
    }
}
