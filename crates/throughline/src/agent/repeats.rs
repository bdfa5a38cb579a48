//! Notices a model that goes round in a circle.
//!
//! A call is a repeat if it and its result are the same as an earlier one's, and nothing new has
//! happened in between. So running the tests again after an edit is not one, and taking turns
//! between two calls that change nothing is.

use std::collections::{HashMap, HashSet};

use throughline_context::{Call, Effect, Outcome};

use crate::base::digest;

/// Twice can be a double check.
const REPEATS_BEFORE_NUDGE: u32 = 3;
/// Leaves the model several chances after the nudge.
const REPEATS_BEFORE_STOP: u32 = 20;
/// A command that sleeps is waiting for something outside, and gets this many times the patience.
const PATIENCE_WHILE_WAITING: u32 = 10;

pub enum Circling {
    No,
    /// What to tell the model.
    Nudge(String),
    /// What to tell the user.
    Stop(String),
}

/// The calls of one turn.
#[derive(Default)]
pub struct Repeats {
    /// The digest of each result of the current reply, by the call's id.
    results: HashMap<String, String>,
    /// Every call and result so far, as one digest for the two.
    seen: HashSet<String>,
    /// How many replies have made each since the last one that made something new.
    counts: HashMap<String, u32>,
    has_succeeded: bool,
}

impl Repeats {
    /// Whether any call has succeeded, or at least has run a command.
    pub fn has_done_something(&self) -> bool {
        self.has_succeeded
    }

    pub fn note_result(&mut self, outcome: &Outcome) {
        self.has_succeeded |= !outcome.is_error || matches!(outcome.effect, Effect::Ran { .. });
        // Two screenshots can differ though their captions do not.
        let mut whole = digest(outcome.text.as_bytes());
        for image in &outcome.images {
            whole += &digest(image.data.as_bytes());
        }
        self.results.insert(outcome.call.clone(), whole);
    }

    /// Judges one reply's calls, once they all have their results.
    pub fn after_reply(&mut self, calls: &[Call]) -> Circling {
        let results = std::mem::take(&mut self.results);
        let mut made = HashMap::new();
        for call in calls {
            let result = results.get(&call.id).map_or("", String::as_str);
            // A new description, or the fields in another order, do not make it another call.
            let mut input = call.input.clone();
            if let Some(fields) = input.as_object_mut() {
                fields.shift_remove("description");
                fields.sort_keys();
            }
            let whole = format!("{} {input} {result}", call.name);
            made.insert(digest(whole.as_bytes()), call);
        }
        if made.keys().any(|key| !self.seen.contains(key)) {
            self.counts.clear();
        }

        let is_waiting = calls.iter().any(sleeps);
        let patience = if is_waiting {
            PATIENCE_WHILE_WAITING
        } else {
            1
        };
        let mut most = 0;
        let mut tool = "";
        for (key, call) in made {
            let count = self.counts.entry(key.clone()).or_default();
            *count += 1;
            if *count > most {
                most = *count;
                tool = &call.name;
            }
            self.seen.insert(key);
        }
        if most >= REPEATS_BEFORE_STOP * patience {
            Circling::Stop(format!(
                "the model made the same {tool} call {most} times with the same result, and \
                 nothing else"
            ))
        } else if most == REPEATS_BEFORE_NUDGE * patience {
            Circling::Nudge(format!(
                "You have made the same call {most} times with the same result, and nothing has \
                 changed in between. Try another way, or tell the user what is in the way. If you \
                 are waiting for something, sleep in the command. Going on like this ends the turn."
            ))
        } else {
            Circling::No
        }
    }
}

fn sleeps(call: &Call) -> bool {
    let command = call.input["command"].as_str().unwrap_or_default();
    command
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| word == "sleep")
}
