//! `-p`: prompts, output formats, limits and exit codes.

use serde_json::json;

use crate::support::*;

#[test]
fn a_job_runs_to_its_end_on_every_wire_format() {
    for model in WIRES {
        let world = World::new();
        world
            .write("sum.sh", "echo $((2 - 2))\n")
            .write("CLAUDE.md", "Use tabs.");
        world.script([
            bash("test $(sh sum.sh) = 4"),
            read("sum.sh"),
            edit("sum.sh", "2 - 2", "2 + 2"),
            bash("sh sum.sh"),
            say("Fixed."),
        ]);
        let run = world.ask("fix the failing test", &["--model", model]);
        assert_eq!(
            (run.stdout.as_str(), world.read("sum.sh").as_str()),
            ("Fixed.\n", "echo $((2 + 2))\n")
        );
        assert!(
            run.stderr.contains("Edit sum.sh"),
            "progress goes to stderr"
        );
        assert!(world.last().has("Use tabs.") && world.last().results()[3] == "4");
        assert_extends(&world.requests());
    }
}

#[test]
fn piped_input_is_added_to_the_prompt_or_is_the_prompt() {
    let world = World::new();
    world
        .run_with_input(&["-p", "review this"], b"\xef\xbb\xbfa diff \xff\n")
        .ok();
    assert_eq!(
        world.last().texts("user").last().unwrap(),
        "review this\n\na diff \u{fffd}"
    );
    world.run_with_input(&["-p"], b"only piped").ok();
    assert_eq!(world.last().texts("user").last().unwrap(), "only piped");
    world
        .run_with_input(&["-p"], b" \n")
        .fails_with("there is no prompt");
}

#[test]
fn piped_input_that_is_slow_to_come_is_waited_for() {
    use std::io::{BufRead, BufReader, Write};

    let world = World::new();
    let mut command = world.command(&["-p", "fix these failures"]);
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let mut first_line = String::new();
    stderr.read_line(&mut first_line).unwrap();
    assert!(
        first_line.starts_with("waiting for piped input"),
        "{first_line}"
    );
    assert!(world.requests().is_empty());

    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"test_total failed").unwrap();
    drop(pipe);
    Run::from(child.wait_with_output().unwrap()).ok();
    assert_eq!(
        world.last().texts("user").last().unwrap(),
        "fix these failures\n\ntest_total failed"
    );
}

#[test]
fn a_pipe_that_the_caller_leaves_open_and_silent_does_not_hold_the_prompt_up() {
    let world = World::new();
    let mut command = world.command(&["-p", "hello"]);
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    let run = Run::from(child.wait_with_output().unwrap()).ok();
    assert_eq!(run.stdout, "done\n");
    assert!(run.stderr.contains("the prompt goes alone"), "{run:?}");
}

#[test]
fn input_that_comes_after_the_prompt_has_gone_alone_follows_it() {
    use std::io::Write;

    let world = World::new();
    world.script([
        crate::terminal::pty::held(),
        say("Too soon."),
        say("Fixed."),
    ]);
    let mut command = world.command(&["--allowedTools", "Bash", "-p", "fix these"]);
    let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
    wait_until("the turn has begun", || world.exists("held"));
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"/src/total.rs failed").unwrap();
    drop(pipe);
    world.write("go", "");
    let run = Run::from(child.wait_with_output().unwrap()).ok();
    assert_eq!(run.stdout, "Fixed.\n");
    assert!(world.last().has("/src/total.rs failed"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_before_it_in_a_pipeline_is_waited_for_however_slow() {
    let world = World::new();
    let pipeline = "(sleep 13; echo test_total failed) | \"$0\" -p 'fix these'";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", pipeline, env!("CARGO_BIN_EXE_throughline")]);
    shell
        .current_dir(&world.repo)
        .env_clear()
        .envs(world.environment());
    Run::from(shell.output().unwrap()).ok();
    assert_eq!(world.requests().len(), 1);
    assert!(world.last().has("test_total failed"));
}

#[test]
fn a_change_that_is_not_allowed_is_refused_and_reported() {
    let world = World::new();
    world.script([write("new.txt", "x")]);
    let result = &world
        .run(&["-p", "write it", "--output-format", "json"])
        .ok()
        .events()[0];
    assert!(!world.exists("new.txt") && world.last().results()[0].contains("--allowedTools"));
    assert_eq!(result["permission_denials"][0]["tool_name"], "Write");
}

#[test]
fn json_output_has_the_result_and_the_bill() {
    let world = World::new();
    world.script([bash("true"), say("All good.")]);
    let events = world
        .ask(
            "check",
            &["--output-format", "json", "--model", "claude-sonnet-4-6"],
        )
        .events();
    let [result] = &events[..] else {
        panic!("{events:?}")
    };
    let fields = [
        "type",
        "subtype",
        "is_error",
        "result",
        "num_turns",
        "stop_reason",
    ]
    .map(|key| result[key].clone());
    assert_eq!(
        json!(fields),
        json!(["result", "success", false, "All good.", 2, "end_turn"])
    );
    let count = |key: &str| result["usage"][key].as_f64().unwrap();
    let dollars = (count("cache_creation_input_tokens") * 3.75
        + count("cache_read_input_tokens") * 0.3
        + count("output_tokens") * 15.0)
        / 1e6;
    assert!(dollars > 0.0 && (result["total_cost_usd"].as_f64().unwrap() - dollars).abs() < 1e-9);
    assert_eq!(
        result["modelUsage"]["claude-sonnet-4-6"]["contextWindow"],
        1_000_000
    );
}

#[test]
fn stream_json_has_one_event_a_line_in_order() {
    let world = World::new();
    world.script([bash("echo hi"), say("Said it.")]);
    let events = world
        .ask("say hi", &["--output-format", "stream-json", "--verbose"])
        .events();
    assert_eq!(
        events
            .iter()
            .map(|e| e["type"].as_str().unwrap())
            .collect::<Vec<_>>(),
        ["system", "assistant", "user", "assistant", "result"]
    );
    assert_eq!(
        events[1]["message"]["content"][0]["id"],
        events[2]["message"]["content"][0]["tool_use_id"]
    );
    assert!(
        events.iter().all(
            |event| event["session_id"] == events[0]["session_id"] && event["uuid"].is_string()
        )
    );
}

#[test]
fn limits_on_turns_and_dollars_are_failures() {
    for (limit, subtype, requests, reason) in [
        (
            ["--max-turns", "1"],
            "error_max_turns",
            1,
            "reached the limit of 1 turn\n",
        ),
        (
            ["--max-turns", "2"],
            "error_max_turns",
            2,
            "reached the limit of 2 turns\n",
        ),
        (
            ["--max-budget-usd", "0.0001"],
            "error_max_budget_usd",
            1,
            "reached the",
        ),
    ] {
        let world = World::new();
        world.script(vec![read("missing"); 5]);
        let run = world
            .run(&[&limit[..], &["-p", "go", "--output-format", "json"]].concat())
            .fails_with(reason);
        assert_eq!(
            (run.events()[0]["subtype"].as_str(), world.requests().len()),
            (Some(subtype), requests)
        );
    }
    World::new()
        .run(&["-p", "go", "--model", "chat/any", "--max-budget-usd", "1"])
        .fails_with("needs the prices");
}

#[test]
fn with_no_key_it_says_what_to_set_and_leaves_nothing_behind() {
    let world = World::new();
    let mut command = world.command(&["-p", "hello"]);
    command
        .env_remove("ANTHROPIC_API_KEY")
        .env_remove("OPENAI_API_KEY");
    Run::from(command.output().unwrap()).fails_with("Set ANTHROPIC_API_KEY");
    assert!(!world.data().exists());
}

#[test]
fn the_appended_prompt_follows_the_shared_block_and_a_later_one_is_a_message() {
    let world = World::new();
    world.ask("one", &["--append-system-prompt", "Answer in French."]);
    assert_eq!(world.last().texts("system")[1], "Answer in French.");
    world.ask(
        "two",
        &["--continue", "--append-system-prompt", "Answer in Dutch."],
    );
    assert_eq!(world.last().count("Answer in Dutch."), 1);
    assert_extends(&world.requests());
}

#[test]
fn escape_sequences_from_the_model_do_not_reach_the_terminal() {
    let world = World::new();
    world.script([bash("echo \u{1b}]0;title\u{7}; exit 3")]);
    assert!(!world.ask("go", &[]).stderr.contains(['\u{1b}', '\u{7}']));
}
