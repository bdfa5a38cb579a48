//! Faults of providers, disks, processes and input, and the tools at their edges.

mod caching;
mod compaction;
mod counting;
mod crashes;
mod exactness;
mod files;
mod fixture;
mod limits;
mod models;
#[cfg(target_os = "linux")]
mod orphans;
mod providers;
mod rejections;
mod search;
mod shell;
mod shrinking;
mod transcript;

use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::*;

const CLAUDE: [&str; 2] = ["--model", WIRES[0]];

/// The result of each call in `turns`, run in a new conversation.
pub fn results(world: &World, turns: impl IntoIterator<Item = Turn>) -> Vec<String> {
    world.script(turns).ask("go", &[]);
    world.last().results()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text:?}");
    }
}

/// Whatever went wrong before, the conversation still takes a message.
#[track_caller]
fn assert_answers(world: &World) -> Run {
    let run = world
        .script([say("Hello to you.")])
        .ask("hello", &["--continue"]);
    assert_eq!(run.stdout, "Hello to you.\n");
    run
}

#[track_caller]
fn assert_fit(requests: &[Seen], window: usize) {
    for request in requests {
        assert!(
            request.tokens() + request.max_output() <= window,
            "{} + {}",
            request.tokens(),
            request.max_output()
        );
    }
}

/// Queues `count` reads, each of a new file of about `lines` times twelve tokens.
fn script_reads(world: &World, count: usize, lines: usize) {
    for n in 0..count {
        world
            .write(format!("{n}.txt"), filler(&format!("file {n}"), lines))
            .script([read(&format!("{n}.txt"))]);
    }
}

/// The header of a PNG, which is all that is looked at before it is sent.
fn png(width: u32, height: u32) -> Vec<u8> {
    [
        &b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..],
        &width.to_be_bytes(),
        &height.to_be_bytes(),
        b"\x08\x02\0\0\0",
    ]
    .concat()
}

fn images(request: &Seen) -> usize {
    request.body.to_string().matches("image/png").count()
}

/// A Chat Completions reply that reports this `usage`.
fn chat_reply(text: &str, usage: Value) -> Turn {
    Turn::stream(&[
        json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}], "usage": usage}),
    ])
}

/// The binary, started by a shell that first runs `setup`.
fn under_shell(world: &World, setup: &str, args: &[&str]) -> Command {
    let mut command = Command::new("bash");
    command
        .args([
            "-c",
            &format!("{setup}\nexec \"$@\""),
            "-",
            env!("CARGO_BIN_EXE_throughline"),
        ])
        .args(args);
    command
        .current_dir(&world.repo)
        .env_clear()
        .envs(world.environment());
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

fn send(signal: Signal, child: &Child) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

/// A command that writes the id of a process of its own to `pid`, and waits for it.
const LONG_COMMAND: &str = "sleep 600 & echo $! > pid.new; mv pid.new pid; wait";

fn start_long_command(world: &World) -> Child {
    let child = world
        .command(&["--allowedTools", "Bash", "-p", "go"])
        .spawn()
        .unwrap();
    wait_until("the command runs", || world.exists("pid"));
    child
}

/// Waits until the process named in the file `pid` has ended. Where nothing reaps orphans, it stays as a zombie.
fn wait_for_its_end(world: &World) {
    wait_until("the process ends", || {
        let pid = world.read("pid");
        match std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())) {
            Ok(stat) => stat.contains(") Z "),
            Err(_) => rustix::process::test_kill_process(
                Pid::from_raw(pid.trim().parse().unwrap()).unwrap(),
            )
            .is_err(),
        }
    });
}
