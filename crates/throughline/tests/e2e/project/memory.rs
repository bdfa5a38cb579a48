//! Auto memory and `/memory`.

use std::path::PathBuf;

use super::*;

pub fn directory(world: &World) -> PathBuf {
    world
        .run(&["-p", "/memory"])
        .ok()
        .stdout
        .trim_end()
        .rsplit_once("saved in ")
        .unwrap()
        .1
        .into()
}

#[test]
fn a_saved_note_loads_next_time_and_in_a_worktree_but_not_elsewhere() {
    let world = World::new();
    let index = directory(&world).join("MEMORY.md");
    world
        .script([write(index.to_str().unwrap(), "- REMEMBERED")])
        .ask("remember", &[]);
    assert!(
        world.requests()[0].has(index.parent().unwrap().to_str().unwrap())
            && index.starts_with(world.data())
    );
    world.ask("next", &[]);
    assert_eq!(origin(&world, "REMEMBERED"), "assistant");

    let private = world.repo.join(".git/worktrees/w");
    world.write(private.join("commondir"), "../..\n").write(
        private.join("gitdir"),
        format!("{}/w/.git\n", world.home.display()),
    );
    for (dir, loads) in [("w", true), ("impostor", false)] {
        world.write(
            world.home.join(dir).join(".git"),
            format!("gitdir: {}\n", private.display()),
        );
        Run::from(
            world
                .command(&["-p", "go"])
                .current_dir(world.home.join(dir))
                .output()
                .unwrap(),
        )
        .ok();
        assert_eq!(world.last().has("REMEMBERED"), loads, "{dir}");
    }
}

#[test]
fn claude_codes_memory_is_read_and_both_can_be_switched_off() {
    let world = World::new();
    let name = world
        .repo
        .to_str()
        .unwrap()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let theirs = world
        .home
        .join(".claude/projects")
        .join(name)
        .join("memory");
    world
        .write(theirs.join("MEMORY.md"), "THEIRS")
        .write(theirs.join("topic.md"), "TOPIC");
    world.write(directory(&world).join("MEMORY.md"), "OURS");
    world
        .script([read(theirs.join("topic.md").to_str().unwrap())])
        .ask("go", &[]);
    assert_eq!(counts(&world, ["THEIRS", "OURS", "TOPIC"]), [1; 3]);
    for off in [
        r#"{"autoMemoryEnabled": false}"#,
        r#"{"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": 1}}"#,
    ] {
        world.ask("go", &["--settings", off]);
        assert_eq!(counts(&world, ["THEIRS", "OURS", "MEMORY.md"]), [0; 3]);
    }
}

#[test]
fn the_index_is_capped_and_both_the_model_and_the_user_are_told() {
    for (text, last, next) in [
        (filler("note", 201), "line 200 ", "line 201 "),
        (format!("FITS\n{}", "長".repeat(9000)), "FITS", "長"),
    ] {
        let world = World::new();
        world
            .script([write(
                directory(&world).join("MEMORY.md").to_str().unwrap(),
                &text,
            )])
            .ask("save", &[]);
        assert!(world.last().has("MEMORY.md is too long"));
        assert_warns(&world.ask("next", &[]), "MEMORY.md", "200 lines or 25 KB");
        assert_eq!(counts(&world, [last, next]), [1, 0]);
    }
}

#[test]
fn the_command_lists_loaded_and_waiting_files() {
    let world = World::new();
    world
        .write("CLAUDE.md", "x")
        .write(".claude/rules/r.md", "---\npaths: *.rs\n---\ny")
        .write("a.rs", "a");
    let before = world.run(&["-p", "/memory"]).ok().stdout;
    assert!(
        before.contains("CLAUDE.md\nWaiting for a matching file:")
            && before.contains("r.md  (*.rs)"),
        "{before}"
    );
    world.script([read("a.rs")]).ask("go", &[]);
    let after = world.run(&["-c", "-p", "/memory"]).ok().stdout;
    assert!(
        after.contains("Loaded for files in use:") && !after.contains("Waiting"),
        "{after}"
    );
}
