//! Whose word counts when instructions disagree. The system prompt states the same order to the
//! model.

use throughline_context::{Kind, Note, Origin};

/// Highest first. What the model saved for itself ranks last, and tools' output has no rank at all.
const ORDER: [Origin; 4] = [
    Origin::Policy,
    Origin::User,
    Origin::Project,
    Origin::Assistant,
];

/// Puts standing instructions and memory in order of authority, and the rest after them. Equals
/// keep their order.
pub fn resolve(notes: &mut [Note]) {
    notes.sort_by_key(|note| {
        let rank = match note.kind {
            Kind::Instructions => ORDER.iter().position(|origin| *origin == note.origin),
            // Memory is the model's own, wherever its file is kept.
            Kind::Memory => ORDER.iter().position(|origin| *origin == Origin::Assistant),
            _ => None,
        };
        rank.unwrap_or(ORDER.len())
    });
}
