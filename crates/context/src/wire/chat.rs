use serde_json::{Value, json};

use super::{data_url, input, object, result_text};
use crate::view::{Block, Round};
use crate::{Part, Request, log};

impl Request<'_> {
    /// The streaming body for `/v1/chat/completions` on OpenAI or any compatible server.
    pub fn openai_chat(&self) -> Value {
        let mut messages = Vec::new();
        if !self.system.is_empty() {
            messages.push(json!({"role": "system", "content": self.system.join("\n\n")}));
        }
        for entry in self.all_entries() {
            if let Some(round) = entry.as_round() {
                messages.push(assistant(round));
            }
            for block in entry.blocks() {
                match block {
                    Block::Text(text) => say(&mut messages, json!({"type": "text", "text": text})),
                    Block::Result(outcome) => messages
                        .push(json!({"role": "tool", "tool_call_id": outcome.call, "content": result_text(outcome)})),
                    Block::Image(_) | Block::Part(_) => {}
                }
            }
            // A tool message holds only text, so images follow as the user's.
            for image in entry.images() {
                say(
                    &mut messages,
                    json!({"type": "image_url", "image_url": {"url": data_url(image)}}),
                );
            }
        }
        let mut body = json!({
            "model": self.model.id,
            "max_tokens": self.max_output,
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        if !self.tools.is_empty() {
            let tools = self.tools.iter().map(|tool| {
                json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema}})
            });
            body["tools"] = tools.collect();
        }
        body["messages"] = messages.into();
        body
    }
}

fn assistant(round: &Round) -> Value {
    let mut message = json!({"role": "assistant", "content": log::prose(&round.parts)});
    let mut calls = Vec::new();
    for part in &round.parts {
        match part {
            Part::Thinking(fields) => {
                for (key, value) in fields.as_object().into_iter().flatten() {
                    message[key] = value.clone();
                }
            }
            Part::Call(call) => {
                let function = json!({"name": call.name, "arguments": input(call).to_string()});
                let mut wire = json!({"id": call.id, "type": "function", "function": function});
                for (key, value) in &call.opaque {
                    wire[key] = value.clone();
                }
                calls.push(wire);
            }
            Part::Text(_) => {}
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

/// Adds a part to the user's turn. Many models' chat templates refuse two user messages in a row.
fn say(messages: &mut Vec<Value>, part: Value) {
    let open = messages.last_mut().filter(|last| last["role"] == "user");
    match open.and_then(|message| message["content"].as_array_mut()) {
        Some(parts) => parts.push(part),
        None => messages.push(object([
            ("role", "user".into()),
            ("content", vec![part].into()),
        ])),
    }
}
