//! What a user brings from Claude Code: conversations, hooks, agents, worktrees and MCP servers.

mod conversations;
mod hooks;
mod inert;
mod login;
mod servers;
mod worktrees;

use serde_json::{Value, json};

use crate::support::*;

const SETTINGS: &str = ".claude/settings.json";

fn command(script: &str) -> Value {
    json!({"type": "command", "command": script})
}

/// A hook that prints `output` as its `hookSpecificOutput`.
fn answering(output: Value) -> Value {
    command(&format!(
        "cat <<'END'\n{}\nEND",
        json!({"hookSpecificOutput": output})
    ))
}

fn set_hook(world: &World, event: &str, matcher: &str, hook: Value) {
    let settings = json!({"hooks": {event: [{"matcher": matcher, "hooks": [hook]}]}});
    world.write(SETTINGS, settings.to_string());
}

/// Defines the agent `helper`, with more lines in its `header`.
fn define_helper(world: &World, header: &str) {
    let text = format!("---\nname: helper\ndescription: helps\n{header}\n---\nHelp.\n");
    world.write(".claude/agents/helper.md", text);
}

fn delegate() -> Turn {
    call(
        "Agent",
        json!({"description": "help", "prompt": "help", "subagent_type": "helper"}),
    )
}

fn json_in(world: &World, path: &str) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}
