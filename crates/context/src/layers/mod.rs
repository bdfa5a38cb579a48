//! The six layers, lightest first. Layers 2 to 5 only propose; the planner chooses.
//!
//! Layer 6, the answer to a refusal, is `window::LearnedLimit` and the planner's demands. The other
//! modules here serve several layers.

pub(crate) mod budget;
pub(crate) mod collapse;
pub(crate) mod micro_compact;
pub(crate) mod snip;
pub(crate) mod summary;

pub(crate) mod markers;
pub(crate) mod media;
mod needed_lines;
pub(crate) mod nominations;
pub(crate) mod outdated;
pub(crate) mod shrink;
pub(crate) mod words;
