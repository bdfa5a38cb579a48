//! `throughline mcp`: adds, lists and removes servers, and signs in to them.

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use serde_json::{Map, Value, json};

use crate::base::dirs::Dirs;
use crate::base::print::print_line;
use crate::base::text::inert;
use crate::host::Options;
use crate::project::json_file;
use crate::tools::mcp::{self, ClaudeServers, ServerScope, server_name};

#[derive(clap::Args)]
pub struct McpArgs {
    #[command(subcommand)]
    action: Option<McpAction>,
}

#[derive(clap::Subcommand)]
enum McpAction {
    /// Add a server: `add NAME URL`, or `add NAME -- COMMAND [ARGS]...`
    Add(NewServer),
    /// Connect to each server and show its state (the default)
    List,
    /// Show one server's tools, prompts and resources
    Get { name: String },
    /// Remove a server
    Remove {
        name: String,
        /// Needed only if several scopes have a server of this name
        #[arg(short, long, value_enum, ignore_case = true)]
        scope: Option<ServerScope>,
    },
    /// Sign in to an HTTP server, through the browser
    Login { name: String },
    /// Delete the tokens for a server
    Logout { name: String },
}

#[derive(clap::Args)]
struct NewServer {
    name: String,
    /// A URL, or a command and its arguments
    #[arg(required = true, value_name = "URL_OR_COMMAND")]
    target: Vec<String>,
    #[arg(short, long, value_enum, ignore_case = true, default_value = "local")]
    scope: ServerScope,
    /// Left out, it is http for a URL and stdio for anything else
    #[arg(short, long, value_enum, ignore_case = true)]
    transport: Option<ServerTransport>,
    /// A variable for a command; repeatable
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header for a URL; repeatable
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ServerTransport {
    Stdio,
    Http,
}

pub async fn run(args: McpArgs, options: Options) -> Result<()> {
    let dirs = Dirs::from_env()?;
    let report = match args.action.unwrap_or(McpAction::List) {
        McpAction::Add(server) => add(&server, &dirs)?,
        McpAction::Remove { name, scope } => remove(&name, scope, &dirs)?,
        McpAction::List => with_servers("", options).await?,
        McpAction::Get { name } => with_servers(&server_name(&name), options).await?,
        McpAction::Login { name } => {
            with_servers(&format!("login {}", server_name(&name)), options).await?
        }
        McpAction::Logout { name } => {
            with_servers(&format!("logout {}", server_name(&name)), options).await?
        }
    };
    Ok(print_line(&inert(&report))?)
}

/// Starts the servers, and does what `/mcp` does with these `arguments`.
async fn with_servers(arguments: &str, options: Options) -> Result<String> {
    let host = super::load_host(options).await?;
    if arguments.is_empty() {
        host.servers.wait_until_started().await;
    }
    let show = |text: String| drop(print_line(&text));
    let report = mcp::command(&host.servers, arguments, &show).await;
    host.shut_down().await;
    report.map_err(|error| host.scrubbed(&error))
}

fn add(server: &NewServer, dirs: &Dirs) -> Result<String> {
    let name = &server.name;
    ensure!(
        !server_name(name).is_empty(),
        "the server name {name:?} needs an ASCII letter or digit"
    );
    let entry = entry(server)?;
    let path = server.scope.file(dirs);
    json_file::update(&path, |file| {
        if file["mcpServers"].is_null() {
            file["mcpServers"] = json!({});
        }
        let servers = file["mcpServers"].as_object_mut();
        let servers = servers
            .with_context(|| format!("{}: `mcpServers` is not an object", path.display()))?;
        if let Some(taken) = written_name(servers, name) {
            bail!(
                "{} already has a server named {taken}; `throughline mcp remove` removes it",
                path.display()
            );
        }
        servers.insert(name.clone(), entry);
        Ok(())
    })?;
    Ok(format!(
        "Added {name} to {}. `throughline mcp list` tries it.",
        path.display()
    ))
}

fn entry(server: &NewServer) -> Result<Value> {
    let (first, rest) = server
        .target
        .split_first()
        .context("give a URL or a command")?;
    let is_url = Url::parse(first).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    let is_http = server
        .transport
        .map_or(is_url, |transport| transport == ServerTransport::Http);
    if !is_http {
        ensure!(
            server.header.is_empty(),
            "--header is for a URL, not for a command"
        );
        let env = pairs(&server.env, '=').context("write --env NAME=VALUE")?;
        return Ok(json!({"type": "stdio", "command": first, "args": rest, "env": env}));
    }
    ensure!(
        is_url || first.contains("${"),
        "{first} is not an http or https URL"
    );
    ensure!(
        rest.is_empty() && server.env.is_empty(),
        "a URL takes no arguments and no --env"
    );
    let headers = pairs(&server.header, ':').context("write --header 'NAME: VALUE'")?;
    Ok(json!({"type": "http", "url": first, "headers": headers}))
}

/// `None` if one of them lacks the `separator`.
fn pairs(written: &[String], separator: char) -> Option<Map<String, Value>> {
    let mut pairs = Map::new();
    for pair in written {
        let (name, value) = pair.split_once(separator)?;
        pairs.insert(name.trim().to_owned(), json!(value.trim_start()));
    }
    Some(pairs)
}

fn remove(name: &str, only: Option<ServerScope>, dirs: &Dirs) -> Result<String> {
    let mut found = Vec::new();
    for scope in [ServerScope::Local, ServerScope::Project, ServerScope::User] {
        if only.is_some_and(|only| only != scope) {
            continue;
        }
        let file = json_file::read_found(&scope.file(dirs))?.unwrap_or_default();
        if let Some(written) = file["mcpServers"]
            .as_object()
            .and_then(|servers| written_name(servers, name))
        {
            found.push((scope, written));
        }
    }
    let Some((scope, written)) = found.pop() else {
        let claude = ClaudeServers::read(dirs).unwrap_or_default();
        let key = server_name(name);
        ensure!(
            !claude.user.contains_key(&key) && !claude.local.contains_key(&key),
            "{name} is in {}, which Throughline never writes; `claude mcp remove` removes it",
            dirs.claude_state().display()
        );
        bail!("there is no MCP server named {name}; `throughline mcp list` lists them");
    };
    ensure!(
        found.is_empty(),
        "several scopes have a server named {name}; choose one with --scope"
    );
    let path = scope.file(dirs);
    json_file::update(&path, |file| {
        if let Some(servers) = file["mcpServers"].as_object_mut() {
            servers.shift_remove(&written);
        }
        Ok(())
    })?;
    Ok(format!("Removed {written} from {}.", path.display()))
}

/// The key in `servers` whose server has the same name as one called `name` would.
fn written_name(servers: &Map<String, Value>, name: &str) -> Option<String> {
    servers
        .keys()
        .find(|key| server_name(key) == server_name(name))
        .cloned()
}
