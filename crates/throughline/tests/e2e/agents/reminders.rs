use std::fs::File;
use std::io::Write;

use serde_json::json;

use crate::support::*;

#[test]
fn a_new_date_is_appended_once() {
    let world = World::new();
    // These zones are 26 hours apart, so their dates always differ.
    for (zone, args) in [
        ("<-12>12", &[][..]),
        ("<+14>-14", &["--continue"]),
        ("<+14>-14", &["--continue"]),
    ] {
        Run::from(
            world
                .command(&[args, &["-p", "hello"]].concat())
                .env("TZ", zone)
                .output()
                .unwrap(),
        )
        .ok();
    }
    assert_eq!(world.last().count("The date is now"), 1);
    assert_extends(&world.requests());
}

#[test]
fn a_file_changed_outside_is_shown_as_a_diff_and_must_be_read_again() {
    let world = World::new();
    world
        .write("a.txt", "one\ntwo\nthree\n")
        .script([read("a.txt")])
        .ask("read it", &[]);
    world.write("a.txt", "one\nTWO\nthree\n");
    world
        .script([
            edit("a.txt", "one", "1"),
            read("a.txt"),
            edit("a.txt", "one", "1"),
        ])
        .ask("edit it", &["--continue"]);
    let last = world.last();
    assert_eq!(
        (last.count("-two\n+TWO"), world.read("a.txt").as_str()),
        (1, "1\nTWO\nthree\n")
    );
    assert!(
        last.results()[1].contains("changed") && last.results()[2].contains("TWO"),
        "{:?}",
        last.results()
    );
    assert_extends(&world.requests());
}

#[test]
fn a_finished_background_command_is_announced_once() {
    let world = World::new();
    let start = call(
        "Bash",
        json!({"command": "echo built-$((6 * 7)); exit 3", "run_in_background": true}),
    );
    world.script([start]).server.on(|request| {
        (request.results().len() == 1 || !request.results().is_empty() && !request.has("built-42"))
            .then(|| bash("true"))
    });
    world.ask("build it", &["--max-turns", "500"]);
    assert_eq!(world.last().count("built-42"), 1);
    assert_extends(&world.requests());
}

#[test]
fn a_change_that_keeps_a_files_size_and_time_is_noticed() {
    let world = World::new();
    world.write("a.txt", "one\n");
    let path = world.repo.join("a.txt");
    let modified = path.metadata().unwrap().modified().unwrap();
    world
        .server
        .on(move |request| match request.results().len() {
            0 => Some(read("a.txt")),
            1 => {
                // This is what `cp -p` and `rsync -t` do.
                let mut file = File::create(&path).unwrap();
                file.write_all(b"ONE\n").unwrap();
                file.set_modified(modified).unwrap();
                Some(call("Glob", json!({"pattern": "*"})))
            }
            _ => None,
        });
    world.ask("read it", &[]);
    assert_eq!(world.last().count("-one\n+ONE"), 1);
}
