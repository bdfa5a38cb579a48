//! Finds conversations, without reading their logs.

use std::fs::{self, File};
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};

use super::reader::Reader;
use super::{TITLE_FILE, TRANSCRIPT_FILE};
use crate::base::dirs::Dirs;
use crate::base::write_private;

const SESSIONS_DIR: &str = "sessions";
/// Beside a project's conversations, it holds the id of the one last spoken to. File times cannot
/// tell that, since clocks are set back and files are copied.
const LATEST_FILE: &str = "latest";

#[derive(Clone, Debug)]
pub struct StoredSession {
    pub id: String,
    pub dir: PathBuf,
    /// The start of the first message.
    pub title: String,
    pub modified: SystemTime,
    /// The size of the transcript.
    pub bytes: u64,
}

impl StoredSession {
    fn at(dir: PathBuf) -> Option<Self> {
        let log = dir.join(TRANSCRIPT_FILE).metadata().ok()?;
        let title = fs::read_to_string(dir.join(TITLE_FILE)).unwrap_or_default();
        let id = dir.file_name()?.to_string_lossy().into_owned();
        Some(Self {
            id,
            title,
            modified: log.modified().ok()?,
            bytes: log.len(),
            dir,
        })
    }

    /// Whether anything was said in it.
    pub fn is_used(&self) -> bool {
        self.dir.join(TITLE_FILE).exists()
    }

    pub fn transcript(&self) -> PathBuf {
        self.dir.join(TRANSCRIPT_FILE)
    }

    /// Where it was started, from the log's first line.
    pub fn cwd(&self) -> Option<PathBuf> {
        const MOST_HEADER_BYTES: u64 = 8 << 10;
        let mut start = Vec::new();
        File::open(self.transcript())
            .ok()?
            .take(MOST_HEADER_BYTES)
            .read_to_end(&mut start)
            .ok()?;
        Some(Reader::new(Cursor::new(start)).ok()?.header?.cwd)
    }

    /// Deletes it, unless a process has it open. Returns whether it did.
    pub fn remove(&self) -> Result<bool> {
        let log = File::open(self.transcript())?;
        if log.try_lock().is_err() {
            return Ok(false);
        }
        fs::remove_dir_all(&self.dir)
            .with_context(|| format!("cannot remove {}", self.dir.display()))?;
        Ok(true)
    }
}

/// Where the conversations started in this directory are kept.
pub fn home(dirs: &Dirs) -> PathBuf {
    dirs.project_data(&dirs.cwd).join(SESSIONS_DIR)
}

/// Where the conversation in `dir` keeps those of its subagents.
pub fn agents_home(dir: &Path) -> PathBuf {
    dir.join("agents")
}

/// The conversations directly under each of `homes`, newest first.
pub fn under(homes: impl IntoIterator<Item = PathBuf>) -> Vec<StoredSession> {
    let mut sessions: Vec<_> = homes
        .into_iter()
        .flat_map(|home| children(&home))
        .filter_map(StoredSession::at)
        .collect();
    sessions.sort_by_key(|session| std::cmp::Reverse(session.modified));
    sessions
}

/// The conversations started in this directory, newest first. One that was started before the
/// project moved here is among them for as long as it is the latest.
pub fn here(dirs: &Dirs) -> Vec<StoredSession> {
    let home = home(dirs);
    let latest = fs::read_to_string(home.with_file_name(LATEST_FILE)).unwrap_or_default();
    let mut sessions = under([home]);
    if !sessions.iter().any(|session| session.id == latest) {
        sessions.extend(find(dirs, &latest));
    }
    sessions.sort_by_key(|session| session.id != latest);
    sessions
}

/// Makes `session` the latest here if its own directory is gone, as when a project has moved.
pub fn adopt_if_moved(dirs: &Dirs, session: &StoredSession) {
    if session.cwd().is_some_and(|cwd| !cwd.exists()) {
        // Failing that, it can still be resumed by its id.
        let _ = write_private(
            &home(dirs).with_file_name(LATEST_FILE),
            session.id.as_bytes(),
        );
    }
}

/// Puts the conversation in `dir` first among its project's. A subagent's is left alone.
pub(super) fn mark_latest(dir: &Path) {
    let (Some(home), Some(id)) = (dir.parent(), dir.file_name()) else {
        return;
    };
    let path = home.with_file_name(LATEST_FILE);
    let id = id.as_encoded_bytes();
    if home.ends_with(SESSIONS_DIR) && !fs::read(&path).is_ok_and(|marked| marked == id) {
        // Failing that, the order of the files' times is nearly always right.
        if write_private(&path, id).is_err() {
            let _ = fs::remove_file(&path);
        }
    }
}

/// The conversations of every project, newest first.
pub fn everywhere(dirs: &Dirs) -> Vec<StoredSession> {
    under(children(&dirs.data.join("projects")).map(|project| project.join(SESSIONS_DIR)))
}

/// The last conversation in this directory. One in which nothing was said counts only if there is
/// no other.
pub fn latest(dirs: &Dirs) -> Result<StoredSession> {
    let first_used = here(dirs)
        .into_iter()
        .min_by_key(|session| !session.is_used());
    first_used.with_context(|| {
        format!(
            "there is no conversation yet in {}; `throughline conversations --all` lists those started \
             elsewhere",
            dirs.cwd.display()
        )
    })
}

/// The conversation whose id starts with `id`, or else the latest here that has it for its title.
pub fn find(dirs: &Dirs, id: &str) -> Result<StoredSession> {
    let wanted = id.trim().to_ascii_lowercase();
    ensure!(!wanted.is_empty(), "the conversation's id is empty");
    let mut matching = everywhere(dirs)
        .into_iter()
        .filter(|session| session.id.starts_with(&wanted));
    match (matching.next(), matching.next()) {
        (Some(session), None) => Ok(session),
        (Some(_), Some(_)) => {
            bail!("more than one conversation's id starts with `{id}`: give more of it")
        }
        (None, _) => {
            let titled = here(dirs)
                .into_iter()
                .find(|session| session.title == id.trim());
            titled.with_context(|| {
                format!("no conversation has the id `{id}`; `throughline conversations` lists them")
            })
        }
    }
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}
