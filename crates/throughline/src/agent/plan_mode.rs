//! Plan mode. The guard enforces it; the model is told by a message, so the tools stay as they are.

use anyhow::{Result, ensure};
use throughline_context::{Call, Event, Kind, Message, Note, Origin};

use super::{Agent, Notice, PlanAnswer, PlanQuestion};
use crate::guard::{Access, Mode, Verdict};
use crate::tools::Output;
use crate::tools::conversation::Proposal;

/// The source of the note that is pinned for as long as plan mode is on.
const MODE_PIN: &str = "plan mode";
const NO_ONE_TO_APPROVE: &str = "No one is here to approve the plan, so plan mode stays on. Give \
    the plan as your answer. The user can approve it with --continue --permission-mode \
    acceptEdits, or beforehand with --allowedTools ExitPlanMode.";

/// A resumed conversation is still in plan mode, unless a flag says otherwise.
pub(super) fn restore(agent: &Agent) {
    if model_was_told(agent) && agent.host.options.permission_mode.is_none() {
        agent.shared.guard.set_mode(Mode::Plan);
    }
}

/// Brings the conversation into line with the guard's mode, however that was changed.
pub fn sync_plan_mode(agent: &mut Agent) -> Result<()> {
    let is_on = agent.shared.guard.mode() == Mode::Plan;
    if is_on == model_was_told(agent) {
        return Ok(());
    }
    if is_on {
        return agent.pin_and_show(reminder());
    }
    // A pin with no text removes the one before it.
    agent.record(Event::Pin(Note::reminder(MODE_PIN, "")))?;
    agent.note(Note::reminder(
        MODE_PIN,
        "Plan mode has ended. You may make changes.",
    ))
}

/// The EnterPlanMode tool.
pub(super) fn enter(agent: &Agent) -> Output {
    agent.shared.guard.set_mode(Mode::Plan);
    agent.notify(Notice::ModeChanged(Mode::Plan));
    Output::text("Entered plan mode.")
        .with_events([Event::Pin(reminder()), Event::Note(reminder())])
}

/// The ExitPlanMode tool. The plan is pinned whatever the answer, so that it outlasts cuts.
pub(super) async fn propose(agent: &Agent, call: &Call, proposal: Proposal) -> Result<Output> {
    let guard = &agent.shared.guard;
    ensure!(guard.mode() == Mode::Plan, "you are not in plan mode");
    let plan = proposal.plan;
    let Some(answer) = approval(agent, call, &plan).await else {
        agent.notify(Notice::Info(format!("Proposed plan:\n{plan}")));
        let pin = pin_plan(&plan, "proposed; wait for plan mode to end");
        return Ok(Output::error(NO_ONE_TO_APPROVE).with_events([pin]));
    };
    match answer {
        PlanAnswer::Approve => guard.leave_plan_mode(),
        PlanAnswer::ApproveWithEdits => guard.set_mode(Mode::AcceptEdits),
        PlanAnswer::KeepPlanning => {
            let events = [pin_plan(&plan, "not approved")];
            return Ok(Output::text("Not approved. Plan mode stays on.").with_events(events));
        }
        PlanAnswer::Denied(reason) => {
            let text = format!("Not approved, so plan mode stays on: {reason}");
            return Ok(Output::text(text).with_events([pin_plan(&plan, "not approved")]));
        }
        PlanAnswer::Reply(words) => {
            let events = [
                pin_plan(&plan, "not approved"),
                Event::User(Message::new(words)),
            ];
            return Ok(Output::text("Not approved. The user's reply follows.").with_events(events));
        }
    }
    agent.notify(Notice::ModeChanged(guard.mode()));
    Ok(Output::text("The plan is approved.").with_events([pin_plan(&plan, "approved")]))
}

/// The user's answer. Without a user, an allow rule may approve; otherwise there is no answer.
async fn approval(agent: &Agent, call: &Call, plan: &str) -> Option<PlanAnswer> {
    if agent.shared.can_approve() {
        let plan = plan.to_owned();
        return agent.ask(PlanQuestion { plan }).await;
    }
    let guard = &agent.shared.guard;
    let verdict = guard
        .check(&call.name, &call.input, &Access::PlanApproval, false)
        .await;
    (verdict == Verdict::Allow).then_some(PlanAnswer::Approve)
}

fn model_was_told(agent: &Agent) -> bool {
    agent.context().pin(MODE_PIN).is_some()
}

fn reminder() -> Note {
    Note::reminder(MODE_PIN, include_str!("../prompts/plan_mode.md"))
}

fn pin_plan(plan: &str, status: &str) -> Event {
    let text = format!("({status})\n{plan}");
    Event::Pin(Note::new(Kind::Pin, Origin::Assistant, "your plan", text))
}
