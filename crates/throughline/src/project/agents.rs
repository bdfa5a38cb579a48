//! Subagents defined in `.claude/agents`.

use std::path::Path;

use super::frontmatter::Document;
use super::loader::{Loader, Place};
use super::skills::{self, tool_rules};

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
}

/// On a clash of names, policy wins, then the nearest project, then the user.
pub fn load(loader: &Loader) -> Vec<AgentDefinition> {
    let mut agents: Vec<AgentDefinition> = Vec::new();
    for place in [loader.managed()]
        .into_iter()
        .chain(loader.projects())
        .chain([loader.user()])
    {
        for path in loader.files(&place, "agents") {
            let Some(agent) = read(loader, &path, &place) else {
                continue;
            };
            if agents
                .iter()
                .any(|known| known.name.eq_ignore_ascii_case(&agent.name))
            {
                loader.skip::<()>(&path, format_args!("another agent is named {}", agent.name));
            } else {
                agents.push(agent);
            }
        }
    }
    agents
}

fn read(loader: &Loader, path: &Path, place: &Place) -> Option<AgentDefinition> {
    let file = loader.read(path, place)?;
    let Some((name, description)) = file.text("name").zip(file.text("description")) else {
        return loader.skip(
            path,
            "an agent needs a `name` and a `description` in its header",
        );
    };
    let Ok(max_turns) = file.text("maxTurns").map(|turns| turns.parse()).transpose() else {
        return loader.skip(path, "`maxTurns` is not a whole number");
    };
    for key in ["hooks", "mcpServers", "memory", "isolation"]
        .into_iter()
        .filter(|key| file.has(key))
    {
        loader.warn(
            path,
            format_args!("`{key}` is not supported in an agent, so it is ignored"),
        );
    }
    let tools = file.text("tools").map(|_| tool_rules(&file, "tools"));
    Some(AgentDefinition {
        name,
        description,
        tools: tools.filter(|tools| !tools.iter().any(|tool| tool == "*")),
        disallowed_tools: tool_rules(&file, "disallowedTools"),
        model: file.text("model"),
        effort: file.text("effort").map(|level| level.to_lowercase()),
        max_turns,
        read_only: file
            .text("permissionMode")
            .is_some_and(|mode| mode.eq_ignore_ascii_case("plan")),
        prompt: with_skills(loader, path, &file),
    })
}

/// The agent's prompt, followed by the skills that it names.
fn with_skills(loader: &Loader, path: &Path, file: &Document) -> String {
    let wanted = file.list("skills");
    let known = if wanted.is_empty() {
        Vec::new()
    } else {
        skills::load(loader, &[])
    };
    let body = |name: &String| {
        let skill = known.iter().find(|skill| skill.name == *name);
        if skill.is_none() {
            loader.warn(
                path,
                format_args!("there is no skill named {name} to give this agent"),
            );
        }
        skill.map(|skill| skill.body.as_str())
    };
    [file.body.as_str()]
        .into_iter()
        .chain(wanted.iter().filter_map(body))
        .collect::<Vec<_>>()
        .join("\n\n")
}
