//! A provider with a tokenizer, a window and a prompt cache of its own. It sees only request bodies.

use std::collections::HashMap;

use serde_json::{Value, json};
use throughline_context::{Part, Timestamp, Tokens, Usage};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const LOOK_BACK: usize = 20;

/// A block of an Anthropic body.
#[derive(Clone, Debug)]
pub struct Block {
    pub json: Value,
    pub text: String,
    /// Of the request up to and including this block.
    pub prefix: u64,
    /// The lifetime in seconds that its marker asks for.
    marker: Option<u64>,
}

pub fn blocks(body: &Value) -> Vec<Block> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let content = list(&body["messages"])
        .into_iter()
        .flat_map(|message| list(&message["content"]));
    let mut prefix = 0;
    let block = |mut json: Value| {
        let marker = json.as_object_mut().unwrap().shift_remove("cache_control");
        let text = json.to_string();
        prefix = xxh3_64_with_seed(text.as_bytes(), prefix);
        Block {
            json,
            text,
            prefix,
            marker: marker.map(|marker| if marker["ttl"] == "1h" { 3600 } else { 300 }),
        }
    };
    list(&body["tools"])
        .into_iter()
        .chain(list(&body["system"]))
        .chain(content)
        .map(block)
        .collect()
}

pub struct Provider {
    pub window: u64,
    pub bytes_per_token: f64,
    /// When each cached prefix was last used, and its lifetime.
    cache: HashMap<u64, (Timestamp, u64)>,
}

impl Provider {
    pub fn new(window: u64) -> Self {
        Self {
            window,
            bytes_per_token: 3.6,
            cache: HashMap::new(),
        }
    }

    pub fn count(&self, blocks: &[Block]) -> Tokens {
        Tokens(
            (blocks.iter().map(|block| block.text.len()).sum::<usize>() as f64
                / self.bytes_per_token) as u64,
        )
    }

    /// The bill for a request, or `None` if it does not leave room for `reply`.
    pub fn accept(&mut self, now: Timestamp, blocks: &[Block], reply: Tokens) -> Option<Usage> {
        (self.count(blocks) + reply <= Tokens(self.window)).then_some(())?;
        self.cache
            .retain(|_, (used, lifetime)| now.since(*used).as_secs() < *lifetime);
        let ends = || (1..=blocks.len()).filter_map(|end| Some((end, blocks[end - 1].marker?)));
        let reachable = ends().flat_map(|(end, _)| end.saturating_sub(LOOK_BACK) + 1..=end);
        let hit = reachable
            .filter(|&end| self.cache.contains_key(&blocks[end - 1].prefix))
            .max()
            .unwrap_or(0);
        let long = ends()
            .filter(|(_, lifetime)| *lifetime > 300)
            .map(|(end, _)| end)
            .fold(hit, usize::max);
        let last = ends().map(|(end, _)| end).fold(long, usize::max);
        for (end, lifetime) in ends() {
            self.cache
                .entry(blocks[end - 1].prefix)
                .or_insert((now, lifetime))
                .0 = now;
        }
        let upto = |end| self.count(&blocks[..end]);
        let mut usage = Usage::new(
            upto(blocks.len()) - upto(last),
            Some(upto(hit)),
            upto(last) - upto(long),
            reply,
        );
        usage.written_long = upto(long) - upto(hit);
        Some(usage)
    }
}

/// Thinking that is valid only after exactly `blocks`.
pub fn thinking(text: &str, blocks: &[Block]) -> Part {
    Part::Thinking(
        json!({"type": "thinking", "thinking": text, "signature": blocks.last().unwrap().prefix}),
    )
}

pub fn assert_valid_anthropic(body: &Value, blocks: &[Block]) {
    let messages = body["messages"].as_array().unwrap();
    let mut open: Vec<&Value> = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        assert_eq!(message["role"], ["user", "assistant"][index % 2]);
        let content = message["content"].as_array().unwrap();
        let of = |kind, key| {
            content
                .iter()
                .filter(move |block| block["type"] == kind)
                .map(move |block| &block[key])
        };
        assert_eq!(
            of("tool_result", "tool_use_id").collect::<Vec<_>>(),
            open,
            "every call has its result next"
        );
        assert!(
            content[..open.len()]
                .iter()
                .all(|block| block["type"] == "tool_result"),
            "results come first"
        );
        assert!(of("text", "text").all(|text| !text.as_str().unwrap().trim().is_empty()));
        open = of("tool_use", "id").collect();
    }
    assert_eq!(messages.len() % 2, 1, "the user speaks last");
    let lifetimes: Vec<u64> = blocks.iter().filter_map(|block| block.marker).collect();
    assert!(
        lifetimes.len() <= 4 && lifetimes.is_sorted_by(|a, b| a >= b),
        "markers: {lifetimes:?}"
    );
    for pair in blocks
        .windows(2)
        .filter(|pair| pair[1].json["type"] == "thinking")
    {
        assert_eq!(
            pair[1].json["signature"], pair[0].prefix,
            "thinking follows the prefix it was made on"
        );
    }
}

/// In both of OpenAI's formats, each call is answered before anything else is said.
pub fn assert_valid_openai(items: &Value) {
    let mut open: Vec<&Value> = Vec::new();
    for item in items.as_array().unwrap() {
        if item["type"] == "function_call" {
            open.push(&item["call_id"]);
        } else if item["type"] == "function_call_output" {
            assert_eq!(open.remove(0), &item["call_id"]);
        } else if item["role"] == "tool" {
            assert_eq!(open.remove(0), &item["tool_call_id"]);
        } else {
            assert!(open.is_empty(), "{item} interrupts a round");
            open.extend(
                item["tool_calls"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(|call| &call["id"]),
            );
        }
    }
    assert!(open.is_empty());
}
