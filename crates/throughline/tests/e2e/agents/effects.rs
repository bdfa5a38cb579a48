//! A command is judged by what it showed and changed.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::*;

fn rewind(world: &World) -> String {
    world.ask("/rewind 1 files", &["--continue"]).stdout
}

/// The list of changed files that a compaction leaves.
fn listed_as_changed(world: &World) -> String {
    world.ask("/compact", &["--continue"]);
    world.ask("go on", &["--continue"]);
    let mut notes = world.last().texts("user").into_iter();
    let list = notes.find(|text| text.contains("files you changed"));
    list.unwrap_or_default()
}

#[test]
fn a_file_that_a_command_printed_counts_as_read() {
    let world = World::new();
    world.write("a.txt", "one\ntwo\n");
    world.script([bash("cat a.txt"), write("a.txt", "new\n")]);
    world.ask("go", &[]);
    assert_eq!(world.read("a.txt"), "new\n");
}

#[test]
fn a_read_after_a_command_still_gives_the_line_numbers() {
    let world = World::new();
    world.write("a.txt", "one\ntwo\n");
    world.script([bash("cat a.txt"), read("a.txt")]);
    world.ask("go", &[]);
    assert_eq!(world.last().results()[1], "1\tone\n2\ttwo\n");
}

#[test]
fn a_change_by_a_command_gets_one_line_and_no_diff() {
    let world = World::new();
    world.write("a.txt", "one\ntwo\n");
    world.script([read("a.txt"), bash("echo three >> a.txt")]);
    world.ask("go", &[]);
    let request = world.last();
    assert_eq!(request.results()[1].trim(), "(This changed a.txt.)");
    assert!(!request.has("@@ -"));
    assert!(!request.has("since you read it"));
}

#[test]
fn the_users_change_after_a_commands_is_still_shown() {
    let world = World::new();
    world.write("a.txt", "one\n");
    world.script([read("a.txt"), bash("echo two >> a.txt")]);
    world.ask("go", &[]);
    world.write("a.txt", "one\ntwo\nthree\n");
    world.ask("go on", &["--continue"]);
    assert!(world.last().has(" two\n+three"));
}

#[test]
fn what_scripts_and_subagents_change_is_listed_and_the_users_edits_are_not() {
    let world = World::new();
    world.write("fix.sh", "echo new > src/by_script.txt\n");
    world.write("src/by_script.txt", "old\n");
    world.write("by_user.txt", "old\n");
    world.script([bash("sh fix.sh")]).ask("first", &[]);
    world.write("by_user.txt", "the user's\n");
    world.script([
        call("Agent", json!({"description": "do", "prompt": "do it"})),
        bash("echo x > by_subagent.txt"),
        say("Done."),
        bash("sh fix.sh"),
    ]);
    world.ask("second", &["--continue"]);
    let list = listed_as_changed(&world);
    assert!(list.contains("src/by_script.txt"), "{list}");
    assert!(list.contains("by_subagent.txt"), "{list}");
    assert!(!list.contains("by_user.txt"), "{list}");
}

#[test]
fn a_file_that_the_user_saves_during_a_slow_command_is_not_rewound() {
    let world = World::new();
    world.write("mine.txt", "old\n");
    let script = "touch started; until [ -e go ]; do sleep 0.1; done; sleep 1\n";
    world.write("slow.sh", script).ask("first", &[]);
    world.script([read("mine.txt"), bash("sh slow.sh")]);
    let args = ["--allowedTools", "Bash", "--continue", "-p", "second"];
    let mut child = world.command(&args).spawn().unwrap();
    wait_until("the command runs", || world.exists("started"));
    world.write("mine.txt", "the user's\n").write("go", "");
    child.wait().unwrap();
    assert!(rewind(&world).contains("Left mine.txt as it is"));
    assert_eq!(world.read("mine.txt"), "the user's\n");
}

#[test]
fn a_slow_command_that_spells_out_the_new_text_has_made_the_change() {
    let world = World::new();
    world.write("parser.py", "limit = 1\n");
    let edit = "for name in parser; do echo 'limit = 1000 * 1000' | tee $name.py; done; sleep 1";
    world.script([read("parser.py"), bash(edit)]);
    world.ask("go", &["--allowedTools", "Bash"]);
    assert!(listed_as_changed(&world).contains("parser.py"));
}

#[test]
fn a_rewind_undoes_what_commands_changed_made_and_removed() {
    let world = World::new();
    world.write("a.txt", "a\n").write("bin/run", "run\n");
    let program = world.repo.join("bin/run");
    fs::set_permissions(&program, Permissions::from_mode(0o750)).unwrap();
    world.ask("first", &[]);
    world.script([
        bash("echo more >> a.txt; mkdir made; echo x > made/b.txt"),
        read("a.txt"),
        edit("a.txt", "more", "less"),
        bash("rm -r bin"),
    ]);
    world.ask("second", &["--continue"]);
    rewind(&world);
    assert_eq!(world.read("a.txt"), "a\n");
    assert!(!world.exists("made/b.txt"));
    assert_eq!(world.read("bin/run"), "run\n");
    let mode = program.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o750);
}

#[test]
fn a_rewind_says_which_file_it_cannot_put_back() {
    let world = World::new();
    world.write("x.dat", "old\n").ask("first", &[]);
    world.write("all.sh", "for f in *.dat; do echo newer > $f; done\n");
    world.script([bash("sh all.sh")]);
    world.ask("second", &["--continue"]);
    let report = world.ask("/rewind 1 all-files", &["--continue"]).stdout;
    assert!(report.contains("Could not put back x.dat"), "{report}");
}

#[test]
fn a_rewind_says_that_no_copy_is_kept_of_a_file_that_holds_a_key() {
    let world = World::new();
    world.write("a.txt", format!("one\n{KEY}\n"));
    world.ask("first", &[]);
    world.script([read("a.txt"), edit("a.txt", "one", "two")]);
    world.ask("second", &["--continue"]);
    let report = world.ask("/rewind 1 all-files", &["--continue"]).stdout;
    assert!(report.contains("holds a provider key"), "{report}");
    assert!(!report.contains("No such file"), "{report}");
}

/// Runs `command` in a second turn, rewinds that, and returns the report.
fn run_and_rewind(world: &World, command: &str) -> String {
    world.ask("first", &[]);
    world.script([bash(command)]);
    world.ask("second", &["--continue"]);
    rewind(world)
}

#[test]
fn a_rewind_gives_renamed_files_their_names_back_though_no_copy_was_kept() {
    let world = World::new();
    let large = "1,2,3\n".repeat(900_000);
    world.write("data.csv", &large).write("conf.txt", KEY);
    world.write("img/a.JPG", "photo");
    let command = "mv data.csv old.csv; mv conf.txt conf.ini; \
        find . -name '*.JPG' | while read f; do mv $f $f.x; done";
    let report = run_and_rewind(&world, command);
    assert!(world.read("data.csv") == large, "{report}");
    assert_eq!(world.read("conf.txt"), KEY);
    assert_eq!(world.read("img/a.JPG"), "photo");
    for new_name in ["old.csv", "conf.ini", "img/a.JPG.x"] {
        assert!(!world.exists(new_name), "{report}");
    }
    assert!(!report.contains("saved in"), "{report}");
}

#[test]
fn a_rewind_saves_what_a_command_wrote_since_it_may_be_the_only_copy() {
    let world = World::new();
    world.write("../outside/new.pdf", "moved in");
    world.write("../outside/a.txt", "moved over");
    world.write("docs/a.txt", "old");
    let command = "for f in new.pdf a.txt; do mv ../outside/$f docs/$f; done; touch docs/a.txt";
    world.write("fetch.sh", command);
    let report = run_and_rewind(&world, "sh fetch.sh");
    assert_eq!(world.read("docs/a.txt"), "old");
    assert!(!world.exists("docs/new.pdf"));
    let (_, saved) = report.trim().split_once("is saved in ").expect(&report);
    assert_eq!(world.read(format!("{saved}/docs/new.pdf")), "moved in");
    assert_eq!(world.read(format!("{saved}/docs/a.txt")), "moved over");
}

#[test]
fn a_new_file_stays_while_the_one_that_it_was_made_from_is_missing() {
    let world = World::new();
    world.write("x.csv", "1,2\n");
    world.write(
        "pack.sh",
        "for f in *.csv; do tr 1 9 < $f > $f.z; rm $f; done",
    );
    let report = run_and_rewind(&world, "sh pack.sh");
    assert!(
        report.contains("may hold what is missing from x.csv"),
        "{report}"
    );
    assert!(world.exists("x.csv.z"));
}

#[test]
fn a_rewind_writes_through_a_hard_link_only_if_the_command_did() {
    for command in ["mv a b", "ln -f a b", "echo more >> a"] {
        let world = World::new();
        world.write("a", "one").write("b", "two");
        fs::hard_link(world.repo.join("a"), world.repo.join("link")).unwrap();
        let report = run_and_rewind(&world, command);
        let contents = ["a", "b", "link"].map(|name| world.read(name));
        assert_eq!(contents, ["one", "two", "one"], "{command}: {report}");
    }
}

#[test]
fn swapped_files_get_their_contents_and_permissions_back() {
    let world = World::new();
    world.write("a", "plain").write("b", KEY);
    fs::set_permissions(world.repo.join("b"), Permissions::from_mode(0o400)).unwrap();
    let mode = |name| {
        world
            .repo
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
    };
    let modes = [mode("a"), mode("b")];
    let report = run_and_rewind(&world, "mv a t; mv b a; mv t b");
    assert_eq!(
        [world.read("a"), world.read("b")],
        ["plain", KEY],
        "{report}"
    );
    assert_eq!([mode("a"), mode("b")], modes);
}

/// macOS refuses such a name.
#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_keeps_no_other_file_from_being_rewound() {
    let world = World::new();
    world.write("a.txt", "old\n");
    let report = run_and_rewind(
        &world,
        "echo new > a.txt; echo x > \"$(printf 'caf\\351')\"",
    );
    assert_eq!(world.read("a.txt"), "old\n");
    assert!(report.contains("caf\u{fffd}"), "{report}");
}

#[test]
fn a_rewind_leaves_a_new_file_that_it_may_not_save() {
    let world = World::new();
    world.write("conf.txt", KEY);
    let report = run_and_rewind(&world, "cp conf.txt conf.bak");
    assert!(report.contains("holds a provider key"), "{report}");
    assert!(world.exists("conf.bak"));
}

#[test]
fn a_rewind_undoes_a_file_becoming_a_directory_and_the_reverse() {
    let world = World::new();
    world.write("util", "one").write("pkg/a", "two");
    let command = "mv util t && mkdir util && mv t util/init; mv pkg/a t && rmdir pkg && mv t pkg";
    let report = run_and_rewind(&world, command);
    assert!(!report.contains("Could not"), "{report}");
    assert_eq!(world.read("util"), "one");
    assert_eq!(world.read("pkg/a"), "two");
}

#[test]
fn a_file_in_the_place_of_a_symbolic_link_is_not_taken_for_new() {
    let world = World::new();
    world.write("real.txt", "a\n");
    world.write("swap.sh", "rm link.txt; echo b > link.txt");
    std::os::unix::fs::symlink("real.txt", world.repo.join("link.txt")).unwrap();
    let report = run_and_rewind(&world, "sh swap.sh");
    assert!(report.contains("Could not put back link.txt"), "{report}");
    assert_eq!(world.read("link.txt"), "b\n");
}

#[test]
fn what_an_interrupted_command_had_changed_can_be_rewound() {
    let world = World::new();
    world.write("a.txt", "a\n").ask("first", &[]);
    world.script([bash("echo changed > a.txt; sleep 100")]);
    let args = ["--allowedTools", "Bash", "--continue", "-p", "second"];
    let mut child = world.command(&args).spawn().unwrap();
    wait_until("the file changes", || world.read("a.txt") == "changed\n");
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    child.wait().unwrap();
    rewind(&world);
    assert_eq!(world.read("a.txt"), "a\n");
}

#[test]
fn in_a_project_too_large_to_list_the_files_that_a_script_names_are_found() {
    let world = World::new();
    for number in 0..5_100 {
        world.write(format!("vendor/{number}"), "");
    }
    world.write("src/a.txt", "old\n").ask("first", &[]);
    world.script([bash("awk 'BEGIN { print 1 > \"src/a.txt\" }'")]);
    world.ask("second", &["--continue"]);
    assert_eq!(world.read("src/a.txt"), "1\n");
    rewind(&world);
    assert_eq!(world.read("src/a.txt"), "old\n");
}

#[test]
fn source_code_that_a_command_prints_is_paged_and_the_rest_of_its_output_stays() {
    let world = World::new();
    world.write("big.py", filler("raise Exception", 3000));
    world.script([bash("cat big.py; echo 7 passed")]);
    world.ask("go", &[]);
    let result = world.last().results().remove(0);
    let shown = result.matches("raise Exception").count();
    assert!(result.starts_with(&filler("raise Exception", shown)));
    let next = shown + 1;
    let gap = format!("lines {next}-3000 of big.py, which Read shows from offset={next}");
    assert!(result.contains(&gap));
    assert!(result.trim_end().ends_with("7 passed"));
}

#[test]
fn a_gap_in_other_output_says_how_to_get_just_those_lines() {
    let world = World::new();
    world.script([bash("seq 20000")]).ask("go", &[]);
    let result = world.last().results().remove(0);
    let lines: Vec<&str> = result.lines().collect();
    let gap = lines
        .iter()
        .position(|line| line.contains("elided"))
        .unwrap();
    let next: usize = lines[gap + 1].parse().unwrap();
    let expected = format!(
        "{} lines from offset={}; Recall id=",
        next - gap - 1,
        gap + 1
    );
    assert!(lines[gap].contains(&expected), "{}", lines[gap]);
    let markers = lines.iter().filter(|line| line.contains("elided"));
    assert_eq!(markers.count(), 1);
}

#[test]
fn a_known_file_that_a_command_merely_touched_is_not_changed() {
    let world = World::new();
    world.write("read.txt", "one\n").write("named.txt", "two\n");
    world.write("stamp.sh", "for f in *.txt; do touch \"$f\"; done\n");
    world.script([read("read.txt"), write("written.txt", "three\n")]);
    world.ask("first", &[]);
    world.ask("/compact", &["--continue"]);
    world.script([bash("touch named.txt; sh stamp.sh; echo touched")]);
    world.ask("go", &["--continue"]);
    assert_eq!(world.last().results().pop().unwrap().trim(), "touched");
}

#[test]
fn a_fixture_that_a_slow_test_run_touched_is_not_reported() {
    let world = World::new();
    world.write("fixture.html", "<p>\n");
    world.write("test.sh", "find . -name '*.html' | xargs touch; sleep 1\n");
    world.script([bash("sh test.sh; echo passed")]);
    world.ask("go", &["--allowedTools", "Bash"]);
    assert_eq!(world.last().results().pop().unwrap().trim(), "passed");
}
