//! Chat Completions, as OpenAI and the many servers that imitate it speak it.

mod decode;
mod encode;
mod reasoning;
mod tags;

pub(super) use decode::{Stream, parts, usage, whole};
pub(super) use encode::body;
