//! Auto memory: notes that the model keeps for itself, per repository.

use std::path::{Path, PathBuf};

use anyhow::Result;
use throughline_context::{Kind, Note, Origin};

use super::loader::Loader;
use super::markdown::without_comments;
use super::settings::Settings;
use crate::base::dirs::{Dirs, resolve};

const INDEX: &str = "MEMORY.md";
const MOST_LINES: usize = 200;
const MOST_BYTES: usize = 25_000;

pub fn is_enabled(loader: &Loader) -> Result<bool> {
    let settings = loader.settings;
    Ok(!settings.switch("CLAUDE_CODE_DISABLE_AUTO_MEMORY")?
        && settings.get("autoMemoryEnabled")?.unwrap_or(true))
}

/// Tells the model how and where to save notes.
pub fn guidance(loader: &Loader) -> Note {
    let text = include_str!("../prompts/memory.md")
        .replace("{dir}", &loader.dirs.memory().to_string_lossy());
    Note::new(Kind::Memory, Origin::Engine, "how to keep memory", text)
}

/// Where Claude Code keeps its memory of this repository.
pub fn claude_directory(dirs: &Dirs, settings: &Settings) -> Result<PathBuf> {
    let moved = settings
        .find::<String>("autoMemoryDirectory")?
        .filter(|(layer, _)| layer.trusted);
    Ok(moved.map_or_else(|| dirs.claude_memory(), |(_, dir)| dirs.absolute(&dir)))
}

/// Claude Code's index, then ours.
pub fn indexes(loader: &Loader) -> Result<Vec<Note>> {
    let theirs = claude_directory(loader.dirs, loader.settings)?;
    let index = |dir: PathBuf| {
        let path = dir.join(INDEX);
        let (mut text, excess) = read(loader, &path)?;
        if let Some(excess) = excess {
            loader.warn(&path, &excess);
            text += &format!("\n(This index is too long: {excess}.)");
        }
        (!text.is_empty()).then(|| {
            Note::new(
                Kind::Memory,
                Origin::Assistant,
                path.to_string_lossy(),
                text,
            )
        })
    };
    Ok([theirs, loader.dirs.memory()]
        .into_iter()
        .filter_map(index)
        .collect())
}

/// What to tell a model that has touched the file at `path`, if that is our index and has outgrown its cap.
pub fn overflow(loader: &Loader, path: &Path) -> Option<Note> {
    let is_index = path.ends_with(INDEX) && path == resolve(&loader.dirs.memory().join(INDEX));
    let excess = is_index.then(|| read(loader, path))??.1?;
    let text =
        format!("{INDEX} is too long: {excess}. Shorten it, and move detail into topic files.");
    Some(Note::new(Kind::Rule, Origin::Engine, "memory cap", text))
}

/// The whole lines that are within the cap, and what to say if there are more.
fn read(loader: &Loader, path: &Path) -> Option<(String, Option<String>)> {
    let text = without_comments(&loader.read(path, &loader.user())?.body);
    let mut bytes = 0;
    let fits = |line: &&str| {
        bytes += line.len() + 1;
        bytes <= MOST_BYTES
    };
    let kept: Vec<_> = text.lines().take(MOST_LINES).take_while(fits).collect();
    let (count, total) = (kept.len(), text.lines().count());
    let cap = format!("the cap is {MOST_LINES} lines or {} KB", MOST_BYTES / 1000);
    Some((
        kept.join("\n"),
        (count < total).then(|| format!("only {count} of its {total} lines load; {cap}")),
    ))
}
