//! OpenAI's Responses API.

use serde_json::{Value, json};
use throughline_context::{Call, Part, Request, Stop, Usage};

use super::Failure;
use super::models::Thinking;
use super::stream::{
    Assembled, Assembler, Observer, Progress, argument_text, arguments, count, text,
};

pub fn body(request: &Request, thinking: Thinking, effort: Option<&str>, cache_key: &str) -> Value {
    let mut body = request.openai_responses();
    body["prompt_cache_key"] = cache_key.into();
    if thinking != Thinking::None || effort.is_some() {
        let effort = effort.map_or(
            "medium",
            |effort| if effort == "max" { "xhigh" } else { effort },
        );
        body["reasoning"] = json!({"effort": effort});
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    body
}

#[derive(Default)]
pub struct Responses {
    items: Vec<Value>,
    end: Option<(Stop, Option<Usage>)>,
}

impl Assembler for Responses {
    fn event(&mut self, event: Value, observer: Observer) -> Result<(), Failure> {
        let response = &event["response"];
        match text(&event["type"]) {
            "response.output_text.delta" => {
                observer(Progress::Text(text(&event["delta"]).to_owned()))
            }
            "response.reasoning_summary_text.delta" => {
                observer(Progress::Thinking(text(&event["delta"]).to_owned()))
            }
            "response.output_item.done" => self.items.push(event["item"].clone()),
            kind @ ("response.completed" | "response.incomplete") => {
                if self.items.is_empty() {
                    self.items = response["output"].as_array().cloned().unwrap_or_default();
                }
                let stop = match text(&response["incomplete_details"]["reason"]) {
                    "content_filter" => Stop::Refused,
                    _ if kind == "response.incomplete" => Stop::CutOff,
                    _ => Stop::Done,
                };
                self.end = Some((stop, usage(&response["usage"])));
            }
            "response.failed" => return Err(Failure::in_stream(&response["error"])),
            kind if kind == "error" || !event["error"].is_null() => {
                return Err(Failure::in_stream(&event));
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Option<Assembled> {
        let (mut stop, usage) = self.end?;
        // An item's id ties it to the reasoning before it, so it goes back only beside that reasoning.
        let reasoned = self.items.iter().any(|item| item["type"] == "reasoning");
        let mut parts = Vec::new();
        for item in self.items {
            let kept = ["id", "phase"]
                .into_iter()
                .filter(|&key| item[key].is_string() && (reasoned || key != "id"));
            let mut opaque: serde_json::Map<_, _> = kept
                .map(|key| (key.to_owned(), item[key].clone()))
                .collect();
            match text(&item["type"]) {
                "reasoning" => parts.push(Part::Thinking(item)),
                "function_call" => {
                    let input = arguments(&argument_text(&item["arguments"]));
                    let mut call = Call::new(text(&item["call_id"]), text(&item["name"]), input);
                    call.opaque = opaque;
                    parts.push(Part::Call(call));
                }
                "message" => {
                    let content = || item["content"].as_array().into_iter().flatten();
                    if content().any(|part| part["type"] == "refusal") {
                        stop = Stop::Refused;
                    }
                    if !opaque.is_empty() {
                        opaque.insert("type".to_owned(), "message".into());
                        parts.push(Part::Thinking(opaque.into()));
                    }
                    parts.push(Part::Text(
                        content()
                            .flat_map(|part| [text(&part["text"]), text(&part["refusal"])])
                            .collect(),
                    ));
                }
                _ => {}
            }
        }
        // Reasoning must be followed by the item that it led to.
        while matches!(parts.last(), Some(Part::Thinking(_))) {
            parts.pop();
        }
        Some(Assembled { parts, stop, usage })
    }
}

fn usage(counts: &Value) -> Option<Usage> {
    let details = &counts["input_tokens_details"];
    Some(Usage::inclusive(
        count(&counts["input_tokens"])?,
        count(&details["cached_tokens"]),
        count(&details["cache_write_tokens"]).unwrap_or_default(),
        count(&counts["output_tokens"]).unwrap_or_default(),
    ))
}
