//! A thread's window as it moves from call to call, and what each item costs while it is there.
//!
//! The work for a call depends on what the call changed, not on the size of the window. So an item
//! is not charged on every call: the charges build up beside it, and are settled when it leaves.

use throughline_context::{Dollars, Tokens};

use super::BySource;
use crate::inspect::cache::Rates;
use crate::inspect::log::{ItemSource, Thread};

/// The engine counts this many of the latest rounds as in use.
const HOT_ROUNDS: usize = 3;

/// What became of one item of a thread.
#[derive(Clone, Copy, Default)]
pub struct Carried {
    /// Fitted to the growth reported when it was first sent. `None` if it never was.
    pub size: Option<Tokens>,
    /// The index of the call that first sent it.
    pub first_call: usize,
    /// How many of the calls that count carried it, and what they paid for it.
    pub calls: usize,
    pub cost: Dollars,
}

pub struct MovingWindow<'a> {
    thread: &'a Thread,
    /// One for each item of the thread.
    pub carried: Vec<Carried>,
    slots: Vec<Slot>,
    /// The steps that the items came from, oldest first.
    path: Vec<PathStep>,
    /// The position of each round's first item.
    round_starts: Vec<usize>,
    by_source: BySource<Tokens>,
}

/// An item in the window. What it owes is owed by every item before it too.
struct Slot {
    item: usize,
    /// The size of the window up to and including it.
    end: Tokens,
    owed_per_token: f64,
    owed_calls: usize,
}

struct PathStep {
    step: usize,
    /// The number of items in the window once the step has added its own.
    length: usize,
}

impl<'a> MovingWindow<'a> {
    pub fn new(thread: &'a Thread) -> Self {
        Self {
            thread,
            carried: vec![Carried::default(); thread.items.len()],
            slots: Vec::new(),
            path: Vec::new(),
            round_starts: Vec::new(),
            by_source: BySource::default(),
        }
    }

    pub fn item_count(&self) -> usize {
        self.slots.len()
    }

    pub fn size(&self) -> Tokens {
        self.size_of_first(self.slots.len())
    }

    fn size_of_first(&self, count: usize) -> Tokens {
        let last = self.slots[..count].last();
        last.map_or(Tokens(0), |slot| slot.end)
    }

    pub fn by_source(&self) -> BySource<Tokens> {
        self.by_source
    }

    /// Shrinks to what it shares with the request made just after the step `last`. Returns the
    /// rest of that request's items, which the caller is to size and then [`push`](Self::push).
    pub fn move_to(&mut self, last: Option<usize>) -> Vec<usize> {
        let mut new_steps = Vec::new();
        let mut shared_steps = 0;
        for step in self.thread.lineage(last) {
            // A step comes after its parent, so the path is in order.
            if let Ok(depth) = self.path.binary_search_by_key(&step, |known| known.step) {
                shared_steps = depth + 1;
                break;
            }
            new_steps.push(step);
        }
        self.path.truncate(shared_steps);

        let start = self.path.last().map_or(0, |known| known.length);
        let mut rest = Vec::new();
        if self.path.is_empty() {
            rest.extend(&self.thread.frame);
        }
        for &step in new_steps.iter().rev() {
            rest.extend(&self.thread.steps[step].items);
            let length = start + rest.len();
            self.path.push(PathStep { step, length });
        }
        // A cut often leaves the start of the window as it was.
        let pairs = self.slots[start..].iter().zip(&rest);
        let same = pairs.take_while(|(slot, item)| slot.item == **item).count();
        self.truncate(start + same);
        rest[same..].to_vec()
    }

    pub fn push(&mut self, item: usize) {
        let size = self.carried[item].size.unwrap_or_default();
        let pushed = &self.thread.items[item];
        let is_of_reply = matches!(pushed.source, ItemSource::Replies | ItemSource::Calls);
        if is_of_reply && self.round_entry(0) != Some(pushed.entry) {
            self.round_starts.push(self.slots.len());
        }
        self.by_source[pushed.source as usize] += size;
        self.slots.push(Slot {
            item,
            end: self.size() + size,
            owed_per_token: 0.0,
            owed_calls: 0,
        });
    }

    /// The entry of the newest round that is no longer hot, or zero if all are.
    pub fn hot_after(&self) -> u64 {
        self.round_entry(HOT_ROUNDS).unwrap_or(0)
    }

    /// The entry of the round that has `newer` rounds after it.
    fn round_entry(&self, newer: usize) -> Option<u64> {
        let &start = self.round_starts.iter().nth_back(newer)?;
        Some(self.thread.items[self.slots[start].item].entry)
    }

    /// Charges every item for one call, in which each had `scale` times its size and the first
    /// `cached` tokens of the window were read from the cache.
    pub fn charge(&mut self, rates: Rates, scale: f64, cached: f64) {
        let Some(last) = self.slots.last_mut() else {
            return;
        };
        last.owed_calls += 1;
        last.owed_per_token += rates.rest * scale;

        let discount = rates.rest - rates.read;
        let scaled = |size: Tokens| size.0 as f64 * scale;
        let wholly_cached = self
            .slots
            .partition_point(|slot| scaled(slot.end) <= cached);
        if let Some(last_cached) = self.slots[..wholly_cached].last_mut() {
            last_cached.owed_per_token -= discount * scale;
        }
        if let Some(partly_cached) = self.slots.get(wholly_cached) {
            let tokens = cached - scaled(self.size_of_first(wholly_cached));
            self.carried[partly_cached.item].cost += Dollars(-discount * tokens);
        }
    }

    /// Settles what the items still in the window owe.
    pub fn close(mut self) -> Vec<Carried> {
        self.truncate(0);
        self.carried
    }

    fn truncate(&mut self, length: usize) {
        while self.slots.len() > length
            && let Some(slot) = self.slots.pop()
        {
            let carried = &mut self.carried[slot.item];
            let size = carried.size.unwrap_or_default();
            carried.cost += Dollars(slot.owed_per_token * size.0 as f64);
            carried.calls += slot.owed_calls;
            let source = self.thread.items[slot.item].source as usize;
            self.by_source[source] = self.by_source[source] - size;
            if let Some(before) = self.slots.last_mut() {
                before.owed_per_token += slot.owed_per_token;
                before.owed_calls += slot.owed_calls;
            }
        }
        let rounds = self.round_starts.partition_point(|&start| start < length);
        self.round_starts.truncate(rounds);
    }
}
