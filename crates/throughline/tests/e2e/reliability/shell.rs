//! Bash, in the foreground and the background.

use super::*;

fn in_background(command: &str) -> Turn {
    call(
        "Bash",
        json!({"command": command, "run_in_background": true}),
    )
}

fn task(tool: &str, id: &str) -> Turn {
    call(tool, json!({"task_id": id}))
}

const UNTIL_STARTED: &str = "until test -e pid; do sleep 0.01; done";

#[test]
fn output_and_errors_come_in_order_with_the_status_and_there_is_no_input() {
    let turns = [
        bash("echo a; echo b >&2; echo c; exit 3"),
        bash("cat; false"),
        bash("echo x; kill -9 $$"),
    ];
    assert_eq!(
        results(&World::new(), turns),
        [
            "a\nb\nc\nExit code 3",
            "Exit code 1, no output",
            "x\nExit code 137"
        ]
    );
}

#[test]
fn a_timeout_keeps_the_output_and_ends_the_commands_children() {
    let world = World::new();
    let slow = call(
        "Bash",
        json!({"command": format!("echo so far; {LONG_COMMAND}"), "timeout": 2000}),
    );
    assert_eq!(
        results(&world, [slow]),
        ["so far\nKilled: timed out after 2000 ms"]
    );
    wait_for_its_end(&world);
}

#[test]
fn a_process_left_behind_neither_holds_up_the_result_nor_lives_on() {
    let world = World::new();
    assert_eq!(
        results(&world, [bash("sleep 600 & echo $! > pid; echo started")]),
        ["started"]
    );
    wait_for_its_end(&world);
}

#[test]
fn a_background_command_can_be_watched_and_stopped() {
    let world = World::new();
    let start = in_background(&format!("echo listening; {LONG_COMMAND}"));
    let turns = [
        start,
        bash(UNTIL_STARTED),
        task("TaskOutput", "task1"),
        task("TaskStop", "task1"),
        task("TaskStop", "x"),
    ];
    let results = results(&world, turns);
    assert_eq!(
        results[2..4],
        ["listening\n(still running)", "task1: stopped"]
    );
    assert_has(&results[4], &["no background command is named x"]);
    wait_for_its_end(&world);
}

#[test]
fn background_commands_end_with_the_agent() {
    let world = World::new();
    results(&world, [in_background(LONG_COMMAND), bash(UNTIL_STARTED)]);
    wait_for_its_end(&world);
}
