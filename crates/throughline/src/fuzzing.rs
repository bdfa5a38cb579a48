//! What the targets in `fuzz/` call. In any other build this library is empty, so the agent has no
//! public API.
//!
//! A parser that is private to its module is checked by a `fuzzing.rs` in that module.

#![cfg(fuzzing)]
// The modules are the binary's, and most of what they hold is used only there.
#![allow(dead_code, unused_imports)]

mod agent;
mod base;
mod frontends;
mod guard;
mod hooks;
mod host;
mod inspect;
mod project;
mod session;
mod store;
mod tools;
mod transport;

pub use frontends::acp::fuzzing::check_acp_line;
pub use frontends::headless::fuzzing::check_sdk_line;
pub use guard::fuzzing::ShellJudges;
pub use inspect::fuzzing::check_log;
pub use project::fuzzing::check_markdown;
pub use transport::EventStream;
