//! What arrives in a reply is kept, or the user is told that it was not.

use serde_json::{Value, json};

use crate::support::mcp::{Remote, dispatch, tool};
use crate::support::{Turn, World, say};

const CHAT: [&str; 2] = ["--model", "chat/any"];
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn chunks(deltas: impl IntoIterator<Item = Value>, reason: &str) -> Turn {
    let mut events = Vec::new();
    for delta in deltas {
        events.push(json!({"choices": [{"delta": delta}]}));
    }
    events.push(json!({"choices": [{"delta": {}, "finish_reason": reason}]}));
    Turn::stream(&events)
}

fn call_with_id(id: &str) -> Value {
    let function = json!({"name": "Bash", "arguments": r#"{"command": "true"}"#});
    json!({"tool_calls": [{"index": 0, "id": id, "function": function}]})
}

/// The model's first message, as it went back in the last request.
fn replayed(world: &World) -> Value {
    world.last().body["messages"][2].clone()
}

#[test]
fn content_in_parts_gives_its_text_and_names_what_is_left_out() {
    let thought = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let parts = json!([thought, {"type": "text", "text": "Keep "}, {"type": "audio"}]);
    let world = World::new();
    world.script([chunks(
        [json!({"content": parts}), json!({"content": "it."})],
        "stop",
    )]);
    let run = world.ask("go", &CHAT);
    assert_eq!(run.stdout, "Keep it.\n");
    assert!(run.stderr.contains("`audio`"), "{run:?}");
}

#[test]
fn thinking_in_tags_is_no_part_of_the_answer_wherever_it_is_split() {
    let content = "<think>a < b</think>\n\nUse <think> tags.";
    for step in [1, 5, content.len()] {
        let pieces = content.as_bytes().chunks(step);
        let deltas = pieces.map(|piece| json!({"content": str::from_utf8(piece).unwrap()}));
        let world = World::new();
        world.script([chunks(deltas, "stop")]);
        assert_eq!(world.ask("go", &CHAT).stdout, "Use <think> tags.\n");
        world.ask("more", &["-c"]);
        assert_eq!(replayed(&world)["content"], content);
    }
}

#[test]
fn fragments_of_signed_reasoning_go_back_as_one_block() {
    for (field, kind, words) in [
        ("reasoning_details", "reasoning.text", "text"),
        ("thinking_blocks", "thinking", "thinking"),
    ] {
        let fragments = [
            json!({field: [{"type": kind, "index": 0, words: "One "}]}),
            json!({field: [{"type": kind, "index": 0, words: "two."}]}),
            json!({field: [{"type": kind, "index": 0, "signature": "sealed"}]}),
            call_with_id("a"),
        ];
        let world = World::new();
        world
            .script([chunks(fragments, "tool_calls")])
            .ask("go", &CHAT);
        let blocks = replayed(&world)[field].as_array().unwrap().clone();
        assert_eq!(blocks.len(), 1);
        assert_eq!(blocks[0][words], "One two.");
        assert_eq!(blocks[0]["signature"], "sealed");
    }
}

#[test]
fn half_a_reply_that_the_server_aborted_is_not_the_answer() {
    let world = World::new();
    let half = chunks(
        [json!({"content": "Drop the"})],
        "insufficient_system_resource",
    );
    world.script([half, say("whole")]);
    assert_eq!(world.ask("go", &CHAT).stdout, "whole\n");
}

#[test]
fn an_id_that_carries_a_signature_goes_back_whole_and_a_missing_one_gets_the_strictest_form() {
    let long = format!("call_1__thought__{}", "c2ln+/".repeat(30));
    let world = World::new();
    world.script([&*long, ""].map(|id| chunks([call_with_id(id)], "tool_calls")));
    world.ask("go", &CHAT);
    let results = world
        .last()
        .blocks
        .into_iter()
        .filter(|block| block.kind == "result");
    let ids: Vec<String> = results.map(|block| block.id).collect();
    assert_eq!(ids[0], long);
    assert_eq!(ids[1].len(), 9);
    assert!(ids[1].bytes().all(|byte| byte.is_ascii_alphanumeric()));
}

#[test]
fn a_failed_result_with_an_image_says_so_in_words() {
    let world = World::new();
    let _remote = Remote::start([tool("shot", "Takes a screenshot")]).install(&world);
    let image = json!({"type": "image", "mimeType": "image/png", "data": PIXEL});
    let result = json!({"result": {"content": [image], "isError": true}});
    world
        .script([dispatch("mcp__hub__shot", result)])
        .ask("go", &[]);
    let block = &world.last().body["messages"][2]["content"][0];
    assert_eq!(block.get("is_error"), None);
    assert_eq!(block["content"][0]["text"], "The call failed.");
}

#[test]
fn claudes_reason_for_declining_reaches_the_user() {
    let details = json!({"category": "cyber", "explanation": "It looks like an exploit."});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}});
    let world = World::new();
    world.script([Turn::stream(&[end])]);
    world
        .run(&["-p", "go"])
        .fails_with("cyber: It looks like an exploit.");
}

#[test]
fn the_cost_that_a_router_reports_is_the_cost() {
    let usage = json!({"prompt_tokens": 2000, "completion_tokens": 5, "cost": 0.25});
    let choice = json!({"delta": {"content": "Hi"}, "finish_reason": "stop"});
    let world = World::new();
    world.script([Turn::stream(&[
        json!({"choices": [choice], "usage": usage}),
    ])]);
    let run = world.ask("go", &[CHAT[0], CHAT[1], "--output-format", "json"]);
    assert_eq!(run.events()[0]["total_cost_usd"], 0.25);
}
