//! Commands that move about in a conversation, or between conversations.
//!
//! A log only grows, so going back means going on in a branch of it. The original stays as it was,
//! and can be resumed.
//!
//! Each command has two halves. The first chooses a [`Destination`]: it may ask the user or read
//! the log, changes nothing, and can be interrupted. The second, [`Destination::go`], runs to its
//! end.

mod file_changes;
mod restore;
mod resume;
mod rewind;
mod uncompact;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, ensure};
pub use resume::choose as resume;
pub use rewind::choose as rewind;
use throughline_context::Record;
pub use uncompact::choose as uncompact;

use super::commands::Done;
use crate::agent::{Agent, PickItem, PickQuestion};
use crate::base::secrets::Secrets;
use crate::store::{Transcript, labels};
use crate::transport::Provider;

/// Enough of an id for `--resume`.
const SHORT_ID_CHARS: usize = 8;

/// The conversation that a command has chosen to go on in.
pub enum Destination {
    New,
    /// The stored conversation with this id, or another agent's with this log.
    Stored(String),
    Rewound(rewind::Rewind),
    Uncompacted(uncompact::Uncompact),
}

/// What to tell the user on arrival.
pub struct Moved {
    pub report: String,
    /// Whether the conversation differs from the one that the user has been looking at.
    pub needs_recap: bool,
    /// A message for the user to edit and send again.
    pub draft: Option<String>,
}

impl Destination {
    /// Closes `agent`'s conversation, and puts the main agent of the other in its place.
    pub async fn go(self, agent: &mut Agent) -> Result<Moved> {
        let continues = matches!(self, Self::Rewound(_) | Self::Uncompacted(_));
        let title = labels::title(agent.transcript().dir());
        let moved = match self {
            Self::New => start_afresh(agent).await?,
            Self::Stored(id) => resume::go(agent, &id).await?,
            Self::Rewound(rewind) => rewind.go(agent).await?,
            Self::Uncompacted(uncompact) => uncompact.go(agent).await?,
        };
        if !continues {
            agent.shared().guard.revoke_approvals();
        } else if let Err(error) = label_branch(agent, &title, moved.draft.as_deref()) {
            agent.shared().warn(format!("{error:#}"));
        }
        Ok(moved)
    }
}

/// Gives a branch the name of its original, and what tells it from that. A rewind drops a message,
/// and undoing a cut drops none.
fn label_branch(agent: &Agent, title: &str, dropped_message: Option<&str>) -> Result<()> {
    let branch = agent.transcript();
    if !branch.is_disposable() {
        labels::set_title(branch.dir(), title)?;
    }
    match dropped_message {
        Some(message) => labels::mark_rewound(branch.dir(), message),
        None => labels::mark_uncut(branch.dir()),
    }
}

/// What `--resume` needs to find this conversation. `None` if it will not be kept, as when nothing
/// was said in it.
pub fn resume_id(agent: &Agent) -> Option<&str> {
    if agent.transcript().is_disposable() || !agent.host().keeps_sessions() {
        return None;
    }
    Some(short_id(agent.id()))
}

pub fn clear(agent: &Agent) -> Result<Done> {
    ensure!(
        agent.shared().can_ask() || agent.host().options.callbacks.is_some(),
        "with -p, leave out --continue and --resume to start afresh"
    );
    Ok(Done::Move(Destination::New))
}

async fn start_afresh(agent: &mut Agent) -> Result<Moved> {
    let report = format!("Started a new conversation.{}", way_back(agent));
    let provider = same_provider(agent).await?;
    let host = agent.host();
    let home = host.sessions_home();
    let transcript = Transcript::create(&home, &host.dirs.cwd, host.secrets.clone())?;
    replace_agent(agent, transcript, provider, "clear").await?;
    Ok(Moved {
        report,
        needs_recap: true,
        draft: None,
    })
}

/// Leaves `agent`'s conversation for the one in `transcript`. `reason` is what hooks are told.
async fn replace_agent(
    agent: &mut Agent,
    transcript: Transcript,
    provider: Provider,
    reason: &str,
) -> Result<()> {
    agent.close(reason).await?;
    *agent = Agent::begin(Rc::clone(agent.shared()), transcript, provider, reason).await?;
    Ok(())
}

/// Copies a conversation's log. It borrows nothing, so it can do that on another thread.
struct Brancher {
    original: PathBuf,
    home: PathBuf,
    cwd: PathBuf,
    secrets: Secrets,
}

impl Brancher {
    fn of(agent: &Agent) -> Self {
        // The branch shares the copies of files, so it must find them all.
        agent.transcript().versions().wait_until_written();
        let host = agent.host();
        Self {
            original: agent.transcript().dir().to_owned(),
            home: host.sessions_home(),
            cwd: host.dirs.cwd.clone(),
            secrets: host.secrets.clone(),
        }
    }

    /// A new conversation made of the records that `keep` accepts, as it leaves them.
    fn branch(self, keep: impl FnMut(&mut Record) -> bool) -> Result<Transcript> {
        Transcript::branch(&self.original, &self.home, &self.cwd, self.secrets, keep)
    }
}

async fn same_provider(agent: &Agent) -> Result<Provider> {
    let current = agent.provider();
    agent
        .host()
        .provider(current.chosen_name(), current.effort.clone())
        .await
}

/// A sentence, after a space, on how to return to this conversation. Empty if there is no way.
fn way_back(agent: &Agent) -> String {
    let Some(id) = resume_id(agent) else {
        return String::new();
    };
    if agent.shared().can_ask() {
        return format!(" `/resume {id}` returns to the old one.");
    }
    format!(" `--resume {id}` returns to the old one.")
}

/// The value beside the item that the user picks.
async fn pick<T>(agent: &Agent, title: &str, choices: Vec<(PickItem, T)>) -> Option<T> {
    let (items, values): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
    let question = PickQuestion {
        title: title.to_owned(),
        items,
    };
    let index = agent.ask(question).await??;
    values.into_iter().nth(index)
}

fn short_id(id: &str) -> &str {
    id.get(..SHORT_ID_CHARS).unwrap_or(id)
}
