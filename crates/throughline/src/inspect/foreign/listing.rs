//! Finds the log of another agent that the user means.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};

use crate::base::dirs::Dirs;
use crate::base::text::one_line;
use crate::inspect::find;
use crate::inspect::import::{self, Records};
use crate::store::sessions;

/// The length of the UUID that each agent's name for a log ends in.
const ID_CHARS: usize = 36;
/// Claude Code cuts a longer name of a project's folder short, and adds a hash.
const MOST_FOLDER_CHARS: usize = 200;
/// A log's first message is among its first lines, and the rest may be very long.
const MOST_LINES_FOR_TITLE: usize = 100;
const TITLE_CHARS: usize = 100;

pub struct ForeignSession {
    pub path: PathBuf,
    /// The start of the first message.
    pub title: String,
    pub modified: SystemTime,
}

/// The log that `given` is the path of, or the id or the start of the id of. `None` if there is
/// none, or if one of our own conversations has such an id or title.
pub fn locate(dirs: &Dirs, given: &str) -> Result<Option<PathBuf>> {
    let path = dirs.absolute(given.trim());
    let wanted = given.trim().to_ascii_lowercase();
    if wanted.is_empty()
        || sessions::everywhere(dirs)
            .iter()
            .any(|ours| ours.id.starts_with(&wanted))
    {
        return Ok(None);
    }
    if sessions::here(dirs)
        .iter()
        .any(|ours| ours.title == given.trim())
    {
        return Ok(None);
    }
    if path.is_file() {
        return Ok(Some(path));
    }
    if wanted.contains('/') || find::is_named_as_log(&path) {
        bail!("there is no file {}", path.display());
    }
    let mut logs = Vec::new();
    for folder in find::other_agents_folders(dirs) {
        logs.extend(find::under(&folder));
    }
    logs.retain(|log| id_of(log).starts_with(&wanted) && !import::seems_a_subagent_s(log));
    if logs.iter().any(|log| id_of(log) != id_of(&logs[0])) {
        bail!("more than one conversation's id starts with `{given}`: give more of it");
    }
    // One conversation may have been carried on in several directories.
    Ok(logs.into_iter().max_by_key(|log| modified(log)))
}

/// Claude Code's conversations in this directory, newest first.
pub fn claude_sessions_here(dirs: &Dirs) -> Vec<ForeignSession> {
    let name = dirs
        .cwd
        .to_string_lossy()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let start = name.get(..MOST_FOLDER_CHARS).unwrap_or(&name);
    let mut found = Vec::new();
    for folder in dirs
        .claude
        .join("projects")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
    {
        let folder_name = folder.file_name().to_string_lossy().into_owned();
        if folder_name != name && !(start != name && folder_name.starts_with(start)) {
            continue;
        }
        for path in find::directly_in(&folder.path()) {
            if !import::seems_a_subagent_s(&path)
                && let Some(title) = title(&path)
                && let Some(modified) = modified(&path)
            {
                found.push(ForeignSession {
                    path,
                    title,
                    modified,
                });
            }
        }
    }
    found.sort_by_key(|session| std::cmp::Reverse(session.modified));
    found
}

fn id_of(log: &Path) -> String {
    let name = log
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    let stem = name.trim_end_matches(".zst").trim_end_matches(".jsonl");
    stem.get(stem.len().saturating_sub(ID_CHARS)..)
        .unwrap_or(stem)
        .to_owned()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// `None` if nothing was said in the log.
fn title(log: &Path) -> Option<String> {
    let mut records = Records::open(log).ok()?;
    let mut fallback = None;
    for _ in 0..MOST_LINES_FOR_TITLE {
        let Ok(Some(line)) = records.read::<serde_json::Value>() else {
            break;
        };
        if line["type"] == "assistant" {
            fallback = Some("Untitled".to_owned());
        }
        if line["type"] != "user" || line["isMeta"] == true {
            continue;
        }
        let content = &line["message"]["content"];
        let blocks = content.as_array().into_iter().flatten();
        let mut texts = content
            .as_str()
            .into_iter()
            .chain(blocks.filter_map(|block| block["text"].as_str()));
        // What the agent adds in the user's role is in tags.
        if let Some(text) = texts.find(|text| !text.starts_with('<') && !text.trim().is_empty()) {
            return Some(one_line(text, TITLE_CHARS));
        }
    }
    fallback
}
