//! The loop: take the user's message, then ask the model and run its calls until it is done.

use std::rc::Rc;

use anyhow::Result;
use throughline_context::{Event, Message, Note, Stop};

use super::mentions::Attachments;
use super::repeats::{Circling, Repeats};
use super::stand_in::StandIns;
use super::structured::{self, StructuredAnswer};
use super::{Agent, End, Finish, Notice, effects, hooking, reminders, skills};

/// Replies in a row that are cut off or empty before the agent stops asking the model to go on.
const MOST_UNFINISHED_REPLIES: u32 = 3;

impl Agent {
    /// Adds the user's message to the conversation, and works on it.
    pub async fn prompt(&mut self, message: Message) -> Result<Finish> {
        match self.accept_message(message).await? {
            Some(refusal) => Ok(Finish::ended(End::Stopped(refusal))),
            None => self.work().await,
        }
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
        let mut stand_ins = StandIns::default();
        let mut replies = 0;
        let mut unfinished_replies = 0;
        let mut objections = 0;
        self.repeats = Repeats::default();
        self.structured = StructuredAnswer::default();
        // The model's last words. A reply that was cut off is joined to the one that goes on.
        let mut text = String::new();
        let end = loop {
            self.shared.interrupt.check()?;
            if let Some(end) = limit_reached(self, replies) {
                break end;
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
            replies += 1;
            if unfinished_replies == 0 {
                text.clear();
            }
            text += &reply.text();

            if reply.stop == Stop::Refused {
                break End::Stopped(format!("the model declined to go on. {text}"));
            }
            let calls: Vec<_> = reply.calls().cloned().collect();
            if !calls.is_empty() {
                unfinished_replies = 0;
                self.run_calls(calls.clone()).await?;
                if let Some(answer) = self.structured.take() {
                    text = answer;
                    if !hooking::objects_to_stop(self, &text, objections).await? {
                        break End::Done;
                    }
                    objections += 1;
                }
                match self.repeats.after_reply(&calls) {
                    Circling::No => {}
                    Circling::Nudge(text) => self.note(Note::reminder("repeated call", text))?,
                    Circling::Stop(reason) => break End::Stopped(reason),
                }
                continue;
            }
            // A model that has been asked once to go on may really have nothing to say.
            let is_empty = text.trim().is_empty() && unfinished_replies == 0;
            if reply.stop != Stop::Done || is_empty {
                unfinished_replies += 1;
                if unfinished_replies > MOST_UNFINISHED_REPLIES {
                    break End::Stopped("the model's replies keep being cut off".to_owned());
                }
                let go_on = include_str!("../prompts/go_on.md");
                self.note(Note::reminder("unfinished reply", go_on))?;
                continue;
            }
            if self.inbox.as_ref().is_some_and(|inbox| inbox.has_message()) {
                continue;
            }
            if structured::ask_again(self)? {
                continue;
            }
            if text.trim().is_empty() && !self.repeats.has_done_something() && objections == 0 {
                break End::Stopped("the model gave no answer and did nothing".to_owned());
            }
            if !hooking::objects_to_stop(self, &text, objections).await? {
                break End::Done;
            }
            objections += 1;
        };
        Ok(Finish { end, text })
    }

    /// Records the user's message with the files that it mentions, or returns why a hook turned it
    /// away.
    pub async fn accept_message(&mut self, mut message: Message) -> Result<Option<String>> {
        let hooks = &self.shared.hooks;
        let gate = hooks
            .before_prompt(&hooking::caller(self), &message.text)
            .await;
        if gate.blocked.is_some() {
            hooking::pass_on(self, gate.report)?;
            return Ok(gate.blocked);
        }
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
        hooking::pass_on(self, gate.report)?;
        Ok(None)
    }

    /// Records what was typed meanwhile, in order.
    pub(super) async fn accept_queued_messages(&mut self) -> Result<()> {
        let Some(inbox) = self.inbox.clone() else {
            return Ok(());
        };
        while let Some(message) = inbox.next_message() {
            self.shared.interrupt.check()?;
            let text = message.text.clone();
            let refusal = self.accept_message(message).await?;
            // It leaves the inbox only once it is in the log, so an interrupt cannot lose it.
            inbox.mark_delivered();
            self.notify(Notice::Taken(text));
            if let Some(refusal) = refusal {
                self.notify(Notice::Warning(refusal));
            }
        }
        Ok(())
    }

    /// Answers the calls that an interrupt or a crash left open. They are never run again.
    pub fn answer_open_calls(&mut self) -> Result<()> {
        for call in self.context().pending_calls() {
            effects::record_interrupted(self, &call.id)?;
        }
        Ok(())
    }
}

/// Why the work has to stop before the next request, if it has to.
fn limit_reached(agent: &Agent, replies: u64) -> Option<End> {
    if let Some(reason) = agent.shared.hooks.take_halt(&hooking::caller(agent)) {
        return Some(End::Stopped(reason));
    }
    if let Some(reason) = agent.structured.failure() {
        return Some(End::Stopped(reason));
    }
    if let Some(most) = agent.role.max_turns
        && replies >= most
    {
        return Some(End::MaxTurns(most));
    }
    if let Some(most) = agent.host.options.max_budget
        && agent.shared.spend.borrow().cost() >= most
    {
        return Some(End::Budget(most));
    }
    None
}
