//! What a repository and its user have set up: instructions, rules, memory, skills, agents and
//! settings.

pub mod agent_memory;
pub mod agents;
pub mod catalogue;
pub mod config;
mod frontmatter;
#[cfg(fuzzing)]
pub mod fuzzing;
mod instructions;
pub mod json_file;
mod loader;
pub mod markdown;
pub mod memory;
mod patterns;
mod rule_list;
pub mod settings;
pub mod skill_listing;
pub mod skills;
mod sources;
pub mod style;
pub mod template;
pub mod window;
pub mod worktree;

use std::cell::RefCell;
use std::rc::Rc;

pub use agents::AgentDefinition;
use anyhow::Result;
pub use config::Config;
pub use instructions::Instructions;
pub use loader::Loader;
pub use rule_list::split_rules;
use settings::Settings;
pub use sources::ConfigSources;

use crate::base::dirs::Dirs;

/// What is kept for the whole launch. Everything else is read from disk when it is needed.
pub struct Project {
    config: Config,
    agents: Vec<AgentDefinition>,
    instructions: RefCell<Option<Rc<Instructions>>>,
    /// What `/autocompact` has saved since the settings were read.
    pub saved_window: RefCell<Option<window::WindowChoice>>,
}

impl Project {
    pub fn load(dirs: &Dirs, settings: &Settings, trusted: bool) -> Result<Self> {
        let config = Config::resolve(dirs, settings)?;
        // What is left out is reported with the rest of what has no effect.
        let agents = agents::load(&Loader::new(dirs, &config, trusted, |_| false, |_| {}));
        Ok(Self {
            config,
            agents,
            instructions: RefCell::default(),
            saved_window: RefCell::default(),
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Adds `agent`, in place of any other of its name.
    pub fn add_agent(&mut self, agent: AgentDefinition) {
        self.agents
            .retain(|known| !known.name.eq_ignore_ascii_case(&agent.name));
        self.agents.push(agent);
    }

    pub fn agents(&self) -> &[AgentDefinition] {
        &self.agents
    }

    /// The instructions as they are on disk. They are read again only if one of their files has
    /// changed.
    pub fn instructions(&self, loader: &Loader) -> Result<Rc<Instructions>> {
        if let Some(known) = self.instructions.borrow().as_ref()
            && known.stamps.are_current()
        {
            return Ok(Rc::clone(known));
        }
        let current = Rc::new(Instructions::load(loader)?);
        self.instructions.replace(Some(Rc::clone(&current)));
        Ok(current)
    }
}

fn yes_or_no(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}
