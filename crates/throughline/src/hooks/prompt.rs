//! A hook that asks a model for its opinion.

use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::json;

use super::hook::PromptHook;
use super::moment::Moment;
use super::process::HookExit;

const INPUT_PLACEHOLDER: &str = "$ARGUMENTS";

/// Sends one message to a model, outside any conversation, and returns its answer.
pub type AskModel = Rc<dyn Fn(ModelQuery) -> LocalBoxFuture<'static, Result<String>>>;

pub struct ModelQuery {
    /// `None` for the caller's own.
    pub model: Option<String>,
    pub system: &'static str,
    pub message: String,
}

#[derive(Deserialize)]
struct Opinion {
    ok: bool,
    reason: Option<String>,
}

/// The error completes the sentence "the hook ...".
pub async fn ask(
    hook: &PromptHook,
    moment: Moment,
    input: &str,
    ask_model: &AskModel,
) -> Result<HookExit> {
    let message = if hook.prompt.contains(INPUT_PLACEHOLDER) {
        hook.prompt.replace(INPUT_PLACEHOLDER, input.trim_end())
    } else {
        format!("{}\n\n{input}", hook.prompt)
    };
    let query = ModelQuery {
        model: hook.model.clone(),
        system: include_str!("../prompts/hook.md"),
        message,
    };
    let answer = ask_model(query).await.context("could not ask its model")?;
    let opinion = opinion_in(&answer).context(r#"got no {"ok": ...} from its model"#)?;
    if opinion.ok {
        return Ok(HookExit::printing(""));
    }
    // As in Claude Code, an objection to a call ends the turn too.
    let goes_on =
        hook.continue_on_block || !matches!(moment, Moment::PreToolUse | Moment::PostToolUse);
    let output = json!({"decision": "block", "reason": opinion.reason, "continue": goes_on});
    Ok(HookExit::printing(&output.to_string()))
}

/// Models often put a fence or a sentence around the JSON.
fn opinion_in(answer: &str) -> Option<Opinion> {
    let object = answer.get(answer.find('{')?..=answer.rfind('}')?)?;
    serde_json::from_str(object).ok()
}
