//! What folds leave of the history: the user's words and a ledger, in segments that later folds
//! only add to.

use serde::{Deserialize, Serialize};

use crate::weight::{Weight, weigh};
use crate::{Id, Kind, Note, Origin};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub(crate) said: Vec<Said>,
    /// How many of the user's messages no longer fit.
    pub(crate) unquoted: u64,
    pub(crate) lines: Vec<LedgerLine>,
}

/// The user's words, copied from the log by code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Said {
    pub(crate) id: Id,
    pub(crate) text: String,
    pub(crate) answered: bool,
    /// Whether its turn ended only after another message had come.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) overtaken: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LedgerLine {
    pub(crate) id: Id,
    /// The message of the user's that this work followed.
    pub(crate) turn: Id,
    pub(crate) kind: LineKind,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LineKind {
    /// One call and its outcome.
    Step,
    /// A conclusion or a report, verbatim.
    Finding,
    /// This many steps, aged into one line.
    Turn(u64),
}

/// The id and punctuation around each line.
const LINE_WEIGHT: Weight = Weight(5);

impl Said {
    pub(crate) fn weight(&self) -> Weight {
        weigh(&self.text) + weigh(self.label()) + LINE_WEIGHT + LINE_WEIGHT
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.answered || self.overtaken
    }

    fn label(&self) -> &'static str {
        if self.answered {
            "answered"
        } else if self.overtaken {
            "the next message came before its answer"
        } else {
            "left unfinished"
        }
    }
}

impl LedgerLine {
    pub(crate) fn weight(&self) -> Weight {
        weigh(&self.text) + LINE_WEIGHT
    }
}

impl Segment {
    pub(crate) fn joined<'a>(segments: impl Iterator<Item = &'a Self>) -> Self {
        let mut joined = Self::default();
        for segment in segments {
            joined.said.extend_from_slice(&segment.said);
            joined.unquoted = joined.unquoted.saturating_add(segment.unquoted);
            joined.lines.extend_from_slice(&segment.lines);
        }
        joined
    }

    pub(crate) fn notes(&self) -> impl Iterator<Item = Note> {
        let words = Note::new(Kind::Words, Origin::User, "earlier messages", self.words());
        let ledger = Note::new(
            Kind::Ledger,
            Origin::Tool,
            "ledger of earlier steps",
            self.ledger(),
        );
        [words, ledger]
            .into_iter()
            .filter(|note| !note.text.is_empty())
    }

    fn words(&self) -> String {
        let mut out = String::new();
        if self.unquoted > 0 {
            let count = self.unquoted;
            out += &format!("({count} older messages are not shown; Recall finds them.)\n");
        }
        for said in &self.said {
            out += &format!("#{} ({}): {}\n", said.id, said.label(), said.text);
        }
        out
    }

    fn ledger(&self) -> String {
        let mut out = String::new();
        let mut headed_turn = None;
        for line in &self.lines {
            if let LineKind::Turn(steps) = line.kind {
                out += &format!(
                    "After message #{}: {steps} steps. {}\n",
                    line.turn, line.text
                );
                continue;
            }
            if headed_turn != Some(line.turn) {
                out += &format!("After message #{}:\n", line.turn);
                headed_turn = Some(line.turn);
            }
            out += &format!("#{} {}\n", line.id, line.text);
        }
        out
    }
}
