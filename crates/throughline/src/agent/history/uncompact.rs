//! `/uncompact`: the conversation as it would be had the last cut not been made.

use anyhow::{Context as _, Result, ensure};
use throughline_context::{
    Aside, Context, Effect, Event, Id, Outcome, Part, Record, Timestamp, Tokens,
};

use crate::agent::Agent;
use crate::store::facts::Fact;

impl Agent {
    pub(in crate::agent) async fn uncompact_command(&mut self) -> Result<String> {
        let cuts = self
            .records()?
            .flatten()
            .filter(|record| matches!(record.event, Event::Cut(_)));
        let cut = cuts.last().context("there is no cut to undo")?.id;
        let mut trial = Uncut::new(cut);
        for record in self.records()? {
            trial.keep(&mut record?);
        }
        let (before, after) = (self.context().tokens(), trial.context.tokens());
        let room = self.context().compaction_point(&self.policy);
        ensure!(
            after <= room,
            "without the last cut the prompt would take {after} tokens, and there is room for {room}"
        );

        let (provider, way_back) = (self.same_provider().await?, self.way_back());
        let mut uncut = Uncut::new(cut);
        let mut branch = self.branch(|record| uncut.keep(record))?;
        let cuts = Event::from(Fact::CutsAfterUncompact(uncut.context.totals().cuts));
        for event in uncut.bills.into_iter().map(Event::Aside).chain([cuts]) {
            branch.record(event)?;
        }
        // The model still knows of its background commands.
        let jobs = std::mem::take(&mut self.jobs);
        self.move_to(branch, provider, "resume").await?;
        self.jobs = jobs;
        Ok(format!(
            "Undid the last cut: {before} → {after} tokens, as a new conversation.{way_back}"
        ))
    }
}

/// Replays a log without one cut. What follows the cut was made for a prompt that is now different, and is amended.
struct Uncut {
    cut: Id,
    context: Context,
    /// What the amended replies cost.
    bills: Vec<Aside>,
}

impl Uncut {
    fn new(cut: Id) -> Self {
        Self {
            cut,
            context: Context::new(),
            bills: Vec::new(),
        }
    }

    fn keep(&mut self, record: &mut Record) -> bool {
        if record.id == self.cut {
            return false;
        }
        if record.id > self.cut {
            self.amend(&mut record.event);
        }
        self.context.apply(record.clone());
        true
    }

    fn amend(&mut self, event: &mut Event) {
        match event {
            Event::Reply(reply) => {
                // Its count and its place in the cache say nothing of the longer prompt, and would skew the estimates.
                self.bills.push(Aside::new("work", reply));
                (reply.usage, reply.sent.estimate, reply.sent.at) = (None, Tokens(0), Timestamp(0));
                // Providers refuse thinking that follows other bytes than it was written after.
                reply.parts.retain_mut(|part| {
                    if let Part::Call(call) = part {
                        call.opaque.clear();
                    }
                    !matches!(part, Part::Thinking(_))
                });
            }
            Event::Result(outcome) if matches!(&outcome.effect, Effect::Unchanged(file) if !self.context.holds(file)) =>
            {
                *outcome = Outcome::new(
                    &outcome.call,
                    "What this showed is no longer in your context. Read it again.",
                );
            }
            Event::Limit { counted, .. } => *counted = None,
            _ => {}
        }
    }
}
