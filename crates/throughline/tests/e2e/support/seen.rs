//! A request as the provider reads it: the same blocks, whatever the wire format.

use std::collections::HashSet;

use serde_json::Value;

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

fn string(value: &Value) -> String {
    match value {
        Value::Array(parts) => parts
            .iter()
            .map(|p| string(p.get("text").or(p.get("tool_name")).unwrap_or(&p["type"])))
            .collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

impl Seen {
    pub fn new(path: &str, headers: Vec<(String, String)>, body: Value) -> Self {
        let mut seen = Self {
            path: path.to_owned(),
            purpose: String::new(),
            headers,
            body: Value::Null,
            blocks: Vec::new(),
            cached: 0,
        };
        seen.purpose = seen
            .header("x-agent-purpose")
            .unwrap_or_default()
            .to_owned();
        for tool in list(&body["tools"])
            .iter()
            .filter(|tool| tool["defer_loading"] != true)
        {
            seen.add(
                "tool",
                &tool.get("function").unwrap_or(tool)["name"],
                tool.to_string(),
                tool,
            );
        }
        for block in list(&body["system"]) {
            seen.add("system", &Value::Null, string(&block["text"]), block);
        }
        if body["instructions"].is_string() {
            seen.add("system", &Value::Null, string(&body["instructions"]), &body);
        }
        for item in list(&body["messages"]).iter().chain(list(&body["input"])) {
            seen.read(item, item["role"].as_str().unwrap_or_default());
        }
        Self { body, ..seen }
    }

    fn add(&mut self, kind: &'static str, id: &Value, text: String, source: &Value) {
        self.blocks.push(Block {
            kind,
            id: string(id),
            text,
            marked: source["cache_control"].is_object(),
        });
    }

    fn read(&mut self, item: &Value, role: &str) {
        let speaker = ["system", "user", "assistant"]
            .into_iter()
            .find(|known| *known == role)
            .unwrap_or("user");
        let function = item.get("function").unwrap_or(item);
        match item["type"].as_str().unwrap_or("message") {
            "tool_use" => self.add(
                "call",
                &item["id"],
                string(&item["name"]) + &item["input"].to_string(),
                item,
            ),
            "function" | "function_call" => {
                let id = item.get("call_id").unwrap_or(&item["id"]);
                self.add(
                    "call",
                    id,
                    string(&function["name"]) + &string(&function["arguments"]),
                    item,
                );
            }
            "tool_result" => self.add(
                "result",
                &item["tool_use_id"],
                string(&item["content"]),
                item,
            ),
            "function_call_output" => {
                self.add("result", &item["call_id"], string(&item["output"]), item)
            }
            "thinking" => self.add(
                "thinking",
                &item["signature"],
                string(&item["thinking"]),
                item,
            ),
            "reasoning" => self.add(
                "thinking",
                &item["encrypted_content"],
                string(&item["summary"]),
                item,
            ),
            "image" | "input_image" | "image_url" => {
                self.add("image", &Value::Null, "image".to_owned(), item)
            }
            "message" if role == "tool" => self.add(
                "result",
                &item["tool_call_id"],
                string(&item["content"]),
                item,
            ),
            "message" => {
                if item["reasoning_content"].is_string() {
                    self.add(
                        "thinking",
                        &Value::Null,
                        string(&item["reasoning_content"]),
                        item,
                    );
                }
                if item["content"]
                    .as_str()
                    .is_some_and(|text| !text.is_empty())
                {
                    self.add(speaker, &Value::Null, string(&item["content"]), item);
                }
                list(&item["content"])
                    .iter()
                    .chain(list(&item["tool_calls"]))
                    .for_each(|part| self.read(part, role));
            }
            _ => self.add(speaker, &Value::Null, string(&item["text"]), item),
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
        let (mut ids, mut waiting, mut answering) = (HashSet::new(), Vec::new(), false);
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
        let last = self.blocks.last().map_or("", |block| block.kind);
        let markers = self.blocks.iter().filter(|block| block.marked).count();
        (!waiting.is_empty() || !["user", "result", "image"].contains(&last) || markers > 4).then(
            || {
                format!(
                    "ends with {last}, {} calls open, {markers} markers",
                    waiting.len()
                )
            },
        )
    }
}

/// Each request starts with the whole of the one before, markers aside, and has the same settings.
#[track_caller]
pub fn assert_extends(requests: &[Seen]) {
    assert!(requests.len() > 1, "there is nothing to compare");
    for (n, pair) in requests.windows(2).enumerate() {
        let shared = pair[0].shared(&pair[1]);
        let (was, now) = (pair[0].blocks.get(shared), pair[1].blocks.get(shared));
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
