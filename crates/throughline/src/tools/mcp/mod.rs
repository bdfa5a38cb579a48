//! Tools from MCP servers.
//!
//! None of them is ever in a request's tool list, which is the start of the cached prefix. The
//! model is told their names, loads definitions with one fixed tool, and calls them through
//! another. So no provider is ever asked to accept a server's schema.

mod catalog;
mod config;
mod connection;
mod content;
mod report;
mod search;
mod server;

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use config::ServerConfig;
use futures_util::future::join_all;
pub use report::command;
pub use search::Search;
use serde_json::{Value, json};
pub use server::{Server, ServerState};
use throughline_context::{Call, Tool};

use super::{Output, define};
use crate::base::dirs::Dirs;
use crate::project::settings::Settings;

pub const SEARCH: &str = "ToolSearch";
const DISPATCH: &str = "CallTool";
/// Most local servers are up by then, and so are in the cached start of the prompt.
const START_PATIENCE: Duration = Duration::from_secs(2);

/// The fixed tools through which every server's tools are found and called.
pub fn tools() -> Vec<Tool> {
    let search = json!({"query": {"type": "string"}, "max_results": {"type": "integer"}});
    let dispatch = json!({"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}});
    vec![
        define(
            SEARCH,
            include_str!("../../prompts/tools/tool_search.md"),
            &["query"],
            search,
        ),
        define(
            DISPATCH,
            include_str!("../../prompts/tools/call_tool.md"),
            &["name"],
            dispatch,
        ),
    ]
}

/// The call that a call to the dispatch tool stands for, so that rules and hooks see the real name.
/// Any other call is returned as it is.
pub fn unwrap_dispatch(mut call: Call) -> Call {
    if call.name == DISPATCH && call.input.is_object() {
        call.name = catalog::identifier(call.input["name"].as_str().unwrap_or("nothing").trim());
        call.input = match call.input["arguments"].take() {
            Value::Null => json!({}),
            Value::String(encoded) => serde_json::from_str(&encoded).unwrap_or_default(),
            arguments => arguments,
        };
    }
    call
}

pub struct Servers {
    servers: Vec<Rc<Server>>,
    warnings: Vec<String>,
}

impl Servers {
    /// Starts connecting, and waits only briefly. `configs` are the values of `--mcp-config`.
    pub async fn start(
        dirs: &Dirs,
        settings: &Settings,
        configs: &[PathBuf],
        trusted: bool,
    ) -> Result<Self> {
        let config = ServerConfig::load(dirs, settings, configs, trusted)?;
        let mut servers = Vec::new();
        for (name, plan) in config.servers {
            servers.push(Server::start(name, plan));
        }
        let started = Self {
            servers,
            warnings: config.warnings,
        };
        // A slow server is left to connect in the background.
        let _ = tokio::time::timeout(START_PATIENCE, started.wait_until_started()).await;
        Ok(started)
    }

    /// Waits until each server has connected or failed.
    pub async fn wait_until_started(&self) {
        join_all(
            self.servers
                .iter()
                .map(|server| server.wait_until_started()),
        )
        .await;
    }

    /// Sorted by name.
    pub fn all(&self) -> &[Rc<Server>] {
        &self.servers
    }

    /// Each server's name and state.
    pub fn statuses(&self) -> Vec<(String, String)> {
        self.servers
            .iter()
            .map(|server| (server.name.clone(), server.state().name().to_owned()))
            .collect()
    }

    /// What is amiss in the configuration, short of stopping a server.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub async fn call(&self, name: &str, arguments: Value) -> Result<Output> {
        let owner = name.split("__").nth(1);
        let server = self
            .servers
            .iter()
            .find(|server| Some(server.name.as_str()) == owner);
        let server = server.with_context(|| unknown_tool(name))?;
        let result = server
            .call(name, serde_json::from_value(arguments)?)
            .await?;
        Ok(content::output(result))
    }

    pub async fn shut_down(&self) {
        join_all(self.servers.iter().map(|server| server.stop())).await;
    }
}

fn unknown_tool(name: &str) -> String {
    format!("there is no tool named {name}; {SEARCH} finds those that there are")
}
