//! What people and scripts see. It drives the agent and renders its notices, and knows nothing of the loop.

pub mod config;
pub mod context;
pub mod doctor;
pub mod headless;
mod json_output;
pub mod sessions;
pub mod stats;
pub mod terminal;

use std::io::{self, Write};

use crate::agent::{Listener, Shared, decide_trust};
use crate::base::dirs::Dirs;
use crate::base::text::inert;
use crate::host::{Host, Options};

/// Loads a launch for one conversation in which there is no one to ask.
pub async fn load_unattended(
    dirs: Dirs,
    options: Options,
    listener: Listener,
) -> anyhow::Result<std::rc::Rc<Shared>> {
    let trusted = decide_trust(&dirs, options.trust, None).await?;
    Shared::new(Host::load(dirs, options, trusted).await?, listener, false)
}

/// Prints a line that may hold text from outside.
pub fn say(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", inert(text))
}

/// Prints a line of progress. Losing it is no reason to stop.
pub fn remark(text: &str) {
    let _ = io::stderr().write_all(format!("{}\n", inert(text)).as_bytes());
}

/// Prints one line of JSON.
pub fn print_json(value: &serde_json::Value) -> io::Result<()> {
    writeln!(io::stdout(), "{value}")
}
