//! Tools, prompts and resources from MCP servers.
//!
//! No such tool is ever in a request's tool list, which is the start of the cached prefix. The
//! model is told their names, loads definitions with one fixed tool, and calls them through
//! another. So no provider is ever asked to accept a server's schema.

mod catalog;
mod client;
mod config;
mod connection;
mod content;
mod in_program;
mod oauth;
mod offers;
mod report;
mod search;
mod server;
mod sources;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use config::ServerConfig;
use futures_util::future::join_all;
pub use offers::{ServerPrompt, read_resource};
pub use report::command;
pub use search::Search;
use serde_json::{Map, Value, json};
pub use server::{Server, ServerState};
pub use sources::{ClaudeServers, ServerScope, server_name};
use throughline_context::{Call, Tool};

use super::{Output, define};
use crate::base::client::Callbacks;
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

#[derive(Clone)]
pub struct Servers {
    servers: Vec<Rc<Server>>,
}

/// What is amiss in the configuration, short of stopping a server. It starts none.
pub fn problems(
    dirs: &Dirs,
    settings: &Settings,
    configs: &[PathBuf],
    trusted: bool,
) -> Vec<String> {
    match ServerConfig::load(dirs, settings, configs, None, trusted) {
        Ok(config) => config.warnings,
        Err(error) => vec![format!("{error:#}")],
    }
}

impl Servers {
    /// Starts connecting, and waits only briefly. `configs` are the values of `--mcp-config`.
    pub async fn start(
        dirs: &Dirs,
        settings: &Settings,
        configs: &[PathBuf],
        program: Option<Rc<dyn Callbacks>>,
        trusted: bool,
    ) -> Result<Self> {
        let config = ServerConfig::load(dirs, settings, configs, program, trusted)?;
        Ok(Self::connect(config).await)
    }

    /// Starts the servers of one subagent, which `written` has by name. Also returns what is amiss.
    pub async fn start_for_agent(
        dirs: &Dirs,
        settings: &Settings,
        written: &Map<String, Value>,
    ) -> Result<(Self, Vec<String>)> {
        let mut config = ServerConfig::new(dirs, settings);
        let entries = sources::entries(&json!({"mcpServers": written}))?;
        config.add_all(entries, ServerScope::Dynamic, &dirs.cwd, &[]);
        let warnings = std::mem::take(&mut config.warnings);
        Ok((Self::connect(config).await, warnings))
    }

    async fn connect(config: ServerConfig<'_>) -> Self {
        let mut servers = Vec::new();
        for (name, (scope, plan)) in config.servers {
            servers.push(Server::start(name, scope, plan));
        }
        let started = Self { servers };
        // A slow server is left to connect in the background.
        let _ = tokio::time::timeout(START_PATIENCE, started.wait_until_started()).await;
        started
    }

    /// These and `more`, which take the place of any with the same name.
    pub fn with(&self, more: &Self) -> Self {
        let mut servers = self.servers.clone();
        servers.retain(|server| more.named(&server.name).is_none());
        servers.extend(more.servers.iter().cloned());
        servers.sort_by(|a, b| a.name.cmp(&b.name));
        Self { servers }
    }

    /// The server that the user means by `name`.
    pub fn named(&self, name: &str) -> Option<&Rc<Server>> {
        let name = server_name(name);
        let exactly = self.servers.iter().find(|server| server.name == name);
        exactly.or_else(|| {
            self.servers
                .iter()
                .find(|server| server.name.eq_ignore_ascii_case(&name))
        })
    }

    /// The name of the scope that each is configured in.
    pub fn sources(&self) -> BTreeMap<String, &'static str> {
        self.servers
            .iter()
            .map(|server| (server.name.clone(), server.scope.name()))
            .collect()
    }

    /// The prompts that are known by now.
    pub fn prompts(&self) -> Vec<ServerPrompt> {
        self.servers.iter().flat_map(ServerPrompt::all_of).collect()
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
