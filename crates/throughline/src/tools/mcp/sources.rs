//! The files that name servers, and the entries in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::catalog::identifier;
use crate::base::dirs::Dirs;
use crate::project::json_file;

/// The values of one `mcpServers`, by the names that their servers will have.
pub type Entries = BTreeMap<String, Value>;

/// Where a server is configured. The names are Claude Code's.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum ServerScope {
    /// For you, in this project
    Local,
    /// For everyone, in the repository's .mcp.json
    Project,
    /// For you, in every project
    User,
    /// For one launch or one subagent.
    #[value(skip)]
    Dynamic,
}

impl ServerScope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Project => "project",
            Self::User => "user",
            Self::Dynamic => "dynamic",
        }
    }

    /// The file of this scope that `throughline mcp` changes.
    pub fn file(self, dirs: &Dirs) -> PathBuf {
        match self {
            Self::Project => dirs.project.join(".mcp.json"),
            Self::User => dirs.config.join("mcp.json"),
            Self::Local | Self::Dynamic => dirs.project_data(&dirs.repository()).join("mcp.json"),
        }
    }
}

/// What `claude mcp add` has stored for this user.
#[derive(Default)]
pub struct ClaudeServers {
    pub user: Entries,
    pub local: Entries,
    /// The names of the servers that the user has turned off in this project.
    pub disabled: Vec<String>,
}

impl ClaudeServers {
    pub fn read(dirs: &Dirs) -> Result<Self> {
        let path = dirs.claude_state();
        let state = json_file::read_found(&path)?.unwrap_or_default();
        let in_section = |section: &Value| {
            if section["mcpServers"].is_null() {
                return Ok(Entries::new());
            }
            entries(section)
                .with_context(|| format!("{} has MCP servers that are not valid", path.display()))
        };
        let mut servers = Self {
            user: in_section(&state)?,
            ..Self::default()
        };
        for dir in [&dirs.repository(), &dirs.cwd] {
            let project = &state["projects"][dir.to_string_lossy().as_ref()];
            servers.local.extend(in_section(project)?);
            for key in ["disabledMcpServers", "disabledMcpjsonServers"] {
                let names = project[key].as_array().into_iter().flatten();
                servers
                    .disabled
                    .extend(names.filter_map(Value::as_str).map(server_name));
            }
        }
        Ok(servers)
    }
}

pub fn in_file(path: &Path) -> Result<Entries> {
    entries(&json_file::read_found(path)?.unwrap_or_default())
        .with_context(|| format!("{} is not an MCP configuration", path.display()))
}

pub fn in_flag(given: &str, dirs: &Dirs) -> Result<Entries> {
    if given.trim_start().starts_with('{') {
        return entries(&serde_json::from_str(given).context("--mcp-config is not valid JSON")?)
            .context("--mcp-config");
    }
    let file = json_file::read(&dirs.absolute(given))?;
    entries(&file.with_context(|| format!("--mcp-config: {given} does not exist"))?)
        .with_context(|| format!("{given} is not an MCP configuration"))
}

pub fn entries(file: &Value) -> Result<Entries> {
    let mut entries = BTreeMap::new();
    if file.as_object().is_none_or(|fields| fields.is_empty()) {
        return Ok(entries);
    }
    for (written, entry) in file["mcpServers"]
        .as_object()
        .context("it needs an object named `mcpServers`")?
    {
        let name = server_name(written);
        ensure!(
            !name.is_empty(),
            "the server name {written:?} needs an ASCII letter or digit"
        );
        ensure!(
            entries.insert(name.clone(), entry.clone()).is_none(),
            "two servers would both be called {name}"
        );
    }
    Ok(entries)
}

/// `__` ends the server's part of a tool's name. If a name held one, a rule for one server could
/// cover another.
pub fn server_name(written: &str) -> String {
    identifier(written)
        .split('_')
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}
