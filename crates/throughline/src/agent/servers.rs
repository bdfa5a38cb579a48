//! Brings MCP servers' tools into the conversation.

use anyhow::{Result, bail};
use serde_json::Value;
use throughline_context::Note;

use super::Agent;
use crate::tools::{Output, mcp};

impl Agent {
    /// The names of the tools that are known now, for the preamble.
    pub(super) fn server_listing(&self) -> Option<Note> {
        None
    }

    pub(super) fn remind_of_servers(&mut self) -> Result<()> {
        Ok(())
    }

    pub(super) fn search_tools(&self, _search: mcp::Search) -> Result<Output> {
        bail!("not in this build")
    }

    pub(super) async fn call_server(&self, name: &str, _arguments: Value) -> Result<Output> {
        bail!("there is no tool named {name}")
    }

    pub(super) async fn mcp_command(&mut self, _arguments: &str) -> Result<String> {
        bail!("not in this build")
    }
}
