//! `Skill`: what the model is offered. The agent loads the skill.

use serde::Deserialize;
use serde_json::json;
use throughline_context::Tool;

use super::define;

#[derive(Deserialize)]
pub struct Input {
    pub skill: String,
    pub args: Option<String>,
}

pub fn tool() -> Tool {
    let properties = json!({"skill": {"type": "string"}, "args": {"type": "string"}});
    define(
        "Skill",
        include_str!("../prompts/tools/skill.md"),
        &["skill"],
        properties,
    )
}
