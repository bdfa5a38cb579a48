//! `throughline conversations`: lists, exports and prunes stored conversations.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Local};
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::base::print::{print_json, print_line};
use crate::base::timestamp;
use crate::inspect::foreign;
use crate::store::export;
use crate::store::labels;
use crate::store::sessions::{self, StoredSession};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(clap::Args)]
pub struct SessionsArgs {
    #[command(subcommand)]
    action: Option<SessionsAction>,
    /// Every project's conversations, not only this directory's
    #[arg(long, global = true)]
    all: bool,
    /// List as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum SessionsAction {
    /// List conversations, newest first (the default)
    List,
    /// Print a conversation as Markdown
    Export {
        /// Its id or the start of it, or a log of Claude Code, Codex or pi; the latest here if left
        /// out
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

pub fn run(args: SessionsArgs) -> Result<()> {
    let dirs = Dirs::from_env()?;
    let sessions = if args.all {
        sessions::everywhere(&dirs)
    } else {
        sessions::here(&dirs)
    };
    match &args.action {
        None | Some(SessionsAction::List) => list(&sessions, &args),
        Some(SessionsAction::Export { id }) => print_as_markdown(&dirs, id.as_deref()),
        Some(SessionsAction::Prune {
            older_than,
            dry_run,
        }) => {
            for session in &sessions {
                let age = session.modified.elapsed();
                if age.is_ok_and(|age| age >= DAY * *older_than) {
                    let fate = prune(session, *dry_run)?;
                    print_line(&format!("{fate}  {}", describe(session, args.all)))?;
                }
            }
            Ok(())
        }
    }
}

fn list(sessions: &[StoredSession], args: &SessionsArgs) -> Result<()> {
    if args.json {
        print_json(&sessions.iter().map(as_json).collect())?;
    } else if sessions.is_empty() {
        print_line("No conversations here. --all lists every project's.")?;
    } else {
        for session in &labels::with_listed_titles(sessions) {
            print_line(&describe(session, args.all))?;
        }
    }
    Ok(())
}

fn print_as_markdown(dirs: &Dirs, id: Option<&str>) -> Result<()> {
    if let Some(id) = id
        && let Some(log) = foreign::locate(dirs, id)?
    {
        return foreign::export(&log, &mut std::io::stdout().lock());
    }
    let session = match id {
        Some(id) => sessions::find(dirs, id)?,
        None => sessions::latest(dirs)?,
    };
    export::markdown(&session, &mut std::io::stdout().lock())
}

/// Returns what became of the conversation.
fn prune(session: &StoredSession, dry_run: bool) -> Result<&'static str> {
    if dry_run {
        return Ok("would delete");
    }
    let was_removed = session.remove()?;
    Ok(if was_removed {
        "deleted"
    } else {
        "in use, kept"
    })
}

fn describe(session: &StoredSession, with_directory: bool) -> String {
    let modified = DateTime::<Local>::from(session.modified).format("%Y-%m-%d %H:%M");
    let kilobytes = session.bytes.div_ceil(1000);
    let mut line = format!("{}  {modified}  {kilobytes:>7} kB  ", session.id);
    if with_directory && let Some(cwd) = session.cwd() {
        line += &format!("{}  ", cwd.display());
    }
    line + &session.title
}

fn as_json(session: &StoredSession) -> Value {
    json!({
        "id": session.id,
        "title": session.title,
        "cwd": session.cwd(),
        "modified_ms": timestamp(session.modified),
        "bytes": session.bytes,
        "transcript": session.transcript().display().to_string(),
    })
}
