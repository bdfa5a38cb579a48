//! Whole responses, options and concessions, through the public interface.

use serde_json::{Value, json};

use crate::{
    BodyOptions, Call, Context, Event, Message, Model, Outcome, Part, Refusal, RefusalKind, Reply,
    Sent, Setup, Stop, ThinkingMode, Timestamp, Tokens, Tool, Usage, Wire,
};

const NOW: Timestamp = Timestamp(0);
pub(super) const WIRES: [Wire; 3] = [Wire::Anthropic, Wire::Responses, Wire::Chat];

fn conversation() -> Context {
    let mut model = Model::new("m", Tokens(200_000));
    model.defers_tools = true;
    let tools = vec![Tool::new("Bash", "Runs a command.", json!({}))];
    let mut context = Context::new();
    for event in [
        Event::Setup(Setup::new(tools, vec!["Be brief.".to_owned()], Vec::new())),
        Event::Model(model),
        Event::User(Message::new("go")),
    ] {
        let _ = context.record(NOW, event);
    }
    context
}

pub(super) fn sent() -> Sent {
    conversation().request(NOW).sent()
}

/// Some thinking, "Looking." and a call, with the nulls that an SDK adds.
fn response(wire: Wire) -> Value {
    let arguments = r#"{"command":"ls"}"#;
    match wire {
        Wire::Anthropic => json!({
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "sealed"},
                {"type": "text", "text": "Looking.", "citations": null},
                {"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": "ls"}},
            ],
            "stop_reason": "tool_use",
            "usage": {"input_tokens": 30, "cache_read_input_tokens": 70, "output_tokens": 9},
        }),
        Wire::Responses => json!({
            "status": "completed",
            "error": null,
            "output": [
                {"type": "reasoning", "id": "rs", "encrypted_content": "sealed", "status": null},
                {"type": "message", "id": "msg", "content": [{"text": "Looking."}]},
                {"type": "function_call", "call_id": "a", "name": "Bash", "arguments": arguments},
            ],
            "usage": {
                "input_tokens": 100,
                "input_tokens_details": {"cached_tokens": 70},
                "output_tokens": 9,
            },
        }),
        Wire::Chat => json!({
            "choices": [{
                "finish_reason": "tool_calls",
                "message": {
                    "content": "Looking.",
                    "refusal": null,
                    "reasoning_content": "sealed",
                    "tool_calls": [{"id": "a", "function": {"name": "Bash", "arguments": arguments}}],
                },
            }],
            "usage": {"prompt_tokens": 100, "completion_tokens": 9},
            "timings": {"cache_n": 70},
        }),
    }
}

#[test]
fn a_whole_response_reads_alike_in_each_format() {
    for wire in WIRES {
        let reply = wire.reply(sent(), &response(wire)).unwrap();
        let call = Call::new("a", "Bash", json!({"command": "ls"}));
        let usage = Usage::new(Tokens(30), Some(Tokens(70)), Tokens(0), Tokens(9));
        assert_eq!(reply.text(), "Looking.", "{wire:?}");
        assert_eq!(reply.calls().collect::<Vec<_>>(), [&call], "{wire:?}");
        assert_eq!(reply.stop, Stop::Done, "{wire:?}");
        assert_eq!(reply.usage, Some(usage), "{wire:?}");
    }
}

#[test]
fn the_thinking_of_a_whole_response_goes_back_without_an_sdks_nulls() {
    for wire in WIRES {
        let mut context = conversation();
        let reply = wire.reply(sent(), &response(wire)).unwrap();
        let _ = context.record(NOW, Event::Reply(reply));
        let _ = context.record(NOW, Event::Result(Outcome::new("a", "a.txt")));
        let body = wire
            .body(&context.request(NOW), &BodyOptions::new())
            .to_string();
        assert!(body.contains("sealed"), "{body}");
        assert!(!body.contains("null"), "{body}");
    }
}

#[test]
fn a_whole_response_says_when_it_was_cut_off() {
    for (wire, field, reason) in [
        (Wire::Anthropic, "/stop_reason", "max_tokens"),
        (Wire::Responses, "/status", "incomplete"),
        (Wire::Chat, "/choices/0/finish_reason", "length"),
    ] {
        let mut response = response(wire);
        *response.pointer_mut(field).unwrap() = reason.into();
        assert_eq!(wire.reply(sent(), &response).unwrap().stop, Stop::CutOff);
    }
}

#[test]
fn an_error_or_another_formats_body_is_never_a_reply() {
    let error =
        json!({"error": {"type": "invalid_request_error", "message": "prompt is too long"}});
    for wire in WIRES {
        let refusal = wire.reply(sent(), &error).unwrap_err();
        assert!(
            matches!(refusal.kind, RefusalKind::Overflow { .. }),
            "{refusal:?}"
        );
        for other in WIRES.into_iter().filter(|&other| other != wire) {
            let refusal = wire.reply(sent(), &response(other)).unwrap_err();
            assert!(
                refusal.message.contains("not a reply in this format"),
                "{refusal}"
            );
        }
    }
}

#[test]
fn events_that_only_keep_the_connection_open_are_told_from_those_that_do_more() {
    let fragment =
        json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "{"}}]}}]});
    for (wire, event, is_ping) in [
        (Wire::Anthropic, json!({"type": "ping"}), true),
        (
            Wire::Anthropic,
            json!({"type": "content_block_delta", "delta": {"partial_json": "{"}}),
            false,
        ),
        (Wire::Responses, json!({"type": "keepalive"}), true),
        (
            Wire::Responses,
            json!({"type": "response.in_progress"}),
            true,
        ),
        (
            Wire::Responses,
            json!({"type": "response.function_call_arguments.delta"}),
            false,
        ),
        (Wire::Chat, json!({"choices": []}), true),
        (
            Wire::Chat,
            json!({"choices": [{"delta": {"role": "assistant", "content": ""}}]}),
            true,
        ),
        (Wire::Chat, fragment, false),
    ] {
        let mut decoder = wire.decoder(sent());
        decoder.event(&event.to_string()).unwrap();
        assert_eq!(decoder.progress() == 0, is_ping, "{event}");
    }
}

#[test]
fn an_http_response_is_read_as_an_error_a_body_or_a_stream() {
    let read = |status, body: &str| Wire::Chat.response(sent(), status, body);
    let stream = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\ndata: [DONE]";
    assert_eq!(read(200, stream).unwrap().text(), "Hi");
    assert_eq!(
        read(200, &response(Wire::Chat).to_string()).unwrap().text(),
        "Looking."
    );
    assert_eq!(
        read(413, "too big").unwrap_err().kind,
        RefusalKind::TooLarge
    );
    assert_eq!(
        read(200, "<html>").unwrap_err().kind,
        RefusalKind::Unreachable
    );
}

#[test]
fn a_body_that_is_not_streamed_has_no_stream_options() {
    let options = BodyOptions::new().with_stream(false);
    let body = Wire::Chat.body(&conversation().request(NOW), &options);
    assert_eq!(body["stream"], false);
    assert_eq!(body.get("stream_options"), None);
}

#[test]
fn a_renewal_is_the_same_body_with_no_output_unless_thinking_has_a_budget() {
    let context = conversation();
    let request = context.request(NOW);
    let adaptive = BodyOptions::new().with_thinking(ThinkingMode::Adaptive);
    let mut expected = Wire::Anthropic.body(&request, &adaptive);
    expected["max_tokens"] = 0.into();
    expected["stream"] = false.into();
    assert_eq!(
        Wire::Anthropic.renewal_body(&request, &adaptive),
        Some(expected)
    );

    let budget = BodyOptions::new().with_thinking(ThinkingMode::Budget);
    assert_eq!(Wire::Anthropic.renewal_body(&request, &budget), None);
}

#[test]
fn only_the_field_that_is_refused_is_given_up_and_only_once() {
    let context = conversation();
    let request = context.request(NOW);
    for (wire, field) in [
        (Wire::Anthropic, "thinking"),
        (Wire::Anthropic, "output_config"),
        (Wire::Responses, "prompt_cache_key"),
        (Wire::Responses, "include"),
        (Wire::Responses, "reasoning"),
        (Wire::Chat, "stream_options"),
        (Wire::Chat, "reasoning_effort"),
        (Wire::Chat, "cache_control"),
    ] {
        let mut options = BodyOptions::new()
            .with_thinking(ThinkingMode::Adaptive)
            .with_effort("high")
            .with_cache_key("key")
            .with_field("cache_control", json!({"type": "ephemeral"}));
        let mut expected = wire.body(&request, &options);
        expected
            .as_object_mut()
            .unwrap()
            .shift_remove(field)
            .unwrap();
        let refusal = Refusal::new(RefusalKind::Invalid, format!("unknown field '{field}'"));

        let change = options.concede(wire, &request, &refusal);
        assert_eq!(change, Some(format!("without `{field}`")));
        assert_eq!(
            wire.body(&request, &options).to_string(),
            expected.to_string()
        );
        assert_eq!(options.concede(wire, &request, &refusal), None);
    }
}

/// Has Anthropic's format give way to `refusal`, and returns the body before and after.
fn bodies_around(context: &Context, now: Timestamp, refusal: &str) -> [String; 2] {
    let request = context.request(now);
    let mut options = BodyOptions::new();
    let before = Wire::Anthropic.body(&request, &options);
    let refusal = Refusal::new(RefusalKind::Invalid, refusal);
    options
        .concede(Wire::Anthropic, &request, &refusal)
        .unwrap();
    let after = Wire::Anthropic.body(&request, &options);
    [before.to_string(), after.to_string()]
}

#[test]
fn markers_lose_their_lifetime_or_go_altogether_as_the_server_demands() {
    let mut context = conversation();
    let usage = Usage::new(Tokens(0), Some(Tokens(0)), Tokens(5_000), Tokens(9));
    let reply = Reply::new(
        sent(),
        vec![Part::Text("Done.".into())],
        Stop::Done,
        Some(usage),
    );
    let _ = context.record(NOW, Event::Reply(reply));
    let after_a_pause = Timestamp(600_000);
    let _ = context.record(after_a_pause, Event::User(Message::new("more")));

    let [before, after] =
        bodies_around(&context, after_a_pause, "cache_control.ttl: not permitted");
    assert_eq!(after, before.replace(r#","ttl":"1h""#, ""));
    let [_, after] = bodies_around(&context, after_a_pause, "cache_control: not permitted");
    assert!(!after.contains("cache_control"), "{after}");
}

#[test]
fn a_deferred_tool_is_sent_in_full_to_a_server_that_cannot_defer() {
    let mut context = conversation();
    let reply = Wire::Anthropic
        .reply(sent(), &response(Wire::Anthropic))
        .unwrap();
    let _ = context.record(NOW, Event::Reply(reply));
    let mut outcome = Outcome::new("a", "Loaded.");
    outcome
        .tools
        .push(Tool::new("t", "A late tool.", json!({})));
    let _ = context.record(NOW, Event::Result(outcome));

    let [before, after] = bodies_around(&context, NOW, "unknown block: tool_reference");
    let expected = before.replace(r#","defer_loading":true"#, "").replace(
        r#"{"type":"tool_reference","tool_name":"t"}"#,
        r#"{"type":"text","text":"t is available."}"#,
    );
    assert_eq!(after, expected);
}
