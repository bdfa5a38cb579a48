//! Every cap, as a share of the window with an upper bound. `docs/users/context.md` has them as a table.

use crate::Tokens;
use crate::meter::Meter;
use crate::weight::Weight;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budgets {
    /// One file read, report or answer of the user's.
    pub(crate) read: Weight,
    /// One other result, or one hook's output.
    pub(crate) result: Weight,
    /// One failed command, which is mostly passing lines around a few that matter.
    pub(crate) failure: Weight,
    /// All the results of one reply.
    pub(crate) round: Weight,
    /// All the output of hooks between two replies.
    pub(crate) hooks: Weight,
    /// All the rules between two replies, and all the notes that a fold leaves in place.
    pub(crate) notes: Weight,
    /// The reports and objections that a fold leaves in place.
    pub(crate) lasting: Weight,
    pub(crate) memo: Weight,
    pub(crate) ledger: Weight,
    pub(crate) changed_files: Weight,
    /// One pin, unless it is the user's.
    pub(crate) pin: Weight,
    /// All of those.
    pub(crate) pins: Weight,
    /// The output of the latest test or build run, as a fold restates it.
    pub(crate) run: Weight,
    /// The file contents and scripts carried through a cut.
    pub(crate) files: Weight,
    /// The same when the model has named the ranges that it needs.
    pub(crate) needed: Weight,
    /// The newest rounds, which a cut leaves as they are.
    pub(crate) tail: Weight,
    /// One skill restored after a summary.
    pub(crate) skill: Weight,
    /// All of them.
    pub(crate) skills: Weight,
}

impl Budgets {
    pub(crate) fn new(window: Tokens, meter: &Meter) -> Self {
        let share =
            |fraction: f64, most: u64| meter.weight(window.times(fraction).min(Tokens(most)));
        Self {
            read: share(0.15, 20_000),
            result: share(0.06, 6_000),
            failure: share(0.04, 3_000),
            round: share(0.25, 60_000),
            hooks: share(0.12, 24_000),
            notes: share(0.40, 400_000),
            lasting: share(0.06, 6_000),
            memo: share(0.07, 6_000),
            ledger: share(0.05, 3_000),
            changed_files: share(0.02, 4_000),
            pin: share(0.04, 8_000),
            pins: share(0.25, 250_000),
            run: share(0.04, 2_000),
            files: share(0.10, 10_000),
            needed: share(0.20, 24_000),
            tail: share(0.06, 3_000),
            skill: share(0.04, 5_000),
            skills: share(0.125, 25_000),
        }
    }

    /// The budgets for what a cut leaves, scaled down for a window that the usual ones would crowd.
    pub(crate) fn squeezed(self, factor: f64) -> Self {
        Self {
            round: self.round.times(factor),
            notes: self.notes.times(factor),
            lasting: self.lasting.times(factor),
            ledger: self.ledger.times(factor),
            run: self.run.times(factor),
            files: self.files.times(factor),
            needed: self.needed.times(factor),
            tail: self.tail.times(factor),
            skills: self.skills.times(factor),
            // Nothing else tells the model what it has changed, so this shrinks more slowly.
            changed_files: self.changed_files.times(factor.sqrt()),
            ..self
        }
    }

    /// The budgets of the last resort: nothing that can be fetched again, and the rest within
    /// `room`. The shares leave a fifth of it for markers and for error.
    pub(crate) fn bare(self, room: Weight) -> Self {
        Self {
            memo: self.memo.min(room.times(0.3)),
            pins: self.pins.min(room.times(0.3)),
            pin: self.pin.min(room.times(0.1)),
            notes: self.notes.min(room.times(0.1)),
            changed_files: self.changed_files.min(room.times(0.05)),
            run: Weight::ZERO,
            files: Weight::ZERO,
            needed: Weight::ZERO,
            skills: Weight::ZERO,
            ..self
        }
    }
}
