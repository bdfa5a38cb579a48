//! Going on with another agent's conversation. Its whole history is recorded in a new transcript,
//! and the first request then cuts that to fit, as it would any history.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use throughline_context::{Event, Note};

use super::{Agent, Notice, Role, Shared, Source, lifecycle, setup};
use crate::base::text::counted;
use crate::inspect::foreign::{self, History};
use crate::store::Transcript;

/// A new conversation with the history in `log`, which is only read. Only a `fork` may be
/// given an id by `--session-id`.
pub(super) async fn transcript_from(
    shared: &Rc<Shared>,
    log: &Path,
    fork: bool,
) -> Result<Transcript> {
    let host = &shared.host;
    let path = log.to_owned();
    let history = tokio::task::spawn_blocking(move || foreign::read(&path)).await??;
    if history.skipped > 0 {
        shared.warn(format!(
            "{}: {} could not be read",
            log.display(),
            counted(history.skipped, "line")
        ));
    }
    let provider = Rc::new(host.provider_for(None).await?);
    let role = Role::for_launch(host)?;
    let transcript = if fork {
        lifecycle::first_transcript(host)?
    } else {
        Transcript::create(&host.sessions_home(), &host.dirs.cwd, host.secrets.clone())?
    };
    let dir = transcript.dir().to_owned();
    let writer = history.agent;

    let agent = Agent::new(Rc::clone(shared), transcript, provider, role);
    let transcript = match agent.and_then(|agent| take_over(agent, history)) {
        Ok(transcript) => transcript,
        Err(error) => {
            // Half a copy would pass for a whole conversation.
            let _ = fs::remove_dir_all(dir);
            return Err(error);
        }
    };
    let id = transcript.id();
    let text =
        format!("Copied {writer}'s conversation. The copy is {id}; --continue goes on with it.");
    shared.notify(&Source::default(), Notice::Info(text));
    Ok(transcript)
}

fn take_over(mut agent: Agent, history: History) -> Result<Transcript> {
    setup::set_up(&mut agent)?;
    let mut text = include_str!("../prompts/takeover.md").replace("{agent}", history.agent);
    let here = &agent.host.dirs.cwd;
    if !history.cwd.is_empty() && Path::new(&history.cwd) != here {
        text += &format!(
            "It worked in {}, and you work in {}.",
            history.cwd,
            here.display()
        );
    }
    history.record_in(&mut agent.transcript)?;
    let note = Note::reminder("another agent's conversation", text);
    agent.record(Event::Pin(note.clone()))?;
    agent.note(note)?;
    Ok(agent.transcript)
}
