//! What the user can be asked. Each kind of question has its own type of answer.

use std::path::PathBuf;

use anyhow::Result;
use throughline_context::Call;
use tokio::sync::oneshot;

use super::{Listener, Notice, Source};
use crate::base::dirs::Dirs;
use crate::guard::trust;
use crate::tools::files::FileEdit;

/// A question, and where to send its answer. Dropping the sender gives the answer's default, which
/// always declines.
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Question {
    Permission(PermissionQuestion, oneshot::Sender<PermissionAnswer>),
    Trust(TrustQuestion, oneshot::Sender<TrustAnswer>),
    Plan(PlanQuestion, oneshot::Sender<PlanAnswer>),
    Model(ModelQuestion, oneshot::Sender<ModelAnswer>),
    Choice(ChoiceQuestion, oneshot::Sender<ChoiceAnswer>),
    /// The answer is the index of an item.
    Pick(PickQuestion, oneshot::Sender<Option<usize>>),
}

/// May this call run?
#[derive(Clone, Debug)]
pub struct PermissionQuestion {
    pub call: Call,
    /// What it would do: the command, the address, or the file and its diff. Show all of it.
    pub preview: String,
    /// For a Write or an Edit, the file as it is and as it would be.
    pub edit: Option<FileEdit>,
    /// What the model says that the call is for. Nothing has checked it.
    pub description: Option<String>,
    /// Why it needs approval, as a clause that can follow "because".
    pub reason: String,
    /// The rules that [`PermissionAnswer::Conversation`] and [`PermissionAnswer::Always`] would
    /// add. If there are none, offer neither.
    pub rules: Vec<String>,
    /// The type of the subagent that asks, or `None` for the main agent.
    pub subagent: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PermissionAnswer {
    Once,
    /// Yes, and the rules hold until the user leaves this conversation.
    Conversation,
    /// Yes, and the rules are saved for this project.
    Always,
    /// Yes, with this input in place of the model's. Deny rules are checked again.
    Changed(serde_json::Value),
    #[default]
    No,
    /// No, for this reason, which is a program's and is not kept as the user's words.
    Denied(String),
    /// No, and these words are for the model.
    Reply(String),
}

/// May this folder's own configuration run things, now and from now on?
#[derive(Clone, Debug)]
pub struct TrustQuestion {
    pub folder: PathBuf,
    /// What waits for trust, as phrases such as "hooks, env in .claude/settings.json".
    pub waiting: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TrustAnswer {
    Yes,
    #[default]
    No,
}

/// May the model leave plan mode and carry out this plan?
#[derive(Clone, Debug)]
pub struct PlanQuestion {
    pub plan: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum PlanAnswer {
    Approve,
    /// Approve, and accept edits without asking.
    ApproveWithEdits,
    #[default]
    KeepPlanning,
    /// Keep planning, for this reason, which is a program's and is not kept as the user's words.
    Denied(String),
    /// Keep planning, and these words are for the model.
    Reply(String),
}

/// Something that the model wants to know.
#[derive(Clone, Debug)]
pub struct ModelQuestion {
    pub text: String,
    /// The answers that it suggests. There may be none.
    pub suggestions: Vec<String>,
    /// Whether several suggestions may be chosen. The answer then has one on each line.
    pub allows_several: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ModelAnswer {
    /// One of the suggestions, or the user's own words.
    Text(String),
    #[default]
    Declined,
}

/// One of a few courses, such as what to do with the files in a rewind.
#[derive(Clone, Debug)]
pub struct ChoiceQuestion {
    pub title: String,
    /// What is being decided on. Show all of it.
    pub detail: String,
    pub options: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ChoiceAnswer {
    /// The index of an option.
    Chose(usize),
    /// The user's own words instead of any option.
    Said(String),
    #[default]
    Declined,
}

/// One item of a list that may be long, such as which conversation to resume.
#[derive(Clone, Debug)]
pub struct PickQuestion {
    pub title: String,
    pub items: Vec<PickItem>,
}

#[derive(Clone, Debug, Default)]
pub struct PickItem {
    pub label: String,
    /// A line that tells it from others like it.
    pub about: String,
    /// More text that a search finds it by.
    pub searchable: String,
}

/// Ties a kind of question to its type of answer.
pub trait Ask {
    type Answer: Default;
    /// Whether a program that approves calls is asked it too, and not only a person.
    const IS_ABOUT_A_CALL: bool;

    fn with_sender(self, sender: oneshot::Sender<Self::Answer>) -> Question;
}

macro_rules! impl_ask {
    ($variant:ident, $question:ty, $answer:ty, about_a_call: $about_a_call:literal) => {
        impl Ask for $question {
            type Answer = $answer;
            const IS_ABOUT_A_CALL: bool = $about_a_call;

            fn with_sender(self, sender: oneshot::Sender<$answer>) -> Question {
                Question::$variant(self, sender)
            }
        }
    };
}

impl_ask!(Permission, PermissionQuestion, PermissionAnswer, about_a_call: true);
impl_ask!(Trust, TrustQuestion, TrustAnswer, about_a_call: false);
impl_ask!(Plan, PlanQuestion, PlanAnswer, about_a_call: true);
impl_ask!(Model, ModelQuestion, ModelAnswer, about_a_call: true);
impl_ask!(Choice, ChoiceQuestion, ChoiceAnswer, about_a_call: false);
impl_ask!(Pick, PickQuestion, Option<usize>, about_a_call: false);

pub(super) async fn ask<Q: Ask>(listener: &Listener, source: &Source, question: Q) -> Q::Answer {
    let (sender, answer) = oneshot::channel();
    listener(source, Notice::Question(question.with_sender(sender)));
    answer.await.unwrap_or_default()
}

/// Whether the folder is trusted: by `--trust`, by an earlier answer, or by an answer from `user`
/// now, which is remembered. A folder that has nothing to trust is not asked about.
pub async fn decide_trust(dirs: &Dirs, flag: bool, user: Option<&Listener>) -> Result<bool> {
    if flag || trust::is_remembered(dirs) {
        return Ok(true);
    }
    let Some(user) = user else { return Ok(false) };
    let waiting = trust::awaiting(dirs)?;
    if waiting.is_empty() {
        return Ok(false);
    }
    let folder = dirs.project.clone();
    let answer = ask(user, &Source::default(), TrustQuestion { folder, waiting }).await;
    if answer == TrustAnswer::No {
        return Ok(false);
    }
    trust::remember(dirs)?;
    Ok(true)
}
