//! What a hook's exit code and output mean.

use anyhow::Result;
use serde_json::Value;

use super::Event;
use super::config::Hook;
use super::process::Exit;
use crate::base::json;
use crate::base::secrets::Secrets;
use crate::base::text::one_line;

#[derive(Default)]
pub struct Reply {
    /// The start of the hook's command line.
    pub hook: String,
    pub exit_code: Option<i32>,
    /// Why what is happening must not.
    pub block: Option<String>,
    /// Why all work must stop.
    pub halt: Option<String>,
    /// Why the user must approve the call.
    pub ask: Option<String>,
    pub allows: bool,
    pub new_input: Option<Value>,
    pub new_output: Option<String>,
    /// For the model.
    pub context: Option<String>,
    /// For the user.
    pub message: Option<String>,
    /// What went wrong, completing the sentence "the hook ...".
    pub failure: Option<String>,
}

impl Reply {
    pub fn new(hook: &Hook, exit: Result<Exit>, secrets: &Secrets) -> Self {
        let mut reply = match exit {
            Ok(exit) => Self::read(
                hook.event,
                exit.code,
                &secrets.scrub(&exit.stdout),
                &secrets.scrub(&exit.stderr),
            ),
            Err(error) => Self {
                failure: Some(format!("{error:#}")),
                ..Self::default()
            },
        };
        if hook.blocks_on_failure && reply.block.is_none() {
            reply.block = reply
                .failure
                .as_ref()
                .map(|failure| format!("the hook {failure}"));
        }
        Self {
            hook: one_line(&secrets.scrub(&hook.command), 60),
            ..reply
        }
    }

    fn read(event: Event, code: i32, stdout: &str, stderr: &str) -> Self {
        let takes_prose = matches!(event, Event::SessionStart | Event::UserPromptSubmit);
        let (output, malformed) = match stdout
            .starts_with('{')
            .then(|| json::parse::<Value>(stdout))
        {
            Some(Ok(output)) => (output, None),
            other => (
                Value::Null,
                other.and_then(Result::err).filter(|_| !takes_prose),
            ),
        };
        let text = |value: &Value| {
            value
                .as_str()
                .filter(|text| !text.trim().is_empty())
                .map(str::to_owned)
        };
        let own = &output["hookSpecificOutput"];
        let reason = || {
            let given = text(&own["permissionDecisionReason"]).or(text(&output["reason"]));
            given.unwrap_or_else(|| {
                if stderr.is_empty() {
                    "no reason was given"
                } else {
                    stderr
                }
                .to_owned()
            })
        };
        let says = |words: &[&str]| {
            let decisions = [&own["permissionDecision"], &output["decision"]]
                .into_iter()
                .filter_map(Value::as_str);
            decisions
                .into_iter()
                .any(|decision| words.iter().any(|word| word.eq_ignore_ascii_case(decision)))
        };
        let prose = Some(stdout.to_owned())
            .filter(|text| takes_prose && code == 0 && output.is_null() && !text.is_empty());
        Self {
            hook: String::new(),
            exit_code: Some(code),
            block: (code == 2 || says(&["block", "deny"])).then(reason),
            halt: (output["continue"] == false)
                .then(|| text(&output["stopReason"]).unwrap_or_else(reason)),
            ask: says(&["ask", "defer"]).then(reason),
            allows: says(&["allow", "approve"]),
            new_input: own
                .get("updatedInput")
                .filter(|input| input.is_object())
                .cloned(),
            new_output: own
                .get("updatedToolOutput")
                .filter(|output| !output.is_null())
                .map(tool_output),
            context: text(&own["additionalContext"]).or(prose),
            message: text(&output["systemMessage"]),
            failure: match (code, malformed) {
                (0, Some(error)) => Some(format!("printed JSON that is not valid: {error}")),
                (0 | 2, _) => None,
                _ if stderr.is_empty() => Some(format!("exited with {code}")),
                _ => Some(format!("exited with {code}: {}", one_line(stderr, 300))),
            },
        }
    }
}

/// The text in one of the shapes that `tool_response` has.
fn tool_output(output: &Value) -> String {
    let parts = [
        output,
        &output["stdout"],
        &output["stderr"],
        &output["file"]["content"],
        &output["content"],
    ];
    let texts: Vec<_> = parts.into_iter().filter_map(Value::as_str).collect();
    if texts.is_empty() {
        output.to_string()
    } else {
        texts.join("\n").trim_end().to_owned()
    }
}
