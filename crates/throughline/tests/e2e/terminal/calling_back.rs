//! The title, notifications and the `statusLine` setting.

use serde_json::json;

use super::pty::*;
use crate::support::*;

const BELL: &str = "\x07";

fn start(world: &World, settings: serde_json::Value) -> Pty {
    Pty::start(world, &["--settings", &settings.to_string()])
}

#[test]
fn the_title_follows_the_work_and_a_question_rings() {
    let world = World::new();
    world.script([held()]);
    let mut pty = start(&world, json!({"notifyAfterSeconds": 3600}));
    pty.enter("go").is_sent("\x1b]2;? waiting · repo");
    pty.shows("Allow Bash?");
    pty.press("1").is_sent("\x1b]2;● busy · repo");
    world.write("go", "");
    pty.is_sent("\x1b]2;✓ done · repo");
    assert_eq!(
        pty.bytes().matches(BELL).count(),
        1,
        "a short turn does not ring"
    );
}

#[test]
fn a_long_turn_notifies_unless_the_user_is_looking() {
    let world = World::new();
    world.script([say("One."), say("Two.")]);
    let mut pty = start(
        &world,
        json!({"notifyAfterSeconds": 0, "preferredNotifChannel": "iterm2"}),
    );
    pty.press("\x1b[I").enter("in focus").rests_on("One.");
    assert!(!pty.bytes().contains("\x1b]9;"));
    pty.press("\x1b[O")
        .enter("away")
        .is_sent("\x1b]9;Throughline in repo: done");
}

#[test]
fn the_title_and_the_bell_can_be_turned_off() {
    let world = World::new();
    world.script([bash("touch a")]);
    let env = json!({"CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1"});
    let mut pty = start(
        &world,
        json!({"preferredNotifChannel": "notifications_disabled", "env": env}),
    );
    pty.enter("go").shows("Allow Bash?");
    assert!(!pty.bytes().contains(BELL));
    assert!(!pty.bytes().contains("\x1b]"));
}

#[test]
fn the_status_lines_command_is_told_the_status_and_keeps_its_colours() {
    let world = World::new();
    let command = r#"printf '\033[2J\033[35mmine\033[0m '; grep -o '"display_name":"claude'"#;
    let pty = start(
        &world,
        json!({"statusLine": {"type": "command", "command": command}}),
    );
    pty.shows(r#"mine "display_name":"claude"#);
    assert_eq!(pty.cell("mine").fgcolor(), vt100::Color::Idx(5));
    assert!(!pty.bytes().contains("\x1b[2J"));
}

#[test]
fn a_repositorys_status_line_waits_for_trust() {
    let world = World::new();
    let settings = json!({"statusLine": {"type": "command", "command": "touch ran"}});
    world.write(".claude/settings.json", settings.to_string());
    let mut pty = Pty::spawn(&world, &[], 100, &[]);
    pty.shows("the status line's command");
    pty.enter("n").shows("───");
    pty.enter("go").rests_on("  done");
    assert!(!world.exists("ran"));
}
