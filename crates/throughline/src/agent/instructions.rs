//! Brings the project's instructions, rules and skills into the conversation.

use std::path::Path;

use anyhow::{Result, bail};
use throughline_context::{Kind, Note, Origin, Policy};

use super::{Agent, Finish};
use crate::tools::{Output, skill};

impl Agent {
    /// Instructions, memory and the skill listing, read from disk now.
    pub(super) fn standing_instructions(&self) -> Result<Vec<Note>> {
        let read = |name| Some((name, std::fs::read_to_string(self.workspace.dirs.root.join(name)).ok()?));
        let root = read("CLAUDE.md").or_else(|| read("AGENTS.md"));
        Ok(root.map(|(name, text)| Note::new(Kind::Instructions, Origin::Project, name, text)).into_iter().collect())
    }

    /// The style's text, and whether the built-in coding guidance stays.
    pub(super) fn output_style(&self) -> Result<Option<(String, bool)>> {
        Ok(None)
    }

    /// The `Kind::Rule` notes that apply to the file at the absolute `path`, shown already or not.
    pub(super) fn rules_for(&self, _path: &Path) -> Vec<Note> {
        Vec::new()
    }

    /// Adds those of `rules` that the context lacks.
    pub(super) fn show_rules(&mut self, rules: Vec<Note>) -> Result<()> {
        for rule in rules {
            if !self.context().notes(Kind::Rule).any(|shown| shown.source == rule.source) {
                self.note(rule)?;
            }
        }
        Ok(())
    }

    /// After a cut: adds any rule that a file still in the context needs and the cut did not keep.
    pub(super) fn restore_rules(&mut self) -> Result<()> {
        let cwd = &self.workspace.dirs.cwd;
        let rules = self.context().files().flat_map(|file| self.rules_for(&cwd.join(&file.path))).collect();
        self.show_rules(rules)
    }

    pub(super) fn remind_of_instructions(&mut self) -> Result<()> {
        Ok(())
    }

    pub(super) fn chosen_policy(&self) -> Result<Policy> {
        let mut policy = Policy::default();
        policy.economy = self.workspace.settings.get::<String>("contextPolicy")?.is_none_or(|name| name != "keep");
        Ok(policy)
    }

    pub(super) async fn load_skill(&self, input: skill::Input, _call: &str) -> Result<Output> {
        bail!("there is no skill named {}", input.skill)
    }

    /// `None` if no skill or command has this name.
    pub(super) async fn skill_command(&mut self, _name: &str, _arguments: &str) -> Result<Option<Finish>> {
        Ok(None)
    }

    pub fn skill_commands(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    pub(super) fn autocompact_command(&mut self, _value: &str) -> Result<String> {
        bail!("not in this build")
    }

    pub(super) fn context_command(&self, _arguments: &str) -> Result<String> {
        bail!("not in this build")
    }

    pub(super) fn memory_command(&self) -> Result<String> {
        bail!("not in this build")
    }
}
