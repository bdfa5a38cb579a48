//! Writes logs as Claude Code does.

use serde_json::{Value, json};

use crate::support::World;

pub const MODEL: &str = "claude-sonnet-4-6";

pub fn save(world: &World, path: &str, lines: &[Value]) {
    world.write(
        path,
        lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
}

#[derive(Default)]
pub struct Claude {
    pub lines: Vec<Value>,
    /// Fields for each line from here on.
    pub envelope: serde_json::Map<String, Value>,
    /// The uuid that the next line follows.
    pub parent: Value,
    pub seconds: i64,
    /// What the last call left in the cache.
    pub cached: u64,
}

impl Claude {
    pub fn line(&mut self, mut line: Value) -> &mut Self {
        self.seconds += 1;
        line["timestamp"] = json!(
            chrono::DateTime::from_timestamp(1_700_000_000 + self.seconds, 0)
                .unwrap()
                .to_rfc3339()
        );
        line["uuid"] = json!(uuid::Uuid::new_v4().to_string());
        line["parentUuid"] = std::mem::replace(&mut self.parent, line["uuid"].clone());
        line.as_object_mut().unwrap().extend(self.envelope.clone());
        self.lines.push(line);
        self
    }

    pub fn user(&mut self, text: &str) -> &mut Self {
        self.line(json!({"type": "user", "message": {"role": "user", "content": text}}))
    }

    /// One line of the response `id`. The usage is the tokens read, written and put out.
    pub fn block(
        &mut self,
        id: &str,
        block: Value,
        [read, written, output]: [u64; 3],
    ) -> &mut Self {
        let usage = json!({"cache_read_input_tokens": read, "cache_creation_input_tokens": written, "output_tokens": output});
        self.cached = read + written;
        self.line(
            json!({"type": "assistant", "message": {"id": id, "model": MODEL, "content": [block], "usage": usage}}),
        )
    }

    pub fn say(&mut self, text: &str, usage: [u64; 3]) -> &mut Self {
        self.block(text, json!({"type": "text", "text": text}), usage)
    }

    pub fn result(&mut self, id: &str, text: &str) -> &mut Self {
        self.line(json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": id, "content": text}]}}))
    }

    /// A call that hits the cache and adds `written` to it, and its result.
    pub fn step(&mut self, tool: &str, input: Value, written: u64, result: &str) -> &mut Self {
        let id = format!("t{}", self.lines.len());
        self.block(
            &id,
            json!({"type": "tool_use", "id": id, "name": tool, "input": input}),
            [self.cached, written, 40],
        );
        self.result(&id, result)
    }

    pub fn edit_last(&mut self, pointer: &str, value: Value) -> &mut Self {
        *self.lines.last_mut().unwrap().pointer_mut(pointer).unwrap() = value;
        self
    }

    /// `calls` reads of a file, each of which adds `growth` to a prompt that starts at `start`.
    pub fn reads(&mut self, calls: usize, start: u64, growth: u64) -> &mut Self {
        let text = "word ".repeat(growth as usize * 4 / 5);
        for n in 0..calls {
            let written = if n == 0 { start } else { growth };
            self.step(
                "Read",
                json!({"file_path": format!("{n}.txt")}),
                written,
                &text,
            );
        }
        self
    }

    pub fn save(&self, world: &World) {
        save(world, "log.jsonl", &self.lines);
    }
}

/// The opening lines of a Codex log whose `session_meta` holds `meta`.
pub fn codex_start(meta: Value) -> Vec<Value> {
    vec![
        json!({"type": "session_meta", "payload": meta}),
        json!({"type": "turn_context", "payload": {"model": "gpt-5.5"}}),
    ]
}

/// A message, its answer and its usage. `total` is that of all the prompts so far.
pub fn codex_call(words: &str, total: u64, prompt: u64) -> Vec<Value> {
    let message = |role| {
        let payload = json!({"type": "message", "role": role, "content": [{"text": words}]});
        json!({"type": "response_item", "payload": payload})
    };
    let info = json!({
        "total_token_usage": {"input_tokens": total},
        "last_token_usage": {"input_tokens": prompt},
    });
    let count = json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}});
    vec![message("user"), message("assistant"), count]
}

/// A reply in pi's log that writes its whole prompt. With none, it was aborted.
pub fn pi_reply(second: u64, prompt: u64) -> Value {
    let usage = json!({"cacheRead": 0, "cacheWrite": prompt});
    let message = json!({"role": "assistant", "model": MODEL, "content": [], "usage": usage});
    json!({"type": "message", "timestamp": (1_700_000_000 + second) * 1000, "message": message})
}
