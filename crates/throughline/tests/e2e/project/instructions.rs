//! What loads before the first prompt, and what the model is told when it changes.

use super::*;

#[test]
fn the_hierarchy_loads_in_order_with_its_origins() {
    let world = World::new();
    let files = [
        (world.managed.join("CLAUDE.md"), "MANAGED", "policy"),
        (world.home.join(".claude/CLAUDE.md"), "PERSONAL", "user"),
        (world.home.join(".claude/rules/mine.md"), "MY-RULE", "user"),
        (world.repo.join("../CLAUDE.md"), "ABOVE", "project"),
        (world.repo.join("CLAUDE.md"), "ROOT", "project"),
        (world.repo.join(".claude/CLAUDE.md"), "DOTTED", "project"),
        (
            world.repo.join(".claude/rules/深い/règle.md"),
            "UNSCOPED",
            "project",
        ),
        (world.repo.join("CLAUDE.local.md"), "LOCAL", "project"),
        (world.repo.join("app/AGENTS.md"), "HERE", "project"),
    ];
    for (path, text, _) in &files {
        world.write(path, text);
    }
    world.write("app/below/CLAUDE.md", "BELOW");
    let run = Run::from(
        world
            .command(&["-p", "go"])
            .current_dir(world.repo.join("app"))
            .output()
            .unwrap(),
    )
    .ok();
    let text = world.last().text();
    assert!(
        files
            .iter()
            .map(|(_, needle, _)| text.find(needle).unwrap())
            .is_sorted()
    );
    assert_eq!(
        files
            .each_ref()
            .map(|(_, needle, _)| origin(&world, needle)),
        files.map(|(_, _, origin)| origin)
    );
    assert_eq!((text.contains("BELOW"), run.stderr.as_str()), (false, ""));
}

#[test]
fn imports_load_once_and_code_and_comments_are_inert() {
    let world = World::new();
    let root = "See @docs/a.md, (@my\\ notes) and ask me@b.md or @types/node.\n`@b.md`\n\n```\n@b.md <!-- SHOWN -->\n```\n\n<!--\nHIDDEN @b.md\n-->\n@gone.md";
    world
        .write(
            "CLAUDE.md",
            format!("\u{feff}{}", root.replace('\n', "\r\n")),
        )
        .write("b.md", "INERT");
    world
        .write("docs/a.md", "FIRST @../CLAUDE.md @é.md#part")
        .write("docs/é.md", "SECOND @a.md")
        .write("my notes", "SPACED");
    let run = world.ask("go", &[]);
    assert_eq!(
        counts(&world, ["See @", "FIRST", "SECOND", "SPACED", "SHOWN"]),
        [1; 5]
    );
    assert_eq!(
        counts(&world, ["INERT", "HIDDEN", "\r", "\u{feff}"]),
        [0; 4]
    );
    assert_warns(&run, "CLAUDE.md", "@gone.md");
}

#[test]
fn imports_stop_after_four_hops() {
    let world = World::new();
    world.write("CLAUDE.md", "@1.md");
    (1..=5).for_each(|n| _ = world.write(format!("{n}.md"), format!("HOP{n} @{}.md", n + 1)));
    assert_warns(&world.ask("go", &[]), "5.md", "4 hops");
    assert_eq!(counts(&world, ["HOP4", "HOP5"]), [1, 0]);
}

#[test]
fn agents_md_loads_once_however_it_is_tied_to_claude_md() {
    let ties: [fn(&World); 4] = [
        |_| {},
        |world| link(world, "CLAUDE.md", "AGENTS.md"),
        |world| _ = world.write("CLAUDE.md", "@AGENTS.md"),
        |world| _ = world.write("CLAUDE.md", "SHARED\r\n"),
    ];
    for tie in ties {
        let world = World::new();
        tie(world.write("AGENTS.md", "SHARED\n"));
        assert_eq!(
            (
                world.ask("go", &[]).stderr.as_str(),
                world.last().count("SHARED")
            ),
            ("", 1)
        );
    }
    let world = World::new();
    world
        .write("AGENTS.md", "THEIRS")
        .write("CLAUDE.md", "OURS");
    assert_warns(&world.ask("go", &[]), "AGENTS.md", "CLAUDE.md beside it");
    assert_eq!(counts(&world, ["OURS", "THEIRS"]), [1, 0]);
}

#[test]
fn a_repository_reaches_outside_itself_only_with_trust() {
    let world = World::new();
    for name in ["imported", "linked", "dir/rule", "command", "own"] {
        world.write(
            world.home.join(format!("{name}.md")),
            format!("OUTSIDE-{name}"),
        );
    }
    world
        .write("CLAUDE.md", "@~/imported.md")
        .write(world.home.join(".claude/CLAUDE.md"), "@~/own.md");
    link(&world, "CLAUDE.local.md", world.home.join("linked.md"));
    link(&world, ".claude/rules", world.home.join("dir"));
    link(
        &world,
        ".claude/commands/c.md",
        world.home.join("command.md"),
    );
    let run = world.ask("go", &[]);
    assert_eq!(counts(&world, ["OUTSIDE", "OUTSIDE-own"]), [1, 1]);
    for file in ["imported.md", "CLAUDE.local.md", ".claude/rules", "c.md"] {
        assert_warns(&run, file, "not trusted");
    }
    world.ask("go", &["--trust"]);
    assert_eq!(world.last().count("OUTSIDE"), 5);
}

#[test]
fn what_cannot_be_loaded_is_named_once_with_the_reason() {
    let world = World::new();
    world
        .write(".claude/rules/big.md", vec![b'x'; 5 << 20])
        .write(".claude/rules/wide.md", b"\xff\xfeh\0i\0");
    world
        .write(".claude/rules/latin.md", b"caf\xe9 RULE")
        .write(".claude/rules/cursor.mdc", "x");
    link(&world, ".claude/rules/dangling.md", "nowhere");
    link(&world, ".claude/rules/loop", ".");
    world.write("a.txt", "a").script([read("a.txt")]);
    let run = world.ask("go", &[]);
    for (file, reason) in [
        ("big.md", "4 MiB"),
        ("wide.md", "UTF-8"),
        ("latin.md", "UTF-8"),
        ("cursor.mdc", ".md"),
        ("dangling", "nowhere"),
    ] {
        assert_warns(&run, file, reason);
    }
    assert_eq!(world.last().count(" RULE"), 1);
}

#[test]
fn a_long_file_loads_whole_and_one_too_large_for_the_window_is_named() {
    let world = World::new();
    world
        .write("CLAUDE.md", "@long.md")
        .write("long.md", filler("rule", 1500) + "LAST-LINE");
    world.ask("go", &[]);
    assert!(world.last().has("LAST-LINE"));
    world
        .run(&["-p", "go", "--context-window", "16k"])
        .fails_with("the largest file is long.md");
}

#[test]
fn exclusions_bind_neither_policy_nor_without_trust_the_user() {
    let world = World::new();
    world
        .write(world.managed.join("CLAUDE.md"), "MANAGED")
        .write(world.home.join(".claude/CLAUDE.md"), "PERSONAL");
    world.write("CLAUDE.md", "ROOT").write(
        ".claude/settings.json",
        r#"{"claudeMdExcludes": ["**/CLAUDE.md"]}"#,
    );
    world.ask("go", &[]);
    assert_eq!(counts(&world, ["MANAGED", "PERSONAL", "ROOT"]), [1, 1, 0]);
    world.ask("go", &["--trust"]);
    assert_eq!(counts(&world, ["MANAGED", "PERSONAL", "ROOT"]), [1, 0, 0]);
}

#[test]
fn a_change_is_appended_once_and_the_prefix_stays() {
    let world = World::new();
    world
        .write("CLAUDE.md", filler("rule", 50) + "Use tabs.")
        .write("CLAUDE.local.md", "LOCAL");
    world.script([
        bash("sed -i.old s/tabs/spaces/ CLAUDE.md"),
        bash("true"),
        say("ok"),
    ]);
    world.ask("go", &[]);
    assert_eq!(counts(&world, ["+Use spaces.", "rule line 1 "]), [1, 1]);

    std::fs::remove_file(world.repo.join("CLAUDE.local.md")).unwrap();
    world
        .write(".claude/rules/new.md", "ADDED")
        .ask("more", &["--continue"]);
    assert_eq!(
        counts(&world, ["+Use spaces.", "ADDED", "no longer applies"]),
        [1, 1, 1]
    );
    std::fs::remove_file(world.repo.join(".claude/rules/new.md")).unwrap();
    world.ask("more", &["--continue"]);
    assert_eq!(world.last().count("no longer applies"), 2);
    assert_extends(&world.requests());
}

#[test]
fn the_output_style_follows_the_shared_block() {
    let world = World::new();
    world.ask("go", &[]);
    let shared = world.last().texts("system").remove(0);
    let style = |header: &str| {
        world.write(
            ".claude/output-styles/short.md",
            format!("---\nname: Terse One\n{header}\n---\nBE-TERSE"),
        );
        world.ask(
            "go",
            &[
                "--settings",
                r#"{"outputStyle": "terse one"}"#,
                "--append-system-prompt",
                "EXTRA",
            ],
        );
        world.last().texts("system")
    };
    assert_eq!(
        style("keep-coding-instructions: yes"),
        [&shared, "BE-TERSE", "EXTRA"]
    );
    assert!(
        style("")[0].len() < shared.len(),
        "the coding guidance goes"
    );
    assert_warns(
        &world.ask("go", &["--settings", r#"{"outputStyle": "Nope"}"#]),
        "output-styles",
        "Nope",
    );
}

#[test]
fn a_defined_agent_gets_its_prompt_tools_and_skills_and_the_projects_rules() {
    let world = World::new();
    let agent = "---\r\nname: checker\r\ndescription: Use when: checking\r\ntools: Read, Grep\r\nskills: [lint]\r\n---\r\nCHECK-ALL";
    world
        .write(".claude/agents/team/x.md", agent)
        .write(".claude/agents/nameless.md", "Hello")
        .write("CLAUDE.md", "ROOT");
    world.write(
        ".claude/skills/lint/SKILL.md",
        "---\ndescription: Lints\n---\nLINT-BODY",
    );
    world.write(
        world.home.join(".claude/agents/x.md"),
        "---\nname: checker\ndescription: mine\n---\nSHADOWED",
    );
    world.script([call(
        "Agent",
        json!({"prompt": "look", "subagent_type": "checker"}),
    )]);
    let run = world.ask("go", &[]);
    let (parent, child) = (&world.requests()[0], &world.requests()[1]);
    assert!(
        parent.has("checker: Use when: checking") && child.has("ROOT") && !child.has("MEMORY.md")
    );
    assert_eq!(child.texts("system")[1], "CHECK-ALL\n\nLINT-BODY");
    assert_eq!(child.tools(), ["Grep", "Read", "Recall"]);
    assert_warns(&run, "nameless.md", "`name`");
}

#[test]
fn a_deny_rule_binds_imports_links_and_a_skills_mentions_and_commands() {
    let world = World::new();
    world
        .write(
            ".claude/settings.json",
            r#"{"permissions": {"deny": ["Read(.env)"]}}"#,
        )
        .write(".env", "PRIVATE");
    world
        .write("CLAUDE.md", "@.env")
        .write(".claude/commands/show.md", "@$0")
        .write(".claude/commands/cat.md", "!`cat .env`");
    link(&world, ".claude/rules/r.md", "../../.env");
    assert_warns(&world.ask("/show .env", &["--trust"]), "r.md", "deny rule");
    world.run(&["-p", "/cat", "--trust"]).fails_with("refused");
    assert!(!world.last().has("PRIVATE"));
}

#[test]
fn a_home_directory_under_git_is_still_outside_the_project() {
    let world = World::new();
    world
        .write(world.home.join(".git/HEAD"), "")
        .write(world.home.join("private"), "PRIVATE");
    world.write(world.home.join("download/CLAUDE.md"), "@../private");
    let run = Run::from(
        world
            .command(&["-p", "go"])
            .current_dir(world.home.join("download"))
            .output()
            .unwrap(),
    )
    .ok();
    assert_warns(&run, "private", "not trusted");
    assert!(!world.last().has("PRIVATE"));
}
