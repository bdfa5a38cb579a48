//! Whether a repository's own configuration may run things. Each trusted folder has a file of its
//! own in our data. Asking the user is left to the front end.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::base::dirs::Dirs;
use crate::project::catalogue;
use crate::project::settings::{Settings, SettingsScope};

const SKILL_HOMES: [&str; 3] = [".claude/skills", ".claude/commands", ".agents/skills"];
const INSTRUCTION_FILES: [&str; 4] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
];
/// How an import from outside the folder starts.
const OUTSIDE_IMPORTS: [&str; 3] = ["@~/", "@/", "@../"];
/// What shows that a skill runs commands or allows tools.
const SKILL_POWERS: [&str; 3] = ["!`", "```!", "allowed-tools"];
/// Deep enough for a skill's own file, and for commands that are kept in folders.
const DEEPEST_SKILL: usize = 3;
/// A larger file is no instruction or skill that anyone wrote, and is not searched.
const MOST_BYTES: u64 = 1 << 20;

/// Whether the user has said, in some earlier launch, that this folder is trusted.
pub fn is_remembered(dirs: &Dirs) -> bool {
    fs::read(record_path(dirs)).is_ok_and(|stored| stored == record_content(dirs))
}

pub fn remember(dirs: &Dirs) -> Result<()> {
    let record = record_path(dirs);
    crate::base::write_private(&record, &record_content(dirs))
        .with_context(|| format!("cannot write {}", record.display()))
}

fn record_path(dirs: &Dirs) -> PathBuf {
    dirs.project_data(&dirs.project).join("trusted")
}

/// The record's name is only a digest, so its content has to agree too.
fn record_content(dirs: &Dirs) -> Vec<u8> {
    [dirs.project.as_os_str().as_encoded_bytes(), b"\n"].concat()
}

/// All that trusting this folder would switch on. If there is nothing, there is nothing to ask.
pub fn awaiting(dirs: &Dirs) -> Result<Vec<String>> {
    let settings = Settings::load(dirs, json!({}), None, false)?;
    let mut waiting = withheld(dirs, &settings);
    for file in existing(dirs, &INSTRUCTION_FILES) {
        if contains_any(&file, &OUTSIDE_IMPORTS) {
            waiting.push(format!(
                "imports from outside the folder in {}",
                dirs.name(&file)
            ));
        }
    }
    Ok(waiting)
}

/// What does nothing while the folder is untrusted, as phrases such as "hooks, env in
/// .claude/settings.json".
pub fn withheld(dirs: &Dirs, settings: &Settings) -> Vec<String> {
    let mut withheld = Vec::new();
    for layer in settings.layers() {
        let labels = catalogue::waiting_for_trust(layer);
        if let Some(file) = &layer.path
            && matches!(layer.scope, SettingsScope::Project | SettingsScope::Local)
            && !labels.is_empty()
        {
            withheld.push(format!("{} in {}", labels.join(", "), dirs.name(file)));
        }
    }
    for file in existing(dirs, &[".mcp.json"]) {
        withheld.push(format!("MCP servers in {}", dirs.name(&file)));
    }
    for dir in existing(dirs, &SKILL_HOMES) {
        // In the home directory, these folders are the user's own.
        let is_users = dir.starts_with(&dirs.claude) || dir.starts_with(dirs.home.join(".agents"));
        if !is_users && has_skill_with_powers(&dir) {
            withheld.push(format!(
                "inline commands and allowed-tools in {}",
                dirs.name(&dir)
            ));
        }
    }
    withheld
}

fn has_skill_with_powers(dir: &Path) -> bool {
    let walk = ignore::WalkBuilder::new(dir)
        .standard_filters(false)
        .max_depth(Some(DEEPEST_SKILL))
        .build();
    walk.flatten().any(|entry| {
        let is_markdown = entry.path().extension().is_some_and(|end| end == "md");
        is_markdown && contains_any(entry.path(), &SKILL_POWERS)
    })
}

/// Those of `names` that exist in the working directory or at the root.
fn existing(dirs: &Dirs, names: &[&str]) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = names.iter().map(|name| dirs.cwd.join(name)).collect();
    if dirs.root != dirs.cwd {
        paths.extend(names.iter().map(|name| dirs.root.join(name)));
    }
    paths.retain(|path| path.exists());
    paths
}

fn contains_any(path: &Path, signs: &[&str]) -> bool {
    let is_plain = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES);
    if !is_plain {
        return false;
    }
    let bytes = fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    signs.iter().any(|sign| text.contains(sign))
}
