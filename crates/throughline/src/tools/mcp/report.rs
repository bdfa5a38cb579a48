//! `/mcp`, `/mcp NAME` and `/mcp reconnect [NAME]`.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;

use super::{Server, Servers};
use crate::base::text::one_line;

const MOST_DESCRIPTION_CHARS: usize = 80;

/// Carries out the command, and returns what to show the user.
pub async fn command(servers: &Servers, arguments: &str) -> Result<String> {
    let is_reconnect = |word: &str| word.eq_ignore_ascii_case("reconnect");
    let words: Vec<&str> = arguments.split_whitespace().collect();
    match words[..] {
        [] if servers.all().is_empty() => {
            Ok("No MCP servers. Add them to .mcp.json, or pass --mcp-config.".to_owned())
        }
        [] => Ok(status_lines(servers.all())),
        [verb] if is_reconnect(verb) => Ok(reconnect(servers.all()).await),
        [verb, name] if is_reconnect(verb) => {
            let server = named(servers, name)?;
            Ok(reconnect(std::slice::from_ref(server)).await)
        }
        [name] => Ok(with_tools(named(servers, name)?)),
        _ => bail!("usage: /mcp, /mcp NAME or /mcp reconnect [NAME]"),
    }
}

fn named<'a>(servers: &'a Servers, name: &str) -> Result<&'a Rc<Server>> {
    let found = servers
        .all()
        .iter()
        .find(|server| server.name.eq_ignore_ascii_case(name));
    found.with_context(|| format!("there is no MCP server named {name}; /mcp lists them"))
}

async fn reconnect(servers: &[Rc<Server>]) -> String {
    for server in servers {
        server.reconnect();
    }
    join_all(servers.iter().map(|server| server.wait_until_started())).await;
    status_lines(servers)
}

fn status_lines(servers: &[Rc<Server>]) -> String {
    let lines: Vec<String> = servers.iter().map(|server| server.status_line()).collect();
    lines.join("\n")
}

fn with_tools(server: &Server) -> String {
    let mut text = server.status_line();
    for (name, offer) in &server.catalog().unwrap_or_default().tools {
        let description = one_line(&offer.tool.description, MOST_DESCRIPTION_CHARS);
        text += &format!("\n  {name}  {description}");
    }
    text
}
