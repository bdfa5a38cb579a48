//! Tools from MCP servers.

mod everything;
mod search;
mod servers;
