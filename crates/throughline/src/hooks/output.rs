//! What a hook's exit code and output mean.

use anyhow::Result;
use serde_json::Value;

use super::hook::Hook;
use super::moment::Moment;
use super::process::HookExit;
use crate::base::json;
use crate::base::secrets::Secrets;
use crate::base::text::{clip, one_line};

/// The most of a hook's words that is passed on, which is Claude Code's limit too.
pub const MOST_CHARS: usize = 10_000;
/// The exit code with which a hook blocks what is happening.
const BLOCKING_CODE: i32 = 2;
/// Enough of a command line to tell which hook it is.
const NAME_CHARS: usize = 60;
/// Enough of what a failed hook printed to show why, in a warning of a few lines.
const STDERR_CHARS: usize = 300;

#[derive(Default)]
pub struct HookOutput {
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

impl HookOutput {
    pub fn new(hook: &Hook, exit: Result<HookExit>, secrets: &Secrets) -> Self {
        let mut output = Self {
            hook: one_line(&secrets.scrub(hook.kind.name()), NAME_CHARS),
            ..Self::default()
        };
        match exit {
            Ok(exit) => {
                let stdout = secrets.scrub(&exit.stdout);
                let stderr = secrets.scrub(&exit.stderr);
                output.read_exit(hook.moment, exit.code, &stdout, &stderr);
            }
            Err(error) => output.failure = Some(format!("{error:#}")),
        }
        if hook.blocks_on_failure
            && output.block.is_none()
            && let Some(failure) = &output.failure
        {
            output.block = Some(format!("the hook {failure}"));
        }
        output
    }

    fn read_exit(&mut self, moment: Moment, code: i32, stdout: &str, stderr: &str) {
        self.exit_code = Some(code);
        let mut printed = Value::Null;
        if stdout.starts_with('{') {
            match json::parse(stdout) {
                Ok(value) => printed = value,
                Err(error) if code == 0 && !moment.takes_prose() => {
                    self.failure = Some(format!("printed JSON that is not valid: {error}"));
                }
                Err(_) => {}
            }
        }
        self.read_json(&printed, code == BLOCKING_CODE, stderr);

        if code == 0 && printed.is_null() && moment.takes_prose() && !stdout.is_empty() {
            self.context = Some(stdout.to_owned());
        }
        if code != 0 && code != BLOCKING_CODE {
            self.failure = Some(if stderr.is_empty() {
                format!("exited with {code}")
            } else {
                format!("exited with {code}: {}", one_line(stderr, STDERR_CHARS))
            });
        }
    }

    fn read_json(&mut self, printed: &Value, code_blocks: bool, stderr: &str) {
        let specific = &printed["hookSpecificOutput"];
        let fallback = if stderr.is_empty() {
            "no reason was given"
        } else {
            stderr
        };
        // A PermissionRequest hook answers in an object of its own.
        let answer = &specific["decision"];
        let reason = text(&specific["permissionDecisionReason"])
            .or(text(&answer["message"]))
            .or(text(&printed["reason"]))
            .unwrap_or(fallback.to_owned());
        let decisions = [
            &specific["permissionDecision"],
            &printed["decision"],
            &answer["behavior"],
        ];
        let says = |word: &str| {
            let mut decisions = decisions.iter().filter_map(|decision| decision.as_str());
            decisions.any(|decision| decision.eq_ignore_ascii_case(word))
        };

        if code_blocks || says("block") || says("deny") {
            self.block = Some(reason.clone());
        }
        if says("ask") || says("defer") {
            self.ask = Some(reason.clone());
        }
        if printed["continue"] == false || answer["interrupt"] == true {
            self.halt = Some(text(&printed["stopReason"]).unwrap_or(reason));
        }
        self.allows = says("allow") || says("approve");
        let inputs = [&specific["updatedInput"], &answer["updatedInput"]];
        self.new_input = inputs.into_iter().find(|input| input.is_object()).cloned();
        let outputs = [
            &specific["updatedToolOutput"],
            &specific["updatedMCPToolOutput"],
        ];
        self.new_output = outputs
            .into_iter()
            .find(|output| !output.is_null())
            .map(tool_output);
        self.context = text(&specific["additionalContext"]);
        self.message = text(&printed["systemMessage"]);
    }
}

/// Every reason that was given for blocking, if any was.
pub fn block_reason(outputs: &[HookOutput]) -> Option<String> {
    let reasons: Vec<_> = outputs
        .iter()
        .filter_map(|output| output.block.as_deref())
        .collect();
    if reasons.is_empty() {
        return None;
    }
    Some(clip(&reasons.join("\n"), MOST_CHARS).into_owned())
}

/// Where nothing is left to prevent, a block is a message to the model.
pub fn pass_on_objections(outputs: &mut [HookOutput], heading: &str) {
    for output in outputs {
        if let Some(reason) = &output.block {
            let context = output.context.take().unwrap_or_default();
            output.context = Some(format!("{heading}: {reason}\n{context}"));
        }
    }
}

/// `value`, if it is a string that is not blank.
fn text(value: &Value) -> Option<String> {
    let text = value.as_str().filter(|text| !text.trim().is_empty())?;
    Some(text.to_owned())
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
    let mut texts: Vec<_> = parts.into_iter().filter_map(Value::as_str).collect();
    if let Some(blocks) = output.as_array().or(output["content"].as_array()) {
        texts.extend(blocks.iter().filter_map(|block| block["text"].as_str()));
    }
    if texts.is_empty() {
        output.to_string()
    } else {
        texts.join("\n").trim_end().to_owned()
    }
}
