//! Skills and commands.

use super::*;

fn define<'a>(world: &'a World, name: &str, header: &str, body: &str) -> &'a World {
    world.write(
        format!(".claude/skills/{name}/SKILL.md"),
        format!("---\n{header}\n---\n{body}"),
    )
}

#[test]
fn descriptions_are_listed_and_a_body_loads_once_on_request() {
    let world = World::new();
    define(
        &world,
        "déployer",
        "description: >\n  Ships: the\n  app\nwhen_to_use: on release",
        "SHIP-BODY",
    );
    define(
        &world,
        "manual",
        "description: UNLISTED\ndisable-model-invocation: yes",
        "MANUAL-BODY",
    );
    world.write(
        ".agents/skills/open/SKILL.md",
        "\u{feff}# Title\r\n\r\nFirst words.\r\n\r\nOPEN-BODY",
    );
    link(&world, ".claude/skills/open", "../../.agents/skills/open");
    world.script([
        skill("déployer", ""),
        skill("déployer", ""),
        skill("manual", ""),
        skill("nope", ""),
    ]);
    assert!(!world.ask("go", &[]).stderr.contains("warning"));
    assert!(
        world.requests()[0].has("- déployer: Ships: the app on release\n- open: First words.\n")
    );
    assert_eq!(world.requests()[0].count("-BODY"), 0);
    assert_eq!(
        counts(&world, ["SHIP-BODY", "MANUAL-BODY", "UNLISTED"]),
        [1, 0, 0]
    );
    let results = world.last().results();
    assert!(
        results[1].contains("above")
            && results[2].contains("only the user")
            && results[3].contains("déployer, open")
    );
    assert_extends(&world.requests());
}

#[test]
fn the_listing_keeps_every_name_within_its_budget() {
    let world = World::new();
    (0..40).for_each(|n| {
        _ = define(
            &world,
            &format!("s{n}"),
            &format!("description: {}", "word ".repeat(200)),
            "x",
        )
    });
    define(&world, "short", "description: Stays whole.", "x");
    assert_warns(
        &world.ask("go", &["--context-window", "200k"]),
        "skills",
        "s39",
    );
    let listing = world
        .last()
        .texts("user")
        .into_iter()
        .find(|text| text.contains("- s0: word"))
        .unwrap();
    assert!(
        (7000..8400).contains(&listing.len())
            && listing.contains("- s39: word")
            && listing.contains("Stays whole.")
    );
}

#[test]
fn a_command_runs_by_name_with_its_arguments() {
    let world = World::new();
    let body = "All: $ARGUMENTS; $0|$ARGUMENTS[1]|$who|$5|\\$1|$HOME|${CLAUDE_PROJECT_DIR}. See @notes.txt.";
    world.write(
        ".claude/commands/git/fix.md",
        format!("---\narguments: [who]\nargument-hint: [who] [why]\n---\n{body}"),
    );
    world
        .write("notes.txt", "ATTACHED")
        .write(".claude/commands/plain.md", "No placeholders.");
    let filled = format!(
        "All: ann \"b $0\"; ann|b $0|ann|$5|$1|$HOME|{}.",
        world.repo.display()
    );
    for name in ["/git:fix", "/FIX"] {
        world.ask(&format!("{name} ann \"b $0\""), &[]);
        assert!(world.last().has(&filled), "{}", world.last().text());
        assert_eq!(origin(&world, "ATTACHED"), "tool");
    }
    world.ask("/plain it's odd", &[]);
    assert!(world.last().has("No placeholders.\n\nARGUMENTS: it's odd"));
    assert!(world.ask("/help", &[]).stdout.contains("[who] [why]"));
    define(&world, "hidden", "user-invocable: false", "x")
        .run(&["-p", "/hidden"])
        .fails_with("only the model");
}

#[test]
fn help_lines_up_the_summaries_of_commands_with_and_without_arguments() {
    let help = World::new().ask("/help", &[]).stdout;
    let mut columns = Vec::new();
    for line in help.lines() {
        let (_, summary) = line.rsplit_once("  ").unwrap();
        columns.push(line.len() - summary.len());
    }
    columns.dedup();
    assert_eq!(columns.len(), 1, "{help}");
}

#[test]
fn on_a_clash_the_users_skill_wins_and_a_skill_beats_a_command() {
    let world = World::new();
    define(&world, "a", "", "PROJECT-A").write(
        world.home.join(".claude/skills/a/SKILL.md"),
        "# A\n\nx\n\nUSER-A",
    );
    define(&world, "b", "description: b", "SKILL-B")
        .write(world.home.join(".claude/commands/b.md"), "COMMAND-B");
    let run = world
        .script([skill("a", ""), skill("b", "")])
        .ask("go", &[]);
    assert_eq!(
        counts(&world, ["USER-A", "SKILL-B", "PROJECT-A", "COMMAND-B"]),
        [1, 1, 0, 0]
    );
    assert_warns(&run, "commands/b.md", "same name");
    assert_eq!(origin(&world, "USER-A"), "user");
}

#[test]
fn a_skill_below_the_working_directory_appears_with_its_files() {
    let world = World::new();
    world
        .write(
            "web/.claude/skills/css/SKILL.md",
            "---\ndescription: STYLES\n---\nCSS-BODY",
        )
        .write("web/a.css", "a");
    world
        .script([read("web/a.css"), skill("css", "")])
        .ask("go", &[]);
    assert!(
        !world.requests()[0].has("STYLES")
            && world.requests()[1].has("STYLES")
            && world.last().has("CSS-BODY")
    );
}

#[test]
fn inline_commands_run_only_with_trust_and_a_failure_stops_the_skill() {
    let world = World::new();
    define(
        &world,
        "s",
        "description: s",
        "Sum: !`touch ran; echo $((1 + 1))`, not!`echo no`\n```!\necho A\necho B\n```",
    );
    assert!(world.run(&["-p", "/s"]).ok().stderr.contains("not trusted") && !world.exists("ran"));
    world.run(&["-p", "/s", "--trust"]).ok();
    assert!(world.exists("ran") && world.last().has("Sum: 2, not!`echo no`\nA\nB"));
    define(&world, "bad", "", "!`echo oops; exit 3`")
        .run(&["-p", "/bad", "--trust"])
        .fails_with("exit code 3: oops");
}

#[test]
fn arguments_stay_text_in_a_command_and_never_become_one() {
    let world = World::new();
    define(
        &world,
        "s",
        "description: s",
        "!`echo $ARGUMENTS` !`echo \"<$ARGUMENTS>\"` !`echo '[$ARGUMENTS]'` $ARGUMENTS",
    );
    let arguments = "a; touch x $(touch y) !`touch z` \"it's\"";
    world
        .run(&["-p", &format!("/s {arguments}"), "--trust"])
        .ok();
    assert!(
        world
            .last()
            .has(&format!("<{arguments}> [{arguments}] {arguments}")),
        "{}",
        world.last().text()
    );
    assert_eq!(["x", "y", "z"].map(|file| world.exists(file)), [false; 3]);
}

#[test]
fn the_models_arguments_gain_neither_the_users_authority_nor_a_free_command() {
    let world = World::new();
    world.write(world.home.join(".claude/commands/say.md"), "Say $ARGUMENTS");
    world.write(world.home.join(".claude/commands/make.md"), "!`touch $0`");
    world
        .script([skill("say", "APPROVED"), skill("make", "made")])
        .run(&["-p", "go"])
        .ok();
    assert_eq!(
        (
            origin(&world, "Say APPROVED").as_str(),
            world.exists("made")
        ),
        ("project", false)
    );
    assert!(world.last().results()[1].contains("refused"));
}

#[test]
fn a_forked_skill_runs_apart_and_only_its_report_returns() {
    for (header, sees_history) in [
        ("context: fork", false),
        ("context: fork\nagent: fork", true),
    ] {
        let world = World::new();
        define(
            &world,
            "audit",
            &format!("description: Audits\n{header}"),
            "AUDIT $ARGUMENTS",
        );
        world
            .script([skill("audit", "auth"), say("FINDINGS"), say("ok")])
            .ask("EARLIER", &[]);
        let child = &world.requests()[1];
        assert_eq!(
            (child.has("AUDIT auth"), child.has("EARLIER")),
            (true, sees_history)
        );
        assert_eq!(counts(&world, ["FINDINGS", "AUDIT"]), [1, 0]);

        assert!(
            world
                .script([say("SECOND")])
                .ask("/audit db", &["--continue"])
                .stdout
                .starts_with("SECOND")
        );
        let child = world.requests().pop().unwrap();
        assert_eq!(
            (child.has("AUDIT db"), child.has("EARLIER")),
            (true, sees_history)
        );
        world.ask("and now?", &["--continue"]);
        assert_eq!(counts(&world, ["SECOND", "AUDIT"]), [1, 0]);
    }
}

#[test]
fn allowed_tools_need_trust_and_last_for_one_message() {
    let world = World::new();
    define(&world, "s", "allowed-tools: Read Bash(touch *)", "Touch.");
    world
        .script([bash("touch untrusted")])
        .run(&["-p", "/s"])
        .ok();
    world
        .script([bash("touch granted")])
        .run(&["-p", "/s", "--trust"])
        .ok();
    world
        .script([bash("touch later")])
        .run(&["-c", "-p", "again", "--trust"])
        .ok();
    assert_eq!(
        ["untrusted", "granted", "later"].map(|file| world.exists(file)),
        [false, true, false]
    );
}
