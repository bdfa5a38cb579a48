//! The auto-compact window, and `throughline context`.

use serde_json::Value;

use super::*;

const VARIABLE: &str = "CLAUDE_CODE_AUTO_COMPACT_WINDOW";

fn run(world: &World, args: &[&str], variables: &[(&str, &str)]) -> Run {
    let args = [&["--model", "claude-sonnet-4-6"], args].concat();
    world
        .command(&args)
        .envs(variables.iter().copied())
        .output()
        .unwrap()
        .into()
}

fn point(world: &World, args: &[&str], variables: &[(&str, &str)]) -> u64 {
    run(world, &[args, &["context", "--json"]].concat(), variables)
        .ok()
        .events()[0]["compaction_point"]
        .as_u64()
        .unwrap()
}

fn saved(world: &World) -> Value {
    serde_json::from_str(&world.read(world.data().join("settings.json"))).unwrap()
}

#[test]
fn values_take_the_documented_forms_and_no_others() {
    let world = World::new();
    let own = point(&world, &[], &[]);
    assert!((900_000..1_000_000).contains(&own));
    let good = [
        ("200000", 200_000),
        ("500k", 500_000),
        ("100K", 100_000),
        ("250", 250_000),
        ("1M", own),
        ("1000", own),
        ("Auto", own),
    ];
    for (value, tokens) in good {
        assert_eq!(
            point(&world, &["--autocompact", value], &[]),
            tokens,
            "{value}"
        );
    }
    for value in [
        "99",
        "1001",
        "99999",
        "2M",
        "0.5M",
        "lots",
        "k",
        "200kk",
        "99999999999999999999",
    ] {
        run(&world, &["--autocompact", value, "-p", "go"], &[]).fails_with("200000, 500k, 1M");
        run(&world, &["-p", &format!("/autocompact {value}")], &[]).fails_with("200000, 500k, 1M");
    }
    run(&world, &["-p", "go"], &[(VARIABLE, "lots")]).fails_with(VARIABLE);
    assert!(
        point(
            &world,
            &["--autocompact", "500k", "--context-window", "200k"],
            &[]
        ) < 200_000
    );
    assert!(!world.data().join("settings.json").exists());
}

#[test]
fn the_variable_beats_the_flag_which_beats_every_scope() {
    let world = World::new();
    world.write(
        world.managed.join("managed-settings.json"),
        r#"{"autoCompactWindow": 300000}"#,
    );
    let flag = ["--autocompact", "200k"];
    assert_eq!(
        (point(&world, &[], &[]), point(&world, &flag, &[])),
        (300_000, 200_000)
    );
    assert!(point(&world, &["--autocompact", "auto"], &[]) > 900_000);
    assert_eq!(point(&world, &flag, &[(VARIABLE, "400000")]), 400_000);
    assert_eq!(
        point(
            &world,
            &flag,
            &[
                (VARIABLE, "400000"),
                ("THROUGHLINE_AUTO_COMPACT_WINDOW", "150k")
            ]
        ),
        150_000
    );
    assert_eq!(
        point(&world, &flag, &[("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "50")]),
        100_000
    );
    assert!(point(&world, &flag, &[("DISABLE_AUTO_COMPACT", "1")]) > 900_000);
}

#[test]
fn the_command_saves_and_applies_unless_something_higher_is_set() {
    let world = World::new();
    let theirs = world.home.join(".claude/settings.json");
    world
        .write(&theirs, r#"{"autoCompactWindow": 150000}"#)
        .write(world.data().join("settings.json"), r#"{"other": 1}"#);
    let set = |value: &str, variables| {
        run(&world, &["-p", &format!("/autocompact {value}")], variables)
            .ok()
            .stdout
    };
    assert!(set("500k", &[]).contains("forced above 500k"));
    assert_eq!(
        (saved(&world), point(&world, &[], &[])),
        (json!({"other": 1, "autoCompactWindow": 500_000}), 500_000)
    );
    set("auto", &[]);
    assert!(point(&world, &[], &[]) > 900_000);

    world.write(".claude/settings.json", r#"{"autoCompactWindow": 300000}"#);
    let report = set("200", &[]);
    assert!(
        report.contains("repo/.claude/settings.json is a higher scope")
            && report.contains("above 300k"),
        "{report}"
    );
    let report = set("600k", &[(VARIABLE, "400000")]);
    assert!(
        report.contains(VARIABLE) && report.contains("above 400k"),
        "{report}"
    );
    assert_eq!(
        (&saved(&world)["autoCompactWindow"], &*world.read(theirs)),
        (&json!(200_000), r#"{"autoCompactWindow": 150000}"#)
    );
}

#[test]
fn the_window_bounds_every_request() {
    for (window, bounded) in [("100k", true), ("auto", false)] {
        let world = World::new();
        (0..8).for_each(|n| _ = world.write(format!("f{n}"), filler(&format!("f{n}"), 1300)));
        world.script((0..8).map(|n| read(&format!("f{n}"))));
        run(
            &world,
            &[
                "--autocompact",
                window,
                "--context-policy",
                "keep",
                "-p",
                "go",
            ],
            &[],
        )
        .ok();
        assert_eq!(
            world
                .requests_for("work")
                .iter()
                .all(|request| request.tokens() <= 103_000),
            bounded
        );
    }
}

#[test]
fn context_lists_each_source_with_its_fate_and_changes_nothing() {
    let world = World::new();
    world
        .write("CLAUDE.md", filler("rule", 100))
        .write("a/CLAUDE.md", "NESTED")
        .write("a/x", "x")
        .write(".claude/commands/s.md", "Do.");
    let mut keyless = world.command(&["context"]);
    keyless
        .env_remove("ANTHROPIC_API_KEY")
        .env_remove("OPENAI_API_KEY");
    let text = Run::from(keyless.output().unwrap()).ok().stdout;
    assert!(
        text.lines()
            .any(|line| line.contains("reloaded") && line.ends_with("CLAUDE.md")),
        "{text}"
    );
    assert!(!world.data().exists());

    world.script([read("a/x"), skill("s", "")]).ask("go", &[]);
    let log = world.read(world.transcript());
    let map = world
        .run(&["context", "--continue", "--json"])
        .ok()
        .events()
        .remove(0);
    assert_eq!(world.read(world.transcript()), log);
    let items = map["items"].as_array().unwrap();
    let fate = |source| {
        items.iter().find(|item| item["source"] == source).unwrap()["after_compaction"]
            .as_str()
            .unwrap()
    };
    assert_eq!(
        [
            "system prompt",
            "CLAUDE.md",
            "a/CLAUDE.md",
            ".claude/commands/s.md",
            "user message",
            "reply"
        ]
        .map(fate),
        [
            "unchanged",
            "reloaded",
            "with_its_files",
            "restored",
            "pinned",
            "summarised"
        ]
    );
    let sum: u64 = items
        .iter()
        .map(|item| item["tokens"].as_u64().unwrap())
        .sum();
    assert!(sum.abs_diff(world.last().tokens() as u64) < sum / 20);
    assert_eq!(
        world.ask("/context --json", &["--continue"]).events()[0],
        map
    );
}
