//! Chooses which of the project's instructions, rules, memory and skills the model is to be shown.
//!
//! What it has been shown is read from the context itself, so whatever a cut or a rewind took away
//! comes back when it is needed.

mod changes;
mod report;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;
pub use changes::changed_instructions;
pub use report::memory_report;
use serde_json::Value;
use throughline_context::{Context, Kind, Layer, Note};

use super::{Agent, Role, Shared};
use crate::base::dirs::resolve;
use crate::project::style::{self, OutputStyle};
use crate::project::{Instructions, Loader, memory, skill_listing, skills};
use crate::tools::SMALL_WINDOW;

/// One rule or skill may take a quarter of the window, at three bytes to a token. The limit is in
/// bytes because the estimate in tokens drifts, and the same file must always give the same note.
const NOTE_BYTES_PER_WINDOW_TOKEN: f64 = 0.75;

/// The project's guidance, as it bears on one agent at one moment. It records nothing itself.
#[derive(Clone, Copy)]
pub struct Guidance<'a> {
    shared: &'a Shared,
    role: &'a Role,
    context: &'a Context,
}

impl<'a> Guidance<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        Self {
            shared: agent.shared(),
            role: agent.role(),
            context: agent.context(),
        }
    }

    /// A reader of the project's files that obeys this conversation's deny rules.
    pub fn loader(self) -> Loader<'a> {
        let shared = self.shared;
        let host = &shared.host;
        Loader::new(
            &host.dirs,
            host.project.config(),
            host.trusted,
            |path| shared.guard.denies_read(path),
            |warning| shared.warn(warning),
        )
    }

    /// The instruction files as they are on disk now.
    pub fn instructions(self) -> Result<Rc<Instructions>> {
        self.shared.host.project.instructions(&self.loader())
    }

    /// What precedes the conversation: instructions, the list of skills, and memory.
    pub fn standing(self) -> Result<Vec<Note>> {
        let host = &self.shared.host;
        let mut notes = self.instructions()?.always.clone();
        notes.extend(self.skill_listing());
        let is_fork = !self.role.inherited.is_empty();
        if host.project.config().auto_memory && (self.role.is_main() || is_fork) {
            if self.context.window() > SMALL_WINDOW {
                notes.push(memory::guidance(&host.dirs));
            }
            notes.extend(memory::indexes(&self.loader()));
        }
        if let Some(memory) = &self.role.memory
            && host.project.config().auto_memory
        {
            notes.extend(memory.notes(&self.loader()));
        }
        Ok(notes)
    }

    pub fn output_style(self) -> Option<OutputStyle> {
        style::chosen(&self.loader())
    }

    fn has_skill_tool(self) -> bool {
        self.role.may_use("Skill") && self.context.window() > SMALL_WINDOW
    }

    fn skill_listing(self) -> Option<Note> {
        let loader = self.loader();
        let skills = skills::load(&loader, &[]);
        let window = self.context.window();
        if window <= SMALL_WINDOW && skills.iter().any(|skill| skill.for_model) {
            self.shared.warn(format!(
                "skills are not listed in a window of {window} tokens; /NAME still runs one"
            ));
        }
        if !self.has_skill_tool() {
            return None;
        }
        skill_listing::listing(&loader, &skills, "skills", window)
    }

    /// The rules that apply to the file at the absolute `path`, shown already or not.
    pub fn rules_for(self, path: &Path) -> Vec<Note> {
        match self.load_rules_for(path) {
            Ok(rules) => rules
                .into_iter()
                .map(|rule| self.cut_to_fit(rule))
                .collect(),
            Err(error) => {
                self.shared
                    .warn(format!("rules were not loaded: {error:#}"));
                Vec::new()
            }
        }
    }

    fn load_rules_for(self, path: &Path) -> Result<Vec<Note>> {
        let loader = self.loader();
        let mut rules = self.instructions()?.for_file(&loader, path)?;
        if self.has_skill_tool() {
            let window = self.context.window();
            rules.extend(skill_listing::nested_listings(&loader, path, window));
        }
        rules.extend(memory::overflow(&loader, path));
        Ok(rules)
    }

    /// The rules that files in the context need and that it lacks, as it may after a cut.
    pub fn missing_rules(self) -> Vec<Note> {
        let cwd = &self.shared.host.dirs.cwd;
        let mut paths: BTreeSet<PathBuf> = self
            .context
            .files()
            .map(|file| cwd.join(&file.path))
            .collect();
        // Only a summary drops rules.
        let last_cut = self.context.last_decision();
        if last_cut.is_some_and(|cut| cut.layer == Layer::Summary) {
            paths.extend(self.files_in_visible_changes());
        }
        let mut rules = Vec::new();
        for path in paths {
            rules.extend(self.rules_for(&path));
        }
        self.not_yet_shown(rules)
    }

    /// The files of the Write and Edit calls that are still in view. Those show content too.
    fn files_in_visible_changes(self) -> Vec<PathBuf> {
        let dirs = &self.shared.host.dirs;
        let mut paths = Vec::new();
        for item in self.context.items() {
            if item.kind != Kind::Call || item.source == "Read" {
                continue;
            }
            let input: Value = serde_json::from_str(&item.text).unwrap_or_default();
            let Some(written) = input["file_path"].as_str() else {
                continue;
            };
            let path = resolve(&dirs.absolute(written));
            if self.context.known_digest(&dirs.name(&path)).is_some() {
                paths.push(path);
            }
        }
        paths
    }

    /// Those of `notes` that the context lacks or has an older text of, each of them once.
    pub fn not_yet_shown(self, notes: Vec<Note>) -> Vec<Note> {
        let mut unseen = Vec::new();
        for note in notes {
            if !self.is_shown(&note) && !unseen.contains(&note) {
                unseen.push(note);
            }
        }
        unseen
    }

    /// Whether the latest note from the same source says the same.
    pub fn is_shown(self, note: &Note) -> bool {
        let latest = self
            .context
            .notes(note.kind)
            .rfind(|shown| shown.source == note.source);
        latest.is_some_and(|shown| shown.text == self.shared.host.secrets.scrub(&note.text))
    }

    /// `note`, cut short if it would crowd the window.
    pub fn cut_to_fit(self, mut note: Note) -> Note {
        let window = self.context.window();
        let most_bytes = window.times(NOTE_BYTES_PER_WINDOW_TOKEN).0 as usize;
        let end = note.text.floor_char_boundary(most_bytes);
        if end < note.text.len() {
            self.shared.warn(format!(
                "{}: cut to {end} of its {} bytes, to fit a window of {window} tokens",
                note.source,
                note.text.len()
            ));
            note.text.truncate(end);
            note.text += "\n(The rest does not fit. Read it from the file if you need it.)";
        }
        note
    }
}

/// Adds to the conversation those of `rules` that it lacks.
pub fn show_rules(agent: &mut Agent, rules: Vec<Note>) -> Result<()> {
    for rule in Guidance::of(agent).not_yet_shown(rules) {
        agent.note(rule)?;
    }
    Ok(())
}

/// Adds to the conversation the rules that its files need and that it lacks.
pub fn restore_rules(agent: &mut Agent) -> Result<()> {
    for rule in Guidance::of(agent).missing_rules() {
        agent.note(rule)?;
    }
    Ok(())
}
