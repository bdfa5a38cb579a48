//! Configuration that has no effect is named at launch, by `doctor` and by `config` alike.

use super::*;

#[test]
fn all_three_name_the_same_things() {
    let world = World::new();
    let hooks = json!({
        "CwdChanged": [{"hooks": [command("true")]}],
        "Stop": [{"hooks": [{"type": "agent", "prompt": "check"}]}],
        "PreToolUse": [{"matcher": "WebSearchAll", "hooks": [command("./gone.sh")]}],
    });
    world.write(
        SETTINGS,
        json!({"$schema": "x", "enabledPlugins": {"a": true}, "hooks": hooks}).to_string(),
    );
    let mut server = mcp::local("");
    server["headersHelper"] = json!("token.sh");
    world.write(
        ".mcp.json",
        json!({"mcpServers": {"local": server}}).to_string(),
    );
    world.write(
        ".claude/skills/s/SKILL.md",
        "---\ndisallowed-tools: Bash\n---\nDo it.",
    );
    define_helper(&world, "background: true");

    let launch = world.ask("go", &["--trust"]).stderr;
    let doctor = world.run(&["doctor", "--trust"]).ok().stdout;
    let config = world.run(&["config", "--trust"]).ok().stdout;
    let (_, listed) = config.split_once("Without effect:\n").unwrap();
    for sentence in listed.lines().map(str::trim) {
        assert!(launch.contains(sentence), "{sentence}\n{launch}");
        assert!(doctor.contains(sentence), "{sentence}\n{doctor}");
    }
    for name in [
        "enabledPlugins",
        "CwdChanged",
        "type agent",
        "WebSearchAll",
        "gone.sh",
        "headersHelper",
        "disallowed-tools",
        "background",
    ] {
        assert!(listed.contains(name), "{name}\n{listed}");
    }
    assert!(!listed.contains("$schema"));
    assert!(!doctor.contains("Ready"));
}

#[test]
fn doctor_fails_on_a_hook_that_would_stop_a_launch() {
    let world = World::new();
    set_hook(&world, "PreToolUse", "(", command("true"));
    assert_eq!(world.run(&["doctor", "--trust"]).code, 1);
}

#[test]
fn a_package_is_told_what_of_the_roots_settings_does_not_reach_it() {
    let world = World::new();
    let settings = json!({"env": {"A": "1"}, "permissions": {"deny": ["WebFetch"]}});
    world
        .write(SETTINGS, settings.to_string())
        .write("package/a.txt", "");
    let mut launch = world.command(&["--trust", "-p", "go"]);
    let run = Run::from(
        launch
            .current_dir(world.repo.join("package"))
            .output()
            .unwrap(),
    )
    .ok();
    assert!(run.stderr.contains("package): env\n"), "{}", run.stderr);
}

#[test]
fn a_hook_that_can_never_run_is_named() {
    for (event, matcher, script, named) in [
        ("SessionStart", "start", "true", "fits none of startup"),
        (
            "Notification",
            "auth_success",
            "true",
            "fits none of permission_prompt",
        ),
        ("Stop", "", "python3 hooks/gone.py", "gone.py is missing"),
    ] {
        let world = World::new();
        set_hook(&world, event, matcher, command(script));
        let config = world.run(&["config", "--trust"]).ok().stdout;
        assert!(config.contains(named), "{config}");
    }
}
