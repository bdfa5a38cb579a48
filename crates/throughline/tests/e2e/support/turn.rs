//! What the scripted model does next, and how each wire format says it.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::Seen;

#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub text: String,
    pub thinking: String,
    pub calls: Vec<(String, Value)>,
    /// Anthropic's word for it, if not the usual one.
    pub stop: Option<&'static str>,
    /// A whole HTTP response to send instead.
    pub raw: Option<String>,
}

pub fn say(text: &str) -> Turn {
    Turn {
        text: text.to_owned(),
        ..Turn::default()
    }
}

pub fn call(tool: &str, input: Value) -> Turn {
    Turn {
        calls: vec![(tool.to_owned(), input)],
        ..Turn::default()
    }
}

/// The calls of all `turns` in one reply.
pub fn calls(turns: impl IntoIterator<Item = Turn>) -> Turn {
    Turn {
        calls: turns.into_iter().flat_map(|turn| turn.calls).collect(),
        ..Turn::default()
    }
}

pub fn bash(command: &str) -> Turn {
    call("Bash", json!({"command": command}))
}

pub fn read(path: &str) -> Turn {
    call("Read", json!({"file_path": path}))
}

pub fn write(path: &str, content: &str) -> Turn {
    call("Write", json!({"file_path": path, "content": content}))
}

pub fn edit(path: &str, old: &str, new: &str) -> Turn {
    call(
        "Edit",
        json!({"file_path": path, "old_string": old, "new_string": new}),
    )
}

impl Turn {
    /// `headers` are whole lines, each ending in CRLF.
    pub fn http(status: u16, headers: &str, body: &str) -> Self {
        let raw = format!(
            "HTTP/1.1 {status} X\r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        Self {
            raw: Some(raw),
            ..Self::default()
        }
    }

    /// A refusal that may be retried at once.
    pub fn error(status: u16, message: &str) -> Self {
        Self::http(
            status,
            "retry-after-ms: 1\r\n",
            &json!({"error": {"message": message}}).to_string(),
        )
    }

    pub fn stream(events: &[Value]) -> Self {
        let body: String = events
            .iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect();
        Self::http(200, "", &body)
    }

    /// The response to the request that has this `number`. `cached` is `None` for a provider that
    /// does not report it.
    pub fn response(&self, request: &Seen, number: usize, cached: Option<usize>) -> String {
        if let Some(raw) = &self.raw {
            return raw.clone();
        }
        let bill = Bill {
            prompt: request.tokens(),
            cached,
            output: 10 + (self.text.len() + self.thinking.len()) / 3,
        };
        let events = match request.path.as_str() {
            "/v1/messages" => {
                let signature = signature(request, request.blocks.len());
                self.messages_events(number, &bill, &signature)
            }
            "/v1/responses" => self.responses_events(number, &bill),
            _ => self.chat_events(number, &bill),
        };
        Self::stream(&events).raw.unwrap()
    }

    fn messages_events(&self, number: usize, bill: &Bill, signature: &str) -> Vec<Value> {
        // Each block as it starts, and the one delta that fills it.
        let mut blocks = Vec::new();
        if !self.thinking.is_empty() {
            blocks.push((
                json!({"type": "thinking", "thinking": ""}),
                json!({"thinking": self.thinking, "signature": signature}),
            ));
        }
        blocks.push((
            json!({"type": "text", "text": ""}),
            json!({"text": self.text}),
        ));
        for (index, (name, input)) in self.calls.iter().enumerate() {
            let id = call_id(number, index);
            blocks.push((
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                json!({"partial_json": input.to_string()}),
            ));
        }

        let usage = json!({
            "input_tokens": if bill.cached.is_some() { 0 } else { bill.prompt },
            "cache_read_input_tokens": bill.cached,
            "cache_creation_input_tokens": bill.cached.map(|cached| bill.prompt - cached),
        });
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        for (index, (start, delta)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        let usual_stop = if self.calls.is_empty() {
            "end_turn"
        } else {
            "tool_use"
        };
        events.push(json!({
            "type": "message_delta",
            "delta": {"stop_reason": self.stop.unwrap_or(usual_stop)},
            "usage": {"output_tokens": bill.output, "input_tokens": null},
        }));
        events
    }

    fn responses_events(&self, number: usize, bill: &Bill) -> Vec<Value> {
        let mut items = Vec::new();
        if !self.thinking.is_empty() {
            items.push(json!({
                "type": "reasoning",
                "id": format!("rs_{number}"),
                "summary": [{"type": "summary_text", "text": self.thinking}],
                "encrypted_content": format!("sealed{number}"),
            }));
        }
        items.push(json!({
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": self.text}],
        }));
        for (index, (name, input)) in self.calls.iter().enumerate() {
            let id = call_id(number, index);
            items.push(json!({
                "type": "function_call",
                "id": format!("fc_{id}"),
                "call_id": id,
                "name": name,
                "arguments": input.to_string(),
            }));
        }

        let mut events = vec![json!({"type": "response.output_text.delta", "delta": self.text})];
        for item in items {
            events.push(json!({"type": "response.output_item.done", "item": item}));
        }
        let (end, reason) = match self.stop {
            None => ("response.completed", ""),
            Some("refusal") => ("response.incomplete", "content_filter"),
            Some(_) => ("response.incomplete", "max_output_tokens"),
        };
        let usage = json!({
            "input_tokens": bill.prompt,
            "input_tokens_details": {"cached_tokens": bill.cached},
            "output_tokens": bill.output,
        });
        events.push(json!({
            "type": end,
            "response": {"usage": usage, "incomplete_details": {"reason": reason}},
        }));
        events
    }

    fn chat_events(&self, number: usize, bill: &Bill) -> Vec<Value> {
        let mut calls = Vec::new();
        for (index, (name, input)) in self.calls.iter().enumerate() {
            calls.push(json!({
                "index": index,
                "id": call_id(number, index),
                "function": {"name": name, "arguments": input.to_string()},
            }));
        }
        let delta = json!({
            "content": self.text,
            "reasoning_content": self.thinking,
            "tool_calls": calls,
        });
        let reason = match self.stop {
            None => "stop",
            Some("refusal") => "content_filter",
            Some(_) => "length",
        };
        let usage = json!({
            "prompt_tokens": bill.prompt,
            "prompt_tokens_details": {"cached_tokens": bill.cached},
            "completion_tokens": bill.output,
        });
        vec![
            json!({"choices": [{"delta": delta, "finish_reason": reason}]}),
            json!({"choices": [], "usage": usage}),
        ]
    }
}

/// The tokens that a response reports.
struct Bill {
    prompt: usize,
    cached: Option<usize>,
    output: usize,
}

fn call_id(request_number: usize, index: usize) -> String {
    format!("t{request_number}_{index}")
}

/// Fingerprints the first `blocks` blocks, as a provider that binds thinking to its prefix does.
pub fn signature(request: &Seen, blocks: usize) -> String {
    let mut hasher = DefaultHasher::new();
    for block in &request.blocks[..blocks] {
        if block.kind != "thinking" {
            block.content().hash(&mut hasher);
        }
    }
    format!("sig{:x}", hasher.finish())
}
