//! Rules with `paths:` and nested instruction files.

use super::*;

#[test]
fn a_rule_enters_once_when_a_matching_file_is_first_read_however_it_is_saved() {
    let headers = [
        "---\npaths:\n  - \"docs/**\"\n  - \"{src,lib}/**/*.ts\"\n---\n",
        "---\npaths:\n- *.md\n- **/*.ts\n---\n",
        "---\npaths: **/*.ts\n---\n",
        "---\npaths: {a,b}/**, {src,lib}/**/*.{ts,tsx}\n---\n",
        "---\npaths: [\"x\", lib/**]\n---\n",
        "\u{feff}---\r\npaths: \"lib/é/*.ts\"\r\n---\r\n",
        "\n--- \nPaths: /lib/\n---\n",
        "---\npaths: lib\\**\\*.ts\n---\n",
    ];
    let world = World::new();
    for (n, header) in headers.iter().enumerate() {
        world.write(
            format!(".claude/rules/{n}.md"),
            format!("{header}SCOPED-{n}"),
        );
    }
    world.write(
        world.home.join(".claude/rules/mine.md"),
        "---\npaths: lib/**\n---\nSCOPED-mine",
    );
    world
        .write("other.js", "x")
        .write("lib/é/a.ts", "a")
        .write("lib/é/b.ts", "b");
    world.script([read("other.js"), read("lib/é/a.ts"), read("lib/é/b.ts")]);
    assert!(!world.ask("go", &[]).stderr.contains("warning"));
    assert_eq!(
        world
            .requests()
            .iter()
            .map(|request| request.count("SCOPED"))
            .collect::<Vec<_>>(),
        [0, 0, 9, 9]
    );
    assert_eq!(
        (origin(&world, "SCOPED-0"), origin(&world, "SCOPED-mine")),
        ("project".into(), "user".into())
    );
    assert!(!world.last().has("paths:"));
    assert_extends(&world.requests());
}

#[test]
fn nested_files_enter_outermost_first_when_a_file_below_them_is_written() {
    let world = World::new();
    world
        .write("CLAUDE.md", "@shared.md")
        .write("shared.md", "SHARED")
        .write("b/CLAUDE.md", "SIBLING");
    world
        .write("a/CLAUDE.md", "@AGENTS.md @../shared.md")
        .write("a/AGENTS.md", "OUTER")
        .write("a/x/AGENTS.md", "INNER");
    world.write(
        "a/.claude/rules/r.md",
        "---\npaths: x/*.rs\n---\nNESTED-RULE",
    );
    world.script([write("a/x/new.rs", "")]).ask("go", &[]);
    assert!(!world.requests()[0].has("OUTER"));
    assert_eq!(
        counts(
            &world,
            ["OUTER", "INNER", "NESTED-RULE", "SHARED", "SIBLING"]
        ),
        [1, 1, 1, 1, 0]
    );
    let text = world.last().text();
    assert!(text.find("OUTER") < text.find("INNER"));
}

#[test]
fn a_rule_matches_through_a_linked_directory() {
    let world = World::new();
    world
        .write("real/a.ts", "a")
        .write("kept/r.md", "---\npaths: src/*.ts\n---\nSCOPED");
    link(&world, "src", "real");
    link(&world, ".claude/rules", "../kept");
    world.script([read("src/a.ts")]).ask("go", &[]);
    assert_eq!(
        (
            world.requests()[0].count("SCOPED"),
            world.last().count("SCOPED")
        ),
        (0, 1)
    );
}

#[test]
fn a_header_that_cannot_scope_its_rule_is_reported() {
    let world = World::new();
    world
        .write(".claude/rules/cursor.md", "---\nglobs: *.tsx\n---\nALWAYS")
        .write(".claude/rules/open.md", "---\npaths: a\nALWAYS");
    world
        .write(
            ".claude/rules/bad.md",
            "---\npaths:\n - src/{a\n - *.rs\n---\nSECOND",
        )
        .write("a.rs", "");
    world
        .write(".claude/rules/spaced.md", "---\npaths: *.c *.h\n---\nx")
        .write("claude.md", "x");
    let run = world.script([read("a.rs")]).ask("go", &[]);
    assert_warns(&run, "spaced.md", "commas");
    assert_warns(&run, "claude.md", "CLAUDE.md");
    assert_eq!(counts(&world, ["ALWAYS", "SECOND"]), [2, 1]);
    for (file, reason) in [
        ("cursor.md", "always applies"),
        ("open.md", "closing"),
        ("bad.md", "src/{a"),
    ] {
        assert_warns(&run, file, reason);
    }
}

#[test]
fn a_rule_that_is_edited_is_shown_again() {
    let world = World::new();
    world
        .write(".claude/rules/r.md", "---\npaths: *.rs\n---\nOLD-RULE")
        .write("a.rs", "a");
    world.script([read("a.rs")]).ask("go", &[]);
    world
        .write(".claude/rules/r.md", "---\npaths: *.rs\n---\nNEW-RULE")
        .ask("more", &["--continue"]);
    assert_eq!(world.last().count("NEW-RULE"), 1);
}

#[test]
fn a_rule_too_large_for_the_window_is_cut_with_a_warning() {
    let world = World::new();
    world
        .write("a/CLAUDE.md", filler("rule", 3000))
        .write("a/1", "1")
        .write("a/2", "2");
    let run = world
        .script([read("a/1"), read("a/2")])
        .ask("go", &["--context-window", "32k"]);
    assert_warns(&run, "a/CLAUDE.md", "cut to");
    assert_eq!(counts(&world, ["rule line 1 ", "rule line 3000"]), [1, 0]);
}

#[test]
fn a_rule_enters_when_a_command_names_a_matching_file() {
    let world = World::new();
    world
        .write(".claude/rules/r.md", "---\npaths: src/*.rs\n---\nSCOPED")
        .write("src/a.rs", "a")
        .write("b.rs", "b");
    world
        .script([
            bash("cat b.rs"),
            bash("cd src && head -n 1 a.rs"),
            bash("cat src/a.rs"),
        ])
        .ask("go", &[]);
    assert_eq!(
        world
            .requests()
            .iter()
            .map(|request| request.count("SCOPED"))
            .collect::<Vec<_>>(),
        [0, 0, 1, 1]
    );
}
