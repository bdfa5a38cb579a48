//! `throughline sessions`.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Local};
use serde_json::{Value, json};

use super::say;
use crate::base::dirs::Dirs;
use crate::base::timestamp;
use crate::store::export;
use crate::store::sessions::{self, Session};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Every project's conversations, not only this directory's
    #[arg(long, global = true)]
    all: bool,
    /// List as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List conversations, newest first (the default)
    List,
    /// Print a conversation as Markdown
    Export {
        /// Its id or the start of it; the latest here if left out
        id: Option<String>,
    },
    /// Delete conversations that have not been used for a while
    Prune {
        /// The age, in days, past which they go
        #[arg(long, value_name = "DAYS")]
        older_than: u32,
        /// Only list what would be deleted
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn run(args: Args) -> Result<()> {
    let dirs = Dirs::from_env()?;
    let sessions = if args.all {
        sessions::everywhere(&dirs)
    } else {
        sessions::here(&dirs)
    };
    let line = |session: &Session| line(session, args.all);
    match args.action.unwrap_or(Action::List) {
        Action::List if args.json => print_json(&sessions)?,
        Action::List if sessions.is_empty() => {
            say("No conversations here. --all lists every project's.")?
        }
        Action::List => sessions
            .iter()
            .try_for_each(|session| say(&line(session)))?,
        Action::Export { id } => {
            let session =
                id.map_or_else(|| sessions::latest(&dirs), |id| sessions::find(&dirs, &id))?;
            export::markdown(&session, &mut std::io::stdout().lock())?;
        }
        Action::Prune {
            older_than,
            dry_run,
        } => {
            let age = Duration::from_secs(u64::from(older_than) * 24 * 3600);
            for session in sessions
                .iter()
                .filter(|session| session.modified.elapsed().is_ok_and(|idle| idle >= age))
            {
                let fate = if dry_run {
                    "would delete"
                } else if session.remove()? {
                    "deleted"
                } else {
                    "in use, kept"
                };
                say(&format!("{fate}  {}", line(session)))?;
            }
        }
    }
    Ok(())
}

fn line(session: &Session, with_directory: bool) -> String {
    let Session {
        id,
        title,
        modified,
        bytes,
        ..
    } = session;
    let directory = with_directory
        .then(|| session.cwd())
        .flatten()
        .map(|cwd| format!("{}  ", cwd.display()));
    let directory = directory.unwrap_or_default();
    format!(
        "{id}  {}  {:>7} kB  {directory}{title}",
        DateTime::<Local>::from(*modified).format("%Y-%m-%d %H:%M"),
        bytes.div_ceil(1000)
    )
}

fn print_json(sessions: &[Session]) -> std::io::Result<()> {
    let row = |session: &Session| {
        let (modified, path) = (
            timestamp(session.modified),
            session.transcript().display().to_string(),
        );
        json!({"id": session.id, "title": session.title, "cwd": session.cwd(), "modified_ms": modified, "bytes": session.bytes, "transcript": path})
    };
    super::print_json(&sessions.iter().map(row).collect::<Value>())
}
