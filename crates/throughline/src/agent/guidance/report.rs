//! Lists the instruction and memory files for the user.

use anyhow::Result;
use throughline_context::{Context, Kind, Note, Origin};

use super::Guidance;

/// Which files are loaded, which wait for a matching file, and where memory is saved.
pub fn memory_report(guidance: Guidance) -> Result<String> {
    let context = guidance.context;
    let mut always = Vec::new();
    for note in guidance.standing()? {
        if note.kind != Kind::Listing && note.origin != Origin::Engine {
            always.push(row(context, &note));
        }
    }
    let loaded = context
        .notes(Kind::Rule)
        .map(|rule| row(context, rule))
        .collect();
    let mut waiting = Vec::new();
    for rule in &guidance.instructions()?.scoped {
        let Some(note) = rule.notes.first() else {
            continue;
        };
        let is_loaded = context
            .notes(Kind::Rule)
            .any(|shown| shown.source == note.source);
        if !is_loaded {
            waiting.push(format!(
                "{}  ({})",
                row(context, note),
                rule.paths.join(", ")
            ));
        }
    }

    let mut lines = Vec::new();
    if always.is_empty() {
        lines.push("No instructions yet: /init writes a CLAUDE.md.".to_owned());
    }
    for (title, rows) in [
        ("Always loaded (tokens, origin, file):", always),
        ("Loaded for files in use:", loaded),
        ("Waiting for a matching file:", waiting),
    ] {
        if !rows.is_empty() {
            lines.push(title.to_owned());
            lines.extend(rows);
        }
    }
    let host = &guidance.shared.host;
    if host.project.config().auto_memory {
        lines.push(format!(
            "Auto memory is saved in {}",
            host.dirs.memory().display()
        ));
    } else {
        lines.push("Auto memory is off.".to_owned());
    }
    Ok(lines.join("\n"))
}

fn row(context: &Context, note: &Note) -> String {
    format!(
        "  {:>6}  {:<9}  {}",
        context.estimate(&note.text),
        note.origin.as_str(),
        note.source
    )
}
