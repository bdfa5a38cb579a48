//! MCP, WebFetch, monitoring, the demo and the doctor.

mod demo;
mod doctor;
mod everything;
mod fixtures;
mod monitoring;
mod search;
mod servers;
mod web_fetch;
