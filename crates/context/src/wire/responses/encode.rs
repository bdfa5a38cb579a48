//! From a request to a Responses body.

use serde_json::{Map, Value, json};

use crate::view::{Block, Entry};
use crate::wire::call_ids;
use crate::wire::concessions::Concession;
use crate::wire::content::{data_url, input_object, result_text};
use crate::{BodyOptions, Call, Image, Outcome, Part, Request, ThinkingMode, Tool};

const BREAKPOINT: &str = "prompt_cache_breakpoint";

pub(in crate::wire) fn body(request: &Request<'_>, options: &BodyOptions) -> Value {
    let mut body = json!({
        "model": request.model.id,
        "max_output_tokens": options.output_cap(request),
        "stream": options.stream,
        "store": false,
    });
    body["tools"] = request.tools.iter().map(definition).collect();
    body["input"] = Input { request, options }.items().into();
    if let Some(key) = &options.cache_key {
        options.set_unless_refused(&mut body, "prompt_cache_key", key.as_str().into());
    }
    if options.thinking != ThinkingMode::None || options.effort.is_some() {
        let mut reasoning = json!({"effort": options.effort.as_deref().unwrap_or("medium")});
        // Without a summary there is nothing to show of the reasoning.
        options.set_unless_refused(&mut reasoning, "summary", "auto".into());
        options.set_unless_refused(&mut body, "reasoning", reasoning);
        // Nothing is stored with the provider, so its reasoning has to travel with the history.
        options.set_unless_refused(&mut body, "include", json!(["reasoning.encrypted_content"]));
    }
    body
}

fn definition(tool: &Tool) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        "strict": false,
    })
}

/// Writes the `input` of one body.
struct Input<'a> {
    request: &'a Request<'a>,
    options: &'a BodyOptions,
}

impl Input<'_> {
    fn items(&self) -> Vec<Value> {
        let mut items = Vec::new();
        if !self.request.system.is_empty() {
            items.push(self.system_message());
        }
        for (index, entry) in self.request.all_entries().enumerate() {
            let mut attributes = None;
            for block in entry.blocks() {
                if let Block::Part(Part::Thinking(carrier)) = block
                    && carrier["type"] == "message"
                {
                    attributes = carrier.as_object();
                } else {
                    items.push(self.item(block, entry, attributes.take()));
                }
            }
            if self.has_breakpoint_after(index + 1)
                && let Some(part) = items.last_mut().and_then(last_input_part)
            {
                part[BREAKPOINT] = json!({"mode": "explicit"});
            }
        }
        items
    }

    /// It is not sent as `instructions`, which newer models read last and never cache.
    fn system_message(&self) -> Value {
        let mut parts: Vec<Value> = self
            .request
            .system
            .iter()
            .map(|text| input_text(text))
            .collect();
        // Only the first block is the same for every conversation.
        if self.has_breakpoint_after(0) {
            parts[0][BREAKPOINT] = json!({"mode": "explicit"});
        }
        let role = if self.options.has_conceded(Concession::SystemRole) {
            "system"
        } else {
            "developer"
        };
        json!({"role": role, "content": parts})
    }

    fn uses_breakpoints(&self) -> bool {
        self.request.model.breakpoints && !self.options.is_refused(BREAKPOINT)
    }

    /// The provider sets a breakpoint of its own at the end, which leaves three for the rest.
    fn has_breakpoint_after(&self, entries: usize) -> bool {
        let markers = self.request.markers();
        self.uses_breakpoints()
            && markers.iter().any(|marker| marker.after == entries)
            && entries < self.request.all_entries().count()
    }

    /// `attributes` are what the provider said of this block, if it is one of the model's messages.
    fn item(
        &self,
        block: Block<'_>,
        entry: &Entry,
        attributes: Option<&Map<String, Value>>,
    ) -> Value {
        match block {
            Block::Text(text) => json!({"role": "user", "content": [input_text(text)]}),
            Block::Image(image) => json!({"role": "user", "content": [input_image(image)]}),
            Block::Result(outcome) => self.call_output(outcome, entry),
            Block::Part(Part::Thinking(reasoning)) => reasoning.clone(),
            Block::Part(Part::Text(text)) => self.message(text, attributes),
            Block::Part(Part::Call(call)) => self.function_call(call, entry),
        }
    }

    fn message(&self, text: &str, attributes: Option<&Map<String, Value>>) -> Value {
        let mut item = json!({"type": "message", "role": "assistant"});
        item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
        for (key, value) in attributes.into_iter().flatten() {
            item[key] = value.clone();
        }
        self.add_status(&mut item);
        item
    }

    fn function_call(&self, call: &Call, entry: &Entry) -> Value {
        let id = call_ids::as_sent(entry, &call.id, self.options);
        let mut item = json!({"type": "function_call", "call_id": id, "name": call.name});
        let input = input_object(call);
        item["arguments"] = input.to_string().into();
        call_ids::add_opaque_fields(&mut item, call);
        // The arguments as the model spelled them are out of date once a cut has shortened the input.
        if let Some(written) = call.opaque.get("arguments").and_then(Value::as_str)
            && serde_json::from_str::<Value>(written).ok().as_ref() != Some(&input)
        {
            item["arguments"] = input.to_string().into();
        }
        self.add_status(&mut item);
        item
    }

    /// An item that goes back under its own id is an output item, and those have a status.
    fn add_status(&self, item: &mut Value) {
        if item.get("id").is_some() {
            self.options
                .set_unless_refused(item, "status", "completed".into());
        }
    }

    fn call_output(&self, outcome: &Outcome, entry: &Entry) -> Value {
        let id = call_ids::as_sent(entry, &outcome.call, self.options);
        let mut item = json!({"type": "function_call_output", "call_id": id});
        // Only a part can hold a breakpoint, and an output must keep its shape as breakpoints move.
        if outcome.images.is_empty() && !self.uses_breakpoints() {
            item["output"] = result_text(outcome).into();
        } else {
            let mut content = vec![input_text(result_text(outcome))];
            content.extend(outcome.images.iter().map(input_image));
            item["output"] = content.into();
        }
        item
    }
}

/// The last part of a user's message or a call's output. The model's own items take no breakpoint.
fn last_input_part(item: &mut Value) -> Option<&mut Value> {
    let field = if item["role"] == "user" {
        "content"
    } else {
        "output"
    };
    item.get_mut(field)?.as_array_mut()?.last_mut()
}

fn input_text(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn input_image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"})
}
