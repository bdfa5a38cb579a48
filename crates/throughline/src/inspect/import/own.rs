//! Our own transcripts, read back through the engine that wrote them.

use std::collections::{HashMap, HashSet};
use std::io::BufReader;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context as _, Result};
use throughline_context::{
    self as engine, Context, Effect, Event, Fate, Id, Kind, Model, Outcome, Record, Reply,
    Temperature, Timestamp,
};
use xxhash_rust::xxh3::xxh3_64;

use super::Importer;
use super::records::{cannot_read, unpacked};
use crate::inspect::labels::label;
use crate::inspect::log::{CallKey, ItemSource, Keep, Response, StepBody, Thread, WindowItem};
use crate::store::reader::Reader;
use crate::store::sessions;

/// The conversation at `path`, then its subagents'.
pub(super) fn read(importer: &mut Importer, path: &Path) -> Result<Vec<Thread>> {
    let file = unpacked(path).with_context(|| cannot_read(path))?;
    let mut reader = Reader::new(BufReader::new(file)).with_context(|| cannot_read(path))?;
    let mut builder = ThreadBuilder {
        keep: importer.keep,
        ..ThreadBuilder::default()
    };
    if let Some(header) = &reader.header {
        builder.thread.cwd = header.cwd.display().to_string();
        builder.thread.started = header.started;
    }
    let mut model = importer.model(None);
    for record in &mut reader {
        let record = record?;
        if let Event::Model(chosen) = &record.event {
            let mut chosen = chosen.clone();
            // The user may have added its prices to the table since.
            chosen.prices = chosen.prices.or(importer.model(Some(&chosen.id)).prices);
            chosen.id = label(&chosen.id);
            model = Rc::new(chosen);
        }
        builder.add(record, &model);
    }
    builder.close_stretch();
    importer.skipped += reader.parser().damaged_lines().len();

    let mut threads = vec![builder.thread];
    let home = sessions::agents_home(path.parent().unwrap_or(Path::new("")));
    for agent in sessions::under([home]).iter().rev() {
        let transcript = agent.transcript();
        threads.extend(read(importer, &transcript)?);
        importer.subagent_files.push(transcript);
    }
    Ok(threads)
}

/// Makes one step of each record. From one rewrite of the history to the next the window only
/// grows, so the engine is asked for its items once in each such stretch, and not once a call.
#[derive(Default)]
struct ThreadBuilder {
    keep: Keep,
    context: Context,
    thread: Thread,
    /// The step that started this stretch.
    stretch_start: usize,
    /// The step that each record of this stretch became.
    stretch_steps: HashMap<Id, usize>,
    labels: CallLabels,
    /// The results that show a file.
    reads: HashSet<Id>,
    /// The index of each item in the thread, so that one that outlasts a rewrite is stored once.
    stored: HashMap<ItemKey, usize>,
}

/// Recognises an item in a later window.
#[derive(PartialEq, Eq, Hash)]
struct ItemKey {
    record: Option<Id>,
    /// One reply may hold the same text twice.
    place_in_entry: usize,
    /// A cut may change the text of a record, which makes it another item.
    text_digest: u64,
}

/// Where a walk through the window's items has got to. A reply and its results are one entry.
#[derive(Default)]
struct Position {
    entry: Id,
    /// The items of the entry so far, the current one included.
    items: usize,
    /// The calls among them.
    calls: usize,
}

impl Position {
    fn advance(&mut self, item: &engine::Item) {
        if let Some(id) = item.id
            && id != self.entry
            && item.kind != Kind::Result
        {
            *self = Self {
                entry: id,
                items: 0,
                calls: 0,
            };
        }
        self.items += 1;
        if item.kind == Kind::Call {
            self.calls += 1;
        }
    }
}

/// Labels such as `Read src/main.rs`, for calls and for their results. They are taken from the
/// records, because a cut may remove a call's input from the window.
#[derive(Default)]
struct CallLabels {
    /// By the record of a reply, the labels of its calls in order.
    of_calls: HashMap<Id, Vec<String>>,
    /// By the record of a result, the label of the call that it answers.
    of_results: HashMap<Id, String>,
    /// The labels of the latest reply's calls, by their ids.
    awaiting_results: HashMap<String, String>,
}

impl CallLabels {
    fn add_reply(&mut self, record: Id, reply: &Reply, thread: &Thread) {
        self.awaiting_results.clear();
        for call in reply.calls() {
            let label = thread.describe(call);
            self.awaiting_results.insert(call.id.clone(), label.clone());
            self.of_calls.entry(record).or_default().push(label);
        }
    }

    fn add_result(&mut self, record: Id, outcome: &Outcome) {
        if let Some(label) = self.awaiting_results.get(&outcome.call) {
            self.of_results.insert(record, label.clone());
        }
    }

    fn get(&self, item: &engine::Item, position: &Position) -> Option<&String> {
        match item.kind {
            Kind::Call => self.of_calls.get(&item.id?)?.get(position.calls - 1),
            Kind::Result => self.of_results.get(&item.id?),
            _ => None,
        }
    }
}

impl ThreadBuilder {
    fn add(&mut self, record: Record, model: &Rc<Model>) {
        match &record.event {
            // A fork's log has no set-up: the start of its window is in its parent's.
            Event::Setup(_) => self.thread.is_whole = true,
            Event::User(message) => self.thread.title.offer(&message.text),
            Event::Reply(reply) => self.labels.add_reply(record.id, reply, &self.thread),
            Event::Result(outcome) => {
                self.labels.add_result(record.id, outcome);
                if matches!(outcome.effect, Effect::Read(_)) {
                    self.reads.insert(record.id);
                }
            }
            _ => {}
        }
        // A response is dated by its request, from which cache lifetimes run.
        let at = match &record.event {
            Event::Reply(reply) => reply.sent.at,
            Event::Aside(aside) => aside.sent.at,
            _ => record.at,
        };
        let step = self.thread.push(at, body(&record, model, self.keep));
        if matches!(
            record.event,
            Event::Cut(_) | Event::Model(_) | Event::Setup(_)
        ) {
            self.close_stretch();
            self.stretch_start = step;
            self.thread.steps[step].restarts = true;
        }
        self.stretch_steps.insert(record.id, step);
        self.context.apply(record);
    }

    /// Gives each item of the window to the step that added it. What is older than the stretch
    /// belongs to its first step.
    fn close_stretch(&mut self) {
        let mut step = self.stretch_start;
        let mut position = Position::default();
        for item in self.context.items() {
            if let Some(&added_by) = item.id.and_then(|id| self.stretch_steps.get(&id)) {
                step = added_by;
            }
            position.advance(&item);
            let key = ItemKey {
                record: item.id,
                place_in_entry: position.items,
                text_digest: xxh3_64(item.text.as_bytes()),
            };
            let index = match self.stored.get(&key) {
                Some(&index) => index,
                None => {
                    let index = self.thread.items.len();
                    self.thread.items.push(self.convert(item, &position));
                    self.stored.insert(key, index);
                    index
                }
            };
            self.thread.steps[step].items.push(index);
        }
        self.stretch_steps.clear();
    }

    fn convert(&self, item: engine::Item, position: &Position) -> WindowItem {
        let is_read = item.id.is_some_and(|id| self.reads.contains(&id));
        // The report wants the temperature that an item has once it is no longer recent.
        let stays_hot = matches!(item.fate, Fate::Unchanged | Fate::Reloaded | Fate::Pinned);
        let cools = item.temperature == Temperature::Hot && !stays_hot;
        WindowItem {
            source: if is_read {
                ItemSource::Files
            } else {
                ItemSource::of(item.kind)
            },
            label: match self.labels.get(&item, position) {
                Some(call) => call.clone(),
                None => label(&item.source),
            },
            origin: item.origin,
            temperature: if cools {
                Temperature::Warm
            } else {
                item.temperature
            },
            shape: item.shape,
            estimate: item.tokens,
            text: match self.keep {
                Keep::Text => item.text.into_owned(),
                Keep::Sizes => String::new(),
            },
            entry: position.entry.0,
        }
    }
}

fn body(record: &Record, model: &Rc<Model>, keep: Keep) -> StepBody {
    // A branch of a conversation copies its records as they are.
    let key = || serde_json::to_vec(record).ok().map(CallKey::new);
    match &record.event {
        Event::Reply(reply) => StepBody::Response(Box::new(Response {
            key: key(),
            parts: match keep {
                Keep::Text => reply.parts.clone(),
                Keep::Sizes => Vec::new(),
            },
            // A reply copied from another agent's log was never requested here, and counts there.
            is_inherited: reply.usage.is_none() && reply.sent.at == Timestamp(0),
            verdict: Some((reply.sent.predicted_read, reply.miss.clone())),
            ..Response::new(Rc::clone(model), reply.usage)
        })),
        Event::Aside(aside) => StepBody::Response(Box::new(Response {
            key: key(),
            aside: Some(label(&aside.purpose)),
            ..Response::new(Rc::clone(model), aside.usage)
        })),
        Event::Cut(cut) => {
            StepBody::Cut(format!("{}. Why: {}", cut.decision(), cut.decision().why))
        }
        other => StepBody::event(other.clone(), keep),
    }
}
