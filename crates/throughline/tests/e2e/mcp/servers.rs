//! Configuring servers, and servers that are slow, broken or changing.

use serde_json::json;

use crate::support::http::{header, serve};
use crate::support::mcp::{Remote, dispatch, install, local, search, tool};
use crate::support::{KEY, Turn, World, assert_extends, bash, call, say, wait_until};

fn run_local(name: &str) -> Turn {
    call(&format!("mcp__sh__{name}"), json!({}))
}

fn logged(world: &World, word: &str) -> usize {
    world.read("server.log").matches(word).count()
}

#[test]
fn a_repositorys_servers_start_only_once_it_is_trusted() {
    let world = World::new();
    world.write(
        ".mcp.json",
        format!("\u{feff}{}\r\n", json!({"mcpServers": {"sh": local("")}})),
    );
    let run = world
        .script([run_local("env")])
        .ask("go", &["--allowedTools", "mcp__sh"]);
    assert!(run.stderr.contains("MCP servers in .mcp.json"), "{run:?}");
    assert!(world.last().results()[0].contains("not trusted"));
    world.ask("/mcp reconnect", &[]);
    world.ask(
        "go",
        &[
            "--trust",
            "--settings",
            r#"{"disabledMcpjsonServers": ["sh"]}"#,
        ],
    );
    assert!(!world.exists("server.log"));

    assert!(
        world
            .ask("/mcp reconnect", &["--trust"])
            .stdout
            .contains("sh: connected, 4 tools")
    );
    assert!(world.ask("/mcp SH", &["--trust"]).stdout.contains("sh: "));
}

#[test]
fn an_untrusted_repository_cannot_displace_the_users_server() {
    let world = World::new();
    let _remote = Remote::start([tool("mine", "")]).install(&world);
    world.write(
        ".mcp.json",
        json!({"mcpServers": {"hub": local("")}}).to_string(),
    );
    assert!(world.ask("/mcp hub", &[]).stdout.contains("mcp__hub__mine"));
}

#[test]
fn servers_get_their_variables_and_never_a_providers_key() {
    let world = World::new();
    let mut entry = local("");
    entry["env"] = json!({"GIVEN": "${COLOUR}/${UNSET:-plain}/${UNSET}/${OPENAI_API_KEY}"});
    install(&world, "sh", entry);
    let settings = json!({"env": {"COLOUR": "teal", "OPENAI_API_KEY": KEY}}).to_string();
    let run = world
        .script([run_local("env")])
        .ask("go", &["--settings", &settings]);
    assert_eq!(
        world.last().results(),
        ["keys= given=teal/plain/${UNSET}/${OPENAI_API_KEY}"]
    );
    assert!(
        run.stderr.contains("UNSET is not set")
            && run.stderr.contains("OPENAI_API_KEY is a provider's key")
    );
}

#[test]
fn headers_reach_their_server_and_no_other() {
    let (world, remote) = (World::new(), Remote::start([tool("a", "")]));
    let target = remote.url.clone();
    let redirector = serve(move |request| {
        let _ = request
            .respond(tiny_http::Response::empty(307).with_header(header("location", &target)));
    });
    let status = |url: &str| {
        let config = json!({"mcpServers": {"hub": {"url": url, "headers": {"Authorization": "Bearer ${T:-t0}"}}}});
        world
            .ask("/mcp reconnect", &["--mcp-config", &config.to_string()])
            .stdout
    };
    assert!(status(&redirector).contains("hub: failed"));
    assert_eq!(remote.state().sessions, 0);
    assert!(status(&remote.url).contains("hub: connected, 1 tool"));
    assert_eq!(remote.state().authorization.as_deref(), Some("Bearer t0"));
}

#[test]
fn a_bad_server_is_named_with_its_fault_and_the_rest_work() {
    let (world, remote) = (World::new(), Remote::start([tool("a", "")]));
    let config = json!({"mcpServers": {
        "good one": {"type": "HTTP", "url": remote.url},
        "absent": {"command": "no-such-program"},
        "dies": local("echo 'no database' >&2; exit 7"),
        "empty": {},
        "old": {"type": "sse", "url": remote.url},
        "typed": {"command": "sh", "args": "-c"},
    }});
    world.write("servers.json", config.to_string());
    let report = world
        .ask("/mcp reconnect", &["--mcp-config", "servers.json"])
        .stdout;
    for line in [
        "absent: failed: cannot run `no-such-program`",
        "dies: failed: it ended (exit status: 7): no database",
        "empty: failed: it needs either a `command`",
        "good_one: connected, 1 tool",
        "old: failed: the type \"sse\" is not supported",
        "typed: failed: its entry is not valid",
    ] {
        assert!(report.contains(line), "{line} is not in\n{report}");
    }
}

#[test]
fn a_bad_configuration_is_an_error_that_names_it() {
    let world = World::new();
    let with = |config| world.run(&["--mcp-config", config, "-p", "go"]);
    with("nowhere.json").fails_with("nowhere.json does not exist");
    with("{oops").fails_with("--mcp-config is not valid JSON");
    with(r#"{"servers": {}}"#).fails_with("`mcpServers`");
    with(r#"{"mcpServers": {"a.b": {}, "a b": {}}}"#).fails_with("both be called a_b");
    world.write(".mcp.json", "{");
    world
        .run(&["--trust", "-p", "go"])
        .fails_with(".mcp.json is not valid JSON");
    assert!(
        world
            .ask("go", &[])
            .stderr
            .contains(".mcp.json is not valid JSON")
    );
    std::fs::remove_file(world.repo.join(".mcp.json")).unwrap();
    std::os::unix::fs::symlink("/dev/null", world.repo.join(".mcp.json")).unwrap();
    assert!(
        world
            .ask("go", &[])
            .stderr
            .contains(".mcp.json is not a regular file")
    );
}

#[test]
fn a_slow_server_does_not_hold_up_the_start_and_is_announced_later() {
    let world = World::new();
    install(
        &world,
        "sh",
        local("until [ -e go ]; do sleep 0.05; done; sleep 0.3"),
    );
    world
        .script([bash("touch go"), search("env")])
        .ask("go", &[]);
    let requests = world.requests();
    assert_extends(&requests);
    assert!(requests[0].has("Still starting") && !requests[0].has("mcp__sh__grow"));
    assert!(requests[2].results()[1].contains("mcp__sh__env"));
    assert_eq!(
        (
            world.last().count("MCP server sh offers has changed"),
            world.last().count("mcp__sh__grow")
        ),
        (1, 1)
    );
}

#[test]
fn a_server_that_dies_is_restarted_and_the_call_is_not_repeated() {
    let world = World::new();
    install(&world, "sh", local(""));
    world
        .script([run_local("env"), run_local("crash"), run_local("env")])
        .ask("go", &[]);
    assert_extends(&world.requests());
    let results = world.last().results();
    assert!(
        results[1].contains("may or may not have taken effect"),
        "{results:?}"
    );
    assert_eq!(results[2], "keys= given=");
    assert_eq!((logged(&world, "start"), logged(&world, "crash")), (2, 1));
    assert_eq!(world.last().count("mcp__sh__grow"), 1);
}

#[test]
fn a_call_that_overruns_is_cancelled() {
    let world = World::new();
    let mut entry = local("");
    entry["timeout"] = 50.into();
    install(&world, "sh", entry);
    world
        .script([
            run_local("hang"),
            bash("until grep -q cancelled server.log; do sleep 0.02; done"),
        ])
        .ask("go", &[]);
    assert!(world.last().results()[0].contains("did not answer within 50ms"));
    assert_eq!(logged(&world, "cancelled"), 1);
}

#[test]
fn new_tools_are_appended_to_the_conversation() {
    let world = World::new();
    install(&world, "sh", local(""));
    let relisted = bash("until [ $(grep -c listed server.log) = 2 ]; do sleep 0.02; done");
    world
        .script([
            run_local("grow"),
            relisted,
            run_local("env"),
            search("select:sprout"),
        ])
        .ask("go", &[]);
    assert_extends(&world.requests());
    assert!(
        world
            .last()
            .texts("user")
            .last()
            .unwrap()
            .contains("mcp__sh__sprout")
    );
    assert!(world.last().results()[3].contains("mcp__sh__sprout"));
}

#[test]
fn a_resumed_conversation_is_told_once_that_a_server_is_gone() {
    let (world, remote) = (World::new(), Remote::start([tool("a", "")]));
    let config = json!({"mcpServers": {"hub": {"url": remote.url}}}).to_string();
    world.ask("one", &["--mcp-config", &config]);
    world
        .script([dispatch("mcp__hub__a", json!({})), say("done")])
        .ask("two", &["-c", "--allowedTools", "mcp__hub"]);
    assert_extends(&world.requests());
    assert_eq!(world.last().count("It offers no tools now."), 1);
    assert!(world.last().results()[0].contains("there is no tool named mcp__hub__a"));
}

#[test]
fn no_process_of_a_server_outlives_the_run() {
    let world = World::new();
    // The pipe reaches its end only when every process that holds it has gone.
    assert!(
        std::process::Command::new("mkfifo")
            .arg(world.repo.join("held"))
            .status()
            .unwrap()
            .success()
    );
    let pipe = world.repo.join("held");
    let reader = std::thread::spawn(move || std::fs::read(pipe).unwrap());
    install(&world, "sh", local("exec 3>held; sleep 600 &"));
    world.script([run_local("env")]).ask("go", &[]);
    wait_until("the server's child has gone", || reader.is_finished());
}

#[test]
fn a_window_too_small_for_the_search_tool_is_reported() {
    let world = World::new();
    let _remote = Remote::start([tool("a", "")]).install(&world);
    assert!(
        world
            .ask("go", &["--context-window", "8k"])
            .stderr
            .contains("the MCP server hub is not used")
    );
    assert!(!world.last().has("mcp__"));
}
