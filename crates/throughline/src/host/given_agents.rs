//! `--agents`, which defines agents in JSON, and `--agent`, which makes one the main agent.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::Options;
use crate::base::dirs::Dirs;
use crate::project::settings::Settings;
use crate::project::{AgentDefinition, Project};

/// A field that is not known may be there to restrict the agent, so it is an error.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GivenAgent {
    description: String,
    prompt: String,
    tools: Option<Vec<String>>,
    disallowed_tools: Option<Vec<String>>,
    model: Option<String>,
    effort: Option<String>,
    max_turns: Option<u64>,
    permission_mode: Option<String>,
}

/// The project with the agents that `options` defines, which take the place of any with their names.
pub fn load_project(
    dirs: &Dirs,
    settings: &Settings,
    options: &Options,
    trusted: bool,
) -> Result<Project> {
    let mut project = Project::load(dirs, settings, trusted)?;
    for (name, fields) in &options.agents {
        let agent = definition(name, fields);
        project.add_agent(agent.with_context(|| format!("the agent {name} is not valid"))?);
    }
    Ok(project)
}

fn definition(name: &str, fields: &Value) -> Result<AgentDefinition> {
    let given = GivenAgent::deserialize(fields)?;
    let read_only = match given.permission_mode.as_deref() {
        None => false,
        Some("plan") => true,
        Some(other) => bail!("its permissionMode can be plan, but not {other}"),
    };
    refuse_rules_among(given.tools.as_deref())?;
    let allows_all = |tools: &Vec<String>| tools.iter().any(|tool| tool == "*");
    Ok(AgentDefinition {
        name: name.to_owned(),
        description: given.description,
        prompt: given.prompt,
        tools: given.tools.filter(|tools| !allows_all(tools)),
        disallowed_tools: given.disallowed_tools.unwrap_or_default(),
        model: given.model,
        effort: given.effort,
        max_turns: given.max_turns,
        read_only,
        ..AgentDefinition::default()
    })
}

/// An agent has a tool or does not, so `Bash(git *)` would give it every command.
fn refuse_rules_among(tools: Option<&[String]>) -> Result<()> {
    for tool in tools.unwrap_or_default() {
        if tool.contains('(') {
            bail!(
                "`tools` takes whole tools, and {tool} is a rule, which belongs in --allowedTools \
                 or --disallowedTools"
            );
        }
    }
    Ok(())
}

/// The definition that `--agent` names, if it is given.
pub fn main_agent(project: &Project, options: &Options) -> Result<Option<AgentDefinition>> {
    let Some(name) = &options.agent else {
        return Ok(None);
    };
    let known = project.agents();
    if let Some(found) = known
        .iter()
        .find(|agent| agent.name.eq_ignore_ascii_case(name))
    {
        return Ok(Some(found.clone()));
    }
    let names: Vec<&str> = known.iter().map(|agent| agent.name.as_str()).collect();
    if names.is_empty() {
        bail!("--agent {name}: no agent is defined, in .claude/agents or by --agents");
    }
    bail!(
        "--agent {name}: there is no such agent; there are {}",
        names.join(", ")
    )
}

/// Takes from the agent that `--agent` names whatever no flag has chosen.
pub fn take_on_main_agent(options: &mut Options, dirs: &Dirs, trusted: bool) -> Result<()> {
    if options.agent.is_none() {
        return Ok(());
    }
    let settings = options.load_settings(dirs, trusted)?;
    let project = load_project(dirs, &settings, options, trusted)?;
    let Some(agent) = main_agent(&project, options)? else {
        return Ok(());
    };
    // These may be there to confine it, and only a subagent gets them.
    if !agent.hooks.is_null() || agent.is_isolated {
        bail!(
            "--agent {}: an agent with `hooks` or `isolation` can only be a subagent",
            agent.name
        );
    }
    refuse_rules_among(agent.tools.as_deref())
        .with_context(|| format!("--agent {}", agent.name))?;
    let model = agent.model.clone().filter(|model| model != "inherit");
    options.model = options.model.take().or(model);
    options.effort = options.effort.take().or(agent.effort.clone());
    options.max_turns = options.max_turns.or(agent.max_turns);
    if options.system_prompt.as_deref().is_none_or(str::is_empty) {
        options.system_prompt = Some(agent.prompt.clone());
    }
    Ok(())
}
