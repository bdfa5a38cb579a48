//! OpenAI's Responses API.
//!
//! The provider wants some attributes of a message back with it, such as its phase. A
//! [`Part::Text`](crate::Part::Text) has no room for them, so they ride in a thinking part of type
//! `message` just before it. A cut then drops them together with the reasoning that they refer to.

mod decode;
mod encode;

pub(super) use decode::{Stream, parts, usage, whole};
pub(super) use encode::body;
