//! pi's sessions: one whole message a line. From version 2 each line names its parent.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use throughline_context::{Call, Kind, Origin, Part, Tokens, Usage, Wire};

use super::build::{Builder, text};
use super::{Importer, Records, count, list, string, time};
use crate::inspect::log::{CallKey, Response, Thread};

pub(super) fn read(importer: &mut Importer, path: &Path) -> Result<Thread> {
    let mut session = PiSession {
        builder: Builder::new(importer.keep),
        model: None,
        thinking_level: String::new(),
        places: Vec::new(),
        indices: HashMap::new(),
    };
    let mut records = Records::open(path)?;
    while let Some(line) = records.read()? {
        session.add_line(importer, &line);
    }
    importer.skipped += records.skipped;
    Ok(session.builder.thread)
}

struct PiSession {
    builder: Builder,
    /// The model of the latest response.
    model: Option<String>,
    thinking_level: String,
    /// One for each line so far.
    places: Vec<LineSteps>,
    /// The index in `places` of each line that has an id.
    indices: HashMap<String, usize>,
}

struct LineSteps {
    /// The number of steps before the line.
    first_step: usize,
    /// The thread's head once the line was read.
    head: Option<usize>,
}

impl PiSession {
    fn add_line(&mut self, importer: &mut Importer, line: &Value) {
        self.builder.stamp(&line["timestamp"], &line["cwd"]);
        if line.get("parentId").is_some_and(Value::is_null) {
            self.builder.thread.head = None;
        } else if let Some(parent) = self.place_of(&line["parentId"]) {
            self.builder.thread.head = parent.head;
        }
        let first_step = self.builder.thread.steps.len();
        match string(&line["type"]) {
            "session" | "thinking_level_change" => {
                self.thinking_level = line["thinkingLevel"].to_string();
            }
            "message" if line["message"].is_object() => self.add_message(importer, line),
            "message" => importer.skipped += 1,
            "custom_message" => {
                let said = text(&line["content"]);
                self.builder
                    .note(Kind::Reminder, Origin::Hook, "extension", &said);
            }
            "branch_summary" => {
                let summary = string(&line["summary"]);
                self.builder
                    .note(Kind::Reminder, Origin::Assistant, "other branch", summary);
            }
            "compaction" => self.compact(importer, line),
            _ => {}
        }
        if let Some(id) = line["id"].as_str() {
            self.indices.insert(id.to_owned(), self.places.len());
        }
        let head = self.builder.thread.head;
        self.places.push(LineSteps { first_step, head });
    }

    fn place_of(&self, id: &Value) -> Option<&LineSteps> {
        self.places.get(*self.indices.get(id.as_str()?)?)
    }

    fn add_message(&mut self, importer: &mut Importer, line: &Value) {
        let message = &line["message"];
        let content = &message["content"];
        match string(&message["role"]) {
            "system" => {
                let mut texts = vec![string(content)];
                if let Some(sections) = message["sections"].as_object() {
                    texts.extend(sections.values().map(string));
                }
                self.builder.frame(texts, list(&message["toolsAdded"]));
            }
            "user" => self.builder.user(content),
            "toolResult" => {
                let is_error = message["isError"] == true;
                self.builder
                    .result(string(&message["toolCallId"]), content, is_error);
            }
            "bashExecution" if message["excludeFromContext"] != true => {
                let command = string(&message["command"]);
                self.builder.note(
                    Kind::Result,
                    Origin::Tool,
                    command,
                    string(&message["output"]),
                );
            }
            "assistant" => self.add_response(importer, line),
            _ => {}
        }
    }

    fn add_response(&mut self, importer: &mut Importer, line: &Value) {
        let message = &line["message"];
        self.model = message["model"].as_str().map(str::to_owned);
        let step = self.builder.respond(Response {
            key: key_of(line, &message["usage"]),
            settings: self.thinking_level.clone(),
            ..Response::new(
                importer.model(self.model.as_deref()),
                usage(&message["usage"]),
            )
        });
        for part in parts(&message["content"]) {
            self.builder.part(step, part);
        }
        // The message's own time is that of the request.
        self.builder.thread.steps[step].at =
            time(&message["timestamp"]).unwrap_or(self.builder.now);
    }

    fn compact(&mut self, importer: &mut Importer, line: &Value) {
        let thread = &self.builder.thread;
        let first_kept = self
            .first_kept_line(line)
            .map_or(thread.steps.len(), |place| place.first_step);
        let newest_first = std::iter::successors(thread.head, |&step| thread.steps[step].parent);
        let mut kept: Vec<_> = newest_first
            .take_while(|&step| step >= first_kept)
            .collect();
        kept.reverse();
        if let Some(usage) = usage(&line["usage"]) {
            self.builder.respond(Response {
                key: key_of(line, &line["usage"]),
                aside: Some("summary".to_owned()),
                ..Response::new(importer.model(self.model.as_deref()), Some(usage))
            });
        }
        let cut = self.builder.compact("compaction", &kept);
        self.builder.leading_summary(cut, string(&line["summary"]));
    }

    /// Version 1 has no ids, and names the line by its index.
    fn first_kept_line(&self, compaction: &Value) -> Option<&LineSteps> {
        if let Some(place) = self.place_of(&compaction["firstKeptEntryId"]) {
            return Some(place);
        }
        let index = compaction["firstKeptEntryIndex"].as_u64()?;
        self.places.get(usize::try_from(index).ok()?)
    }
}

/// A fork copies lines with their times. Ids would not do, since the first version has none.
fn key_of(line: &Value, counts: &Value) -> Option<CallKey> {
    let written = time(&line["timestamp"])?;
    let sent = time(&line["message"]["timestamp"]);
    let identity = format!("{written:?} {sent:?} {:?}", usage(counts));
    Some(CallKey::new(identity))
}

/// pi stores every provider's reply as Anthropic's blocks, except that calls have a form of its
/// own.
fn parts(content: &Value) -> Vec<Part> {
    let Some(blocks) = content.as_array() else {
        return Wire::Anthropic.parts(content);
    };
    let mut parts = Vec::new();
    for block in blocks {
        if block["type"] == "toolCall" {
            let input = block["arguments"].clone();
            parts.push(Part::Call(Call::new(
                string(&block["id"]),
                string(&block["name"]),
                input,
            )));
        } else {
            parts.extend(Wire::Anthropic.parts(&json!([block])));
        }
    }
    parts
}

/// A request that was aborted or failed is logged with zeros, which say nothing.
fn usage(counts: &Value) -> Option<Usage> {
    let tokens = |field: &str| count(&counts[field]).unwrap_or_default();
    // What was written for an hour is counted in the total written too.
    let written = tokens("cacheWrite");
    let long = tokens("cacheWrite1h").min(written);
    let read = count(&counts["cacheRead"]);
    let mut usage = Usage::new(tokens("input"), read, written - long, tokens("output"));
    usage.written_long = long;
    (usage.prompt() > Tokens(0)).then_some(usage)
}
