//! `-w`, an agent's `isolation`, and worktrees inside their checkout.

use std::process::Command;

use super::*;
use crate::programs::peer::Peer;

fn git(world: &World, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", script])
        .current_dir(&world.repo)
        .env_clear()
        .envs(world.environment());
    Run::from(shell.output().unwrap()).ok().stdout
}

fn repository() -> World {
    let world = World::new();
    world
        .write("a.txt", "one\n")
        .write("CLAUDE.md", "HOUSE RULE")
        .write(".gitignore", "*.log\n");
    git(
        &world,
        "git init -q; git config user.name a; git config user.email a@example.invalid; git add .; git commit -qm a",
    );
    world
}

#[test]
fn a_launch_works_in_its_worktree_with_one_copy_of_the_instructions() {
    let world = repository();
    world.write("CLAUDE.md", "HOUSE RULE, being reworded");
    world
        .script([read("a.txt"), edit("a.txt", "one", "two")])
        .ask("go", &["-w", "try"]);
    assert_eq!(world.read(".claude/worktrees/try/a.txt"), "two\n");
    assert_eq!(git(&world, "git status --porcelain"), " M CLAUDE.md\n");
    assert_eq!(world.last().count("HOUSE RULE"), 1);
}

#[test]
fn only_a_worktree_without_changes_is_removed() {
    for (script, is_kept) in [
        ("true", false),
        ("touch new", true),
        ("touch ignored.log", true),
        (
            "git update-index --assume-unchanged a.txt && echo two > a.txt",
            true,
        ),
        (
            "git update-index --skip-worktree a.txt && echo two > a.txt",
            true,
        ),
        ("git commit -q --allow-empty -m b", true),
        (
            "git checkout -q --detach && git commit -q --allow-empty -m b && git checkout -q -",
            true,
        ),
    ] {
        let world = repository();
        world.script([bash(script)]).ask("go", &["-w", "try"]);
        assert_eq!(world.exists(".claude/worktrees/try"), is_kept, "{script}");
        assert_eq!(
            git(&world, "git branch").contains("worktree-try"),
            is_kept,
            "{script}"
        );
    }
}

#[test]
fn a_worktree_keeps_the_checkouts_local_deny_rules() {
    let world = repository();
    world.write(
        ".claude/settings.local.json",
        r#"{"permissions": {"deny": ["Read(/a.txt)"]}}"#,
    );
    world.script([read("a.txt")]).ask("go", &["-w", "try"]);
    assert!(world.last().results()[0].starts_with("Refused"));
}

#[test]
fn a_name_that_leaves_the_folder_is_refused() {
    repository()
        .run(&["-w", "../up", "-p", "go"])
        .fails_with("no name for a worktree");
}

#[test]
fn from_the_checkout_a_worktrees_sources_are_open_and_its_settings_are_not() {
    let world = repository();
    git(&world, "git worktree add -q .claude/worktrees/w");
    let [source, settings, pretender] = ["w/b.txt", "w/.claude/settings.json", "other/b.txt"]
        .map(|path| format!(".claude/worktrees/{path}"));
    world
        .script([
            write(&source, "b"),
            write(&settings, "{}"),
            write(&pretender, "b"),
        ])
        .ask("go", &[]);
    assert!(world.exists(source));
    assert!(!world.exists(settings));
    assert!(!world.exists(pretender));
    assert_eq!(world.last().count("HOUSE RULE"), 1);
}

#[test]
fn an_isolated_agent_changes_its_worktree_and_cannot_change_the_checkout() {
    let world = repository();
    define_helper(&world, "isolation: worktree");
    let outside = world.repo.join("c.txt");
    world
        .script([
            delegate(),
            write("b.txt", "b"),
            write(outside.to_str().unwrap(), "c"),
            say("Helped."),
        ])
        .ask("go", &[]);
    assert_eq!(git(&world, "cat .claude/worktrees/agent-*/b.txt"), "b");
    assert!(!world.exists("b.txt"));
    assert!(!world.exists("c.txt"));
    assert!(world.last().results()[0].contains("is kept, on the branch worktree-agent-"));
}

#[test]
fn an_isolated_agent_that_changes_nothing_leaves_nothing() {
    let world = repository();
    define_helper(&world, "isolation: worktree");
    world.script([delegate(), read("a.txt")]).ask("go", &[]);
    assert_eq!(git(&world, "git worktree list").lines().count(), 1);
}

#[test]
fn configuration_that_stays_behind_in_the_checkout_is_named() {
    let world = repository();
    world.write(SETTINGS, r#"{"permissions": {"deny": ["WebFetch"]}}"#);
    let stderr = world.ask("go", &["-w", "try"]).stderr;
    assert!(
        stderr.contains("no effect here: .claude/settings.json\n"),
        "{stderr}"
    );
}

#[test]
fn a_file_that_is_denied_in_the_checkout_stays_denied_from_a_worktree() {
    for rule in ["Read(./secrets/**)", "Read(/secrets/**)"] {
        let world = repository();
        let settings = json!({"permissions": {"deny": [rule], "allow": ["Read"]}});
        world.write(SETTINGS, settings.to_string());
        define_helper(&world, "isolation: worktree");
        git(&world, "git add .; git commit -qm b");
        world.write("secrets/k", "TOPSECRET");
        let secret = world.repo.join("secrets/k").display().to_string();
        let attempts = || calls([read(&secret), bash(&format!("cat {secret}"))]);

        world.script([delegate(), attempts()]).ask("go", &[]);
        world.script([attempts()]).ask("go", &["-w", "try"]);
        let requests = world.requests();
        assert!(!requests.iter().any(|request| request.has("TOPSECRET")));
        for request in [&requests[2], &world.last()] {
            let results = request.results();
            assert!(results[0].contains(rule) && results[1].contains(rule));
        }
    }
}

#[test]
fn a_denied_file_is_denied_in_every_worktree_and_its_neighbours_are_not() {
    let world = repository();
    git(
        &world,
        "git worktree add -q .claude/worktrees/w; git worktree add -q ../beside",
    );
    let absolute = format!("Read(/{}/a.txt)", world.repo.display());
    for rule in ["Read(/a.txt)", &absolute] {
        world.script([
            read(".claude/worktrees/w/a.txt"),
            read("../beside/a.txt"),
            read(".claude/worktrees/w/.gitignore"),
        ]);
        world.ask("go", &["--allowedTools=Read", "--disallowedTools", rule]);
        let results = world.last().results();
        assert!(results[0].contains(rule) && results[1].contains(rule));
        assert!(results[2].contains("*.log"), "{results:?}");
    }
    world.script([read("a.txt")]);
    world.ask("go", &["-w", "w", "--disallowedTools", &absolute]);
    assert!(world.last().results()[0].contains(&absolute));
}

/// A program whose isolated subagent has asked whether it may run `touch first`, and goes on with
/// the turns in `then`. The answer comes with the permission `update`.
fn approve_in_a_worktree(then: Vec<Turn>, update: impl Fn(&Value) -> Value) -> World {
    let world = repository();
    define_helper(&world, "isolation: worktree");
    world.script([delegate(), bash("touch first")]).script(then);
    let mut program = Peer::program(&world, &["--permission-prompt-tool=stdio"]);
    program.tell("go");
    let asked = program.until(|message| message["request"]["subtype"] == "can_use_tool");
    let answer = json!({"behavior": "allow", "updatedPermissions": [update(&asked["request"])]});
    let response =
        json!({"subtype": "success", "request_id": asked["request_id"], "response": answer});
    program.send(json!({"type": "control_response", "response": response}));
    let next = program.until(|message| {
        message["type"] == "result" || message["request"]["subtype"] == "can_use_tool"
    });
    assert_eq!(next["type"], "result", "nothing more is asked");
    world
}

#[test]
fn an_isolated_agent_follows_a_change_of_mode() {
    let to_plan_mode = |_: &Value| json!({"type": "setMode", "mode": "plan"});
    let world = approve_in_a_worktree(vec![bash("touch second")], to_plan_mode);
    assert!(world.requests()[3].results()[1].contains("plan mode"));
}

#[test]
fn what_is_approved_in_a_worktree_holds_for_the_conversation() {
    for destination in ["session", "localSettings"] {
        let again = || bash("touch first");
        let then = vec![say("Helped."), again(), delegate(), again()];
        let world = approve_in_a_worktree(then, |request| {
            let mut update = request["permission_suggestions"][0].clone();
            update["destination"] = json!(destination);
            update
        });
        assert!(world.exists("first"), "{destination}");
    }
}
