//! Anthropic's Messages API.

mod decode;
mod encode;

pub(super) use decode::{Stream, parts, usage, whole};
pub(super) use encode::{body, renewal_options};
