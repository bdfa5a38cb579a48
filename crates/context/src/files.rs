//! What the model knows of each file, and which contents are worth carrying through a cut.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::view::{Answer, Entry, View};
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
/// The share of that raise, and of what was learnt about re-reading, that outlasts each cut.
const KEPT_BY_EACH_CUT: f64 = 0.7;
/// Beyond this, carrying the files costs more than fetching them again.
const HIGHEST_BUDGET_FACTOR: f64 = 2.0;
/// The curve above counts for as much as this weight of observed re-reading: about two reads.
const TRUST_IN_CURVE: Weight = Weight(4_000);
/// A call that changes more files than this is a formatter or a checkout, and says nothing of which
/// files the model is working on.
const MOST_CHANGED_ON_PURPOSE: usize = 12;
/// A file is followed through this many new names. A damaged log could lead round in a circle.
const MOST_RENAMES: usize = 8;
/// What a read adds to each line that a command printed bare.
const LINE_NUMBER: Weight = Weight(2);

/// A file that was changed, made or removed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangedFile {
    /// The file, spelled as in a [`FileView`].
    pub path: String,
    /// The digest of what it holds afterwards. `None` if it is gone.
    pub digest: Option<String>,
}

impl ChangedFile {
    /// A change from its two parts.
    pub fn new(path: impl Into<String>, digest: Option<String>) -> Self {
        Self {
            path: path.into(),
            digest,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Files {
    pub(crate) known: BTreeMap<String, Known>,
    evicted: Vec<FileView>,
    /// Reads of evicted lines since the last cut.
    refetches: u32,
    /// How much more than the usual budget to keep: 0 is the usual, 1 twice as much.
    raise: f64,
    /// How much of what recent cuts dropped the curve expected to be read again.
    expected_rereads: Weight,
    /// How much of it was.
    rereads: Weight,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Known {
    /// The version that the model last read or wrote.
    pub(crate) seen: Option<String>,
    /// The newest version that the log knows of. `None` if a call removed the file.
    pub(crate) latest: Option<String>,
    /// Whether something outside has changed the file since that one.
    pub(crate) stale: bool,
    /// Where its content went, if the call that removed it left that in another file.
    renamed_to: Option<String>,
    used_at: u64,
}

/// Lines in the request that a cut could keep or drop.
#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub(crate) file: FileView,
    pub(crate) weight: Weight,
    /// The chance that the model needs them soon.
    pub(crate) chance: f64,
    /// Whether the file is still as they show it.
    pub(crate) is_current: bool,
}

impl Files {
    pub(crate) fn observe_result(&mut self, answer: &Answer, step: u64) {
        let outcome = &answer.outcome;
        match &outcome.effect {
            Effect::Read(file) | Effect::Unchanged(file) => {
                self.observe_read(file, answer.weight, step);
            }
            Effect::Wrote { path, digest } => self.see(path, digest).used_at = step,
            _ => {
                for (file, weight) in answer.files() {
                    self.observe_read(file, weight, step);
                }
            }
        }
        // This comes last, since a command may have printed a file and then changed it.
        self.observe_changes(&outcome.changed, step);
    }

    pub(crate) fn observe_changes(&mut self, changed: &[ChangedFile], step: u64) {
        let mut by_digest = BTreeMap::new();
        for change in changed {
            if let Some(digest) = &change.digest {
                by_digest.insert(digest, &change.path);
            }
        }
        for change in changed {
            let known = self.known.entry(change.path.clone()).or_default();
            known.renamed_to = match (&known.latest, &change.digest) {
                (Some(content), None) => by_digest.get(content).map(|path| path.to_string()),
                _ => None,
            };
            known.latest = change.digest.clone();
            known.stale = false;
            if changed.len() <= MOST_CHANGED_ON_PURPOSE {
                known.used_at = step;
            }
        }
    }

    pub(crate) fn observe_read(&mut self, file: &FileView, weight: Weight, step: u64) {
        let overlapping = self.evicted.extract_if(.., |gone| gone.overlaps(file));
        let mut lines_again: u64 = 0;
        for gone in overlapping {
            let shared = file.with_range(file.first.max(gone.first), file.last.min(gone.last));
            lines_again = lines_again.saturating_add(shared.line_count());
        }
        if lines_again > 0 {
            self.refetches += 1;
            let share = lines_again as f64 / file.line_count().max(1) as f64;
            self.rereads += weight.times(share.min(1.0));
        }
        self.see(&file.path, &file.digest).used_at = step;
    }

    fn see(&mut self, path: &str, digest: &str) -> &mut Known {
        let known = self.known.entry(path.to_owned()).or_default();
        known.seen = Some(digest.to_owned());
        known.latest = Some(digest.to_owned());
        known.stale = false;
        known.renamed_to = None;
        known
    }

    /// Takes note of the cut `id`, which left `view` of a prompt that held `before`.
    pub(crate) fn observe_cut(&mut self, id: Id, before: Vec<Held>, view: &View) {
        let restored = view.live().iter().filter(|entry| entry.id == id);
        for (file, _) in restored.flat_map(Entry::files) {
            self.see(&file.path, &file.digest);
        }
        self.raise = self.budget_factor() - 1.0;
        self.refetches = 0;
        self.rereads = self.rereads.times(KEPT_BY_EACH_CUT);
        self.expected_rereads = self.expected_rereads.times(KEPT_BY_EACH_CUT);
        for held in before {
            if !view.files().any(|kept| kept.overlaps(&held.file)) {
                self.expected_rereads += held.weight.times(held.chance);
                self.evicted.push(held.file);
            }
        }
        let forgotten = self.evicted.len().saturating_sub(EVICTIONS_REMEMBERED);
        self.evicted.drain(..forgotten);
    }

    /// Whether the file is still as `file` shows it, for all that the log knows.
    pub(crate) fn is_current(&self, file: &FileView) -> bool {
        let known = self.known.get(&file.path);
        known.is_none_or(|known| !known.stale && known.latest.as_ref() == Some(&file.digest))
    }

    /// The same lines, under the name that their file has now.
    pub(crate) fn follow_renames(&self, file: &FileView) -> FileView {
        let mut file = file.clone();
        for _ in 0..MOST_RENAMES {
            let known = self.known.get(&file.path);
            let Some(path) = known.and_then(|known| known.renamed_to.clone()) else {
                break;
            };
            file.path = path;
        }
        file
    }

    /// The factor on the budget for files. It rises with each re-fetch, and settles back when there
    /// are none.
    pub(crate) fn budget_factor(&self) -> f64 {
        let raised = self.raise * KEPT_BY_EACH_CUT + f64::from(self.refetches) * RAISE_PER_REFETCH;
        (1.0 + raised).min(HIGHEST_BUDGET_FACTOR)
    }

    /// How much this model has read again after recent cuts, for each token that it was expected to.
    pub(crate) fn reread_rate(&self) -> f64 {
        let observed = self.rereads + TRUST_IN_CURVE;
        let expected = self.expected_rereads + TRUST_IN_CURVE;
        observed.0 as f64 / expected.0 as f64
    }

    /// The file text that a cut has to decide on, newest first: what is stale in `tail`, and all in
    /// `older`, unless the same lines come again later.
    pub(crate) fn held(&self, older: &[Entry], tail: &[Entry], step: u64) -> Vec<Held> {
        let mut later: Vec<&FileView> = Vec::new();
        let mut held = Vec::new();
        for (index, entry) in older.iter().chain(tail).rev().enumerate() {
            let files: Vec<_> = entry.files().collect();
            for (file, mut weight) in files.into_iter().rev() {
                if later.iter().any(|shown| shown.covers(file)) {
                    continue;
                }
                later.push(file);
                let is_current = self.is_current(file);
                if is_current && index < tail.len() {
                    continue;
                }
                if entry.has_printed(file) {
                    weight += LINE_NUMBER.times(file.line_count() as f64);
                }
                let used_at = self.known.get(&file.path).map_or(0, |known| known.used_at);
                held.push(Held {
                    file: file.clone(),
                    weight,
                    chance: chance_of_use(step.saturating_sub(used_at)),
                    is_current,
                });
            }
        }
        held
    }
}

/// The chance that something last used `age` steps ago is needed before the next cut.
pub(crate) fn chance_of_use(age: u64) -> f64 {
    let used_later_than = |steps: f64| 1.0 / (1.0 + (steps / MEDIAN_REUSE_STEPS).powf(REUSE_SHAPE));
    used_later_than(age as f64) - used_later_than(age as f64 + LOOK_AHEAD_STEPS)
}
