//! Builds a thread from another agent's messages, typing each item as the engine would.

use std::collections::HashMap;

use serde_json::{Value, json};
use throughline_context::{
    Call, Context, Effect, Event, FileView, Image, Kind, Message, Note, Origin, Outcome, Part,
    Shape, Temperature, Timestamp, Tokens,
};

use super::{list, string, time};
use crate::inspect::log::{Body, Item, Response, Source, Thread, field, label};

/// Pictures are not decoded: each counts as a square of this side, which is about what providers scale one down to.
const IMAGE_PIXELS: u32 = 1092;
const IMAGE_TOKENS: u64 = 1_500;
const FRAMING: Tokens = Tokens(5);
/// What agents put in a user message, though the user did not type it.
const INJECTED: [(&str, Kind, Origin, &str); 9] = [
    (
        "<system-reminder>",
        Kind::Reminder,
        Origin::Engine,
        "reminder",
    ),
    ("<command-", Kind::Reminder, Origin::Engine, "command"),
    (
        "<local-command-",
        Kind::Reminder,
        Origin::Engine,
        "command output",
    ),
    ("<ide_", Kind::Reminder, Origin::Engine, "editor state"),
    (
        "[Request interrupted",
        Kind::Reminder,
        Origin::Engine,
        "interruption",
    ),
    (
        "<turn_aborted>",
        Kind::Reminder,
        Origin::Engine,
        "interruption",
    ),
    (
        "<environment_context>",
        Kind::Facts,
        Origin::Engine,
        "environment",
    ),
    (
        "<user_instructions>",
        Kind::Instructions,
        Origin::Project,
        "AGENTS.md",
    ),
    (
        "# AGENTS.md instructions",
        Kind::Instructions,
        Origin::Project,
        "AGENTS.md",
    ),
];

#[derive(Default)]
pub struct Builder {
    pub thread: Thread,
    /// The time of the line being read, or of the last one that had a time.
    pub now: Timestamp,
    /// Calls that wait for a result, with the step of their response.
    open: HashMap<String, (usize, Call)>,
}

impl Builder {
    /// Takes the time and the directory from a line, where it has them.
    pub fn stamp(&mut self, time_field: &Value, cwd: &Value) {
        self.now = time(time_field).unwrap_or(self.now);
        if self.thread.cwd.is_empty() {
            self.thread.cwd = string(cwd).to_owned();
        }
    }

    /// Sets the system prompt and the tools, if they are not yet known.
    pub fn frame<'a>(&mut self, system: impl IntoIterator<Item = &'a str>, tools: &[Value]) {
        if self.thread.frame.is_empty() {
            let tools = tools
                .iter()
                .map(|tool| (Kind::Tool, string(&tool["name"]), tool.to_string()));
            let system = system
                .into_iter()
                .map(|text| (Kind::System, "system prompt", text.to_owned()));
            for (kind, name, text) in tools.chain(system).filter(|(.., text)| !text.is_empty()) {
                self.thread.frame.push(self.thread.items.len());
                self.thread
                    .items
                    .push(item(kind, Origin::System, name, text, 0));
            }
        }
    }

    /// A message in the user's role.
    pub fn user(&mut self, content: &Value) {
        let mut message = Message::default();
        message.images = images(content);
        let mut typed = Vec::new();
        for text in texts(content) {
            match INJECTED
                .iter()
                .find(|(start, ..)| text.trim_start().starts_with(start))
            {
                Some(&(_, kind, origin, name)) => self.note(kind, origin, name, text),
                None => typed.push(text),
            }
        }
        message.text = typed.join("\n");
        if message != Message::default() {
            let item = item(
                Kind::Words,
                Origin::User,
                "user message",
                message.text.clone(),
                message.images.len(),
            );
            self.add(Event::User(message), item);
        }
    }

    pub fn note(&mut self, kind: Kind, origin: Origin, name: &str, text: &str) {
        if !text.is_empty() {
            self.add(
                Event::Note(Note::new(kind, origin, name, text)),
                item(kind, origin, name, text.to_owned(), 0),
            );
        }
    }

    pub fn summary(&mut self, text: &str) {
        self.note(Kind::Memo, Origin::Assistant, "summary", text);
    }

    /// A compaction that leaves what the steps `kept` had added.
    pub fn compact(&mut self, description: &str, kept: &[usize]) {
        let kept = kept
            .iter()
            .map(|&step| &self.thread.steps[step])
            .filter(|step| !step.restarts);
        let items = kept.flat_map(|step| &step.items).copied().collect();
        let step = self.thread.push(self.now, Body::Cut(label(description)));
        self.thread.steps[step].items = items;
    }

    /// Makes the steps since the last compaction part of it: they restate what was said before, and are not new.
    pub fn fold_into_compaction(&mut self) {
        let steps = &mut self.thread.steps;
        let Some(cut) = steps.iter().rposition(|step| step.restarts) else {
            return;
        };
        let restated: Vec<_> = steps.drain(cut + 1..).flat_map(|step| step.items).collect();
        steps[cut].items.extend(restated);
        self.thread.head = Some(cut);
    }

    /// Starts a response. Logs stamp one when it ends, but cache lifetimes run from the request, which was sent when
    /// the input before it was complete.
    pub fn respond(&mut self, response: Response) -> usize {
        let input = self
            .thread
            .steps
            .last()
            .filter(|step| step.response().is_none());
        self.thread.push(
            input.map_or(self.now, |step| step.at),
            Body::Response(response),
        )
    }

    pub fn response(&mut self, step: usize) -> Option<&mut Response> {
        if let Body::Response(response) = &mut self.thread.steps[step].body {
            Some(response)
        } else {
            None
        }
    }

    /// Adds Anthropic's or pi's content blocks to the response at `step`.
    pub fn blocks(&mut self, step: usize, content: &Value) {
        if let Some(text) = content.as_str() {
            self.part(step, Part::Text(text.to_owned()));
        }
        for block in list(content) {
            let call = |input: &str| {
                Call::new(
                    string(&block["id"]),
                    string(&block["name"]),
                    block[input].clone(),
                )
            };
            match string(&block["type"]) {
                "text" => self.part(step, Part::Text(string(&block["text"]).to_owned())),
                "thinking" | "redacted_thinking" => {
                    self.part(step, thinking(string(&block["thinking"])))
                }
                "tool_use" => self.part(step, Part::Call(call("input"))),
                "toolCall" => self.part(step, Part::Call(call("arguments"))),
                _ => {}
            }
        }
    }

    pub fn part(&mut self, step: usize, part: Part) {
        let (kind, name, text) = match &part {
            Part::Text(text) => (Kind::Prose, "reply".to_owned(), text.clone()),
            Part::Thinking(block) => (
                Kind::Thinking,
                "thinking".to_owned(),
                string(&block["thinking"]).to_owned(),
            ),
            Part::Call(call) => {
                self.open.insert(call.id.clone(), (step, call.clone()));
                (
                    Kind::Call,
                    self.thread.describe(call),
                    call.input.to_string(),
                )
            }
            _ => return,
        };
        self.attach(step, step, item(kind, Origin::Assistant, &name, text, 0));
        if let Some(response) = self.response(step) {
            response.parts.push(part);
        }
    }

    pub fn result(&mut self, id: &str, content: &Value, is_error: bool) {
        let mut outcome = Outcome::new(id, text(content));
        (outcome.is_error, outcome.images) = (is_error, images(content));
        let call = self.open.remove(id);
        outcome.effect = call
            .as_ref()
            .map_or(Effect::None, |(_, call)| effect(call, &outcome));
        let kind = if matches!(outcome.effect, Effect::Read(_)) {
            Kind::File
        } else {
            Kind::Result
        };
        let name = call
            .as_ref()
            .map_or("result".to_owned(), |(_, call)| self.thread.describe(call));
        let item = item(
            kind,
            Origin::Tool,
            &name,
            outcome.text.clone(),
            outcome.images.len(),
        );
        let step = self
            .thread
            .push(self.now, Body::Event(Event::Result(outcome)));
        self.attach(step, call.map_or(step, |(response, _)| response), item);
    }

    fn add(&mut self, event: Event, item: Item) {
        let step = self.thread.push(self.now, Body::Event(event));
        self.attach(step, step, item);
    }

    fn attach(&mut self, step: usize, entry: usize, item: Item) {
        self.thread.steps[step].items.push(self.thread.items.len());
        self.thread.items.push(Item {
            entry: entry as u64,
            ..item
        });
    }
}

pub fn thinking(text: &str) -> Part {
    Part::Thinking(json!({"thinking": text}))
}

/// The text of `content`, which is a string or a list of blocks.
pub fn text(content: &Value) -> String {
    texts(content).collect::<Vec<_>>().join("\n")
}

fn texts(content: &Value) -> impl Iterator<Item = &str> {
    content.as_str().into_iter().chain(
        list(content)
            .iter()
            .filter_map(|block| block["text"].as_str()),
    )
}

fn images(content: &Value) -> Vec<Image> {
    let pictures = list(content)
        .iter()
        .filter(|block| matches!(string(&block["type"]), "image" | "input_image"));
    pictures
        .map(|_| Image::new("image/png", "", IMAGE_PIXELS, IMAGE_PIXELS))
        .collect()
}

fn item(kind: Kind, origin: Origin, name: &str, text: String, images: usize) -> Item {
    let standing = matches!(
        kind,
        Kind::System | Kind::Tool | Kind::Instructions | Kind::Words
    );
    Item {
        source: Source::of(kind),
        label: label(name),
        origin,
        temperature: if standing {
            Temperature::Hot
        } else {
            Temperature::Warm
        },
        shape: if kind == Kind::Memo {
            Shape::Summarised
        } else {
            Shape::Verbatim
        },
        estimate: Context::new().estimate(&text) + Tokens(IMAGE_TOKENS * images as u64) + FRAMING,
        text: text + &"\n[image]".repeat(images),
        entry: 0,
    }
}

/// What the engine would have known of a call, had one of our tools run it.
fn effect(call: &Call, outcome: &Outcome) -> Effect {
    let (input, path) = (
        &call.input,
        field(&call.input, &["file_path", "notebook_path", "path"]),
    );
    match (call.name.to_ascii_lowercase().as_str(), path) {
        ("bash" | "shell" | "shell_command" | "exec_command", _) => {
            let command = field(input, &["command", "cmd"])
                .map_or_else(|| input["command"].to_string(), str::to_owned);
            Effect::Ran {
                command,
                uncaptured: 0,
            }
        }
        _ if outcome.is_error => Effect::None,
        ("read", Some(path)) if outcome.images.is_empty() => {
            let first = input["offset"].as_u64().unwrap_or(1).max(1);
            let last = first.saturating_add(outcome.text.lines().count().saturating_sub(1) as u64);
            Effect::Read(FileView::new(path, &call.id, first..=last, last))
        }
        ("edit" | "multiedit" | "notebookedit" | "write", Some(path)) => Effect::Wrote {
            path: path.to_owned(),
            digest: call.id.clone(),
        },
        ("task" | "agent", _) => Effect::Report,
        ("askuserquestion", _) => Effect::Answer(outcome.text.clone()),
        _ => Effect::None,
    }
}
