//! `--debug`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{KEY, Run, Turn, World, bash};

fn log_named_by(run: &Run) -> PathBuf {
    let named = run
        .stderr
        .lines()
        .find_map(|line| line.strip_prefix("Debug log: "));
    named.expect("the log is not named").into()
}

#[test]
fn the_log_holds_each_request_as_it_was_sent() {
    let world = World::new();
    world.script([Turn::error(529, "Overloaded"), bash("echo '\u{1b}[1m é'")]);
    let log = world.read(log_named_by(&world.ask("go", &["--debug"])));

    let logged: Vec<Value> = log
        .lines()
        .filter_map(|line| line.split_once("request for work to "))
        .map(|(_, rest)| serde_json::from_str(rest.split_once(": ").unwrap().1).unwrap())
        .collect();
    let sent: Vec<Value> = world
        .requests()
        .into_iter()
        .map(|request| request.body)
        .collect();
    assert_eq!(sent.len(), 3);
    assert_eq!(logged, sent);
    assert!(log.contains("HTTP 529: Overloaded"), "{log}");
}

#[test]
fn the_log_holds_no_key_and_only_the_user_can_read_it() {
    let world = World::new();
    let token = "token-from-settings-93b1c07d55e2";
    let settings = json!({"env": {"ANTHROPIC_AUTH_TOKEN": token}});
    world.write(world.data().join("settings.json"), settings.to_string());
    world.script([Turn::error(401, &format!("bad keys {KEY} and {token}"))]);
    let mut command = world.command(&["--debug", "-p", &format!("my key is {KEY}")]);
    command.env(
        "ANTHROPIC_BASE_URL",
        world.server.url.replace("//", "//me:hunter2@"),
    );
    let run = Run::from(command.output().unwrap()).fails_with("401");

    let path = log_named_by(&run);
    let log = world.read(&path);
    assert!(log.contains("bad keys"), "{log}");
    for secret in [KEY, token, "hunter2"] {
        assert!(!log.contains(secret), "{secret} is in the log");
    }
    assert_eq!(
        fs::metadata(path).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn no_log_is_written_unasked() {
    let world = World::new();
    world.ask("go", &[]);
    assert!(!world.data().join("debug").exists());
}
