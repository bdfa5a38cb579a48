//! An interrupt, or a sudden death, loses nothing that had been done by then.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;
use crate::terminal::pty::{ESC, Pty, held};

fn start(world: &World, args: &[&str]) -> Child {
    let all = [&["--allowedTools", "Edit,Write,Bash"], args, &["-p", "go"]].concat();
    world.command(&all).spawn().unwrap()
}

fn stop(mut child: Child, signal: Signal) {
    kill_process(Pid::from_child(&child), signal).unwrap();
    child.wait().unwrap();
}

fn subagent(prompt: &str) -> Turn {
    call("Agent", json!({"description": "look", "prompt": prompt}))
}

/// Starts a subagent that never finishes and one that reports at once, and stops the agent when
/// the report is in its log.
fn stop_between_two_subagents(signal: Signal) -> World {
    let world = World::new();
    world.script([calls([subagent("SLOW"), subagent("QUICK")])]);
    world.server.on(|request| {
        let brief = request.texts("user").concat();
        if brief.contains("SLOW") {
            std::thread::sleep(Duration::from_secs(120));
        }
        brief.contains("QUICK").then(|| say("FINDING-42"))
    });
    let child = start(&world, &[]);
    wait_until("both subagents have asked", || world.requests().len() == 3);
    wait_until("the report is logged", || {
        !world.records("result").is_empty()
    });
    stop(child, signal);
    world
}

#[test]
fn a_finished_subagents_report_outlasts_an_interrupt_or_a_kill_while_another_works() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = stop_between_two_subagents(signal);
        world.ask("go on", &["--continue"]);
        let request = world.last();
        assert_eq!(request.count("FINDING-42"), 1);
        assert_eq!(request.count("Interrupted, outcome unknown"), 1);
    }
}

#[test]
fn an_interrupted_subagent_is_named_so_that_its_log_can_be_found() {
    let world = stop_between_two_subagents(Signal::INT);
    world.ask("go on", &["--continue"]);
    assert_eq!(world.last().count("(agent "), 2);
}

/// Edits a file, and stops the agent while a PostToolUse hook is looking at the edit.
fn stop_in_the_hook_after_an_edit(signal: Signal) -> World {
    let world = World::new();
    world.write("a.txt", "old\n");
    world.script([read("a.txt"), edit("a.txt", "old", "new")]);
    let hook = json!({"type": "command", "command": "touch hook-runs; sleep 20"});
    let settings = json!({"hooks": {"PostToolUse": [{"matcher": "Edit", "hooks": [hook]}]}});
    let child = start(&world, &["--settings", &settings.to_string()]);
    wait_until("the hook runs", || world.exists("hook-runs"));
    stop(child, signal);
    assert_eq!(world.read("a.txt"), "new\n");
    world
}

#[test]
fn an_edit_can_be_undone_after_an_interrupt_or_a_kill_in_its_hook() {
    for signal in [Signal::INT, Signal::KILL] {
        let world = stop_in_the_hook_after_an_edit(signal);
        world.ask("/rewind 1 all-files", &["--continue"]);
        assert_eq!(world.read("a.txt"), "old\n");
    }
}

#[test]
fn an_edit_keeps_its_result_after_an_interrupt_in_its_hook() {
    let world = stop_in_the_hook_after_an_edit(Signal::INT);
    world.ask("go on", &["--continue"]);
    let result = world.last().results().pop().unwrap();
    assert!(result.contains("a.txt"), "{result}");
}

#[test]
fn an_interrupted_reply_is_kept_as_far_as_it_got_and_marked() {
    let world = World::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let mut command = world.command(&["-p", "go"]);
    let child = command.env("ANTHROPIC_BASE_URL", address).spawn().unwrap();

    let (mut connection, _) = listener.accept().unwrap();
    connection.read_exact(&mut [0]).unwrap();
    let mut response = "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n".to_owned();
    for event in [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 9}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"text": "I will drop the table"}}),
    ] {
        response += &format!("data: {event}\n\n");
    }
    // No socket buffers this much, so once it is written the agent has read the text before it.
    response += &format!(": {}\n\n", "x".repeat(4096)).repeat(4096);
    connection.write_all(response.as_bytes()).unwrap();
    stop(child, Signal::INT);

    world.ask("no, keep it", &["--continue"]);
    let request = world.last();
    assert!(request.texts("assistant")[0].starts_with("I will drop the table"));
    let text = request.text().to_lowercase();
    let (_, after) = text.split_once("i will drop the table").unwrap();
    assert!(after.contains("interrupted"), "{after}");
}

#[test]
fn a_queued_message_outlasts_an_interrupt_in_its_hook() {
    let world = World::new();
    world.script([held()]);
    let script = "grep -q QUEUED && ! test -e hook-runs && touch hook-runs && sleep 20; true";
    let hook = json!({"type": "command", "command": script});
    let settings = json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}).to_string();
    let mut pty = Pty::start(&world, &["--allowedTools", "Bash", "--settings", &settings]);
    pty.enter("begin");
    wait_until("the command runs", || world.exists("held"));
    pty.enter("QUEUED").shows("queued: QUEUED");
    world.write("go", "");
    wait_until("the hook runs", || world.exists("hook-runs"));
    pty.press(ESC).rests_on("  done");
    assert_eq!(world.last().count("QUEUED"), 1);
}

#[test]
fn an_interrupt_is_heard_while_a_command_is_being_checked() {
    let world = World::new();
    // The parser backtracks on this until its time is up, and the command is then refused.
    world.script([bash(&"{ ".repeat(2999))]);
    let mut child = world.command(&["-p", "go"]).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("Bash")));
    stop(child, Signal::INT);
    world.ask("go on", &["--continue"]);
    let result = world.last().results().pop().unwrap();
    assert!(result.starts_with("Interrupted"), "{result}");
}
