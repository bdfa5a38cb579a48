//! `--include-partial-messages`: a reply as it is written, as the events of Anthropic's Messages
//! stream. They are made here, so they are the same whichever provider is in use.

use serde_json::{Value, json};
use throughline_context::Reply;

use crate::session::protocol::Progress;

/// One agent's reply that is being written.
pub struct PartialReply {
    pub id: String,
    /// How many blocks have been started.
    blocks: usize,
    open_block: Option<BlockKind>,
    /// The events that have yet to be printed.
    events: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum BlockKind {
    Text,
    Thinking,
    Call,
}

impl PartialReply {
    pub fn start(model: &str) -> Self {
        let id = format!("msg_{}", uuid::Uuid::new_v4().simple());
        let message = json!({
            "id": id,
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            "stop_reason": null,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        });
        Self {
            id,
            blocks: 0,
            open_block: None,
            events: vec![json!({"type": "message_start", "message": message})],
        }
    }

    pub fn take_events(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.events)
    }

    pub fn add(&mut self, progress: &Progress) {
        match progress {
            Progress::Text(text) if !text.is_empty() => {
                if self.open_block != Some(BlockKind::Text) {
                    self.start_block(BlockKind::Text, json!({"type": "text", "text": ""}));
                }
                self.add_delta(json!({"type": "text_delta", "text": text}));
            }
            Progress::Thinking(text) => {
                if self.open_block != Some(BlockKind::Thinking) {
                    let block = json!({"type": "thinking", "thinking": "", "signature": ""});
                    self.start_block(BlockKind::Thinking, block);
                }
                self.add_delta(json!({"type": "thinking_delta", "thinking": text}));
            }
            _ => {}
        }
    }

    /// Adds the reply's calls, each of them whole, and says how it ended.
    pub fn complete(&mut self, reply: &Reply, stop_reason: &str, usage: Value) {
        for call in reply.calls() {
            let block = json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}});
            self.start_block(BlockKind::Call, block);
            let input = call.input.to_string();
            self.add_delta(json!({"type": "input_json_delta", "partial_json": input}));
        }
        self.stop_block();
        self.events.push(json!({
            "type": "message_delta",
            "delta": {"stop_reason": stop_reason, "stop_sequence": null},
            "usage": usage,
        }));
    }

    /// The last events. A reply that was not completed has no stop reason.
    pub fn stop(mut self) -> Vec<Value> {
        self.stop_block();
        self.events.push(json!({"type": "message_stop"}));
        self.events
    }

    fn start_block(&mut self, kind: BlockKind, block: Value) {
        self.stop_block();
        self.events.push(json!({
            "type": "content_block_start",
            "index": self.blocks,
            "content_block": block,
        }));
        self.blocks += 1;
        self.open_block = Some(kind);
    }

    fn add_delta(&mut self, delta: Value) {
        let index = self.blocks - 1;
        let event = json!({"type": "content_block_delta", "index": index, "delta": delta});
        self.events.push(event);
    }

    fn stop_block(&mut self) {
        if self.open_block.take().is_some() {
            let event = json!({"type": "content_block_stop", "index": self.blocks - 1});
            self.events.push(event);
        }
    }
}
