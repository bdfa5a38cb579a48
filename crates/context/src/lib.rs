//! A context engine for agents on long jobs.
//!
//! You keep an append-only log of [`Record`]s. A [`Context`] folds them into the next [`Request`]: within the
//! window, with cache markers in place, and extending the request before it. History is rewritten only by a
//! [`Cut`], which is itself a record, so the same log always gives the same prompt.
//!
//! The crate does no I/O, has no async code and reads no clock: time is an argument. It does not talk to
//! providers, run tools or store anything.
//!
//! Each step of a loop is:
//!
//! 1. [`Context::plan`]. If it returns a [`Plan`], send its [memo request](Context::memo_request) when it has one,
//!    then record [`Context::cut`].
//! 2. [`Context::request`], turned into a body by [`Request::anthropic`], [`Request::openai_responses`] or
//!    [`Request::openai_chat`].
//! 3. [`Context::record`] the [`Reply`], then an [`Outcome`] for each of its calls.
//!
//! `examples/own_loop.rs` does all three.

#![deny(missing_docs, unreachable_pub)]

mod archive;
mod budgets;
mod cache;
mod content;
mod context;
mod conversation;
mod cut;
mod driver;
mod excerpt;
mod files;
mod inventory;
mod layers;
mod layout;
mod log;
mod meter;
mod misuse;
mod model;
mod pins;
mod planner;
mod quoting;
mod recall;
mod state;
mod turns;
mod units;
mod view;
mod weight;
mod window;
mod wire;

pub use cache::{Cause, Miss, Sent};
pub use content::{
    Call, Effect, FileView, Image, Kind, Message, Note, Origin, Outcome, Part, Shape, Tool,
};
pub use context::Context;
pub use conversation::Conversation;
pub use cut::{Abridged, Cut, Decision, Layer, Trigger};
pub use driver::{Driver, DriverError, Goal, Purpose, Step, Truncation, Warning};
pub use inventory::{Fate, Item, Temperature};
pub use layers::summary::{Memo, MemoError};
pub use layout::Request;
pub use log::{Aside, Event, Record, Reply, Setup, Stop};
pub use misuse::Misuse;
pub use model::{Caching, Model, Prices, Surcharge, Usage};
pub use planner::{CannotFit, Demand, Obstacle, Plan, Policy, Sources};
pub use quoting::{holds_marker, quote, unquote};
pub use recall::{Recall, RecallError};
pub use state::Totals;
pub use units::{Dollars, Id, Timestamp, Tokens};
pub use wire::{BodyOptions, Decoder, Delta, Refusal, RefusalKind, ThinkingMode, Wire};
