//! What happens only when there is a user at a terminal.

use super::*;
use crate::terminal::pty::Pty;

const QUESTION: &str = "Trust this folder";

#[test]
fn trust_is_asked_about_and_only_a_yes_is_remembered() {
    let trial = Trial::new();
    trial.write(
        SETTINGS,
        r#"{"hooks": {"SessionStart": [{"hooks": [{"command": "touch hook-ran"}]}]}}"#,
    );
    for (answer, trusted) in [("", false), ("Y", true)] {
        let mut pty = Pty::spawn(&trial, &[], 100, &[]);
        assert!(
            pty.shows(QUESTION)
                .contains("hooks in .claude/settings.json")
        );
        pty.enter(answer).shows("───");
        pty.enter("go").rests_on("  done");
        assert_eq!(trial.exists("hook-ran"), trusted);
    }
    assert!(!Pty::start(&trial, &[]).shows("───").contains(QUESTION));
    assert_eq!(trial.launch("go", &[]).ok().stderr, "");

    trial
        .write("clone/.git/HEAD", "")
        .write("clone/.claude/settings.json", trial.read(SETTINGS));
    let run = Run::from(
        trial
            .command(&["-p", "go"])
            .current_dir(trial.repo.join("clone"))
            .output()
            .unwrap(),
    );
    assert!(run.stderr.contains("not trusted") && !trial.exists("clone/hook-ran"));
}

#[test]
fn an_ask_rule_offers_no_always_and_shows_what_would_be_lost() {
    let trial = Trial::new();
    trial
        .settings(json!({"permissions": {"allow": ["Write"], "ask": ["Edit(a.txt)"]}}))
        .write("a.txt", "precious\n");
    trial.script([read("a.txt"), write("a.txt", "new\n"), say("The end")]);
    let mut pty = Pty::start(&trial, &["go"]);
    let screen = pty.shows("2. No");
    assert!(
        screen.contains("1 - precious") && !screen.contains("always"),
        "{screen}"
    );
    pty.enter("2").rests_on("The end");
    assert!(
        trial.read("a.txt") == "precious\n"
            && trial.last().results()[1].contains("the user said no")
    );
}

#[test]
fn dont_ask_refuses_instead_of_asking() {
    let trial = Trial::new();
    trial.script([bash("touch made"), say("The end")]);
    Pty::start(&trial, &["--permission-mode", "dontAsk", "go"]).rests_on("The end");
    assert!(!trial.exists("made") && trial.last().results()[0].contains("--allowedTools"));
}

#[test]
fn clearing_ends_one_session_and_starts_another() {
    let trial = Trial::new();
    let hook = |matcher, command| json!([{"matcher": matcher, "hooks": [{"command": command, "timeout": 60}]}]);
    trial.settings(json!({"hooks": {"SessionStart": hook("clear", "echo after-clear"), "SessionEnd": hook("clear", "touch ended")}}));
    let mut pty = Pty::start(&trial, &["go"]);
    pty.rests_on("  done");
    pty.enter("/clear").rests_on("Started a new conversation");
    trial.script([say("The end")]);
    pty.enter("again").rests_on("The end");
    assert!(
        trial.exists("ended")
            && trial.last().has("after-clear")
            && !trial.requests()[0].has("after-clear")
    );
}
