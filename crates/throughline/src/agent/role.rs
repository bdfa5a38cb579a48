//! What an agent is for, and so what it may do.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Agent;
use super::agent_types::FORK;
use crate::hooks::HookSet;
use crate::host::Host;
use crate::project::AgentDefinition;
use crate::project::agent_memory::AgentMemory;
use crate::store::facts::Fact;
use crate::tools::mcp;
use crate::tools::structured;

/// How deep subagents may nest. Each level multiplies what one request of the user's can cost.
const DEEPEST: u32 = 3;
/// A subagent has no user of its own.
const MAIN_ONLY_TOOLS: [&str; 3] = ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"];

#[derive(Clone, Default)]
pub struct Role {
    /// The type of subagent; `None` for the main agent.
    pub kind: Option<String>,
    /// The call that started this subagent.
    pub parent_call: Option<String>,
    /// For a subagent, the directory of the main agent's transcript.
    pub main_dir: Option<PathBuf>,
    /// What its type adds to the system prompt.
    pub prompt: Option<String>,
    pub read_only: bool,
    pub max_turns: Option<u64>,
    /// The conversations that a fork's earlier history is in.
    pub inherited: Vec<PathBuf>,
    /// The hooks that run for this agent alone.
    pub hooks: HookSet,
    pub memory: Option<AgentMemory>,
    /// Its own list of tools and those of the agents above it, where they have one. It may use only
    /// a tool that is on them all, so that delegating is no way round a list.
    allowed: Vec<Vec<String>>,
    disallowed: Vec<String>,
    /// The only built-in tools in this launch, if there is such a list. No type of agent adds to it.
    built_in: Option<Vec<String>>,
    depth: u32,
}

/// What a definition forbids the main agent.
#[derive(Serialize, Deserialize)]
struct Limits {
    tools: Option<Vec<String>>,
    disallowed_tools: Vec<String>,
    read_only: bool,
}

impl Limits {
    fn of(definition: AgentDefinition) -> Self {
        Self {
            tools: definition.tools,
            disallowed_tools: definition.disallowed_tools,
            read_only: definition.read_only,
        }
    }
}

/// Records the limits of the agent that `--agent` names. Without the flag, a conversation keeps
/// those that it had, as it keeps that agent's prompt.
pub(super) fn carry_limits(agent: &mut Agent) -> Result<()> {
    if let Some(definition) = agent.host.main_agent()? {
        let written = serde_json::to_string(&Limits::of(definition))?;
        agent.set_fact(Fact::AgentLimits(written))?;
    } else if let Some(written) = agent.facts().agent_limits() {
        let limits = serde_json::from_str(written)
            .context("the limits of this conversation's agent cannot be read; give --agent")?;
        agent.role.restrict(limits);
    }
    Ok(())
}

impl Role {
    /// The main agent's role, within the limits that the launch sets.
    pub fn for_launch(host: &Host) -> Result<Self> {
        let options = &host.options;
        let mut role = Self {
            max_turns: options.max_turns,
            ..Self::default()
        };
        if let Some(definition) = host.main_agent()? {
            role.restrict(Limits::of(definition));
        }
        // The model must not be able to approve its own calls.
        role.disallowed.extend(options.approver.clone());
        role.built_in = options
            .built_in_tools
            .as_ref()
            .map(|named| with_means(named, host));
        Ok(role)
    }

    fn restrict(&mut self, limits: Limits) {
        self.allowed.extend(limits.tools);
        self.disallowed.extend(limits.disallowed_tools);
        self.read_only |= limits.read_only;
    }

    /// The role of a subagent that `call` starts. `own_dir` holds this agent's transcript.
    pub(super) fn child(&self, definition: &AgentDefinition, call: &str, own_dir: &Path) -> Self {
        let mut inherited = Vec::new();
        if definition.name == FORK {
            inherited.push(own_dir.to_owned());
            inherited.extend(self.inherited.iter().cloned());
        }
        let mut allowed = self.allowed.clone();
        if let Some(mut tools) = definition.tools.clone() {
            // An agent's notes and servers would be of no use to it without these.
            if definition.memory.is_some() {
                tools.extend(["Read", "Write", "Edit"].map(str::to_owned));
            }
            for server in definition
                .own_servers
                .keys()
                .chain(&definition.shared_servers)
            {
                let prefix = format!("mcp__{}", mcp::server_name(server));
                if !tools.iter().any(|tool| tool.starts_with(&prefix)) {
                    tools.push(prefix);
                }
            }
            allowed.push(tools);
        }
        Self {
            kind: Some(definition.name.clone()),
            parent_call: Some(call.to_owned()),
            main_dir: Some(self.main_dir.as_deref().unwrap_or(own_dir).to_owned()),
            prompt: Some(definition.prompt.clone()).filter(|prompt| !prompt.trim().is_empty()),
            read_only: self.read_only || definition.read_only,
            max_turns: definition.max_turns,
            inherited,
            hooks: HookSet::default(),
            memory: definition.memory.clone(),
            allowed,
            disallowed: [&self.disallowed[..], &definition.disallowed_tools].concat(),
            built_in: self.built_in.clone(),
            depth: self.depth + 1,
        }
    }

    pub fn is_main(&self) -> bool {
        self.kind.is_none()
    }

    /// A fork is offered its parent's tools, since they are part of the prefix, so this is checked
    /// on each call too.
    pub fn may_use(&self, tool: &str) -> bool {
        if is_listed(tool, &self.disallowed) {
            return false;
        }
        if let Some(built_in) = &self.built_in
            && !tool.starts_with("mcp__")
            && !built_in.iter().any(|name| name.eq_ignore_ascii_case(tool))
        {
            return false;
        }
        if !self.is_main() && MAIN_ONLY_TOOLS.contains(&tool) {
            return false;
        }
        let may_delegate = self.depth < DEEPEST && self.kind.as_deref() != Some(FORK);
        if tool == "Agent" && !may_delegate {
            return false;
        }
        let mut lists = self.allowed.iter();
        lists.all(|list| is_listed(tool, list) || is_implied(tool, list))
    }
}

/// An entry of `list` is a tool's name, a rule such as `Bash(git *)`, or a whole MCP server.
fn is_listed(tool: &str, list: &[String]) -> bool {
    list.iter().any(|entry| {
        let name = entry.split('(').next().unwrap_or_default();
        let name = name.trim_end_matches("__*");
        let is_its_server = tool
            .strip_prefix(name)
            .is_some_and(|rest| rest.starts_with("__"));
        // Definitions written for Claude Code may call the Agent tool Task.
        name.eq_ignore_ascii_case(tool) || is_its_server || (name == "Task" && tool == "Agent")
    })
}

/// An agent need not ask for the means to get back its own context, or to reach the MCP tools that
/// it is allowed.
fn is_implied(tool: &str, list: &[String]) -> bool {
    if tool == "Recall" || tool == structured::NAME {
        return true;
    }
    let allows_mcp = list.iter().any(|entry| entry.starts_with("mcp__"));
    allows_mcp && mcp::tools().iter().any(|means| means.name == tool)
}

/// The built-in tools that are `named`, and those that they or the launch cannot do without.
fn with_means(named: &[String], host: &Host) -> Vec<String> {
    let is_named = |tool: &str| named.iter().any(|name| name.eq_ignore_ascii_case(tool));
    let mut tools = named.to_vec();
    tools.extend(["Recall", structured::NAME].map(str::to_owned));
    if is_named("Task") {
        tools.push("Agent".to_owned());
    }
    if is_named("Bash") {
        tools.extend(
            crate::tools::jobs::tools()
                .into_iter()
                .map(|tool| tool.name),
        );
    }
    if !host.servers.all().is_empty() {
        tools.extend(mcp::tools().into_iter().map(|tool| tool.name));
    }
    tools
}
