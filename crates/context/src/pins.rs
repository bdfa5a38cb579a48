//! What is kept by code and restated after every fold, never entrusted to a summary.

use serde::{Deserialize, Serialize};

use crate::budgets::Budgets;
use crate::excerpt::{failure_lines, gist, shorten};
use crate::layers::shrink;
use crate::runs::LatestRun;
use crate::state::State;
use crate::view::{Entry, View, weigh_note};
use crate::weight::{Weight, weigh};
use crate::{Effect, Id, Kind, Note, Origin, Outcome, Tokens, printed};

/// Older failures are mostly attempts that the model has since given up.
const FAILURES_KEPT: usize = 3;
/// How much of a failing command, and of its errors, is restated.
const COMMAND: Weight = Weight(80);
const ERROR_LINE: Weight = Weight(40);
const NEWLINE: Weight = Weight(1);
/// The id and punctuation around a rule.
const RULE_FRAMING: Weight = Weight(6);
/// The user's pins may take this share of the room, which leaves the rest to work in.
const USERS_SHARE: f64 = 0.5;
/// They are shortened only above this share, so that a new estimate of the room does not clip them.
const USERS_MOST_SHARE: f64 = 0.6;
/// The room that even the barest fold needs, which no pin may have.
pub(crate) const LEAST_FOLD: Weight = Weight(550);
/// More than the tags around a note take.
const NOTE_FRAMING: Weight = Weight(50);

/// The most that the user's pins may weigh together before a fold shortens them.
pub(crate) fn users_budget(state: &State) -> Weight {
    share_of_room(state, state.ceiling(), USERS_MOST_SHARE)
}

/// What the user's pins take in every request, however much is cut.
pub(crate) fn users_weight(state: &State) -> Weight {
    let users = state.pins.users().map(|(_, pin)| weigh_note(pin));
    users.sum::<Weight>().min(users_budget(state))
}

/// The longest text that the user can add to their pins, if the prompt must stay under `limit`.
pub(crate) fn users_free_room(state: &State, limit: Tokens) -> Weight {
    share_of_room(state, limit, USERS_SHARE).saturating_sub(users_weight(state) + NOTE_FRAMING)
}

fn share_of_room(state: &State, limit: Tokens, share: f64) -> Weight {
    let room = state.room_under(limit).saturating_sub(LEAST_FOLD);
    room.times(share)
}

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

    fn users(&self) -> impl Iterator<Item = &(Id, Note)> {
        let notes = self.notes.iter();
        notes.filter(|(_, pin)| pin.origin == Origin::User)
    }

    /// Whether `entry` shows a pin of the user's that still stands.
    pub(crate) fn is_users(&self, entry: &Entry) -> bool {
        let Some(note) = entry.as_note().filter(|note| note.kind == Kind::Pin) else {
            return false;
        };
        self.users()
            .any(|(_, pin)| pin.source == note.source && pin.text == note.text)
    }

    /// The user's pins, for a fold. They have a budget of their own, which no cut squeezes.
    pub(crate) fn restate_users(&self, budget: Weight) -> Vec<Note> {
        let fitted = shrink::notes(self.users().cloned().collect(), budget);
        fitted.into_iter().map(|(_, note)| note).collect()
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

    /// The other notes for a fold that leaves `tail` verbatim.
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
            if pin.origin == Origin::User {
                continue;
            }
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
