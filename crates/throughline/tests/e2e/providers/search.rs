//! `WebSearch`.

use serde_json::{Value, json};

use crate::support::{Turn, World, assert_extends, call};

fn search() -> Turn {
    call(
        "WebSearch",
        json!({"query": "rust release", "allowed_domains": ["a.example"]}),
    )
}

fn answer(path: &str) -> Turn {
    let page = |kind| json!({"type": kind, "title": "Notes", "url": "https://a.example/1"});
    let usage = json!({"input_tokens": 0, "output_tokens": 0});
    if path == "/v1/responses" {
        let text = json!({"text": "It is out.", "annotations": [page("url_citation")]});
        let output =
            json!([{"type": "web_search_call", "id": "s"}, {"type": "message", "content": [text]}]);
        let response = json!({"output": output, "usage": usage});
        return Turn::stream(&[json!({"type": "response.completed", "response": response})]);
    }
    let block = |index: u32, block: Value| json!({"type": "content_block_start", "index": index, "content_block": block});
    Turn::stream(&[
        block(0, json!({"type": "server_tool_use", "id": "s"})),
        block(
            1,
            json!({"type": "web_search_tool_result", "content": [page("web_search_result")]}),
        ),
        block(2, json!({"type": "text", "text": "It is "})),
        block(3, json!({"type": "text", "text": "out."})),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
    ])
}

#[test]
fn a_search_is_a_billed_request_apart_with_the_providers_tool_alone() {
    for (model, kind) in [("sonnet", "web_search_20250305"), ("gpt", "web_search")] {
        let world = World::new();
        world
            .server
            .on(|request| (request.purpose == "web-search").then(|| answer(&request.path)));
        world
            .script([search()])
            .ask("go", &["--model", model, "--allowedTools", "WebSearch"]);
        assert_extends(&world.requests_for("work"));
        let tools = world.requests_for("web-search")[0].body["tools"].clone();
        assert_eq!(tools[0]["type"], kind);
        assert_eq!(tools.get(1), None);
        assert!(tools.to_string().contains("a.example"));
        assert_eq!(
            world.last().results(),
            ["It is out.\n\nSources:\n- Notes: https://a.example/1"]
        );
        assert_eq!(world.records("aside")[0]["usage"]["billed"], 0.01);
    }
}

#[test]
fn a_search_needs_permission_and_a_provider_that_has_one() {
    let world = World::new();
    world.script([search()]).ask("go", &[]);
    assert!(world.requests_for("web-search").is_empty());
    assert!(world.last().tools().contains(&"WebSearch".to_owned()));
    world.ask("go", &["--model", "chat/any"]);
    assert!(!world.last().tools().contains(&"WebSearch".to_owned()));
}
