//! Layer 1: caps what enters the history. It acts before anything is cached, so it costs no cache.

use crate::excerpt::{self, Original, shorten};
use crate::pager::REMAINDER_SHARE;
use crate::state::State;
use crate::view::weigh_note;
use crate::weight::{Weight, fits, weigh};
use crate::{
    Context, Effect, Kind, Message, Note, Origin, Outcome, Policy, Shape, Tokens, pins, printed,
};

/// Room for a marker and an exit status, however many calls share a round.
const LEAST_RESULT: Weight = Weight(60);
/// Room for a few lines and a marker, however many notes came before.
const LEAST_NOTE: Weight = Weight(100);
/// A message is never shortened to less than this, even if the fixed part leaves no room for it.
const LEAST_MESSAGE: Weight = Weight(600);
/// A message that cannot fit at all is shortened to this share of the room, to leave some for work.
const OVERSIZED_MESSAGE_SHARE: f64 = 0.7;

impl Context {
    /// The most that a file read may return in this round. A tool that pages should stop within it.
    pub fn read_allowance(&self) -> Tokens {
        let state = &self.0;
        state.meter.tokens(allowance(state, state.budgets().read))
    }

    /// The most that a file read may return in this round if the model asked for that very range.
    pub fn range_allowance(&self) -> Tokens {
        let state = &self.0;
        state.meter.tokens(allowance(state, state.budgets().round))
    }

    /// The most that any other result may hold in this round without becoming an excerpt.
    pub fn result_allowance(&self) -> Tokens {
        let state = &self.0;
        state.meter.tokens(allowance(state, state.budgets().result))
    }

    /// The most that a pin may hold without being shortened when it is restated.
    pub fn pin_allowance(&self) -> Tokens {
        self.0.meter.tokens(self.0.budgets().pin)
    }

    /// The most that one more pin of the user's may hold. Together, the pins whose origin is
    /// [`Origin::User`] may take half of the room beside the fixed part of the prompt.
    pub fn user_pin_allowance(&self, policy: &Policy) -> Tokens {
        let free = pins::users_free_room(&self.0, self.compaction_point(policy));
        self.0.meter.tokens(free)
    }

    /// The most that a memo may hold.
    pub fn memo_allowance(&self) -> Tokens {
        self.0.meter.tokens(self.0.budgets().memo)
    }

    /// Brings a result within its budget, and returns the whole text if some was left out.
    ///
    /// Recording does this anyway. Call it first to save the whole text under
    /// [`next_id`](Self::next_id), which is the id that the excerpt tells the model to recall.
    pub fn budget(&self, outcome: &mut Outcome) -> Option<String> {
        let budgets = self.0.budgets();
        let cap = match outcome.effect {
            Effect::Ran { .. } if outcome.is_error => budgets.failure,
            Effect::Ran { .. } => budgets.result,
            Effect::Read(_) => budgets.round,
            Effect::Report | Effect::Answer(_) => budgets.read,
            _ if !outcome.tools.is_empty() => budgets.read,
            _ => budgets.result,
        };
        let mut allowance = allowance(&self.0, cap);
        if let Effect::Read(_) = outcome.effect {
            allowance = allowance.times(1.0 + REMAINDER_SHARE);
        }
        if outcome.shape != Shape::Verbatim || fits(&outcome.text, allowance) {
            return None;
        }
        if !outcome.printed.is_empty() {
            let for_page = self::allowance(&self.0, budgets.read);
            if printed::is_one_page(outcome, for_page, allowance) {
                return None;
            }
            if let Some(page) = printed::page(outcome, for_page, allowance, self.next_id()) {
                outcome.shape = Shape::Excerpt;
                outcome.printed = page.printed;
                return Some(std::mem::replace(&mut outcome.text, page.text));
            }
            outcome.printed.clear();
        }
        let uncaptured = match outcome.effect {
            Effect::Ran { uncaptured, .. } => uncaptured,
            _ => 0,
        };
        let original = Original::whole(self.next_id(), uncaptured);
        let shown = excerpt::of_output(&outcome.text, allowance, original);
        outcome.shape = Shape::Excerpt;
        Some(std::mem::replace(&mut outcome.text, shown))
    }
}

/// `cap`, or one call's share of the round's budget if that is less.
fn allowance(state: &State, cap: Weight) -> Weight {
    let calls = state.view.last_round().map_or(1, |r| r.answers.len());
    let share = state.budgets().round.split(calls);
    cap.min(share).max(LEAST_RESULT)
}

/// Gives a message an excerpt only if it would not fit even in an otherwise empty conversation.
pub(crate) fn cap_message(state: &State, message: &mut Message) {
    let room = state.room_under(state.ceiling());
    message.excerpt = None;
    if !fits(&message.text, room.max(LEAST_MESSAGE)) {
        let budget = room.times(OVERSIZED_MESSAGE_SHARE).max(LEAST_MESSAGE);
        message.excerpt = Some(shorten(&message.text, budget, state.next_id()));
    }
}

/// Gives a note an excerpt if it is over its budget. The log keeps the whole text.
pub(crate) fn cap_note(state: &State, note: &mut Note) {
    note.excerpt = None;
    let mut cap = note_budget(state, note).max(LEAST_NOTE);
    // Hosts answer a cut with notes, such as the rules that it dropped. If those forced another
    // cut, the two would go on for ever.
    if state.cuts.in_a_row > 0 && note.lasting.is_none() && is_pooled(note) {
        let free = state.meter.weight(state.ceiling() - state.tokens());
        let wrapping = weigh_note(note).saturating_sub(weigh(&note.text));
        let free = free.saturating_sub(wrapping);
        if free < LEAST_NOTE && !fits(&note.text, free) {
            note.excerpt = Some(String::new());
            note.file = None;
            return;
        }
        cap = cap.min(free);
    }
    if !fits(&note.text, cap) {
        note.excerpt = Some(shorten(&note.text, cap, state.next_id()));
        note.file = None;
    }
}

/// Hooks' output and rules come once for each call, so each of the two kinds shares one budget.
fn is_pooled(note: &Note) -> bool {
    note.origin == Origin::Hook || note.kind == Kind::Rule
}

fn note_budget(state: &State, note: &Note) -> Weight {
    let budgets = state.budgets();
    if note.lasting.is_some() {
        budgets.read
    } else if note.origin == Origin::Hook {
        let spent = weight_since_reply(state, |earlier| earlier.origin == Origin::Hook);
        budgets.hooks.saturating_sub(spent).min(budgets.result)
    } else if note.kind == Kind::Rule {
        let spent = weight_since_reply(state, |earlier| earlier.kind == Kind::Rule);
        budgets.notes.saturating_sub(spent)
    } else if note.kind == Kind::Pin && note.origin == Origin::User {
        budgets.notes.max(pins::users_budget(state))
    } else if matches!(note.kind, Kind::Reminder | Kind::File) {
        budgets.round
    } else {
        budgets.notes
    }
}

/// The weight of the notes since the last reply that `counts` picks out.
fn weight_since_reply(state: &State, counts: impl Fn(&Note) -> bool) -> Weight {
    let newest_first = state.view.live().iter().rev();
    newest_first
        .take_while(|entry| entry.as_round().is_none())
        .filter(|entry| entry.as_note().is_some_and(&counts))
        .map(|entry| entry.weight)
        .sum()
}
