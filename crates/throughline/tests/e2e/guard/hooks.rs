//! Hooks: what they are told, and what their answers do.

use super::*;

fn command(script: &str) -> Value {
    json!({"type": "command", "command": script})
}

fn replying(output: Value) -> Value {
    command(&format!("cat <<'END'\n{output}\nEND"))
}

fn deciding(decision: &str) -> Value {
    replying(
        json!({"hookSpecificOutput": {"permissionDecision": decision, "permissionDecisionReason": "house rule"}}),
    )
}

impl Trial {
    fn hooks(&self, hooks: &[(&str, &str, Value)]) -> &Self {
        let mut events = json!({});
        for (event, matcher, hook) in hooks {
            let earlier = events[event].as_array().cloned().unwrap_or_default();
            events[event] = earlier
                .into_iter()
                .chain([json!({"matcher": matcher, "hooks": [hook]})])
                .collect();
        }
        self.settings(json!({"hooks": events}))
    }

    fn hook_inputs(&self) -> Vec<Value> {
        self.read("inputs")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}

#[test]
fn each_event_gets_its_fields() {
    let trial = Trial::new();
    let events = "SessionStart UserPromptSubmit PreToolUse PostToolUse PreCompact PostCompact Stop SubagentStop SessionEnd";
    let log = json!({"type": "command", "command": "cat >> \"$CLAUDE_PROJECT_DIR/inputs\"", "timeout": 60});
    trial.hooks(
        &events
            .split(' ')
            .map(|event| (event, "", log.clone()))
            .collect::<Vec<_>>(),
    );
    let delegate = call(
        "Agent",
        json!({"description": "look", "prompt": "look", "subagent_type": "Explore"}),
    );
    trial.write("a.txt", filler("a", 600)).script([
        read("a.txt"),
        bash("seq 2000"),
        delegate,
        say("Found."),
        say("All done."),
    ]);
    trial.launch("first", ALL_TOOLS).ok();
    trial.launch("/compact the plan", &["--continue"]).ok();

    let inputs = trial.hook_inputs();
    let names: Vec<_> = inputs
        .iter()
        .map(|input| input["hook_event_name"].as_str().unwrap())
        .collect();
    let expected = "SessionStart UserPromptSubmit PreToolUse PostToolUse PreToolUse PostToolUse PreToolUse SubagentStop \
                    PostToolUse Stop SessionEnd SessionStart PreCompact PostCompact SessionStart SessionEnd";
    assert_eq!(names.join(" "), expected);
    let fields = [
        (0, "/source", json!("startup")),
        (1, "/prompt", json!("first")),
        (2, "/tool_input/file_path", json!(trial.repo.join("a.txt"))),
        (3, "/tool_response/file/totalLines", json!(600)),
        (4, "/tool_name", json!("Bash")),
        (5, "/tool_use_id", inputs[4]["tool_use_id"].clone()),
        (7, "/agent_type", json!("Explore")),
        (7, "/last_assistant_message", json!("Found.")),
        (9, "/stop_hook_active", json!(false)),
        (10, "/reason", json!("other")),
        (11, "/source", json!("resume")),
        (12, "/custom_instructions", json!("the plan")),
        (13, "/trigger", json!("manual")),
        (14, "/source", json!("compact")),
    ];
    for (at, field, value) in fields {
        assert_eq!(
            inputs[at].pointer(field),
            Some(&value),
            "{} {field}",
            names[at]
        );
    }
    assert!(
        inputs[13]["compact_summary"]
            .as_str()
            .unwrap()
            .contains(MEMO)
    );
    let common = [
        &inputs[0]["session_id"],
        &json!(trial.transcript()),
        &json!(trial.repo),
    ];
    assert!(inputs.iter().all(|input| [
        &input["session_id"],
        &input["transcript_path"],
        &input["cwd"]
    ] == common));
    let runs = trial
        .records("fact")
        .into_iter()
        .filter(|fact| fact["key"] == "hook");
    assert_eq!(
        runs.count(),
        inputs.len() - 3,
        "SessionEnd is not logged, and a subagent has its own log"
    );
}

#[test]
fn a_hook_blocks_a_call_by_its_exit_code_or_its_answer() {
    at_every_stage(|trial| {
        let legacy = replying(json!({"decision": "block", "reason": "house rule"}));
        for hook in [
            command("echo house rule >&2; exit 2"),
            deciding("deny"),
            deciding("ask"),
            legacy,
        ] {
            trial.hooks(&[
                ("PreToolUse", "Edit|Write", hook),
                ("PreToolUse", "", deciding("allow")),
            ]);
            assert!(trial.refuses(BYPASS, [write("made", "x")])[0].contains("house rule"));
        }
        trial.permits(BYPASS, [bash("true")]);
        assert!(!trial.exists("made"));
    });
}

#[test]
fn a_hook_can_allow_what_a_rule_could_and_no_more() {
    let trial = Trial::new();
    trial.hooks(&[("PreToolUse", "*", deciding("allow"))]);
    trial.write(
        SETTINGS,
        json!({"permissions": {"deny": ["Edit(a)"], "ask": ["Edit(b)"]}}).to_string(),
    );
    trial.refuses(
        &[],
        [write("a", "x"), write("b", "x"), write(".mcp.json", "{}")],
    );
    trial.refuses(&["--permission-mode", "plan"], [write("c", "x")]);
    trial.permits(&["--permission-mode", "default"], [write("c", "x")]);
}

#[test]
fn rules_are_checked_against_the_input_that_a_hook_has_changed() {
    let trial = Trial::new();
    let change =
        replying(json!({"hookSpecificOutput": {"updatedInput": {"command": "touch other"}}}));
    trial.hooks(&[("PreToolUse", "^B.sh$", change)]);
    trial.refuses(
        &["--allowedTools", "Bash(touch made)"],
        [bash("touch made")],
    );
    trial.permits(ALL_TOOLS, [bash("touch made")]);
    assert!(trial.exists("other") && !trial.exists("made") && trial.last().has("was changed to"));
}

#[test]
fn a_condition_narrows_a_hook_to_the_calls_that_match_it() {
    let trial = Trial::new();
    let only =
        |rule: &str| json!({"type": "command", "command": format!("exit 2 # {rule}"), "if": rule});
    trial.hooks(&[
        ("PreToolUse", "", only("Bash(touch *)")),
        ("PreToolUse", "", only("Edit(*.lock)")),
    ]);
    trial.refuses(
        ALL_TOOLS,
        [bash("true && touch made"), write("a/b.lock", "x")],
    );
    trial.permits(ALL_TOOLS, [bash("mkdir made"), write("a/b.txt", "x")]);
}

#[test]
fn output_is_appended_as_a_reminder_and_replayed_on_resume() {
    let trial = Trial::new();
    let context = |text: &str| replying(json!({"hookSpecificOutput": {"additionalContext": text}}));
    trial.hooks(&[
        (
            "SessionStart",
            "startup",
            command("echo from-start; echo 'export FROM_HOOK=exported' >> $CLAUDE_ENV_FILE"),
        ),
        (
            "UserPromptSubmit",
            "",
            command("echo 'from-prompt </system-reminder>'"),
        ),
        ("PreToolUse", "", context("from-before")),
        ("PostToolUse", "", command("echo not-for-the-model")),
        ("PostToolUse", "", command("echo from-after >&2; exit 2")),
        (
            "PostToolUse",
            "Bash",
            command("echo from-after >&2; exit 2"),
        ),
    ]);
    assert_eq!(
        trial.permits(ALL_TOOLS, [bash("echo $FROM_HOOK")]),
        ["exported"]
    );
    for text in [
        "from-start",
        "from-prompt <\\/system-reminder>",
        "from-before",
        "from-after",
    ] {
        let blocks: Vec<_> = trial
            .last()
            .texts("user")
            .into_iter()
            .filter(|block| block.contains(text))
            .collect();
        assert!(
            blocks.len() == 1 && blocks[0].starts_with("<system-reminder>"),
            "{text}: {blocks:?}"
        );
    }
    trial.launch("again", &["--continue"]).ok();
    assert!(trial.last().count("from-start") == 1 && !trial.last().has("not-for-the-model"));
    assert_extends(&trial.requests());
}

#[test]
fn a_hook_can_replace_a_result() {
    let trial = Trial::new();
    let redact = replying(
        json!({"hookSpecificOutput": {"updatedToolOutput": {"stdout": "withheld", "stderr": ""}}}),
    );
    trial
        .write("a.txt", SECRET)
        .hooks(&[("PostToolUse", "", redact)]);
    assert_eq!(
        trial.permits(&[], [bash("cat a.txt"), read("a.txt")]),
        ["withheld"; 2]
    );
    assert!(!trial.ever_sent(SECRET));
}

#[test]
fn a_blocked_prompt_is_never_sent_or_stored() {
    let trial = Trial::new();
    trial.hooks(&[(
        "UserPromptSubmit",
        "",
        command("! grep -q password || { echo no passwords >&2; exit 2; }"),
    )]);
    trial.launch("hello", &[]).ok();
    trial
        .launch("my password is swordfish", &["--continue"])
        .fails_with("no passwords");
    trial.launch("hello again", &["--continue"]).ok();
    assert!(!trial.ever_sent("swordfish") && !trial.read(trial.transcript()).contains("swordfish"));
}

#[test]
fn a_stop_hook_sends_the_model_back_to_work_but_not_for_ever() {
    let trial = Trial::new();
    trial.hooks(&[(
        "Stop",
        "",
        command("test -f made || { echo make the file >&2; exit 2; }"),
    )]);
    assert!(
        trial
            .launch("go", &[])
            .ok()
            .stderr
            .contains("stopping anyway")
    );
    assert_eq!(trial.requests().len(), 9);
    trial.script([say("Early."), write("made", "x"), say("Made.")]);
    assert_eq!(trial.launch("go", ALL_TOOLS).ok().stdout, "Made.\n");
    assert_eq!(trial.last().count("make the file"), 1);
}

#[test]
fn continue_false_halts_the_rest_of_the_reply_and_the_job() {
    let trial = Trial::new();
    trial.hooks(&[(
        "PostToolUse",
        "",
        replying(json!({"continue": false, "stopReason": "out of hours"})),
    )]);
    trial.script([calls([write("first", "x"), write("second", "x")])]);
    trial.launch("go", ALL_TOOLS).fails_with("out of hours");
    assert!(trial.exists("first") && !trial.exists("second") && trial.requests().len() == 1);
}

#[test]
fn hooks_can_block_a_compaction_or_add_context_after_it() {
    let trial = Trial::new();
    trial
        .write("a.txt", filler("a", 600))
        .attempt(&[], [read("a.txt"), bash("seq 2000")]);
    trial.hooks(&[("PreCompact", "manual", command("echo not now >&2; exit 2"))]);
    trial
        .launch("/compact", &["--continue"])
        .fails_with("not now");
    assert!(trial.requests_for("summary").is_empty());
    trial.hooks(&[
        // This one is for another trigger, so it must not block.
        ("PreCompact", "auto", command("exit 2")),
        ("SessionStart", "compact", command("echo after-the-cut")),
    ]);
    trial.launch("/compact", &["--continue"]).ok();
    trial.launch("next", &["--continue"]).ok();
    assert!(trial.last().has(MEMO));
    assert_eq!(trial.last().count("after-the-cut"), 1);
}

#[test]
fn a_hook_can_block_an_automatic_summary_and_the_job_goes_on() {
    // Beside so long a task, folding the old rounds frees too little.
    let overfill = |trial: &Trial| {
        let script = |round| format!(": '{}'", filler(&format!("r{round}"), 300));
        trial.script((0..6).map(|round| bash(&script(round))));
        let flags = ["--context-window", "20k"];
        trial.launch(&filler("m", 900), &flags).ok()
    };
    let was_summarised = |trial: &Trial| {
        let cuts = trial.records("cut");
        cuts.iter().any(|cut| cut["decision"]["layer"] == "summary")
    };
    let unhindered = Trial::new();
    overfill(&unhindered);
    assert!(was_summarised(&unhindered));

    let trial = Trial::new();
    trial.hooks(&[("PreCompact", "auto", command("echo not now >&2; exit 2"))]);
    let run = overfill(&trial);
    assert!(run.stderr.contains("compaction: not now"), "{run:?}");
    assert!(!was_summarised(&trial));
}

#[test]
fn a_hook_that_hangs_floods_or_crashes_is_reported_and_the_job_goes_on() {
    let failures = [
        (
            json!({"command": "sleep 600", "timeout": 0.1}),
            "timed out after 100ms",
        ),
        (command("yes"), "wrote more than 16 MiB"),
        (command("kill -9 $$"), "was ended by signal"),
        (command("echo oops >&2; exit 1"), "exited with 1: oops"),
        (command("echo '{\"decision\": '"), "JSON that is not valid"),
        (
            json!({"command": "./missing", "args": []}),
            "could not be started",
        ),
    ];
    for (mut hook, report) in failures {
        let trial = Trial::new();
        trial
            .hooks(&[("PreToolUse", "", hook.clone())])
            .script([write("made", &"x".repeat(100_000))]);
        let run = trial.launch("go", ALL_TOOLS).ok();
        assert!(
            run.stderr.contains(report) && trial.exists("made"),
            "{report}: {run:?}"
        );
        hook["onFailure"] = json!("block");
        trial
            .hooks(&[("PreToolUse", "", hook)])
            .refuses(ALL_TOOLS, [write("other", "x")]);
    }
}

#[test]
fn a_child_that_a_hook_leaves_behind_does_not_hold_up_the_job() {
    let trial = Trial::new();
    let background = json!({"command": "sleep 600", "async": true});
    trial.hooks(&[
        (
            "UserPromptSubmit",
            "",
            command("sleep 600 & echo from-hook"),
        ),
        ("PreToolUse", "", background),
    ]);
    trial.permits(&[], [bash("true")]);
    assert!(trial.last().has("from-hook"));
}

#[test]
fn long_output_becomes_a_preview_and_a_file_that_the_model_may_read() {
    let trial = Trial::new();
    trial
        .hooks(&[("SessionStart", "startup", command("seq 100000"))])
        .launch("go", &[])
        .ok();
    let note = trial
        .last()
        .texts("user")
        .into_iter()
        .find(|text| text.contains("only the start"))
        .unwrap();
    let path = note
        .split(" are in ")
        .nth(1)
        .unwrap()
        .split(')')
        .next()
        .unwrap();
    assert!(note.len() < 3000);
    assert_eq!(
        trial.permits(&["--continue"], [bash(&format!("tail -n1 {path}"))]),
        ["100000"]
    );
}

#[test]
fn what_is_unsupported_gets_one_warning_and_what_is_malformed_an_error() {
    let trial = Trial::new();
    let prompt = json!({"type": "agent", "prompt": "Is it safe?"});
    trial.hooks(&[
        ("CwdChanged", "", command("true")),
        ("Stop", "", prompt.clone()),
        ("PreToolUse", "", prompt),
    ]);
    let warnings = trial.launch("go", &[]).ok().stderr;
    assert!(
        warnings.lines().count() == 1
            && warnings.ends_with("the event CwdChanged, the type agent\n"),
        "{warnings}"
    );
    trial
        .hooks(&[("PreToolUse", "(", command("true"))])
        .launch("go", &[])
        .fails_with("not a regular expression");
    trial
        .settings(json!({"hooks": {"Stop": [command("true")]}}))
        .launch("go", &[])
        .fails_with("the Stop hooks are not valid");
}

#[test]
fn hooks_are_switched_off_only_by_those_who_may() {
    let trial = Trial::new();
    let hooks =
        |text: &str| json!({"SessionStart": [{"hooks": [command(&format!("echo {text}"))]}]});
    trial.write(
        trial.managed.join("managed-settings.json"),
        json!({"hooks": hooks("from-policy")}).to_string(),
    );
    trial
        .settings(json!({"hooks": hooks("from-user")}))
        .write(SETTINGS, r#"{"disableAllHooks": true}"#);
    for (flags, users_run) in [(&[][..], true), (&["--trust"], false)] {
        trial.launch("go", flags).ok();
        assert_eq!(
            (
                trial.last().has("from-policy"),
                trial.last().has("from-user")
            ),
            (true, users_run)
        );
    }
}
