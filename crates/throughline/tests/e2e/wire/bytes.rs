//! Snapshots of what the binary sends. These bytes steer the model, and a change to them voids
//! every cached prefix, so each change should be seen in review. To accept one, run this file with
//! `INSTA_UPDATE=always` and read the diff.

use insta::assert_snapshot;
use regex::Regex;
use serde_json::Value;

use crate::support::{Seen, Turn, WIRES, World, calls, read};

/// The second request of a conversation: it holds instructions, thinking, prose, a result and an
/// error.
fn second_request(world: &World, args: &[&str]) -> Seen {
    let first_reply = Turn {
        thinking: "The note may say.".to_owned(),
        text: "I will look.".to_owned(),
        ..calls([read("note.txt"), read("missing.txt")])
    };
    world
        .write("CLAUDE.md", "Use tabs.\n")
        .write("note.txt", "Buy milk.\n")
        .script([first_reply])
        .ask("What is there to do?", args);
    world.last()
}

/// `text` with a name in place of whatever differs from run to run.
fn steady(world: &World, text: &str) -> String {
    let mut text = text.replace(world.repo.parent().unwrap().to_str().unwrap(), "[scratch]");
    for (pattern, name) in [
        (r"\d{4}-\d\d-\d\d", "[date]"),
        (r"\b(linux|macos)\b", "[platform]"),
        (r"\b([0-9a-f]{12}|[0-9a-f]{32})\b", "[digest]"),
        (r"\bsig[0-9a-f]{8,}\b", "[signature]"),
    ] {
        text = Regex::new(pattern)
            .unwrap()
            .replace_all(&text, name)
            .into_owned();
    }
    text
}

fn pretty(value: &Value) -> String {
    serde_json::to_string_pretty(value).unwrap()
}

fn system_prompt(request: &Seen) -> String {
    request.texts("system").join("\n\n[next block]\n\n")
}

#[test]
fn the_system_prompt_and_the_tools() {
    let request = second_request(&World::new(), &[]);
    assert_snapshot!("system_prompt", system_prompt(&request));
    assert_snapshot!("tools", pretty(&request.body["tools"]));
}

#[test]
fn the_system_prompt_and_the_tools_for_a_small_window() {
    let request = second_request(&World::new(), &["--context-window", "16k"]);
    assert_snapshot!("small_window_system_prompt", system_prompt(&request));
    assert_snapshot!("small_window_tools", pretty(&request.body["tools"]));
}

/// Leaves out what has a snapshot of its own: the system prompt, and all of the tools but the shape
/// of the first.
fn abridge(request: &Seen) -> Value {
    let mut body = request.body.clone();
    body["tools"].as_array_mut().unwrap().truncate(1);
    for pointer in [
        "/system/0/text",
        "/input/0/content/0/text",
        "/tools/0/description",
        "/tools/0/input_schema",
        "/tools/0/parameters",
        "/tools/0/function/description",
        "/tools/0/function/parameters",
    ] {
        if let Some(value) = body.pointer_mut(pointer) {
            *value = "[left out]".into();
        }
    }
    if body["messages"][0]["role"] == "system" {
        body["messages"][0]["content"] = "[left out]".into();
    }
    body
}

#[test]
fn a_request_in_each_format() {
    for (format, model) in ["anthropic", "responses", "chat"].into_iter().zip(WIRES) {
        let world = World::new();
        let request = second_request(&world, &["--model", model, "--effort", "high"]);
        let mut lines = vec![format!("POST {}", request.path)];
        for name in [
            "content-type",
            "x-agent-purpose",
            "anthropic-version",
            "x-api-key",
            "authorization",
        ] {
            if let Some(value) = request.header(name) {
                lines.push(format!("{name}: {value}"));
            }
        }
        let body = steady(&world, &pretty(&abridge(&request)));
        let text = format!("{}\n\n{body}", lines.join("\n"));
        assert_snapshot!(format!("{format}_request"), text);
    }
}
