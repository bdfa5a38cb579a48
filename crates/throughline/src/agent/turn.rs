//! What follows each reply in a turn: its calls, another request, or the end.

use anyhow::Result;
use throughline_context::{Call, Note, Reply, Stop};

use super::repeats::Circling;
use super::{Agent, End, Finish, hooking, structured};

/// Replies in a row that are cut off or empty before the agent stops asking the model to go on.
const MOST_UNFINISHED_REPLIES: u32 = 3;

/// How far one turn has come. Where a method returns an `Option<End>`, `None` means that the model
/// is to be asked again.
#[derive(Default)]
pub(super) struct Turn {
    replies: u64,
    /// How many of the latest replies were cut off or empty.
    unfinished_replies: u32,
    /// How often a Stop hook has sent the model back to work.
    objections: u32,
    /// The model's last words. A reply that was cut off is joined to the one that goes on.
    text: String,
}

impl Turn {
    pub fn finish(self, end: End) -> Finish {
        Finish {
            end,
            text: self.text,
        }
    }

    /// Why the work has to stop before the next request, if it has to.
    pub fn limit_reached(&self, agent: &Agent) -> Option<End> {
        if let Some(reason) = agent.shared.hooks.take_halt(&hooking::caller(agent)) {
            return Some(End::Stopped(reason));
        }
        if let Some(reason) = agent.structured.failure() {
            return Some(End::Stopped(reason));
        }
        self.allowance_spent(agent)
    }

    fn allowance_spent(&self, agent: &Agent) -> Option<End> {
        if let Some(most) = agent.role.max_turns
            && self.replies >= most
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

    /// Does what `reply` calls for.
    pub async fn act_on(&mut self, agent: &mut Agent, reply: &Reply) -> Result<Option<End>> {
        self.replies += 1;
        let is_continuation = self.unfinished_replies > 0;
        if !is_continuation {
            self.text.clear();
        }
        self.text += &reply.text();

        if reply.stop == Stop::Refused {
            let reason = format!("the model declined to go on. {}", self.text);
            return Ok(Some(End::Stopped(reason)));
        }
        let calls: Vec<Call> = reply.calls().cloned().collect();
        // A model that has been asked once to go on may really have nothing to say.
        let is_empty = self.text.trim().is_empty() && !is_continuation;
        if calls.is_empty() && (reply.stop != Stop::Done || is_empty) {
            return self.ask_to_go_on(agent);
        }
        self.unfinished_replies = 0;
        if calls.is_empty() {
            self.after_answer(agent).await
        } else {
            self.run_calls(agent, calls).await
        }
    }

    fn ask_to_go_on(&mut self, agent: &mut Agent) -> Result<Option<End>> {
        self.unfinished_replies += 1;
        if self.unfinished_replies > MOST_UNFINISHED_REPLIES {
            let reason = "the model's replies keep being cut off";
            return Ok(Some(End::Stopped(reason.to_owned())));
        }
        let go_on = include_str!("../prompts/go_on.md");
        agent.note(Note::reminder("unfinished reply", go_on))?;
        Ok(None)
    }

    async fn run_calls(&mut self, agent: &mut Agent, calls: Vec<Call>) -> Result<Option<End>> {
        agent.run_calls(calls.clone()).await?;
        if let Some(answer) = agent.structured.take() {
            self.text = answer;
            if let Some(end) = self.end_unless_a_hook_objects(agent).await? {
                return Ok(Some(end));
            }
        }
        match agent.repeats.after_reply(&calls) {
            Circling::No => {}
            Circling::Nudge(text) => agent.note(Note::reminder("repeated call", text))?,
            Circling::Stop(reason) => return Ok(Some(End::Stopped(reason))),
        }
        Ok(None)
    }

    /// The model thinks that it is done. It is asked again only once something has been recorded
    /// for it to answer, since a request cannot end with its own words.
    async fn after_answer(&mut self, agent: &mut Agent) -> Result<Option<End>> {
        // A message that this turn could not answer is left in the queue, to start the next.
        let can_go_on = self.allowance_spent(agent).is_none() && !agent.shared.hooks.is_halted();
        if can_go_on && agent.accept_queued_messages().await? {
            return Ok(None);
        }
        if structured::ask_again(agent)? {
            return Ok(None);
        }
        let has_worked = agent.repeats.has_done_something() || self.objections > 0;
        if self.text.trim().is_empty() && !has_worked {
            let reason = "the model gave no answer and did nothing";
            return Ok(Some(End::Stopped(reason.to_owned())));
        }
        self.end_unless_a_hook_objects(agent).await
    }

    async fn end_unless_a_hook_objects(&mut self, agent: &mut Agent) -> Result<Option<End>> {
        if hooking::objects_to_stop(agent, &self.text, self.objections).await? {
            self.objections += 1;
            return Ok(None);
        }
        Ok(Some(End::Done))
    }
}
