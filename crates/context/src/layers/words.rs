//! What a fold does with the user's words.
//!
//! Open messages stay where they are, and finished ones are quoted whole in the archive. Only when
//! the words themselves crowd the window does any give way, in this order:
//!
//! 1. the images of finished messages;
//! 2. the middles of long messages: finished before unfinished, and the longest first;
//! 3. what was left of those, oldest first;
//! 4. short messages: repeats, then the longest first.
//!
//! The newest message is shortened only if it leaves no room to answer it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::{media, shrink};
use crate::archive::Said;
use crate::cut::Edit;
use crate::excerpt::{gist, shorten};
use crate::quoting::holds_marker;
use crate::state::State;
use crate::view::{Body, Entry};
use crate::weight::Weight;
use crate::{Abridged, Effect, Id};

/// Words that take more than this share of the room leave too little to work in.
const CROWDING_SHARE: f64 = 0.7;
/// They then give way down to this share, so that the next cut need not touch them again.
const RELIEVED_SHARE: f64 = 0.5;
/// Open messages may take this share, since the work in hand rests on them.
const OPEN_SHARE: f64 = 0.8;
/// And more while the model has yet to read the newest.
const UNREAD_SHARE: f64 = 0.88;
/// However long the open messages are, short earlier ones may keep this share.
const SHORT_ONES_SHARE: f64 = 0.15;
/// A few sentences. Standing rules are usually this short, and an excerpt would save little.
const SHORT: Weight = Weight(130);
/// What remains of a long message that has given way: enough to recognise it by.
pub(crate) const STUB: Weight = Weight(70);
/// How much of a message to quote when naming it.
pub(crate) const NAME: Weight = Weight(12);

/// The room beside the fixed part of the prompt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// Under the size that forces a cut, which the user may have set lower than the window needs.
    pub(crate) chosen: Weight,
    /// Under the window's own ceiling.
    pub(crate) most: Weight,
}

/// The user's words after a fold.
pub(crate) struct Words<'a> {
    /// The messages that stay in the conversation.
    pub(crate) live: Vec<&'a Entry>,
    /// Changes to those.
    pub(crate) edits: Vec<Edit>,
    /// What the archive quotes, with what earlier folds put there first.
    pub(crate) quoted: Vec<Said>,
    /// How many the fold removes altogether.
    pub(crate) dropped: u64,
    abridged: BTreeMap<Id, Abridged>,
}

/// Sorts the user's words for a fold of `older` that keeps `tail`. With no `room`, none gives way.
pub(crate) fn fold<'a>(
    state: &State,
    older: &'a [Entry],
    tail: &'a [Entry],
    room: Option<Room>,
) -> Words<'a> {
    let mut words = Words {
        live: Vec::new(),
        edits: Vec::new(),
        quoted: state.view.said().cloned().collect(),
        dropped: 0,
        abridged: BTreeMap::new(),
    };
    for entry in older {
        // The archive holds only text, so a message with images has to stay where it is.
        if entry.is_user() && (state.turns.is_open(entry.id) || entry.has_images()) {
            words.live.push(entry);
        } else {
            words.quote(state, entry);
        }
    }
    words.live.extend(tail.iter().filter(|e| e.is_user()));
    if let Some(room) = room
        && words.weight() > room.chosen.times(CROWDING_SHARE)
    {
        words.give_way(state, room);
    }
    words
}

/// The weight of the user's words that a cut for `room` would not touch.
pub(crate) fn untouchable(state: &State, room: Room) -> Weight {
    let messages = state.view.live().iter().filter(|entry| entry.is_user());
    let live: Weight = messages.map(|entry| entry.weight).sum();
    let all = live + state.view.said().map(Said::weight).sum();
    all.min(room.chosen.times(CROWDING_SHARE))
}

/// Names a message for the user.
pub(crate) fn abridged(id: Id, text: &str) -> Abridged {
    Abridged {
        id,
        start: gist(text, NAME),
        dropped: false,
    }
}

impl Words<'_> {
    pub(crate) fn weight(&self) -> Weight {
        self.live_weight() + self.quoted_weight()
    }

    /// The messages that gave way, oldest first.
    pub(crate) fn abridged(&self) -> Vec<Abridged> {
        self.abridged.values().cloned().collect()
    }

    fn live_weight(&self) -> Weight {
        let weights = self.live.iter().map(|e| e.weight_after(&self.edits));
        weights.sum()
    }

    fn quoted_weight(&self) -> Weight {
        self.quoted.iter().map(Said::weight).sum()
    }

    fn report(&mut self, id: Id, text: &str) -> &mut Abridged {
        let entry = self.abridged.entry(id);
        entry.or_insert_with(|| abridged(id, text))
    }

    /// Quotes a message, or the answers that the user gave to a round's questions.
    fn quote(&mut self, state: &State, entry: &Entry) {
        if let Body::User { text, images, .. } = &entry.body {
            if !images.is_empty() {
                self.report(entry.id, text);
            }
            let has_ended = !state.turns.is_open(entry.id);
            let overtaken = state.turns.was_overtaken(entry.id);
            self.quoted.push(Said {
                id: entry.id,
                text: media::with_marker(text, images.len(), entry.id),
                answered: has_ended && !overtaken,
                overtaken: has_ended && overtaken,
            });
        }
        for answer in entry.answers() {
            if let Effect::Answer(text) = &answer.outcome.effect {
                self.quoted.push(Said {
                    id: answer.id.unwrap_or(entry.id),
                    text: text.clone(),
                    answered: true,
                    overtaken: false,
                });
            }
        }
    }

    /// Moves the live messages that `goes` picks out to the archive.
    fn quote_live(&mut self, state: &State, goes: impl Fn(&Entry) -> bool) {
        for entry in std::mem::take(&mut self.live) {
            if goes(entry) {
                self.quote(state, entry);
            } else {
                self.live.push(entry);
            }
        }
    }

    fn give_way(&mut self, state: &State, room: Room) {
        self.quote_live(state, |e| e.has_images() && !state.turns.is_open(e.id));
        if self.weight() <= room.chosen.times(CROWDING_SHARE) {
            return;
        }
        let weights = self.quoted.iter().map(Said::weight);
        let short_ones: Weight = weights.filter(|weight| *weight <= SHORT).sum();
        let reserved = short_ones.min(room.most.times(SHORT_ONES_SHARE));

        let newest = self.live.last().copied();
        let is_unread = newest.is_some_and(|message| {
            let mut later = state.view.live().iter().filter(|e| e.id > message.id);
            !later.any(|entry| entry.as_round().is_some())
        });
        let share = if is_unread { UNREAD_SHARE } else { OPEN_SHARE };
        let for_live = room.most.times(share).saturating_sub(reserved);

        let mut target = room.chosen.times(RELIEVED_SHARE);
        if let Some(newest) = newest
            && self.live_weight() > for_live
        {
            // Messages pile up while requests fail. The newest has first call on the room.
            self.quote_live(state, |entry| entry.id != newest.id);
            self.edits = shrink::entry(newest, for_live);
            if !self.edits.is_empty() {
                self.report(newest.id, newest.message().unwrap_or_default());
            }
            target = room.chosen.times(CROWDING_SHARE);
        }
        let for_quoted = target.saturating_sub(self.live_weight()).max(reserved);
        self.shorten_longest(for_quoted);
        self.drop_until(for_quoted);
    }

    fn shorten_longest(&mut self, budget: Weight) {
        let mut excess = self.quoted_weight().saturating_sub(budget);
        let mut order: Vec<usize> = (0..self.quoted.len()).collect();
        order.sort_by_cached_key(|&index| {
            let said = &self.quoted[index];
            (!said.is_finished(), Reverse(said.weight()))
        });
        for index in order {
            let Said { id, text, .. } = self.quoted[index].clone();
            let before = self.quoted[index].weight();
            if excess == Weight::ZERO || before <= SHORT {
                continue;
            }
            // Aiming a stub lower than is needed pays for the marker.
            let target = before.saturating_sub(excess + STUB).max(STUB);
            self.report(id, &text);
            self.quoted[index].text = shorten(&text, target, id);
            let freed = before.saturating_sub(self.quoted[index].weight());
            excess = excess.saturating_sub(freed);
        }
    }

    fn drop_until(&mut self, budget: Weight) {
        #[derive(PartialEq, Eq, PartialOrd, Ord)]
        enum Rank {
            Stub,
            Repeat,
            Whole(Reverse<Weight>),
        }
        let mut excess = self.quoted_weight().saturating_sub(budget);
        let mut later_texts = HashSet::new();
        let mut order = Vec::new();
        for said in self.quoted.iter().rev() {
            let is_repeated = !later_texts.insert(&said.text);
            let rank = if holds_marker(&said.text) {
                Rank::Stub
            } else if is_repeated {
                Rank::Repeat
            } else {
                Rank::Whole(Reverse(said.weight()))
            };
            order.push((rank, said.id, said.weight()));
        }
        order.sort();

        let mut going = HashSet::new();
        for (_, id, weight) in order {
            if excess == Weight::ZERO {
                break;
            }
            going.insert(id);
            excess = excess.saturating_sub(weight);
        }
        for said in std::mem::take(&mut self.quoted) {
            if going.contains(&said.id) {
                self.report(said.id, &said.text).dropped = true;
                self.dropped += 1;
            } else {
                self.quoted.push(said);
            }
        }
    }
}
