//! Input past each limit, with the process held to a cap on memory and processor time.

use std::fs::File;

use super::*;

/// On macOS the cap on memory cannot be set, and only the refusals are tested.
fn capped(world: &World, setup: &str) -> Run {
    let setup = format!("ulimit -d 400000; ulimit -t 60; {setup}");
    under_shell(world, &setup, &["--allowedTools", "Bash,Edit", "-p", "go"])
        .output()
        .unwrap()
        .into()
}

#[test]
fn endless_piped_input_is_refused() {
    let world = World::new();
    capped(&world, "exec < <(yes)").fails_with("over the limit of 32 MiB");
    assert!(world.requests().is_empty());
}

#[test]
fn files_images_and_edits_past_their_limits_are_refused() {
    let world = World::new();
    File::create(world.repo.join("huge"))
        .unwrap()
        .set_len(1 << 36)
        .unwrap();
    world
        .write("photo.png", [png(100, 100), vec![0; 4_000_000]].concat())
        .write("f", "a".repeat(100_000));
    let bomb = json!({"file_path": "f", "old_string": "a", "new_string": "b".repeat(10_000), "replace_all": true});
    capped(
        world.script([
            read("huge"),
            read("photo.png"),
            read("f"),
            call("Edit", bomb),
        ]),
        "",
    )
    .ok();
    let results = world.last().results();
    assert_has(&results[0], &["over the limit of 64 MiB"]);
    assert_has(&results[1], &["cannot be scaled down"]);
    assert_has(&results[3], &["larger than the limit of 64 MiB"]);
}

#[test]
fn a_command_that_prints_without_end_fills_neither_memory_nor_the_disk() {
    let world = World::new();
    let line = "yes $(printf 'y %.0s' $(seq 500))";
    world.script([bash(&format!(
        "{line} | head -c 1000000000; echo; echo THE END"
    ))]);
    world.script([call("Bash", json!({"command": line, "timeout": 300}))]);
    // The cap on the size of a file is 10 MiB.
    capped(&world, "ulimit -f 10240").ok();
    assert_has(&world.last().results()[0], &["THE END", "of 10000000"]);
    assert_has(&world.last().results()[1], &["timed out"]);
}

#[test]
fn an_oversized_or_deeply_nested_stream_event_is_refused() {
    for (event, message) in [
        ("x".repeat(17 << 20), "limit of 16 MiB an event"),
        ("[".repeat(100_000), "recursion limit"),
    ] {
        let world = World::new();
        world.script([Turn::http(200, "", &format!("data: {event}\n\n"))]);
        capped(&world, "export CLAUDE_CODE_MAX_RETRIES=0").fails_with(message);
        assert_answers(&world);
    }
}
