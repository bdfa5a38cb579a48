//! Servers as they really behave.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::*;

#[test]
fn passing_faults_are_retried_with_the_same_request_and_leave_no_trace() {
    let half = [
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "HALF"}}),
        json!({"type": "response.output_text.delta", "delta": "HALF", "choices": [{"delta": {"content": "HALF"}}]}),
    ];
    let overloaded =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for model in WIRES {
        let world = World::new();
        let broken = [
            Turn::stream(&half),
            Turn::stream(&[&half[..], std::slice::from_ref(&overloaded)].concat()),
        ];
        world
            .script(broken)
            .script([408, 429, 500, 529].map(|status| Turn::error(status, "later")));
        assert_eq!(world.ask("go", &["--model", model]).stdout, "done\n");
        let requests = world.requests();
        assert!(
            requests.len() == 7
                && requests
                    .iter()
                    .all(|request| request.body == requests[0].body)
        );
        assert!(!world.read(world.transcript()).contains("HALF"));
    }
}

#[test]
fn what_no_retry_will_clear_is_reported_at_once() {
    let cap = json!({"error": {"message": "Spend cap reached", "details": {"error_code": "enforced_spend_limit_reached"}}});
    for (refusal, message) in [
        (Turn::http(429, "", &cap.to_string()), "Spend cap reached"),
        (
            Turn::http(429, "retry-after: 7200\r\n", "{}"),
            "try again in 120 minutes",
        ),
        (
            Turn::http(503, "x-should-retry: false\r\n", "retired"),
            "retired",
        ),
        (
            Turn::http(308, "location: /elsewhere\r\n", ""),
            "redirects are not followed",
        ),
        (
            Turn::error(401, &format!("bad key {KEY}")),
            "check the API key",
        ),
        (Turn::error(404, "no such model"), "check the model name"),
    ] {
        let world = World::new();
        let run = world
            .script([refusal])
            .run(&["-p", "go"])
            .fails_with(message);
        assert!(world.requests().len() == 1 && !run.stderr.contains(KEY));
        assert_answers(&world);
    }
}

#[test]
fn retries_wait_as_told_and_come_to_an_end() {
    let world = World::new();
    world
        .script([Turn::http(429, "retry-after: 0.2\r\n", "{}")])
        .script(vec![Turn::error(529, "Overloaded"); 8]);
    let run = world
        .run(&["-p", "go"])
        .fails_with("error: HTTP 529: Overloaded");
    assert!(run.stderr.contains("trying again in 0.2 s") && world.requests().len() == 9);
}

#[test]
fn an_address_that_is_not_a_provider_is_named_as_the_problem() {
    let world = World::new();
    world.script([Turn::http(200, "", "<html>Sign in</html>")]);
    let run = world
        .command(&["-p", "go"])
        .env("CLAUDE_CODE_MAX_RETRIES", "0")
        .output()
        .unwrap();
    Run::from(run).fails_with("not an event stream (check the base URL): <html>Sign in");
}

/// Runs against a server that sends `events` and then holds the connection open in silence.
fn run_against_silence(events: &'static str, patience_ms: &str) -> Run {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut connection, _) = listener.accept().unwrap();
        assert!(connection.read(&mut [0; 64]).unwrap() > 0);
        write!(connection, "HTTP/1.1 200 OK\r\n\r\n{events}").unwrap();
        let _ = connection.read_to_end(&mut Vec::new());
    });
    let world = World::new();
    let mut command =
        world.command(&["-p", "go", "--model", "chat/any", "--context-window", "32k"]);
    command.envs([
        ("OPENAI_BASE_URL", &*url),
        ("API_TIMEOUT_MS", patience_ms),
        ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ]);
    command.output().unwrap().into()
}

#[test]
fn a_stalled_stream_is_given_up_and_a_finished_one_is_not_waited_on() {
    run_against_silence("data: {}\n\n", "300").fails_with("the provider sent nothing for 300ms");
    let whole = "data: {\"choices\":[{\"delta\":{\"content\":\"Hi\"}}]}\n\ndata: [DONE]\n\n";
    assert_eq!(run_against_silence(whole, "3600000").ok().stdout, "Hi\n");
}

#[test]
fn an_overflow_inside_a_stream_is_mended_like_any_other() {
    let error = json!({"type": "error", "code": "context_length_exceeded", "message": "Your input exceeds the context window."});
    let old_llama =
        "error: {\"code\":400,\"message\":\"the request exceeds the available context size\"}\n\n";
    for (model, refusal) in [
        (WIRES[1], Turn::stream(&[error])),
        (WIRES[2], Turn::http(200, "", old_llama)),
    ] {
        let world = World::new();
        script_reads(&world, 8, 150);
        world.script([refusal]).ask("go", &["--model", model]);
        assert!(world.last().tokens() < world.requests()[8].tokens() * 3 / 4);
    }
}

#[test]
fn a_reply_that_is_cut_off_goes_on_and_a_refusal_stops_without_running_anything() {
    for model in WIRES {
        let world = World::new();
        world.script([
            Turn {
                stop: Some("max_tokens"),
                ..say("First half, ")
            },
            say("second half."),
        ]);
        assert_eq!(
            world.ask("go", &["--model", model]).stdout,
            "First half, second half.\n"
        );
        for refusal in [say(""), bash("touch ran")] {
            world.script([Turn {
                stop: Some("refusal"),
                ..refusal
            }]);
            world
                .run(&["--continue", "--allowedTools", "Bash", "-p", "more"])
                .fails_with("declined");
        }
        assert_answers(&world);
        assert!(!world.exists("ran"));
    }
}

#[test]
fn a_paused_or_empty_reply_is_asked_to_go_on_but_not_for_ever() {
    let world = World::new();
    world.script([
        Turn {
            stop: Some("pause_turn"),
            ..say("")
        },
        say("Resumed."),
    ]);
    assert_eq!(world.ask("go", &[]).stdout, "Resumed.\n");
    assert_eq!(
        world.script([say(""), say("Awake.")]).ask("go", &[]).stdout,
        "Awake.\n"
    );
    world.script(vec![
        Turn {
            stop: Some("model_context_window_exceeded"),
            ..say("so")
        };
        4
    ]);
    world.run(&["-p", "go"]).fails_with("keep being cut off");
}

#[test]
fn malformed_calls_get_an_error_each_and_the_job_goes_on() {
    let world = World::new();
    let call =
        |id, name, arguments| json!({"id": id, "function": {"name": name, "arguments": arguments}});
    let deep = format!("{{\"command\":{}{}}}", "[".repeat(5000), "]".repeat(5000));
    let mut signed = call("a", "Bash", r#"{"command":"echo fine"}"#);
    signed["extra_content"] = json!({"google": {"thought_signature": "opaque"}});
    let calls = [
        signed,
        call("a", "Read", ""),
        call("", "no such", "{}"),
        call("b c", "Write", "{\"file_pa"),
        call("d", "Bash", &deep),
    ];
    world.script([Turn::stream(&[
        json!({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]}),
    ])]);
    world.ask("go", &["--model", "chat/any"]);
    assert_answers(&world);
    let expected = [
        "fine",
        "missing field `file_path`",
        "no tool named",
        "not a JSON object",
        "not a JSON object",
    ];
    assert_eq!(world.last().results().len(), expected.len());
    world
        .last()
        .results()
        .iter()
        .zip(expected)
        .for_each(|(result, part)| assert_has(result, &[part]));
    assert_has(
        &world.last().body.to_string(),
        &[r#""thought_signature":"opaque""#],
    );
}

#[test]
fn requests_give_way_to_what_a_strict_server_insists_on() {
    fn messages(request: &Seen) -> &[Value] {
        request.body["messages"].as_array().unwrap()
    }
    type Accepts = fn(&Seen) -> bool;
    let servers: [(u16, &str, Accepts); 6] = [
        (
            400,
            "'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
            |r| r.body["max_tokens"].is_null(),
        ),
        (
            400,
            "max_tokens is too large: 16000. This model supports at most 4096.",
            |r| r.max_output() == 4096,
        ),
        (
            400,
            "Function tools with reasoning_effort are not supported",
            |r| r.body["reasoning_effort"] == "none",
        ),
        (400, "property 'reasoning_content' is unsupported", |r| {
            r.texts("thinking").is_empty()
        }),
        (
            400,
            "The reasoning_content in the thinking mode must be passed back",
            |r| {
                messages(r)
                    .iter()
                    .all(|m| m["role"] != "assistant" || m["reasoning_content"].is_string())
            },
        ),
        (
            500,
            "Conversation roles must alternate user/assistant",
            |r| {
                messages(r)
                    .windows(2)
                    .all(|pair| pair[1]["role"] != "user" || pair[0]["role"] != "tool")
            },
        ),
    ];
    for (status, refusal, accepts) in servers {
        let world = World::new();
        world
            .server
            .on(move |request| (!accepts(request)).then(|| Turn::error(status, refusal)));
        world.script([
            Turn {
                thinking: "Hm.".to_owned(),
                ..bash("true")
            },
            bash("true"),
            // The folder's instructions follow this result as a message of the user's.
            read("bins/a.txt"),
            bash("echo"),
        ]);
        world
            .write("bins/a.txt", "a")
            .write("bins/CLAUDE.md", "Mind the bins.")
            .ask("the task", &["--model", "chat/any"]);
        // Five requests and the refused one, which is repeated if the server had answered before.
        let refused_at_once = !accepts(&world.requests()[0]);
        let expected = if refused_at_once { 6 } else { 7 };
        assert_eq!(world.requests().len(), expected, "{refusal}");
        assert!(world.last().has("Mind the bins."), "{refusal}");
    }
}
