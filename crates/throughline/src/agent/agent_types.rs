//! The types of subagent on offer: those that are built in, and those that the user has defined.

use anyhow::{Result, bail};
use throughline_context::{Kind, Note, Origin};

use super::Agent;
use crate::base::text::one_line;
use crate::project::AgentDefinition;
use crate::tools::SMALL_WINDOW;

/// The type that goes on from a copy of its parent's context.
pub const FORK: &str = "fork";
/// Every request carries the listing, so each description is kept short.
const MOST_DESCRIPTION_CHARS: usize = 400;

pub(super) fn find(parent: &Agent, name: &str) -> Result<AgentDefinition> {
    let types = all(parent);
    if let Some(found) = types
        .iter()
        .find(|known| known.name.eq_ignore_ascii_case(name))
    {
        return Ok(found.clone());
    }
    let names: Vec<_> = types.iter().map(|known| known.name.as_str()).collect();
    bail!(
        "there is no agent type {name}; there are {}",
        names.join(", ")
    )
}

/// The list for the model, if it has the Agent tool.
pub(super) fn listing(agent: &Agent) -> Option<Note> {
    if !agent.role.may_use("Agent") || agent.context().window() <= SMALL_WINDOW {
        return None;
    }
    let mut text = "Values of subagent_type:\n".to_owned();
    for definition in all(agent) {
        let description = one_line(&definition.description, MOST_DESCRIPTION_CHARS);
        text += &format!("- {}: {description}\n", definition.name);
    }
    let origin = if agent.host.project.agents().is_empty() {
        Origin::Engine
    } else {
        Origin::Project
    };
    Some(Note::new(Kind::Listing, origin, "agents", text))
}

/// A definition of the user's takes the place of a built-in one with the same name.
fn all(parent: &Agent) -> Vec<AgentDefinition> {
    let reading_tools = Some(["Read", "Grep", "Glob", "Bash"].map(str::to_owned).to_vec());
    let explore = AgentDefinition {
        prompt: include_str!("../prompts/explore.md").to_owned(),
        tools: reading_tools.clone(),
        model: parent.provider.choice.cheaper_alias().map(str::to_owned),
        read_only: true,
        ..built_in(
            "Explore",
            "finds things in the code; read-only, fast and cheap",
        )
    };
    let plan = AgentDefinition {
        prompt: include_str!("../prompts/planner.md").to_owned(),
        tools: reading_tools,
        read_only: true,
        ..built_in("Plan", "works out how to make a change; read-only")
    };
    let general = built_in("general-purpose", "any task, with your tools");

    let defined = parent.host.project.agents();
    let mut types = vec![general, explore, plan];
    types.retain(|built_in| !defined.iter().any(|own| own.name == built_in.name));
    types.extend(defined.iter().cloned());
    types.push(built_in(
        FORK,
        "a copy of you that has seen this conversation",
    ));
    types
}

fn built_in(name: &str, description: &str) -> AgentDefinition {
    AgentDefinition {
        name: name.to_owned(),
        description: description.to_owned(),
        ..AgentDefinition::default()
    }
}
