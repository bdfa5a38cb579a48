//! Anthropic's Messages API.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use throughline_context::{Call, Part, Request, Stop, Usage};

use super::Failure;
use super::models::Thinking;
use super::stream::{Assembled, Assembler, Observer, Progress, append, arguments, count, text};

pub fn body(request: &Request, thinking: Thinking, effort: Option<&str>, window: u64) -> Value {
    let mut body = request.anthropic();
    match thinking {
        Thinking::Adaptive => body["thinking"] = json!({"type": "adaptive"}),
        Thinking::Budget => {
            let wanted = match effort {
                Some("low") => 2_000,
                None | Some("medium") => 8_000,
                Some(_) => 16_000,
            };
            // It is part of the cache key, so it depends on the window and not on the room left in this request.
            let budget = wanted.min(window / 16);
            if budget >= 1024 && budget < request.max_output().0 {
                body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
            }
        }
        Thinking::None => {}
    }
    if let Some(effort) = effort.filter(|_| thinking != Thinking::Budget) {
        body["output_config"] = json!({"effort": effort});
    }
    body
}

#[derive(Default)]
pub struct Messages {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Map<String, Value>,
    stop: Option<Stop>,
}

impl Messages {
    /// Counts are cumulative, and a later event may leave some null.
    fn update_usage(&mut self, usage: &Value) {
        let reported = usage
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null());
        self.usage
            .extend(reported.map(|(key, value)| (key.clone(), value.clone())));
    }
}

impl Assembler for Messages {
    fn event(&mut self, event: Value, observer: Observer) -> Result<(), Failure> {
        let (index, delta) = (event["index"].as_u64().unwrap_or_default(), &event["delta"]);
        match text(&event["type"]) {
            "message_start" => self.update_usage(&event["message"]["usage"]),
            "content_block_start" => {
                self.blocks.insert(
                    index,
                    event["content_block"]
                        .as_object()
                        .cloned()
                        .unwrap_or_default(),
                );
            }
            "content_block_delta" => {
                let block = self.blocks.entry(index).or_default();
                for key in ["text", "thinking", "signature", "partial_json"] {
                    let Some(more) = delta[key].as_str() else {
                        continue;
                    };
                    append(block, key, more);
                    match key {
                        "text" => observer(Progress::Text(more.to_owned())),
                        "thinking" => observer(Progress::Thinking(more.to_owned())),
                        _ => {}
                    }
                }
            }
            "message_delta" => {
                self.update_usage(&event["usage"]);
                self.stop = delta["stop_reason"].as_str().map(stop).or(self.stop);
            }
            _ if !event["error"].is_null() => return Err(Failure::in_stream(&event)),
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Option<Assembled> {
        let parts = self
            .blocks
            .into_values()
            .map(Value::Object)
            .filter_map(part)
            .collect();
        Some(Assembled {
            parts,
            stop: self.stop?,
            usage: usage(&Value::Object(self.usage)),
        })
    }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::CutOff,
        "pause_turn" | "server_timeout" | "compaction" | "schema_enforcement_failed" => {
            Stop::Paused
        }
        "refusal" => Stop::Refused,
        _ => Stop::Done,
    }
}

fn part(block: Value) -> Option<Part> {
    match text(&block["type"]) {
        "text" => Some(Part::Text(text(&block["text"]).to_owned())),
        "thinking" | "redacted_thinking" => Some(Part::Thinking(block)),
        "tool_use" => {
            let input = match text(&block["partial_json"]) {
                "" if block["input"].is_object() => arguments(&block["input"].to_string()),
                raw => arguments(raw),
            };
            Some(Part::Call(Call::new(
                text(&block["id"]),
                text(&block["name"]),
                input,
            )))
        }
        _ => None,
    }
}

pub fn usage(counts: &Value) -> Option<Usage> {
    let optional = |value: &Value| count(value).unwrap_or_default();
    let long = optional(&counts["cache_creation"]["ephemeral_1h_input_tokens"]);
    let written = optional(&counts["cache_creation_input_tokens"]) - long;
    let read = count(&counts["cache_read_input_tokens"]);
    let mut usage = Usage::new(
        count(&counts["input_tokens"])?,
        read,
        written,
        optional(&counts["output_tokens"]),
    );
    usage.written_long = long;
    Some(usage)
}
