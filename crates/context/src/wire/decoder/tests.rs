use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::wire::tests::{WIRES, sent};
use crate::{Call, Part, Refusal, RefusalKind, Reply, Wire};

fn decode(wire: Wire, chunks: &[&[u8]]) -> Result<Reply, Refusal> {
    let mut decoder = wire.decoder(sent());
    for chunk in chunks {
        decoder.feed(chunk)?;
    }
    decoder.finish()
}

fn encode(events: &[Value], ending: &str) -> Vec<u8> {
    events
        .iter()
        .flat_map(|event| format!(": ping{ending}data: {event}{ending}{ending}").into_bytes())
        .collect()
}

/// A reply of `prose` and one call, in which each fragment holds `step` characters.
fn reply(wire: Wire, prose: &str, input: &Value, step: usize) -> Vec<Value> {
    let pieces = |text: &str| {
        text.chars()
            .collect::<Vec<_>>()
            .chunks(step)
            .map(String::from_iter)
            .collect::<Vec<_>>()
    };
    let words = pieces(prose).into_iter();
    let fragments = pieces(&input.to_string()).into_iter();
    let mut events = Vec::new();
    match wire {
        Wire::Anthropic => {
            let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
            let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            events.push(start(0, json!({"type": "text", "text": ""})));
            events.extend(words.map(|text| delta(0, json!({"text": text}))));
            events.push(start(
                1,
                json!({"type": "tool_use", "id": "a", "name": "Bash"}),
            ));
            events.extend(fragments.map(|text| delta(1, json!({"partial_json": text}))));
            events.push(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}));
        }
        Wire::Responses => {
            let done = |item| json!({"type": "response.output_item.done", "item": item});
            events.extend(
                words.map(|text| json!({"type": "response.output_text.delta", "delta": text})),
            );
            events.push(done(
                json!({"type": "message", "content": [{"text": prose}]}),
            ));
            events.push(done(
                json!({"type": "function_call", "call_id": "a", "name": "Bash", "arguments": input.to_string()}),
            ));
            events.push(json!({"type": "response.completed"}));
        }
        Wire::Chat => {
            events.extend(words.map(|text| json!({"choices": [{"delta": {"content": text}}]})));
            events.extend(fragments.map(|text| fragment(Some(0), "a", "Bash", text.into())));
            events.push(json!({"choices": [{"finish_reason": "tool_calls"}]}));
        }
    }
    events
}

fn fragment(index: Option<u64>, id: &str, name: &str, arguments: Value) -> Value {
    let call =
        json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    json!({"choices": [{"delta": {"tool_calls": [call]}}]})
}

#[test]
fn calls_are_told_apart_however_a_server_numbers_them() {
    let first = json!(r#"{"n":1}"#);
    let second = json!(r#"{"n":2}"#);
    let quirks = [
        (
            "all at index 0",
            vec![
                fragment(Some(0), "a", "Read", first.clone()),
                fragment(Some(0), "b", "Read", second.clone()),
            ],
        ),
        (
            "no index or id",
            vec![
                fragment(None, "", "Read", first.clone()),
                fragment(None, "", "Read", second.clone()),
            ],
        ),
        (
            "one id twice",
            vec![
                fragment(Some(0), "a", "Read", first.clone()),
                fragment(Some(1), "a", "Read", second.clone()),
            ],
        ),
        (
            "objects",
            vec![
                fragment(Some(0), "a", "Read", json!({"n": 1})),
                fragment(Some(1), "b", "Read", json!({"n": 2})),
            ],
        ),
        (
            "interleaved, and named again at the end",
            vec![
                fragment(Some(0), "a", "Read", json!(r#"{"n""#)),
                fragment(Some(1), "b", "Read", second.clone()),
                fragment(Some(0), "", "", json!(":1}")),
                fragment(Some(1), "b", "Read", json!("")),
            ],
        ),
    ];
    for (quirk, events) in quirks {
        let reply = decode(Wire::Chat, &[&encode(&events, "\n"), b"data: [DONE]"]).unwrap();
        let inputs: Vec<_> = reply.calls().map(|call| call.input.clone()).collect();
        assert_eq!(inputs, [json!({"n": 1}), json!({"n": 2})], "{quirk}");
    }
}

/// JSON made of the formats' own words, so that it gets past the first match on a type.
fn plausible_json() -> impl Strategy<Value = Value> {
    const KEYS: &str = "type index delta content_block message usage choices tool_calls function name arguments id item \
        response output content text partial_json input stop_reason finish_reason input_tokens prompt_tokens \
        cache_read_input_tokens reasoning_details reasoning_content phase error code";
    const WORDS: &str = "message_start content_block_start content_block_delta message_delta response.output_item.done \
        response.completed response.failed tool_use text thinking function_call reasoning message stop { } {} é";
    let word = |list: &'static str| {
        select(list.split_whitespace().collect::<Vec<_>>()).prop_map(str::to_owned)
    };
    let numbers = select(vec![
        json!(0),
        json!(1),
        json!(-1),
        json!(u64::MAX),
        json!(0.5),
        Value::Null,
    ]);
    prop_oneof![word(WORDS).prop_map(Value::from), numbers].prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((word(KEYS), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

/// Puts `new` in place of the node that `path` leads to.
fn graft(value: &mut Value, path: &[Index], new: Value) {
    let mut children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    match path.split_first().filter(|_| !children.is_empty()) {
        Some((step, rest)) => graft(children.swap_remove(step.index(children.len())), rest, new),
        None => *value = new,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_reply_is_the_same_wherever_its_bytes_are_split(
        wire in select(&WIRES),
        (prose, command) in (any::<String>(), any::<String>()),
        (step, chunk) in (1..9_usize, 1..40_usize),
        ending in select(vec!["\n", "\r\n"]),
    ) {
        let input = json!({"command": command});
        let bytes = encode(&reply(wire, &prose, &input, step), ending);
        let assembled = decode(wire, &bytes.chunks(chunk).collect::<Vec<_>>()).unwrap();
        prop_assert_eq!(assembled.parts, [Part::Text(prose), Part::Call(Call::new("a", "Bash", input))]);
    }

    #[test]
    fn a_stream_that_ends_early_is_never_a_reply(wire in select(&WIRES), prose in any::<String>(), end in any::<Index>()) {
        let bytes = encode(&reply(wire, &prose, &json!({"command": "ls"}), 3), "\n");
        let failure = decode(wire, &[&bytes[..end.index(bytes.trim_ascii_end().len())]]).unwrap_err();
        let is_retried = matches!(failure.kind, RefusalKind::Transient { .. } | RefusalKind::Unreachable);
        prop_assert!(is_retried, "{failure:?}");
    }

    #[test]
    fn a_garbled_stream_gives_a_failure_or_a_reply_that_the_log_can_hold(
        wire in select(&WIRES),
        grafts in prop::collection::vec((prop::collection::vec(any::<Index>(), 1..8), plausible_json()), 0..4),
        noise in prop::option::weighted(0.2, (any::<Index>(), any::<u8>())),
    ) {
        let mut events = Value::from(reply(wire, "héllo", &json!({"command": "ls"}), 6));
        for (path, new) in grafts {
            graft(&mut events, &path, new);
        }
        let mut bytes = encode(events.as_array().unwrap(), "\n");
        if let Some((at, byte)) = noise {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(Reply { parts, .. }) = decode(wire, &[&bytes]) {
            prop_assert_eq!(serde_json::from_str::<Vec<Part>>(&json!(parts).to_string()).unwrap(), parts);
        }
    }
}
