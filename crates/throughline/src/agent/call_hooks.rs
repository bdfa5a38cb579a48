//! Shows a tool call to the hooks, before it runs and after.

use std::rc::Rc;

use anyhow::Result;
use throughline_context::Call;

use super::Agent;
use super::hooking::{caller, pass_on, tell_user};
use crate::guard::{Access, Mode, Verdict};
use crate::hooks::{FileTexts, FinishedCall};
use crate::tools::{Invocation, Output};

/// What the hooks say of `call`, if anything: the PreToolUse ones, and then, if it would need
/// approval, the PermissionRequest ones. They may replace its input.
pub(super) async fn opinion_of(agent: &mut Agent, call: &mut Call) -> Result<Option<Verdict>> {
    let shared = Rc::clone(&agent.shared);
    let caller = caller(agent);
    let Some(access) = access_of(agent, call) else {
        return Ok(None);
    };
    let said = shared.hooks.before_tool(&caller, call, &access).await;
    pass_on(agent, said.report)?;
    let opinion = said.hook_verdict;

    let is_open =
        !matches!(opinion, Some(Verdict::Deny(_))) && shared.guard.mode() != Mode::DontAsk;
    if !is_open
        || !shared
            .hooks
            .answers_permission_requests(&caller, &call.name)
    {
        return Ok(opinion);
    }
    let Some(access) = access_of(agent, call) else {
        return Ok(opinion);
    };
    let read_only = agent.role.read_only;
    let by_rules = shared
        .guard
        .check(&call.name, &call.input, &access, read_only)
        .await;
    let rules = match (&opinion, by_rules) {
        (_, Verdict::Deny(_)) => return Ok(opinion),
        (_, Verdict::AskEachTime(_)) | (Some(Verdict::AskEachTime(_)), _) => Vec::new(),
        (None, Verdict::Ask { rules, .. }) => rules,
        _ => return Ok(opinion),
    };
    let said = shared
        .hooks
        .before_asking(&caller, call, &access, &rules)
        .await;
    pass_on(agent, said.report)?;
    Ok(said.hook_verdict.or(opinion))
}

/// `None` if the call's input is not valid.
fn access_of(agent: &Agent, call: &Call) -> Option<Access> {
    let invocation = Invocation::parse(call).ok()?;
    Some(invocation.access(&agent.host.dirs, agent.context()))
}

/// Shows a call's output to the hooks, which may replace it and add to it.
pub(super) async fn check_output(agent: &Agent, call: &Call, access: &Access, output: &mut Output) {
    let shared = &agent.shared;
    let caller = caller(agent);
    let file = output.edit.as_ref().map(|edit| FileTexts {
        before: edit.old.as_deref(),
        after: &edit.new,
    });
    let finished = FinishedCall {
        call,
        access,
        file,
        duration: output.duration,
    };
    if shared.interrupt.check().is_ok() {
        let hooks = shared
            .hooks
            .after_tool(&caller, &finished, &mut output.outcome);
        if let Ok(report) = shared.interrupt.unless_raised(hooks).await {
            tell_user(agent, report.remarks);
            output.events.extend(report.events);
            return;
        }
    }
    shared
        .hooks
        .withhold_unchecked(&caller, call, &mut output.outcome);
}
