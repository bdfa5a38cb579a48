//! Auto memory: notes that the model keeps for itself, per repository.

use std::path::{Path, PathBuf};

use anyhow::Result;
use throughline_context::{Kind, Note, Origin};

use super::loader::{ConfigPlace, Loader};
use super::markdown::without_comments;
use super::settings::Settings;
use crate::base::dirs::{Dirs, resolve};

const INDEX: &str = "MEMORY.md";
/// How much of an index is loaded. Claude Code loads as much, so its indexes are written to fit.
const MOST_LINES: usize = 200;
const MOST_BYTES: usize = 25_000;

/// The part of an index that is loaded.
struct Index {
    text: String,
    /// What to say of the rest, if there is any.
    excess: Option<String>,
}

/// Tells the model how and where to save notes.
pub fn guidance(dirs: &Dirs) -> Note {
    guidance_for(&dirs.memory())
}

pub(super) fn guidance_for(dir: &Path) -> Note {
    let text = include_str!("../prompts/memory.md").replace("{dir}", &dir.to_string_lossy());
    Note::new(Kind::Memory, Origin::Engine, "how to keep memory", text)
}

/// Where Claude Code keeps its memory of this repository.
pub fn claude_directory(dirs: &Dirs, settings: &Settings) -> Result<PathBuf> {
    match settings.find::<String>("autoMemoryDirectory")? {
        Some((layer, dir)) if layer.trusted => Ok(dirs.absolute(&dir)),
        _ => Ok(dirs.claude_memory()),
    }
}

/// Claude Code's index, then ours.
pub fn indexes(loader: &Loader) -> Vec<Note> {
    let mut notes = Vec::new();
    for dir in [&loader.config.claude_memory, &loader.dirs.memory()] {
        notes.extend(index_in(loader, dir, &loader.user_place()));
    }
    notes
}

pub(super) fn index_in(loader: &Loader, dir: &Path, place: &ConfigPlace) -> Option<Note> {
    let path = dir.join(INDEX);
    let Index { mut text, excess } = read(loader, &path, place)?;
    if let Some(excess) = excess {
        loader.warn(&path, &excess);
        text += &format!("\n(This index is too long: {excess}.)");
    }
    if text.is_empty() {
        return None;
    }
    Some(Note::new(
        Kind::Memory,
        Origin::Assistant,
        path.to_string_lossy(),
        text,
    ))
}

/// What to tell a model that has touched the file at `path`, if that is our index and has outgrown
/// its cap.
pub fn overflow(loader: &Loader, path: &Path) -> Option<Note> {
    let is_index = path.ends_with(INDEX) && path == resolve(&loader.dirs.memory().join(INDEX));
    if !is_index {
        return None;
    }
    let excess = read(loader, path, &loader.user_place())?.excess?;
    let text =
        format!("{INDEX} is too long: {excess}. Shorten it, and move detail into topic files.");
    Some(Note::new(Kind::Rule, Origin::Engine, "memory cap", text))
}

/// The whole lines of the index at `path` that are within the cap.
fn read(loader: &Loader, path: &Path, place: &ConfigPlace) -> Option<Index> {
    let document = loader.read(path, place)?;
    let text = without_comments(&document.body);
    let mut kept = Vec::new();
    let mut bytes = 0;
    for line in text.lines().take(MOST_LINES) {
        bytes += line.len() + 1;
        if bytes > MOST_BYTES {
            break;
        }
        kept.push(line);
    }
    let total = text.lines().count();
    let mut excess = None;
    if kept.len() < total {
        excess = Some(format!(
            "only {} of its {total} lines load; the cap is {MOST_LINES} lines or {} KB",
            kept.len(),
            MOST_BYTES / 1000
        ));
    }
    Some(Index {
        text: kept.join("\n"),
        excess,
    })
}
