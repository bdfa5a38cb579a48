//! What there is to read in a record.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use super::Recall;
use crate::{Event, Id, Image, Outcome, Part, Record, Reply};

/// The content of one record.
#[derive(Debug)]
pub(super) struct RecallDocument<'a> {
    pub(super) id: Id,
    /// Whose words these are.
    pub(super) label: String,
    pub(super) text: Cow<'a, str>,
    pub(super) images: Cow<'a, [Image]>,
}

impl<'a> RecallDocument<'a> {
    fn new(id: Id, label: impl Into<String>, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            id,
            label: label.into(),
            text: text.into(),
            images: Cow::Borrowed(&[]),
        }
    }

    fn with_images(mut self, images: &'a [Image]) -> Self {
        self.images = Cow::Borrowed(images);
        self
    }

    pub(super) fn into_owned(self) -> RecallDocument<'static> {
        RecallDocument {
            id: self.id,
            label: self.label,
            text: Cow::Owned(self.text.into_owned()),
            images: Cow::Owned(self.images.into_owned()),
        }
    }
}

/// Follows a log, to tell which tool each result came from.
#[derive(Debug, Default)]
pub(super) struct Labeller {
    /// The tool of each call in the latest reply, by the call's id.
    tools: HashMap<String, String>,
}

impl Labeller {
    pub(super) fn observe(&mut self, record: &Record) {
        if let Event::Reply(reply) = &record.event {
            self.tools.clear();
            for call in reply.calls() {
                self.tools.insert(call.id.clone(), call.name.clone());
            }
        }
    }

    /// Whether `record` is a result of `Recall` itself.
    pub(super) fn is_recalled(&self, record: &Record) -> bool {
        matches!(&record.event, Event::Result(outcome) if self.tool_of(outcome) == Recall::NAME)
    }

    /// `None` for a record that holds nothing that the model could have seen.
    pub(super) fn document<'a>(
        &self,
        record: &'a Record,
        whole_output: impl FnOnce(Id) -> Option<String>,
    ) -> Option<RecallDocument<'a>> {
        let id = record.id;
        let document = match &record.event {
            Event::User(message) => {
                RecallDocument::new(id, "the user", &message.text).with_images(&message.images)
            }
            Event::Note(note) | Event::Pin(note) => {
                RecallDocument::new(id, &note.source, &note.text)
            }
            Event::Cut(cut) => RecallDocument::new(id, "hand-off memo", cut.new_memo()?),
            Event::Reply(reply) => RecallDocument::new(id, "the assistant", reply_text(reply)),
            Event::Result(outcome) => {
                let label = format!("{} result", self.tool_of(outcome));
                let text = whole_output(id).map_or(Cow::from(&outcome.text), Cow::Owned);
                RecallDocument::new(id, label, text).with_images(&outcome.images)
            }
            _ => return None,
        };
        Some(document)
    }

    fn tool_of(&self, outcome: &Outcome) -> &str {
        self.tools.get(&outcome.call).map_or("tool", String::as_str)
    }
}

/// A reply's prose and calls. Strings are written as they are, so that the model can copy them.
fn reply_text(reply: &Reply) -> String {
    let mut text = String::new();
    for part in &reply.parts {
        match part {
            Part::Text(prose) => text += &format!("{prose}\n"),
            Part::Call(call) if call.name != Recall::NAME => {
                text += &format!("{}\n", call.name);
                for (key, value) in call.input.as_object().into_iter().flatten() {
                    match value {
                        Value::String(string) => text += &format!("{key}: {string}\n"),
                        other => text += &format!("{key}: {other}\n"),
                    }
                }
            }
            _ => {}
        }
    }
    text
}
