//! From a Messages response, streamed or whole, to a reply.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::wire::content::parse_input;
use crate::wire::decoder::{Decoded, StreamFormat, left_out, not_a_reply};
use crate::wire::json::{append, count, list, text, without_nulls};
use crate::{Call, Delta, Part, Refusal, Stop, Usage};

#[derive(Debug, Default)]
pub(in crate::wire) struct Stream {
    /// The content blocks so far, by index.
    blocks: BTreeMap<u64, Map<String, Value>>,
    counts: Map<String, Value>,
    stop: Option<Stop>,
    stop_details: Value,
}

impl Stream {
    /// Counts are cumulative, and a later event may leave some null.
    fn update_counts(&mut self, usage: &Value) {
        if let Value::Object(reported) = without_nulls(usage) {
            self.counts.extend(reported);
        }
    }

    fn extend_block(&mut self, index: u64, delta: &Value) -> Vec<Delta> {
        let block = self.blocks.entry(index).or_default();
        for field in ["text", "thinking", "signature", "partial_json"] {
            if let Some(more) = delta[field].as_str() {
                append(block, field, more);
            }
        }
        let mut shown = Vec::new();
        if let Some(more) = delta["text"].as_str() {
            shown.push(Delta::Text(more.to_owned()));
        }
        if let Some(more) = delta["thinking"].as_str() {
            shown.push(Delta::Thinking(more.to_owned()));
        }
        if let Some(more) = delta["partial_json"].as_str() {
            shown.push(Delta::Input(more.to_owned()));
        }
        shown
    }
}

impl StreamFormat for Stream {
    fn event(&mut self, event: &Value) -> Result<Vec<Delta>, Refusal> {
        let index = event["index"].as_u64().unwrap_or_default();
        match text(&event["type"]) {
            "message_start" => self.update_counts(&event["message"]["usage"]),
            "content_block_start" => {
                let block = event["content_block"].as_object().cloned();
                self.blocks.insert(index, block.unwrap_or_default());
                if let Some(tool) = event["content_block"]["name"].as_str() {
                    return Ok(vec![Delta::Call(tool.to_owned())]);
                }
            }
            "content_block_delta" => return Ok(self.extend_block(index, &event["delta"])),
            "message_delta" => {
                self.update_counts(&event["usage"]);
                if let Some(reason) = event["delta"]["stop_reason"].as_str() {
                    self.stop = Some(stop(reason));
                    self.stop_details = event["delta"]["stop_details"].clone();
                }
            }
            _ if !event["error"].is_null() => return Err(Refusal::in_stream(event)),
            _ => {}
        }
        Ok(Vec::new())
    }

    fn is_ping(&self, event: &Value) -> bool {
        let kind = text(&event["type"]);
        !kind.starts_with("message_") && !kind.starts_with("content_block_")
    }

    fn is_last(&self, event: &Value) -> bool {
        event["type"] == "message_stop"
    }

    fn finish(self: Box<Self>) -> Option<Decoded> {
        let blocks: Vec<Value> = self.blocks.into_values().map(Value::Object).collect();
        Some(Decoded {
            remarks: remarks(&blocks, &self.stop_details),
            parts: blocks.into_iter().filter_map(part).collect(),
            stop: self.stop?,
            usage: usage(&Value::Object(self.counts)),
        })
    }
}

pub(in crate::wire) fn whole(response: &Value) -> Result<Decoded, Refusal> {
    if !response["content"].is_array() {
        return Err(not_a_reply(response, "content"));
    }
    Ok(Decoded {
        parts: parts(&response["content"]),
        stop: stop(text(&response["stop_reason"])),
        usage: usage(&response["usage"]),
        remarks: remarks(list(&response["content"]), &response["stop_details"]),
    })
}

/// What the reply leaves out of `blocks`, and why the model declined, if it did.
fn remarks(blocks: &[Value], stop_details: &Value) -> Vec<String> {
    let mut remarks = Vec::new();
    for block in blocks {
        let kind = &block["type"];
        if !["text", "thinking", "redacted_thinking", "tool_use"].contains(&text(kind)) {
            remarks.push(left_out(kind));
        }
    }
    let mut reasons = vec![
        text(&stop_details["category"]),
        text(&stop_details["explanation"]),
    ];
    reasons.retain(|reason| !reason.is_empty());
    if !reasons.is_empty() {
        remarks.push(format!(
            "the provider's reason for stopping: {}",
            reasons.join(": ")
        ));
    }
    remarks
}

/// `content` is a list of blocks, or a string that stands for one block of text.
pub(in crate::wire) fn parts(content: &Value) -> Vec<Part> {
    match content.as_str() {
        Some(prose) => vec![Part::Text(prose.to_owned())],
        None => list(content)
            .iter()
            .map(without_nulls)
            .filter_map(part)
            .collect(),
    }
}

fn part(block: Value) -> Option<Part> {
    match text(&block["type"]) {
        "text" => Some(Part::Text(text(&block["text"]).to_owned())),
        "thinking" | "redacted_thinking" => Some(Part::Thinking(block)),
        "tool_use" => {
            let streamed = text(&block["partial_json"]);
            let input = if streamed.is_empty() && block["input"].is_object() {
                parse_input(&block["input"].to_string())
            } else {
                parse_input(streamed)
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

pub(in crate::wire) fn usage(counts: &Value) -> Option<Usage> {
    let fresh = count(&counts["input_tokens"])?;
    let read = count(&counts["cache_read_input_tokens"]);
    let output = count(&counts["output_tokens"]).unwrap_or_default();
    // What was written for an hour is counted in the total written too.
    let written = count(&counts["cache_creation_input_tokens"]).unwrap_or_default();
    let long = count(&counts["cache_creation"]["ephemeral_1h_input_tokens"]).unwrap_or_default();
    let mut usage = Usage::new(fresh, read, written - long, output);
    usage.written_long = long;
    Some(usage)
}
