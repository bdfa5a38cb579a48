//! The hooks before and after a call.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};
use throughline_context::{Call, Effect, Outcome};

use super::hook::Hook;
use super::moment::Moment;
use super::output::{HookOutput, block_reason, pass_on_objections};
use super::response::{FileTexts, tool_response};
use super::{Caller, HookReport, Hooks};
use crate::base::dirs::resolve;
use crate::guard::{Access, Verdict};

const WITHHELD: &str =
    "The call ran. Its output is withheld, because the hook that checks it was interrupted.";

/// A call that has run.
pub struct FinishedCall<'a> {
    pub call: &'a Call,
    pub access: &'a Access,
    /// The file that it wrote, if any.
    pub file: Option<FileTexts<'a>>,
    pub duration: Duration,
}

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
        self.decide(caller, Moment::PreToolUse, call, access, &[])
            .await
    }

    /// Whether any hook wants a say before the user is asked about `tool`.
    pub fn answers_permission_requests(&self, caller: &Caller, tool: &str) -> bool {
        !self
            .runner
            .matching(caller, Moment::PermissionRequest, tool)
            .is_empty()
    }

    /// Like [`before_tool`](Self::before_tool), for a call that needs approval. `rules` would allow
    /// it for good.
    pub async fn before_asking(
        &self,
        caller: &Caller,
        call: &mut Call,
        access: &Access,
        rules: &[String],
    ) -> BeforeTool {
        self.decide(caller, Moment::PermissionRequest, call, access, rules)
            .await
    }

    async fn decide(
        &self,
        caller: &Caller,
        moment: Moment,
        call: &mut Call,
        access: &Access,
        rules: &[String],
    ) -> BeforeTool {
        let hooks = self.hooks_for(caller, moment, call, access).await;
        let mut outputs = Vec::new();
        if !hooks.is_empty() {
            let mut fields = self.call_fields(caller, call);
            if !rules.is_empty() {
                fields["permission_suggestions"] = suggestions(rules);
            }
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
        finished: &FinishedCall<'_>,
        outcome: &mut Outcome,
    ) -> HookReport {
        let call = finished.call;
        let moment = moment_after(outcome);
        let hooks = self.hooks_for(caller, moment, call, finished.access).await;
        if hooks.is_empty() {
            return HookReport::default();
        }
        let mut fields = self.call_fields(caller, call);
        fields["duration_ms"] = json!(finished.duration.as_millis());
        if outcome.is_error {
            fields["error"] = json!(outcome.text);
            fields["is_interrupt"] = json!(false);
        } else {
            fields["tool_response"] =
                tool_response(&call.name, &fields["tool_input"], outcome, finished.file);
        }
        let mut outputs = self.runner.run(caller, moment, &hooks, fields).await;

        let mut last_first = outputs.iter().rev();
        if let Some(text) = last_first.find_map(|output| output.new_output.clone()) {
            replace_output(outcome, text);
        }
        let heading = format!("{} ran, but there is a problem", call.name);
        pass_on_objections(&mut outputs, &heading);
        HookReport::new(caller, moment, &outputs)
    }

    /// Takes the place of [`after_tool`](Self::after_tool) when that is interrupted. A hook may be
    /// there to redact the output, so what it has not passed is not shown.
    pub fn withhold_unchecked(&self, caller: &Caller, call: &Call, outcome: &mut Outcome) {
        // The result of a write holds nothing but what the model wrote itself.
        if outcome.is_error || matches!(outcome.effect, Effect::Wrote { .. } | Effect::Answer(_)) {
            return;
        }
        let hooks = self
            .runner
            .matching(caller, Moment::PostToolUse, &call.name);
        if hooks.iter().any(|hook| !hook.in_background) {
            replace_output(outcome, WITHHELD.to_owned());
        }
    }

    /// The hooks whose matcher fits the tool, and whose `if`, where there is one, fits the call.
    async fn hooks_for(
        &self,
        caller: &Caller,
        moment: Moment,
        call: &Call,
        access: &Access,
    ) -> Vec<Rc<Hook>> {
        let hooks = self.runner.matching(caller, moment, &call.name);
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

    fn call_fields(&self, caller: &Caller, call: &Call) -> Value {
        let mut input = call.input.clone();
        if let Some(path) = call.input["file_path"].as_str()
            && !call.name.starts_with("mcp__")
        {
            // It is resolved, so that a hook that guards a path is not misled by `..` or a link.
            let path = resolve(&self.runner.config.workplace.absolute(path));
            input["file_path"] = json!(path.to_string_lossy());
        }
        let mut fields =
            json!({"tool_name": call.name, "tool_input": input, "tool_use_id": call.id});
        if let Some(name) = call.name.split("__").nth(1)
            && let Some(source) = caller.server_sources.get(name)
        {
            fields["mcp_server"] = json!({"name": name, "source": source});
        }
        fields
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

fn moment_after(outcome: &Outcome) -> Moment {
    if outcome.is_error {
        Moment::PostToolUseFailure
    } else {
        Moment::PostToolUse
    }
}

fn replace_output(outcome: &mut Outcome, text: String) {
    outcome.text = text;
    outcome.images.clear();
    // Otherwise a cut would restore the file as the hook did not want it shown.
    if matches!(outcome.effect, Effect::Read(_)) {
        outcome.effect = Effect::None;
    }
}

/// Allow rules in the shape in which Claude Code suggests them.
fn suggestions(rules: &[String]) -> Value {
    let mut parts = Vec::new();
    for rule in rules {
        parts.push(
            match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
                Some((tool, content)) => json!({"toolName": tool, "ruleContent": content}),
                None => json!({"toolName": rule}),
            },
        );
    }
    json!([{"type": "addRules", "rules": parts, "behavior": "allow", "destination": "localSettings"}])
}
