//! What each kind of cut keeps.

use super::*;

/// Enough steps to push what came before out of the verbatim tail.
fn busywork() -> Vec<Turn> {
    (0..4).map(|n| bash(&format!("seq {n} 900"))).collect()
}

/// Works, compacts and takes one more step, each in a launch of its own, so that every stage is also a resume.
fn work_then_compact(world: &World, turns: impl IntoIterator<Item = Turn>, args: &[&str]) {
    let args = [args, &["--continue"]].concat();
    world.script(turns).ask("work", &args);
    assert!(world.ask("/compact", &args).stdout.starts_with("Compacted"));
    world.ask("go on", &args);
    assert!(world.last().has(MEMO));
}

#[test]
fn the_system_prompt_stays_and_standing_instructions_are_read_again() {
    for model in WIRES {
        let world = World::new();
        let files = [
            "CLAUDE.md".into(),
            ".claude/rules/r.md".into(),
            memory::directory(&world).join("MEMORY.md"),
        ];
        world
            .write(".claude/settings.json", r#"{"outputStyle": "mine"}"#)
            .write(".claude/output-styles/mine.md", "STYLE");
        let save = |version: u32| {
            (0..3).for_each(|n| _ = world.write(&files[n], format!("FILE{n}-V{version}")))
        };
        save(0);
        world.ask(
            "start",
            &["--model", model, "--append-system-prompt", "APPENDED"],
        );
        let first = world.last();
        world.write(".claude/output-styles/mine.md", "EDITED");
        for version in 1..=3 {
            save(version);
            work_then_compact(&world, busywork(), &[]);
            assert_eq!(
                counts(
                    &world,
                    [&format!("-V{version}"), &format!("-V{}", version - 1)]
                ),
                [3, 0]
            );
            assert_eq!(
                (world.last().texts("system"), world.last().tools()),
                (first.texts("system"), first.tools())
            );
        }
        assert_eq!(
            counts(&world, ["STYLE", "APPENDED", "EDITED", "(changed)"]),
            [1, 1, 0, 0]
        );
    }
}

fn scoped(world: &World) -> &World {
    world
        .write(".claude/rules/r.md", "---\npaths: src/*.rs\n---\nSCOPED")
        .write("src/CLAUDE.md", "NESTED");
    world.write("src/a.rs", "CONTENT")
}

#[test]
fn scoped_rules_go_with_their_file_and_return_when_it_is_read_again() {
    let world = World::new();
    scoped(&world).ask("start", &[]);
    for _ in 0..2 {
        world
            .write("src/a.rs", "CONTENT")
            .script([read("src/a.rs")])
            .ask("read", &["--continue"]);
        assert_eq!(counts(&world, ["SCOPED", "NESTED", "CONTENT"]), [1; 3]);
        std::fs::remove_file(world.repo.join("src/a.rs")).unwrap();
        work_then_compact(&world, busywork(), &[]);
        assert_eq!(counts(&world, ["SCOPED", "NESTED", "CONTENT"]), [0; 3]);
    }
}

#[test]
fn scoped_rules_stay_while_their_files_content_is_restored_or_in_the_tail() {
    let restored = [
        vec![read("src/a.rs"), edit("src/a.rs", "CONTENT", "CONTENT 2")],
        busywork(),
    ]
    .concat();
    let read_last = [
        vec![write("src/b.rs", "")],
        busywork(),
        vec![read("src/a.rs")],
    ]
    .concat();
    let written_last = [
        vec![write("src/b.rs", "")],
        busywork(),
        vec![write("src/c.rs", "CONTENT")],
    ]
    .concat();
    for turns in [restored, read_last, written_last] {
        let world = World::new();
        scoped(&world).ask("start", &[]);
        work_then_compact(&world, turns, &[]);
        assert!(world.last().has("CONTENT"));
        assert_eq!(counts(&world, ["SCOPED", "NESTED"]), [1, 1]);
        work_then_compact(&world, busywork(), &[]);
        let kept = usize::from(world.last().has("CONTENT"));
        assert_eq!(counts(&world, ["SCOPED", "NESTED"]), [kept, kept]);
    }
}

#[test]
fn the_newest_skills_are_restored_each_within_its_share() {
    for (window, each, all) in [("1M", 5_000, 25_000), ("100k", 4_000, 12_500)] {
        let (world, args) = (
            World::new(),
            ["--context-window", window, "--context-policy", "keep"],
        );
        for n in 0..7 {
            world.write(
                format!(".claude/skills/s{n}/SKILL.md"),
                format!(
                    "---\ndescription: d\n---\n{}",
                    filler(&format!("S{n}"), 600)
                ),
            );
        }
        world
            .script((0..7).map(|n| skill(&format!("s{n}"), "")))
            .ask("start", &args);
        assert_eq!(world.last().count("line 600 "), 7);
        for _ in 0..3 {
            work_then_compact(&world, busywork(), &args);
            let blocks = world.last().blocks;
            let sizes: Vec<_> = blocks
                .iter()
                .filter(|b| b.text.contains("ordinary words"))
                .map(|b| b.tokens())
                .collect();
            let kept: Vec<_> = (0..7)
                .filter(|n| world.last().has(&format!("S{n} line 1 ")))
                .collect();
            assert!(
                kept.len() + 1 >= all / each && kept.iter().copied().eq(7 - kept.len()..7),
                "{kept:?}"
            );
            // The scripted provider's tokenizer is not the one that the budget was estimated with.
            assert!(
                sizes.iter().all(|size| size.abs_diff(each) < each / 6)
                    && sizes.iter().sum::<usize>() < all * 11 / 10,
                "{sizes:?}"
            );
            assert_eq!(world.last().count("Load the skill again"), kept.len());
        }
        world
            .script([skill("s6", "")])
            .ask("again", &[&args[..], &["--continue"]].concat());
        assert!(world.last().has("S6 line 600 "));
    }
}

#[test]
fn lighter_cuts_drop_no_instruction_rule_or_skill() {
    let world = World::new();
    scoped(&world)
        .write("CLAUDE.md", "ROOT")
        .write(".claude/commands/s.md", "Gist.\n\nSKILL-BODY");
    world.write(memory::directory(&world).join("MEMORY.md"), "REMEMBERED");
    world.script([
        read("src/a.rs"),
        skill("s", ""),
        bash("rm src/a.rs; printf 'LA%s' TER >> CLAUDE.md"),
    ]);
    world
        .script((0..60).map(|n| bash(&format!("seq {n} 900"))))
        .ask("go", &["--context-window", "32k"]);
    let layers: Vec<_> = world
        .records("cut")
        .iter()
        .map(|cut| cut["decision"]["layer"].to_string())
        .collect();
    assert!(
        layers.len() > 1 && !layers.concat().contains("summary"),
        "{layers:?}"
    );
    for request in &world.requests_for("work")[3..] {
        assert_eq!(
            ["SCOPED", "NESTED", "SKILL-BODY", "REMEMBERED", "LATER"]
                .map(|text| request.count(text)),
            [1; 5]
        );
    }
}

#[test]
fn the_summary_request_inherits_the_thinking_setting_and_leaves_it() {
    for model in WIRES {
        let world = World::new();
        world.ask("start", &["--model", model, "--effort", "high"]);
        work_then_compact(&world, busywork(), &[]);
        let keys = ["thinking", "output_config", "reasoning", "reasoning_effort"];
        let settings: Vec<_> = world
            .requests()
            .iter()
            .map(|r| json!(keys.map(|key| &r.body[key])).to_string())
            .collect();
        assert_eq!(world.requests_for("summary").len(), 1);
        assert!(
            settings[0].contains("high") && settings.iter().all(|each| *each == settings[0]),
            "{settings:?}"
        );
    }
}

#[test]
fn hooks_still_run_after_a_compaction() {
    let world = World::new();
    let hook = json!({"matcher": "Write", "hooks": [{"command": "echo HELD >&2; exit 2"}]});
    world.write(
        world.data().join("settings.json"),
        json!({"hooks": {"PreToolUse": [hook]}}).to_string(),
    );
    world.ask("start", &[]);
    for _ in 0..2 {
        work_then_compact(&world, busywork(), &[]);
        world
            .script([write("made", "x")])
            .ask("write", &["--continue"]);
        assert!(world.last().results().pop().unwrap().contains("HELD") && !world.exists("made"));
    }
}
