//! Grep, Glob and Recall.

use super::*;

fn project() -> World {
    let world = World::new();
    // As in a home directory that is kept in git.
    world
        .write("../.gitignore", "*\n")
        .write(".gitignore", "built/\n")
        .write(".git/notes", "alpha");
    world
        .write("src/a.rs", "one\r\nalpha\r\nthree alpha alpha\r\n")
        .write("src/deep/b.py", "ALPHA\nbeta\n");
    world
        .write("built/c.rs", "alpha")
        .write(".hidden", "alpha\n")
        .write("data.bin", b"\0gamma");
    world
}

/// Runs each input through `tool`, and compares the results.
#[track_caller]
fn assert_gives(tool: &str, cases: &[(Value, &str)]) {
    let results = results(
        &project(),
        cases.iter().map(|(input, _)| call(tool, input.clone())),
    );
    assert_eq!(
        results,
        cases
            .iter()
            .map(|(_, expected)| *expected)
            .collect::<Vec<_>>()
    );
}

#[test]
fn grep_takes_each_of_its_parameters() {
    let content = |mut input: Value| (input["output_mode"] = "content".into(), input).1;
    assert_gives(
        "Grep",
        &[
            (
                json!({"pattern": "alpha", "path": "", "glob": "", "type": ""}),
                ".hidden\nsrc/a.rs",
            ),
            (
                json!({"pattern": "alpha", "-i": true, "type": "py"}),
                "src/deep/b.py",
            ),
            (
                json!({"pattern": "alpha", "glob": "*.{rs,js}", "output_mode": "count"}),
                "src/a.rs:2",
            ),
            (json!({"pattern": "alpha", "path": "built"}), "built/c.rs"),
            (
                json!({"pattern": "alpha", "head_limit": 1}),
                ".hidden\n(There are more. Continue with offset=1.)",
            ),
            (json!({"pattern": "alpha", "offset": 1}), "src/a.rs"),
            (
                content(json!({"pattern": "^alpha$", "path": "src", "-B": 1})),
                "src/a.rs-1-one\nsrc/a.rs:2:alpha",
            ),
            (
                content(json!({"pattern": " a..", "-o": true, "-n": false})),
                "src/a.rs: alp\nsrc/a.rs: alp",
            ),
            (
                content(json!({"pattern": "HA.be", "multiline": true})),
                "src/deep/b.py:1:ALPHA\nsrc/deep/b.py:2:beta",
            ),
            (
                json!({"pattern": "omega"}),
                "No matches (ignored files, and any that you may not read, are left out)",
            ),
            (
                json!({"pattern": "omega", "path": "src/a.rs"}),
                "No matches",
            ),
            (
                json!({"pattern": "gamma"}),
                "(Binary files that match: data.bin. Give one as path to see its lines.)",
            ),
            (
                content(json!({"pattern": "gamma", "path": "data.bin"})),
                "data.bin:1:\u{fffd}gamma",
            ),
            (
                json!({"pattern": "one\\nalpha", "multiline": true}),
                "src/a.rs",
            ),
            (
                json!({"pattern": "three", "offset": 5}),
                "(The offset is past the last of 1 entries.)",
            ),
            (
                json!({"pattern": "x", "path": "nope"}),
                "nope does not exist",
            ),
        ],
    );
    assert_has(
        &results(&project(), [call("Grep", json!({"pattern": "f("}))])[0],
        &["invalid pattern", "unclosed group"],
    );
}

#[test]
fn glob_matches_paths_and_skips_what_is_ignored() {
    assert_gives(
        "Glob",
        &[
            (json!({"pattern": "**/*.rs"}), "src/a.rs"),
            (
                json!({"pattern": "*.rs"}),
                "No files match (ignored ones are left out)",
            ),
            (json!({"pattern": "./src/*/*.{py,js}"}), "src/deep/b.py"),
            (json!({"pattern": "*.rs", "path": "src"}), "src/a.rs"),
            (json!({"pattern": "src/a.rs"}), "src/a.rs"),
        ],
    );
}

#[test]
fn glob_lists_the_newest_first_and_counts_the_rest() {
    let world = World::new();
    let make = bash("touch -t 200001010000 $(seq 120); touch 77");
    let listed = results(&world, [make, call("Glob", json!({"pattern": "*"}))]).remove(1);
    assert!(
        listed.starts_with("77\n") && listed.ends_with("(20 more; narrow the pattern)"),
        "{listed}"
    );
}

#[test]
fn a_large_tree_is_searched_whole_and_in_the_order_of_its_paths() {
    let world = World::new();
    let names: Vec<String> = (0..600)
        .map(|n| format!("d{:02}/f{:02}", n / 20, n % 20))
        .collect();
    for name in &names {
        world.write(name, "needle\n");
    }
    let page = |offset: usize| {
        call(
            "Grep",
            json!({"pattern": "needle", "offset": offset, "head_limit": 30}),
        )
    };
    let results = results(
        &world,
        [
            page(45),
            page(570),
            call("Glob", json!({"pattern": "**/f*"})),
        ],
    );
    let middle = names[45..75].join("\n") + "\n(There are more. Continue with offset=75.)";
    assert_eq!(results[0], middle);
    assert_eq!(results[1], names[570..].join("\n"));
    assert_has(&results[2], &["(500 more; narrow the pattern)"]);
}

#[test]
fn recall_finds_what_no_request_ever_showed_after_a_compaction_and_a_fork() {
    let world = World::new();
    world.write(
        "out",
        format!(
            "{}the port is 4471\n{}",
            filler("before", 3000),
            filler("after", 3000)
        ),
    );
    results(
        &world,
        [
            bash("cat out"),
            bash("echo the harbour is closed"),
            say(&filler("talk", 300)),
        ],
    );
    world.ask("/compact", &["--continue"]);
    assert!(world.requests().iter().all(|request| !request.has("4471")));

    let id = world.records("result")[0]["id"].clone();
    let search = call("Recall", json!({"query": "what is the PORT", "id": 0}));
    world.script([
        search,
        call(
            "Recall",
            json!({"id": format!("#{id}"), "offset": 3001, "limit": 1}),
        ),
    ]);
    world
        .script([call("Recall", json!({"id": 9999}))])
        .ask("which port?", &["--continue", "--fork-session"]);
    let results = world.last().results();
    assert!(
        results[0].lines().nth(2) == Some(&format!("#{id} (Bash result, line 3001):")),
        "{}",
        results[0]
    );
    assert_eq!(
        results[1..],
        ["the port is 4471\n", "no record has the id 9999"]
    );
}
