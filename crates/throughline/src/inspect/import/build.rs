//! Builds a thread from another agent's messages, typing each item as the engine would.

use std::collections::HashMap;

use serde_json::{Value, json};
use throughline_context::{
    Call, Context, Effect, Event, FileView, Image, Kind, Message, Note, Origin, Outcome, Part,
    Shape, Temperature, Timestamp, Tokens,
};

use super::injected::{Injected, split_off_typed};
use super::{list, string, time};
use crate::inspect::labels::label;
use crate::inspect::log::{ItemSource, Keep, Response, StepBody, Thread, WindowItem, field};

/// Pictures are not decoded: each counts as a square of this side, which is about what providers
/// scale one down to, and as the tokens that such a square costs.
const IMAGE_PIXELS: u32 = 1092;
const IMAGE_TOKENS: u64 = 1_500;
/// What a provider adds around each item, such as its role.
const FRAMING: Tokens = Tokens(5);

/// A call that waits for its result.
struct OpenCall {
    call: Call,
    /// The step of the response that made it.
    response: usize,
}

pub struct Builder {
    keep: Keep,
    pub thread: Thread,
    /// The time of the line being read, or of the last one that had a time.
    pub now: Timestamp,
    /// By their ids.
    open_calls: HashMap<String, OpenCall>,
    /// By a file's path, the id of the call that last wrote it.
    versions: HashMap<String, String>,
}

impl Builder {
    pub fn new(keep: Keep) -> Self {
        Self {
            keep,
            thread: Thread::default(),
            now: Timestamp::default(),
            open_calls: HashMap::new(),
            versions: HashMap::new(),
        }
    }

    /// Takes the time and the directory from a line, where it has them.
    pub fn stamp(&mut self, time_field: &Value, cwd: &Value) {
        self.now = time(time_field).unwrap_or(self.now);
        if self.thread.started == Timestamp::default() {
            self.thread.started = self.now;
        }
        if self.thread.cwd.is_empty() {
            self.thread.cwd = string(cwd).to_owned();
        }
    }

    /// Sets the system prompt and the tools, if they are not yet known.
    pub fn frame<'a>(&mut self, system: impl IntoIterator<Item = &'a str>, tools: &[Value]) {
        if !self.thread.frame.is_empty() {
            return;
        }
        for tool in tools {
            self.add_to_frame(Kind::Tool, string(&tool["name"]), tool.to_string());
        }
        for text in system.into_iter().filter(|text| !text.is_empty()) {
            self.add_to_frame(Kind::System, "system prompt", text.to_owned());
        }
    }

    fn add_to_frame(&mut self, kind: Kind, name: &str, text: String) {
        let index = self.store(item(kind, Origin::System, name, text, 0));
        self.thread.frame.push(index);
    }

    /// A message in the user's role.
    pub fn user(&mut self, content: &Value) {
        let mut message = Message::default();
        message.images = images(content);
        let mut typed = Vec::new();
        for text in texts(content).flat_map(split_off_typed) {
            match Injected::recognise(text) {
                Some(Injected { kind, origin, name }) => {
                    self.thread.title.offer_command(text);
                    self.note(kind, origin, name, text);
                }
                None => typed.push(text),
            }
        }
        message.text = typed.join("\n");
        if message != Message::default() {
            self.thread.title.offer(&message.text);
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

    /// A summary that is sent before what the compaction at the step `cut` kept.
    pub fn leading_summary(&mut self, cut: usize, text: &str) {
        let step = self.thread.steps.len();
        self.summary(text);
        if let Some(added) = self.thread.steps.get_mut(step) {
            let summary = std::mem::take(&mut added.items);
            self.thread.steps[cut].items.splice(..0, summary);
        }
    }

    /// A compaction that leaves what the steps `kept` had added. Returns its step.
    pub fn compact(&mut self, description: &str, kept: &[usize]) -> usize {
        let mut items = Vec::new();
        for &step in kept {
            let step = &self.thread.steps[step];
            // What an earlier compaction left is replaced by this one.
            if !step.restarts {
                items.extend(&step.items);
            }
        }
        let step = self
            .thread
            .push(self.now, StepBody::Cut(label(description)));
        self.thread.steps[step].items = items;
        step
    }

    /// Makes the steps since the last compaction part of it: they restate what was said before, and
    /// are not new.
    pub fn fold_into_compaction(&mut self) {
        let steps = &mut self.thread.steps;
        let Some(cut) = steps.iter().rposition(|step| step.restarts) else {
            return;
        };
        let restated: Vec<_> = steps.drain(cut + 1..).flat_map(|step| step.items).collect();
        steps[cut].items.extend(restated);
        self.thread.head = Some(cut);
    }

    /// Starts a response. Logs stamp one when it ends, but cache lifetimes run from the request,
    /// which was sent when the input before it was complete.
    pub fn respond(&mut self, response: Response) -> usize {
        let sent_at = match self.thread.steps.last() {
            Some(input) if input.response().is_none() => input.at,
            _ => self.now,
        };
        self.thread.title.answered();
        self.thread
            .push(sent_at, StepBody::Response(Box::new(response)))
    }

    pub fn response(&mut self, step: usize) -> Option<&mut Response> {
        if let StepBody::Response(response) = &mut self.thread.steps[step].body {
            Some(response)
        } else {
            None
        }
    }

    /// Adds a part to the response at `step`.
    pub fn part(&mut self, step: usize, mut part: Part) {
        let said = |kind, name: &str, text| item(kind, Origin::Assistant, name, text, 0);
        let item = match &mut part {
            Part::Text(text) => said(Kind::Prose, "reply", text.clone()),
            Part::Thinking(block) => {
                let text = string(&block["thinking"]).to_owned();
                // A signature is long, and a replay would count it as text.
                part = thinking(&text);
                said(Kind::Thinking, "thinking", text)
            }
            Part::Call(call) => {
                let open = OpenCall {
                    call: call.clone(),
                    response: step,
                };
                self.open_calls.insert(call.id.clone(), open);
                said(
                    Kind::Call,
                    &self.thread.describe(call),
                    call.input.to_string(),
                )
            }
            _ => return,
        };
        self.attach(step, step, item);
        if self.keep == Keep::Text
            && let Some(response) = self.response(step)
        {
            response.parts.push(part);
        }
    }

    pub fn result(&mut self, id: &str, content: &Value, is_error: bool) {
        let mut outcome = Outcome::new(id, text(content));
        outcome.is_error = is_error;
        outcome.images = images(content);
        let mut name = "result".to_owned();
        let open = self.open_calls.remove(id);
        if let Some(OpenCall { call, .. }) = &open {
            outcome.effect = effect(call, &outcome, &self.versions);
            if let Effect::Wrote { path, digest } = &outcome.effect {
                self.versions.insert(path.clone(), digest.clone());
            }
            name = self.thread.describe(call);
        }
        let shows_file = matches!(outcome.effect, Effect::Read(_));
        let kind = if shows_file { Kind::File } else { Kind::Result };
        let item = item(
            kind,
            Origin::Tool,
            &name,
            outcome.text.clone(),
            outcome.images.len(),
        );
        let step = self
            .thread
            .push(self.now, StepBody::event(Event::Result(outcome), self.keep));
        let entry = open.map_or(step, |open| open.response);
        self.attach(step, entry, item);
    }

    fn add(&mut self, event: Event, item: WindowItem) {
        let step = self
            .thread
            .push(self.now, StepBody::event(event, self.keep));
        self.attach(step, step, item);
    }

    /// Has `step` add `item` to the window, as part of the entry that the step `entry` began.
    fn attach(&mut self, step: usize, entry: usize, item: WindowItem) {
        let index = self.store(WindowItem {
            entry: entry as u64,
            ..item
        });
        self.thread.steps[step].items.push(index);
    }

    fn store(&mut self, mut item: WindowItem) -> usize {
        if self.keep == Keep::Sizes {
            item.text = String::new();
        }
        self.thread.items.push(item);
        self.thread.items.len() - 1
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
        .map(|block| Image::new("image/png", image_data(block), IMAGE_PIXELS, IMAGE_PIXELS))
        .collect()
}

/// A picture's base64, wherever the three agents keep it.
fn image_data(block: &Value) -> &str {
    let in_url = string(&block["image_url"]).split_once(";base64,");
    let data = block["source"]["data"].as_str().or(block["data"].as_str());
    data.or(in_url.map(|(_, data)| data)).unwrap_or_default()
}

/// The engine's estimate, before any provider has corrected it.
fn estimate(text: &str) -> Tokens {
    thread_local! {
        static UNCALIBRATED: Context = Context::new();
    }
    UNCALIBRATED.with(|context| context.estimate(text))
}

fn item(kind: Kind, origin: Origin, name: &str, text: String, images: usize) -> WindowItem {
    let standing = matches!(
        kind,
        Kind::System | Kind::Tool | Kind::Instructions | Kind::Words
    );
    WindowItem {
        source: ItemSource::of(kind),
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
        estimate: estimate(&text) + Tokens(IMAGE_TOKENS * images as u64) + FRAMING,
        text: text + &"\n[image]".repeat(images),
        entry: 0,
    }
}

/// What the engine would have known of a call, had one of our tools run it.
/// The log has no digest of a file, so the id of the call that last wrote it stands for one.
fn effect(call: &Call, outcome: &Outcome, versions: &HashMap<String, String>) -> Effect {
    let input = &call.input;
    let path = field(input, &["file_path", "notebook_path", "path"]);
    match (call.name.to_ascii_lowercase().as_str(), path) {
        ("bash" | "shell" | "shell_command" | "exec_command", _) => {
            // Some versions of Codex give the command as a list of words.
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
            let digest = versions.get(path).map_or("unwritten", String::as_str);
            Effect::Read(FileView::new(path, digest, first..=last, last))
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
