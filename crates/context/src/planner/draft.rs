//! Dry runs: what a cut at each layer would leave, without changing anything.

use std::collections::HashSet;

use crate::budgets::Budgets;
use crate::context::State;
use crate::cut::{Edit, Fold, Strip};
use crate::files::{self, Held};
use crate::layers::{micro_compact, reactive, snip, summary};
use crate::quoting::wrap;
use crate::tokens::weigh;
use crate::view::{Entry, Round};
use crate::{Kind, Layer, Note, Tokens};

/// Reasoning worth a memo. Below this, the memo would be as long as what it replaces.
const SUBSTANTIAL_REASONING: Tokens = Tokens(1_500);
/// Thinking holds plans and hypotheses, where prose between calls is mostly narration.
const THINKING_WORTH: f64 = 3.0;
/// The tail's largest share of the conversation, so that compacting a short one still removes most of it.
const MOST_IN_TAIL: f64 = 0.25;
/// The expected weight of a first memo.
const TYPICAL_MEMO: Tokens = Tokens(1_500);

#[derive(Clone, Debug)]
pub(crate) struct Draft {
    pub(crate) layer: Layer,
    pub(crate) budgets: Budgets,
    pub(crate) edits: Vec<Edit>,
    /// Its notes still lack the memo, the rules and the files, which come with the commit.
    pub(crate) fold: Option<Fold>,
    pub(crate) strip: Strip,
    /// File contents to restore, best first.
    pub(crate) files: Vec<Held>,
    /// The position from which entries stay verbatim.
    pub(crate) tail_start: usize,
    /// How many leading entries it leaves untouched.
    pub(crate) intact: usize,
    /// The whole prompt afterwards.
    pub(crate) weight: Tokens,
    /// Reasoning that would be gone with no memo to account for it.
    pub(crate) unrecorded: Tokens,
    pub(crate) needs_memo: bool,
    /// Contents that would be dropped, each with its chance of being fetched again.
    pub(crate) evicted: Vec<Held>,
    pub(crate) kept: String,
    pub(crate) dropped: String,
}

impl State {
    pub(super) fn draft(&self, layer: Layer, budgets: Budgets) -> Draft {
        let tail_start = self.tail_start(budgets.tail);
        let (older, tail) = (
            &self.view.entries[self.view.archive_end..tail_start],
            &self.view.entries[tail_start..],
        );
        let ranked = self.files.rank(older, tail, self.totals.steps);
        let (files, evicted) = files::choose(ranked, budgets.files.times(self.files.appetite()));
        let in_use: HashSet<&str> = match layer {
            Layer::Snip => older
                .iter()
                .flat_map(Entry::files)
                .map(|(file, _)| file.path.as_str())
                .collect(),
            _ => files.iter().map(|held| held.file.path.as_str()).collect(),
        };
        let draft = match layer {
            Layer::Snip => self.in_place(
                layer,
                snip::snip(older, tail, &in_use),
                "large inputs, repeats and media",
            ),
            Layer::MicroCompact => {
                let mut edits = snip::snip(older, tail, &in_use);
                edits.extend(micro_compact::clear(
                    older,
                    &files.iter().map(|held| &held.file).collect::<Vec<_>>(),
                ));
                edits.extend(micro_compact::withdraw_unchanged(self.view.live()));
                Draft {
                    evicted,
                    ..self.in_place(layer, edits, "old results and large inputs")
                }
            }
            Layer::Collapse | Layer::Summary => Draft {
                evicted,
                ..self.folding(layer, tail_start, files, budgets)
            },
        };
        let needs_memo = layer == Layer::Summary || draft.unrecorded >= SUBSTANTIAL_REASONING;
        let (old_memo, new_memo) = (
            self.memo_weight(),
            self.memo_weight().unwrap_or(TYPICAL_MEMO.min(budgets.memo)),
        );
        let memo = if needs_memo {
            new_memo
        } else {
            old_memo
                .filter(|_| draft.fold.is_some())
                .unwrap_or_default()
        };
        Draft {
            tail_start,
            needs_memo,
            weight: draft.weight + memo,
            ..draft
        }
    }

    pub(super) fn memo_weight(&self) -> Option<Tokens> {
        self.memo_note()
            .map(|memo| weigh(&memo.text).min(self.budgets().memo))
    }

    pub(super) fn without_thinking(&self) -> Option<Draft> {
        let rounds = || self.view.entries.iter().filter_map(Entry::as_round);
        let has_opaque = |round: &Round| {
            round.has_thinking() || round.calls().any(|(call, _)| !call.opaque.is_empty())
        };
        let draft = self.in_place(Layer::Snip, Vec::new(), "");
        let weight = draft.weight - rounds().map(|round| round.thinking).sum();
        let dropped = "all thinking".to_owned();
        rounds().any(has_opaque).then(|| Draft {
            strip: Strip::All,
            intact: 0,
            weight,
            dropped,
            ..draft
        })
    }

    /// Removes the images from all but the newest `spared` entries.
    pub(super) fn without_media(&self, spared: usize) -> Option<Draft> {
        let live = self.view.live();
        let edits = snip::media(&live[..live.len().saturating_sub(spared)]);
        (!edits.is_empty()).then(|| self.in_place(Layer::Snip, edits, "images"))
    }

    /// The newest entries within `budget`, and always the last round. Notes left by a fold are never part of it.
    fn tail_start(&self, budget: Tokens) -> usize {
        let entries = &self.view.entries;
        let budget = budget.min(
            (self.view.weight - self.view.weight_before(self.view.archive_end)).times(MOST_IN_TAIL),
        );
        let (mut start, mut spent, mut has_round) = (entries.len(), Tokens(0), false);
        for entry in self
            .view
            .live()
            .iter()
            .rev()
            .take_while(|entry| Some(entry.id) != self.cuts.last_fold)
        {
            spent += entry.weight;
            if has_round && spent > budget {
                break;
            }
            has_round |= entry.as_round().is_some();
            start -= 1;
        }
        start
    }

    fn strip(&self) -> Strip {
        if self.model.binds_thinking {
            Strip::AfterChange
        } else {
            Strip::None
        }
    }

    /// The weight of `entries` after `edits`, and of the thinking that the model's binding then voids.
    fn weigh_edited<'a>(
        &self,
        entries: impl Iterator<Item = &'a Entry>,
        edits: &[Edit],
    ) -> (Tokens, Tokens) {
        let (mut weight, mut voided) = (Tokens(0), Tokens(0));
        for entry in entries {
            let mut own = edits
                .iter()
                .filter(|edit| edit.entry == entry.id)
                .peekable();
            weight += match own.peek() {
                None => entry.weight,
                Some(_) => {
                    own.fold(entry.clone(), |mut copy, edit| {
                        (edit.apply(&mut copy), copy).1
                    })
                    .weight
                }
            };
            if self.model.binds_thinking {
                voided += entry.as_round().map_or(Tokens(0), |round| round.thinking);
            }
        }
        (weight - voided, voided)
    }

    fn in_place(&self, layer: Layer, edits: Vec<Edit>, what: &str) -> Draft {
        let entries = &self.view.entries;
        let edited: HashSet<_> = edits.iter().map(|edit| edit.entry).collect();
        let intact = entries
            .iter()
            .position(|entry| edited.contains(&entry.id))
            .unwrap_or(entries.len());
        let (rest, voided) = self.weigh_edited(entries[intact..].iter(), &edits);
        Draft {
            layer,
            budgets: self.budgets(),
            fold: None,
            strip: self.strip(),
            files: Vec::new(),
            tail_start: entries.len(),
            intact,
            weight: self.frame_weight() + self.view.weight_before(intact) + rest,
            unrecorded: self.cuts.unrecorded + voided.times(THINKING_WORTH),
            needs_memo: false,
            evicted: Vec::new(),
            kept: "every message, call and recent result".to_owned(),
            dropped: format!("{} of {what}", counted(edits.len(), "block")),
            edits,
        }
    }

    fn folding(
        &self,
        layer: Layer,
        tail_start: usize,
        files: Vec<Held>,
        budgets: Budgets,
    ) -> Draft {
        let view = &self.view;
        let (older, tail) = (
            &view.entries[view.archive_end..tail_start],
            &view.entries[tail_start..],
        );
        let open = self.open_requests(budgets.words);
        let (tasks, folded): (Vec<&Entry>, Vec<&Entry>) =
            older.iter().partition(|entry| open.contains(&entry.id));
        let kept: Vec<&Entry> = tasks.into_iter().chain(tail).collect();

        let mut edits = micro_compact::withdraw_unchanged(tail);
        let message_room = (self.meter.weight(self.ceiling()) - self.fixed_weight()).times(0.75);
        // Messages pile up while requests fail. They share the room, and the newest has first call on it.
        let messages: Vec<_> = kept.iter().filter(|entry| entry.is_user()).collect();
        if let Some((newest, earlier)) = messages.split_last() {
            let wanted: Tokens = earlier.iter().map(|entry| entry.weight).sum();
            let theirs = wanted.min((message_room - newest.weight).max(message_room.times(0.25)));
            for entry in earlier {
                edits.extend(reactive::shrink(
                    entry,
                    entry.weight.times(theirs.share_of(wanted)),
                ));
            }
            edits.extend(reactive::shrink(newest, message_room - theirs));
        }
        let others = kept.iter().filter(|entry| !entry.is_user());
        edits.extend(others.flat_map(|entry| reactive::shrink(entry, budgets.round.times(1.2))));
        let (kept_weight, voided) = self.weigh_edited(kept.iter().copied(), &edits);

        let archived = self.archive(&folded, &budgets, layer == Layer::Collapse);
        let skills = latest(&folded, tail, Kind::Skill);
        let mut notes = self.pins.restate(&budgets);
        notes.extend(match layer {
            Layer::Summary => summary::restore_skills(skills.into_iter(), &budgets),
            _ => skills
                .into_iter()
                .chain(latest(&folded, tail, Kind::Rule))
                .cloned()
                .collect(),
        });
        let intact = if archived.appends {
            view.archive_end
        } else {
            view.preamble_end
        };
        let written = archived
            .segment
            .notes()
            .chain([boundary()])
            .chain(notes.iter().cloned());
        let weight = self.frame_weight()
            + view.weight_before(intact)
            + written.map(|note| weigh(&wrap(&note))).sum()
            + files.iter().map(|held| held.weight).sum()
            + kept_weight;

        let rounds = || folded.iter().filter_map(|entry| entry.as_round());
        let thinking = voided + rounds().map(|round| round.thinking).sum();
        let fold = Fold {
            preamble: None,
            appends: archived.appends,
            segment: archived.segment,
            notes,
            kept: kept.iter().map(|entry| entry.id).collect(),
        };
        let names: Vec<_> = files.iter().map(|held| held.file.path.as_str()).collect();
        Draft {
            layer,
            budgets,
            edits,
            fold: Some(fold),
            strip: self.strip(),
            tail_start,
            intact,
            weight,
            unrecorded: self.cuts.unrecorded + archived.lost_prose + thinking.times(THINKING_WORTH),
            needs_memo: false,
            evicted: Vec::new(),
            kept: format!(
                "the user's words, pins, the last {} and {} [{}]",
                counted(tail.iter().filter_map(Entry::as_round).count(), "round"),
                counted(names.len(), "file range"),
                names.join(", ")
            ),
            dropped: counted(rounds().count(), "finished round"),
            files,
        }
    }

    /// The user's messages that still await an answer: the newest always, and earlier ones within `budget`.
    fn open_requests(&self, budget: Tokens) -> Vec<crate::Id> {
        let open = self
            .view
            .live()
            .iter()
            .rev()
            .filter(|entry| entry.is_user() && entry.id > self.answered_before);
        let mut spent = Tokens(0);
        let affordable = |(newness, entry): &(usize, &Entry)| {
            spent += if *newness == 0 {
                Tokens(0)
            } else {
                entry.weight
            };
            spent <= budget
        };
        open.enumerate()
            .filter(affordable)
            .map(|(_, entry)| entry.id)
            .collect()
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(super) fn boundary() -> Note {
    Note::reminder("boundary", include_str!("../prompts/boundary.md"))
}

/// The latest note of each source among `folded`, oldest first, unless `tail` has a later one.
pub(super) fn latest<'a>(folded: &[&'a Entry], tail: &[Entry], kind: Kind) -> Vec<&'a Note> {
    let of_kind = |note: &&Note| note.kind == kind;
    let mut seen: HashSet<&str> = tail
        .iter()
        .filter_map(Entry::as_note)
        .filter(of_kind)
        .map(|n| &*n.source)
        .collect();
    let newest_first = folded
        .iter()
        .rev()
        .filter_map(|entry| entry.as_note())
        .filter(of_kind);
    let mut notes: Vec<&Note> = newest_first
        .filter(|note| seen.insert(&note.source))
        .collect();
    notes.reverse();
    notes
}
