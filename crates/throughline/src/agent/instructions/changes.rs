//! Tells the model how the instructions on disk differ from those at the start of its prompt.
//!
//! The news goes in as rules, since those last until a summary, and a summary reloads the start.

use std::collections::BTreeMap;

use anyhow::Result;
use throughline_context::{Kind, Note};

use crate::agent::Agent;
use crate::base::text::diff;
use crate::store::facts::Fact;

const SUFFIX: &str = " (changed)";

impl Agent {
    pub(in crate::agent) fn remind_of_instructions(&mut self) -> Result<()> {
        let current = self.shared.instructions()?;
        if !self.set_fact(Fact::InstructionsDigest(current.digest.clone()))? {
            return Ok(());
        }
        let context = self.context();
        let at_start = by_source(context.notes(Kind::Instructions));
        let on_disk = by_source(current.always.iter());
        let reported = context
            .notes(Kind::Rule)
            .filter_map(|note| Some((note.source.strip_suffix(SUFFIX)?, note)));
        let reported: BTreeMap<_, _> = reported.collect();
        let files: BTreeMap<_, _> = reported.iter().chain(&at_start).chain(&on_disk).collect();
        let news = files.into_iter().filter_map(|(file, note)| {
            let old = at_start.get(file).map(|note| note.text.as_str());
            let new = on_disk
                .get(file)
                .map(|note| self.host.secrets.scrub(&note.text));
            let text = (reported.contains_key(file) || old != new.as_deref())
                .then(|| change(old, new.as_deref()))?;
            Some(self.fitted(Note::new(
                Kind::Rule,
                note.origin,
                format!("{file}{SUFFIX}"),
                text,
            )))
        });
        let news = news.collect();
        self.show_rules(news)?;
        self.restore_rules()
    }
}

fn by_source<'a>(notes: impl Iterator<Item = &'a Note>) -> BTreeMap<&'a str, &'a Note> {
    notes.map(|note| (note.source.as_str(), note)).collect()
}

/// What to say of a file whose text at the start of the prompt is `old`, and on disk is `new`.
fn change(old: Option<&str>, new: Option<&str>) -> String {
    let Some(new) = new else {
        return "This file no longer applies.".to_owned();
    };
    match old.map(|old| diff(&format!("{old}\n"), &format!("{new}\n"))) {
        Some(diff) if diff.is_empty() => "This file is now as it is shown at the start.".to_owned(),
        Some(diff) if diff.len() < new.len() => {
            format!("This file now differs from the text at the start:\n{diff}")
        }
        _ => format!("This file now reads as follows, in place of any earlier text:\n{new}"),
    }
}
