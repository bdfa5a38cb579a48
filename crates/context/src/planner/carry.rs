//! Chooses the file text and the scripts that a cut carries over. They share one budget.

use super::draft::Recipe;
use crate::files::{self, Held};
use crate::layers::snip::{self, SpentScript};
use crate::state::State;
use crate::view::Entry;
use crate::weight::Weight;
use crate::{Effect, Layer};

/// A script only tells what was changed, so it is worth this much of a file that is as recent.
const SCRIPT_WORTH: f64 = 0.5;
/// A shorter script tells less, so it is ranked as if it were this long: a typical read.
const TYPICAL_READ: Weight = Weight(2_000);
/// A few lines are less likely to be the ones that are needed. Every range is ranked as this much
/// longer, so that snippets from long ago do not crowd out the code in use.
const SNIPPET: Weight = Weight(400);
/// Current text with this chance of being needed is still being worked on. That is the chance for
/// a file that was used about five steps ago.
const IN_HAND: f64 = 0.24;

#[derive(Clone, Debug, Default)]
pub(super) struct Carried {
    /// Best first.
    pub(super) files: Vec<Held>,
    pub(super) scripts: Vec<SpentScript>,
    /// File text that there is no room for.
    pub(super) evicted: Vec<Held>,
}

enum CarryCandidate {
    File(Held),
    Script(SpentScript),
}

impl Carried {
    pub(super) fn choose(state: &State, recipe: &Recipe, older: &[Entry], tail: &[Entry]) -> Self {
        let mut candidates = scripts(older, tail);
        for held in state.files.held(older, tail, state.totals.steps) {
            // Snipping leaves all current text where it is.
            if recipe.layer != Layer::Snip || !held.is_current {
                let worth = held.chance / (held.weight + SNIPPET).0 as f64;
                candidates.push((worth, CarryCandidate::File(held)));
            }
        }
        candidates.sort_by(|(a, _), (b, _)| b.total_cmp(a));

        let mut budget = recipe.budgets.files.times(state.files.budget_factor());
        let mut spare = recipe.spare;
        let mut carried = Self::default();
        for (_, candidate) in candidates {
            match candidate {
                CarryCandidate::Script(script) => {
                    if budget.try_spend(script.weight) {
                        carried.scripts.push(script);
                    }
                }
                CarryCandidate::File(held) => {
                    if budget.try_spend(held.weight)
                        || (is_in_hand(&held) && spare.try_spend(held.weight))
                    {
                        carried.files.push(held);
                    } else {
                        carried.evicted.push(held);
                    }
                }
            }
        }
        carried
    }

    /// Whether more room would let it keep text that the model is working on.
    pub(super) fn evicts_text_in_hand(&self) -> bool {
        self.evicted.iter().any(is_in_hand)
    }

    /// How much of the current text that is dropped the model is expected to read again.
    pub(super) fn expected_rereads(&self) -> Weight {
        let current = self.evicted.iter().filter(|held| held.is_current);
        current.map(|held| held.weight.times(held.chance)).sum()
    }
}

fn is_in_hand(held: &Held) -> bool {
    held.is_current && held.chance >= IN_HAND
}

/// The scripts that were run in `older`, each with its worth for a unit of weight.
fn scripts(older: &[Entry], tail: &[Entry]) -> Vec<(f64, CarryCandidate)> {
    let mut age = tail.iter().filter_map(Entry::as_round).count() as u64;
    let mut scripts = Vec::new();
    for entry in older.iter().rev() {
        let Some(round) = entry.as_round() else {
            continue;
        };
        for (call, answer) in round.calls() {
            if matches!(answer.outcome.effect, Effect::Ran { .. })
                && let Some(script) = snip::script(entry.id, call)
            {
                let weight = script.weight.max(TYPICAL_READ);
                let worth = SCRIPT_WORTH * files::chance_of_use(age) / weight.0 as f64;
                scripts.push((worth, CarryCandidate::Script(script)));
            }
        }
        age += 1;
    }
    scripts
}
