//! `/resume`: on to another stored conversation.

use anyhow::{Result, ensure};
use chrono::{DateTime, Local};

use super::{Destination, Moved, pick, replace_agent};
use crate::agent::{Agent, PickItem, reopen};
use crate::base::dirs::Dirs;
use crate::base::text::{counted, one_line};
use crate::inspect::foreign::{self, ForeignSession};
use crate::session::commands::Done;
use crate::session::off_thread;
use crate::store::labels;
use crate::store::sessions::{self, StoredSession};

/// Enough of a message to tell two conversations with one title apart.
const MESSAGE_CHARS: usize = 40;

pub async fn choose(agent: &Agent, given_id: &str) -> Result<Done> {
    ensure!(
        agent.shared().can_ask(),
        "with -p, use --resume ID; `throughline conversations` lists them"
    );
    let id = if given_id.is_empty() {
        pick_another(agent).await?
    } else {
        let dirs = agent.host().dirs.clone();
        let given_id = given_id.to_owned();
        Some(off_thread(move || full_id(&dirs, &given_id)).await?)
    };
    Ok(match id {
        Some(id) if id != agent.id() => Done::Move(Destination::Stored(id)),
        _ => Done::text("Staying in this conversation."),
    })
}

/// The id of the conversation that the user means or, if that is another agent's, its log.
fn full_id(dirs: &Dirs, given: &str) -> Result<String> {
    match foreign::locate(dirs, given)? {
        Some(log) => Ok(log.to_string_lossy().into_owned()),
        None => Ok(sessions::find(dirs, given)?.id),
    }
}

pub async fn go(agent: &mut Agent, id: &str) -> Result<Moved> {
    let transcript = reopen(agent.shared(), Some(id), false).await?;
    let provider = agent
        .host()
        .provider_for(Some(transcript.context()))
        .await?;
    replace_agent(agent, transcript, provider, "resume").await?;
    Ok(Moved {
        report: format!("Resumed “{}”.", labels::title(agent.transcript().dir())),
        needs_recap: true,
        draft: None,
    })
}

/// The id of the conversation in this directory that the user picks.
async fn pick_another(agent: &Agent) -> Result<Option<String>> {
    let dirs = agent.host().dirs.clone();
    let current = agent.id().to_owned();
    let others = off_thread(move || {
        let mut others = Vec::new();
        for stored in labels::with_listed_titles(&sessions::here(&dirs)) {
            if stored.id != current && stored.is_used() {
                others.push((item(&stored), stored.id));
            }
        }
        for session in foreign::claude_sessions_here(&dirs) {
            others.push((
                claude_item(&session),
                session.path.to_string_lossy().into_owned(),
            ));
        }
        Ok(others)
    })
    .await?;
    ensure!(
        !others.is_empty(),
        "there is no other conversation in this directory"
    );
    Ok(pick(agent, "Resume which conversation?", others).await)
}

fn claude_item(session: &ForeignSession) -> PickItem {
    let last_used = DateTime::<Local>::from(session.modified).format("%b %-d %H:%M");
    PickItem {
        label: session.title.clone(),
        about: format!("{last_used} · from Claude Code"),
        searchable: format!("Claude Code\n{}", session.title),
    }
}

fn item(stored: &StoredSession) -> PickItem {
    let messages = labels::messages(stored);
    let last_used = DateTime::<Local>::from(stored.modified).format("%b %-d %H:%M");
    let mut about = format!("{last_used} · {}", counted(messages.len(), "message"));
    if let Some(dropped) = labels::rewound_to_before(&stored.dir) {
        about += &format!(
            " · rewound to before “{}”",
            one_line(&dropped, MESSAGE_CHARS)
        );
    }
    if let [_, .., last] = &messages[..] {
        about += &format!(" · last: “{}”", one_line(last, MESSAGE_CHARS));
    }
    PickItem {
        label: stored.title.clone(),
        about,
        searchable: messages.join("\n"),
    }
}
