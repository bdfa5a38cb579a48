//! Tools from MCP servers.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use throughline_context::{Call, Tool};

use crate::base::dirs::Dirs;
use crate::project::settings::Settings;

#[derive(Deserialize)]
pub struct Search {}

/// The fixed tools through which every server's tools are found and called.
pub fn tools() -> Vec<Tool> {
    Vec::new()
}

/// The call that a call to the dispatch tool stands for. Any other call is returned as it is.
pub fn unwrap_dispatch(call: Call) -> Call {
    call
}

pub struct Servers;

impl Servers {
    /// Starts connecting, and waits only briefly. `configs` are the values of `--mcp-config`.
    pub async fn start(_dirs: &Dirs, _settings: &Settings, _configs: &[PathBuf], _trusted: bool) -> Result<Self> {
        Ok(Self)
    }

    /// Each server's name and state.
    pub fn statuses(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    pub async fn shut_down(&self) {}
}
