//! MCP beyond tools: prompts, resources, roots, the newest protocol and `throughline mcp`.

use tiny_http::{Method, Request, Response};

use super::*;
use crate::support::http::{header, serve};
use crate::support::mcp::{Remote, dispatch, install, local, tool};

/// Answers as a server that has only the protocol of 2026-07-28, and so no `initialize`.
pub(super) fn answer_statelessly(mut request: Request) {
    if *request.method() != Method::Post {
        return drop(request.respond(Response::empty(405)));
    }
    let message: Value = serde_json::from_reader(request.as_reader()).unwrap();
    let mut reply = json!({"jsonrpc": "2.0", "id": message["id"]});
    match result_of(message["method"].as_str().unwrap(), &message["params"]) {
        Some(result) => reply["result"] = result,
        None => reply["error"] = json!({"code": -32601, "message": "no such method"}),
    }
    let response = Response::from_string(reply.to_string());
    let _ = request.respond(response.with_header(header("content-type", "application/json")));
}

fn result_of(method: &str, params: &Value) -> Option<Value> {
    let mut result = match method {
        "server/discover" => json!({
            "supportedVersions": ["2026-07-28"],
            "capabilities": {"tools": {}, "prompts": {}, "resources": {}},
        }),
        "tools/list" => json!({"tools": [tool("where", "")]}),
        "tools/call" if params["inputResponses"].is_null() => {
            return Some(
                json!({"resultType": "input_required", "inputRequests": {"r": {"method": "roots/list"}}}),
            );
        }
        "tools/call" => {
            json!({"content": [{"type": "text", "text": params["inputResponses"]["r"]["roots"][0]["uri"]}]})
        }
        "prompts/list" => {
            json!({"prompts": [{"name": "review", "arguments": [{"name": "file", "required": true}, {"name": "focus"}]}]})
        }
        "prompts/get" => {
            json!({"messages": [{"role": "user", "content": {"type": "text", "text": format!("REVIEW {}", params["arguments"])}}]})
        }
        "resources/list" => json!({"resources": [{"uri": "doc://plan", "name": "The plan"}]}),
        "resources/read" if params["uri"] == "doc://plan" => {
            json!({"contents": [{"uri": "doc://plan", "text": "THE PLAN"}]})
        }
        _ => return None,
    };
    result["resultType"] = json!("complete");
    result["ttlMs"] = json!(0);
    result["cacheScope"] = json!("private");
    Some(result)
}

fn with_hub() -> World {
    let world = World::new();
    install(&world, "hub", json!({"url": serve(answer_statelessly)}));
    world
}

#[test]
fn a_server_of_the_newest_protocol_is_called_and_told_the_roots() {
    let world = with_hub();
    world
        .script([dispatch("mcp__hub__where", json!({}))])
        .ask("go", &[]);
    assert_eq!(
        world.last().results(),
        [format!("file://{}", world.repo.display())]
    );
}

#[test]
fn prompts_and_resources_are_appended_to_the_conversation() {
    let world = with_hub();
    world.ask("hello", &[]);
    world.ask("/mcp__hub__review a.rs the user's errors", &["--continue"]);
    assert!(
        world
            .last()
            .has(r#"REVIEW {"file":"a.rs","focus":"the user's errors"}"#)
    );
    world.ask("follow @hub:doc://plan, please", &["--continue"]);
    assert!(world.last().has("THE PLAN"));
    assert_extends(&world.requests());
}

#[test]
fn a_prompt_without_its_argument_gives_its_usage() {
    with_hub()
        .run(&["-p", "/mcp__hub__review"])
        .fails_with("usage: /mcp__hub__review FILE [FOCUS]");
}

#[test]
fn a_rule_against_a_server_holds_for_its_resources() {
    let world = with_hub();
    let run = world.ask("follow @hub:doc://plan", &["--disallowedTools", "mcp__hub"]);
    assert!(run.stderr.contains("was not attached"));
    assert!(!world.last().has("THE PLAN"));
}

#[test]
fn structured_content_is_shown_unless_the_text_repeats_it() {
    let world = World::new();
    Remote::start([tool("rows", "")]).install(&world);
    let returning = |text: &str| {
        let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"rows": [7]}});
        dispatch("mcp__hub__rows", json!({"result": result}))
    };
    world
        .script([returning("One row."), returning(r#"{"rows": [7]}"#)])
        .ask("go", &[]);
    assert_eq!(
        world.last().results(),
        ["One row.\n{\"rows\":[7]}", r#"{"rows": [7]}"#]
    );
}

#[test]
fn servers_are_added_listed_and_removed() {
    let world = World::new();
    let url = serve(answer_statelessly);
    for scope in ["local", "project", "user"] {
        world
            .run(&["mcp", "add", "--scope", scope, "hub", &url])
            .ok();
        world
            .run(&["mcp", "add", "--scope", scope, "hub", &url])
            .fails_with("already has");
        assert_eq!(
            world.run(&["mcp", "list", "--trust"]).ok().stdout,
            "hub: connected, 1 tool, 1 prompt\n"
        );
        world.run(&["mcp", "remove", "hub"]).ok();
    }
    world
        .run(&["mcp", "remove", "hub"])
        .fails_with("no MCP server named hub");
    world
        .run(&[
            "mcp", "add", "-s", "project", "-e", "A=b=c", "sh", "--", "sh", "-c", "true",
        ])
        .ok();
    let entry =
        json!({"type": "stdio", "command": "sh", "args": ["-c", "true"], "env": {"A": "b=c"}});
    assert_eq!(
        json_in(&world, ".mcp.json"),
        json!({"mcpServers": {"sh": entry}})
    );
}

#[test]
fn claude_codes_own_servers_are_used_and_told_the_project() {
    let world = World::new();
    let repo = world.repo.to_str().unwrap();
    let server = local("echo $CLAUDE_PROJECT_DIR > told");
    let state = json!({"projects": {repo: {"mcpServers": {"mine": server}}, "/other": {"mcpServers": {"theirs": server}}}});
    world.write(world.home.join(".claude.json"), state.to_string());
    assert_eq!(
        world.run(&["mcp", "list"]).ok().stdout,
        "mine: connected, 4 tools\n"
    );
    assert_eq!(world.read("told").trim(), repo);
}

#[test]
fn an_agents_server_is_for_that_agent_alone() {
    let world = World::new();
    let url = serve(answer_statelessly);
    define_helper(
        &world,
        &format!("tools: Read\nmcpServers:\n  - hub:\n      url: {url}"),
    );
    let ask = || dispatch("mcp__hub__where", json!({}));
    world
        .script([delegate(), ask(), say("Helped."), ask()])
        .ask("go", &["--trust", "--allowedTools", "mcp__hub"]);
    assert!(world.requests()[2].results()[0].starts_with("file://"));
    assert!(world.last().results()[1].contains("there is no tool named"));
}

#[test]
fn adding_a_server_leaves_the_projects_file_readable() {
    use std::os::unix::fs::PermissionsExt;

    let world = World::new();
    world.write(".mcp.json", "{}");
    let path = world.repo.join(".mcp.json");
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o644)).unwrap();
    world
        .run(&["mcp", "add", "--scope", "project", "a", "true"])
        .ok();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o644);
}

#[test]
fn a_server_that_its_entry_switches_off_is_not_started() {
    for (field, value, starts) in [
        ("disabled", json!(true), false),
        ("disabled", json!("true"), false),
        ("enabled", json!(false), false),
        ("disabled", json!(false), true),
    ] {
        let world = World::new();
        let mut entry = local("touch started");
        entry[field] = value;
        install(&world, "hub", entry);
        let run = world.ask("go", &[]);
        assert_eq!(world.exists("started"), starts, "{field}");
        assert!(!run.stderr.contains("not supported"), "{run:?}");
    }
}
