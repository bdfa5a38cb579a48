//! A model's reasoning, in the many forms in which servers send it and want it back.
//!
//! It is kept as one object. Most of its fields go back on the message under the names that they
//! came with. Reasoning that came inside the content goes back there.

use serde_json::{Map, Value, json};

use crate::Delta;
use crate::wire::json::{append, list, text};

/// Plain text. Some servers send the same words under both names.
const TEXT_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
/// Signed blocks, as OpenRouter and LiteLLM send them.
const BLOCK_FIELDS: [&str; 2] = ["reasoning_details", "thinking_blocks"];
/// The fields of a block that arrive a piece at a time.
const STREAMED_FIELDS: [&str; 3] = ["text", "summary", "thinking"];
/// Reasoning that came inside the content.
const IN_CONTENT: &str = "thinking";
/// The name of the tag around that. Without one, it was a part of its own.
const TAG: &str = "tag";

/// The reasoning of a reply so far.
#[derive(Debug, Default)]
pub(super) struct Reasoning(Map<String, Value>);

impl Reasoning {
    /// Takes in the fields of a chunk's delta, or of a whole message.
    pub(super) fn add_fields(&mut self, delta: &Value, shown: &mut Vec<Delta>) {
        let has_text = |field: &&str| !text(&delta[*field]).is_empty();
        if let Some(field) = TEXT_FIELDS.into_iter().find(has_text) {
            let more = text(&delta[field]);
            append(&mut self.0, field, more);
            shown.push(Delta::Thinking(more.to_owned()));
        }
        for field in BLOCK_FIELDS {
            for fragment in list(&delta[field]) {
                if let Value::Array(blocks) = self.0.entry(field).or_insert(json!([])) {
                    add_fragment(blocks, fragment);
                }
            }
        }
    }

    /// Takes in a part of the content whose type is `thinking`.
    pub(super) fn add_part(&mut self, part: &Value, shown: &mut Vec<Delta>) {
        let mut more = text(&part["thinking"]).to_owned();
        for piece in list(&part["thinking"]) {
            more.push_str(text(&piece["text"]));
        }
        append(&mut self.0, IN_CONTENT, &more);
        shown.push(Delta::Thinking(more));
    }

    pub(super) fn add_tagged(&mut self, tag: &str, thinking: &str) {
        append(&mut self.0, IN_CONTENT, thinking);
        self.0.insert(TAG.to_owned(), tag.into());
    }

    pub(super) fn finish(mut self) -> Option<Value> {
        // LiteLLM numbers these while it streams them, and Claude refuses the number.
        if let Some(Value::Array(blocks)) = self.0.get_mut("thinking_blocks") {
            for block in blocks.iter_mut().filter_map(Value::as_object_mut) {
                block.shift_remove("index");
            }
        }
        if self.0.is_empty() {
            return None;
        }
        Some(self.0.into())
    }
}

/// A signature covers a whole block, so its fragments have to go back as one.
fn add_fragment(blocks: &mut Vec<Value>, fragment: &Value) {
    let open = blocks
        .last_mut()
        .filter(|block| is_continued_by(block, fragment));
    let (Some(Value::Object(block)), Value::Object(fields)) = (open, fragment) else {
        blocks.push(fragment.clone());
        return;
    };
    for (key, value) in fields {
        if STREAMED_FIELDS.contains(&key.as_str()) {
            append(block, key, text(value));
        } else if !value.is_null() && *value != "" {
            block.insert(key.clone(), value.clone());
        }
    }
}

/// A block ends with its signature, and an encrypted one comes whole.
fn is_continued_by(block: &Value, fragment: &Value) -> bool {
    let is_closed = !text(&block["signature"]).is_empty() || !text(&block["data"]).is_empty();
    !is_closed && block["type"] == fragment["type"] && block["index"] == fragment["index"]
}

/// Puts the `kept` reasoning of a reply on its `message`, which has its prose already.
pub(super) fn put_back(message: &mut Value, kept: &Map<String, Value>) {
    let prose = text(&message["content"]).to_owned();
    for (key, value) in kept {
        if key != IN_CONTENT && key != TAG {
            message[key] = value.clone();
        }
    }
    let Some(thinking) = kept.get(IN_CONTENT).and_then(Value::as_str) else {
        return;
    };
    if let Some(tag) = kept.get(TAG).and_then(Value::as_str) {
        message["content"] = format!("<{tag}>{thinking}</{tag}>\n\n{prose}").into();
        return;
    }
    let thought = json!({"type": "text", "text": thinking});
    let mut parts = vec![json!({"type": "thinking", "thinking": [thought]})];
    if !prose.is_empty() {
        parts.push(json!({"type": "text", "text": prose}));
    }
    message["content"] = parts.into();
}
