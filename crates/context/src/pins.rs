//! What is kept by code and restated after every fold, never entrusted to a summary.

use serde::{Deserialize, Serialize};

use crate::budgets::Budgets;
use crate::excerpt::{failure_lines, gist, shorten};
use crate::layers::shrink;
use crate::runs::LatestRun;
use crate::view::{Entry, View};
use crate::weight::{Weight, weigh};
use crate::{Effect, Id, Kind, Note, Origin, Outcome, printed};

/// Older failures are mostly attempts that the model has since given up.
const FAILURES_KEPT: usize = 3;
/// How much of a failing command, and of its errors, is restated.
const COMMAND: Weight = Weight(80);
const ERROR_LINE: Weight = Weight(40);
const NEWLINE: Weight = Weight(1);
/// The id and punctuation around a rule.
const RULE_FRAMING: Weight = Weight(6);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Pins {
    /// The host's pins, with the records that set them.
    pub(crate) notes: Vec<(Id, Note)>,
    /// Most recently changed last.
    pub(crate) changed: Vec<String>,
    failing: Vec<Failure>,
    pub(crate) run: Option<LatestRun>,
    /// Most recently nominated last.
    rules: Vec<PinnedRule>,
}

/// Sentences from the user's message `id` that a memo named as a standing rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PinnedRule {
    pub(crate) id: Id,
    pub(crate) text: String,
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
        for change in &outcome.changed {
            self.observe_change(&change.path);
        }
        match &outcome.effect {
            Effect::Wrote { path, .. } => self.observe_change(path),
            Effect::Ran { command, .. } => {
                if let Some(run) = LatestRun::of(id, command, outcome) {
                    self.run = Some(run);
                }
                let command = gist(command, COMMAND);
                self.failing.retain(|failure| failure.command != command);
                if outcome.is_error {
                    self.add_failure(id, command, &printed::other_output(outcome));
                }
            }
            _ => {}
        }
    }

    pub(crate) fn observe_change(&mut self, path: &str) {
        self.changed.retain(|known| known != path);
        self.changed.push(path.to_owned());
        if let Some(run) = &mut self.run {
            run.is_outdated = true;
        }
    }

    fn add_failure(&mut self, id: Id, command: String, output: &str) {
        let lines = failure_lines(output).into_iter();
        let lines: Vec<String> = lines.map(|line| gist(line, ERROR_LINE)).collect();
        self.failing.push(Failure {
            id,
            command,
            report: lines.join(" | "),
        });
        if self.failing.len() > FAILURES_KEPT {
            self.failing.remove(0);
        }
    }

    /// Together the rules get the budget of one pin. Those nominated longest ago go first.
    pub(crate) fn add_rules(&mut self, rules: &[PinnedRule], budgets: &Budgets) {
        for rule in rules {
            self.rules.retain(|known| known.text != rule.text);
            self.rules.push(rule.clone());
        }
        while self.rules_weight() > budgets.pin {
            self.rules.remove(0);
        }
    }

    pub(crate) fn rules_weight(&self) -> Weight {
        let weights = self.rules.iter().map(|r| weigh(&r.text) + RULE_FRAMING);
        weights.sum()
    }

    /// The rules that the user's words in `view` do not show, if there are any.
    pub(crate) fn restate_rules(&self, view: &View) -> Option<Note> {
        let mut text = String::new();
        for rule in &self.rules {
            let quoted = view.said().map(|said| said.text.as_str());
            let mut messages = quoted.chain(view.live().iter().filter_map(Entry::message));
            if !messages.any(|message| message.contains(&rule.text)) {
                text += &format!("From #{}: {}\n", rule.id, rule.text);
            }
        }
        let source = "standing rules from messages that were shortened";
        (!text.is_empty()).then(|| Note::new(Kind::Pin, Origin::User, source, text))
    }

    /// The notes for a fold that leaves `tail` verbatim.
    pub(crate) fn restate(&self, budgets: &Budgets, tail: &[Entry]) -> Vec<Note> {
        let mut notes = Vec::new();
        // It comes first, so that it is the first to go if there are too many.
        if let Some(run) = &self.run
            && !tail
                .iter()
                .flat_map(Entry::answers)
                .any(|a| a.id == Some(run.id))
        {
            notes.push((run.id, run.note(budgets.run)));
        }
        for (id, pin) in &self.notes {
            let mut pin = pin.clone();
            pin.text = shorten(&pin.text, budgets.pin, *id);
            notes.push((*id, pin));
        }
        let by_code = [
            ("files you changed", self.changed_files(budgets)),
            ("commands still failing", self.failures()),
        ];
        let last_failure = self.failing.last().map(|f| f.id).unwrap_or_default();
        for (source, text) in by_code {
            if !text.is_empty() {
                let note = Note::new(Kind::Pin, Origin::Tool, source, text);
                notes.push((last_failure, note));
            }
        }
        let fitted = shrink::notes(notes, budgets.pins);
        fitted.into_iter().map(|(_, note)| note).collect()
    }

    fn changed_files(&self, budgets: &Budgets) -> String {
        let mut left = budgets.changed_files;
        let mut unlisted = self.changed.len();
        while unlisted > 0 && left.try_spend(weigh(&self.changed[unlisted - 1]) + NEWLINE) {
            unlisted -= 1;
        }
        let list = self.changed[unlisted..].join("\n");
        if unlisted == 0 {
            list
        } else {
            format!("({unlisted} changed earlier are not listed)\n{list}")
        }
    }

    fn failures(&self) -> String {
        let line = |f: &Failure| format!("#{} {} → {}\n", f.id, f.command, f.report);
        self.failing.iter().map(line).collect()
    }
}
