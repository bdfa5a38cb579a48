//! Tells the model what has changed around it, by appending and never by editing what it has
//! already seen.

use anyhow::Result;
use throughline_context::{Kind, Note, Origin};

use super::guidance::{self, Guidance};
use super::servers::ServerTools;
use super::{Agent, surroundings};
use crate::store::facts::Fact;

/// Records every reminder that is due. It runs before each request.
pub async fn record_due(agent: &mut Agent) -> Result<()> {
    for event in surroundings::changes(agent.context(), &agent.host().dirs) {
        agent.record(event)?;
    }
    super::sync_plan_mode(agent)?;
    record_changed_files(agent).await?;
    record_changed_instructions(agent)?;
    super::hooking::pass_on_finished(agent)?;
    for note in ServerTools::of(agent).changes() {
        agent.note(note)?;
    }
    for (ending, output) in agent.jobs_mut().take_ended() {
        agent.note(Note::reminder("background command", ending))?;
        agent.note(Note::new(
            Kind::Reminder,
            Origin::Tool,
            "its last lines",
            output,
        ))?;
    }
    Ok(())
}

/// Tells the model, and so the next cut, which of the files that it has seen are now different.
pub async fn record_changed_files(agent: &mut Agent) -> Result<()> {
    let changed_files = agent
        .watch
        .changes(&agent.transcript, &agent.shared)
        .await?;
    agent.record_all(changed_files)
}

fn record_changed_instructions(agent: &mut Agent) -> Result<()> {
    let on_disk = Guidance::of(agent).instructions()?;
    let has_changed = agent.set_fact(Fact::InstructionsDigest(on_disk.digest.clone()))?;
    if !has_changed {
        return Ok(());
    }
    let changes = guidance::changed_instructions(Guidance::of(agent), &on_disk);
    guidance::show_rules(agent, changes)?;
    guidance::restore_rules(agent)
}
