//! `/uncut`: the conversation as it would be had the last cut not been made.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use throughline_context::{Aside, Context, Effect, Event, Id, Outcome, Record, Timestamp, Tokens};

use super::{Brancher, Destination, Moved, replace_agent, same_provider, way_back};
use crate::agent::Agent;
use crate::session::commands::Done;
use crate::session::off_thread;
use crate::store::Transcript;
use crate::store::facts::Fact;
use crate::store::reader::Reader;

/// A cut that can be undone.
pub struct Uncompact {
    cut: Id,
    /// The size of the prompt without it.
    tokens: Tokens,
}

pub async fn choose(agent: &Agent) -> Result<Done> {
    let path = agent.transcript().path();
    let uncompact = off_thread(move || Uncompact::dry_run(&path)).await?;
    let room = agent.context().compaction_point(&agent.policy());
    ensure!(
        uncompact.tokens <= room,
        "without the last cut the prompt would take {} tokens, and there is room for {room}, so it \
         would be cut again at once. /recall fetches what it removed, and /rewind goes back to an \
         earlier message",
        uncompact.tokens
    );
    Ok(Done::Move(Destination::Uncompacted(uncompact)))
}

impl Uncompact {
    /// Finds the last cut in the log at `path`, and measures the prompt without it.
    fn dry_run(path: &Path) -> Result<Self> {
        let mut last_cut = None;
        for record in Reader::open(path)? {
            let record = record?;
            if matches!(record.event, Event::Cut(_)) {
                last_cut = Some(record.id);
            }
        }
        let cut = last_cut.context("there is no cut to undo")?;
        let mut replay = ReplayWithoutCut::new(cut);
        for record in Reader::open(path)? {
            replay.keep(&mut record?);
        }
        let tokens = replay.context.tokens();
        Ok(Self { cut, tokens })
    }

    pub async fn go(self, agent: &mut Agent) -> Result<Moved> {
        let report = format!(
            "Undid the last cut: {} → {} tokens, as a new conversation.{}",
            agent.context().tokens(),
            self.tokens,
            way_back(agent)
        );
        let provider = same_provider(agent).await?;
        let brancher = Brancher::of(agent);
        let branch = off_thread(move || branch_without(self.cut, brancher)).await?;
        // The model still knows of its background commands, so they go on running.
        let jobs = agent.jobs_mut().take();
        let replaced = replace_agent(agent, branch, provider, "resume").await;
        *agent.jobs_mut() = jobs;
        replaced?;
        Ok(Moved {
            report,
            needs_recap: false,
            draft: None,
        })
    }
}

fn branch_without(cut: Id, brancher: Brancher) -> Result<Transcript> {
    let mut replay = ReplayWithoutCut::new(cut);
    let mut branch = brancher.branch(|record| replay.keep(record))?;
    for bill in replay.bills {
        branch.record(Event::Aside(bill))?;
    }
    // This keeps the planner from making the same cut again merely because it would be cheaper.
    branch.record(Fact::CutsAfterUncompact(replay.context.totals().cuts).into())?;
    Ok(branch)
}

/// Replays a log without one cut. What follows the cut was made for a prompt that is now
/// different, and is amended.
struct ReplayWithoutCut {
    cut: Id,
    context: Context,
    /// What the amended replies cost.
    bills: Vec<Aside>,
}

impl ReplayWithoutCut {
    fn new(cut: Id) -> Self {
        Self {
            cut,
            context: Context::new(),
            bills: Vec::new(),
        }
    }

    /// Takes in the next record, amending it if need be. Returns whether it stays in the log.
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
                // Its count and its place in the cache say nothing of the longer prompt, and would
                // skew the estimates. Only the bill is kept, apart from the reply.
                self.bills.push(Aside::new("work", reply));
                reply.usage = None;
                reply.sent.estimate = Tokens(0);
                reply.sent.at = Timestamp(0);
                // Providers refuse thinking that follows other bytes than it was written after.
                reply.strip_thinking();
            }
            Event::Result(outcome) => {
                // "Unchanged" may have pointed to a copy of the file that only the cut brought in.
                if let Effect::Unchanged(file) = &outcome.effect
                    && !self.context.holds(file)
                {
                    let text = "What this showed is no longer in your context. Read it again.";
                    *outcome = Outcome::new(&outcome.call, text);
                }
            }
            Event::Limit { counted, .. } => *counted = None,
            _ => {}
        }
    }
}
