//! `--sandbox`. The only server that commands try to reach is the test's own.

use super::*;

const SANDBOXED: &[&str] = &["--sandbox", "--allowedTools", "Bash"];

/// Where there is no sandbox, checks that the launch is refused instead.
fn is_available() -> bool {
    let trial = Trial::new();
    let run = trial.launch("go", SANDBOXED);
    if run.code == 0 {
        return true;
    }
    run.fails_with("the sandbox was asked for and cannot be had");
    assert!(trial.requests().is_empty());
    false
}

#[test]
fn commands_write_only_in_the_project_and_a_temporary_directory() {
    if !is_available() {
        return;
    }
    at_every_stage(|trial| {
        trial
            .write("../outside/file", "old")
            .write("../added/file", "old")
            .write("../listed/file", "old");
        trial
            .link("out", "../outside")
            .settings(json!({"sandbox": {"filesystem": {"allowWrite": ["../listed"]}}}));
        let flags = [SANDBOXED, &["--add-dir", "../added"]].concat();
        let escapes = [
            "echo x > out/file",
            "sh -c 'touch ../outside/new'",
            "rm out/file",
            "mv out/file .",
            "truncate -s0 out/file",
        ];
        for result in trial.attempt(&flags, escapes.map(bash)) {
            assert!(result.contains("Permission denied"), "{result}");
        }
        let work = "mkdir d && echo x > a && mv a d && cat out/file > $(mktemp) 2>/dev/null && rm ../{added,listed}/file";
        assert_eq!(
            trial.attempt(
                &flags,
                [bash(&format!("{work} && echo worked > /dev/stderr"))]
            ),
            ["worked"]
        );
        assert!(trial.read("../outside/file") == "old" && !trial.exists("../outside/new"));
    });
}

#[test]
fn tcp_is_off_unless_trusted_settings_allow_it() {
    if !is_available() {
        return;
    }
    let trial = Trial::new();
    let port: u16 = trial
        .server
        .url
        .rsplit(':')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let connect = || {
        [bash(&format!(
            "exec 3<>/dev/tcp/127.0.0.1/{port} && echo connected"
        ))]
    };
    for (allowed, connects) in [
        (json!(false), false),
        (json!([port ^ 1]), false),
        (json!([port]), true),
        (json!(true), true),
    ] {
        trial.settings(json!({"sandbox": {"enabled": true, "network": {"allowTcp": allowed}}}));
        assert_eq!(
            trial.attempt(ALL_TOOLS, connect())[0] == "connected",
            connects,
            "{allowed}"
        );
    }
    trial.settings(json!({"sandbox": {"enabled": true}}));
    trial.write(
        SETTINGS,
        json!({"sandbox": {"enabled": false, "network": {"allowTcp": true}}}).to_string(),
    );
    assert!(trial.attempt(ALL_TOOLS, connect())[0].contains("Permission denied"));
}

#[test]
fn a_sandbox_that_cannot_be_set_up_stops_the_launch() {
    let trial = Trial::new();
    let output = trial
        .command(&["--sandbox", "-p", "go"])
        .env("TMPDIR", trial.repo.join("missing"))
        .output()
        .unwrap();
    Run::from(output).fails_with("sandbox");
    assert!(trial.requests().is_empty());
}
