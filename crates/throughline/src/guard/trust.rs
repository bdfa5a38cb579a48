//! Whether a repository's own configuration may run things. Each trusted folder has a file of its own in our data.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::project::settings::{Layer, Scope, Settings};

/// The settings that wait for trust, and what to call them.
const WITHHELD: [(&str, &str); 10] = [
    ("/hooks", "hooks"),
    ("/mcpServers", "MCP servers"),
    ("/env", "env"),
    ("/permissions/allow", "allow rules"),
    (
        "/permissions/additionalDirectories",
        "additional directories",
    ),
    ("/models", "models"),
    ("/passKeys", "passKeys"),
    ("/disableAllHooks", "disableAllHooks"),
    ("/sandbox/filesystem", "sandbox paths"),
    ("/sandbox/network", "sandbox network access"),
];
const SKILL_HOMES: [&str; 3] = [".claude/skills", ".claude/commands", ".agents/skills"];
const INSTRUCTION_FILES: [&str; 4] = [
    "CLAUDE.md",
    "CLAUDE.local.md",
    ".claude/CLAUDE.md",
    "AGENTS.md",
];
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
    let mut waiting = withheld(dirs, &Settings::load(dirs, json!({}), None, false)?);
    let imports_from_outside = |text: &str| {
        ["@~/", "@/", "@../"]
            .iter()
            .any(|start| text.contains(start))
    };
    let importers =
        places(dirs, &INSTRUCTION_FILES).filter(|path| holds(path, imports_from_outside));
    waiting.extend(
        importers.map(|path| format!("imports from outside the folder in {}", dirs.name(&path))),
    );
    Ok(waiting)
}

/// What does nothing while the folder is untrusted, as phrases such as "hooks, env in .claude/settings.json".
pub fn withheld(dirs: &Dirs, settings: &Settings) -> Vec<String> {
    let in_layer = |layer: &Layer| {
        let is_set =
            |value: &Value| ![json!(null), json!(false), json!([]), json!({})].contains(value);
        let set = WITHHELD
            .iter()
            .filter(|(key, _)| layer.values.pointer(key).is_some_and(is_set));
        let names: Vec<_> = set.map(|(_, name)| *name).collect();
        let file = dirs.name(layer.path.as_deref()?);
        (!names.is_empty()).then(|| format!("{} in {file}", names.join(", ")))
    };
    let repository = settings
        .layers()
        .iter()
        .filter(|layer| matches!(layer.scope, Scope::Project | Scope::Local));
    let servers =
        places(dirs, &[".mcp.json"]).map(|path| format!("MCP servers in {}", dirs.name(&path)));

    let acts = |text: &str| {
        ["!`", "```!", "allowed-tools"]
            .iter()
            .any(|sign| text.contains(sign))
    };
    let skill_homes = places(dirs, &SKILL_HOMES).filter(|dir| {
        let mut files = ignore::WalkBuilder::new(dir)
            .standard_filters(false)
            .max_depth(Some(3))
            .build()
            .flatten();
        let is_users = dir.starts_with(&dirs.claude) || dir.starts_with(dirs.home.join(".agents"));
        !is_users
            && files.any(|file| {
                file.path().extension().is_some_and(|end| end == "md") && holds(file.path(), acts)
            })
    });
    let skills =
        skill_homes.map(|dir| format!("inline commands and allowed-tools in {}", dirs.name(&dir)));
    repository
        .filter_map(in_layer)
        .chain(servers)
        .chain(skills)
        .collect()
}

/// Those of `names` that exist in the working directory or at the root.
fn places<'a>(dirs: &'a Dirs, names: &'a [&str]) -> impl Iterator<Item = PathBuf> + 'a {
    let bases = [&dirs.cwd]
        .into_iter()
        .chain((dirs.root != dirs.cwd).then_some(&dirs.root));
    bases
        .flat_map(|base| names.iter().map(|name| base.join(name)))
        .filter(|path| path.exists())
}

fn holds(path: &Path, sign: impl Fn(&str) -> bool) -> bool {
    let is_plain = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES);
    is_plain && fs::read(path).is_ok_and(|bytes| sign(&String::from_utf8_lossy(&bytes)))
}
