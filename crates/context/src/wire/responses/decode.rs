//! From a Responses response, streamed or whole, to a reply.

use serde_json::{Map, Value};

use crate::wire::content::{argument_text, parse_input};
use crate::wire::decoder::{Decoded, StreamFormat, left_out, not_a_reply};
use crate::wire::json::{count, list, text, without_nulls};
use crate::{Call, Delta, Part, Refusal, Stop, Usage};

#[derive(Debug, Default)]
pub(in crate::wire) struct Stream {
    /// The finished output items. Deltas are only shown, since each item is sent again whole.
    items: Vec<Value>,
    stop: Option<Stop>,
    /// The response as the last event gives it.
    ending: Value,
}

impl StreamFormat for Stream {
    fn event(&mut self, event: &Value) -> Result<Vec<Delta>, Refusal> {
        let kind = text(&event["type"]);
        let response = &event["response"];
        let more = text(&event["delta"]);
        match kind {
            "response.output_text.delta" => return Ok(vec![Delta::Text(more.to_owned())]),
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                return Ok(vec![Delta::Thinking(more.to_owned())]);
            }
            "response.output_item.added" if event["item"]["type"] == "function_call" => {
                return Ok(vec![Delta::Call(text(&event["item"]["name"]).to_owned())]);
            }
            "response.function_call_arguments.delta" => {
                return Ok(vec![Delta::Input(more.to_owned())]);
            }
            "response.output_item.done" => self.items.push(event["item"].clone()),
            "response.completed" | "response.incomplete" => {
                // Some servers send the items only here.
                if self.items.is_empty() {
                    self.items = list(&response["output"]).to_vec();
                }
                self.stop = Some(stop(response, kind == "response.incomplete"));
                self.ending = response.clone();
            }
            "response.failed" => return Err(Refusal::in_stream(&response["error"])),
            _ if kind == "error" || !event["error"].is_null() => {
                return Err(Refusal::in_stream(event));
            }
            _ => {}
        }
        Ok(Vec::new())
    }

    /// Servers send events of their own for this, or repeat the response's status.
    fn is_ping(&self, event: &Value) -> bool {
        let kind = text(&event["type"]);
        !kind.starts_with("response.") || matches!(kind, "response.queued" | "response.in_progress")
    }

    fn is_last(&self, event: &Value) -> bool {
        matches!(
            text(&event["type"]),
            "response.completed" | "response.incomplete"
        )
    }

    fn finish(self: Box<Self>) -> Option<Decoded> {
        Some(assemble(&self.items, self.stop?, &self.ending))
    }
}

pub(in crate::wire) fn whole(response: &Value) -> Result<Decoded, Refusal> {
    let Some(output) = response["output"].as_array() else {
        return Err(not_a_reply(response, "output"));
    };
    let status = text(&response["status"]);
    if matches!(status, "failed" | "cancelled" | "queued" | "in_progress") {
        return Err(Refusal::transient(format!(
            "the response is not finished: its status is {status}"
        )));
    }
    let items: Vec<Value> = output.iter().map(without_nulls).collect();
    let stop = stop(response, status == "incomplete");
    Ok(assemble(&items, stop, response))
}

fn stop(response: &Value, is_incomplete: bool) -> Stop {
    if response["incomplete_details"]["reason"] == "content_filter" {
        Stop::Refused
    } else if is_incomplete {
        Stop::CutOff
    } else {
        Stop::Done
    }
}

fn assemble(items: &[Value], stop: Stop, response: &Value) -> Decoded {
    let mut parts = parts(items);
    // The provider takes reasoning back only if the item that it led to follows it.
    while matches!(parts.last(), Some(Part::Thinking(_))) {
        parts.pop();
    }
    let declined = items
        .iter()
        .flat_map(|item| list(&item["content"]))
        .any(|content| content["type"] == "refusal");
    Decoded {
        parts,
        stop: if declined { Stop::Refused } else { stop },
        usage: usage(&response["usage"]),
        remarks: remarks(items, response),
    }
}

/// What the reply leaves out of `items`, and what the provider left out of the prompt.
fn remarks(items: &[Value], response: &Value) -> Vec<String> {
    let mut remarks = Vec::new();
    for item in items {
        if !["reasoning", "function_call", "message"].contains(&text(&item["type"])) {
            remarks.push(left_out(&item["type"]));
        }
    }
    for change in list(&response["input_transformations"]) {
        let reason = text(&change["reason"]);
        let remark = format!("the provider withheld earlier reasoning from the model ({reason})");
        // Some models are never shown the reasoning of earlier turns, which is no news.
        if reason != "turn_boundary" && !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }
    remarks
}

pub(in crate::wire) fn parts(items: &[Value]) -> Vec<Part> {
    let has_reasoning = items.iter().any(|item| item["type"] == "reasoning");
    let mut parts = Vec::new();
    for item in items {
        match text(&item["type"]) {
            "reasoning" => parts.push(Part::Thinking(item.clone())),
            "function_call" => {
                let input = parse_input(&argument_text(&item["arguments"]));
                let mut call = Call::new(text(&item["call_id"]), text(&item["name"]), input);
                call.opaque = attributes(item, has_reasoning);
                // Reasoning can be bound to the very bytes of the calls before it.
                if has_reasoning
                    && call.input.is_object()
                    && let Some(written) = item["arguments"].as_str()
                    && !written.is_empty()
                    && *written != *call.input.to_string()
                {
                    call.opaque.insert("arguments".to_owned(), written.into());
                }
                parts.push(Part::Call(call));
            }
            "message" => {
                let mut carrier = attributes(item, has_reasoning);
                if !carrier.is_empty() {
                    carrier.insert("type".to_owned(), "message".into());
                    parts.push(Part::Thinking(carrier.into()));
                }
                parts.push(Part::Text(prose(item)));
            }
            _ => {}
        }
    }
    parts
}

/// The fields of an item that the provider wants back with it.
fn attributes(item: &Value, has_reasoning: bool) -> Map<String, Value> {
    let mut attributes = Map::new();
    // An item's id ties it to the reasoning before it, so it goes back only beside that reasoning.
    if has_reasoning && item["id"].is_string() {
        attributes.insert("id".to_owned(), item["id"].clone());
    }
    if item["phase"].is_string() {
        attributes.insert("phase".to_owned(), item["phase"].clone());
    }
    attributes
}

fn prose(message: &Value) -> String {
    let mut prose = String::new();
    for content in list(&message["content"]) {
        prose.push_str(text(&content["text"]));
        prose.push_str(text(&content["refusal"]));
    }
    prose
}

pub(in crate::wire) fn usage(counts: &Value) -> Option<Usage> {
    let details = &counts["input_tokens_details"];
    Some(Usage::inclusive(
        count(&counts["input_tokens"])?,
        count(&details["cached_tokens"]),
        count(&details["cache_write_tokens"]).unwrap_or_default(),
        count(&counts["output_tokens"]).unwrap_or_default(),
    ))
}
