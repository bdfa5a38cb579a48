//! Questions about what the next request holds.

use std::borrow::Cow;

use crate::quoting::{holds_marker, quote};
use crate::view::{Body, Entry, readable_thinking, weigh_part, weigh_tool};
use crate::weight::weigh;
use crate::{Call, Context, Effect, FileView, Id, Kind, Note, Origin, Part, Shape, Tokens, Tool};

/// Rounds this recent count as in use.
const HOT_ROUNDS: usize = 3;

/// One piece of the next request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Item<'a> {
    /// The record that it comes from; `None` for tools and the system prompt.
    pub id: Option<Id>,
    /// What it is for.
    pub kind: Kind,
    /// Whose it is.
    pub origin: Origin,
    /// A file, a tool or a short name.
    pub source: Cow<'a, str>,
    /// How likely it is to be needed.
    pub temperature: Temperature,
    /// How much of the original it holds.
    pub shape: Shape,
    /// What a summary would do to it.
    pub fate: Fate,
    /// Its estimated size.
    pub tokens: Tokens,
    /// What it says.
    pub text: Cow<'a, str>,
}

/// A place where the next request tells what a file holds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Sighting<'a> {
    /// It shows these lines.
    Lines(&'a FileView),
    /// It has a call that changed the file.
    #[non_exhaustive]
    Change {
        /// The call as the request has it. A cut may have put markers in its input.
        call: &'a Call,
        /// The digest of what the file held afterwards.
        digest: &'a str,
    },
}

/// How likely an item is to be needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Temperature {
    /// In use.
    Hot,
    /// May be needed.
    Warm,
    /// Its content is only in the transcript.
    Cold,
}

/// What a summary does to an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// It stays as it is.
    Unchanged,
    /// It is read again from its source.
    Reloaded,
    /// Code restates it, within a budget.
    Pinned,
    /// It comes back if it is among the most recent that fit a budget.
    Restored,
    /// It stays only with a file that it applies to.
    WithItsFiles,
    /// Only the memo tells of it, unless it is in the verbatim tail.
    Summarised,
}

impl Context {
    /// Everything in the next request, in order.
    pub fn items(&self) -> Vec<Item<'_>> {
        let view = &self.0.view;
        let mut items = Vec::new();
        for tool in self.tools() {
            let item = self.item(
                None,
                Kind::Tool,
                Origin::System,
                &tool.name,
                &tool.description,
            );
            items.push(Item {
                tokens: self.0.meter.tokens(weigh_tool(tool)),
                ..item
            });
        }
        for text in self.0.frame.iter().flat_map(|frame| &frame.system) {
            items.push(self.item(None, Kind::System, Origin::System, "system prompt", text));
        }
        let hot_from = view
            .entries
            .iter()
            .rev()
            .filter(|e| e.as_round().is_some())
            .nth(HOT_ROUNDS)
            .map(|e| e.id);
        for (position, entry) in view.entries.iter().enumerate() {
            for mut item in self.items_of(entry) {
                if position < view.preamble_end {
                    item.fate = Fate::Reloaded;
                } else if matches!(item.shape, Shape::Marker | Shape::Ledger) {
                    item.temperature = Temperature::Cold;
                } else if item.fate != Fate::Pinned && Some(entry.id) <= hot_from {
                    item.temperature = Temperature::Warm;
                }
                items.push(item);
            }
        }
        items
    }

    /// The tools that every request offers, sorted by name.
    pub fn tools(&self) -> &[Tool] {
        self.0.frame.as_ref().map_or(&[], |frame| &frame.tools)
    }

    /// The notes of one kind in the next request, oldest first.
    pub fn notes(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Note> {
        self.0.view.notes(kind)
    }

    /// The pin with this source.
    pub fn pin(&self, source: &str) -> Option<&Note> {
        self.0
            .pins
            .notes
            .iter()
            .map(|(_, note)| note)
            .find(|note| note.source == source)
    }

    /// The file contents that the next request shows in full, oldest first. Some may since have
    /// been edited.
    pub fn files(&self) -> impl Iterator<Item = &FileView> {
        self.0
            .view
            .live()
            .iter()
            .flat_map(Entry::files)
            .map(|(file, _)| file)
    }

    /// Whether the next request shows these very lines of this very version, so that a read may say
    /// "unchanged".
    pub fn holds(&self, wanted: &FileView) -> bool {
        // What a command printed does not count, since a read adds the numbers of the lines.
        self.0.view.live().iter().any(|entry| {
            entry.files().any(|(file, _)| {
                file.digest == wanted.digest && file.covers(wanted) && !entry.has_printed(file)
            })
        })
    }

    /// The digest of the version of `path` that the model last read or wrote.
    pub fn known_digest(&self, path: &str) -> Option<&str> {
        self.0.files.known.get(path)?.seen.as_deref()
    }

    /// The digest of the newest version of `path` that the log knows of. After a command has changed
    /// the file, it is not the [`known_digest`](Self::known_digest). `None` if one has removed it.
    pub fn latest_digest(&self, path: &str) -> Option<&str> {
        self.0.files.known.get(path)?.latest.as_deref()
    }

    /// Every file that the model has read or changed, whether or not the next request shows it.
    pub fn known_files(&self) -> impl Iterator<Item = &str> {
        self.0.files.known.keys().map(String::as_str)
    }

    /// The files that the model's calls have changed, the most recent last.
    pub fn changed_files(&self) -> impl Iterator<Item = &str> {
        self.0.pins.changed.iter().map(String::as_str)
    }

    /// Whether the model has been told that `path` changed, and has not seen it since.
    pub fn is_stale(&self, path: &str) -> bool {
        self.0
            .files
            .known
            .get(path)
            .is_some_and(|known| known.stale)
    }

    /// Each place where the next request tells what `path` holds, oldest first.
    pub fn sightings(&self, path: &str) -> Vec<Sighting<'_>> {
        let mut sightings = Vec::new();
        for entry in self.0.view.live() {
            let Some(round) = entry.as_round() else {
                let restored = entry.files().filter(|(file, _)| file.path == path);
                sightings.extend(restored.map(|(file, _)| Sighting::Lines(file)));
                continue;
            };
            for (call, answer) in round.calls() {
                let shown = answer.files().filter(|(file, _)| file.path == path);
                sightings.extend(shown.map(|(file, _)| Sighting::Lines(file)));
                if let Effect::Wrote {
                    path: written,
                    digest,
                } = &answer.outcome.effect
                    && written == path
                {
                    sightings.push(Sighting::Change { call, digest });
                }
            }
        }
        sightings
    }

    /// Whether the next request shows some of `path`, read or written, or else a result that
    /// contains `text`.
    pub fn shows(&self, path: &str, text: Option<&str>) -> bool {
        if self.files().any(|file| file.path == path) {
            return true;
        }
        let text = text.map(quote);
        let rounds = self.0.view.live().iter().filter_map(Entry::as_round);
        for (call, answer) in rounds.flat_map(|round| round.calls()) {
            let outcome = &answer.outcome;
            // A write shows the file only while no cut has taken the text out of its call.
            if matches!(&outcome.effect, Effect::Wrote { path: written, .. } if written == path)
                && !holds_marker(&call.input.to_string())
            {
                return true;
            }
            if text.as_deref().is_some_and(|t| outcome.text.contains(t)) {
                return true;
            }
        }
        false
    }

    fn item<'a>(
        &self,
        id: Option<Id>,
        kind: Kind,
        origin: Origin,
        source: &'a str,
        text: impl Into<Cow<'a, str>>,
    ) -> Item<'a> {
        let text = text.into();
        let shape = match kind {
            Kind::Ledger => Shape::Ledger,
            Kind::Memo => Shape::Summarised,
            _ if holds_marker(&text) => Shape::Excerpt,
            _ => Shape::Verbatim,
        };
        let fate = match kind {
            Kind::System | Kind::Tool => Fate::Unchanged,
            Kind::Words | Kind::Pin => Fate::Pinned,
            Kind::Skill | Kind::File => Fate::Restored,
            Kind::Rule => Fate::WithItsFiles,
            _ => Fate::Summarised,
        };
        let tokens = self.0.meter.tokens(weigh(&text));
        Item {
            id,
            kind,
            origin,
            source: source.into(),
            temperature: Temperature::Hot,
            shape,
            fate,
            tokens,
            text,
        }
    }

    fn items_of<'a>(&self, entry: &'a Entry) -> Vec<Item<'a>> {
        let id = Some(entry.id);
        let sized = |weight, item| Item {
            tokens: self.0.meter.tokens(weight),
            ..item
        };
        let round = match &entry.body {
            Body::User { text, .. } => {
                return vec![sized(
                    entry.weight,
                    self.item(id, Kind::Words, Origin::User, "user message", text),
                )];
            }
            Body::Note { note, .. } => {
                return vec![sized(
                    entry.weight,
                    self.item(id, note.kind, note.origin, &note.source, note.shown()),
                )];
            }
            Body::Round(round) => round,
        };
        let mut thinking = round.thinking;
        let parts = round.parts.iter().map(|part| match part {
            Part::Text(text) => sized(
                weigh_part(part),
                self.item(id, Kind::Prose, Origin::Assistant, "reply", text),
            ),
            Part::Call(call) => sized(
                weigh_part(part),
                self.item(
                    id,
                    Kind::Call,
                    Origin::Assistant,
                    &call.name,
                    call.input.to_string(),
                ),
            ),
            Part::Thinking(block) => {
                let item = self.item(
                    id,
                    Kind::Thinking,
                    Origin::Assistant,
                    "thinking",
                    readable_thinking(block),
                );
                sized(std::mem::take(&mut thinking), item)
            }
        });
        let results = round.calls().map(|(call, answer)| {
            let item = self.item(
                answer.id,
                Kind::Result,
                Origin::Tool,
                &call.name,
                &answer.outcome.text,
            );
            let item = Item {
                shape: answer.outcome.shape,
                ..sized(answer.weight, item)
            };
            match answer.file() {
                Some(file) => Item {
                    source: format!("{} {}", call.name, file.path).into(),
                    fate: Fate::Restored,
                    ..item
                },
                None => item,
            }
        });
        parts.chain(results).collect()
    }
}
