//! What is kept by code and restated after every fold, never entrusted to a summary.

use serde::{Deserialize, Serialize};

use crate::budgets::Budgets;
use crate::layers::budget::{error_lines, shorten};
use crate::tokens::{gist, weigh};
use crate::{Effect, Id, Kind, Note, Origin, Outcome, Tokens};

const FAILURES_KEPT: usize = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pins {
    /// The host's pins, with the records that set them.
    pub(crate) notes: Vec<(Id, Note)>,
    /// Most recently changed last.
    changed: Vec<String>,
    failing: Vec<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Failure {
    id: Id,
    command: String,
    report: String,
}

impl Pins {
    pub(crate) fn set(&mut self, id: Id, note: Note) {
        self.notes.retain(|(_, pin)| pin.source != note.source);
        if !note.text.is_empty() {
            self.notes.push((
                id,
                Note {
                    kind: Kind::Pin,
                    ..note
                },
            ));
        }
    }

    pub(crate) fn observe(&mut self, id: Id, outcome: &Outcome) {
        match &outcome.effect {
            Effect::Wrote { path, .. } => {
                self.changed.retain(|known| known != path);
                self.changed.push(path.clone());
            }
            Effect::Ran { command, .. } => {
                let command = gist(command, Tokens(80));
                self.failing.retain(|failure| failure.command != command);
                if outcome.is_error {
                    let lines: Vec<_> = error_lines(&outcome.text)
                        .take(3)
                        .map(|line| gist(line, Tokens(40)))
                        .collect();
                    self.failing.push(Failure {
                        id,
                        command,
                        report: lines.join(" | "),
                    });
                    self.failing
                        .drain(..self.failing.len().saturating_sub(FAILURES_KEPT));
                }
            }
            _ => {}
        }
    }

    pub(crate) fn restate(&self, budgets: &Budgets) -> Vec<Note> {
        let pinned = |(id, note): &(Id, Note)| Note {
            text: shorten(&note.text, budgets.pin, *id),
            ..note.clone()
        };
        let by_code = [
            ("files you changed", self.changed_files(budgets)),
            ("commands still failing", self.failures()),
        ];
        let by_code = by_code.into_iter().filter(|(_, text)| !text.is_empty());
        (self.notes.iter().map(pinned))
            .chain(by_code.map(|(source, text)| Note::new(Kind::Pin, Origin::Tool, source, text)))
            .collect()
    }

    fn changed_files(&self, budgets: &Budgets) -> String {
        let mut spent = Tokens(0);
        let fits = |path: &&String| {
            spent += weigh(path) + Tokens(1);
            spent <= budgets.changed_files
        };
        let older = self.changed.len() - self.changed.iter().rev().take_while(fits).count();
        let list = self.changed[older..].join("\n");
        if older == 0 {
            list
        } else {
            format!("({older} changed earlier are not listed)\n{list}")
        }
    }

    fn failures(&self) -> String {
        self.failing
            .iter()
            .map(
                |Failure {
                     id,
                     command,
                     report,
                 }| format!("#{id} {command} → {report}\n"),
            )
            .collect()
    }
}
