//! Calls that are nearly right.

use super::*;

#[test]
fn names_and_arguments_with_one_clear_reading_are_taken() {
    let world = World::new();
    world.write("Notes.txt", "a\nb\nc\n");
    let todos = r#"[{"content": "x", "status": "In Progress"}]"#;
    let turns = [
        call(
            "Read",
            json!({"file_path": "Notes.txt", "offset": "2", "limit": 1.0}),
        ),
        call("read_file", json!({"filePath": "Notes.txt", "offset": 3})),
        call("Read", json!({"path": "notes.txt", "limit": 1})),
        call(
            "bash",
            json!({"command": "echo 10", "run_in_background": "False"}),
        ),
        call("TodoWrite", json!({"todos": todos})),
    ];
    assert_eq!(
        results(&world, turns),
        ["2\tb\n", "3\tc\n", "1\ta\n", "10", "Saved"]
    );
    assert!(world.last().has("taken to mean"));
}

#[test]
fn the_guard_judges_the_corrected_call() {
    let world = World::new();
    world.write("secret.txt", "hunter2\n");
    world.script([call("read", json!({"path": "SECRET.txt"}))]);
    world.ask("go", &["--disallowedTools", "Read(secret.txt)"]);
    assert_has(&world.last().results()[0], "Refused");
    assert!(!world.last().has("hunter2"));
}

#[test]
fn write_makes_the_very_file_that_was_named() {
    let world = World::new();
    world.write("a/notes.txt", "old\n");
    results(&world, [write("a/note’s.txt", "new\n")]);
    assert_eq!(world.read("a/note’s.txt"), "new\n");
    assert_eq!(world.read("a/notes.txt"), "old\n");
}

#[test]
fn without_a_clear_reading_the_error_names_the_field_or_the_nearest_files() {
    let world = World::new();
    world
        .write("src/parser.rs", "")
        .write("lib/deep/lexer.rs", "");
    let turns = [
        call("Read", json!({"file_path": "src/parser.rs", "limit": 2.5})),
        read("src/praser.rs"),
        edit("src/lexer.rs", "a", "b"),
    ];
    let results = results(&world, turns);
    assert_has(&results[0], "limit: invalid type");
    assert_has(&results[1], "Nearest: src/parser.rs");
    assert_has(&results[2], "Nearest: lib/deep/lexer.rs");
}

#[test]
fn brackets_in_a_glob_can_be_part_of_a_name() {
    let world = World::new();
    world
        .write("app/[slug]/page.tsx", "needle\n")
        .write("v1.txt", "");
    let turns = [
        call("Glob", json!({"pattern": "app/[slug]/*.tsx"})),
        call("Glob", json!({"pattern": "**/[slug]/*.tsx"})),
        call(
            "Grep",
            json!({"pattern": "needle", "glob": "app/[slug]/*.tsx"}),
        ),
        call("Glob", json!({"pattern": "v[12].txt"})),
    ];
    let page = "app/[slug]/page.tsx";
    assert_eq!(results(&world, turns), [page, page, page, "v1.txt"]);
}

#[test]
fn a_name_is_corrected_by_the_files_as_they_are_when_its_call_runs() {
    let world = World::new();
    world.write("readme.md", "hello\n");
    let batch = calls([bash("mv readme.md README.md"), read("README.md")]);
    assert_eq!(results(&world, [batch])[1], "1\thello\n");
}

#[test]
fn other_agents_fields_are_taken_and_one_that_means_nothing_is_named() {
    let world = World::new();
    world.write("a/f.txt", "a\nb\n");
    let turns = [
        call(
            "Edit",
            json!({"path": "a\\f.txt", "oldText": "b", "new_str": "c"}),
        ),
        call(
            "Read",
            json!({"file_path": "a/f.txt", "start_line": 2, "pages": "1"}),
        ),
    ];
    assert_eq!(results(&world, turns)[1], "2\tc\n");
    assert!(world.last().has("Read ignored"));
}

#[test]
fn brackets_that_are_no_class_are_a_name() {
    let world = World::new();
    world.write("app/[user-id]/page.tsx", "");
    let glob = call("Glob", json!({"pattern": "**/[user-id]/*"}));
    assert_eq!(results(&world, [glob]), ["app/[user-id]/page.tsx"]);
}

#[test]
fn piped_input_in_utf16_is_refused() {
    let world = World::new();
    for input in [&b"\xff\xfe\x2d\x4e\x87\x65"[..], b"h\0i\0", b"\0h\0i"] {
        world
            .run_with_input(&["-p", "go"], input)
            .fails_with("UTF-16");
    }
    assert!(world.requests().is_empty());
}
