//! Our own transcripts, folded by the engine that wrote them.

use std::collections::{HashMap, HashSet};
use std::io::Cursor;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context as _, Result};
use throughline_context::{Context, Effect, Event, Fate, Id, Kind, Model, Record, Temperature};
use xxhash_rust::xxh3::xxh3_64;

use super::{Importer, load};
use crate::inspect::log::{Body, Item, Response, Source, Thread, label};
use crate::store::reader::Reader;
use crate::store::sessions;

/// Between rewrites a window only grows, so the engine is asked for its items once a stretch and not once a call.
#[derive(Default)]
struct Fold {
    context: Context,
    thread: Thread,
    /// The step that started this stretch.
    start: usize,
    /// The steps of this stretch, by record.
    steps: HashMap<Id, usize>,
    /// By the record of a reply, what its calls were; by the record of a result, what it answered.
    names: HashMap<Id, Vec<String>>,
    /// The names of the last reply's calls, by id.
    calls: HashMap<String, String>,
    /// The results that show a file.
    reads: HashSet<Id>,
    /// Items that outlast a rewrite are stored once.
    known: HashMap<(Option<Id>, usize, u64), usize>,
}

impl Importer<'_> {
    pub(super) fn own(&mut self, path: &Path, bytes: &[u8]) -> Result<Vec<Thread>> {
        let mut reader = Reader::new(Cursor::new(bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let (mut fold, mut model) = (Fold::default(), self.model(None));
        fold.thread.cwd = reader
            .header
            .as_ref()
            .map(|header| header.cwd.display().to_string())
            .unwrap_or_default();
        for record in &mut reader {
            let record = record?;
            if let Event::Model(chosen) = &record.event {
                let mut chosen = chosen.clone();
                (chosen.prices, chosen.id) = (
                    chosen.prices.or(self.model(Some(&chosen.id)).prices),
                    label(&chosen.id),
                );
                model = Rc::new(chosen);
            }
            fold.take(record, &model);
        }
        fold.close_stretch();
        self.skipped += reader.damaged.len();

        let mut threads = vec![fold.thread];
        let home = sessions::agents_home(path.parent().unwrap_or(Path::new("")));
        for agent in sessions::under([home]).iter().rev() {
            threads.extend(self.own(&agent.transcript(), &load(&agent.transcript())?)?);
        }
        Ok(threads)
    }
}

impl Fold {
    fn take(&mut self, record: Record, model: &Rc<Model>) {
        let rewrites = matches!(
            record.event,
            Event::Cut(_) | Event::Model(_) | Event::Setup(_)
        );
        if rewrites {
            self.close_stretch();
        }
        let respond = |usage| Response::new(Rc::clone(model), usage);
        let (at, body) = match &record.event {
            Event::Reply(reply) => {
                self.names.insert(
                    record.id,
                    reply
                        .calls()
                        .map(|call| self.thread.describe(call))
                        .collect(),
                );
                self.calls = reply
                    .calls()
                    .map(|call| (call.id.clone(), self.thread.describe(call)))
                    .collect();
                let verdict = Some((reply.sent.predicted_read, reply.miss.clone()));
                (
                    reply.sent.at,
                    Body::Response(Response {
                        parts: reply.parts.clone(),
                        verdict,
                        ..respond(reply.usage)
                    }),
                )
            }
            Event::Aside(aside) => (
                aside.sent.at,
                Body::Response(Response {
                    aside: Some(label(&aside.purpose)),
                    ..respond(aside.usage)
                }),
            ),
            Event::Cut(cut) => (
                record.at,
                Body::Cut(format!("{}. Why: {}", cut.decision(), cut.decision().why)),
            ),
            event => (record.at, Body::Event(event.clone())),
        };
        if let Event::Result(outcome) = &record.event {
            self.names.insert(
                record.id,
                self.calls.get(&outcome.call).cloned().into_iter().collect(),
            );
            self.reads
                .extend(matches!(outcome.effect, Effect::Read(_)).then_some(record.id));
        }
        // A fork's log has no set-up: the start of its window is in its parent's.
        self.thread.is_whole |= matches!(record.event, Event::Setup(_));
        let step = self.thread.push(at, body);
        if rewrites {
            (self.start, self.thread.steps[step].restarts) = (step, true);
        }
        self.steps.insert(record.id, step);
        self.context.apply(record);
    }

    /// Gives each item of the window to the step that added it. What is older belongs to the stretch's first step.
    fn close_stretch(&mut self) {
        let (mut step, mut entry, mut place, mut calls) = (self.start, Id(0), 0, 0);
        for item in self.context.items() {
            step = item
                .id
                .and_then(|id| self.steps.get(&id))
                .copied()
                .unwrap_or(step);
            if let Some(id) = item
                .id
                .filter(|&id| id != entry && item.kind != Kind::Result)
            {
                (entry, place, calls) = (id, 0, 0);
            }
            place += 1;
            calls += usize::from(item.kind == Kind::Call);
            let name = |index| {
                item.id
                    .and_then(|id| self.names.get(&id)?.get(index))
                    .cloned()
            };
            let name = match item.kind {
                Kind::Call => name(calls - 1),
                Kind::Result => name(0),
                _ => None,
            };
            let is_read = item.id.is_some_and(|id| self.reads.contains(&id));
            let stays_hot = matches!(item.fate, Fate::Unchanged | Fate::Reloaded | Fate::Pinned);
            let items = &mut self.thread.items;
            let index = *self
                .known
                .entry((item.id, place, xxh3_64(item.text.as_bytes())))
                .or_insert_with(|| {
                    items.push(Item {
                        source: if is_read {
                            Source::Files
                        } else {
                            Source::of(item.kind)
                        },
                        label: name.unwrap_or_else(|| label(&item.source)),
                        origin: item.origin,
                        temperature: match item.temperature {
                            Temperature::Hot if !stays_hot => Temperature::Warm,
                            settled => settled,
                        },
                        shape: item.shape,
                        estimate: item.tokens,
                        text: item.text.into_owned(),
                        entry: entry.0,
                    });
                    items.len() - 1
                });
            self.thread.steps[step].items.push(index);
        }
        self.steps.clear();
    }
}
