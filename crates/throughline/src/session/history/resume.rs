//! `/resume`: on to another stored conversation.

use anyhow::{Result, ensure};
use chrono::{DateTime, Local};

use super::{Destination, Moved, pick, replace_agent, short_id};
use crate::agent::{Agent, reopen};
use crate::base::text::one_line;
use crate::session::commands::Done;
use crate::session::off_thread;
use crate::store::sessions;

/// How much of a conversation's first message the list shows.
const TITLE_CHARS: usize = 80;

pub async fn choose(agent: &Agent, given_id: &str) -> Result<Done> {
    ensure!(
        agent.shared().can_ask(),
        "with -p, use --resume ID; `throughline sessions` lists them"
    );
    let id = if given_id.is_empty() {
        pick_another(agent).await?
    } else {
        let dirs = agent.host().dirs.clone();
        let given_id = given_id.to_owned();
        Some(
            off_thread(move || sessions::find(&dirs, &given_id))
                .await?
                .id,
        )
    };
    Ok(match id {
        Some(id) if id != agent.id() => Done::Move(Destination::Stored(id)),
        _ => Done::text("Staying in this conversation."),
    })
}

pub async fn go(agent: &mut Agent, id: &str) -> Result<Moved> {
    let transcript = reopen(agent.shared(), Some(id), false)?;
    let provider = agent
        .host()
        .provider_for(Some(transcript.context()))
        .await?;
    replace_agent(agent, transcript, provider, "resume").await?;
    Ok(Moved {
        report: format!("Resumed {}.", short_id(id)),
        needs_recap: true,
        draft: None,
    })
}

/// The id of the conversation in this directory that the user picks.
async fn pick_another(agent: &Agent) -> Result<Option<String>> {
    let dirs = agent.host().dirs.clone();
    let mut others = Vec::new();
    for stored in off_thread(move || Ok(sessions::here(&dirs))).await? {
        if stored.id == agent.id() || stored.title.is_empty() {
            continue;
        }
        let last_used = DateTime::<Local>::from(stored.modified).format("%b %e %H:%M");
        let title = one_line(&stored.title, TITLE_CHARS);
        let label = format!("{last_used}  {}  {title}", short_id(&stored.id));
        others.push((label, stored.id));
    }
    ensure!(
        !others.is_empty(),
        "there is no other conversation in this directory"
    );
    pick(agent, "Resume which conversation?", others).await
}
