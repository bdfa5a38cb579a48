//! How each kind of question is put to the user, and which answer each option gives.

use std::io::{self, Write};

use tokio::sync::oneshot::Sender;

use super::dialog::{Dialog, DialogDetail};
use crate::base::text::inert;
use crate::session::protocol::{
    ChoiceAnswer, ChoiceQuestion, ModelAnswer, ModelQuestion, PermissionAnswer, PermissionQuestion,
    PlanAnswer, PlanQuestion, Question, TrustAnswer, TrustQuestion,
};

const TRUST_TITLE: &str = "Trust this folder, now and from now on?";

pub fn dialog_for(question: Question) -> Dialog {
    match question {
        Question::Permission(question, sender) => permission(&question, sender),
        Question::Trust(question, sender) => trust(&question, sender),
        Question::Plan(question, sender) => plan(question, sender),
        Question::Model(question, sender) => from_model(question, sender),
        Question::Choice(question, sender) => choice(question, sender),
        Question::Pick(..) => unreachable!("nothing asks it yet"),
    }
}

fn permission(question: &PermissionQuestion, sender: Sender<PermissionAnswer>) -> Dialog {
    let mut answers = Answers::new(PermissionAnswer::Reply);
    answers.offer("Yes", PermissionAnswer::Once);
    if !question.rules.is_empty() {
        let label = format!("Yes, and always allow {}", question.rules.join(", "));
        answers.offer(&label, PermissionAnswer::Always);
    }
    answers.offer("No", PermissionAnswer::No);

    let tool = question.call.name.as_str();
    let asking = match &question.subagent {
        Some(kind) => format!("Asking for the {kind} subagent,"),
        None => "Asking".to_owned(),
    };
    let text = format!(
        "{}\n\n{asking} because {}.",
        question.preview, question.reason
    );
    let detail = match tool {
        "Edit" | "Write" => DialogDetail::Diff(text),
        _ => DialogDetail::Text(text),
    };
    answers.into_dialog(&format!("Allow {tool}?"), detail, sender)
}

fn trust(question: &TrustQuestion, sender: Sender<TrustAnswer>) -> Dialog {
    let mut answers = Answers::new(|_| TrustAnswer::No);
    answers.offer("No", TrustAnswer::No);
    answers.offer("Yes", TrustAnswer::Yes);
    answers.into_dialog(
        TRUST_TITLE,
        DialogDetail::Text(trust_detail(question)),
        sender,
    )
}

/// Asks by reading a line, for the time before the terminal is in raw mode.
pub fn ask_trust_on_a_line(question: &TrustQuestion) -> TrustAnswer {
    let text = format!("{}{TRUST_TITLE} [y/N] ", trust_detail(question));
    let typed = read_line_after(&text).unwrap_or_default();
    match typed.trim().to_lowercase().as_str() {
        "y" | "yes" => TrustAnswer::Yes,
        _ => TrustAnswer::No,
    }
}

fn read_line_after(text: &str) -> io::Result<String> {
    write!(io::stdout(), "{}", inert(text))?;
    io::stdout().flush()?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(line)
}

fn trust_detail(question: &TrustQuestion) -> String {
    let folder = question.folder.display();
    let mut text = format!("{folder} has configuration that can run commands as you:\n");
    for item in &question.waiting {
        text += &format!("  - {item}\n");
    }
    text
}

fn plan(question: PlanQuestion, sender: Sender<PlanAnswer>) -> Dialog {
    let mut answers = Answers::new(PlanAnswer::Reply);
    answers.offer("Yes", PlanAnswer::Approve);
    answers.offer(
        "Yes, and accept edits without asking",
        PlanAnswer::ApproveWithEdits,
    );
    answers.offer("No, keep planning", PlanAnswer::KeepPlanning);
    let detail = DialogDetail::Markdown(question.plan);
    answers.into_dialog("Go ahead with this plan?", detail, sender)
}

fn from_model(question: ModelQuestion, sender: Sender<ModelAnswer>) -> Dialog {
    let mut answers = Answers::new(ModelAnswer::Text);
    for suggestion in &question.suggestions {
        answers.offer(suggestion, ModelAnswer::Text(suggestion.clone()));
    }
    answers.into_dialog(&question.text, DialogDetail::Text(String::new()), sender)
}

fn choice(question: ChoiceQuestion, sender: Sender<ChoiceAnswer>) -> Dialog {
    let detail = DialogDetail::Text(question.detail);
    Dialog::new(question.title, detail, question.options, |answer| {
        let _ = sender.send(answer);
    })
}

/// The answers of type `A` that a dialog can give. Declining gives the type's default.
struct Answers<A> {
    labels: Vec<String>,
    /// One for each label.
    values: Vec<A>,
    from_words: fn(String) -> A,
}

impl<A: Default + 'static> Answers<A> {
    /// `from_words` makes an answer of what the user types instead of choosing.
    fn new(from_words: fn(String) -> A) -> Self {
        Self {
            labels: Vec::new(),
            values: Vec::new(),
            from_words,
        }
    }

    fn offer(&mut self, label: &str, value: A) {
        self.labels.push(label.to_owned());
        self.values.push(value);
    }

    fn into_dialog(mut self, title: &str, detail: DialogDetail, sender: Sender<A>) -> Dialog {
        Dialog::new(title.to_owned(), detail, self.labels, move |choice| {
            let answer = match choice {
                ChoiceAnswer::Chose(index) => self.values.swap_remove(index),
                ChoiceAnswer::Said(words) => (self.from_words)(words),
                ChoiceAnswer::Declined => A::default(),
            };
            // The turn that asked may have been cancelled meanwhile.
            let _ = sender.send(answer);
        })
    }
}
