//! What a repository and its user have set up: instructions, rules, memory, skills, agents and settings.

pub mod settings;

use anyhow::Result;
use settings::Settings;

use crate::base::dirs::Dirs;

/// A subagent defined in `.claude/agents`.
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

pub struct Project {
    agents: Vec<AgentDefinition>,
}

impl Project {
    pub fn load(_dirs: &Dirs, _settings: &Settings, _trusted: bool) -> Result<Self> {
        Ok(Self { agents: Vec::new() })
    }

    pub fn agents(&self) -> &[AgentDefinition] {
        &self.agents
    }
}
