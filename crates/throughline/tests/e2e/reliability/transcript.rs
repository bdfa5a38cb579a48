//! Conversations on disk: resuming them, damage to them, and `throughline conversations`.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::*;

fn id_of(log: &Path) -> String {
    log.parent()
        .unwrap()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned()
}

fn without_line(log: &str, part: &str, replacement: &str) -> String {
    let line = log
        .split_inclusive('\n')
        .find(|line| line.contains(part))
        .unwrap();
    log.replace(line, replacement)
}

#[test]
fn everything_stored_is_private_to_the_user() {
    fn check(path: &Path) -> usize {
        assert_eq!(
            path.metadata().unwrap().permissions().mode() & 0o077,
            0,
            "{path:?}"
        );
        fs::read_dir(path).map_or(1, |entries| {
            entries.map(|entry| check(&entry.unwrap().path())).sum()
        })
    }
    let world = World::new();
    results(&world, [bash("seq 100000"), write("a.txt", "a")]);
    world.ask("/compact", &["--continue", "--fork-session"]);
    assert!(check(&world.data()) >= 9);
}

#[test]
fn continue_takes_the_latest_resume_a_named_one_and_a_fork_leaves_the_original_alone() {
    let world = World::new();
    world
        .run(&["--continue", "-p", "go"])
        .fails_with("no conversation yet");
    world.ask("about apples", &[]);
    let apples = world.transcript();
    world.ask("about pears", &[]);
    world.ask("more", &["--continue"]);
    assert!(world.last().has("about pears") && !world.last().has("about apples"));

    let (before, id) = (world.read(&apples), id_of(&apples));
    world.ask("on the fork", &["--resume", &id, "--fork-session"]);
    assert_extends(&[world.requests().remove(0), world.last()]);
    assert_eq!(world.read(&apples), before);
    world.ask("more", &["--resume", &id[..8].to_uppercase()]);
    assert!(world.last().has("about apples") && !world.last().has("on the fork"));
    world
        .run(&["--resume", "nope", "-p", "go"])
        .fails_with("no conversation has the id");
}

#[test]
fn a_conversation_in_use_can_be_forked_but_not_joined_or_pruned() {
    let world = World::new();
    let mut child = start_long_command(world.script([bash(LONG_COMMAND)]));
    let runs = [
        world.run(&["--continue", "-p", "me too"]),
        world.run(&["sessions", "prune", "--older-than", "0"]),
        world.run(&["--continue", "--fork-session", "-p", "me too"]),
    ];
    send(Signal::TERM, &child);
    child.wait().unwrap();
    let [joined, pruned, forked] = runs;
    joined.fails_with("open in another process");
    assert!(pruned.stdout.starts_with("in use, kept") && forked.code == 0);
}

#[test]
fn a_torn_last_record_is_reported_once_and_closed_off() {
    let world = World::new();
    world.ask("one\u{2028}two", &[]);
    let (path, whole) = (world.transcript(), world.read(world.transcript()));
    let last = whole.trim_end().rfind('\n').unwrap() + 1;
    for end in [
        last,
        last + 1,
        (last + whole.len()) / 2,
        whole.len() - 2,
        whole.len() - 1,
    ] {
        world.write(&path, &whole[..end]);
        let torn = (last + 1..whole.len() - 1).contains(&end);
        assert_eq!(assert_answers(&world).stderr.contains("damaged"), torn);
        assert!(
            !assert_answers(&world).stderr.contains("recovered")
                && world.read(&path).starts_with(&whole[..end])
        );
        assert_eq!(
            (
                world.last().count("one\u{2028}two"),
                world.last().count("Hello to you.")
            ),
            (1, 1)
        );
    }
}

#[test]
fn any_one_record_can_be_corrupt_and_the_rest_is_recovered() {
    let world = World::new();
    results(&world, [bash("echo first"), bash("echo second")]);
    let (path, whole, tools) = (
        world.transcript(),
        world.read(world.transcript()),
        world.last().tools(),
    );
    for line in whole.lines() {
        world.write(&path, whole.replace(line, "\0\0{\"id\":"));
        assert_has(
            &assert_answers(&world).stderr,
            &["skipped 1 damaged record"],
        );
        assert!(
            world.last().count("echo ") >= 1 && world.last().tools() == tools,
            "without {line}"
        );
    }
}

#[test]
fn a_missing_record_is_reported_on_a_resume_and_on_a_fork() {
    let world = World::new();
    results(&world, [bash("echo first"), bash("echo second")]);
    let path = world.transcript();
    world.write(&path, without_line(&world.read(&path), "echo first", ""));
    assert_has(
        &assert_answers(&world).stderr,
        &["records are missing in 1 place"],
    );
    assert_has(
        &world.ask("go", &["--continue", "--fork-session"]).stderr,
        &["records are missing in 1 place"],
    );
    assert_eq!(world.last().results(), ["second"]);
}

#[test]
fn a_newer_or_unreadable_log_is_refused_untouched_and_never_shown_as_empty() {
    let world = World::new();
    world.ask("go", &[]);
    let path = world.transcript();
    let newer = world
        .read(&path)
        .replacen("\"throughline\":1", "\"throughline\":2", 1)
        + "{\"torn";
    for (content, message) in [
        (newer, "upgrade throughline"),
        ("\0".repeat(5000), "not a readable transcript"),
    ] {
        world.write(&path, &content);
        world.run(&["--continue", "-p", "go"]).fails_with(message);
        world
            .run(&["--continue", "--fork-session", "-p", "go"])
            .fails_with(message);
        assert!(world.read(&path) == content && world.transcript() == path);
    }
    assert_has(
        &assert_answers(world.write(&path, "")).stderr,
        &["has lost all of its records"],
    );
}

#[test]
fn after_a_cut_resuming_reads_only_what_follows_and_the_snapshot_is_disposable() {
    let world = World::new();
    results(&world, [bash("echo early"), say(&filler("talk", 300))]);
    world.ask("/compact", &["--continue"]);
    let (path, whole) = (world.transcript(), world.read(world.transcript()));
    world.write(&path, whole.replacen("{\"id\":", "XXXXXX", 1));
    assert_eq!(assert_answers(&world).stderr, "");
    let from_snapshot = world.last();
    world
        .write(&path, whole)
        .write(path.with_file_name("snapshot"), "12 garbage\n{}");
    assert_answers(&world);
    assert_eq!(world.last().body, from_snapshot.body);
}

#[test]
fn sessions_are_listed_without_reading_their_logs_and_pruned_by_age() {
    let world = World::new();
    world.ask("an old\none", &[]);
    let old = world.transcript();
    // A terabyte, which takes no room and which nothing could read.
    let log = File::options().write(true).open(&old).unwrap();
    log.set_len(1 << 40).unwrap();
    log.set_modified(SystemTime::now() - Duration::from_secs(10 * 24 * 3600))
        .unwrap();
    world.ask("a new one", &[]);
    let listed = world.run(&["sessions", "--all"]).ok().stdout;
    let lines: Vec<_> = listed.lines().collect();
    assert!(
        lines[0].ends_with("repo  a new one")
            && lines[1].starts_with(&id_of(&old))
            && lines[1].ends_with("an old one")
    );

    let prune = ["sessions", "prune", "--older-than", "7"];
    assert!(
        world
            .run(&[&prune[..], &["--dry-run"]].concat())
            .ok()
            .stdout
            .starts_with("would delete")
            && old.exists()
    );
    assert_eq!(world.run(&prune).ok().stdout.lines().count(), 1);
    assert!(!old.parent().unwrap().exists() && world.transcript().exists());
}

#[test]
fn an_export_has_whole_outputs_and_nothing_in_it_becomes_markup() {
    let world = World::new();
    let turns = [
        Turn {
            text: "```rust\nVec<u8>".to_owned(),
            ..bash("seq 20000")
        },
        say("<script>x</script>"),
    ];
    world.script(turns).ask("``` <b>hi</b>", &[]);
    let page = world.run(&["sessions", "export"]).ok().stdout;
    assert_has(
        &page,
        &[
            "## User",
            "> Vec<u8>",
            "**Bash**",
            "\n12345\n",
            "<script>x</script>",
        ],
    );
    use pulldown_cmark::Event::{Html, InlineHtml};
    assert!(
        !pulldown_cmark::Parser::new(&page).any(|event| matches!(event, Html(_) | InlineHtml(_)))
    );
}

#[test]
fn a_branch_does_not_inherit_the_saved_outputs_of_records_that_it_left_out() {
    let world = World::new();
    world.ask("one", &[]);
    world
        .script([bash("seq 20000")])
        .ask("two", &["--continue"]);
    world.ask("/rewind 1", &["--continue"]);
    assert!(
        !world.transcript().with_file_name("outputs").exists() && world.records("user").len() == 1
    );
    assert!(!assert_answers(&world).stderr.contains("recovered"));
}
