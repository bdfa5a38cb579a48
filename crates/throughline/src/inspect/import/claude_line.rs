//! The fields of a Claude Code line that are read. Most of a log's bytes are in others, such as a
//! second copy of each result, and passing over those is much faster than building them.
//!
//! Each field takes any JSON, so that one of an unexpected type does not lose the whole line.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaudeLine {
    #[serde(rename = "type")]
    pub kind: Value,
    pub subtype: Value,
    pub uuid: Value,
    /// Null in the first line of a history, which is not the same as absent.
    #[serde(deserialize_with = "present")]
    pub parent_uuid: Option<Value>,
    pub timestamp: Value,
    pub cwd: Value,
    pub version: Value,
    pub effort: Value,
    pub request_id: Value,
    pub agent_id: Value,
    pub is_sidechain: Value,
    pub is_meta: Value,
    pub is_compact_summary: Value,
    pub is_api_error_message: Value,
    #[serde(deserialize_with = "if_object")]
    pub message: Option<ClaudeMessage>,
    #[serde(deserialize_with = "if_object")]
    pub tool_use_result: Option<ToolUseResult>,
    pub compact_metadata: Value,
    pub attachment: Value,
    pub rendered: Value,
    pub shape: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClaudeMessage {
    pub id: Value,
    pub model: Value,
    pub content: Value,
    pub usage: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolUseResult {
    pub agent_id: Value,
    pub prompt: Value,
}

fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

fn if_object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    deserializer.deserialize_any(IfObject(PhantomData))
}

/// Makes a `T` of an object, and `None` of anything else.
struct IfObject<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for IfObject<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Some)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(list)?;
        Ok(None)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }
}
