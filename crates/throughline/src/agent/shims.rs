//! Old names for what now has a module of its own. Delete each with its last caller.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use throughline_context::Note;

use super::guidance::{self, Guidance};
use super::servers::ServerTools;
use super::{Agent, Finish, reminders, skills, surroundings};
use crate::base::text::one_line;
use crate::tools::{Output, mcp, skill};

impl Agent {
    pub(super) async fn remind(&mut self) -> Result<()> {
        reminders::record_due(self)
    }
    pub(super) fn standing_instructions(&self) -> Result<Vec<Note>> {
        Guidance::of(self).standing()
    }
    pub(super) fn output_style(&self) -> Result<Option<(String, bool)>> {
        Ok(Guidance::of(self)
            .output_style()
            .map(|style| (style.text, style.keeps_coding_guidance)))
    }
    pub(super) fn rules_for(&self, path: &Path) -> Vec<Note> {
        Guidance::of(self).rules_for(path)
    }
    pub(super) fn show_rules(&mut self, rules: Vec<Note>) -> Result<()> {
        guidance::show_rules(self, rules)
    }
    pub(super) fn restore_rules(&mut self) -> Result<()> {
        guidance::restore_rules(self)
    }
    pub(super) fn server_listing(&self) -> Vec<Note> {
        ServerTools::of(self).listings()
    }
    pub(super) fn session_facts(&self) -> Note {
        surroundings::session_facts(&self.host.dirs)
    }
    pub(super) async fn search_tools(&self, search: mcp::Search) -> Result<Output> {
        ServerTools::of(self).search(search).await
    }
    pub(super) async fn call_server(&self, name: &str, arguments: Value) -> Result<Output> {
        self.host.servers.call(name, arguments).await
    }
    pub(super) async fn load_skill(&self, input: skill::Input, call: &str) -> Result<Output> {
        skills::run_for_model(self, input, call).await
    }
    pub fn memory_command(&self) -> Result<String> {
        guidance::memory_report(Guidance::of(self))
    }
    pub async fn mcp_command(&mut self, arguments: &str) -> Result<String> {
        mcp::command(&self.host.servers, arguments).await
    }
    pub async fn skill_command(&mut self, name: &str, arguments: &str) -> Result<Option<Finish>> {
        skills::run_for_user(self, name, arguments).await
    }
    pub fn skill_commands(&self) -> Vec<(String, String)> {
        let mut commands = Vec::new();
        for skill in skills::available(self)
            .into_iter()
            .filter(|skill| skill.for_user)
        {
            let hint = skill
                .hint
                .map(|hint| one_line(&hint, 60) + "  ")
                .unwrap_or_default();
            commands.push((skill.name, hint + &one_line(&skill.description, 100)));
        }
        commands
    }
}
