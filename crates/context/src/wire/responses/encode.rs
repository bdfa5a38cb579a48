//! From a request to a Responses body.

use serde_json::{Map, Value, json};

use crate::view::Block;
use crate::wire::content::{data_url, input_object, result_text};
use crate::{BodyOptions, Call, Image, Outcome, Part, Request, ThinkingMode, Tool};

pub(in crate::wire) fn body(request: &Request<'_>, options: &BodyOptions) -> Value {
    let mut body = json!({
        "model": request.model.id,
        "max_output_tokens": options.output_cap(request),
        "stream": options.stream,
        "store": false,
        "instructions": request.system.join("\n\n"),
    });
    body["tools"] = request.tools.iter().map(definition).collect();
    body["input"] = items(request).into();
    if let Some(key) = &options.cache_key {
        options.set_unless_refused(&mut body, "prompt_cache_key", key.as_str().into());
    }
    if options.thinking != ThinkingMode::None || options.effort.is_some() {
        let effort = match options.effort.as_deref() {
            None => "medium",
            // This API's levels end one lower.
            Some("max") => "xhigh",
            Some(level) => level,
        };
        options.set_unless_refused(&mut body, "reasoning", json!({"effort": effort}));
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

fn items(request: &Request<'_>) -> Vec<Value> {
    let mut items = Vec::new();
    for entry in request.all_entries() {
        let mut attributes = None;
        for block in entry.blocks() {
            if let Block::Part(Part::Thinking(carrier)) = block
                && carrier["type"] == "message"
            {
                attributes = carrier.as_object();
            } else {
                items.push(item(block, attributes.take()));
            }
        }
    }
    items
}

/// `attributes` are what the provider said of this block, if it is one of the model's messages.
fn item(block: Block<'_>, attributes: Option<&Map<String, Value>>) -> Value {
    match block {
        Block::Text(text) => json!({"role": "user", "content": [input_text(text)]}),
        Block::Image(image) => json!({"role": "user", "content": [input_image(image)]}),
        Block::Result(outcome) => call_output(outcome),
        Block::Part(Part::Thinking(reasoning)) => reasoning.clone(),
        Block::Part(Part::Text(text)) => message(text, attributes),
        Block::Part(Part::Call(call)) => function_call(call),
    }
}

fn message(text: &str, attributes: Option<&Map<String, Value>>) -> Value {
    let mut item = json!({"type": "message", "role": "assistant"});
    item["content"] = json!([{"type": "output_text", "text": text, "annotations": []}]);
    for (key, value) in attributes.into_iter().flatten() {
        item[key] = value.clone();
    }
    item
}

fn function_call(call: &Call) -> Value {
    let mut item = json!({"type": "function_call", "call_id": call.id, "name": call.name});
    item["arguments"] = input_object(call).to_string().into();
    for (key, value) in &call.opaque {
        item[key] = value.clone();
    }
    item
}

fn call_output(outcome: &Outcome) -> Value {
    let mut item = json!({"type": "function_call_output", "call_id": outcome.call});
    if outcome.images.is_empty() {
        item["output"] = result_text(outcome).into();
    } else {
        let mut content = vec![input_text(result_text(outcome))];
        content.extend(outcome.images.iter().map(input_image));
        item["output"] = content.into();
    }
    item
}

fn input_text(text: &str) -> Value {
    json!({"type": "input_text", "text": text})
}

fn input_image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": data_url(image)})
}
