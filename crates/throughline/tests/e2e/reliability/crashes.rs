//! Signals, sudden death and a disk that takes no more.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::*;

#[test]
fn ctrl_c_and_sigterm_end_the_children_and_leave_a_log_that_resumes() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let world = World::new();
        let child = start_long_command(world.script([bash(LONG_COMMAND)]));
        send(signal, &child);
        assert_eq!(
            Run::from(child.wait_with_output().unwrap())
                .fails_with("--continue resumes")
                .code,
            code
        );
        wait_for_its_end(&world);
        assert_answers(&world);
        assert_extends(&world.requests());
    }
}

#[test]
fn under_nohup_a_hang_up_does_not_end_the_job() {
    let world = World::new();
    world.script([bash("touch started; until test -e go; do sleep 0.01; done")]);
    let child = under_shell(
        &world,
        "trap '' HUP",
        &["--allowedTools", "Bash", "-p", "go"],
    )
    .spawn()
    .unwrap();
    wait_until("the command runs", || world.exists("started"));
    send(Signal::HUP, &child);
    world.write("go", "");
    Run::from(child.wait_with_output().unwrap()).ok();
}

#[test]
fn two_hundred_kills_lose_nothing_acknowledged_and_run_no_tool_twice() {
    let world = World::new();
    let args = [
        "--continue",
        "--context-window",
        "12k",
        "--allowedTools",
        "Bash",
        "--output-format",
        "stream-json",
    ];
    world.ask("the job", &args[1..3]);
    let next = AtomicUsize::new(0);
    let step = move || {
        bash(&format!(
            "echo step-{}. >> ran; seq 150",
            next.fetch_add(1, Ordering::Relaxed)
        ))
    };
    world.server.on(move |request| {
        (request.purpose == "work" && !request.has("hello")).then(|| Turn {
            text: filler("thought", 20),
            ..calls([step(), step()])
        })
    });

    let (mut random, mut shown) = (fastrand::Rng::with_seed(7), Vec::new());
    for launch in 0..200 {
        let mut child = world
            .command(&args)
            .args(["-p", &format!("launch-{launch}.")])
            .spawn()
            .unwrap();
        // Counting events first spreads the kills over a step however fast the machine is.
        let mut events = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        shown.extend(events.by_ref().take(random.usize(0..7)));
        std::thread::sleep(Duration::from_micros(random.u64(0..8000)));
        child.kill().unwrap();
        shown.extend(events);
        let run = Run::from(child.wait_with_output().unwrap());
        // A child that is between fork and exec holds the lock for an instant longer.
        assert!(
            run.code == -1 || run.stderr.contains("open in another process"),
            "{run:#?}"
        );
    }
    assert_answers(&world);

    let (log, ran) = (world.read(world.transcript()), world.read("ran"));
    assert_eq!(
        ran.lines().collect::<HashSet<_>>().len(),
        ran.lines().count()
    );
    assert!(
        ran.lines().count() > 50
            && ran.lines().all(|step| log.contains(step))
            && !world.records("cut").is_empty()
    );
    let results = world.records("result");
    for block in shown
        .iter()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .map(|e| e["message"]["content"][0].clone())
    {
        match block["type"].as_str() {
            Some("tool_use") => assert!(log.contains(block["input"]["command"].as_str().unwrap())),
            Some("tool_result") => {
                assert!(
                    results
                        .iter()
                        .any(|r| r["call"] == block["tool_use_id"] && r["is_error"] == false)
                )
            }
            _ => {}
        }
    }
    let sent = world
        .requests()
        .into_iter()
        .flat_map(|request| request.texts("user"));
    assert!(
        sent.filter(|text| text.starts_with("launch-"))
            .collect::<HashSet<_>>()
            .iter()
            .all(|text| log.contains(text))
    );
}

#[test]
fn a_full_disk_stops_the_job_before_the_side_effect_and_it_resumes_afterwards() {
    let world = World::new();
    world.script([
        bash("touch first"),
        Turn {
            text: filler("long", 3000),
            ..bash("touch second")
        },
    ]);
    // Writes past 100 KiB fail part of the way through, as they do on a full disk.
    let mut command = under_shell(
        &world,
        "trap '' XFSZ; ulimit -f 100",
        &["--allowedTools", "Bash", "-p", "go"],
    );
    Run::from(command.output().unwrap()).fails_with("stopped, because the transcript in");
    assert!(world.exists("first") && !world.exists("second"));
    assert_has(&assert_answers(&world).stderr, &["the rest was recovered"]);
    assert_extends(&world.requests());
}

#[test]
fn with_nowhere_to_keep_a_transcript_nothing_is_asked_or_run() {
    let world = World::new();
    // A file in the way stops the superuser too, as a directory's mode would not.
    world
        .write(world.data().join("projects"), "")
        .run(&["-p", "go"])
        .fails_with("THROUGHLINE_HOME chooses another place");
    assert!(world.requests().is_empty());
}
