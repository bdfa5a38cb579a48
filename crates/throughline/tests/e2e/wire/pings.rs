//! A server that keeps a stream open has to get somewhere with it.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use crate::support::{Run, WIRES, World};

/// Runs against a server that sends each of `pieces` in turn, a moment apart, until they run out or
/// the product hangs up.
fn run_against(
    model: &str,
    patience_ms: &str,
    pieces: impl Iterator<Item = &'static str> + Send + 'static,
) -> Run {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut connection, _) = listener.accept()?;
        connection.read_exact(&mut [0])?;
        connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        for piece in pieces {
            connection.write_all(piece.as_bytes())?;
            std::thread::sleep(Duration::from_millis(20));
        }
        connection.read_to_end(&mut Vec::new())
    });
    let world = World::new();
    let mut command = world.command(&["-p", "go", "--model", model, "--context-window", "32k"]);
    command.envs([
        ("ANTHROPIC_BASE_URL", url.as_str()),
        ("OPENAI_BASE_URL", url.as_str()),
        ("API_TIMEOUT_MS", patience_ms),
        ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ]);
    command.output().unwrap().into()
}

#[test]
fn a_stream_of_only_pings_times_out() {
    let [anthropic, responses, chat] = WIRES;
    for (model, ping) in [
        (anthropic, ": keepalive\n\n"),
        (anthropic, "event: ping\ndata: {\"type\":\"ping\"}\n\n"),
        (responses, "data: {\"type\":\"keepalive\"}\n\n"),
        (
            chat,
            "data: {\"choices\":[{\"delta\":{\"content\":\"\"}}]}\n\n",
        ),
        (chat, "\n"),
    ] {
        run_against(model, "300", std::iter::repeat(ping))
            .fails_with("the provider sent nothing for 300ms");
    }
}

#[test]
fn a_call_that_is_still_being_written_may_take_longer_than_the_timeout() {
    let fragment =
        "data: {\"type\":\"response.function_call_arguments.delta\",\"delta\":\"x\"}\n\n";
    let end = "data: {\"type\":\"response.completed\",\"response\":{\"output\":\
        [{\"type\":\"message\",\"content\":[{\"text\":\"Hi\"}]}]}}\n\n";
    // They take at least a second and a half, and none of them shows anything.
    let pieces = std::iter::repeat_n(fragment, 75).chain([end]);
    run_against(WIRES[1], "1200", pieces).ok();
}
