//! Brings MCP servers' tools into the conversation.
//!
//! Each server has a listing of names. One that is out of date is followed by a new one and never edited. What the
//! model knows is read from the context itself, so a listing that a cut or a rewind took away comes back.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;
use serde_json::Value;
use throughline_context::{Kind, Note, Origin};

use super::Agent;
use crate::base::text::{clip, one_line};
use crate::tools::mcp::{self, Server, State};
use crate::tools::{Output, SMALL_WINDOW};

const SOURCE: &str = "MCP server ";
const STARTING: &str = "Still starting. ToolSearch waits for its tools if you need them now.";
const NOTHING: &str = "It offers no tools now.";
/// The listings together take about a twentieth of the window at most.
const BYTES_PER_WINDOW_TOKEN: f64 = 0.16;

impl Agent {
    /// The names of the tools that are known now, for the preamble.
    pub(super) fn server_listing(&self) -> Vec<Note> {
        self.warn_of_servers();
        let servers = self.host.servers.all().iter();
        servers
            .filter_map(|server| Some(listing_note(&server.name, self.listing(server)?)))
            .collect()
    }

    pub(super) fn remind_of_servers(&mut self) -> Result<()> {
        self.warn_of_servers();
        let listings = self.context().notes(Kind::Listing);
        let mut told: BTreeMap<&str, &str> = listings
            .filter_map(|note| Some((note.source.strip_prefix(SOURCE)?, note.text.as_str())))
            .collect();
        let mut news = Vec::new();
        for server in self.host.servers.all() {
            let Some(listing) = self.listing(server) else {
                continue;
            };
            // A resumed conversation's listing will most likely be right again in a moment.
            if told
                .remove(server.name.as_str())
                .is_none_or(|old| old != listing && listing != STARTING)
            {
                news.push(listing_note(&server.name, listing));
            }
        }
        told.retain(|_, old| *old != NOTHING);
        news.extend(
            told.into_keys()
                .map(|gone| listing_note(gone, NOTHING.to_owned())),
        );
        for listing in news {
            let notice = format!(
                "What the {} offers has changed. This replaces any earlier list.",
                listing.source
            );
            self.note(Note::reminder("MCP", notice))?;
            self.note(listing)?;
        }
        Ok(())
    }

    /// `None` if the server has nothing for this agent.
    fn listing(&self, server: &Server) -> Option<String> {
        self.can_search().then_some(())?;
        let Some(catalog) = server.catalog() else {
            return matches!(server.state(), State::Pending).then(|| STARTING.to_owned());
        };
        let names: Vec<_> = catalog
            .tools
            .keys()
            .filter(|name| self.role.may_use(name))
            .collect();
        let room = self.context().window().times(BYTES_PER_WINDOW_TOKEN).0 as usize
            / self.host.servers.all().len();
        let mut text = format!("Tools to load with {}:\n", mcp::SEARCH);
        for (shown, name) in names.iter().enumerate() {
            if text.len() > room {
                text += &format!(
                    "and {} more, which keywords will find\n",
                    names.len() - shown
                );
                break;
            }
            text.extend([name, "\n"]);
        }
        if !catalog.instructions.is_empty() {
            text.extend([
                "\nThe server says: ",
                &clip(&catalog.instructions, room / 2),
            ]);
        }
        (!names.is_empty()).then(|| self.host.secrets.scrub(&text).into_owned())
    }

    fn can_search(&self) -> bool {
        match self.context().tools() {
            [] => self.context().window() > SMALL_WINDOW && self.role.may_use(mcp::SEARCH),
            offered => offered.iter().any(|tool| tool.name == mcp::SEARCH),
        }
    }

    fn warn_of_servers(&self) {
        let shared = &self.shared;
        shared
            .host
            .servers
            .warnings()
            .iter()
            .for_each(|warning| shared.warn(warning));
        for server in shared.host.servers.all() {
            let problem = match server.state() {
                State::Failed(_) => server.describe(),
                State::Connected(_) if self.role.is_main() && !self.can_search() => {
                    format!(
                        "is not used: the conversation needs to begin with a window above {SMALL_WINDOW} tokens"
                    )
                }
                _ => continue,
            };
            shared.warn(format!("the {SOURCE}{} {problem}", server.name));
        }
    }

    /// A search that finds nothing waits for the servers that are still starting, and looks again.
    pub(super) async fn search_tools(&self, search: mcp::Search) -> Result<Output> {
        let servers = self.host.servers.all();
        let look = || {
            let catalogs: Vec<_> = servers
                .iter()
                .filter_map(|server| server.catalog())
                .collect();
            let tools = catalogs
                .iter()
                .flat_map(|catalog| catalog.tools.values())
                .map(|offer| &offer.tool);
            search.run(
                &tools
                    .filter(|tool| self.role.may_use(&tool.name))
                    .collect::<Vec<_>>(),
                self.context(),
            )
        };
        if let Ok(found) = look() {
            return Ok(found);
        }
        join_all(servers.iter().map(|server| server.settled())).await;
        look().or_else(|error| {
            let absent = servers.iter().filter(|server| server.catalog().is_none());
            bail!(
                "{error}{}",
                absent
                    .map(|server| format!("\n{}", status(server)))
                    .collect::<String>()
            )
        })
    }

    pub(super) async fn call_server(&self, name: &str, arguments: Value) -> Result<Output> {
        self.host.servers.call(name, arguments).await
    }

    /// `/mcp`, `/mcp NAME` and `/mcp reconnect [NAME]`.
    pub(super) async fn mcp_command(&mut self, arguments: &str) -> Result<String> {
        let all = self.host.servers.all();
        let named = |name: &str| {
            let found = all
                .iter()
                .find(|server| server.name.eq_ignore_ascii_case(name));
            found.with_context(|| format!("there is no MCP server named {name}; /mcp lists them"))
        };
        let servers = match arguments.split_whitespace().collect::<Vec<_>>()[..] {
            [] if all.is_empty() => {
                return Ok(
                    "No MCP servers. Add them to .mcp.json, or pass --mcp-config.".to_owned(),
                );
            }
            [] => all,
            [verb, ref name @ ..] if verb.eq_ignore_ascii_case("reconnect") && name.len() <= 1 => {
                let servers = name
                    .first()
                    .map_or(Ok(all), |name| named(name).map(std::slice::from_ref))?;
                servers.iter().for_each(Server::reconnect);
                join_all(servers.iter().map(|server| server.settled())).await;
                servers
            }
            [name] => {
                let server = named(name)?;
                let catalog = server.catalog().unwrap_or_default();
                let tools = catalog.tools.iter().map(|(name, offer)| {
                    format!("\n  {name}  {}", one_line(&offer.tool.description, 80))
                });
                return Ok(status(server) + &tools.collect::<String>());
            }
            _ => bail!("usage: /mcp, /mcp NAME or /mcp reconnect [NAME]"),
        };
        Ok(servers
            .iter()
            .map(|server| status(server))
            .collect::<Vec<_>>()
            .join("\n"))
    }
}

fn listing_note(server: &str, text: String) -> Note {
    Note::new(
        Kind::Listing,
        Origin::Tool,
        format!("{SOURCE}{server}"),
        text,
    )
}

fn status(server: &Server) -> String {
    format!("{}: {}", server.name, server.describe())
}
