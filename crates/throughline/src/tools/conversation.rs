//! The tools that act on the conversation itself. The agent runs them; this is what the model is
//! offered.

use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::define;

#[derive(Deserialize)]
pub struct Delegation {
    pub prompt: String,
    pub subagent_type: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
}

impl Delegation {
    pub fn kind(&self) -> &str {
        self.subagent_type
            .as_deref()
            .filter(|kind| !kind.is_empty())
            .unwrap_or("general-purpose")
    }
}

#[derive(Deserialize)]
pub struct Questions {
    pub questions: Vec<AskedQuestion>,
}

#[derive(Deserialize)]
pub struct AskedQuestion {
    pub question: String,
    #[serde(default)]
    pub options: Vec<AnswerOption>,
    #[serde(default, rename = "multiSelect")]
    pub multi_select: bool,
}

#[derive(Deserialize)]
pub struct AnswerOption {
    pub label: String,
    #[serde(default)]
    pub description: String,
}

#[derive(Deserialize)]
pub struct Proposal {
    #[serde(default)]
    pub plan: String,
}

pub fn tools() -> [Tool; 4] {
    let string = json!({"type": "string"});
    let list = |fields| json!({"type": "array", "items": {"type": "object", "properties": fields}});
    let delegation =
        json!({"description": string, "prompt": string, "subagent_type": string, "model": string});
    let questions = list(
        json!({"question": string, "multiSelect": {"type": "boolean"}, "options": list(json!({"label": string, "description": string}))}),
    );
    [
        define(
            "Agent",
            include_str!("../prompts/tools/agent.md"),
            &["description", "prompt"],
            delegation,
        ),
        define(
            "AskUserQuestion",
            include_str!("../prompts/tools/ask.md"),
            &["questions"],
            json!({"questions": questions}),
        ),
        define(
            "EnterPlanMode",
            include_str!("../prompts/tools/enter_plan_mode.md"),
            &[],
            json!({}),
        ),
        define(
            "ExitPlanMode",
            include_str!("../prompts/tools/exit_plan_mode.md"),
            &["plan"],
            json!({"plan": string}),
        ),
    ]
}
