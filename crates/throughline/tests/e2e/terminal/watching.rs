//! Work in view while it happens, and in the pager afterwards.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;

use super::pty::*;
use crate::support::*;

#[test]
fn a_commands_last_lines_are_live_and_typing_goes_on_while_it_floods() {
    let world = World::new();
    let flood = "until [ -e go ]; do yes $((6 * 7))-flood | head -c 50000000; touch flooded; done";
    world.script([bash(flood)]);
    let mut pty = Pty::start(&world, &ALLOWED);
    pty.enter("go").shows("    42-flood\n    42-flood\n");
    pty.press("still typing").shows("› still typing");
    wait_until("50 MB are printed", || world.exists("flooded"));
    assert!(
        pty.bytes().len() < 1_000_000,
        "only the last lines reach the terminal"
    );
    pty.press(ESC).rests_on("Interrupted.");
}

#[test]
fn a_write_shows_its_file_and_size_while_it_streams() {
    let world = World::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let pty = Pty::start_with(&world, &["go"], 100, &[("ANTHROPIC_BASE_URL", &url)]);
    let (mut connection, _) = listener.accept().unwrap();
    connection.read_exact(&mut [0; 4]).unwrap();
    let start = json!({"type": "content_block_start", "content_block": {"type": "tool_use", "name": "Write"}});
    let input = format!(
        r#"{{"file_path": "src/big.rs", "content": "{}"#,
        "x".repeat(2_460)
    );
    let more = json!({"type": "content_block_delta", "delta": {"partial_json": input}});
    write!(
        connection,
        "HTTP/1.1 200 OK\r\n\r\ndata: {start}\n\ndata: {more}\n\n"
    )
    .unwrap();
    pty.shows("Writing big.rs · 2.5 kB");
}

#[test]
fn the_to_do_list_and_each_subagents_work_are_in_view() {
    let world = World::new();
    let todos = json!([{"content": "Look", "status": "completed"}, {"content": "Mend", "status": "in_progress"}]);
    world.script([
        call("TodoWrite", json!({"todos": todos})),
        call("Agent", json!({"description": "mend it", "prompt": "go"})),
        held(),
        say("Mended."),
    ]);
    let mut pty = Pty::start(&world, &ALLOWED);
    let screen = pty.enter("go").shows("mend it › Bash touch held");
    assert!(
        screen.contains("Agent mend it · working · 1 call"),
        "{screen}"
    );
    assert!(screen.contains("  ✓ Look\n  ▸ Mend\n"), "{screen}");
    world.write("go", "");
    insta::assert_snapshot!(conversation_on(&pty.rests_on("  done")));
}

#[test]
fn each_mention_says_what_it_attached() {
    let world = World::new();
    world.write("notes.md", "one\ntwo\n");
    let screen = Pty::start(&world, &["see @notes.md and @ntoes.md"]).rests_on("  done");
    assert!(screen.contains("↳ @notes.md · 2 lines"), "{screen}");
    assert!(screen.contains("↳ @ntoes.md matched no file"), "{screen}");
}

#[test]
fn the_pager_shows_any_earlier_result_or_thinking() {
    let world = World::new();
    let thinking = "Counting may help.".to_owned();
    world.script([
        Turn {
            thinking,
            ..bash("seq 1001 1003")
        },
        bash("seq 2001 2003"),
    ]);
    let mut pty = Pty::start(&world, &ALLOWED);
    let before = pty.enter("go").rests_on("  done");
    pty.press(CTRL_O)
        .shows("3/3 Bash seq 2001 2003\n2001\n2002\n");
    pty.press(LEFT).shows("1001\n1002\n");
    pty.enter("/counting")
        .shows("1/3 Thinking\nCounting may help.");
    assert_eq!(
        conversation_on(&pty.press("q").shows("───")),
        conversation_on(&before)
    );
}

#[test]
fn code_is_coloured_from_the_terminals_own_palette() {
    let world = World::new();
    world.script([say("```python\nreturn 'text'  # why\n```\nThe end")]);
    let pty = Pty::start(&world, &["go"]);
    pty.rests_on("The end");
    let colours = ["return", "'text'"].map(|word| pty.cell(word).fgcolor());
    assert_eq!(colours, [vt100::Color::Idx(5), vt100::Color::Idx(3)]);
}

#[test]
fn the_to_do_list_outlasts_an_interrupt_and_not_an_answer() {
    let world = World::new();
    let todos = json!([{"content": "Mend", "status": "in_progress"}]);
    world.script([call("TodoWrite", json!({"todos": todos})), held()]);
    let mut pty = Pty::start(&world, &ALLOWED);
    pty.enter("go");
    wait_until("the command runs", || world.exists("held"));
    assert!(pty.press(ESC).rests_on("Interrupted.").contains("▸ Mend"));
    assert!(!pty.enter("go on").rests_on("  done").contains("▸ Mend"));
    pty.press(CTRL_D).exit_code();

    let resumed = Pty::start(&world, &["-c"]).rests_on("  done");
    assert!(!resumed.contains("▸ Mend"), "{resumed}");
}
