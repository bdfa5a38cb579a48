//! The pieces of a prompt. A round holds its own results, so no cut can part a call from its
//! answer.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::cut::Edit;
use crate::quoting::wrap;
use crate::weight::{Weight, weigh, weigh_image};
use crate::{
    Call, Effect, FileView, Id, Image, Message, Note, Outcome, Part, Shape, Tool, log, printed,
};

/// Follows what there is of a reply that was broken off.
pub(crate) const INTERRUPTED: &str = "[This reply was interrupted here.]";
/// The framing that a wire format adds to each block.
const BLOCK_WEIGHT: Weight = Weight(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: Id,
    pub(crate) body: Body,
    pub(crate) weight: Weight,
    pub(crate) digest: u64,
    /// Whether a cut put it here. All such notes share the id of their cut.
    pub(crate) is_from_cut: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Body {
    User {
        text: String,
        images: Vec<Image>,
        shape: Shape,
    },
    Note {
        note: Note,
        wrapped: String,
    },
    Round(Round),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    pub(crate) parts: Vec<Part>,
    /// One for each call, in the calls' order.
    pub(crate) answers: Vec<Answer>,
    /// Thinking is billed by its full length even when its text is withheld.
    pub(crate) thinking: Weight,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// `None` until a result is recorded; the outcome says "interrupted" meanwhile.
    pub(crate) id: Option<Id>,
    pub(crate) outcome: Outcome,
    pub(crate) weight: Weight,
    /// The file contents that it shows in full, with their weights.
    files: Vec<(FileView, Weight)>,
}

/// The smallest unit of a request, the same for every wire format.
#[derive(Clone, Copy)]
pub(crate) enum Block<'a> {
    Text(&'a str),
    Image(&'a Image),
    Part(&'a Part),
    Result(&'a Outcome),
}

pub(crate) fn weigh_tool(tool: &Tool) -> Weight {
    weigh(&tool.name) + weigh(&tool.description) + weigh(&tool.schema.to_string()) + BLOCK_WEIGHT
}

pub(crate) fn weigh_part(part: &Part) -> Weight {
    match part {
        Part::Text(text) => weigh(text) + BLOCK_WEIGHT,
        // Arguments that were cut off are sent back empty.
        Part::Call(call) if !call.input.is_object() => weigh(&call.name) + BLOCK_WEIGHT,
        Part::Call(call) => weigh(&call.name) + weigh(&call.input.to_string()) + BLOCK_WEIGHT,
        Part::Thinking(_) => Weight::ZERO,
    }
}

pub(crate) fn weigh_note(note: &Note) -> Weight {
    weigh(&wrap_shown(note)) + BLOCK_WEIGHT
}

/// A note as the model sees it: its excerpt if it has one, inside tags that say whose it is.
pub(crate) fn wrap_shown(note: &Note) -> String {
    match &note.excerpt {
        Some(excerpt) => wrap(&Note::new(note.kind, note.origin, &note.source, excerpt)),
        None => wrap(note),
    }
}

/// The words in a provider's thinking block, without its signature or ciphertext.
pub(crate) fn readable_thinking(block: &serde_json::Value) -> String {
    let keys = ["thinking", "reasoning_content", "reasoning"];
    let direct = keys.into_iter().filter_map(|key| block[key].as_str());
    let summary = block["summary"].as_array().into_iter().flatten();
    let summary = summary.filter_map(|part| part["text"].as_str());
    direct.chain(summary).collect::<Vec<_>>().join("\n")
}

impl Answer {
    pub(crate) fn new(id: Option<Id>, outcome: Outcome) -> Self {
        let weight =
            weigh(&outcome.text) + outcome.images.iter().map(weigh_image).sum() + BLOCK_WEIGHT;
        let mut files = Vec::new();
        if let Effect::Read(file) = &outcome.effect {
            if outcome.shape == Shape::Verbatim {
                files.push((file.clone(), weight));
            }
        } else {
            for piece in printed::pieces(&outcome) {
                files.extend(piece.file.map(|file| (file.clone(), weigh(piece.text))));
            }
        }
        Self {
            id,
            outcome,
            weight,
            files,
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = (&FileView, Weight)> {
        self.files.iter().map(|(file, weight)| (file, *weight))
    }

    /// The lines that it shows in full, if it is a read.
    pub(crate) fn file(&self) -> Option<&FileView> {
        match &self.outcome.effect {
            Effect::Read(file) if self.outcome.shape == Shape::Verbatim => Some(file),
            _ => None,
        }
    }
}

impl Round {
    pub(crate) fn calls(&self) -> impl Iterator<Item = (&Call, &Answer)> {
        log::calls(&self.parts).zip(&self.answers)
    }

    pub(crate) fn has_thinking(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Thinking(_)))
    }

    /// Removes the thinking for good, with the opaque fields that refer to it.
    pub(crate) fn strip_thinking(&mut self) {
        self.thinking = Weight::ZERO;
        log::strip_thinking(&mut self.parts);
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        matches!(self.parts.last(), Some(Part::Text(text)) if text.ends_with(INTERRUPTED))
    }
}

impl Entry {
    fn new(id: Id, body: Body) -> Self {
        let mut entry = Self {
            id,
            body,
            weight: Weight::ZERO,
            digest: 0,
            is_from_cut: false,
        };
        entry.measure();
        entry
    }

    pub(crate) fn user(id: Id, message: Message) -> Self {
        let shape = if message.excerpt.is_some() {
            Shape::Excerpt
        } else {
            Shape::Verbatim
        };
        Self::new(
            id,
            Body::User {
                text: message.excerpt.unwrap_or(message.text),
                images: message.images,
                shape,
            },
        )
    }

    pub(crate) fn note(id: Id, note: Note) -> Self {
        Self::new(
            id,
            Body::Note {
                wrapped: wrap_shown(&note),
                note,
            },
        )
    }

    pub(crate) fn left_by_cut(cut: Id, note: Note) -> Self {
        Self {
            is_from_cut: true,
            ..Self::note(cut, note)
        }
    }

    pub(crate) fn round(id: Id, parts: Vec<Part>, thinking: Weight) -> Self {
        let answers = log::calls(&parts)
            .map(|call| Answer::new(None, Outcome::interrupted(&call.id)))
            .collect();
        Self::new(
            id,
            Body::Round(Round {
                parts,
                answers,
                thinking,
            }),
        )
    }

    /// Recomputes the weight and digest. Call it after any change to the body.
    pub(crate) fn measure(&mut self) {
        self.weight = match &self.body {
            Body::User { text, images, .. } => {
                weigh(text) + images.iter().map(weigh_image).sum() + BLOCK_WEIGHT
            }
            Body::Note { wrapped, .. } => weigh(wrapped) + BLOCK_WEIGHT,
            Body::Round(round) => {
                round.thinking
                    + round.parts.iter().map(weigh_part).sum()
                    + round.answers.iter().map(|a| a.weight).sum()
            }
        };
        let mut digest = 0;
        for block in self.blocks() {
            let bytes = match block {
                Block::Text(text) => Cow::Borrowed(text.as_bytes()),
                Block::Image(image) => Cow::Borrowed(image.data.as_bytes()),
                Block::Result(outcome) => Cow::Borrowed(outcome.text.as_bytes()),
                Block::Part(part) => Cow::Owned(serde_json::to_vec(part).unwrap_or_default()),
            };
            digest = xxh3_64_with_seed(&bytes, digest);
        }
        self.digest = digest;
    }

    /// What it would weigh after those of `edits` that are for it.
    pub(crate) fn weight_after(&self, edits: &[Edit]) -> Weight {
        self.after(edits).weight
    }

    pub(crate) fn after(&self, edits: &[Edit]) -> Cow<'_, Self> {
        let mut edited = Cow::Borrowed(self);
        for edit in edits.iter().filter(|edit| edit.entry == self.id) {
            edit.apply(edited.to_mut());
        }
        edited
    }

    /// The newest record that is part of it.
    pub(crate) fn last_record(&self) -> Id {
        let results = self.answers().iter().filter_map(|answer| answer.id);
        results.fold(self.id, Id::max)
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        let mut blocks = Vec::new();
        match &self.body {
            Body::User { text, images, .. } => {
                blocks.extend(images.iter().map(Block::Image));
                if !text.trim().is_empty() {
                    blocks.push(Block::Text(text));
                }
            }
            Body::Note { wrapped, .. } => blocks.push(Block::Text(wrapped)),
            Body::Round(round) => {
                blocks.extend(round.parts.iter().map(Block::Part));
                blocks.extend(round.answers.iter().map(|a| Block::Result(&a.outcome)));
            }
        }
        blocks.into_iter()
    }

    /// Its text, if it is a message of the user's.
    pub(crate) fn message(&self) -> Option<&str> {
        match &self.body {
            Body::User { text, .. } => Some(text),
            _ => None,
        }
    }

    pub(crate) fn has_images(&self) -> bool {
        self.images().next().is_some()
    }

    pub(crate) fn as_round(&self) -> Option<&Round> {
        if let Body::Round(round) = &self.body {
            Some(round)
        } else {
            None
        }
    }

    pub(crate) fn as_note(&self) -> Option<&Note> {
        if let Body::Note { note, .. } = &self.body {
            Some(note)
        } else {
            None
        }
    }

    pub(crate) fn is_user(&self) -> bool {
        matches!(self.body, Body::User { .. })
    }

    pub(crate) fn answers(&self) -> &[Answer] {
        self.as_round().map_or(&[], |round| &round.answers)
    }

    pub(crate) fn images(&self) -> impl Iterator<Item = &Image> {
        let own: &[Image] = if let Body::User { images, .. } = &self.body {
            images
        } else {
            &[]
        };
        own.iter().chain(
            self.answers()
                .iter()
                .flat_map(|answer| &answer.outcome.images),
        )
    }

    /// The file contents that it shows in full, with their weights.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&FileView, Weight)> {
        let restored = self
            .as_note()
            .and_then(|note| note.file.as_ref())
            .map(|file| (file, self.weight));
        let in_results = self.answers().iter().flat_map(Answer::files);
        restored.into_iter().chain(in_results)
    }

    /// Whether it shows `file` as a command printed it, and not as a read does.
    pub(crate) fn has_printed(&self, file: &FileView) -> bool {
        let mut printed = self.answers().iter().flat_map(|a| &a.outcome.printed);
        printed.any(|printed| printed.file == *file)
    }

    pub(crate) fn strip_thinking(&mut self) {
        if let Body::Round(round) = &mut self.body {
            round.strip_thinking();
            self.measure();
        }
    }
}
