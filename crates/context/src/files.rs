//! What the model knows of each file, and which contents are worth carrying through a cut.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::view::{Entry, View};
use crate::weight::Weight;
use crate::{Effect, FileView, Id};

/// In public recorded conversations, half of the edits use a read from the last 3 calls and nine in
/// ten one from the last 67. These are the log-logistic curve through those two points.
const MEDIAN_REUSE_STEPS: f64 = 3.0;
const REUSE_SHAPE: f64 = 0.71;
/// The steps for which a choice of what to keep has to hold.
const LOOK_AHEAD_STEPS: f64 = 25.0;
/// Enough to cover the last few cuts. A read of something older is no sign that a cut took too
/// much.
const EVICTIONS_REMEMBERED: usize = 64;
/// Each read of evicted lines raises the budget for files by this share of the usual one.
const RAISE_PER_REFETCH: f64 = 0.1;
/// The share of that raise that outlasts each cut.
const RAISE_KEPT: f64 = 0.7;
/// Beyond this, carrying the files costs more than fetching them again.
const HIGHEST_BUDGET_FACTOR: f64 = 2.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Files {
    pub(crate) known: BTreeMap<String, Known>,
    evicted: Vec<FileView>,
    /// Reads of evicted lines since the last cut.
    refetches: u32,
    /// How much more than the usual budget to keep: 0 is the usual, 1 twice as much.
    raise: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Known {
    /// The version that the model last read or wrote.
    pub(crate) digest: String,
    pub(crate) stale: bool,
    used_at: u64,
}

/// Lines in the request that a cut could keep or drop.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub(crate) file: FileView,
    pub(crate) weight: Weight,
    /// The chance that the model needs them soon.
    pub(crate) chance: f64,
}

impl Files {
    pub(crate) fn observe(&mut self, effect: &Effect, step: u64) {
        let (path, digest) = match effect {
            Effect::Read(file) | Effect::Unchanged(file) => {
                let before = self.evicted.len();
                self.evicted.retain(|gone| !gone.overlaps(file));
                self.refetches += u32::from(self.evicted.len() < before);
                (&file.path, &file.digest)
            }
            Effect::Wrote { path, digest } => (path, digest),
            _ => return,
        };
        self.known.insert(
            path.clone(),
            Known {
                digest: digest.clone(),
                stale: false,
                used_at: step,
            },
        );
    }

    /// Takes note of the cut `id`, which left `view` of a prompt that showed `before`.
    pub(crate) fn observe_cut(&mut self, id: Id, before: Vec<FileView>, view: &View) {
        let restored = view.live().iter().filter(|entry| entry.id == id);
        for (file, _) in restored.flat_map(Entry::files) {
            let known = self.known.entry(file.path.clone()).or_default();
            known.digest = file.digest.clone();
            known.stale = false;
        }
        self.raise = self.budget_factor() - 1.0;
        self.refetches = 0;
        for file in before {
            if !view.files().any(|kept| kept.overlaps(&file)) {
                self.evicted.push(file);
            }
        }
        let forgotten = self.evicted.len().saturating_sub(EVICTIONS_REMEMBERED);
        self.evicted.drain(..forgotten);
    }

    /// The factor on the budget for files. It rises with each re-fetch, and settles back when there
    /// are none.
    pub(crate) fn budget_factor(&self) -> f64 {
        let factor = 1.0 + self.raise * RAISE_KEPT + f64::from(self.refetches) * RAISE_PER_REFETCH;
        factor.min(HIGHEST_BUDGET_FACTOR)
    }

    /// The contents in `older` that `newer` does not show again, likeliest use per token first.
    pub(crate) fn rank(&self, older: &[Entry], newer: &[Entry], step: u64) -> Vec<Held> {
        let mut seen: Vec<&FileView> = newer
            .iter()
            .flat_map(Entry::files)
            .map(|(file, _)| file)
            .collect();
        let mut held = Vec::new();
        for (file, weight) in older.iter().rev().flat_map(Entry::files) {
            if !seen.iter().any(|later| later.covers(file)) {
                let age = step
                    .saturating_sub(self.known.get(&file.path).map_or(0, |known| known.used_at))
                    as f64;
                let chance = used_later_than(age) - used_later_than(age + LOOK_AHEAD_STEPS);
                held.push(Held {
                    file: file.clone(),
                    weight,
                    chance,
                });
                seen.push(file);
            }
        }
        let worth = |held: &Held| held.chance / (held.weight.0 as f64 + 1.0);
        held.sort_by(|a, b| worth(b).total_cmp(&worth(a)));
        held
    }
}

fn used_later_than(steps: f64) -> f64 {
    1.0 / (1.0 + (steps / MEDIAN_REUSE_STEPS).powf(REUSE_SHAPE))
}

/// Splits ranked contents into those that fit `budget` and the rest.
pub(crate) fn choose(ranked: Vec<Held>, mut budget: Weight) -> (Vec<Held>, Vec<Held>) {
    let mut kept = Vec::new();
    let mut evicted = Vec::new();
    for held in ranked {
        if budget.try_spend(held.weight) {
            kept.push(held);
        } else {
            evicted.push(held);
        }
    }
    (kept, evicted)
}
