//! A conversation with its settings and its file. `throughline.History` wraps it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use serde_json::json;
use throughline_context::{
    Conversation, Event, Kind, Note, Outcome, Recall, Record, Reply, Stop, TextFile,
};

use crate::errors::{from_json, storage, to_json, usage};
use crate::input::{MessageInput, ResultInput, SetupInput, contradicts};
use crate::now;
use crate::settings::Settings;
use crate::sources::Files;
use crate::store::Store;

/// While the user's `read_file` runs, so can other threads. The log is never borrowed mutably at
/// such a time, so that they can read it.
#[pyclass(module = "throughline._engine")]
pub struct Log {
    pub conversation: Conversation,
    pub settings: Settings,
    store: Option<Store>,
    is_closed: bool,
    /// What the user should hear of the way that it was opened.
    #[pyo3(get)]
    warnings: Vec<String>,
}

impl Log {
    pub fn record(&mut self, event: impl Into<Event>) -> PyResult<()> {
        self.check_open()?;
        self.conversation.record(now(), event).map_err(usage)?;
        let Some(store) = &mut self.store else {
            return Ok(());
        };
        store
            .save(&self.conversation)
            .map_err(|error| storage(format!("cannot write {}: {error}", store.path().display())))
    }

    pub fn check_open(&self) -> PyResult<()> {
        if self.is_closed {
            return Err(usage("the conversation is closed"));
        }
        Ok(())
    }

    fn events(&self) -> impl DoubleEndedIterator<Item = &Event> {
        let records = self.conversation.records();
        records.iter().map(|record| &record.event)
    }

    fn replies(&self) -> impl DoubleEndedIterator<Item = &Reply> {
        self.events().filter_map(|event| match event {
            Event::Reply(reply) => Some(reply),
            _ => None,
        })
    }
}

#[pymethods]
impl Log {
    #[new]
    fn new(
        settings: &str,
        setup: &str,
        path: Option<PathBuf>,
        exported: Vec<String>,
    ) -> PyResult<Self> {
        let settings = Settings::parse(settings)?;
        let setup = from_json::<SetupInput>("the set-up", setup)?.into_setup()?;
        let mut log = Self {
            conversation: Conversation::new(),
            settings,
            store: None,
            is_closed: false,
            warnings: Vec::new(),
        };
        if let Some(path) = path {
            let (store, damage) = Store::open(&path, &mut log.conversation)
                .map_err(|error| storage(format!("cannot open {}: {error}", path.display())))?;
            log.store = Some(store);
            if let Some(damage) = damage {
                log.warnings.push(format!("{}: {damage}", path.display()));
            }
        }
        for entry in exported {
            let (record, whole_output): (Record, _) = from_json("an exported record", &entry)?;
            if record.id < log.conversation.context().next_id() {
                return Err(usage(format!("record {} is out of order", record.id)));
            }
            log.conversation.restore(record, whole_output);
        }

        if *log.conversation.context().model() != log.settings.model {
            log.record(log.settings.model.clone())?;
        }
        let stored = log.events().find_map(|event| match event {
            Event::Setup(stored) => Some(stored),
            _ => None,
        });
        match stored {
            None => log.record(setup)?,
            Some(stored) if contradicts(&setup, stored) => log.warnings.push(
                "the conversation keeps the system prompt, tools and instructions that it was \
                 started with, which differ from those given"
                    .to_owned(),
            ),
            Some(_) => {}
        }
        Ok(log)
    }

    fn close(&mut self) {
        self.store = None;
        self.is_closed = true;
    }

    fn add_user(&mut self, message: &str) -> PyResult<()> {
        let message = from_json::<MessageInput>("the message", message)?.into_message()?;
        self.interrupt_calls()?;
        self.record(message)
    }

    /// Adds a reply that was not asked for through a driver.
    fn add_assistant(&mut self, parts: &str) -> PyResult<()> {
        let parts = from_json("the reply", parts)?;
        self.interrupt_calls()?;
        let sent = self.conversation.context().request(now()).sent();
        self.record(Reply::new(sent, parts, Stop::Done, None))
    }

    fn add_result(log: Bound<'_, Self>, result: &str, read_file: Bound<'_, PyAny>) -> PyResult<()> {
        let mut files = Files::new(read_file);
        let result: ResultInput = from_json("the result", result)?;
        let outcome = result.into_outcome(log.try_borrow()?.conversation.context(), &mut files)?;
        files.check()?;
        log.try_borrow_mut()?.record(outcome)
    }

    /// Tells the model that the calls with no result may or may not have run.
    fn interrupt_calls(&mut self) -> PyResult<()> {
        for call in self.conversation.context().pending_calls() {
            self.record(Outcome::interrupted(call.id))?;
        }
        Ok(())
    }

    /// Answers the calls that are not the user's to run, and says whether there were any.
    fn answer_own_calls(&mut self) -> PyResult<bool> {
        let mut has_answered = false;
        for call in self.conversation.context().pending_calls() {
            let outcome = if !call.input.is_object() {
                Outcome::error(call.id, "Not run: the input is not a JSON object.")
            } else if call.name == Recall::NAME {
                self.conversation.recall(&call)
            } else {
                continue;
            };
            self.record(outcome)?;
            has_answered = true;
        }
        Ok(has_answered)
    }

    /// Providers refuse a request that ends with the model's own words. After a reply that is
    /// unfinished, the model is asked to go on.
    fn give_model_its_turn(&mut self) -> PyResult<()> {
        let last = self
            .events()
            .rfind(|event| matches!(event, Event::User(_) | Event::Reply(_) | Event::Result(_)));
        match last {
            Some(Event::User(_) | Event::Result(_)) => Ok(()),
            Some(Event::Reply(reply)) if matches!(reply.stop, Stop::CutOff | Stop::Paused) => {
                let reminder = "Your last reply stopped early. Go on from where it stopped.";
                self.record(Event::Note(Note::reminder("unfinished reply", reminder)))
            }
            _ => Err(usage("there is nothing to reply to: add a message first")),
        }
    }

    fn notice_changed_files(log: Bound<'_, Self>, read_file: Bound<'_, PyAny>) -> PyResult<()> {
        let mut files = Files::new(read_file);
        let events = {
            let log = log.try_borrow()?;
            TextFile::stale_events(log.conversation.context(), |path| files.text(path))
        };
        files.check()?;
        for event in events {
            log.try_borrow_mut()?.record(event)?;
        }
        Ok(())
    }

    fn pin(&mut self, name: &str, text: &str) -> PyResult<()> {
        let context = self.conversation.context();
        if text.trim().is_empty() {
            return Err(usage("the pin is empty"));
        }
        if context.pin(name).is_some_and(|pin| pin.text == text) {
            return Ok(());
        }
        let size = context.estimate(text);
        let room = context.pin_allowance();
        if size > room {
            return Err(usage(format!(
                "the pin would take {size} tokens, and this window has room for {room}"
            )));
        }
        self.record(Event::Pin(Note::pin(name, text)))?;
        self.record(Event::Note(Note::pin(name, text)))
    }

    fn unpin(&mut self, name: &str) -> PyResult<()> {
        if self.conversation.context().pin(name).is_none() {
            return Err(usage(format!("there is no pin named `{name}`")));
        }
        self.record(Event::Pin(Note::pin(name, "")))?;
        let withdrawal = format!("The user has withdrawn \"{name}\". It no longer applies.");
        self.record(Event::Note(Note::reminder("withdrawn pin", withdrawal)))
    }

    /// The engine's own pins as the last cut restated them, and the user's as they stand.
    fn pins(&self) -> BTreeMap<String, String> {
        let context = self.conversation.context();
        let mut pins = BTreeMap::new();
        for note in context.notes(Kind::Pin) {
            pins.insert(note.source.clone(), note.text.clone());
        }
        for event in self.events() {
            match event {
                Event::Pin(note) if note.text.is_empty() => pins.remove(&note.source),
                Event::Pin(note) => pins.insert(note.source.clone(), note.text.clone()),
                _ => None,
            };
        }
        pins
    }

    fn pending_calls(&self) -> PyResult<String> {
        to_json(self.conversation.context().pending_calls())
    }

    fn last_reply(&self) -> PyResult<String> {
        let reply = self.replies().next_back();
        to_json(reply.map(|reply| {
            let calls: Vec<_> = reply.calls().collect();
            json!({"text": reply.text(), "calls": calls, "stop": reply.stop, "usage": reply.usage})
        }))
    }

    fn status(&self) -> PyResult<String> {
        let context = self.conversation.context();
        let totals = context.totals();
        let has_prices = context.model().prices.is_some();
        to_json(json!({
            "tokens": context.tokens(),
            "window": context.window(),
            "usage": totals.usage,
            "cost": has_prices.then_some(totals.cost),
            "hit_rate": totals.hit_rate(),
        }))
    }

    fn cuts(&self) -> PyResult<String> {
        let mut cuts = Vec::new();
        for event in self.events() {
            if let Event::Cut(cut) = event {
                cuts.push(json!({"decision": cut.decision(), "memo": cut.new_memo()}));
            }
        }
        to_json(cuts)
    }

    fn misses(&self) -> PyResult<String> {
        let mut misses = Vec::new();
        for miss in self.replies().filter_map(|reply| reply.miss.as_ref()) {
            let why = miss.cause.to_string();
            misses.push(json!({"miss": miss, "why": why, "planned": miss.cause.is_planned()}));
        }
        to_json(misses)
    }

    /// Each record from the one at index `start`, with its whole output.
    fn export(&self, start: usize) -> PyResult<Vec<String>> {
        let mut entries = Vec::new();
        for record in self.conversation.records().iter().skip(start) {
            let whole_output = self.conversation.whole_output(record.id);
            entries.push(to_json((record, whole_output))?);
        }
        Ok(entries)
    }
}
