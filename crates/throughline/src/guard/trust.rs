//! Whether a repository's own configuration may run things. Each trusted folder has a file of its
//! own in our data. Asking the user is left to the front end.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use throughline_context::Origin;

use crate::base::dirs::Dirs;
use crate::project::settings::{Settings, SettingsScope};
use crate::project::{Config, Instructions, Loader, agents, catalogue, skills};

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
    withheld(dirs, &settings)
}

/// What does nothing while the folder is untrusted, as phrases such as "hooks, env in
/// .claude/settings.json". Both the question and the warning are made from it.
pub fn withheld(dirs: &Dirs, settings: &Settings) -> Result<Vec<String>> {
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
    for file in BTreeSet::from([&dirs.root, &dirs.cwd].map(|dir| dir.join(".mcp.json"))) {
        if file.exists() {
            withheld.push(format!("MCP servers in {}", dirs.name(&file)));
        }
    }
    withheld.extend(in_markdown(dirs, &Config::resolve(dirs, settings)?)?);
    Ok(withheld)
}

/// Loads the Markdown files as a launch without trust does, and says what that leaves out.
fn in_markdown(dirs: &Dirs, config: &Config) -> Result<Vec<String>> {
    let loader = Loader::new(dirs, config, false, |_| false, |_| {});
    let mut folders = BTreeSet::new();
    for skill in skills::load(&loader, &[]) {
        if skill.origin == Origin::Project && skill.has_powers() {
            let mut above = skill.path.ancestors();
            let folder = above.find(|dir| dir.ends_with("skills") || dir.ends_with("commands"));
            folders.insert(dirs.name(folder.unwrap_or(&skill.path)));
        }
    }
    let mut withheld = Vec::new();
    for folder in folders {
        withheld.push(format!(
            "inline commands, hooks and allowed-tools in {folder}"
        ));
    }
    for agent in agents::load(&loader) {
        if let Some(path) = &agent.path
            && agent.is_repositorys
            && agent.has_powers()
        {
            withheld.push(format!("hooks and MCP servers in {}", dirs.name(path)));
        }
    }
    Instructions::load(&loader)?;
    for path in loader.take_withheld() {
        withheld.push(format!("{}, from outside the folder", dirs.name(&path)));
    }
    Ok(withheld)
}
