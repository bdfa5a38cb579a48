//! Runs the real binary against a scripted provider, and asserts on the requests it sends and the files it leaves.
//! One test program, so that it is linked once.

mod agents;
mod claude_code;
mod demo;
mod doctor;
mod guard;
mod headless;
mod inspect;
mod mcp;
mod monitoring;
mod programs;
mod project;
mod providers;
mod recall;
mod reliability;
mod session;
mod structure;
mod support;
mod terminal;
mod tools;
mod web_fetch;
mod wire;
