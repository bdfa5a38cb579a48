//! `throughline doctor`.

use serde_json::json;

use crate::support::mcp::{Remote, install, tool};
use crate::support::{KEY, Run, Turn, World};

#[track_caller]
fn assert_fails(run: &Run, finding: &str) {
    assert!(
        run.code == 1 && run.stdout.contains("1 check failed") && run.stdout.contains(finding),
        "{run:#?}"
    );
    assert!(!run.stdout.contains(KEY) && !run.stderr.contains(KEY));
}

#[test]
fn a_sound_set_up_passes_and_leaves_nothing_behind() {
    let world = World::new();
    let _remote = Remote::start([tool("a", "")]).install(&world);
    world.write("CLAUDE.md", "Use tabs.");
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ran"}]}]}});
    let report = world
        .run(&["doctor", "--settings", &hooks.to_string()])
        .ok()
        .stdout;
    for finding in [
        "ANTHROPIC_API_KEY is set",
        "answered",
        "window",
        "CLAUDE.md",
        "hub: connected",
        "sandbox",
        "Ready",
    ] {
        assert!(report.contains(finding), "{finding} is not in\n{report}");
    }
    assert!(!report.contains(KEY) && !world.exists("ran"));
    assert!(world.requests().len() == 1 && world.requests()[0].tokens() < 50);
    assert_eq!(world.run(&["sessions", "--json"]).events(), [json!([])]);
}

#[test]
fn a_missing_or_refused_key_fails() {
    let world = World::new();
    let keyless = world
        .command(&["doctor"])
        .env_remove("ANTHROPIC_API_KEY")
        .env_remove("OPENAI_API_KEY")
        .output();
    let keyless = Run::from(keyless.unwrap());
    assert_fails(&keyless, "no API key");
    assert!(keyless.stdout.contains("ok    prompt"));
    world
        .server
        .on(|_| Some(Turn::error(401, &format!("invalid key {KEY}"))));
    assert_fails(&world.run(&["doctor"]), "invalid key");
}

#[test]
fn a_broken_server_or_settings_file_fails() {
    let world = World::new();
    install(&world, "db", json!({"command": "no-such-program"}));
    assert_fails(&world.run(&["doctor"]), "db: failed");
    world.write(".claude/settings.json", "{");
    assert_fails(&world.run(&["doctor"]), "settings.json is not valid JSON");
}

#[test]
fn a_guessed_window_is_a_warning() {
    let doctor = |args: &[&str]| {
        World::new()
            .run(&[&["doctor", "--model", "chat/any"], args].concat())
            .ok()
            .stdout
    };
    assert!(doctor(&[]).contains("is assumed"));
    assert!(doctor(&["--context-window", "64k"]).contains("ok    window    64k tokens"));
}
