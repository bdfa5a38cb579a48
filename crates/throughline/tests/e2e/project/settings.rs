//! Settings files and `throughline config`.

use serde_json::Value;

use super::*;

fn rows(world: &World, key: &str, args: &[&str]) -> Vec<Value> {
    let rows = world
        .run(&[&["config", "--json"], args].concat())
        .ok()
        .events()
        .remove(0);
    rows.as_array()
        .unwrap()
        .iter()
        .filter(|row| row["key"] == key)
        .cloned()
        .collect()
}

#[test]
fn each_scope_overrides_the_ones_below_and_config_names_it() {
    let world = World::new();
    let files = [
        world.home.join(".claude/settings.json"),
        world.data().join("settings.json"),
        world.repo.join(".claude/settings.json"),
        world.repo.join(".throughline/settings.json"),
        world.repo.join(".claude/settings.local.json"),
        world.repo.join(".throughline/settings.local.json"),
        world.repo.join("flag.json"),
        world.managed.join("managed-settings.json"),
        world.managed.join("managed-settings.d/10-team.json"),
    ];
    for (n, file) in files.iter().enumerate() {
        let text = json!({"model": format!("chat/m{n}"), "permissions": {"deny": [format!("Bash(x{n})")]}});
        world.write(file, format!("\u{feff}{text:#}\n").replace('\n', "\r\n"));
        let args: &[&str] = if n >= 6 {
            &["--settings", "flag.json"]
        } else {
            &[]
        };
        world.ask("go", args);
        assert_eq!(world.last().body["model"], format!("m{n}"));
        let in_force =
            json!({"key": "model", "value": format!("chat/m{n}"), "source": file, "ignored": null});
        assert_eq!(
            (
                rows(&world, "model", args),
                rows(&world, "permissions.deny", args).len()
            ),
            (vec![in_force], n + 1)
        );
    }
}

#[test]
fn a_file_that_could_lose_a_deny_rule_is_an_error() {
    for (text, message) in [
        ("{\n\"permissions\": {\n\"deny\": [\"Bash\",]}}", "line 3"),
        (
            "{\"permissions\": {\"deny\": [\"Bash\"]},\n\"permissions\": {}}",
            "given a second time at line 2",
        ),
        (r#"{"permissions": ["Bash"]}"#, "belongs in an object"),
        (r#"{"permissions": {"deny": "Bash"}}"#, "permissions.deny"),
        (r#"{"permissions": {"Deny": ["Bash"]}}"#, "write `deny`"),
        (
            r#"{"Permissions": {"deny": ["Bash"]}}"#,
            "write `permissions`",
        ),
        (r#"{"permissions.deny": ["Bash"]}"#, "is not read"),
        (r#"{"deny": ["Bash"]}"#, "rules go in"),
        ("[]", "must hold a JSON object"),
    ] {
        let world = World::new();
        world.write(".claude/settings.json", text);
        for args in [&["-p", "go"][..], &["config"]] {
            world
                .run(args)
                .fails_with(".claude/settings.json")
                .fails_with(message);
        }
        assert!(world.requests().is_empty());
    }
    let world = World::new();
    link(&world, ".claude/settings.json", "moved.json");
    world.run(&["-p", "go"]).fails_with("leads nowhere");
}

#[test]
fn config_says_what_is_ignored_and_shows_no_secret() {
    let world = World::new();
    let env =
        json!({"GITHUB_TOKEN": "hunter2", "DB": "postgres://me:hunter2@db/x", "MODE": "fast"});
    world.write(
        ".claude/settings.json",
        json!({"env": env, "enabledPlugins": "x"}).to_string(),
    );
    assert_eq!(
        rows(&world, "env.MODE", &[])[0]["ignored"],
        "this folder is not trusted"
    );
    assert_eq!(
        rows(&world, "env.MODE", &["--trust"])[0]["ignored"],
        Value::Null
    );
    assert_eq!(
        rows(&world, "enabledPlugins", &[])[0]["ignored"],
        "Throughline does not read it"
    );
    let text = world.run(&["config"]).ok().stdout;
    assert!(
        text.contains("env.ANTHROPIC_API_KEY") && !text.contains(KEY) && !text.contains("hunter2"),
        "{text}"
    );
}

#[test]
fn starting_in_a_subdirectory_keeps_the_repositorys_deny_rules_and_no_more() {
    let world = World::new();
    let settings = json!({"model": "chat/root", "permissions": {"deny": ["Read(/app/.env)"], "allow": ["Write"]}});
    world
        .write(".claude/settings.json", settings.to_string())
        .write("app/.env", "PRIVATE");
    world.script([read(".env"), write("new", "x")]);
    Run::from(
        world
            .command(&["-p", "go", "--trust"])
            .current_dir(world.repo.join("app"))
            .output()
            .unwrap(),
    )
    .ok();
    assert!(
        !world.last().has("PRIVATE")
            && !world.exists("app/new")
            && world.last().body["model"] != "root"
    );
}
