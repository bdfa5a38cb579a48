//! The ways in which people and programs use a session. A front end sends it commands and shows its
//! updates, and knows nothing of it but [`crate::session::protocol`].

pub mod acp;
pub mod headless;
mod lines;
mod link;
mod requests;
mod signals;
pub mod terminal;

pub use link::SessionLink;

use crate::session::protocol::{Options, Start};

/// What every front end is started with.
#[derive(Clone)]
pub struct FrontEndOptions {
    pub host: Options,
    pub start: Start,
    /// Whether to begin by asking which conversation to resume.
    pub picks_conversation: bool,
    /// The prompt that was given as an argument.
    pub prompt: Option<String>,
}
