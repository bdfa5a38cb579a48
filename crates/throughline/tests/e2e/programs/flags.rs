//! The flags that scripts use.

use serde_json::{Value, json};

use crate::support::*;

const ID: &str = "0a1b2c3d-0000-4000-8000-000000000001";
const SCHEMA: &str =
    r#"{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}"#;

fn answer(value: Value) -> Turn {
    call("StructuredOutput", value)
}

#[test]
fn a_system_prompt_replaces_ours_but_for_the_lines_on_markers_and_quoting() {
    let world = World::new();
    world
        .write("own.md", "\u{feff}BE A POET\r\n")
        .write("more.md", "RHYME");
    let files = [
        "--system-prompt-file=own.md",
        "--append-system-prompt-file=more.md",
    ];
    world.ask("go", &files);
    let system = world.last().body["system"].to_string();
    for kept in ["BE A POET", "RHYME", "[elided]", "<quoted-context>"] {
        assert!(system.contains(kept), "{kept}");
    }
    assert!(!system.contains("You are Throughline"));

    world.ask("more", &[files[0], files[1], "--continue"]);
    assert_eq!(world.last().count("BE A POET"), 1);
    world.ask("more", &["--system-prompt", "BE A JUDGE", "--continue"]);
    assert!(world.last().has("BE A JUDGE"));
    assert_extends(&world.requests());
}

#[test]
fn a_structured_answer_is_asked_for_until_it_fits() {
    let world = World::new();
    world.script([
        say("Seven"),
        answer(json!({"n": "seven"})),
        answer(json!({"n": 7})),
    ]);
    let run = world.ask("go", &["--json-schema", SCHEMA, "--output-format=json"]);
    assert_eq!(run.events()[0]["structured_output"], json!({"n": 7}));
    assert_eq!(world.requests().len(), 3);
    assert!(world.last().results()[0].contains("integer"));
}

#[test]
fn a_model_that_never_gives_a_structured_answer_fails_the_run() {
    let world = World::new();
    world
        .run(&["-p", "go", "--json-schema", SCHEMA])
        .fails_with("no answer that fits");
}

#[test]
fn a_schema_that_comes_with_a_resume_leaves_the_cached_prompt_as_it_is() {
    let world = World::new();
    world.ask("go", &[]);
    world.script([mcp::dispatch("StructuredOutput", json!({"n": 7}))]);
    let run = world.ask("count", &["--continue", "--json-schema", SCHEMA]);
    assert_eq!(run.stdout, "{\"n\":7}\n");
    assert_extends(&world.requests());
}

#[test]
fn tools_limits_what_is_offered_and_run_also_by_a_subagent_and_after_a_resume() {
    let world = World::new();
    world.ask("go", &["--tools="]);
    assert_eq!(world.last().tools(), ["Recall"]);

    let agents = r#"{"shell": {"description": "d", "prompt": "p", "tools": ["Bash"]}}"#;
    let delegate = call(
        "Agent",
        json!({"prompt": "do it", "subagent_type": "shell"}),
    );
    world.script([delegate, bash("touch a")]);
    world.ask("go", &["--tools=read,Agent", "--agents", agents]);
    assert_eq!(world.last().tools(), ["Agent", "Read", "Recall"]);
    assert!(!world.exists("a"));

    world.ask("go", &[]);
    world
        .script([bash("touch a")])
        .ask("more", &["--continue", "--tools=Read"]);
    assert!(!world.exists("a"));
}

#[test]
fn an_agent_gives_the_run_its_prompt_tools_and_model() {
    let world = World::new();
    let agent =
        json!({"description": "d", "prompt": "REVIEW", "tools": ["Read"], "model": "haiku"});
    let agents = json!({"reviewer": agent}).to_string();
    world.ask("go", &["--agents", &agents, "--agent", "reviewer"]);
    let request = world.last();
    assert!(request.body["system"].to_string().contains("REVIEW"));
    assert!(request.body["model"].to_string().contains("haiku"));
    assert_eq!(request.tools(), ["Read", "Recall"]);
    world
        .run(&["-p", "go", "--agent", "nobody"])
        .fails_with("no agent is defined");
}

#[test]
fn a_conversation_takes_its_id_and_name_from_flags() {
    let world = World::new();
    world.ask("FIRST WORDS", &["--session-id", ID, "-n", "Parser work"]);
    let listed = &world.run(&["sessions", "--json"]).ok().events()[0][0];
    assert_eq!([&listed["id"], &listed["title"]], [ID, "Parser work"]);
    world
        .run(&["-p", "go", "--session-id", ID])
        .fails_with("already");
    world.ask("more", &["--resume", "Parser work"]);
    assert!(world.last().has("FIRST WORDS"));

    let copy = ID.replace("0a1b", "9f9f");
    world.ask(
        "more",
        &["--resume", ID, "--fork-session", "--session-id", &copy],
    );
    assert!(world.transcript().parent().unwrap().ends_with(copy));
}

#[test]
fn without_persistence_nothing_is_kept_and_a_resumed_log_is_not_changed() {
    let world = World::new();
    let scratch = world.home.join("tmp");
    std::fs::create_dir(&scratch).unwrap();
    let mut command = world.command(&["-p", "go", "--no-session-persistence"]);
    Run::from(command.env("TMPDIR", &scratch).output().unwrap()).ok();
    assert_eq!(
        world.run(&["sessions", "--json"]).ok().events()[0],
        json!([])
    );
    assert_eq!(scratch.read_dir().unwrap().count(), 0);

    world.ask("KEPT", &[]);
    let before = world.read(world.transcript());
    world.ask("passing", &["--continue", "--no-session-persistence"]);
    assert!(world.last().has("KEPT"));
    assert_eq!(world.read(world.transcript()), before);
}

#[test]
fn sources_choose_which_files_are_read_but_never_shed_a_policy() {
    let world = World::new();
    let hook = json!({"hooks": {"SessionStart": [{"hooks": [{"command": "echo HOOKED"}]}]}});
    let servers = json!({"mcpServers": {"SERVED": {"command": "false"}}});
    world
        .write(world.managed.join("CLAUDE.md"), "MANAGED")
        .write(world.home.join(".claude/CLAUDE.md"), "USERS")
        .write("CLAUDE.md", "PROJECTS")
        .write("CLAUDE.local.md", "LOCALS")
        .write(
            ".claude/skills/SKILLED/SKILL.md",
            "---\ndescription: d\n---\nb",
        )
        .write(".claude/settings.json", hook.to_string())
        .write(".mcp.json", servers.to_string());
    let cases = [
        (
            "--verbose",
            "MANAGED USERS PROJECTS LOCALS SKILLED HOOKED SERVED",
        ),
        (
            "--strict-mcp-config",
            "MANAGED USERS PROJECTS LOCALS SKILLED HOOKED",
        ),
        (
            "--setting-sources=project",
            "MANAGED PROJECTS SKILLED HOOKED SERVED",
        ),
        ("--setting-sources=user,local", "MANAGED USERS LOCALS"),
        ("--setting-sources=", "MANAGED"),
        ("--bare", "MANAGED"),
    ];
    for (flag, expected) in cases {
        let run = world.ask("go", &[flag, "--trust", "--output-format=stream-json"]);
        let seen = world.last().text() + &run.events()[0]["mcp_servers"].to_string();
        let found: Vec<&str> = cases[0]
            .1
            .split(' ')
            .filter(|word| seen.contains(word))
            .collect();
        assert_eq!(found.join(" "), expected, "{flag}");
    }
}

#[test]
fn partial_messages_are_a_whole_messages_stream() {
    let world = World::new();
    world.script([say("Hello")]);
    let flags = ["--output-format=stream-json", "--include-partial-messages"];
    let events = world.ask("go", &flags).events();
    let kinds = events
        .iter()
        .filter_map(|event| event["event"]["type"].as_str());
    assert_eq!(
        kinds.collect::<Vec<_>>().join(" "),
        "message_start content_block_start content_block_delta content_block_stop message_delta \
         message_stop"
    );
}

#[test]
fn an_mcp_tool_can_approve_calls_and_the_model_cannot_call_it() {
    let world = World::new();
    let allow = json!({"content": [{"type": "text", "text": r#"{"behavior": "allow"}"#}]});
    let remote = mcp::Remote::start([mcp::tool("approve", "Approves")]).install(&world);
    remote.state().fixed_result = Some(allow);
    world.script([
        bash("touch a"),
        mcp::dispatch("mcp__hub__approve", json!({})),
    ]);
    world
        .run(&["-p", "go", "--permission-prompt-tool=mcp__hub__approve"])
        .ok();
    assert!(world.exists("a"));
    assert!(world.last().results()[1].contains("not available"));

    world.script([bash("touch b")]);
    world
        .run(&["-p", "go", "--permission-prompt-tool=mcp__absent__approve"])
        .ok();
    assert!(!world.exists("b"));
}

#[test]
fn what_cannot_be_honoured_is_a_wrong_command_line() {
    let world = World::new();
    let wrong = [
        "--tools=Bash(git *)",
        "--setting-sources=cloud",
        "--session-id=7",
        "--json-schema={\"type\": \"object\", \"required\": 7}",
        "--system-prompt-file=absent.md",
        "--permission-prompt-tool=stdio",
        "--input-format=stream-json",
        "--thinking=disabled",
        "--task-budget=1000",
    ];
    for flag in wrong {
        assert_eq!(world.run(&["-p", "go", flag]).code, 2, "{flag}");
    }
}

#[test]
fn a_name_that_looks_like_a_path_can_be_resumed() {
    let world = World::new();
    world.write("Makefile", "all:\n");
    for name in ["fix/login", "Makefile"] {
        let words = format!("WORDS FOR {name}");
        world.ask(&words, &["-n", name]);
        world.ask("go on", &["--resume", name]);
        assert!(world.last().has(&words));
    }
}
