//! Plan mode and the model's questions. A change of mode is a message; the tools stay as they are.

use anyhow::{Result, bail, ensure};
use throughline_context::{Call, Effect, Event, Kind, Note, Origin};

use super::{Agent, ModelAnswer, ModelQuestion, Notice, PlanAnswer, PlanQuestion};
use crate::guard::{Access, Mode, Verdict};
use crate::tools::Output;
use crate::tools::conversation::{Proposal, Questions};

const MODE_PIN: &str = "plan mode";

impl Agent {
    /// A resumed conversation is still in plan mode, unless a flag says otherwise.
    pub(super) fn restore_mode(&self) {
        if self.context().pin(MODE_PIN).is_some() && self.host.options.permission_mode.is_none() {
            self.shared.guard.set_mode(Mode::Plan);
        }
    }

    /// Brings the conversation into line with the guard's mode, however that was changed.
    pub(super) fn remind_of_mode(&mut self) -> Result<()> {
        match (
            self.context().pin(MODE_PIN).is_some(),
            self.shared.guard.mode() == Mode::Plan,
        ) {
            (false, true) => self.pin_and_show(Note::reminder(
                MODE_PIN,
                include_str!("../prompts/plan_mode.md"),
            )),
            (true, false) => {
                self.record(Event::Pin(Note::reminder(MODE_PIN, "")))?;
                self.note(Note::reminder(
                    MODE_PIN,
                    "Plan mode has ended. You may make changes.",
                ))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn enter_plan_mode(&self) -> Output {
        self.shared.guard.set_mode(Mode::Plan);
        self.notify(Notice::ModeChanged(Mode::Plan));
        let reminder = Note::reminder(MODE_PIN, include_str!("../prompts/plan_mode.md"));
        Output::text("Entered plan mode.")
            .with_events([Event::Pin(reminder.clone()), Event::Note(reminder)])
    }

    pub(super) async fn propose(&self, call: &Call, Proposal { plan }: Proposal) -> Result<Output> {
        let guard = &self.shared.guard;
        ensure!(guard.mode() == Mode::Plan, "you are not in plan mode");
        let pin = |status: &str| {
            Event::Pin(Note::new(
                Kind::Pin,
                Origin::Assistant,
                "your plan",
                format!("({status})\n{plan}"),
            ))
        };
        let answer = match self.ask(PlanQuestion { plan: plan.clone() }).await {
            Some(answer) => answer,
            None if guard
                .check(&call.name, &call.input, &Access::PlanApproval, false)
                .await
                == Verdict::Allow =>
            {
                PlanAnswer::Approve
            }
            None => {
                self.notify(Notice::Info(format!("Proposed plan:\n{plan}")));
                let refusal = "No one is here to approve the plan, so plan mode stays on. Give the plan as your answer. The user \
                               can approve it with --continue --permission-mode acceptEdits, or beforehand with --allowedTools ExitPlanMode.";
                return Ok(Output::error(refusal)
                    .with_events([pin("proposed; wait for plan mode to end")]));
            }
        };
        match answer {
            PlanAnswer::Approve => guard.leave_plan_mode(),
            PlanAnswer::ApproveWithEdits => guard.set_mode(Mode::AcceptEdits),
            PlanAnswer::Reply(words) => {
                let output = Output::text("Not approved. The user's reply follows.")
                    .with_events([pin("not approved")]);
                return Ok(output.with_events([said(words)]));
            }
            _ => {
                return Ok(Output::text("Not approved. Plan mode stays on.")
                    .with_events([pin("not approved")]));
            }
        }
        self.notify(Notice::ModeChanged(guard.mode()));
        Ok(Output::text("The plan is approved.").with_events([pin("approved")]))
    }

    pub(super) async fn put_questions(&self, Questions { questions }: Questions) -> Result<Output> {
        ensure!(!questions.is_empty(), "there is no question");
        let (mut report, mut words) = (Vec::new(), Vec::new());
        for asked in questions {
            let label =
                |option: &crate::tools::conversation::Choice| match option.description.as_str() {
                    "" => option.label.clone(),
                    description => format!("{}: {description}", option.label),
                };
            let question = ModelQuestion {
                text: asked.question.clone(),
                suggestions: asked.options.iter().map(label).collect(),
            };
            let answer = match self.ask(question).await {
                None => bail!(
                    "no one is here to answer. Take the safest reasonable course and say so, or stop and ask in your reply."
                ),
                Some(ModelAnswer::Text(words)) => Some(words),
                Some(ModelAnswer::Declined) => None,
            };
            report.push(format!(
                "{}\n{}",
                asked.question,
                answer.as_deref().unwrap_or("(not answered)")
            ));
            words.extend(
                answer.map(|answer| {
                    format!("Asked {:?}, the user answered: {answer}", asked.question)
                }),
            );
        }
        let effect = if words.is_empty() {
            Effect::None
        } else {
            Effect::Answer(words.join("\n"))
        };
        Ok(Output::text(report.join("\n\n")).with_effect(effect))
    }
}

fn said(words: String) -> Event {
    Event::User(throughline_context::Message::new(words))
}
