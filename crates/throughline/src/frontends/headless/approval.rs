//! `--permission-prompt-tool`: a program decides what a person would have been asked.
//!
//! Whether it is the driving program or an MCP tool, it is shown a call and answers as the Agent
//! SDK's `can_use_tool` does. Plans and the model's questions are calls too.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use throughline_context::Call;
use tokio::sync::oneshot;

use super::sdk::Program;
use crate::base::json;
use crate::base::print::print_to_stderr;
use crate::frontends::requests::answer_with;
use crate::session::Handle;
use crate::session::protocol::{
    Command, Mode, ModelAnswer, ModelQuestion, Notice, PermissionAnswer, PermissionQuestion,
    PlanAnswer, Question,
};

#[derive(Clone)]
pub enum Approver {
    Program(Rc<Program>),
    /// The full name of an MCP tool.
    Tool(String),
}

pub struct Approvals {
    line: ApproverLine,
    /// The latest call of each tool, since a plan or a question does not say which call it is from.
    latest_calls: HashMap<String, Call>,
}

#[derive(Clone)]
struct ApproverLine {
    approver: Approver,
    session: Handle,
}

#[derive(Deserialize)]
#[serde(
    tag = "behavior",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
enum Decision {
    Allow {
        updated_input: Option<Value>,
        updated_permissions: Option<Vec<PermissionUpdate>>,
    },
    Deny {
        message: Option<String>,
        interrupt: Option<bool>,
    },
}

#[derive(Deserialize)]
struct PermissionUpdate {
    r#type: String,
    behavior: Option<String>,
    #[serde(default)]
    rules: Vec<Value>,
    mode: Option<String>,
    destination: Option<String>,
}

impl Approvals {
    pub fn new(approver: Approver, session: Handle) -> Self {
        Self {
            line: ApproverLine { approver, session },
            latest_calls: HashMap::new(),
        }
    }

    /// Has the approver answer `notice` if it is a question. Any other kind of question declines.
    pub fn take(&mut self, notice: Notice) {
        let line = self.line.clone();
        match notice {
            Notice::Calling { call, .. } => {
                self.latest_calls.insert(call.name.clone(), call);
            }
            Notice::Question(Question::Permission(question, sender)) => {
                answer_with(sender, line.permission(question));
            }
            Notice::Question(Question::Plan(_, sender)) => {
                if let Some(call) = self.latest_calls.get("ExitPlanMode") {
                    answer_with(sender, line.plan(call.clone()));
                }
            }
            Notice::Question(Question::Model(question, sender)) => {
                if let Some(call) = self.latest_calls.get("AskUserQuestion") {
                    answer_with(sender, line.for_model(call.clone(), question));
                }
            }
            _ => {}
        }
    }
}

impl ApproverLine {
    async fn permission(self, question: PermissionQuestion) -> PermissionAnswer {
        let suggested: Vec<Value> = question
            .rules
            .iter()
            .map(|rule| rule_fields(rule))
            .collect();
        let mut request = request_for(&question.call);
        request["decision_reason"] = json!(question.reason);
        if !suggested.is_empty() {
            request["permission_suggestions"] = json!([{
                "type": "addRules",
                "rules": suggested,
                "behavior": "allow",
                "destination": "session",
            }]);
        }
        let (input, updates) = match self.decision(request).await {
            Decision::Deny { message, .. } => {
                return PermissionAnswer::Denied(message.unwrap_or("it was denied".to_owned()));
            }
            Decision::Allow {
                updated_input,
                updated_permissions,
            } => (updated_input, updated_permissions.unwrap_or_default()),
        };
        let mut answer = PermissionAnswer::Once;
        for update in updates {
            match self.apply(&update, &suggested) {
                Ok(Some(lasting)) => answer = lasting,
                Ok(None) => {}
                Err(error) => {
                    print_to_stderr(&format!("warning: {error:#}"));
                    return PermissionAnswer::Denied(format!("{error:#}"));
                }
            }
        }
        match input {
            Some(input) if input != question.call.input => PermissionAnswer::Changed(input),
            _ => answer,
        }
    }

    /// Makes a change of permissions that came with a yes, or returns the answer that makes it.
    /// One that would restrict and cannot be made is an error, since the yes may depend on it.
    fn apply(
        &self,
        update: &PermissionUpdate,
        suggested: &[Value],
    ) -> Result<Option<PermissionAnswer>> {
        let kind = update.r#type.as_str();
        let allows = update.behavior.as_deref() == Some("allow");
        if kind == "setMode" {
            let mode = update.mode.as_deref().and_then(Mode::named);
            let mode = mode.context("the update setMode names no permission mode")?;
            self.session.send(Command::SetMode(mode));
            return Ok(None);
        }
        let only_loosens = (kind == "addRules" && allows) || kind == "addDirectories";
        anyhow::ensure!(
            only_loosens,
            "the approval came with a permission update ({kind}) that is not supported"
        );
        if suggested.is_empty() || !suggested.iter().all(|rule| update.rules.contains(rule)) {
            print_to_stderr("warning: only the suggested rules can be added; allowing this once");
            return Ok(None);
        }
        if update.destination.as_deref() == Some("localSettings") {
            return Ok(Some(PermissionAnswer::Always));
        }
        Ok(Some(PermissionAnswer::Conversation))
    }

    async fn plan(self, call: Call) -> PlanAnswer {
        match self.decision(request_for(&call)).await {
            Decision::Allow {
                updated_permissions,
                ..
            } => {
                let mut updates = updated_permissions.into_iter().flatten();
                if updates.any(|update| update.mode.as_deref() == Some("acceptEdits")) {
                    return PlanAnswer::ApproveWithEdits;
                }
                PlanAnswer::Approve
            }
            Decision::Deny { message, .. } => message.map(PlanAnswer::Denied).unwrap_or_default(),
        }
    }

    /// Questions come one at a time. The answer is added to the input, under the question's text.
    async fn for_model(self, mut call: Call, question: ModelQuestion) -> ModelAnswer {
        if let Some(questions) = call.input["questions"].as_array_mut() {
            questions.retain(|asked| asked["question"] == question.text);
        }
        let Decision::Allow {
            updated_input: Some(input),
            ..
        } = self.decision(request_for(&call)).await
        else {
            return ModelAnswer::Declined;
        };
        match &input["answers"][&question.text] {
            Value::String(answer) => ModelAnswer::Text(answer.clone()),
            Value::Array(answers) => {
                let lines: Vec<&str> = answers.iter().filter_map(Value::as_str).collect();
                ModelAnswer::Text(lines.join("\n"))
            }
            _ => ModelAnswer::Declined,
        }
    }

    /// An approver that fails has not approved.
    async fn decision(&self, request: Value) -> Decision {
        let decision = self.consult(request).await.unwrap_or_else(|error| {
            let problem = format!("the permission prompt tool failed: {error:#}");
            print_to_stderr(&format!("warning: {problem}"));
            Decision::Deny {
                message: Some(problem),
                interrupt: None,
            }
        });
        if let Decision::Deny {
            interrupt: Some(true),
            ..
        } = decision
        {
            self.session.send(Command::Cancel);
        }
        decision
    }

    async fn consult(&self, mut request: Value) -> Result<Decision> {
        let response = match &self.approver {
            Approver::Program(program) => {
                request["subtype"] = json!("can_use_tool");
                program.request(request).await?
            }
            Approver::Tool(name) => {
                let (reply, printed) = oneshot::channel();
                self.session.send(Command::CallTool {
                    name: name.clone(),
                    arguments: json!({
                        "tool_name": request["tool_name"],
                        "input": request["input"],
                        "tool_use_id": request["tool_use_id"],
                    }),
                    reply,
                });
                let text = printed.await?.map_err(anyhow::Error::msg)?;
                json::parse(&text).context("its result is not JSON")?
            }
        };
        Decision::deserialize(response).context("its answer is not valid")
    }
}

fn request_for(call: &Call) -> Value {
    json!({"tool_name": call.name, "input": call.input, "tool_use_id": call.id})
}

/// A rule such as `Bash(git log *)`, in the SDK's shape.
fn rule_fields(rule: &str) -> Value {
    match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((tool, content)) => json!({"toolName": tool, "ruleContent": content}),
        None => json!({"toolName": rule}),
    }
}
