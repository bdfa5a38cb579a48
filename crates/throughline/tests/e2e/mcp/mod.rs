//! MCP, WebFetch, monitoring, the demo and the doctor.

mod everything;
mod fixtures;
mod search;
mod servers;
mod web_fetch;
