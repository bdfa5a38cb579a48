//! Subagents defined in `.claude/agents`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use throughline_context::Origin;

use super::agent_memory::AgentMemory;
use super::frontmatter::Document;
use super::loader::{ConfigPlace, Loader};
use super::{rule_list, skills};

/// Keys that Claude Code reads in an agent's header, and we do not.
const UNSUPPORTED_KEYS: [&str; 4] = [
    "background",
    "initialPrompt",
    "omitClaudeMd",
    "autoCompactWindow",
];

#[derive(Clone, Debug, Default)]
pub struct AgentDefinition {
    pub name: String,
    pub description: String,
    pub prompt: String,
    /// `None` inherits every tool.
    pub tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    /// `None` inherits the model.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub max_turns: Option<u64>,
    pub read_only: bool,
    /// The file that defines it, if one does.
    pub path: Option<PathBuf>,
    pub is_repositorys: bool,
    /// As written, or null.
    pub hooks: Value,
    /// The entries of the servers that start and end with it, by name.
    pub own_servers: Map<String, Value>,
    /// The names of the conversation's servers that it counts on.
    pub shared_servers: Vec<String>,
    pub memory: Option<AgentMemory>,
    /// Whether it works in a worktree of its own.
    pub is_isolated: bool,
}

impl AgentDefinition {
    /// Whether it runs anything, which a repository's agent needs trust for.
    pub fn has_powers(&self) -> bool {
        !self.hooks.is_null() || !self.own_servers.is_empty()
    }

    /// Takes in `mcpServers`: a list of names and of entries, or a map of entries.
    fn add_servers(&mut self, written: Value) {
        match written {
            Value::String(names) => self
                .shared_servers
                .extend(names.split(',').map(|name| name.trim().to_owned())),
            Value::Object(entries) => self.own_servers.extend(entries),
            Value::Array(items) => {
                for item in items {
                    self.add_servers(item);
                }
            }
            _ => {}
        }
    }
}

/// On a clash of names, policy wins, then the nearest project, then the user.
pub fn load(loader: &Loader) -> Vec<AgentDefinition> {
    let mut agents: Vec<AgentDefinition> = Vec::new();
    for place in loader.places_with_the_user_last() {
        for path in loader.markdown_files(&place, "agents") {
            let Some(agent) = read(loader, &path, &place) else {
                continue;
            };
            let is_taken = agents
                .iter()
                .any(|known| known.name.eq_ignore_ascii_case(&agent.name));
            if is_taken {
                loader.warn_skipped(&path, format_args!("another agent is named {}", agent.name));
            } else {
                agents.push(agent);
            }
        }
    }
    agents
}

fn read(loader: &Loader, path: &Path, place: &ConfigPlace) -> Option<AgentDefinition> {
    let file = loader.read(path, place)?;
    let (Some(name), Some(description)) = (file.text("name"), file.text("description")) else {
        loader.warn_skipped(
            path,
            "an agent needs a `name` and a `description` in its header",
        );
        return None;
    };
    let Ok(max_turns) = file.text("maxTurns").map(|turns| turns.parse()).transpose() else {
        loader.warn_skipped(path, "`maxTurns` is not a whole number");
        return None;
    };
    for key in UNSUPPORTED_KEYS {
        if file.has(key) {
            loader.warn(
                path,
                format_args!("`{key}` is not supported in an agent, so it is ignored"),
            );
        }
    }
    let mode = file.text("permissionMode").unwrap_or_default();
    if !["", "plan", "default"].contains(&mode.to_lowercase().as_str()) {
        loader.warn(
            path,
            format_args!("`permissionMode: {mode}` is ignored; the conversation's mode holds"),
        );
    }
    let isolation = file.text("isolation");
    // Without its isolation it would change the checkout, which its author meant to prevent.
    if isolation
        .as_ref()
        .is_some_and(|kind| !kind.eq_ignore_ascii_case("worktree"))
    {
        loader.warn_skipped(path, "the only `isolation` is worktree");
        return None;
    }
    let mut memory = None;
    if let Some(scope) = file.text("memory") {
        memory = AgentMemory::new(&scope, &name);
        if memory.is_none() {
            loader.warn(
                path,
                format_args!("`memory` is user, project or local, so {scope} is ignored"),
            );
        }
    }
    let mut agent = AgentDefinition {
        name,
        description,
        prompt: prompt_with_skills(loader, path, &file),
        tools: tools(&file),
        disallowed_tools: rule_list::in_header(&file, "disallowedTools"),
        model: file.text("model"),
        effort: file.text("effort").map(|level| level.to_lowercase()),
        max_turns,
        read_only: mode.eq_ignore_ascii_case("plan"),
        path: Some(path.to_owned()),
        is_repositorys: place.origin == Origin::Project,
        hooks: file.structure("hooks"),
        memory,
        is_isolated: isolation.is_some(),
        ..AgentDefinition::default()
    };
    agent.add_servers(file.structure("mcpServers"));
    Some(agent)
}

/// The tools that the agent is limited to, or `None` if it may use them all.
fn tools(file: &Document) -> Option<Vec<String>> {
    file.text("tools")?;
    let tools = rule_list::in_header(file, "tools");
    if tools.iter().any(|tool| tool == "*") {
        return None;
    }
    Some(tools)
}

/// The agent's prompt, followed by the skills that it names.
fn prompt_with_skills(loader: &Loader, path: &Path, file: &Document) -> String {
    let mut prompt = file.body.clone();
    let wanted = file.list("skills");
    if wanted.is_empty() {
        return prompt;
    }
    let known = skills::load(loader, &[]);
    for name in wanted {
        match known.iter().find(|skill| skill.name == name) {
            Some(skill) => prompt += &format!("\n\n{}", skill.body),
            None => loader.warn(
                path,
                format_args!("there is no skill named {name} to give this agent"),
            ),
        }
    }
    prompt
}
