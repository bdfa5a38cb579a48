//! How each kind of question is put to the user, and which answer each option gives.

use std::io::{self, Write};

use tokio::sync::oneshot::Sender;

use super::asking::Form;
use super::dialog::{Dialog, DialogDetail, Escape};
use super::picker::Picker;
use crate::base::text::{inert, one_line};
use crate::session::protocol::{
    ChoiceAnswer, ChoiceQuestion, ModelAnswer, ModelQuestion, PermissionAnswer, PermissionQuestion,
    PlanAnswer, PlanQuestion, Question, TrustAnswer, TrustQuestion,
};

/// A longer description could push the command itself off the screen.
const DESCRIPTION_CHARACTERS: usize = 200;
const TRUST_TITLE: &str = "Trust this folder, now and from now on?";

/// `task` is that of the subagent that asks, if one does.
pub fn form_for(question: Question, task: Option<String>) -> Form {
    Form::Dialog(match question {
        Question::Permission(question, sender) => permission(question, task, sender),
        Question::Trust(question, sender) => trust(&question, sender),
        Question::Plan(question, sender) => plan(question, sender),
        Question::Model(question, sender) => from_model(question, sender),
        Question::Choice(question, sender) => choice(question, sender),
        Question::Pick(question, sender) => return Form::Picker(Picker::new(question), sender),
    })
}

fn permission(
    question: PermissionQuestion,
    task: Option<String>,
    sender: Sender<PermissionAnswer>,
) -> Dialog {
    let mut answers = Answers::new(PermissionAnswer::Reply);
    answers.offer("Yes", PermissionAnswer::Once);
    if !question.rules.is_empty() {
        let rules: Vec<&str> = question
            .rules
            .iter()
            .map(|rule| rule_in_words(rule))
            .collect();
        let rules = rules.join(", ");
        answers.offer(
            &format!("Yes, and allow {rules} in this conversation"),
            PermissionAnswer::Conversation,
        );
        answers.offer(
            &format!("Yes, and always allow {rules} in this project"),
            PermissionAnswer::Always,
        );
    }
    answers.offer("No", PermissionAnswer::No);

    let tool = question.call.name.as_str();
    let title = match (&question.subagent, task) {
        (Some(kind), Some(task)) => format!("Allow {tool} for the {kind} subagent “{task}”?"),
        _ => format!("Allow {tool}?"),
    };
    answers.into_dialog(&title, permission_details(question), sender)
}

fn rule_in_words(rule: &str) -> &str {
    match rule {
        "Edit" => "all edits",
        "Bash" => "all commands",
        other => other,
    }
}

fn permission_details(question: PermissionQuestion) -> Vec<DialogDetail> {
    let preview = question.preview;
    let mut details = vec![if question.edit.is_some() {
        // The file's name comes before the first hunk.
        let (path, hunks) = preview.split_at(preview.find("\n@@").unwrap_or(preview.len()));
        DialogDetail::Diff {
            path: path.trim_end().to_owned(),
            hunks: hunks.trim_start().to_owned(),
        }
    } else if question.call.name == "Bash" {
        DialogDetail::Command(preview)
    } else {
        DialogDetail::Text(preview)
    }];
    if let Some(description) = question.description {
        details.push(DialogDetail::Text(format!(
            "The model says: {}",
            one_line(&description, DESCRIPTION_CHARACTERS)
        )));
    }
    // This is how the guard tells the model what to do instead.
    let reason = question
        .reason
        .trim_end_matches("; name each program and file literally");
    details.push(DialogDetail::Remark(format!("Asking because {reason}.")));
    details
}

fn trust(question: &TrustQuestion, sender: Sender<TrustAnswer>) -> Dialog {
    let mut answers = Answers::new(|_| TrustAnswer::No);
    answers.offer("No", TrustAnswer::No);
    answers.offer("Yes", TrustAnswer::Yes);
    let details = vec![DialogDetail::Text(trust_detail(question))];
    let mut dialog = answers.into_dialog(TRUST_TITLE, details, sender);
    dialog.escape = Escape::Declines;
    dialog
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
    answers.into_dialog("Go ahead with this plan?", vec![detail], sender)
}

fn from_model(question: ModelQuestion, sender: Sender<ModelAnswer>) -> Dialog {
    let mut answers = Answers::new(ModelAnswer::Text);
    for suggestion in &question.suggestions {
        answers.offer(suggestion, ModelAnswer::Text(suggestion.clone()));
    }
    let mut dialog = answers.into_dialog(&question.text, Vec::new(), sender);
    if question.allows_several {
        dialog.allow_several();
    }
    dialog
}

fn choice(question: ChoiceQuestion, sender: Sender<ChoiceAnswer>) -> Dialog {
    let detail = DialogDetail::Text(question.detail);
    let mut dialog = Dialog::new(question.title, vec![detail], question.options, |answer| {
        let _ = sender.send(answer);
    });
    dialog.escape = Escape::Declines;
    dialog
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

    fn into_dialog(mut self, title: &str, details: Vec<DialogDetail>, sender: Sender<A>) -> Dialog {
        Dialog::new(title.to_owned(), details, self.labels, move |choice| {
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
