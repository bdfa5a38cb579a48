//! A context engine for agents on long jobs.
//!
//! You keep an append-only log of [`Record`]s. A [`Context`] adds them up to the next [`Request`]:
//! within the window, with cache markers in place, and extending the request before it. History is
//! rewritten only by a [`Cut`], or by a change of [`Model`], which drops the old model's thinking.
//! Both are records, so the same log always gives the same prompt.
//!
//! The crate does no I/O, has no async code and reads no clock: time is an argument. You send the
//! requests, run the tools and store the records.
//!
//! # Where to start
//!
//! - [`Conversation`] holds a context and its log in memory. Record a [`Model`], a [`Setup`] and
//!   the user's [`Message`].
//! - [`Driver`] says what to send and record until the model has replied. It makes room, asks for
//!   memos, and recovers from a [`Refusal`].
//! - [`Wire`] turns a request into a body, and a response into a [`Reply`].
//! - Record an [`Outcome`] for each of the reply's calls. [`Recall`] is the one tool that the
//!   engine supplies, and its markers rely on it.
//!
//! `examples/own_loop.rs` is a whole loop. The driver is built on [`Context::plan`],
//! [`Context::cut`] and [`Context::request`], which you can also call yourself.

#![deny(missing_docs, unreachable_pub)]

mod archive;
mod budgets;
mod cache;
mod command_steps;
mod content;
mod context;
mod conversation;
mod cut;
mod driver;
mod excerpt;
mod files;
mod inventory;
mod known_models;
mod layers;
mod layout;
mod log;
mod meter;
mod misuse;
mod model;
mod nesting;
mod pager;
mod pins;
mod planner;
mod printed;
mod quoting;
mod recall;
mod refresh;
mod runs;
mod state;
mod text_file;
mod transcript;
mod turns;
mod units;
mod view;
mod weight;
mod window;
mod wire;

pub use cache::{CacheExpectation, Cause, Miss, Sent};
pub use content::{
    Call, Effect, FileView, Image, Kind, Message, Note, Origin, Outcome, Part, Shape, Tool,
};
pub use context::Context;
pub use conversation::Conversation;
pub use cut::{Abridged, Cut, Decision, Layer, Trigger};
pub use driver::{Driver, DriverError, Goal, Purpose, Step, Truncation, Warning};
pub use files::ChangedFile;
pub use inventory::{Fate, Item, Sighting, Temperature};
pub use known_models::{KnownModels, ModelRow};
pub use layers::summary::{Memo, MemoError};
pub use layout::Request;
pub use log::{Aside, Event, Record, Reply, Setup, Stop};
pub use misuse::Misuse;
pub use model::{Caching, Model, Prices, Surcharge, Usage};
pub use pager::Pager;
pub use planner::{CannotFit, Demand, Obstacle, Plan, Policy, Sources};
pub use quoting::{holds_marker, quote, unquote};
pub use recall::{Recall, RecallError};
pub use state::Totals;
pub use text_file::TextFile;
pub use transcript::{Header, NewerFormat, RecordParser};
pub use units::{Dollars, Id, Timestamp, Tokens};
pub use wire::{BodyOptions, Decoder, Delta, Refusal, RefusalKind, ThinkingMode, Wire};

/// Runs the README's example as a test.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
