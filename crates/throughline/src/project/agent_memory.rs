//! The notes that one type of subagent keeps from one run to the next.

use std::path::PathBuf;

use throughline_context::Note;

use super::loader::Loader;
use super::memory;
use crate::base::dirs::Dirs;

const FOLDER: &str = "agent-memory";

#[derive(Clone, Debug)]
pub struct AgentMemory {
    scope: MemoryScope,
    /// The agent's name, as a directory's.
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum MemoryScope {
    User,
    Project,
    Local,
}

impl MemoryScope {
    /// Those in a repository are where Claude Code has them, so that both agents share them.
    fn home(self, dirs: &Dirs) -> PathBuf {
        match self {
            Self::User => dirs.data.join(FOLDER),
            Self::Project => dirs.project.join(".claude").join(FOLDER),
            Self::Local => dirs.project.join(".claude/agent-memory-local"),
        }
    }
}

/// The directories that hold every agent's notes.
pub fn homes(dirs: &Dirs) -> [PathBuf; 3] {
    [MemoryScope::User, MemoryScope::Project, MemoryScope::Local].map(|scope| scope.home(dirs))
}

/// Where Claude Code keeps the notes that hold for every project. Never written.
pub fn claude_home(dirs: &Dirs) -> PathBuf {
    dirs.claude.join(FOLDER)
}

impl AgentMemory {
    /// `None` if there is no such scope.
    pub fn new(scope: &str, agent: &str) -> Option<Self> {
        let scope = match scope.to_ascii_lowercase().as_str() {
            "user" => MemoryScope::User,
            "project" => MemoryScope::Project,
            "local" => MemoryScope::Local,
            _ => return None,
        };
        let name = agent.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        Some(Self { scope, name })
    }

    /// How to keep notes, and the index of those that there are.
    pub fn notes(&self, loader: &Loader) -> Vec<Note> {
        let dirs = loader.dirs;
        let dir = self.scope.home(dirs).join(&self.name);
        let mut notes = vec![memory::guidance_for(&dir)];
        let mut place = loader.project_place(&dirs.project);
        if self.scope == MemoryScope::User {
            place = loader.user_place();
            notes.extend(memory::index_in(
                loader,
                &claude_home(dirs).join(&self.name),
                &place,
            ));
        }
        notes.extend(memory::index_in(loader, &dir, &place));
        notes
    }
}
