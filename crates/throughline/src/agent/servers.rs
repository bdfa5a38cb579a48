//! Brings MCP servers' tools into the conversation.
//!
//! Each server has a listing of names. One that is out of date is followed by a new one and never
//! edited. What the model knows is read from the context itself, so a listing that a cut or a
//! rewind took away comes back.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use throughline_context::{Context, Kind, Note, Origin};

use super::{Agent, Role, Shared};
use crate::base::text::clip;
use crate::tools::mcp::{self, Server, ServerState};
use crate::tools::{Output, SMALL_WINDOW};

/// Starts the source of a listing. The server's name follows.
const SOURCE_PREFIX: &str = "MCP server ";
const STARTING: &str = "Still starting. ToolSearch waits for its tools if you need them now.";
const NO_TOOLS: &str = "It offers no tools now.";
/// The listings together take about a twentieth of the window at most.
const BYTES_PER_WINDOW_TOKEN: f64 = 0.16;

/// The MCP servers' tools that one agent may use. It records nothing itself.
#[derive(Clone, Copy)]
pub struct ServerTools<'a> {
    shared: &'a Shared,
    role: &'a Role,
    context: &'a Context,
}

impl<'a> ServerTools<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        Self {
            shared: agent.shared(),
            role: agent.role(),
            context: agent.context(),
        }
    }

    /// The names of the tools that are known now, for the start of the prompt.
    pub fn listings(self) -> Vec<Note> {
        self.warn_of_problems();
        let mut notes = Vec::new();
        for server in self.shared.host.servers.all() {
            if let Some(listing) = self.listing(server) {
                notes.push(listing_note(&server.name, &listing));
            }
        }
        notes
    }

    /// The notes that bring the listings in the context up to date.
    pub fn changes(self) -> Vec<Note> {
        self.warn_of_problems();
        let mut told = BTreeMap::new();
        for note in self.context.notes(Kind::Listing) {
            if let Some(server) = note.source.strip_prefix(SOURCE_PREFIX) {
                told.insert(server, note.text.as_str());
            }
        }
        let mut notes = Vec::new();
        for server in self.shared.host.servers.all() {
            let Some(listing) = self.listing(server) else {
                continue;
            };
            let is_news = match told.remove(server.name.as_str()) {
                // A resumed conversation's listing will most likely be right again in a moment.
                Some(old) => old != listing && listing != STARTING,
                None => true,
            };
            if is_news {
                notes.extend(replacement(&server.name, &listing));
            }
        }
        // Those that are left have gone, or have nothing more for this agent.
        for (server, old) in told {
            if old != NO_TOOLS {
                notes.extend(replacement(server, NO_TOOLS));
            }
        }
        notes
    }

    /// `ToolSearch`. If it finds nothing, it waits for the servers that are still starting and
    /// looks again.
    pub async fn search(self, search: mcp::Search) -> Result<Output> {
        if let Ok(found) = self.search_known_tools(&search) {
            return Ok(found);
        }
        let servers = &self.shared.host.servers;
        servers.wait_until_started().await;
        let mut problem = match self.search_known_tools(&search) {
            Ok(found) => return Ok(found),
            Err(error) => error.to_string(),
        };
        for server in servers.all() {
            if server.catalog().is_none() {
                problem += &format!("\n{}", server.status_line());
            }
        }
        bail!(problem)
    }

    fn search_known_tools(self, search: &mcp::Search) -> Result<Output> {
        let servers = self.shared.host.servers.all();
        let catalogs: Vec<_> = servers
            .iter()
            .filter_map(|server| server.catalog())
            .collect();
        let mut tools = Vec::new();
        for offer in catalogs.iter().flat_map(|catalog| catalog.tools.values()) {
            if self.role.may_use(&offer.tool.name) {
                tools.push(&offer.tool);
            }
        }
        search.run(&tools, self.context)
    }

    /// `None` if the server has nothing for this agent.
    fn listing(self, server: &Server) -> Option<String> {
        if !self.can_search() {
            return None;
        }
        let Some(catalog) = server.catalog() else {
            return match server.state() {
                ServerState::Pending => Some(STARTING.to_owned()),
                _ => None,
            };
        };
        let names: Vec<&String> = catalog
            .tools
            .keys()
            .filter(|name| self.role.may_use(name))
            .collect();
        if names.is_empty() {
            return None;
        }
        let host = &self.shared.host;
        let bytes_for_all = self.context.window().times(BYTES_PER_WINDOW_TOKEN).0 as usize;
        let room = bytes_for_all / host.servers.all().len();
        let mut text = format!("Tools to load with {}:\n", mcp::SEARCH);
        for (shown, name) in names.iter().enumerate() {
            if text.len() > room {
                text += &format!(
                    "and {} more, which keywords will find\n",
                    names.len() - shown
                );
                break;
            }
            text += &format!("{name}\n");
        }
        if !catalog.instructions.is_empty() {
            text += "\nThe server says: ";
            text += &clip(&catalog.instructions, room / 2);
        }
        Some(host.secrets.scrub(&text).into_owned())
    }

    /// Whether the conversation has `ToolSearch`, or will have it once its tools are fixed.
    fn can_search(self) -> bool {
        match self.context.tools() {
            [] => self.context.window() > SMALL_WINDOW && self.role.may_use(mcp::SEARCH),
            offered => offered.iter().any(|tool| tool.name == mcp::SEARCH),
        }
    }

    fn warn_of_problems(self) {
        let servers = &self.shared.host.servers;
        for server in servers.all() {
            let problem = match server.state() {
                ServerState::Failed(_) | ServerState::NeedsLogin(_) => server.describe(),
                ServerState::Connected(_) if self.role.is_main() && !self.can_search() => format!(
                    "is not used: the conversation needs to begin with a window above \
                     {SMALL_WINDOW} tokens"
                ),
                _ => continue,
            };
            self.shared
                .warn(format!("the MCP server {} {problem}", server.name));
        }
    }
}

fn listing_note(server: &str, text: &str) -> Note {
    Note::new(
        Kind::Listing,
        Origin::Tool,
        format!("{SOURCE_PREFIX}{server}"),
        text,
    )
}

/// A new listing, after a reminder that it takes the place of the old one. The two are apart
/// because the listing holds the server's words, which have no authority.
fn replacement(server: &str, listing: &str) -> [Note; 2] {
    let reminder =
        format!("What the MCP server {server} offers has changed. This replaces any earlier list.");
    [
        Note::reminder("MCP", reminder),
        listing_note(server, listing),
    ]
}
