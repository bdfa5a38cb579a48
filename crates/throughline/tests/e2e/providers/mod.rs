//! Services, networks and servers that differ from the plain case.

mod clouds;
mod content;
mod live;
mod models;
mod network;
mod recorder;
mod recovery;
mod search;

use crate::support::{Run, World};

/// Runs the binary with more variables. An empty value removes one.
fn run_with(world: &World, variables: &[(&str, &str)], args: &[&str]) -> Run {
    let mut command = world.command(args);
    for (name, value) in variables {
        if value.is_empty() {
            command.env_remove(name);
        } else {
            command.env(name, value);
        }
    }
    command.output().unwrap().into()
}
