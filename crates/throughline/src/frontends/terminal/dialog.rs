//! A question from the agent: choose an option, or answer in your own words.

use std::io::{self, Write};

use crossterm::event::{KeyCode, KeyEvent};
use crossterm::style::Stylize;
use tokio::sync::oneshot;

use super::editor::Editor;
use super::line::Line;
use super::screen::Frame;
use crate::agent::{
    ChoiceAnswer, ChoiceQuestion, ModelAnswer, Notice, PermissionAnswer, PlanAnswer, Question,
    TrustAnswer, TrustQuestion,
};
use crate::base::text::inert;

const SHOWN: usize = 10;
const TRUST_TITLE: &str = "Trust this folder, now and from now on?";

pub struct Dialog {
    pub question: ChoiceQuestion,
    pub editor: Editor,
    /// Whether it is on the screen and has the keys.
    pub is_open: bool,
    reply: Box<dyn FnOnce(ChoiceAnswer)>,
    selected: usize,
}

impl Dialog {
    pub fn new(question: Question) -> Self {
        match question {
            Question::Permission(asked, sender) => {
                let mut options = vec![("Yes".to_owned(), PermissionAnswer::Once)];
                if !asked.rules.is_empty() {
                    let label = format!("Yes, and always allow {}", asked.rules.join(", "));
                    options.push((label, PermissionAnswer::Always));
                }
                options.push(("No".to_owned(), PermissionAnswer::No));
                let title = format!("Allow {}?", asked.call.name);
                let detail = format!("{}\n\nAsking because {}.", asked.preview, asked.reason);
                Self::offering(title, detail, options, PermissionAnswer::Reply, sender)
            }
            Question::Trust(asked, sender) => {
                let options = vec![
                    ("No".to_owned(), TrustAnswer::No),
                    ("Yes".to_owned(), TrustAnswer::Yes),
                ];
                Self::offering(
                    TRUST_TITLE.to_owned(),
                    trust_detail(&asked),
                    options,
                    |_| TrustAnswer::No,
                    sender,
                )
            }
            Question::Plan(asked, sender) => {
                let options = vec![
                    ("Yes".to_owned(), PlanAnswer::Approve),
                    (
                        "Yes, and accept edits without asking".to_owned(),
                        PlanAnswer::ApproveWithEdits,
                    ),
                    ("No, keep planning".to_owned(), PlanAnswer::KeepPlanning),
                ];
                let title = "Go ahead with this plan?".to_owned();
                Self::offering(title, asked.plan, options, PlanAnswer::Reply, sender)
            }
            Question::Model(asked, sender) => {
                let options = asked
                    .suggestions
                    .into_iter()
                    .map(|text| (text.clone(), ModelAnswer::Text(text)));
                Self::offering(
                    asked.text,
                    String::new(),
                    options.collect(),
                    ModelAnswer::Text,
                    sender,
                )
            }
            Question::Choice(asked, sender) => {
                let options = asked
                    .options
                    .into_iter()
                    .zip((0..).map(ChoiceAnswer::Chose));
                Self::offering(
                    asked.title,
                    asked.detail,
                    options.collect(),
                    ChoiceAnswer::Said,
                    sender,
                )
            }
        }
    }

    /// Each option is a label and the answer that it gives. `in_words` makes an answer of typed text.
    fn offering<A: Default + 'static>(
        title: String,
        detail: String,
        options: Vec<(String, A)>,
        in_words: fn(String) -> A,
        sender: oneshot::Sender<A>,
    ) -> Self {
        let (options, mut answers): (Vec<_>, Vec<_>) = options.into_iter().unzip();
        let reply = move |choice| {
            let _ = sender.send(match choice {
                ChoiceAnswer::Chose(index) => answers.swap_remove(index),
                ChoiceAnswer::Said(words) => in_words(words),
                ChoiceAnswer::Declined => A::default(),
            });
        };
        Self {
            question: ChoiceQuestion {
                title,
                detail,
                options,
            },
            editor: Editor::default(),
            is_open: false,
            reply: Box::new(reply),
            selected: 0,
        }
    }

    /// Returns the answer, if the key gives one. No single key but Enter agrees to anything.
    pub fn key(&mut self, key: KeyEvent) -> Option<ChoiceAnswer> {
        let count = self.question.options.len().max(1);
        match key.code {
            KeyCode::Esc => return Some(ChoiceAnswer::Declined),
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
    pub fn close(self, answer: ChoiceAnswer) -> String {
        let words = match &answer {
            ChoiceAnswer::Chose(index) => self.question.options[*index].clone(),
            ChoiceAnswer::Said(words) => words.clone(),
            ChoiceAnswer::Declined => "declined".to_owned(),
        };
        (self.reply)(answer);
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

    fn answer(&self) -> Option<ChoiceAnswer> {
        let words = Some(self.editor.text().trim()).filter(|words| !words.is_empty());
        self.chosen()
            .map(ChoiceAnswer::Chose)
            .or(words.map(|words| ChoiceAnswer::Said(words.to_owned())))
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

/// Answers a question of trust by reading a line, as it comes before the terminal is in raw mode.
pub fn answer_trust(notice: Notice) {
    let Notice::Question(Question::Trust(asked, sender)) = notice else {
        return;
    };
    let text = format!("{}{TRUST_TITLE} [y/N] ", trust_detail(&asked));
    let mut screen = io::stdout();
    let mut line = String::new();
    let read = screen
        .write_all(inert(&text).as_bytes())
        .and_then(|()| screen.flush())
        .and_then(|()| io::stdin().read_line(&mut line));
    if read.is_ok() && ["y", "yes"].contains(&line.trim().to_lowercase().as_str()) {
        let _ = sender.send(TrustAnswer::Yes);
    }
}

fn trust_detail(asked: &TrustQuestion) -> String {
    let list: String = asked
        .waiting
        .iter()
        .map(|item| format!("  - {item}\n"))
        .collect();
    format!(
        "{} has configuration that can run commands as you:\n{list}",
        asked.folder.display()
    )
}
