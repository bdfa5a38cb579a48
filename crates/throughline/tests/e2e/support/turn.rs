//! What the scripted model does next, and how each wire format says it.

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
        Self::http(
            200,
            "",
            &events
                .iter()
                .map(|event| format!("data: {event}\n\n"))
                .collect::<String>(),
        )
    }

    /// The response to request number `n`. `cached` is `None` for a provider that does not report it.
    pub fn response(&self, request: &Seen, n: usize, cached: Option<usize>) -> String {
        let calls: Vec<_> = self
            .calls
            .iter()
            .enumerate()
            .map(|(i, (name, input))| (format!("t{n}_{i}"), name.as_str(), input))
            .collect();
        let usage = (
            request.tokens(),
            cached,
            10 + (self.text.len() + self.thinking.len()) / 3,
        );
        let events = match request.path.as_str() {
            "/v1/messages" => {
                self.messages(&calls, usage, &signature(request, request.blocks.len()))
            }
            "/v1/responses" => self.responses(&calls, usage, n),
            _ => self.chat(&calls, usage),
        };
        self.raw.clone().or(Self::stream(&events).raw).unwrap()
    }

    fn messages(
        &self,
        calls: &Calls,
        (prompt, cached, output): Usage,
        signature: &str,
    ) -> Vec<Value> {
        let written = cached.map(|cached| prompt - cached);
        let usage = json!({"input_tokens": if cached.is_some() { 0 } else { prompt }, "cache_read_input_tokens": cached, "cache_creation_input_tokens": written});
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
        for (id, name, input) in calls {
            blocks.push((
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                json!({"partial_json": input.to_string()}),
            ));
        }
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        for (index, (start, delta)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        let stop = self.stop.unwrap_or(if calls.is_empty() {
            "end_turn"
        } else {
            "tool_use"
        });
        events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": output, "input_tokens": null}}));
        events
    }

    fn responses(&self, calls: &Calls, (prompt, cached, output): Usage, n: usize) -> Vec<Value> {
        let summary = json!([{"type": "summary_text", "text": self.thinking}]);
        let reasoning = json!({"type": "reasoning", "id": format!("rs_{n}"), "summary": summary, "encrypted_content": format!("sealed{n}")});
        let message = json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": self.text}]});
        let calls = calls.iter().map(|(id, name, input)| {
            json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": input.to_string()})
        });
        let items = Some(reasoning)
            .filter(|_| !self.thinking.is_empty())
            .into_iter()
            .chain([message])
            .chain(calls);
        let usage = json!({"input_tokens": prompt, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output});
        let (end, reason) = match self.stop {
            None => ("response.completed", ""),
            Some("refusal") => ("response.incomplete", "content_filter"),
            Some(_) => ("response.incomplete", "max_output_tokens"),
        };
        [json!({"type": "response.output_text.delta", "delta": self.text})]
            .into_iter()
            .chain(items.map(|item| json!({"type": "response.output_item.done", "item": item})))
            .chain([json!({"type": end, "response": {"usage": usage, "incomplete_details": {"reason": reason}}})])
            .collect()
    }

    fn chat(&self, calls: &Calls, (prompt, cached, output): Usage) -> Vec<Value> {
        let calls = calls.iter().enumerate().map(|(index, (id, name, input))| {
            json!({"index": index, "id": id, "function": {"name": name, "arguments": input.to_string()}})
        });
        let delta = json!({"content": self.text, "reasoning_content": self.thinking, "tool_calls": calls.collect::<Vec<_>>()});
        let reason = self.stop.map_or("stop", |stop| {
            if stop == "refusal" {
                "content_filter"
            } else {
                "length"
            }
        });
        let usage = json!({"prompt_tokens": prompt, "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens": output});
        vec![
            json!({"choices": [{"delta": delta, "finish_reason": reason}]}),
            json!({"choices": [], "usage": usage}),
        ]
    }
}

type Calls<'a> = [(String, &'a str, &'a Value)];
type Usage = (usize, Option<usize>, usize);

/// Fingerprints the first `blocks` blocks, as a provider that binds thinking to its prefix does.
pub fn signature(request: &Seen, blocks: usize) -> String {
    use std::hash::{DefaultHasher, Hash, Hasher};
    let mut hasher = DefaultHasher::new();
    request.blocks[..blocks]
        .iter()
        .filter(|block| block.kind != "thinking")
        .for_each(|block| block.content().hash(&mut hasher));
    format!("sig{:x}", hasher.finish())
}
