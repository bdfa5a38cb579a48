//! `/mcp`: shows servers, restarts them and signs in to them.

use std::rc::Rc;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;

use super::offers::{self, ServerPrompt};
use super::{Server, Servers};
use crate::base::text::one_line;

const MOST_DESCRIPTION_CHARS: usize = 80;

/// Carries out the command, and returns what to show the user. `show` tells them something
/// meanwhile.
pub async fn command(servers: &Servers, arguments: &str, show: &dyn Fn(String)) -> Result<String> {
    let is_reconnect = |word: &str| word.eq_ignore_ascii_case("reconnect");
    let words: Vec<&str> = arguments.split_whitespace().collect();
    match words[..] {
        [] if servers.all().is_empty() => Ok(
            "No MCP servers. `throughline mcp add` adds one, and so do .mcp.json and --mcp-config."
                .to_owned(),
        ),
        [] => Ok(status_lines(servers.all())),
        [verb] if is_reconnect(verb) => Ok(reconnect(servers.all()).await),
        [verb, name] if is_reconnect(verb) => {
            let server = named(servers, name)?;
            Ok(reconnect(std::slice::from_ref(server)).await)
        }
        [verb, name] if verb.eq_ignore_ascii_case("login") => {
            let server = named(servers, name)?;
            server.sign_in(show).await?;
            Ok(server.status_line())
        }
        [verb, name] if verb.eq_ignore_ascii_case("logout") => {
            let server = named(servers, name)?;
            if !server.login()?.sign_out()? {
                return Ok(format!("You were not signed in to {name}."));
            }
            server.reconnect();
            Ok(format!("Signed out of {name}."))
        }
        [name] => Ok(with_offers(named(servers, name)?).await),
        _ => {
            bail!("usage: /mcp [NAME], /mcp reconnect [NAME], /mcp login NAME or /mcp logout NAME")
        }
    }
}

fn named<'a>(servers: &'a Servers, name: &str) -> Result<&'a Rc<Server>> {
    let found = servers.named(name);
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

async fn with_offers(server: &Rc<Server>) -> String {
    server.wait_until_started().await;
    let catalog = server.catalog().unwrap_or_default();
    let mut offers = Vec::new();
    for (name, offer) in &catalog.tools {
        offers.push((name.clone(), offer.tool.description.clone()));
    }
    for prompt in ServerPrompt::all_of(server) {
        let usage = format!("/{} {}", prompt.command, prompt.usage());
        offers.push((usage, prompt.description().to_owned()));
    }
    if catalog.has_resources {
        match offers::resource_mentions(server).await {
            Ok(mentions) => offers.extend(mentions),
            Err(error) => offers.push(("resources".to_owned(), format!("{error:#}"))),
        }
    }
    let mut text = server.status_line();
    for (name, description) in offers {
        let description = one_line(&description, MOST_DESCRIPTION_CHARS);
        text += &format!("\n  {}  {description}", one_line(&name, usize::MAX));
    }
    text
}
