//! Puts a session's questions to the user, through the editor.
//!
//! Every editor takes permission requests, so any question with a fixed set of answers is one. The
//! model's questions use a form where the editor has those, so that the user can answer in words.

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SessionUpdate, ToolCall, ToolCallContent, ToolCallId,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use serde_json::{Value, json};

use super::editor::Editor;
use super::markdown::{escaped, fenced, verbatim};
use super::{calls, rpc};
use crate::frontends::requests::answer_with;
use crate::session::Handle;
use crate::session::protocol::{
    ChoiceAnswer, ChoiceQuestion, Command, ModelAnswer, ModelQuestion, PermissionAnswer,
    PermissionQuestion, PickQuestion, PlanAnswer, PlanQuestion, Question, Source, TrustAnswer,
    TrustQuestion,
};

/// Editors show each answer as a button, and cannot search them.
const MOST_ITEMS_TO_PICK_FROM: usize = 20;

pub struct Asker {
    pub editor: Editor,
    pub session: Handle,
}

/// One of the answers on offer.
struct Button<A> {
    label: String,
    kind: PermissionOptionKind,
    answer: A,
}

fn once<A>(label: impl Into<String>, answer: A) -> Button<A> {
    Button {
        label: label.into(),
        kind: PermissionOptionKind::AllowOnce,
        answer,
    }
}

fn lasting<A>(label: impl Into<String>, answer: A) -> Button<A> {
    Button {
        kind: PermissionOptionKind::AllowAlways,
        ..once(label, answer)
    }
}

fn declining<A: Default>(label: &str) -> Button<A> {
    Button {
        kind: PermissionOptionKind::RejectOnce,
        ..once(label, A::default())
    }
}

impl Asker {
    pub fn ask(self, source: Source, question: Question) {
        match question {
            Question::Permission(asked, sender) => {
                answer_with(sender, self.permission(source, asked));
            }
            Question::Plan(asked, sender) => answer_with(sender, self.plan(asked)),
            Question::Model(asked, sender) => answer_with(sender, self.for_model(asked)),
            Question::Choice(asked, sender) => answer_with(sender, self.choice(asked)),
            Question::Pick(asked, sender) => answer_with(sender, self.pick(asked)),
            Question::Trust(asked, sender) => {
                answer_with(sender, async move {
                    self.trust(&asked).await.unwrap_or_default()
                });
            }
        }
    }

    /// `None` if the user has cancelled the turn instead.
    pub async fn trust(&self, question: &TrustQuestion) -> Option<TrustAnswer> {
        let title = format!("Trust {}?", question.folder.display());
        let detail = format!(
            "Its own configuration can run commands, and is skipped until you do:\n{}",
            fenced(&question.waiting.join("\n"))
        );
        let buttons = vec![
            lasting("Trust this folder", TrustAnswer::Yes),
            declining("Go on without it"),
        ];
        let card = Card::show(&self.editor, title, detail, ToolKind::Other);
        self.offer(card.call(), buttons).await
    }

    async fn permission(self, source: Source, question: PermissionQuestion) -> PermissionAnswer {
        let mut buttons = vec![once("Allow once", PermissionAnswer::Once)];
        if !question.rules.is_empty() {
            let rules = question.rules.join(", ");
            buttons.push(lasting(
                format!("Allow {rules} in this conversation"),
                PermissionAnswer::Conversation,
            ));
            buttons.push(lasting(
                format!("Always allow {rules} in this project"),
                PermissionAnswer::Always,
            ));
        }
        buttons.push(declining("Refuse"));

        let why = escaped(&format!("This asks because {}.", question.reason));
        // Reading a file that the user has mentioned is no call of the model's.
        if question.call.id.is_empty() {
            let title = format!("Attach {}?", question.preview);
            return self.on_a_card(title, why, ToolKind::Read, buttons).await;
        }
        let preview = match question.edit {
            Some(edit) => calls::diff(edit),
            None => calls::output(&question.preview),
        };
        let id = calls::id_of(&source, &question.call.id);
        let fields = ToolCallUpdateFields::new()
            .kind(calls::kind(&question.call.name))
            .status(ToolCallStatus::Pending)
            .content(vec![preview, why.into()])
            .raw_input(question.call.input);
        let call = ToolCallUpdate::new(id.clone(), fields);
        let answer = self.offer_in_turn(call, buttons).await;
        if answer != PermissionAnswer::No {
            send_status(&self.editor, id, ToolCallStatus::InProgress);
        }
        answer
    }

    async fn plan(self, question: PlanQuestion) -> PlanAnswer {
        let buttons = vec![
            once("Yes", PlanAnswer::Approve),
            lasting("Yes, and accept edits", PlanAnswer::ApproveWithEdits),
            declining("Keep planning"),
        ];
        let title = "Carry out this plan?".to_owned();
        self.on_a_card(title, question.plan, ToolKind::SwitchMode, buttons)
            .await
    }

    async fn for_model(self, question: ModelQuestion) -> ModelAnswer {
        if self.editor.shows_forms() {
            let request = form(&self.editor, &question);
            let response = self.editor.line.request("elicitation/create", request);
            return answer_in_form(&response.await.unwrap_or_default());
        }
        let mut buttons = Vec::new();
        for suggestion in question.suggestions {
            buttons.push(once(&suggestion, ModelAnswer::Text(suggestion.clone())));
        }
        buttons.push(declining("Do not answer"));
        self.on_a_card(question.text, String::new(), ToolKind::Other, buttons)
            .await
    }

    async fn choice(self, question: ChoiceQuestion) -> ChoiceAnswer {
        let mut buttons = Vec::new();
        for (index, option) in question.options.into_iter().enumerate() {
            buttons.push(once(option, ChoiceAnswer::Chose(index)));
        }
        buttons.push(declining("None of these"));
        let detail = verbatim(&question.detail);
        self.on_a_card(question.title, detail, ToolKind::Other, buttons)
            .await
    }

    async fn pick(self, question: PickQuestion) -> Option<usize> {
        let mut buttons = Vec::new();
        let items = question.items.into_iter().take(MOST_ITEMS_TO_PICK_FROM);
        for (index, item) in items.enumerate() {
            buttons.push(once(item.label, Some(index)));
        }
        buttons.push(declining("None of these"));
        self.on_a_card(question.title, String::new(), ToolKind::Other, buttons)
            .await
    }

    async fn on_a_card<A: Default>(
        &self,
        title: String,
        markdown: String,
        kind: ToolKind,
        buttons: Vec<Button<A>>,
    ) -> A {
        let card = Card::show(&self.editor, title, markdown, kind);
        self.offer_in_turn(card.call(), buttons).await
    }

    /// A request that the editor cancels is no refusal: it stops the turn, which voids the question.
    async fn offer_in_turn<A: Default>(&self, call: ToolCallUpdate, buttons: Vec<Button<A>>) -> A {
        if let Some(answer) = self.offer(call, buttons).await {
            return answer;
        }
        self.session.send(Command::Cancel);
        std::future::pending().await
    }

    /// `None` if the editor has cancelled. Any other response that names no button declines.
    async fn offer<A: Default>(&self, call: ToolCallUpdate, buttons: Vec<Button<A>>) -> Option<A> {
        let mut options = Vec::new();
        for (index, button) in buttons.iter().enumerate() {
            let option = PermissionOption::new(index.to_string(), &button.label, button.kind);
            options.push(option);
        }
        let request = RequestPermissionRequest::new(self.editor.session.clone(), call, options);
        let line = &self.editor.line;
        let response: anyhow::Result<RequestPermissionResponse> =
            line.request("session/request_permission", request).await;
        let index: Option<usize> = match response.map(|response| response.outcome) {
            Ok(RequestPermissionOutcome::Cancelled) => return None,
            Ok(RequestPermissionOutcome::Selected(chosen)) => chosen.option_id.0.parse().ok(),
            _ => None,
        };
        let pressed = index.and_then(|index| buttons.into_iter().nth(index));
        Some(pressed.map(|button| button.answer).unwrap_or_default())
    }
}

/// A permission request is always about a tool call, so other questions are shown as one. It is
/// closed when it is dropped.
struct Card<'a> {
    editor: &'a Editor,
    call: ToolCall,
}

impl<'a> Card<'a> {
    fn show(editor: &'a Editor, title: String, markdown: String, kind: ToolKind) -> Self {
        let mut call = ToolCall::new(uuid::Uuid::new_v4().to_string(), title).kind(kind);
        if !markdown.is_empty() {
            call = call.content(vec![ToolCallContent::from(markdown)]);
        }
        rpc::send_update(&editor.session, SessionUpdate::ToolCall(call.clone()));
        Self { editor, call }
    }

    fn call(&self) -> ToolCallUpdate {
        self.call.clone().into()
    }
}

impl Drop for Card<'_> {
    fn drop(&mut self) {
        let id = self.call.tool_call_id.clone();
        send_status(self.editor, id, ToolCallStatus::Completed);
    }
}

fn send_status(editor: &Editor, id: ToolCallId, status: ToolCallStatus) {
    let update = ToolCallUpdate::new(id, ToolCallUpdateFields::new().status(status));
    rpc::send_update(&editor.session, SessionUpdate::ToolCallUpdate(update));
}

/// A form with the model's suggestions, and a field for the user's own words.
fn form(editor: &Editor, question: &ModelQuestion) -> Value {
    let mut fields = json!({});
    if !question.suggestions.is_empty() {
        let one_of = json!({"type": "string", "enum": question.suggestions});
        fields["choice"] = if question.allows_several {
            json!({"type": "array", "items": one_of})
        } else {
            one_of
        };
    }
    fields["words"] = json!({"type": "string", "title": "In your own words"});
    json!({
        "sessionId": editor.session,
        "mode": "form",
        "message": question.text,
        "requestedSchema": {"type": "object", "properties": fields},
    })
}

fn answer_in_form(response: &Value) -> ModelAnswer {
    let content = &response["content"];
    let mut parts = vec![&content["choice"]];
    parts.extend(content["choice"].as_array().into_iter().flatten());
    parts.push(&content["words"]);
    let mut lines: Vec<&str> = parts.into_iter().filter_map(Value::as_str).collect();
    lines.retain(|line| !line.trim().is_empty());
    if response["action"] != "accept" || lines.is_empty() {
        return ModelAnswer::Declined;
    }
    ModelAnswer::Text(lines.join("\n"))
}
