use serde_json::{Value, json};

use super::{input, messages, object, result_text};
use crate::view::Block;
use crate::{Caching, Image, Outcome, Part, Request, Tool};

impl Request<'_> {
    /// The streaming body for Anthropic's `/v1/messages`, with its cache markers.
    pub fn anthropic(&self) -> Value {
        let mut system: Vec<Value> = self
            .system
            .iter()
            .map(|text| json!({"type": "text", "text": text}))
            .collect();
        if let Some(shared) = system.first_mut() {
            self.mark(shared, 0);
        }
        let mut parts = Vec::new();
        for (position, entry) in self.all_entries().enumerate() {
            parts.extend(entry.blocks().map(|block| self.block(block)));
            if let Some(("user", last)) = parts.last_mut() {
                self.mark(last, position + 1);
            }
        }
        let message = |(role, content): (&str, Vec<Value>)| {
            object([("role", role.into()), ("content", content.into())])
        };
        let mut body =
            json!({"model": self.model.id, "max_tokens": self.max_output, "stream": true});
        if !self.tools.is_empty() {
            body["tools"] = self
                .tools
                .iter()
                .map(definition)
                .chain(self.deferred_tools())
                .collect();
        }
        if !system.is_empty() {
            body["system"] = system.into();
        }
        body["messages"] = messages(parts).into_iter().map(message).collect();
        body
    }

    fn mark(&self, block: &mut Value, position: usize) {
        let marker = self
            .markers()
            .iter()
            .find(|marker| marker.after == position);
        if let Some(marker) = marker.filter(|_| self.model.caching == Caching::Markers) {
            block["cache_control"] = json!({"type": "ephemeral"});
            if marker.long {
                block["cache_control"]["ttl"] = "1h".into();
            }
        }
    }

    /// The tools that results in this request refer to. They stay out of the cached prefix.
    fn deferred_tools(&self) -> Vec<Value> {
        let answers = self
            .entries
            .iter()
            .flat_map(|entry| entry.answers())
            .filter(|_| self.model.defers_tools);
        let mut tools: Vec<&Tool> = Vec::new();
        for tool in answers.flat_map(|answer| &answer.outcome.tools) {
            if !self
                .tools
                .iter()
                .chain(tools.iter().copied())
                .any(|known| known.name == tool.name)
            {
                tools.push(tool);
            }
        }
        let deferred = |tool| {
            let mut definition = definition(tool);
            definition["defer_loading"] = true.into();
            definition
        };
        tools.into_iter().map(deferred).collect()
    }

    fn block(&self, block: Block<'_>) -> (&'static str, Value) {
        match block {
            Block::Text(text) => ("user", json!({"type": "text", "text": text})),
            Block::Image(picture) => ("user", image(picture)),
            Block::Result(outcome) => ("user", self.result(outcome)),
            Block::Part(Part::Text(text)) => ("assistant", json!({"type": "text", "text": text})),
            Block::Part(Part::Thinking(block)) => ("assistant", block.clone()),
            Block::Part(Part::Call(call)) => {
                let (id, name) = (call.id.as_str().into(), call.name.as_str().into());
                (
                    "assistant",
                    object([
                        ("type", "tool_use".into()),
                        ("id", id),
                        ("name", name),
                        ("input", input(call)),
                    ]),
                )
            }
        }
    }

    fn result(&self, outcome: &Outcome) -> Value {
        let content = if self.model.defers_tools && !outcome.tools.is_empty() {
            outcome
                .tools
                .iter()
                .map(|tool| json!({"type": "tool_reference", "tool_name": tool.name}))
                .collect()
        } else if outcome.images.is_empty() {
            result_text(outcome).into()
        } else {
            [json!({"type": "text", "text": result_text(outcome)})]
                .into_iter()
                .chain(outcome.images.iter().map(image))
                .collect()
        };
        let id = outcome.call.as_str().into();
        let mut block = object([
            ("type", "tool_result".into()),
            ("tool_use_id", id),
            ("content", content),
        ]);
        if outcome.is_error {
            block["is_error"] = true.into();
        }
        block
    }
}

fn definition(tool: &Tool) -> Value {
    let (name, description) = (tool.name.as_str().into(), tool.description.as_str().into());
    object([
        ("name", name),
        ("description", description),
        ("input_schema", tool.schema.clone()),
    ])
}

fn image(image: &Image) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.data}})
}
