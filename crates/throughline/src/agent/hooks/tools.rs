//! The hooks before and after a call.

use anyhow::Result;
use serde_json::{Value, json};
use throughline_context::{Call, Effect, Outcome};

use super::{Moment, blocked, pass_on_objections};
use crate::agent::Agent;
use crate::guard::Verdict;
use crate::guard::hooks::Reply;
use crate::tools::{Invocation, Output};

impl Agent {
    /// What the hooks say of `call`, if anything. They may replace its input.
    pub(in crate::agent) async fn before_tool(
        &mut self,
        call: &mut Call,
    ) -> Result<Option<Verdict>> {
        let mut replies = self.fire_for(Moment::PreToolUse, call, None).await;
        if let Some(reply) = replies.iter_mut().rfind(|reply| reply.new_input.is_some()) {
            call.input = reply.new_input.clone().unwrap_or_default();
            let context = reply.context.take().unwrap_or_default();
            reply.context = Some(
                format!(
                    "{context}\nThe input of {} was changed to {}",
                    call.name, call.input
                )
                .trim()
                .to_owned(),
            );
        }
        self.keep(Moment::PreToolUse, &replies)?;
        let denial = blocked(&replies).or(replies.iter().find_map(|reply| reply.halt.clone()));
        let question = replies.iter().find_map(|reply| reply.ask.as_ref());
        Ok(
            (denial.map(|reason| Verdict::Deny(format!("a hook blocked this call: {reason}"))))
                .or(question
                    .map(|reason| Verdict::insist(format!("a hook wants it approved: {reason}"))))
                .or(replies
                    .iter()
                    .any(|reply| reply.allows)
                    .then_some(Verdict::Allow)),
        )
    }

    /// As in Claude Code, a call that failed has no PostToolUse.
    pub(in crate::agent) async fn after_tool(&self, call: &Call, output: &mut Output) {
        if output.outcome.is_error {
            return;
        }
        let mut replies = self
            .fire_for(Moment::PostToolUse, call, Some(&output.outcome))
            .await;
        if let Some(text) = replies
            .iter()
            .rev()
            .find_map(|reply| reply.new_output.clone())
        {
            output.outcome.text = text;
            // Otherwise a cut would restore the file as the hook did not want it shown.
            if matches!(output.outcome.effect, Effect::Read(_)) {
                output.outcome.effect = Effect::None;
            }
        }
        pass_on_objections(
            &mut replies,
            &format!("{} ran, but there is a problem", call.name),
        );
        output
            .events
            .extend(self.events_of(Moment::PostToolUse, &replies));
    }

    async fn fire_for(&self, moment: Moment, call: &Call, outcome: Option<&Outcome>) -> Vec<Reply> {
        let shared = &self.shared;
        let mut hooks = shared.hooks.matching(moment, &call.name);
        hooks.retain(|hook| {
            let access =
                Invocation::parse(call).map(|invocation| invocation.access(&shared.host.dirs));
            access.is_ok_and(|access| {
                shared
                    .guard
                    .concerns(hook, &call.name, &call.input, &access)
            })
        });
        let fields = || {
            let mut input = call.input.clone();
            if let Some(path) = call.input["file_path"]
                .as_str()
                .filter(|_| !call.name.starts_with("mcp__"))
            {
                // Resolved, so that a hook that guards a path is not misled by `..` or a link.
                input["file_path"] = json!(
                    crate::base::dirs::resolve(&shared.host.dirs.absolute(path)).to_string_lossy()
                );
            }
            let mut fields =
                json!({"tool_name": call.name, "tool_input": input, "tool_use_id": call.id});
            if let Some(outcome) = outcome {
                fields["tool_response"] = response(&call.name, &input, outcome);
            }
            fields
        };
        self.run_hooks(moment, &hooks, fields).await
    }
}

/// A result in the shape that Claude Code gives it.
fn response(tool: &str, input: &Value, Outcome { text, effect, .. }: &Outcome) -> Value {
    let path = &input["file_path"];
    match (tool, effect) {
        ("Bash", _) => json!({"stdout": text, "stderr": "", "interrupted": false}),
        ("Read", Effect::Read(view)) => {
            let lines: Vec<_> = text
                .lines()
                .filter_map(|line| Some(line.split_once('\t')?.1))
                .collect();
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
            let kind = if text.starts_with("Created") {
                "create"
            } else {
                "update"
            };
            json!({"type": kind, "filePath": path, "content": input["content"]})
        }
        ("Edit", _) => {
            json!({"filePath": path, "oldString": input["old_string"], "newString": input["new_string"]})
        }
        _ => json!({"content": text}),
    }
}
