//! Provider keys stay out of prompts, files, output and children's environments.

use super::*;

fn files_below(dir: &Path) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files_below(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[track_caller]
fn assert_no_leak(trial: &Trial, run: &Run) {
    // A piece of it counts too.
    let piece = &KEY[..16];
    assert!(
        !trial.ever_sent(piece) && !run.stdout.contains(piece) && !run.stderr.contains(piece),
        "{run:?}"
    );
    for file in files_below(&trial.data()) {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(&file).unwrap()).contains(piece),
            "{}",
            file.display()
        );
    }
}

#[test]
fn a_key_is_redacted_wherever_it_turns_up() {
    at_every_stage(|trial| {
        let hook = json!([{"hooks": [{"command": "cat key.txt; seq 5000; cat key.txt; cat key.txt >&2"}]}]);
        let failing = json!([{"hooks": [{"command": "cat key.txt >&2; exit 1"}]}]);
        trial.settings(json!({"hooks": {"UserPromptSubmit": hook, "PreToolUse": failing}}));
        trial
            .write("key.txt", format!("KEY={KEY}\n"))
            .write("CLAUDE.md", format!("The key is {KEY}."));
        trial.script([
            read("key.txt"),
            call("Grep", json!({"pattern": "KEY", "output_mode": "content"})),
            bash("seq 9000; cat key.txt; seq 9000"),
            edit("key.txt", "KEY=", "NAME="),
            bash("echo more >> key.txt"),
        ]);
        let flags = [ALL_TOOLS, &["--output-format", "stream-json"]].concat();
        let run = trial
            .launch(&format!("my key is {KEY}, as in @key.txt"), &flags)
            .ok();
        assert!(
            trial.last().has("[redacted key]")
                && trial.read("key.txt").starts_with(&format!("NAME={KEY}"))
        );
        assert_no_leak(trial, &run);
    });
}

#[test]
fn a_key_is_redacted_before_a_long_line_is_cut_through_it() {
    let trial = Trial::new();
    let cut_at =
        |length: usize| format!("x{}{KEY}{}\n", " ".repeat(length - 21), " tail".repeat(200));
    trial.write("long.txt", [cut_at(2000), cut_at(400)].concat());
    trial.script([
        read("long.txt"),
        call("Grep", json!({"pattern": "^x", "output_mode": "content"})),
    ]);
    assert_no_leak(&trial, &trial.launch("go", &[]).ok());
}

#[test]
fn a_key_that_a_server_echoes_is_not_in_the_error() {
    let trial = Trial::new();
    trial.script([Turn::error(401, &format!("invalid key {KEY}"))]);
    assert_no_leak(
        &trial,
        &trial
            .launch("go", &["--output-format", "json"])
            .fails_with("[redacted key]"),
    );
}

#[test]
fn commands_and_hooks_get_only_the_keys_that_settings_pass_on() {
    let trial = Trial::new();
    let names = "env | grep -o '^[A-Z]*_API_KEY' | sort | tr '\\n' ' '; echo end";
    let hooks = json!({"SessionStart": [{"hooks": [{"command": format!("({names}) > seen")}]}]});
    for (mut settings, seen) in [
        (json!({}), "end"),
        (
            json!({"passKeys": ["OPENAI_API_KEY"]}),
            "OPENAI_API_KEY end",
        ),
        (
            json!({"env": {"ANTHROPIC_API_KEY": KEY}}),
            "ANTHROPIC_API_KEY end",
        ),
    ] {
        settings["hooks"] = hooks.clone();
        assert_eq!(
            trial.settings(settings).permits(ALL_TOOLS, [bash(names)]),
            [seen]
        );
        assert_eq!(trial.read("seen").trim(), seen);
    }
}
