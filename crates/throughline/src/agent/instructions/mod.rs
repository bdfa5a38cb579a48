//! Brings the project's instructions, rules and memory into the conversation.

mod changes;

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use throughline_context::{Kind, Layer, Note, Origin};

use super::{Agent, Shared};
use crate::base::dirs::resolve;
use crate::project::{self, Instructions, Loader, memory};
use crate::tools::SMALL_WINDOW;

/// The share of the window that one rule or skill may take.
const LARGEST_NOTE: f64 = 0.25;

impl Shared {
    pub(super) fn loading<T>(&self, load: impl FnOnce(&Loader) -> T) -> T {
        let (denies, warn) = (
            |path: &Path| self.guard.denies_read(path),
            |warning| self.warn(warning),
        );
        load(&Loader::new(
            &self.host.dirs,
            &self.host.settings,
            self.host.trusted,
            &denies,
            &warn,
        ))
    }

    fn instructions(&self) -> Result<Rc<Instructions>> {
        self.loading(|loader| self.host.project.instructions(loader))
    }
}

impl Agent {
    /// Instructions, memory and the skill listing, as they are on disk now.
    pub(super) fn standing_instructions(&self) -> Result<Vec<Note>> {
        let shared = &self.shared;
        shared
            .host
            .project
            .take_warnings()
            .into_iter()
            .for_each(|warning| shared.warn(warning));
        let mut notes = shared.instructions()?.always.clone();
        notes.extend(self.skill_listing()?);
        shared.loading(|loader| {
            let remembers = self.role.is_main() || !self.role.inherited.is_empty();
            if remembers && memory::is_enabled(loader)? {
                notes.extend(
                    (self.context().window() > SMALL_WINDOW).then(|| memory::guidance(loader)),
                );
                notes.extend(memory::indexes(loader)?);
            }
            Ok(notes)
        })
    }

    /// The style's text, and whether the built-in coding guidance stays.
    pub(super) fn output_style(&self) -> Result<Option<(String, bool)>> {
        self.shared.loading(project::style::chosen)
    }

    /// The `Kind::Rule` notes that apply to the file at the absolute `path`, shown already or not.
    pub(super) fn rules_for(&self, path: &Path) -> Vec<Note> {
        let rules = self.shared.loading(|loader| {
            let mut rules = self.shared.instructions()?.for_file(loader, path)?;
            if self.has_skill_tool() {
                rules.extend(project::skills::nested_listings(
                    loader,
                    path,
                    self.context().window(),
                )?);
            }
            anyhow::Ok(rules.into_iter().chain(memory::overflow(loader, path)))
        });
        let rules = rules.map_err(|error| {
            self.shared
                .warn(format!("rules were not loaded: {error:#}"))
        });
        rules
            .into_iter()
            .flatten()
            .map(|rule| self.fitted(rule))
            .collect()
    }

    /// Adds those of `rules` that the context lacks, or has an older text of.
    pub(super) fn show_rules(&mut self, rules: Vec<Note>) -> Result<()> {
        for rule in rules {
            if !self.shows(&rule) {
                self.note(rule)?;
            }
        }
        Ok(())
    }

    pub(super) fn shows(&self, note: &Note) -> bool {
        let latest = self
            .context()
            .notes(note.kind)
            .rfind(|shown| shown.source == note.source);
        latest.is_some_and(|shown| shown.text == self.host.secrets.scrub(&note.text))
    }

    /// Adds any rule that a file in the context needs and lacks, as it may after a cut.
    pub(super) fn restore_rules(&mut self) -> Result<()> {
        let (context, dirs) = (self.context(), &self.host.dirs);
        let mut paths: BTreeSet<_> = context
            .files()
            .map(|file| dirs.cwd.join(&file.path))
            .collect();
        // A change that is still in the verbatim tail shows a file's content too. Only a summary drops rules.
        if context
            .last_decision()
            .is_some_and(|cut| cut.layer == Layer::Summary)
        {
            let changes = context
                .items()
                .into_iter()
                .filter(|item| item.kind == Kind::Call && item.source != "Read");
            let inputs = changes
                .filter_map(|call| serde_json::from_str::<serde_json::Value>(&call.text).ok());
            let named = inputs
                .filter_map(|input| Some(resolve(&dirs.absolute(input["file_path"].as_str()?))));
            paths.extend(named.filter(|path| context.known_digest(&dirs.name(path)).is_some()));
        }
        let rules = paths.iter().flat_map(|path| self.rules_for(path)).collect();
        self.show_rules(rules)
    }

    /// `note`, cut short if it would crowd the window.
    pub(super) fn fitted(&self, mut note: Note) -> Note {
        // In bytes, since the estimate in tokens drifts, and the same file must always give the same note.
        let window = self.context().window();
        let end = note
            .text
            .floor_char_boundary(window.times(LARGEST_NOTE * 3.0).0 as usize);
        if end < note.text.len() {
            let (source, all) = (&note.source, note.text.len());
            self.shared.warn(format!(
                "{source}: cut to {end} of its {all} bytes, to fit a window of {window} tokens"
            ));
            note.text.replace_range(
                end..,
                "\n(The rest does not fit. Read it from the file if you need it.)",
            );
        }
        note
    }

    /// `/memory`.
    pub(super) fn memory_command(&self) -> Result<String> {
        let (shared, context) = (&self.shared, self.context());
        let line = |note: &Note| {
            format!(
                "  {:>6}  {:<9}  {}",
                context.estimate(&note.text),
                note.origin.as_str(),
                note.source
            )
        };
        let standing = self.standing_instructions()?;
        let files = standing
            .iter()
            .filter(|note| note.kind != Kind::Listing && note.origin != Origin::Engine);
        let always: Vec<_> = files.map(line).collect();
        let mut lines = Vec::from_iter(
            always
                .is_empty()
                .then(|| "No instructions yet: /init writes a CLAUDE.md.".to_owned()),
        );

        let instructions = shared.instructions()?;
        let scoped = instructions
            .scoped
            .iter()
            .filter_map(|rule| Some((rule.notes.first()?, rule.paths.join(", "))));
        let waiting = scoped.filter(|(rule, _)| {
            !context
                .notes(Kind::Rule)
                .any(|shown| shown.source == rule.source)
        });
        let waiting: Vec<_> = waiting
            .map(|(rule, paths)| format!("{}  ({paths})", line(rule)))
            .collect();
        let loaded = context.notes(Kind::Rule).map(line).collect();
        let titles = [
            "Always loaded (tokens, origin, file):",
            "Loaded for files in use:",
            "Waiting for a matching file:",
        ];
        for (title, section) in titles.into_iter().zip([always, loaded, waiting]) {
            lines.extend(
                (!section.is_empty())
                    .then(|| title.to_owned())
                    .into_iter()
                    .chain(section),
            );
        }
        lines.push(match shared.loading(memory::is_enabled)? {
            true => format!(
                "Auto memory is saved in {}",
                shared.host.dirs.memory().display()
            ),
            false => "Auto memory is off.".to_owned(),
        });
        Ok(lines.join("\n"))
    }
}
