//! Codex's rollouts: what the model saw, one item a line, with usage in separate events.

use std::rc::Rc;

use serde_json::{Value, json};
use throughline_context::{Call, Kind, Model, Origin, Part, Tokens, Usage, Wire};

use super::build::{Builder, text, thinking};
use super::{Importer, count, string};
use crate::inspect::log::{Response, Thread};

pub(super) fn read(importer: &mut Importer, bytes: &[u8]) -> Thread {
    let lines = importer.lines(bytes);
    let first_turn = lines.iter().find(|line| line["type"] == "turn_context");
    let mut rollout = Rollout {
        builder: Builder::default(),
        model: importer.model(first_turn.and_then(|line| line["payload"]["model"].as_str())),
        effort: String::new(),
        open_response: None,
        running_total: Value::Null,
        reports_usage: lines
            .iter()
            .any(|line| line["payload"]["info"]["last_token_usage"].is_object()),
    };
    for line in &lines {
        rollout.add_line(importer, line);
    }
    rollout.builder.thread
}

struct Rollout {
    builder: Builder,
    model: Rc<Model>,
    effort: String,
    /// The step that the model's next item belongs to. Versions differ on whether a response's
    /// usage comes before or after its items.
    open_response: Option<usize>,
    /// An event that repeats this total is not a new call.
    running_total: Value,
    /// In a log that does not, only a result tells that a response is over.
    reports_usage: bool,
}

impl Rollout {
    fn add_line(&mut self, importer: &mut Importer, line: &Value) {
        let payload = &line["payload"];
        self.builder.stamp(&line["timestamp"], &payload["cwd"]);
        match (string(&line["type"]), string(&payload["type"])) {
            ("session_meta", _) => {
                self.builder
                    .frame(payload["base_instructions"]["text"].as_str(), &[]);
            }
            ("turn_context", _) => {
                self.model = importer.model(payload["model"].as_str());
                self.effort = payload["effort"].to_string();
            }
            ("response_item", _) => self.add_item(payload),
            ("compacted", _) => self.compact(payload),
            ("event_msg", "token_count") => self.add_usage(&payload["info"]),
            ("event_msg", "thread_rolled_back") => {
                self.roll_back(payload["num_turns"].as_u64().unwrap_or(0));
            }
            // The oldest rollouts have no envelope.
            _ if payload.is_null() => self.add_item(line),
            _ => {}
        }
    }

    fn add_item(&mut self, item: &Value) {
        match string(&item["type"]) {
            "message" if item["role"] != "assistant" => {
                self.open_response = None;
                self.add_message(item, "");
            }
            "function_call_output" | "custom_tool_call_output" => {
                self.open_response = if self.reports_usage {
                    self.awaiting_usage()
                } else {
                    None
                };
                self.builder
                    .result(string(&item["call_id"]), &item["output"], false);
            }
            _ => {
                let Some(part) = part_of_response(item) else {
                    return;
                };
                let step = match self.open_response {
                    Some(step) => step,
                    None => self.start_response(None),
                };
                self.builder.part(step, part);
            }
        }
    }

    /// Adds a message that is not the model's. After a compaction, one of them is its `summary`.
    fn add_message(&mut self, item: &Value, summary: &str) {
        let said = text(&item["content"]);
        if said == summary {
            self.builder.summary(&said);
        } else if item["role"] == "user" {
            self.builder.user(&item["content"]);
        } else {
            self.builder.note(
                Kind::Instructions,
                Origin::System,
                "developer message",
                &said,
            );
        }
    }

    fn start_response(&mut self, usage: Option<Usage>) -> usize {
        let step = self.builder.respond(Response {
            settings: self.effort.clone(),
            ..Response::new(Rc::clone(&self.model), usage)
        });
        self.open_response = Some(step);
        step
    }

    /// The open response, if its usage has not come yet.
    fn awaiting_usage(&self) -> Option<usize> {
        let step = self.open_response?;
        let response = self.builder.thread.steps[step].response()?;
        response.usage.is_none().then_some(step)
    }

    fn add_usage(&mut self, info: &Value) {
        let last = &info["last_token_usage"];
        let total = &info["total_token_usage"];
        let prompt = count(&last["input_tokens"]).unwrap_or_default();
        if prompt == Tokens(0) || (total.is_object() && *total == self.running_total) {
            return;
        }
        self.running_total = total.clone();
        let usage = Usage::inclusive(
            prompt,
            count(&last["cached_input_tokens"]),
            count(&last["cache_write_input_tokens"]).unwrap_or_default(),
            count(&last["output_tokens"]).unwrap_or_default(),
        );
        if let Some(step) = self.awaiting_usage()
            && let Some(response) = self.builder.response(step)
        {
            response.usage = Some(usage);
            self.open_response = None;
        } else {
            self.start_response(Some(usage));
        }
    }

    fn compact(&mut self, payload: &Value) {
        let summary = string(&payload["message"]);
        // The request for the summary is logged like any other.
        if let Some(step) = self.builder.thread.head
            && let Some(response) = self.builder.response(step)
            && let Some(Part::Text(text)) = response.parts.last()
            && summary.ends_with(text.as_str())
        {
            response.aside = Some("summary".to_owned());
        }
        self.open_response = None;
        self.builder.compact("compaction", &[]);
        match payload["replacement_history"].as_array() {
            Some(history) => {
                for item in history.iter().filter(|item| item["type"] == "message") {
                    self.add_message(item, summary);
                }
            }
            None => self.builder.summary(summary),
        }
        self.builder.fold_into_compaction();
    }

    /// Goes back to before the user's last `turns` messages.
    fn roll_back(&mut self, turns: u64) {
        let thread = &mut self.builder.thread;
        let earliest = thread
            .lineage(thread.head)
            .filter(|&step| thread.steps[step].is_user())
            .take(usize::try_from(turns).unwrap_or(usize::MAX))
            .last();
        if let Some(earliest) = earliest {
            thread.head = thread.steps[earliest].parent;
            self.open_response = None;
        }
    }
}

/// An item that the model wrote. Most are the Responses API's own; Codex's tools add two kinds.
fn part_of_response(item: &Value) -> Option<Part> {
    let call = |name, input| Part::Call(Call::new(string(&item["call_id"]), name, input));
    match string(&item["type"]) {
        // Only the summary can be read.
        "reasoning" => Some(thinking(&text(&item["summary"]))),
        "custom_tool_call" => Some(call(string(&item["name"]), json!({"input": item["input"]}))),
        "local_shell_call" => Some(call("shell", item["action"].clone())),
        // A message's attributes come first, as a part of their own, and mean nothing here.
        _ => Wire::Responses.parts(&json!([item])).pop(),
    }
}
