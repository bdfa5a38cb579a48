//! The three wire formats as their servers see them: how a body splits into blocks, and what makes
//! it valid. None of this uses the engine's own encoders or decoders.

use serde_json::{Value, json};
use throughline_context::{Part, Request};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Anthropic,
    Responses,
    Chat,
}

/// The smallest piece of a prompt that a cache can end after.
#[derive(Clone, Debug)]
pub struct Block {
    pub json: Value,
    pub text: String,
    /// The hash of the request up to and including this block.
    pub prefix: u64,
    /// The lifetime in seconds that its cache marker asks for.
    pub marker: Option<u64>,
}

impl Block {
    pub fn images(&self) -> usize {
        self.text.matches("image/png").count()
    }
}

impl Format {
    /// The blocks of `request`. Panics if this format's server would refuse it as malformed.
    pub fn checked_blocks(self, request: &Request<'_>) -> Vec<Block> {
        let mut pieces = Vec::new();
        match self {
            Self::Anthropic => {
                let mut body = request.anthropic();
                assert_valid_messages(body["messages"].as_array().unwrap());
                pieces.extend(take_list(&mut body["tools"]));
                pieces.extend(take_list(&mut body["system"]));
                for mut message in take_list(&mut body["messages"]) {
                    pieces.extend(take_list(&mut message["content"]));
                }
            }
            Self::Responses => {
                let mut body = request.openai_responses();
                assert!(body["instructions"].is_string());
                assert_ne!(body["input"][0]["role"], "developer");
                assert_valid_items(body["input"].as_array().unwrap());
                pieces.extend(take_list(&mut body["tools"]));
                pieces.extend(take_list(&mut body["input"]));
            }
            Self::Chat => {
                let mut body = request.openai_chat();
                assert_valid_chat(body["messages"].as_array().unwrap());
                pieces.extend(take_list(&mut body["tools"]));
                for mut message in take_list(&mut body["messages"]) {
                    if message["role"] == "user" {
                        pieces.extend(take_list(&mut message["content"]));
                    } else {
                        pieces.push(message);
                    }
                }
            }
        }
        let blocks = chain(pieces);
        assert_valid_markers(&blocks);
        assert_thinking_is_in_place(&blocks);
        blocks
    }

    /// Thinking in this format's own shape. Where it is signed, it is valid only after exactly
    /// `blocks`.
    pub fn thinking(self, text: &str, blocks: &[Block]) -> Part {
        let signature = blocks.last().unwrap().prefix;
        Part::Thinking(match self {
            Self::Anthropic => {
                json!({"type": "thinking", "thinking": text, "signature": signature})
            }
            Self::Responses => {
                let summary = json!([{"type": "summary_text", "text": text}]);
                json!({"type": "reasoning", "summary": summary, "encrypted_content": signature})
            }
            Self::Chat => json!({"reasoning_content": text}),
        })
    }
}

fn take_list(value: &mut Value) -> Vec<Value> {
    match value.take() {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        other => panic!("expected a list: {other}"),
    }
}

fn chain(pieces: Vec<Value>) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut prefix = 0;
    for mut json in pieces {
        let marker = json.as_object_mut().unwrap().shift_remove("cache_control");
        let text = json.to_string();
        prefix = xxh3_64_with_seed(text.as_bytes(), prefix);
        blocks.push(Block {
            json,
            text,
            prefix,
            marker: marker.map(|marker| if marker["ttl"] == "1h" { 3600 } else { 300 }),
        });
    }
    blocks
}

fn assert_valid_markers(blocks: &[Block]) {
    let lifetimes: Vec<u64> = blocks.iter().filter_map(|block| block.marker).collect();
    assert!(lifetimes.len() <= 4, "too many markers: {lifetimes:?}");
    assert!(
        lifetimes.is_sorted_by(|a, b| a >= b),
        "a long lifetime follows a short one: {lifetimes:?}"
    );
}

fn assert_thinking_is_in_place(blocks: &[Block]) {
    for pair in blocks.windows(2) {
        let signature = match pair[1].json["type"].as_str() {
            Some("thinking") => &pair[1].json["signature"],
            Some("reasoning") => &pair[1].json["encrypted_content"],
            _ => continue,
        };
        assert_eq!(
            *signature, pair[0].prefix,
            "thinking follows the prefix that it was made on"
        );
    }
}

fn assert_valid_messages(messages: &[Value]) {
    assert_eq!(messages.len() % 2, 1, "the user speaks last");
    let mut open_calls: Vec<&Value> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        assert_eq!(message["role"], ["user", "assistant"][index % 2]);
        for block in message["content"].as_array().unwrap() {
            let kind = block["type"].as_str().unwrap();
            if kind == "tool_result" {
                assert_eq!(open_calls.first(), Some(&&block["tool_use_id"]));
                open_calls.remove(0);
                continue;
            }
            if message["role"] == "user" {
                assert!(open_calls.is_empty(), "results come first");
            }
            match kind {
                "text" => assert_ne!(block["text"].as_str().unwrap().trim(), ""),
                "tool_use" => open_calls.push(&block["id"]),
                "thinking" => assert_eq!(message["role"], "assistant"),
                "image" => assert_eq!(message["role"], "user"),
                _ => panic!("Messages has no block like {block}"),
            }
        }
        if message["role"] == "user" {
            assert!(open_calls.is_empty(), "every call has its result next");
        }
    }
}

fn assert_valid_items(items: &[Value]) {
    let mut open_calls: Vec<&Value> = Vec::new();
    for (index, item) in items.iter().enumerate() {
        match item["type"].as_str().unwrap_or("message") {
            "function_call" => open_calls.push(&item["call_id"]),
            "function_call_output" => assert_eq!(open_calls.remove(0), &item["call_id"]),
            "message" => assert!(open_calls.is_empty(), "{item} interrupts a round"),
            "reasoning" => {
                let next = &items[index + 1];
                let is_output = next["role"] == "assistant" || next["type"] == "function_call";
                assert!(is_output, "reasoning is followed by what it led to");
            }
            _ => panic!("Responses has no item like {item}"),
        }
    }
    assert!(open_calls.is_empty(), "every call has its result");
}

fn assert_valid_chat(messages: &[Value]) {
    const FIELDS: [&str; 5] = [
        "role",
        "content",
        "tool_calls",
        "tool_call_id",
        "reasoning_content",
    ];
    let mut open_calls: Vec<&Value> = Vec::new();
    let mut last_role = &Value::Null;
    for message in messages {
        for field in message.as_object().unwrap().keys() {
            assert!(FIELDS.contains(&field.as_str()), "Chat has no {field}");
        }
        if message["role"] == "tool" {
            assert_eq!(open_calls.remove(0), &message["tool_call_id"]);
        } else {
            assert!(open_calls.is_empty(), "{message} interrupts a round");
            assert_ne!(&message["role"], last_role, "roles alternate");
            let calls = message["tool_calls"].as_array().into_iter().flatten();
            open_calls.extend(calls.map(|call| &call["id"]));
        }
        last_role = &message["role"];
    }
    assert!(open_calls.is_empty(), "every call has its result");
}
