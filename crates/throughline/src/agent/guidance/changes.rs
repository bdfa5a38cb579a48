//! Tells the model how the instructions on disk differ from those at the start of its prompt.
//!
//! The differences go in as rules, since those last until a summary, and a summary reloads the
//! start.

use std::collections::BTreeMap;

use throughline_context::{Kind, Note, Origin};

use super::Guidance;
use crate::base::text::diff;
use crate::project::Instructions;

/// Ends the source of a note that reports a change to the file that the rest of it names.
const CHANGED_SUFFIX: &str = " (changed)";

/// What is known of one instruction file.
#[derive(Default)]
struct InstructionVersions<'a> {
    at_start: Option<&'a Note>,
    on_disk: Option<&'a Note>,
    /// An earlier report of a change, which a new one has to replace even if the file is as it was.
    reported: Option<&'a Note>,
}

impl InstructionVersions<'_> {
    fn origin(&self) -> Origin {
        let latest = self.on_disk.or(self.at_start).or(self.reported);
        latest.map_or(Origin::Project, |note| note.origin)
    }
}

/// A rule for each file in `on_disk` that is not as the start of the prompt shows it.
pub fn changed_instructions(guidance: Guidance, on_disk: &Instructions) -> Vec<Note> {
    let mut files: BTreeMap<&str, InstructionVersions> = BTreeMap::new();
    for note in guidance.context.notes(Kind::Instructions) {
        files.entry(&note.source).or_default().at_start = Some(note);
    }
    for note in &on_disk.always {
        files.entry(&note.source).or_default().on_disk = Some(note);
    }
    for note in guidance.context.notes(Kind::Rule) {
        if let Some(file) = note.source.strip_suffix(CHANGED_SUFFIX) {
            files.entry(file).or_default().reported = Some(note);
        }
    }

    let secrets = &guidance.shared.host.secrets;
    let mut reports = Vec::new();
    for (file, versions) in files {
        let old = versions.at_start.map(|note| note.text.as_str());
        let new = versions.on_disk.map(|note| secrets.scrub(&note.text));
        if old == new.as_deref() && versions.reported.is_none() {
            continue;
        }
        let text = describe_change(old, new.as_deref());
        let source = format!("{file}{CHANGED_SUFFIX}");
        reports.push(guidance.cut_to_fit(Note::new(Kind::Rule, versions.origin(), source, text)));
    }
    reports
}

/// What to say of a file whose text at the start of the prompt is `old`, and on disk is `new`.
fn describe_change(old: Option<&str>, new: Option<&str>) -> String {
    let Some(new) = new else {
        return "This file no longer applies.".to_owned();
    };
    if let Some(old) = old {
        let difference = diff(&format!("{old}\n"), &format!("{new}\n"));
        if difference.is_empty() {
            return "This file is now as it is shown at the start.".to_owned();
        }
        if difference.len() < new.len() {
            return format!("This file now differs from the text at the start:\n{difference}");
        }
    }
    format!("This file now reads as follows, in place of any earlier text:\n{new}")
}
