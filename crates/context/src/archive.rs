//! What folds leave of the history: the user's words and a ledger, in segments that later folds only add to.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::tokens::weigh;
use crate::{Id, Kind, Note, Origin, Tokens};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub(crate) said: Vec<Said>,
    /// How many of the user's messages no longer fit.
    pub(crate) unquoted: u64,
    pub(crate) lines: Vec<Line>,
}

/// The user's words, copied from the log by code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Said {
    pub(crate) id: Id,
    pub(crate) text: String,
    pub(crate) answered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Line {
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
const LINE_WEIGHT: Tokens = Tokens(5);

impl Said {
    pub(crate) fn weight(&self) -> Tokens {
        weigh(&self.text) + LINE_WEIGHT + LINE_WEIGHT
    }
}

impl Line {
    pub(crate) fn weight(&self) -> Tokens {
        weigh(&self.text) + LINE_WEIGHT
    }
}

impl Segment {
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
            let _ = writeln!(
                out,
                "({} older messages are not shown; Recall finds them.)",
                self.unquoted
            );
        }
        for Said { id, text, answered } in &self.said {
            let _ = writeln!(
                out,
                "#{id} ({}): {text}",
                if *answered {
                    "answered"
                } else {
                    "left unfinished"
                }
            );
        }
        out
    }

    fn ledger(&self) -> String {
        let (mut out, mut current) = (String::new(), None);
        for Line {
            id,
            turn,
            kind,
            text,
        } in &self.lines
        {
            let _ = match kind {
                LineKind::Turn(steps) => {
                    writeln!(out, "After message #{turn}: {steps} steps. {text}")
                }
                _ if current.replace(turn) != Some(turn) => {
                    writeln!(out, "After message #{turn}:\n#{id} {text}")
                }
                _ => writeln!(out, "#{id} {text}"),
            };
        }
        out
    }
}
