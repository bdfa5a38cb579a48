//! The hooks before and after a call.

use serde_json::{Value, json};
use throughline_context::{Call, Effect, Outcome};

use super::config::{Hook, Moment};
use super::output::{HookOutput, block_reason, pass_on_objections};
use super::{Caller, HookReport, Hooks};
use crate::base::dirs::resolve;
use crate::guard::{Access, Verdict};

/// What the hooks say of a call that is about to run.
pub struct BeforeTool {
    /// `None` if they leave it to the rules.
    pub hook_verdict: Option<Verdict>,
    pub report: HookReport,
}

impl Hooks {
    /// A hook may replace the input of `call`, after which `access` is out of date.
    pub async fn before_tool(
        &self,
        caller: &Caller,
        call: &mut Call,
        access: &Access,
    ) -> BeforeTool {
        let moment = Moment::PreToolUse;
        let hooks = self.hooks_for(moment, call, access).await;
        let mut outputs = Vec::new();
        if !hooks.is_empty() {
            let fields = self.call_fields(call);
            outputs = self.runner.run(caller, moment, &hooks, fields).await;
        }
        replace_input(call, &mut outputs);
        BeforeTool {
            hook_verdict: hook_verdict(&outputs),
            report: HookReport::new(caller, moment, &outputs),
        }
    }

    /// A hook may replace the text of `outcome`. The report's events belong after the result.
    pub async fn after_tool(
        &self,
        caller: &Caller,
        call: &Call,
        access: &Access,
        outcome: &mut Outcome,
        created_file: bool,
    ) -> HookReport {
        // As in Claude Code, a call that failed has no PostToolUse.
        if outcome.is_error {
            return HookReport::default();
        }
        let moment = Moment::PostToolUse;
        let hooks = self.hooks_for(moment, call, access).await;
        if hooks.is_empty() {
            return HookReport::default();
        }
        let mut fields = self.call_fields(call);
        fields["tool_response"] =
            tool_response(&call.name, &fields["tool_input"], outcome, created_file);
        let mut outputs = self.runner.run(caller, moment, &hooks, fields).await;

        let mut last_first = outputs.iter().rev();
        if let Some(text) = last_first.find_map(|output| output.new_output.clone()) {
            outcome.text = text;
            // Otherwise a cut would restore the file as the hook did not want it shown.
            if matches!(outcome.effect, Effect::Read(_)) {
                outcome.effect = Effect::None;
            }
        }
        let heading = format!("{} ran, but there is a problem", call.name);
        pass_on_objections(&mut outputs, &heading);
        HookReport::new(caller, moment, &outputs)
    }

    /// The hooks whose matcher fits the tool, and whose `if`, where there is one, fits the call.
    async fn hooks_for(&self, moment: Moment, call: &Call, access: &Access) -> Vec<&Hook> {
        let hooks = self.runner.config.matching(moment, &call.name);
        let conditions: Vec<_> = hooks.iter().flat_map(|hook| &hook.condition).collect();
        if conditions.is_empty() {
            return hooks;
        }
        let guard = &self.runner.guard;
        let met = guard.conditions_met(&conditions, &call.name, &call.input, access);
        let mut met = met.await.into_iter();
        let mut chosen = Vec::new();
        for hook in hooks {
            if hook.condition.is_none() || met.next() == Some(true) {
                chosen.push(hook);
            }
        }
        chosen
    }

    fn call_fields(&self, call: &Call) -> Value {
        let mut input = call.input.clone();
        if let Some(path) = call.input["file_path"].as_str()
            && !call.name.starts_with("mcp__")
        {
            // It is resolved, so that a hook that guards a path is not misled by `..` or a link.
            let path = resolve(&self.runner.config.dirs.absolute(path));
            input["file_path"] = json!(path.to_string_lossy());
        }
        json!({"tool_name": call.name, "tool_input": input, "tool_use_id": call.id})
    }
}

/// Gives `call` the input that the last hook to offer one wants, and tells the model so.
fn replace_input(call: &mut Call, outputs: &mut [HookOutput]) {
    for output in outputs.iter_mut().rev() {
        if let Some(input) = &output.new_input {
            call.input = input.clone();
            let own_words = output.context.take().unwrap_or_default();
            let context = format!(
                "{own_words}\nThe input of {} was changed to {input}",
                call.name
            );
            output.context = Some(context.trim().to_owned());
            return;
        }
    }
}

/// The strictest thing that any hook said.
fn hook_verdict(outputs: &[HookOutput]) -> Option<Verdict> {
    let halt = outputs.iter().find_map(|output| output.halt.clone());
    if let Some(reason) = block_reason(outputs).or(halt) {
        return Some(Verdict::Deny(format!("a hook blocked this call: {reason}")));
    }
    if let Some(reason) = outputs.iter().find_map(|output| output.ask.as_ref()) {
        let reason = format!("a hook wants it approved: {reason}");
        return Some(Verdict::AskEachTime(reason));
    }
    let is_allowed = outputs.iter().any(|output| output.allows);
    is_allowed.then_some(Verdict::Allow)
}

/// A result in the shape that Claude Code gives it.
fn tool_response(tool: &str, input: &Value, outcome: &Outcome, created_file: bool) -> Value {
    let path = &input["file_path"];
    let text = &outcome.text;
    match (tool, &outcome.effect) {
        ("Bash", _) => json!({"stdout": text, "stderr": "", "interrupted": false}),
        ("Read", Effect::Read(view)) => {
            let numbered = text.lines().filter_map(|line| line.split_once('\t'));
            let lines: Vec<_> = numbered.map(|(_number, line)| line).collect();
            let file = json!({
                "filePath": path,
                "content": lines.join("\n"),
                "numLines": lines.len(),
                "startLine": view.first,
                "totalLines": view.lines,
            });
            json!({"type": "text", "file": file})
        }
        ("Write", _) => {
            let kind = if created_file { "create" } else { "update" };
            json!({"type": kind, "filePath": path, "content": input["content"]})
        }
        ("Edit", _) => json!({
            "filePath": path,
            "oldString": input["old_string"],
            "newString": input["new_string"],
        }),
        _ => json!({"content": text}),
    }
}
