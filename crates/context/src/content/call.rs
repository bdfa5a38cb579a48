//! The tools on offer to the model, and the parts of a reply that may call them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::nesting::is_storable;

/// A tool on offer to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tool {
    /// What the model calls it.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// The JSON Schema of its input.
    pub schema: Value,
}

impl Tool {
    /// A definition from its three parts.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        // A transcript that held a deeper one could not be read again.
        let schema = if is_storable(&schema) {
            schema
        } else {
            json!({"type": "object"})
        };
        Self {
            name: name.into(),
            description: description.into(),
            schema,
        }
    }
}

/// One part of a model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// Prose.
    Text(String),
    /// Reasoning in the provider's own form, sent back unchanged: an Anthropic content block, a
    /// Responses item, or an object of extra fields for a Chat message.
    Thinking(Value),
    /// A request to run a tool.
    Call(Call),
}

/// A request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// Pairs it with its [`Outcome`](crate::Outcome). Recording replaces an id that is missing, invalid or already
    /// in use.
    pub id: String,
    /// The tool.
    pub name: String,
    /// Its arguments. Anything but an object is sent back as an empty one.
    pub input: Value,
    /// Fields that the provider attached and wants back beside its thinking.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    pub opaque: serde_json::Map<String, Value>,
}

impl Call {
    /// A call with no opaque fields.
    pub fn new(id: impl Into<String>, name: impl Into<String>, input: Value) -> Self {
        Self {
            id: id.into(),
            name: name.into(),
            input,
            opaque: serde_json::Map::new(),
        }
    }
}
