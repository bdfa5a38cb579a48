//! A cut leaves the present: files as they are, the latest run, and what the model asks for.

use serde_json::json;

use crate::support::*;

fn read_lines(path: &str, offset: usize, limit: usize) -> Turn {
    call(
        "Read",
        json!({"file_path": path, "offset": offset, "limit": limit}),
    )
}

/// A step long enough to push earlier ones out of the verbatim tail.
fn padding(step: usize) -> Turn {
    bash(&format!("seq {step}000 {step}900"))
}

fn after_compaction(world: &World) -> Seen {
    world.ask("/compact", &["--continue"]);
    world.ask("go on", &["--continue"]);
    world.last()
}

#[test]
fn lines_that_a_command_printed_come_back_from_where_they_have_moved() {
    let world = World::new();
    world.write("a.txt", filler("a", 300));
    world.script([
        bash("sed -n 100,120p a.txt"),
        bash("(seq 50; cat a.txt; seq 500) > b.txt; mv b.txt a.txt"),
        padding(1),
    ]);
    world.ask("go", &[]);
    let request = after_compaction(&world);
    assert!(request.has("a.txt, lines 150-170 of 850"));
    assert!(request.has("150\ta line 100 holds"));
}

#[test]
fn a_light_cut_swaps_stale_text_and_old_diffs_for_the_file_as_it_is() {
    let world = World::new();
    world.write("a.txt", "the OLD text\n");
    let window = ["--context-window", "32000"];
    world.script([read("a.txt")]).ask("go", &window);
    world.write("a.txt", "the NEW text\n");
    world.script((1..=36).map(|step| bash(&format!("seq {step}000 {step}600"))));
    world.ask("go on", &[&window[..], &["--continue"]].concat());

    assert_eq!(world.records("cut")[0]["fold"], json!(null));
    let request = world.last();
    assert!(!request.has("the OLD text"));
    assert!(request.has("1\tthe NEW text"));
    assert!(request.has("lines 1-1 of a.txt, from before the file changed"));
    assert!(request.has("output of `seq 1000 1600`, 601 lines, ending `1600`"));
}

#[test]
fn the_latest_test_run_outlasts_compactions_though_its_status_was_hidden() {
    let world = World::new();
    world.write(
        "t.sh",
        "echo FAILED test_x; echo 1 failed, 8 passed; exit 1\n",
    );
    world.script([bash("sh t.sh | tail"), padding(1)]);
    world.ask("go", &[]);
    after_compaction(&world);
    world.script([padding(2)]).ask("more", &["--continue"]);
    assert!(after_compaction(&world).has("FAILED test_x\n1 failed, 8 passed"));
}

#[test]
fn a_failing_commands_pin_keeps_a_reason_that_has_no_error_word() {
    let world = World::new();
    world.write("deploy.sh", "seq 40; echo no such bucket: assets; exit 3\n");
    world.script([bash("sh deploy.sh"), padding(1)]);
    world.ask("go", &[]);
    assert!(after_compaction(&world).has("no such bucket: assets | Exit code 3"));
}

#[test]
fn the_ranges_that_a_memo_names_are_restored_if_the_model_has_read_their_files() {
    let world = World::new();
    world.write("a.txt", filler("a", 900));
    world.write("unread.txt", filler("unread", 20));
    world.script([read_lines("a.txt", 1, 20), padding(1)]);
    world.ask("go", &[]);
    world.server.on(|request| {
        let memo = "Next: the end.\n- NEED-LINES: `a.txt`:800-830\nNEED-LINES: unread.txt:1-20";
        request.has("NEED-LINES: path").then(|| say(memo))
    });
    let request = after_compaction(&world);
    assert!(request.has("800\ta line 800 holds"));
    assert!(request.has("830\ta line 830 holds"));
    assert!(!request.has("a line 831 holds"));
    assert!(!request.has("unread"));
}

#[test]
fn before_much_current_text_is_dropped_the_model_is_asked_and_gets_no_more_than_the_budget() {
    let world = World::new();
    for file in 0..7 {
        let name = format!("{file}.txt");
        world.write(&name, filler(&format!("file {file}"), 2000));
        world.script([read_lines(&name, 1, 500)]);
    }
    world.server.on(|request| {
        let memo = "Next: the first file.\nNEED-LINES: 0.txt:1-2000";
        request.has("NEED-LINES: path").then(|| say(memo))
    });
    world.ask("go", &["--context-window", "60000"]);
    let request = world.last();
    assert!(request.has("Next: the first file."));
    assert!(request.has("file 0 line 1 holds"));
    assert!(!request.has("file 0 line 2000 holds"));
}

/// The request after a compaction whose memo asks for `needs`.
fn after_asking_for(world: &World, needs: &'static str) -> Seen {
    world.server.on(move |request| {
        let memo = format!("Next: the rest of it.\n{needs}");
        request.has("NEED-LINES: path").then(|| say(&memo))
    });
    after_compaction(world)
}

#[test]
fn a_memo_that_names_an_unread_file_does_not_get_its_namesake() {
    let world = World::new();
    world.write("a.txt", filler("top", 100));
    world.write("sub/a.txt", filler("sub", 100));
    world.write("b.txt", filler("b", 100));
    world.script([
        read_lines("a.txt", 1, 9),
        read_lines("b.txt", 1, 9),
        padding(1),
    ]);
    world.ask("go", &[]);
    let needs = "NEED-LINES: sub/a.txt:60-70\nNEED-LINES: ./a.txt:20-25, 90-95, b.txt:40-45";
    let request = after_asking_for(&world, needs);
    assert!(request.has("top line 20 holds") && request.has("top line 95 holds"));
    assert!(request.has("b line 40 holds") && !request.has("top line 40 holds"));
    assert!(!request.has("line 60 holds"));
}

#[test]
fn line_numbers_from_a_search_are_not_taken_for_those_of_an_older_read() {
    let world = World::new();
    world.write("a.txt", filler("a", 400));
    world.script([
        bash("sed -n 150,160p a.txt"),
        bash("tail -n +101 a.txt > b.txt; mv b.txt a.txt"),
        bash("grep -n 'a line 300 ' a.txt"),
        padding(1),
    ]);
    world.ask("go", &[]);
    let request = after_asking_for(&world, "NEED-LINES: a.txt:200-203");
    assert!(request.has("200\ta line 300 holds"));
}

#[test]
fn text_that_a_command_printed_and_then_changed_is_swapped_for_the_new() {
    let world = World::new();
    world.write("a.txt", filler("OLD", 30));
    let print_and_change = "cat a.txt && sed s/OLD/NEW/ a.txt > b.txt && mv b.txt a.txt";
    world.script([padding(1), padding(2), bash(print_and_change)]);
    world.ask("go", &[]);
    let request = after_compaction(&world);
    assert!(!request.has("OLD line 15 holds"));
    assert!(request.has("15\tNEW line 15 holds"));
}

#[test]
fn a_compaction_notices_what_the_user_has_changed_since_the_last_turn() {
    let world = World::new();
    world.write("a.txt", filler("OLD", 300));
    world.script([padding(1), padding(2), read_lines("a.txt", 200, 10)]);
    world.ask("go", &[]);
    world.write(
        "a.txt",
        filler("OLD", 300).replace("OLD line 20", "NEW line 20"),
    );
    let request = after_compaction(&world);
    assert!(!request.has("205\tOLD line 205 holds"));
    assert!(request.has("205\tNEW line 205 holds"));
}

#[test]
fn lines_in_use_come_back_under_their_files_new_name() {
    let world = World::new();
    world.write("a.txt", filler("a", 300));
    world.script([
        bash("sed -n 100,120p a.txt"),
        bash("mv a.txt b.txt"),
        bash("mv b.txt c.txt"),
        padding(1),
    ]);
    world.ask("go", &[]);
    assert!(after_compaction(&world).has("c.txt, lines 100-120 of 300"));
}
