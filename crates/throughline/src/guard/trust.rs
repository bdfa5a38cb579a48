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
    let Withheld {
        mut powers,
        outside,
    } = withheld(dirs, &settings)?;
    for path in outside {
        powers.push(format!("{}, from outside the folder", dirs.name(&path)));
    }
    Ok(powers)
}

/// What does nothing while the folder is untrusted. Both the question and the warnings are made
/// from it.
pub struct Withheld {
    /// Phrases such as "hooks, env in .claude/settings.json".
    pub powers: Vec<String>,
    /// The imports and links that lead out of the folder. The loader warns of each by itself.
    outside: BTreeSet<PathBuf>,
}

pub fn withheld(dirs: &Dirs, settings: &Settings) -> Result<Withheld> {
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
    // The Markdown files are loaded as a launch without trust loads them.
    let config = Config::resolve(dirs, settings)?;
    let loader = Loader::new(dirs, &config, false, |_| false, |_| {});
    withheld.extend(in_skills_and_agents(&loader));
    Instructions::load(&loader)?;
    Ok(Withheld {
        powers: withheld,
        outside: loader.take_withheld(),
    })
}

fn in_skills_and_agents(loader: &Loader) -> Vec<String> {
    let dirs = loader.dirs;
    let mut folders = BTreeSet::new();
    for skill in skills::load(loader, &[]) {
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
    for agent in agents::load(loader) {
        if let Some(path) = &agent.path
            && agent.is_repositorys
            && agent.has_powers()
        {
            withheld.push(format!("hooks and MCP servers in {}", dirs.name(path)));
        }
    }
    withheld
}
