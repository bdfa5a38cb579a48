//! The loop: take the user's message, then ask the model and run its calls until it is done.

use std::rc::Rc;

use anyhow::Result;
use throughline_context::{Event, Message};

use super::mentions::Attachments;
use super::repeats::Repeats;
use super::stand_in::StandIns;
use super::structured::StructuredAnswer;
use super::turn::Turn;
use super::{Agent, End, Finish, Notice, effects, hooking, reminders, skills};
use crate::hooks::HookReport;

/// What the UserPromptSubmit hooks make of a message.
pub(super) enum Screening {
    /// With what they have to add, which is recorded after the message.
    Passed(HookReport),
    /// With the reason.
    Blocked(String),
}

impl Agent {
    /// Adds the user's message to the conversation, and works on it.
    pub async fn prompt(&mut self, message: Message) -> Result<Finish> {
        match self.screen_message(&message.text).await? {
            Screening::Passed(report) => self.record_message(message, report).await?,
            Screening::Blocked(reason) => return Ok(Finish::ended(End::Stopped(reason))),
        }
        self.work().await
    }

    /// Works until the model has nothing more to do. If the user interrupts, the error is
    /// [`Interrupted`](super::Interrupted), and all that had happened by then is in the log.
    pub async fn work(&mut self) -> Result<Finish> {
        let shared = Rc::clone(&self.shared);
        let finish = match shared.interrupt.unless_raised(self.run_loop()).await {
            Ok(finish) => finish,
            Err(interrupted) => Err(interrupted.into()),
        };
        let answered = self.answer_open_calls();
        let finish = finish?;
        answered?;
        Ok(finish)
    }

    async fn run_loop(&mut self) -> Result<Finish> {
        let mut turn = Turn::default();
        let mut stand_ins = StandIns::default();
        self.repeats = Repeats::default();
        self.structured = StructuredAnswer::default();
        loop {
            self.shared.interrupt.check()?;
            if let Some(end) = turn.limit_reached(self) {
                return Ok(turn.finish(end));
            }
            skills::hooks::record(self)?;
            reminders::record_due(self).await?;
            stand_ins.choose(self).await?;
            let reply = match self.next_reply().await {
                Ok(reply) => reply,
                Err(error) => {
                    stand_ins.fall_back(self, error).await?;
                    continue;
                }
            };
            if let Some(end) = turn.act_on(self, &reply).await? {
                return Ok(turn.finish(end));
            }
        }
    }

    /// Shows a message to the hooks. Nothing may be done on its account before they have passed it.
    pub(super) async fn screen_message(&mut self, text: &str) -> Result<Screening> {
        let hooks = &self.shared.hooks;
        let gate = hooks.before_prompt(&hooking::caller(self), text).await;
        let Some(reason) = gate.blocked else {
            return Ok(Screening::Passed(gate.report));
        };
        hooking::pass_on(self, gate.report)?;
        Ok(Screening::Blocked(reason))
    }

    /// Records a message that the hooks have passed, the files that it mentions, and their `report`.
    pub(super) async fn record_message(
        &mut self,
        mut message: Message,
        report: HookReport,
    ) -> Result<()> {
        let attachments = Attachments::read(self, &mut message).await?;
        if let Event::User(recorded) = self.transcript.record(Event::User(message))?
            && recorded.is_excerpted()
        {
            self.notify(Notice::Warning(
                "your message is too long for the window, so the model sees its start and its \
                 end, and can recall the rest. `/pin TEXT` keeps the part that matters in view."
                    .to_owned(),
            ));
        }
        attachments.record(self)?;
        hooking::pass_on(self, report)
    }

    /// Records what was typed meanwhile, in order. Returns whether any of it got past the hooks.
    pub(super) async fn accept_queued_messages(&mut self) -> Result<bool> {
        let Some(inbox) = self.inbox.clone() else {
            return Ok(false);
        };
        let mut has_recorded = false;
        while let Some(message) = inbox.next_message() {
            self.shared.interrupt.check()?;
            let text = message.text.clone();
            let mut refusal = None;
            match self.screen_message(&text).await? {
                Screening::Passed(report) => {
                    // What a skill allowed holds until the user speaks again.
                    self.shared.guard.revoke_grants();
                    self.record_message(message, report).await?;
                    has_recorded = true;
                }
                Screening::Blocked(reason) => refusal = Some(reason),
            }
            // It leaves the inbox only once it is in the log, so an interrupt cannot lose it.
            inbox.mark_delivered();
            self.notify(Notice::Taken(text));
            if let Some(refusal) = refusal {
                self.notify(Notice::Warning(refusal));
            }
        }
        Ok(has_recorded)
    }

    /// Answers the calls that an interrupt or a crash left open. They are never run again.
    pub fn answer_open_calls(&mut self) -> Result<()> {
        for call in self.context().pending_calls() {
            effects::record_interrupted(self, &call.id)?;
        }
        Ok(())
    }
}
