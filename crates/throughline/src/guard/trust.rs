//! Whether a repository's own configuration may run things. Each trusted folder has a file of its own in our data.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::base::text::inert;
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

/// With `may_ask`, a folder that has something to trust is asked about on the terminal, and a yes is remembered.
pub fn decide(dirs: &Dirs, flag: bool, may_ask: bool) -> Result<bool> {
    let record = dirs.project_data(&dirs.project).join("trusted");
    // The name is only a digest, so the content has to agree.
    let content = [dirs.project.as_os_str().as_encoded_bytes(), b"\n"].concat();
    if flag || fs::read(&record).is_ok_and(|stored| stored == content) {
        return Ok(true);
    }
    if !may_ask || !io::stdin().is_terminal() {
        return Ok(false);
    }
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
    if waiting.is_empty() || !user_agrees(dirs, &waiting)? {
        return Ok(false);
    }
    crate::store::write_private(&record, &content)
        .with_context(|| format!("cannot write {}", record.display()))?;
    Ok(true)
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

fn user_agrees(dirs: &Dirs, waiting: &[String]) -> Result<bool> {
    let list: String = waiting.iter().map(|item| format!("  - {item}\n")).collect();
    let question = format!(
        "{} has configuration that can run commands as you:\n{list}Trust this folder, now and from now on? [y/N] ",
        dirs.project.display()
    );
    let mut screen = io::stdout();
    screen
        .write_all(inert(&question).as_bytes())
        .and_then(|()| screen.flush())?;
    let mut answer = String::new();
    io::stdin()
        .read_line(&mut answer)
        .context("cannot read the answer")?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
