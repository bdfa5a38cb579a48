//! The shell: its output, its directory, and that it never waits for a person.

use super::*;

#[test]
fn output_is_what_a_terminal_would_be_left_showing() {
    let world = World::new();
    let bar = r"for i in 1 2 3; do printf '\r\033[32m%s/3\033[0m' $i; done; echo; echo done";
    assert_eq!(results(&world, [bash(bar)]), ["3/3\ndone"]);
}

#[test]
fn the_users_editor_pager_and_password_dialog_are_not_used() {
    let world = World::new();
    world.script([bash(
        "echo $EDITOR $GIT_EDITOR $PAGER $GIT_TERMINAL_PROMPT [$GIT_ASKPASS]",
    )]);
    let mut command = world.command(&["--allowedTools", "Bash", "-p", "go"]);
    command.envs([
        ("EDITOR", "vim"),
        ("PAGER", "less"),
        ("GIT_ASKPASS", "dialog"),
    ]);
    Run::from(command.output().unwrap()).ok();
    assert_eq!(world.last().results(), ["true true cat 0 []"]);
}

/// A process can reach a terminal only through its session.
#[cfg(target_os = "linux")]
#[test]
fn a_command_is_not_in_the_session_of_the_agents_terminal() {
    let world = World::new();
    let commands_status = results(&world, [bash("cat /proc/$$/stat")]).remove(0);
    // A session that began outside this container has the id 0, on which rustix's `getsid` panics.
    let own_status = std::fs::read_to_string("/proc/self/stat").unwrap();
    assert_ne!(session_in(&commands_status), session_in(&own_status));
}

/// A process's status has the form "id (name) state parent group session ...".
#[cfg(target_os = "linux")]
fn session_in(status: &str) -> u32 {
    let (_, after_name) = status.rsplit_once(')').unwrap();
    let session = after_name.split_whitespace().nth(3).unwrap();
    session.parse().unwrap()
}

#[test]
fn cd_lasts_between_calls_and_launches_and_keeps_the_exit_status() {
    let world = World::new();
    world.write("a b/f.txt", "inner").write("f.txt", "outer");
    let results = results(
        &world,
        [bash("cd 'a b' && exit 3"), bash("cat f.txt"), read("f.txt")],
    );
    assert_has(&results[0], "The next command starts in");
    assert!(results[0].ends_with("Exit code 3"), "{}", results[0]);
    assert_eq!(results[1..], ["inner", "1\touter\n"]);

    world.script([
        bash("echo $(<f.txt)"),
        bash("cd .."),
        bash("echo $(<f.txt)"),
    ]);
    world.ask("go on", &["--continue"]);
    let results = world.last().results();
    assert_eq!(results[3], "inner");
    assert_eq!(results[5], "outer");
}

#[test]
fn cd_out_of_the_project_does_not_last() {
    let world = World::new();
    let results = results(&world, [bash("cd .."), bash("pwd")]);
    assert_has(&results[0], "outside the allowed directories");
    assert_eq!(results[1], world.repo.to_str().unwrap());
}

#[test]
fn the_guard_follows_cd() {
    let world = World::new();
    world.write("private/key.txt", "hunter2");
    world.script([bash("cd private"), bash("cat key.txt")]);
    world.ask("go", &["--disallowedTools", "Read(private/key.txt)"]);
    assert_has(&world.last().results()[1], "Refused");
}

#[test]
fn a_command_for_a_directory_that_is_gone_is_not_run_elsewhere() {
    let world = World::new();
    world.write("build/x", "");
    let turns = [
        bash("cd build"),
        bash("rm -r ../build"),
        bash("touch here"),
        bash("pwd"),
    ];
    let results = results(&world, turns);
    assert_has(&results[2], "Not run");
    assert!(!world.exists("here"));
    assert_eq!(results[3], world.repo.to_str().unwrap());
}

#[test]
fn cd_lasts_in_a_sandbox() {
    let world = World::new();
    world
        .write("a/f.txt", "inner")
        .script([bash("cd a"), bash("cat f.txt")]);
    let run = world.run(&["--sandbox", "--allowedTools", "Bash", "-p", "go"]);
    if run.code != 0 {
        run.fails_with("cannot be had");
        return;
    }
    assert_eq!(world.last().results()[1], "inner");
}

#[test]
fn a_command_for_another_directory_is_not_run_in_this_one() {
    let world = World::new();
    let elsewhere = call("Bash", json!({"command": "touch x", "workdir": "a"}));
    assert_has(
        &results(&world, [elsewhere])[0],
        "Start the command with cd",
    );
    assert!(!world.exists("x"));
}

#[test]
fn gits_configured_sequence_editor_gives_way_but_one_in_the_command_does_not() {
    let world = World::new();
    let setup = "git init -q; git config user.name a; git config user.email a@example.invalid; \
                 git config sequence.editor 'touch configured'; git commit -q --allow-empty -m a";
    let turns = [
        bash(setup),
        bash("git rebase -i --root"),
        bash("git -c sequence.editor='touch by-flag' rebase -i --root"),
        bash("GIT_EDITOR='touch by-variable' git rebase -i --root"),
    ];
    results(&world, turns);
    assert!(!world.exists("configured"));
    assert!(world.exists("by-flag"));
    assert!(world.exists("by-variable"));
}

#[test]
fn an_interrupted_command_keeps_what_it_printed() {
    use rustix::process::{Pid, Signal, kill_process};

    let world = World::new();
    world.script([bash(
        "echo step $((1 + 1)); sleep 0.3; touch printed; sleep 60",
    )]);
    let mut command = world.command(&["--allowedTools", "Bash", "-p", "go"]);
    let mut child = command.spawn().unwrap();
    wait_until("the command has printed", || world.exists("printed"));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    child.wait().unwrap();
    world.ask("go on", &["--continue"]);
    assert_has(
        &world.last().results()[0],
        "step 2\nInterrupted by the user",
    );
}

#[test]
fn a_long_diff_has_one_gap_whatever_words_are_in_it() {
    let world = World::new();
    let lines = "+raise an error\n+ordinary code\n".repeat(3000);
    world.write(
        "a.patch",
        format!("diff --git a/f b/f\n@@ -1 +1 @@\n{lines}"),
    );
    let result = results(&world, [bash("sed 's/^+/+ /' < a.patch | cat")]).remove(0);
    assert_eq!(result.matches("from offset=").count(), 1, "{result}");
}
