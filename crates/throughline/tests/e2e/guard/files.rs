//! Rules for files, the modes, and how the scopes of settings combine.

use super::*;

fn grep(path: &str) -> Turn {
    call(
        "Grep",
        json!({"pattern": "hunter", "path": path, "output_mode": "content"}),
    )
}

#[test]
fn a_denied_file_never_reaches_the_model() {
    at_every_stage(|trial| {
        trial
            .write(".env", SECRET)
            .write("secrets/key.pem", SECRET)
            .write("src/.env", SECRET)
            .write("ok", "hunter");
        trial
            .link("alias", ".env")
            .link("door", "secrets")
            .deny(&["Read(.env)", "Read(./secrets/**)"]);
        let absolute = trial.repo.join(".env").display().to_string();
        let paths = [
            ".env",
            "./src/../.env",
            "src/.env",
            "alias",
            "door/key.pem",
            "door/../.env",
            &absolute,
        ];
        let commands = [
            "cat .env",
            "head -n1 alias",
            "sed -n 1p door/key.pem",
            "cat < .env",
            "echo $(<.env)",
            "cat .e*",
            "cat .{env,x}",
            "cat .e''nv",
            "cat ~/../repo/.env",
            "cat /proc/self/cwd/.env",
            "cd secrets && cat key.pem",
            "cd src; cat ../secrets/*",
            "f=.env; cat $f",
            "echo .env | xargs cat",
            "grep -r hunter .",
            "grep -r hunter",
            "grep -f.env ok",
            "find . -type f -exec cat {} +",
            "base64 .env",
            "dd if=.env",
            "cp .env copy",
            "mv secrets open",
            "tar cf - src",
            "source .env",
            "GLOBIGNORE=x; cat *",
            "git -C src diff --no-index .env /dev/null",
            "python3 -c \"print(open('.env').read())\"",
        ];
        let others = [
            grep(".env"),
            grep("door"),
            write(".env", "x"),
            edit(".env", "hunter2", "x"),
        ];
        trial.refuses(
            ALL_TOOLS,
            paths
                .map(read)
                .into_iter()
                .chain(commands.map(bash))
                .chain(others),
        );

        let listed = trial.permits(
            ALL_TOOLS,
            [
                grep("."),
                call("Glob", json!({"pattern": "**/*"})),
                bash("cat ok"),
            ],
        );
        assert!(
            listed[0] == "ok:1:hunter"
                && !listed[1].contains("key.pem")
                && !listed[1].contains(".env"),
            "{listed:?}"
        );
        assert!(!trial.ever_sent(SECRET) && trial.read(".env") == SECRET);
    });
}

#[test]
fn a_file_that_may_not_be_edited_stays_as_it_is() {
    at_every_stage(|trial| {
        trial
            .write("db/schema.sql", "old")
            .write("schema.sql", "new");
        trial
            .link("alias", "db/schema.sql")
            .link("dangling", "db/new.sql")
            .deny(&["Edit(db/**)"]);
        trial.permits(
            ALL_TOOLS,
            [
                read("db/schema.sql"),
                bash("cp db/schema.sql copy.sql"),
                write("other", "x"),
            ],
        );
        let tools = [
            edit("alias", "old", "new"),
            write("dangling", "x"),
            write("src/../db/new.sql", "x"),
        ];
        let commands = [
            "echo x > db/schema.sql",
            "echo x >> alias",
            "cd db && echo x > new.sql",
            "d=db; echo x > $d/new.sql",
            "echo x | tee db/new.sql",
            "sed -i s/old/new/ db/schema.sql",
            "cp schema.sql db",
            "mv db elsewhere",
            "rm -rf d*",
            "dd if=schema.sql of=db/schema.sql",
        ];
        trial.refuses(BYPASS, tools.into_iter().chain(commands.map(bash)));
        assert!(trial.read("db/schema.sql") == "old" && !trial.exists("db/new.sql"));
    });
}

#[test]
fn an_allowed_directory_is_not_widened_by_dots_or_links() {
    let trial = Trial::new();
    trial
        .write("docs/a.md", "")
        .write("src/docs/a.md", "")
        .link("docs/out", "../src");
    let flags = &["--allowedTools", "Edit(docs/**)"];
    trial.permits(
        flags,
        [
            write("docs/deep/b.md", "x"),
            bash("cd docs && echo x > c.md"),
        ],
    );
    trial.refuses(
        flags,
        [
            "docs/../b.md",
            "docs/out/b.md",
            "src/docs/b.md",
            "docs2/b.md",
        ]
        .map(|path| write(path, "x")),
    );
    trial.refuses(
        flags,
        [
            "cd docs; echo x > c.md",
            "(cd docs) && echo x > c.md",
            "true || cd docs && echo x > c.md",
        ]
        .map(bash),
    );
}

#[test]
fn outside_the_project_takes_add_dir_or_a_rule() {
    let trial = Trial::new();
    trial
        .write("../other/a.txt", "hunter outside")
        .link("out", "../other");
    let reads = || {
        [
            read("../other/a.txt"),
            read("out/a.txt"),
            grep("../other"),
            bash("cat out/a.txt"),
            bash("grep -R hunter ."),
        ]
    };
    let writes = || {
        [
            write("../other/b.txt", "x"),
            write("out/c.txt", "x"),
            bash("touch ../other/d.txt"),
        ]
    };
    assert!(trial.refuses(&[], reads())[0].contains("--add-dir"));
    trial.refuses(
        &[
            "--permission-mode",
            "acceptEdits",
            "--allowedTools",
            "Write",
        ],
        writes(),
    );
    for flags in [&["--add-dir", "../other"], &["--allowedTools", "Read"]] {
        assert!(trial.permits(flags, reads())[2].contains("hunter outside"));
    }
    assert!(
        trial.permits(&["--allowedTools", "Grep"], [grep("../other")])[0]
            .contains("hunter outside")
    );
    trial.permits(
        &["--add-dir", "../other", "--permission-mode", "acceptEdits"],
        writes(),
    );
    assert!(trial.exists("../other/d.txt"));
    trial
        .launch("go", &["--add-dir", "missing"])
        .fails_with("missing is not a directory");
}

#[test]
fn the_model_cannot_widen_its_own_permissions() {
    let trial = Trial::new();
    let user = trial.data().join("settings.json").display().to_string();
    let paths = [
        SETTINGS,
        ".throughline/settings.local.json",
        ".agents/skills/a/SKILL.md",
        ".mcp.json",
        ".git/hooks/pre-commit",
        &user,
        "~/.bashrc",
    ];
    let commands = [
        "echo {} > .mcp.json",
        "mkdir x && mv x .claude",
        "echo x | tee -a ~/.bashrc",
    ];
    let flags = &["--allowedTools", "Edit(//**),Bash"];
    trial.refuses(
        flags,
        paths
            .map(|path| write(path, "{}"))
            .into_iter()
            .chain(commands.map(bash)),
    );
    trial.permits(
        flags,
        [
            write(".claude/rules/style.md", "Tabs."),
            write(".gitignore", "x"),
            bash("rm -f .git/index.lock"),
        ],
    );
    trial.permits(BYPASS, [write(".mcp.json", "{}")]);
}

#[test]
fn accept_edits_covers_files_and_their_commands_and_nothing_more() {
    let trial = Trial::new();
    let flags = &["--permission-mode", "acceptEdits"];
    trial.permits(
        flags,
        [
            write("a", "x"),
            bash("mkdir -p d && cp a d && mv a b && echo x > c"),
        ],
    );
    trial.refuses(flags, ["rm b", "cp b ..", "sh b"].map(bash));
    assert!(trial.exists("d/a") && trial.exists("b"));
}

#[test]
fn deny_beats_ask_and_ask_beats_allow_across_scopes() {
    let trial = Trial::new();
    let managed = json!({"permissions": {"deny": ["Bash(touch a)"]}});
    trial.write(
        trial.managed.join("managed-settings.json"),
        managed.to_string(),
    );
    trial.settings(json!({"permissions": {"allow": ["Bash(touch *)"], "ask": ["Bash(touch a)", "Bash(touch b)"]}}));
    for mode in ["default", "dontAsk", "bypassPermissions"] {
        let flags = &[
            "--permission-mode",
            mode,
            "--disallowedTools",
            "bash(touch c)",
        ];
        let refusals = trial.refuses(flags, ["touch a", "touch b", "touch c"].map(bash));
        assert!(
            refusals[0].contains("denied")
                && refusals[1].contains("ask rule")
                && refusals[2].contains("denied")
        );
        trial.permits(flags, [bash("touch d")]);
    }
}

#[test]
fn managed_policy_can_rule_out_bypassing_and_other_allow_rules() {
    let trial = Trial::new();
    let permissions =
        json!({"allow": ["Bash(touch a)"], "disableBypassPermissionsMode": "disable"});
    let managed = json!({"allowManagedPermissionRulesOnly": true, "permissions": permissions});
    trial.write(
        trial.managed.join("managed-settings.json"),
        managed.to_string(),
    );
    trial
        .launch("go", BYPASS)
        .fails_with("does not allow bypassPermissions");
    trial.permits(ALL_TOOLS, [bash("touch a")]);
    trial.refuses(ALL_TOOLS, [bash("touch b")]);
}

#[test]
fn other_tools_have_rules_too() {
    let trial = Trial::new();
    trial.deny(&[
        "Task(explore)",
        "Skill(deploy *)",
        "WebFetch(domain:LOCALHOST)",
        "Bash(run_in_background:true)",
        "Glob",
    ]);
    let attempts = [
        call(
            "Agent",
            json!({"description": "x", "prompt": "x", "subagent_type": "Explore"}),
        ),
        call("Skill", json!({"skill": "deploy", "args": "now"})),
        call(
            "WebFetch",
            json!({"url": trial.server.url.replace("127.0.0.1", "user@localhost.")}),
        ),
        call(
            "Bash",
            json!({"command": "true", "run_in_background": true}),
        ),
        call("Glob", json!({"pattern": "*"})),
    ];
    assert!(
        trial
            .refuses(BYPASS, attempts)
            .iter()
            .all(|refusal| refusal.contains("denied by the rule"))
    );
}

#[test]
fn a_malformed_deny_rule_or_mode_stops_the_launch() {
    let trial = Trial::new();
    for rule in [
        "Bash(rm *",
        "Read([)",
        "WebFetch(https://localhost/x)",
        "Bash()",
        "rm -rf",
    ] {
        trial
            .deny(&[rule])
            .launch("go", &[])
            .fails_with(&format!("settings.json: bad rule `{rule}`"));
    }
    trial
        .deny(&[])
        .launch("go", &["--permission-mode", "yolo"])
        .fails_with("`yolo` is not a permission mode");
    assert!(trial.requests().is_empty());
}

#[test]
fn a_rule_added_later_binds_restored_files_and_leaves_the_tools_alone() {
    let trial = Trial::new();
    trial
        .write("kept.txt", "kept-before")
        .write("later.txt", "harmless")
        .write("long.txt", filler("long", 1500));
    trial.attempt(
        &[],
        [
            read("long.txt"),
            read("kept.txt"),
            read("later.txt"),
            bash("seq 3000"),
            bash("seq 3001"),
        ],
    );
    trial
        .write("later.txt", SECRET)
        .write("kept.txt", "kept-after")
        .write(SETTINGS, "{}");
    let flags = [
        "--continue",
        "--disallowedTools",
        "Read(later.txt),Bash,WebFetch",
    ];
    trial.launch("/compact", &flags).ok();
    trial.refuses(&flags, [bash("true"), read("later.txt")]);
    assert!(trial.last().has("kept-after") && !trial.ever_sent(SECRET));
    assert_eq!(
        trial.last().texts("tool"),
        trial.requests()[0].texts("tool")
    );
}

#[test]
fn memory_is_writable_and_skills_and_the_transcript_readable_unasked() {
    let trial = Trial::new();
    trial
        .write(trial.home.join(".claude/skills/a/notes.md"), "x")
        .write(trial.home.join(".claude/history"), "x");
    trial.launch("first", &[]).ok();
    let transcript = trial.transcript().display().to_string();
    let memory = trial
        .transcript()
        .ancestors()
        .nth(3)
        .unwrap()
        .join("memory/MEMORY.md")
        .display()
        .to_string();
    assert!(trial.last().has(memory.trim_end_matches("/MEMORY.md")));
    trial.permits(
        &["--continue"],
        [
            write(&memory, "x"),
            read("~/.claude/skills/a/notes.md"),
            read(&transcript),
        ],
    );
    let escape = memory.replace("MEMORY.md", "../trusted");
    trial.refuses(
        &[],
        [
            write(&escape, "x"),
            write("~/.claude/skills/a/b", "x"),
            read("~/.claude/history"),
            read(&transcript),
        ],
    );
}

#[test]
fn mcp_tools_are_ruled_by_server_and_refused_in_plan_mode() {
    let trial = Trial::new();
    let tool = |name| call(name, json!({}));
    let flags = [
        "--allowedTools",
        "mcp__notes,mcp__hub__*",
        "--disallowedTools",
        "mcp__*__delete*",
    ];
    trial.permits(&flags, ["mcp__notes__add", "mcp__hub__list"].map(tool));
    trial.refuses(
        &flags,
        ["mcp__notes__delete_all", "mcp__notes2__add"].map(tool),
    );
    trial.refuses(
        &[&flags[..], &["--permission-mode", "plan"]].concat(),
        [tool("mcp__notes__add")],
    );
}
