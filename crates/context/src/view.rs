//! What the model sees now. A round holds its own results, so no cut can part a call from its answer.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::archive::Segment;
use crate::quoting::{quote, wrap};
use crate::tokens::{weigh, weigh_image};
use crate::{
    Call, Effect, FileView, Id, Image, Kind, Message, Note, Outcome, Part, Shape, Tokens, Tool, log,
};

/// The framing that a wire format adds to each block.
const BLOCK_WEIGHT: Tokens = Tokens(5);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: Id,
    pub(crate) body: Body,
    pub(crate) weight: Tokens,
    pub(crate) digest: u64,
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
    pub(crate) thinking: Tokens,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// `None` until a result is recorded; the outcome says "interrupted" meanwhile.
    pub(crate) id: Option<Id>,
    pub(crate) outcome: Outcome,
    pub(crate) weight: Tokens,
}

/// The smallest unit of a request, the same for every wire format.
#[derive(Clone, Copy)]
pub(crate) enum Block<'a> {
    Text(&'a str),
    Image(&'a Image),
    Part(&'a Part),
    Result(&'a Outcome),
}

pub(crate) fn weigh_tool(tool: &Tool) -> Tokens {
    weigh(&tool.name) + weigh(&tool.description) + weigh(&tool.schema.to_string()) + BLOCK_WEIGHT
}

pub(crate) fn weigh_part(part: &Part) -> Tokens {
    match part {
        Part::Text(text) => weigh(text) + BLOCK_WEIGHT,
        // Arguments that were cut off are sent back empty.
        Part::Call(call) if !call.input.is_object() => weigh(&call.name) + BLOCK_WEIGHT,
        Part::Call(call) => weigh(&call.name) + weigh(&call.input.to_string()) + BLOCK_WEIGHT,
        Part::Thinking(_) => Tokens(0),
    }
}

impl Answer {
    pub(crate) fn new(id: Option<Id>, outcome: Outcome) -> Self {
        let weight =
            weigh(&outcome.text) + outcome.images.iter().map(weigh_image).sum() + BLOCK_WEIGHT;
        Self {
            id,
            outcome,
            weight,
        }
    }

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
        self.thinking = Tokens(0);
        self.parts.retain_mut(|part| {
            if let Part::Call(call) = part {
                call.opaque.clear();
            }
            !matches!(part, Part::Thinking(_))
        });
    }
}

impl Entry {
    fn new(id: Id, body: Body) -> Self {
        let mut entry = Self {
            id,
            body,
            weight: Tokens(0),
            digest: 0,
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
                wrapped: wrap(&note),
                note,
            },
        )
    }

    pub(crate) fn round(id: Id, parts: Vec<Part>, thinking: Tokens) -> Self {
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
        self.digest = self.blocks().fold(0, |seed, block| {
            let bytes = match block {
                Block::Text(text) => Cow::Borrowed(text.as_bytes()),
                Block::Image(image) => Cow::Borrowed(image.data.as_bytes()),
                Block::Result(outcome) => Cow::Borrowed(outcome.text.as_bytes()),
                Block::Part(part) => Cow::Owned(serde_json::to_vec(part).unwrap_or_default()),
            };
            xxh3_64_with_seed(&bytes, seed)
        });
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        let (text, images, parts, answers): (&str, &[Image], &[Part], &[Answer]) = match &self.body
        {
            Body::User { text, images, .. } => (text, images, &[], &[]),
            Body::Note { wrapped, .. } => (wrapped, &[], &[], &[]),
            Body::Round(round) => ("", &[], &round.parts, &round.answers),
        };
        (images.iter().map(Block::Image))
            .chain((!text.trim().is_empty()).then_some(Block::Text(text)))
            .chain(parts.iter().map(Block::Part))
            .chain(answers.iter().map(|answer| Block::Result(&answer.outcome)))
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
    pub(crate) fn files(&self) -> impl Iterator<Item = (&FileView, Tokens)> {
        let restored = self
            .as_note()
            .and_then(|note| note.file.as_ref())
            .map(|file| (file, self.weight));
        restored.into_iter().chain(
            self.answers()
                .iter()
                .filter_map(|answer| Some((answer.file()?, answer.weight))),
        )
    }

    pub(crate) fn strip_thinking(&mut self) {
        if let Body::Round(round) = &mut self.body {
            round.strip_thinking();
            self.measure();
        }
    }
}

/// The request after its tools and system prompt, most stable first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct View {
    /// The preamble, then the archive's notes, then the live conversation.
    pub(crate) entries: Vec<Entry>,
    pub(crate) preamble_end: usize,
    pub(crate) archive_end: usize,
    /// The data behind the archive's notes.
    pub(crate) segments: Vec<Segment>,
    pub(crate) weight: Tokens,
}

impl View {
    pub(crate) fn push(&mut self, entry: Entry) {
        self.weight += entry.weight;
        self.entries.push(entry);
    }

    pub(crate) fn reweigh(&mut self) {
        self.weight = self.weight_before(self.entries.len());
    }

    pub(crate) fn weight_before(&self, position: usize) -> Tokens {
        self.entries
            .iter()
            .take(position)
            .map(|entry| entry.weight)
            .sum()
    }

    pub(crate) fn preamble(&self) -> &[Entry] {
        &self.entries[..self.preamble_end]
    }

    pub(crate) fn live(&self) -> &[Entry] {
        &self.entries[self.archive_end..]
    }

    pub(crate) fn notes(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Note> {
        self.entries
            .iter()
            .filter_map(Entry::as_note)
            .filter(move |note| note.kind == kind)
    }

    pub(crate) fn last_round(&self) -> Option<&Round> {
        self.entries.iter().rev().find_map(Entry::as_round)
    }

    /// Puts a result beside its call. Returns false for a stray or repeated result, which is dropped.
    pub(crate) fn answer(&mut self, id: Id, mut outcome: Outcome) -> bool {
        let Some(entry) = self
            .entries
            .iter_mut()
            .rev()
            .find(|entry| entry.as_round().is_some())
        else {
            return false;
        };
        let Body::Round(round) = &mut entry.body else {
            return false;
        };
        let Some(slot) = round
            .answers
            .iter_mut()
            .find(|a| a.id.is_none() && a.outcome.call == outcome.call)
        else {
            return false;
        };
        if let Cow::Owned(quoted) = quote(&outcome.text) {
            outcome.text = quoted;
        }
        *slot = Answer::new(Some(id), outcome);
        let before = entry.weight;
        entry.measure();
        self.weight = self.weight + entry.weight - before;
        true
    }
}
