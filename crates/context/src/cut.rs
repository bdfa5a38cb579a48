//! A cut as the log stores it, and the one function that rewrites a view.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::archive::Segment;
use crate::pins::PinnedRule;
use crate::printed::{Printed, Reprint};
use crate::quoting::marker;
use crate::refresh::Refresh;
use crate::view::{Answer, Body, Entry, Round, View, wrap_shown};
use crate::weight::Weight;
use crate::{Call, Dollars, Id, Image, Kind, Note, Part, Shape, Tokens};

/// A rewrite of the history. It holds the outcome of planning, so replaying it involves no
/// planning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub(crate) decision: Decision,
    pub(crate) edits: Vec<Edit>,
    pub(crate) fold: Option<Fold>,
    /// Only in a cut that does not fold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) refresh: Option<Refresh>,
    pub(crate) strip: Strip,
    /// Reasoning removed since the last memo.
    pub(crate) unrecorded: Weight,
    pub(crate) memo_written: bool,
}

impl Cut {
    /// What was decided, and why.
    pub fn decision(&self) -> &Decision {
        &self.decision
    }

    /// The memo that was written for this cut, if one was.
    pub fn new_memo(&self) -> Option<&str> {
        let notes = match &self.fold {
            Some(fold) => &fold.notes,
            None => &self.refresh.as_ref()?.notes,
        };
        let is_new_memo = |note: &&Note| self.memo_written && note.kind == Kind::Memo;
        let memo = notes.iter().find(is_new_memo)?;
        Some(&memo.text)
    }
}

/// The account of a cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Decision {
    /// What set it off.
    pub trigger: Trigger,
    /// The heaviest layer it uses.
    pub layer: Layer,
    /// The prompt's size before.
    pub before: Tokens,
    /// The prompt's estimated size after.
    pub after: Tokens,
    /// What stays, in words.
    pub kept: String,
    /// What goes, in words.
    pub dropped: String,
    /// Why this cut and why now.
    pub why: String,
    /// The predicted saving over the steps likely to follow, net of the cut's own cost. `None`
    /// without prices.
    pub saving: Option<Dollars>,
    /// The user's messages that it shortens or drops. Tell the user, who may want to pin them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub abridged: Vec<Abridged>,
}

/// A message of the user's that had to give way. The log still holds all of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Abridged {
    /// Its record.
    pub id: Id,
    /// Its first few words, on one line.
    pub start: String,
    /// Whether it is gone from the prompt. Otherwise its start and its end remain.
    pub dropped: bool,
}

impl fmt::Display for Abridged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fate = if self.dropped { "dropped" } else { "shortened" };
        write!(f, "#{} \"{}\" was {fate}", self.id, self.start)
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {} → {} tokens, dropped {}",
            self.layer, self.before, self.after, self.dropped
        )?;
        match self.saving {
            Some(saving) if saving > Dollars(0.0) => write!(f, "; saves about {saving}"),
            _ => Ok(()),
        }
    }
}

/// What sets off a cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trigger {
    /// The prompt reached the auto-compact window, or a limit on media.
    Pressure,
    /// Cutting costs less than keeping.
    Price,
    /// The user asked.
    Manual,
    /// The provider refused the request.
    Refusal,
}

/// The layers that rewrite, lightest first. Layer 1 acts on entry, and layer 6 chooses among these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layer {
    /// Layer 2: markers replace large inputs, repeats and old media.
    Snip,
    /// Layer 3: markers replace stale results.
    MicroCompact,
    /// Layer 4: finished rounds become a ledger.
    Collapse,
    /// Layer 5: a memo replaces the history.
    Summary,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Snip => "snip",
            Self::MicroCompact => "micro-compact",
            Self::Collapse => "collapse",
            Self::Summary => "summary",
        })
    }
}

/// A change inside the live entry `entry`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub(crate) entry: Id,
    pub(crate) change: Change,
    /// How many of its last images a changed message or result keeps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    images_kept: Option<usize>,
    /// The file text that a changed result keeps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    printed: Vec<Printed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Input {
        call: String,
        input: Value,
    },
    /// Also drops the tools that the result loaded.
    Result {
        call: String,
        text: String,
        shape: Shape,
    },
    /// Replaces the prose of a reply, or what is shown of a message or a note.
    Text(String),
}

/// Replaces the live conversation by notes and the entries that are kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fold {
    /// `None` leaves the preamble as it is.
    pub(crate) preamble: Option<Vec<Note>>,
    /// Whether `segment` follows the existing ones or replaces them.
    pub(crate) appends: bool,
    pub(crate) segment: Segment,
    pub(crate) notes: Vec<Note>,
    pub(crate) kept: Vec<Id>,
    /// The rules that its memo quoted and code verified.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) rules: Vec<PinnedRule>,
}

/// Which thinking a cut removes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Strip {
    None,
    AfterChange,
    All,
}

impl Edit {
    fn new(entry: Id, change: Change) -> Self {
        Self {
            entry,
            change,
            images_kept: None,
            printed: Vec::new(),
        }
    }

    pub(crate) fn text(entry: Id, text: String) -> Self {
        Self::new(entry, Change::Text(text))
    }

    pub(crate) fn input(entry: Id, call: &Call, input: Value) -> Self {
        let call = call.id.clone();
        Self::new(entry, Change::Input { call, input })
    }

    pub(crate) fn result(entry: Id, answer: &Answer, text: String, shape: Shape) -> Self {
        let call = answer.outcome.call.clone();
        Self::new(entry, Change::Result { call, text, shape })
    }

    /// Takes some of the file text out of a command's output.
    pub(crate) fn reprint(entry: Id, answer: &Answer, reprint: Reprint) -> Self {
        Self {
            printed: reprint.printed,
            ..Self::result(entry, answer, reprint.text, Shape::Excerpt)
        }
    }

    /// Replaces a result by a marker that says `what` it was.
    pub(crate) fn clear(entry: Id, answer: &Answer, what: &str) -> Self {
        let text = marker(what, answer.id.unwrap_or(entry));
        Self::result(entry, answer, text, Shape::Marker)
    }

    /// Whether it gives a new text to the result that `other` does.
    pub(crate) fn replaces_same_result(&self, other: &Self) -> bool {
        match (&self.change, &other.change) {
            (Change::Result { call, .. }, Change::Result { call: others, .. }) => call == others,
            _ => false,
        }
    }

    pub(crate) fn keeping_images(mut self, count: usize) -> Self {
        self.images_kept = Some(count).filter(|&count| count > 0);
        self
    }

    pub(crate) fn apply(&self, entry: &mut Entry) {
        match (&mut entry.body, &self.change) {
            (Body::Round(round), _) => self.apply_to_round(round),
            (
                Body::User {
                    text,
                    images,
                    shape,
                },
                Change::Text(new),
            ) => {
                *text = new.clone();
                *shape = Shape::Excerpt;
                self.trim(images);
            }
            (Body::Note { note, wrapped }, Change::Text(new)) => {
                note.excerpt = Some(new.clone());
                note.file = None;
                *wrapped = wrap_shown(note);
            }
            // Only a damaged log pairs a change with the wrong kind of entry.
            _ => {}
        }
        entry.measure();
    }

    fn apply_to_round(&self, round: &mut Round) {
        match &self.change {
            Change::Text(new) => {
                let is_prose = |part: &Part| matches!(part, Part::Text(_));
                if let Some(first) = round.parts.iter().position(is_prose) {
                    round.parts.retain(|part| !is_prose(part));
                    round.parts.insert(first, Part::Text(new.clone()));
                }
            }
            Change::Input { call: id, input } => {
                for part in &mut round.parts {
                    if let Part::Call(call) = part
                        && call.id == *id
                    {
                        call.input = input.clone();
                    }
                }
            }
            Change::Result { call, text, shape } => {
                let mut answers = round.answers.iter_mut();
                if let Some(answer) = answers.find(|answer| answer.outcome.call == *call) {
                    let mut outcome = std::mem::take(&mut answer.outcome);
                    outcome.text = text.clone();
                    outcome.shape = *shape;
                    outcome.tools.clear();
                    outcome.printed = self.printed.clone();
                    self.trim(&mut outcome.images);
                    *answer = Answer::new(answer.id, outcome);
                }
            }
        }
    }

    fn trim(&self, images: &mut Vec<Image>) {
        let kept = self.images_kept.unwrap_or(0);
        images.drain(..images.len().saturating_sub(kept));
    }
}

impl View {
    /// Applies the cut recorded as `id`, and returns how many leading entries it left as they were.
    pub(crate) fn rewrite(
        &mut self,
        id: Id,
        edits: &[Edit],
        fold: Option<Fold>,
        refresh: Option<&Refresh>,
        strip: Strip,
    ) -> usize {
        let before: Vec<u64> = self.entries.iter().map(|entry| entry.digest).collect();
        let intact = |view: &Self| {
            view.entries
                .iter()
                .zip(&before)
                .take_while(|(e, was)| e.digest == **was)
                .count()
        };
        for edit in edits {
            if let Some(entry) = self
                .entries
                .iter_mut()
                .rfind(|entry| entry.id == edit.entry)
            {
                edit.apply(entry);
            }
        }
        if let Some(fold) = fold {
            self.fold(id, fold);
        }
        if let Some(refresh) = refresh {
            refresh.apply(id, self);
        }
        let from = match strip {
            Strip::None => self.entries.len(),
            Strip::AfterChange => intact(self),
            Strip::All => 0,
        };
        for entry in &mut self.entries[from..] {
            entry.strip_thinking();
        }
        self.reweigh();
        intact(self)
    }

    fn fold(&mut self, id: Id, fold: Fold) {
        let entries = |notes: Vec<Note>| {
            notes
                .into_iter()
                .map(move |note| Entry::left_by_cut(id, note))
        };
        let mut live = self.entries.split_off(self.archive_end);
        live.retain(|entry| fold.kept.contains(&entry.id));
        if !fold.appends {
            self.entries.truncate(self.preamble_end);
            self.segments.clear();
        }
        if let Some(preamble) = fold.preamble {
            let old_end = std::mem::replace(&mut self.preamble_end, preamble.len());
            self.entries.splice(..old_end, entries(preamble));
        }
        self.entries.extend(entries(fold.segment.notes().collect()));
        self.segments.push(fold.segment);
        self.archive_end = self.entries.len();
        self.entries.extend(entries(fold.notes).chain(live));
    }
}
