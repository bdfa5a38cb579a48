use serde_json::{Value, json};

use super::{data_url, input, result_text};
use crate::view::Block;
use crate::{Image, Part, Request};

impl Request<'_> {
    /// The streaming body for OpenAI's `/v1/responses`. Nothing is stored with the provider.
    pub fn openai_responses(&self) -> Value {
        let tools = self.tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.schema, "strict": false})
        });
        let mut body = json!({
            "model": self.model.id,
            "max_output_tokens": self.max_output,
            "stream": true,
            "store": false,
            "instructions": self.system.join("\n\n"),
        });
        body["tools"] = tools.collect();
        let mut items = Vec::new();
        for entry in self.all_entries() {
            // What the provider said of a message, such as its phase, rides in a `message` thinking part before it.
            let mut attributes = None;
            for block in entry.blocks() {
                match block {
                    Block::Part(Part::Thinking(item)) if item["type"] == "message" => {
                        attributes = item.as_object()
                    }
                    _ => items.push(item(block, attributes.take())),
                }
            }
        }
        body["input"] = items.into();
        body
    }
}

fn item(block: Block<'_>, attributes: Option<&serde_json::Map<String, Value>>) -> Value {
    let (mut item, extra) = match block {
        Block::Text(text) => (
            json!({"role": "user", "content": [{"type": "input_text", "text": text}]}),
            None,
        ),
        Block::Image(picture) => (json!({"role": "user", "content": [image(picture)]}), None),
        Block::Part(Part::Thinking(item)) => (item.clone(), None),
        Block::Part(Part::Text(text)) => {
            let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
            (
                json!({"type": "message", "role": "assistant", "content": content}),
                attributes,
            )
        }
        Block::Part(Part::Call(call)) => {
            let arguments = input(call).to_string();
            (
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}),
                Some(&call.opaque),
            )
        }
        Block::Result(outcome) => {
            let mut item = json!({"type": "function_call_output", "call_id": outcome.call});
            item["output"] = match outcome.images.is_empty() {
                true => result_text(outcome).into(),
                false => {
                    let text = json!({"type": "input_text", "text": result_text(outcome)});
                    [text]
                        .into_iter()
                        .chain(outcome.images.iter().map(image))
                        .collect()
                }
            };
            (item, None)
        }
    };
    for (key, value) in extra.into_iter().flatten() {
        item[key] = value.clone();
    }
    item
}

fn image(image: &Image) -> Value {
    json!({"type": "input_image", "image_url": data_url(image)})
}
