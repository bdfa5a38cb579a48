//! A request as the provider reads it: the same blocks, whatever the wire format.

use std::collections::HashSet;

use serde_json::Value;

/// The most cache markers that Anthropic accepts in a request.
const MOST_MARKERS: usize = 4;

#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub purpose: String,
    pub headers: Vec<(String, String)>,
    pub body: Value,
    pub blocks: Vec<Block>,
    /// Tokens read from the simulated cache.
    pub cached: usize,
}

#[derive(Clone, Debug)]
pub struct Block {
    /// `tool`, `system`, `user`, `assistant`, `thinking`, `call`, `result` or `image`.
    pub kind: &'static str,
    pub id: String,
    pub text: String,
    pub marked: bool,
}

impl Block {
    fn new(kind: &'static str, id: &Value, text: String, source: &Value) -> Self {
        Self {
            kind,
            id: text_of(id),
            text,
            marked: source["cache_control"].is_object(),
        }
    }

    pub fn content(&self) -> (&str, &str, &str) {
        (self.kind, &self.id, &self.text)
    }

    /// Deliberately not the product's own estimate.
    pub fn tokens(&self) -> usize {
        let ascii = self.text.bytes().filter(u8::is_ascii).count();
        4 + ascii * 10 / 33 + (self.text.chars().count() - ascii)
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the text of a list of parts. A part without text stands for itself by its type.
fn text_of(value: &Value) -> String {
    let Value::Array(parts) = value else {
        return value.as_str().unwrap_or_default().to_owned();
    };
    let mut text = String::new();
    for part in parts {
        let content = part.get("text").or(part.get("tool_name"));
        text += &text_of(content.unwrap_or(&part["type"]));
    }
    text
}

/// The blocks of a request in any format, in the order in which a provider reads them.
fn blocks_of(body: &Value) -> Vec<Block> {
    let mut blocks = Vec::new();
    for tool in list(&body["tools"]) {
        if tool["defer_loading"] != true {
            // A provider's own tool may have only a type.
            let definition = tool.get("function").unwrap_or(tool);
            let name = definition.get("name").unwrap_or(&definition["type"]);
            blocks.push(Block::new("tool", name, tool.to_string(), tool));
        }
    }
    for part in list(&body["system"]) {
        blocks.push(Block::new(
            "system",
            &Value::Null,
            text_of(&part["text"]),
            part,
        ));
    }
    for item in list(&body["messages"]).iter().chain(list(&body["input"])) {
        add_item(&mut blocks, item, item["role"].as_str().unwrap_or_default());
    }
    blocks
}

/// Adds a message, or one part of a message whose role is `role`.
fn add_item(blocks: &mut Vec<Block>, item: &Value, role: &str) {
    let speaker = match role {
        "system" | "developer" => "system",
        "assistant" => "assistant",
        _ => "user",
    };
    let no_id = &Value::Null;
    let from_fields =
        |kind, id: &str, text: &str| Block::new(kind, &item[id], text_of(&item[text]), item);
    let block = match item["type"].as_str().unwrap_or("message") {
        "tool_use" => {
            let text = text_of(&item["name"]) + &item["input"].to_string();
            Block::new("call", &item["id"], text, item)
        }
        "function" | "function_call" => {
            let function = item.get("function").unwrap_or(item);
            let text = text_of(&function["name"]) + &text_of(&function["arguments"]);
            Block::new(
                "call",
                item.get("call_id").unwrap_or(&item["id"]),
                text,
                item,
            )
        }
        "tool_result" => from_fields("result", "tool_use_id", "content"),
        "function_call_output" => from_fields("result", "call_id", "output"),
        "thinking" => from_fields("thinking", "signature", "thinking"),
        "reasoning" => from_fields("thinking", "encrypted_content", "summary"),
        "image" | "input_image" | "image_url" => {
            Block::new("image", no_id, "image".to_owned(), item)
        }
        "message" if role == "tool" => from_fields("result", "tool_call_id", "content"),
        "message" => {
            if let Some(thinking) = item["reasoning_content"].as_str() {
                blocks.push(Block::new("thinking", no_id, thinking.to_owned(), item));
            }
            if let Some(text) = item["content"].as_str()
                && !text.is_empty()
            {
                blocks.push(Block::new(speaker, no_id, text.to_owned(), item));
            }
            for part in list(&item["content"])
                .iter()
                .chain(list(&item["tool_calls"]))
            {
                add_item(blocks, part, role);
            }
            return;
        }
        _ => Block::new(speaker, no_id, text_of(&item["text"]), item),
    };
    blocks.push(block);
}

impl Seen {
    pub fn new(path: &str, headers: Vec<(String, String)>, body: Value) -> Self {
        let purpose = headers.iter().find(|(name, _)| name == "x-agent-purpose");
        Self {
            path: path.to_owned(),
            purpose: purpose.map(|(_, value)| value.clone()).unwrap_or_default(),
            blocks: blocks_of(&body),
            headers,
            body,
            cached: 0,
        }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn tokens(&self) -> usize {
        self.blocks.iter().map(Block::tokens).sum()
    }

    pub fn max_output(&self) -> usize {
        ["max_tokens", "max_output_tokens", "max_completion_tokens"]
            .iter()
            .find_map(|key| self.body[key].as_u64())
            .unwrap() as usize
    }

    pub fn text(&self) -> String {
        self.blocks
            .iter()
            .map(|block| block.text.as_str())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn count(&self, needle: &str) -> usize {
        self.text().matches(needle).count()
    }

    pub fn has(&self, needle: &str) -> bool {
        self.count(needle) > 0
    }

    /// The text of each block of one kind.
    pub fn texts(&self, kind: &str) -> Vec<String> {
        self.blocks
            .iter()
            .filter(|block| block.kind == kind)
            .map(|block| block.text.clone())
            .collect()
    }

    pub fn results(&self) -> Vec<String> {
        self.texts("result")
    }

    pub fn tools(&self) -> Vec<String> {
        self.blocks
            .iter()
            .filter(|block| block.kind == "tool")
            .map(|block| block.id.clone())
            .collect()
    }

    /// How many leading blocks it shares with `other`.
    pub fn shared(&self, other: &Self) -> usize {
        self.blocks
            .iter()
            .zip(&other.blocks)
            .take_while(|(a, b)| a.content() == b.content())
            .count()
    }

    /// What a real provider would answer with a 400.
    pub fn fault(&self) -> Option<String> {
        let mut ids = HashSet::new();
        // The calls that have no result yet.
        let mut waiting = Vec::new();
        // Whether the block before was a result.
        let mut answering = false;
        for block in &self.blocks {
            let from_model = ["assistant", "thinking", "call"].contains(&block.kind);
            match block.kind {
                "result" if !waiting.contains(&&block.id) => {
                    return Some(format!("result {} has no call", block.id));
                }
                "result" => waiting.retain(|id| **id != block.id),
                _ if !waiting.is_empty() && (answering || !from_model) => {
                    return Some(format!("{waiting:?} not answered"));
                }
                "call" | "tool" if block.id.is_empty() || !ids.insert(&block.id) => {
                    return Some(format!("id {:?} reused", block.id));
                }
                "call" => waiting.push(&block.id),
                "system" | "user" | "assistant" if block.text.trim().is_empty() => {
                    return Some("blank text".to_owned());
                }
                _ => {}
            }
            answering = block.kind == "result";
        }
        if !waiting.is_empty() {
            return Some(format!("ends with {waiting:?} not answered"));
        }
        let last = self.blocks.last().map_or("nothing", |block| block.kind);
        if !["user", "result", "image"].contains(&last) {
            return Some(format!("ends with {last}"));
        }
        let markers = self.blocks.iter().filter(|block| block.marked).count();
        if markers > MOST_MARKERS {
            return Some(format!("{markers} cache markers"));
        }
        None
    }
}

/// Each request starts with the whole of the one before, markers aside, and has the same settings.
#[track_caller]
pub fn assert_extends(requests: &[Seen]) {
    assert!(requests.len() > 1, "there is nothing to compare");
    for (n, pair) in requests.windows(2).enumerate() {
        let shared = pair[0].shared(&pair[1]);
        let was = pair[0].blocks.get(shared);
        let now = pair[1].blocks.get(shared);
        assert!(
            was.is_none(),
            "request {} differs at block {shared}:\n{was:#?}\n{now:#?}",
            n + 1
        );
        for key in [
            "model",
            "thinking",
            "tool_choice",
            "output_config",
            "reasoning",
            "prompt_cache_key",
        ] {
            assert_eq!(
                pair[0].body[key],
                pair[1].body[key],
                "request {} changes {key}",
                n + 1
            );
        }
    }
}
