//! The six layers, lightest first. Layers 2 to 5 only propose; the planner chooses.

pub(crate) mod budget;
pub(crate) mod collapse;
pub(crate) mod micro_compact;
pub(crate) mod reactive;
pub(crate) mod snip;
pub(crate) mod summary;
