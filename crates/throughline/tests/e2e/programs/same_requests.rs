//! A front end has no logic of its own: one scenario sends the same requests through each.
//!
//! It is an edit that needs permission, an interrupted command, a cut, and a resume.

use regex::Regex;
use serde_json::json;

use super::peer::*;
use crate::support::*;
use crate::terminal::pty::{ESC, Pty};

const BASH: &str = "--allowedTools=Bash";

fn through_the_terminal(world: &World) {
    let mut pty = Pty::start(world, &[BASH]);
    pty.enter("edit it").shows("❯ 1. Yes");
    pty.press("\r").rests_on("Edited it");
    pty.enter("run it");
    wait_until_held(world);
    pty.press(ESC);
    wait_until_command_is_gone(world);
    pty.enter("/compact");
    wait_until("the cut is made", || !world.records("cut").is_empty());
    pty.enter("/exit").exit_code();
    Pty::start(world, &[BASH, "--continue"])
        .enter("go on")
        .rests_on("Resumed it");
}

fn through_acp(world: &World) {
    let mut editor = Peer::editor(world, &[BASH], json!({}));
    let session = editor.new_session(&world.repo);
    let prompt = editor.start_prompt(&session, "edit it");
    editor.press("allow_once");
    editor.response(prompt);
    let prompt = editor.start_prompt(&session, "run it");
    wait_until_held(world);
    editor.cancel(&session);
    editor.response(prompt);
    editor.prompt(&session, "/compact");
    editor.leave();
    let mut editor = Peer::editor(world, &[BASH], json!({}));
    editor.call(
        "session/load",
        json!({"sessionId": session, "cwd": world.repo}),
    );
    editor.prompt(&session, "go on");
}

fn through_the_sdk(world: &World) {
    let asking = "--permission-prompt-tool=stdio";
    let mut program = Peer::program(world, &[BASH, asking]);
    program.tell("edit it");
    program.answer("can_use_tool", json!({"behavior": "allow"}));
    program.result();
    program.tell("run it");
    wait_until_held(world);
    program.control(json!({"subtype": "interrupt"}));
    program.result();
    program.turn("/compact");
    program.leave();
    Peer::program(world, &[BASH, asking, "--continue"]).turn("go on");
}

/// The bodies that `play` sends, without the names of its directory and its conversation.
fn requests(play: fn(&World)) -> Vec<String> {
    let world = World::new();
    world.write("a.txt", filler("long", 400));
    world.script([
        read("a.txt"),
        edit("a.txt", "long line 7 holds", "this holds"),
        say("Edited it"),
        endless(),
        say("Resumed it"),
    ]);
    play(&world);
    let purposes: Vec<String> = world
        .requests()
        .into_iter()
        .map(|seen| seen.purpose)
        .collect();
    assert_eq!(
        purposes,
        ["work", "work", "work", "work", "summary", "work"]
    );

    let root = world.repo.parent().unwrap().to_str().unwrap();
    let id = Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|repo-[0-9a-f]{12}").unwrap();
    // This allowance comes from an estimate of tokens, which those random names move by a line.
    let allowance = Regex::new(r"about \d+ lines").unwrap();
    let mut bodies = Vec::new();
    for request in world.requests() {
        let body = request.body.to_string().replace(root, "ROOT");
        let body = allowance.replace_all(&body, "about N lines");
        bodies.push(id.replace_all(&body, "ID").into_owned());
    }
    bodies
}

#[test]
fn the_terminal_an_editor_and_a_program_send_the_same_requests() {
    let from_the_terminal = requests(through_the_terminal);
    assert_eq!(requests(through_acp), from_the_terminal);
    assert_eq!(requests(through_the_sdk), from_the_terminal);
}
