//! No process outlives its call, however it was started and however the call ends.

use super::*;

const SLEEPER: &str = "sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 600'";
const UNTIL_STARTED: &str = "until test -e pid; do sleep 0.01; done";

/// Commands that start a process outside their own group, and wait.
fn escapes() -> [String; 3] {
    [
        format!("timeout 600 {SLEEPER} | tail"),
        format!("set -m; {SLEEPER} & wait"),
        format!("(env -i PATH=\"$PATH\" setsid {SLEEPER} >/dev/null 2>&1 &); sleep 600"),
    ]
}

fn in_background(command: &str) -> Turn {
    call(
        "Bash",
        json!({"command": command, "run_in_background": true}),
    )
}

/// Succeeds once the process has gone, so that the agent's own exit cannot be what ends it.
fn until_it_has_ended() -> Turn {
    let command = "while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done; echo ended";
    call("Bash", json!({"command": command, "timeout": 30_000}))
}

#[test]
fn a_daemon_has_ended_by_the_time_its_command_returns() {
    let start = bash(&format!("setsid {SLEEPER} & {UNTIL_STARTED}"));
    let look = bash("test -e /proc/$(cat pid) && echo alive || echo ended");
    assert_eq!(results(&World::new(), [calls([start, look])])[1], "ended");
}

#[test]
fn stopping_a_command_ends_what_left_its_group() {
    for command in escapes() {
        let stop = call("TaskStop", json!({"task_id": "task1"}));
        let turns = [
            in_background(&command),
            bash(UNTIL_STARTED),
            stop,
            until_it_has_ended(),
        ];
        assert_eq!(results(&World::new(), turns)[3], "ended", "{command}");
    }
}

#[test]
fn a_timeout_ends_what_left_the_commands_group() {
    let world = World::new();
    let slow = call("Bash", json!({"command": escapes()[0], "timeout": 2000}));
    assert_eq!(results(&world, [slow, until_it_has_ended()])[1], "ended");
    assert!(world.exists("pid"));
}

#[test]
fn killing_the_agent_ends_everything_that_it_started() {
    for command in escapes() {
        let world = World::new();
        let mut agent = start_long_command(world.script([bash(&command)]));
        send(Signal::KILL, &agent);
        agent.wait().unwrap();
        wait_for_its_end(&world);
    }
}

#[test]
fn the_end_of_one_command_spares_the_daemon_of_another() {
    let [.., daemon] = escapes();
    let turns = [
        in_background(&daemon),
        bash(UNTIL_STARTED),
        bash("kill -0 $(cat pid) && echo alive"),
    ];
    assert_eq!(results(&World::new(), turns)[2], "alive");
}

#[test]
fn a_command_that_kills_its_keeper_is_reported_and_the_next_one_runs() {
    let results = results(
        &World::new(),
        [bash("kill -9 $PPID; sleep 600"), bash("echo next")],
    );
    assert_has(&results[0], &["was killed or stopped"]);
    assert_eq!(results[1], "next");
}
