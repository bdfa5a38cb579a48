//! `throughline demo`.

use std::fs;

use crate::support::{Run, World};

#[test]
fn every_layer_acts_with_no_key_and_none_of_the_users_files_or_variables() {
    let world = World::new();
    let temporary = world.repo.join("tmp");
    fs::create_dir(&temporary).unwrap();
    world
        .write(world.home.join(".claude/settings.json"), "{ broken")
        .write(".claude/settings.json", "{ broken");
    world.write("CLAUDE.md", "THE USER'S OWN RULE");
    let mut command = world.command(&["demo"]);
    command
        .env_remove("ANTHROPIC_API_KEY")
        .env_remove("OPENAI_API_KEY")
        .env("TMPDIR", &temporary);
    command
        .env("CLAUDE_CODE_MAX_CONTEXT_TOKENS", "1M")
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &world.server.url);
    let run = Run::from(command.output().unwrap()).ok();

    let layers = run
        .stdout
        .split("Layer ")
        .skip(1)
        .map(|rest| rest.split(':').next().unwrap());
    let expected = [
        "1, budget",
        "2, snip",
        "3, micro-compact",
        "4, collapse",
        "5, summary",
        "6, reactive",
    ];
    assert_eq!(layers.collect::<Vec<_>>(), expected, "{}", run.stdout);
    assert!(
        run.stdout.contains("400 of 400 passed")
            && !run.stdout.contains('\x1b')
            && run.stderr.is_empty()
    );
    assert!(
        run.stdout
            .lines()
            .all(|line| line.chars().count() <= 80 || line.contains("Report")),
        "{}",
        run.stdout
    );
    let report = run
        .stdout
        .lines()
        .find_map(|line| line.trim().strip_prefix("Report"))
        .unwrap()
        .trim();
    let page = world.read(report);
    assert!(
        page.contains("<html")
            && page.contains("Do not change the tests")
            && !page.contains("OWN RULE")
    );
    assert!(!world.data().exists() && world.requests().is_empty());
}
