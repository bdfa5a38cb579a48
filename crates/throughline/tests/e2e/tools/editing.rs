//! Edit on files that have changed, and its errors.

use super::*;

#[test]
fn a_single_match_is_edited_in_a_file_that_has_changed_and_the_model_is_told() {
    let world = World::new();
    world.write("a.txt", "one\ntwo\n");
    let results = results(
        &world,
        [
            read("a.txt"),
            bash("echo three >> a.txt"),
            edit("a.txt", "two", "2"),
        ],
    );
    assert_eq!(world.read("a.txt"), "one\n2\nthree\n");
    assert_has(&results[2], "had changed since you read it");
}

#[test]
fn such_an_edit_does_not_let_write_discard_the_unread_change() {
    let world = World::new();
    world.write("a.txt", "one\ntwo\n");
    let turns = [
        read("a.txt"),
        bash("echo three >> a.txt"),
        edit("a.txt", "two", "2"),
        edit("a.txt", "one", "1"),
        write("a.txt", "1\n2\n"),
    ];
    let results = results(&world, turns);
    assert_has(&results[4], "Read it again first");
    assert_eq!(world.read("a.txt"), "1\n2\nthree\n");
}

#[test]
fn a_single_match_needs_no_read_but_replacing_several_does() {
    let world = World::new();
    world.write("a.txt", "one\nx\n").write("b.txt", "x\nx\n");
    let everywhere =
        json!({"file_path": "b.txt", "old_string": "x", "new_string": "y", "replace_all": true});
    let results = results(
        &world,
        [edit("a.txt", "one", "1"), call("Edit", everywhere)],
    );
    assert_eq!(world.read("a.txt"), "1\nx\n");
    assert_has(&results[1], "Read b.txt before you change it");
}

#[test]
fn a_near_miss_shows_the_nearest_text_and_how_it_differs() {
    for (content, old, explanation) in [
        (
            "x\nIt’s open today.\n",
            "It's open",
            r#"The file has "’" (with U+2019) where you wrote "'"."#,
        ),
        (
            "all:\n\tcc main.c\n",
            "all:\n    cc main.c",
            r#"The file has "\t" (with a tab) where you wrote "    "."#,
        ),
        (
            "a\nlet total = price * 2;\nb\n",
            "let total = price * 3;",
            "2\tlet total = price * 2;",
        ),
    ] {
        let world = World::new();
        world.write("f", content);
        assert_has(&results(&world, [edit("f", old, "new")])[0], explanation);
        assert_eq!(world.read("f"), content);
    }
}

#[test]
fn a_near_miss_shows_nothing_of_a_file_that_may_not_be_read() {
    let world = World::new();
    world.write("secret.txt", "password = hunter2\n");
    world.script([edit("secret.txt", "password = hunter1", "x")]);
    world.ask("go", &["--disallowedTools", "Read(secret.txt)"]);
    assert!(!world.last().has("hunter2"));
}

#[test]
fn matches_that_overlap_are_not_one_match() {
    let world = World::new();
    world.write("f.txt", "x\nx\nx\n");
    assert_has(
        &results(&world, [edit("f.txt", "x\nx\n", "y\n")])[0],
        "overlap",
    );
}

#[test]
fn the_nearest_text_shows_a_late_difference_and_trailing_spaces() {
    let world = World::new();
    let text: String = (1..=30).map(|n| format!("value_{n} = {n}\n")).collect();
    world.write("f.txt", format!("{text}the end  \n"));
    let turns = [
        edit("f.txt", &text.replace("= 25", "= 52"), "x"),
        edit("f.txt", "the end\n", "x"),
    ];
    let results = results(&world, turns);
    assert_has(&results[0], "25\tvalue_25 = 25");
    assert_has(&results[1], r#"The file has "  " where you wrote nothing"#);
}

#[test]
fn an_edit_in_the_form_that_read_shows_cannot_break_a_notebook() {
    let world = World::new();
    world.write("n.ipynb", r#"{"cells": [{"source": ["train()"]}]}"#);
    let turns = [
        edit("n.ipynb", "train()", "train(\"a\")"),
        edit("n.ipynb", "train()", "fit()"),
    ];
    let results = results(&world, turns);
    assert_has(&results[0], "broken JSON");
    assert_has(&results[1], "Edited");
}
