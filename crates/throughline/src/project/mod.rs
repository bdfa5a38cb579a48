//! What a repository and its user have set up: instructions, rules, memory, skills, agents and settings.

mod agents;
pub mod catalogue;
mod frontmatter;
mod instructions;
mod loader;
pub mod markdown;
pub mod memory;
mod patterns;
pub mod settings;
pub mod skills;
pub mod style;
pub mod template;
pub mod window;

use std::cell::RefCell;
use std::rc::Rc;

pub use agents::AgentDefinition;
use anyhow::Result;
pub use instructions::Instructions;
pub use loader::Loader;
use settings::Settings;

use crate::base::dirs::Dirs;

/// What is kept for the whole launch. Everything else is read from disk when it is needed.
pub struct Project {
    agents: Vec<AgentDefinition>,
    warnings: RefCell<Vec<String>>,
    instructions: RefCell<Option<Rc<Instructions>>>,
    /// What `/autocompact` has saved since the settings were read.
    pub saved_window: RefCell<Option<window::Choice>>,
}

impl Project {
    pub fn load(dirs: &Dirs, settings: &Settings, trusted: bool) -> Result<Self> {
        let warnings = RefCell::new(Vec::new());
        let warn = |warning| warnings.borrow_mut().push(warning);
        let agents = agents::load(&Loader::new(dirs, settings, trusted, &|_| false, &warn));
        Ok(Self {
            agents,
            warnings,
            instructions: RefCell::default(),
            saved_window: RefCell::default(),
        })
    }

    pub fn agents(&self) -> &[AgentDefinition] {
        &self.agents
    }

    /// What [`load`](Self::load) left out.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// The instructions as they are on disk. They are read again only if one of their files has changed.
    pub fn instructions(&self, loader: &Loader) -> Result<Rc<Instructions>> {
        let current = self
            .instructions
            .take()
            .filter(|known| known.stamps.are_current());
        let current = current.map_or_else(|| Instructions::load(loader).map(Rc::new), Ok)?;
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
