//! Codex's rollouts: what the model saw, one item a line, with usage in separate events.

use std::rc::Rc;

use serde_json::{Value, json};
use throughline_context::{Call, Kind, Model, Origin, Part, Tokens, Usage};

use super::build::{Builder, text, thinking};
use super::{Importer, count, list, string};
use crate::base::json;
use crate::inspect::log::{Response, Thread};

struct Rollout {
    builder: Builder,
    model: Rc<Model>,
    effort: String,
    /// The response that the model's next item belongs to. Versions differ on whether its usage comes before or after.
    open: Option<usize>,
    /// The last running total. An event that repeats it is not a new call.
    total: Value,
    /// Whether the log reports usage at all. If not, only a result tells that a response is over.
    counts: bool,
}

impl Importer<'_> {
    pub(super) fn codex(&mut self, bytes: &[u8]) -> Thread {
        let lines = self.lines(bytes);
        let first_model = lines
            .iter()
            .find(|line| line["type"] == "turn_context")
            .map(|line| &line["payload"]["model"]);
        let mut rollout = Rollout {
            builder: Builder::default(),
            model: self.model(first_model.and_then(Value::as_str)),
            effort: String::new(),
            open: None,
            total: Value::Null,
            counts: lines
                .iter()
                .any(|line| line["payload"]["info"]["last_token_usage"].is_object()),
        };
        for line in &lines {
            let (builder, payload) = (&mut rollout.builder, &line["payload"]);
            builder.stamp(&line["timestamp"], &payload["cwd"]);
            match (string(&line["type"]), string(&payload["type"])) {
                ("session_meta", _) => {
                    builder.frame(payload["base_instructions"]["text"].as_str(), &[])
                }
                ("turn_context", _) => {
                    (rollout.model, rollout.effort) = (
                        self.model(payload["model"].as_str()),
                        payload["effort"].to_string(),
                    );
                }
                ("response_item", _) => rollout.item(payload),
                ("compacted", _) => rollout.compact(payload),
                ("event_msg", "token_count") => rollout.count(&payload["info"]),
                ("event_msg", "thread_rolled_back") => {
                    rollout.roll_back(payload["num_turns"].as_u64().unwrap_or(0))
                }
                // The oldest rollouts have no envelope.
                _ if payload.is_null() => rollout.item(line),
                _ => {}
            }
        }
        rollout.builder.thread
    }
}

impl Rollout {
    fn item(&mut self, item: &Value) {
        let call = |input| {
            Part::Call(Call::new(
                string(&item["call_id"]),
                string(&item["name"]),
                input,
            ))
        };
        let part = match (string(&item["type"]), string(&item["role"])) {
            ("message", "assistant") => Part::Text(text(&item["content"])),
            ("message", _) => {
                self.open = None;
                return self.message(item, "");
            }
            ("reasoning", _) => thinking(&text(&item["summary"])),
            ("function_call", _) => {
                call(json::parse(string(&item["arguments"])).unwrap_or_default())
            }
            ("custom_tool_call", _) => call(json!({"input": item["input"]})),
            ("local_shell_call", _) => Part::Call(Call::new(
                string(&item["call_id"]),
                "shell",
                item["action"].clone(),
            )),
            ("function_call_output" | "custom_tool_call_output", _) => {
                self.open = self.awaiting_usage().filter(|_| self.counts);
                return self
                    .builder
                    .result(string(&item["call_id"]), &item["output"], false);
            }
            _ => return,
        };
        let step = self.open.unwrap_or_else(|| self.start(None));
        self.builder.part(step, part);
    }

    fn message(&mut self, item: &Value, summary: &str) {
        let said = text(&item["content"]);
        match string(&item["role"]) {
            _ if said == summary => self.builder.summary(&said),
            "user" => self.builder.user(&item["content"]),
            _ => self.builder.note(
                Kind::Instructions,
                Origin::System,
                "developer message",
                &said,
            ),
        }
    }

    fn start(&mut self, usage: Option<Usage>) -> usize {
        let response = Response {
            settings: self.effort.clone(),
            ..Response::new(Rc::clone(&self.model), usage)
        };
        *self.open.insert(self.builder.respond(response))
    }

    fn awaiting_usage(&self) -> Option<usize> {
        self.open.filter(|&step| {
            self.builder.thread.steps[step]
                .response()
                .is_some_and(|r| r.usage.is_none())
        })
    }

    fn count(&mut self, info: &Value) {
        let (last, total) = (&info["last_token_usage"], &info["total_token_usage"]);
        let [prompt, written, output] =
            ["input_tokens", "cache_write_input_tokens", "output_tokens"]
                .map(|key| count(&last[key]).unwrap_or_default());
        if prompt == Tokens(0) || (total.is_object() && *total == self.total) {
            return;
        }
        self.total = total.clone();
        let usage = Some(Usage::inclusive(
            prompt,
            count(&last["cached_input_tokens"]),
            written,
            output,
        ));
        match self
            .awaiting_usage()
            .and_then(|step| self.builder.response(step))
        {
            Some(response) => (response.usage, self.open) = (usage, None),
            None => drop(self.start(usage)),
        }
    }

    fn compact(&mut self, payload: &Value) {
        let summary = string(&payload["message"]);
        // The request for the summary is logged like any other.
        if let Some(response) = self
            .builder
            .thread
            .head
            .and_then(|step| self.builder.response(step))
            && matches!(response.parts.last(), Some(Part::Text(text)) if summary.ends_with(text.as_str()))
        {
            response.aside = Some("summary".to_owned());
        }
        self.open = None;
        self.builder.compact("compaction", &[]);
        if !payload["replacement_history"].is_array() {
            self.builder.summary(summary);
        }
        for item in list(&payload["replacement_history"])
            .iter()
            .filter(|item| item["type"] == "message")
        {
            self.message(item, summary);
        }
        self.builder.fold_into_compaction();
    }

    fn roll_back(&mut self, turns: u64) {
        let thread = &mut self.builder.thread;
        let messages = thread
            .lineage(thread.head)
            .filter(|&step| thread.steps[step].is_user());
        if let Some(earliest) = messages
            .take(usize::try_from(turns).unwrap_or(usize::MAX))
            .last()
        {
            (thread.head, self.open) = (thread.steps[earliest].parent, None);
        }
    }
}
