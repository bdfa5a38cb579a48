//! Between an agent and its hooks: who is calling, and what becomes of what they report.

use anyhow::Result;
use throughline_context::{Event, Note};

use super::prompt_hooks::model_asker;
use super::{Agent, Notice};
use crate::hooks::{Caller, CallingSubagent, HookReport, Remark};

pub(super) fn caller(agent: &Agent) -> Caller {
    let own_dir = agent.transcript.dir();
    let subagent = agent.role.kind.as_ref().map(|kind| CallingSubagent {
        id: agent.id().to_owned(),
        kind: kind.clone(),
        dir: own_dir.to_owned(),
    });
    let session_dir = agent.role.main_dir.as_deref().unwrap_or(own_dir);
    Caller {
        session_dir: session_dir.to_owned(),
        subagent,
        model: agent.context().model().id.clone(),
        effort: agent.provider.effort.clone(),
        window: agent.context().window(),
        own_hooks: agent.role.hooks.clone(),
        server_sources: agent.host.servers.sources(),
        ask_model: model_asker(agent),
    }
}

/// Passes on what the hooks that run in the background have said. It is for the main agent.
pub(super) fn pass_on_finished(agent: &mut Agent) -> Result<()> {
    if !agent.role.is_main() {
        return Ok(());
    }
    let report = agent.shared.hooks.take_finished(&caller(agent));
    pass_on(agent, report)
}

/// Tells the user what is for them, and records what is for the log and the model.
pub(super) fn pass_on(agent: &mut Agent, report: HookReport) -> Result<()> {
    tell_user(agent, report.remarks);
    agent.record_all(report.events)
}

pub(super) fn tell_user(agent: &Agent, remarks: Vec<Remark>) {
    for remark in remarks {
        agent.notify(match remark {
            Remark::Info(text) => Notice::Info(text),
            Remark::Warning(text) => Notice::Warning(text),
        });
    }
}

/// Whether a Stop hook wants the work to go on. If so, the model has been told why. `times` is how
/// often that has happened before in this turn.
pub(super) async fn objects_to_stop(
    agent: &mut Agent,
    last_words: &str,
    times: u32,
) -> Result<bool> {
    let hooks = &agent.shared.hooks;
    let stop = hooks.before_stop(&caller(agent), last_words, times).await;
    pass_on(agent, stop.report)?;
    let objects = !stop.objections.is_empty();
    for note in stop.objections {
        agent.record(Event::Note(Note::objection(note.source, note.text)))?;
    }
    Ok(objects)
}
