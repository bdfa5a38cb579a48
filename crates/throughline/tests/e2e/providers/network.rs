//! Proxies, headers and keys as companies set them up for Claude Code.

use serde_json::json;

use super::recorder::Recorder;
use super::run_with;
use crate::support::{Turn, World, bash, read};

#[test]
fn a_proxy_in_the_env_setting_carries_the_request_and_outranks_the_shells() {
    let world = World::new();
    let proxy = Recorder::start(Vec::new());
    let shells_proxy = Recorder::start(Vec::new());
    // This address is on loopback too, but is not one of those that bypass a proxy.
    let base = world.server.url.replace("127.0.0.1", "127.0.0.2");
    let settings = json!({"env": {"HTTP_PROXY": proxy.url}}).to_string();
    let variables = [
        ("ANTHROPIC_BASE_URL", &*base),
        ("http_proxy", &shells_proxy.url),
    ];
    run_with(&world, &variables, &["--settings", &settings, "-p", "hi"]).ok();
    assert_eq!(proxy.requests()[0].path, format!("{base}/v1/messages"));
}

#[test]
fn a_certificate_file_that_cannot_be_used_is_named() {
    let world = World::new();
    world.write("ca.pem", "not a certificate");
    let run = run_with(&world, &[("NODE_EXTRA_CA_CERTS", "ca.pem")], &["-p", "hi"]).ok();
    assert!(
        run.stderr.contains("ca.pem holds no PEM certificate"),
        "{run:?}"
    );
}

#[test]
fn custom_headers_are_sent_and_a_key_in_one_is_redacted() {
    let world = World::new();
    world.write("leak", "gw-7f3a91c2e8").script([read("leak")]);
    let headers = "X-Team: blue\r\n\r\nX-Gateway-Key:  Bearer gw-7f3a91c2e8";
    run_with(
        &world,
        &[("ANTHROPIC_CUSTOM_HEADERS", headers)],
        &["-p", "hi"],
    )
    .ok();
    assert_eq!(world.last().header("x-team"), Some("blue"));
    assert_eq!(
        world.last().header("x-gateway-key"),
        Some("Bearer gw-7f3a91c2e8")
    );
    assert!(!world.last().has("gw-7f3a91c2e8"));
    run_with(
        &world,
        &[("ANTHROPIC_CUSTOM_HEADERS", "a: b\nblue")],
        &["-p", "hi"],
    )
    .fails_with("line 2 of ANTHROPIC_CUSTOM_HEADERS");
}

#[test]
fn the_key_helper_runs_again_when_its_key_is_refused_and_its_keys_are_redacted() {
    let world = World::new();
    let script = "echo >> runs; echo sk-9c41e07b$(grep -c '' runs)";
    let settings = json!({"apiKeyHelper": script}).to_string();
    world.write("leak", "sk-9c41e07b2");
    world.script([Turn::error(401, "expired"), read("leak")]);
    run_with(
        &world,
        &[("ANTHROPIC_API_KEY", "")],
        &["--settings", &settings, "-p", "hi"],
    )
    .ok();
    let requests = world.requests();
    let keys: Vec<_> = requests
        .iter()
        .filter_map(|request| request.header("x-api-key"))
        .collect();
    assert_eq!(keys, ["sk-9c41e07b1", "sk-9c41e07b2", "sk-9c41e07b2"]);
    assert!(!world.last().has("sk-9c41e07b2"));
}

#[test]
fn an_untrusted_repositorys_key_helper_never_runs() {
    let world = World::new();
    world.write(
        ".claude/settings.json",
        r#"{"apiKeyHelper": "touch ran; echo key"}"#,
    );
    run_with(&world, &[("ANTHROPIC_API_KEY", "")], &["-p", "hi"]).fails_with("no API key");
    assert!(!world.exists("ran"));
}

#[test]
fn a_query_in_the_base_url_stays_after_the_path() {
    let world = World::new();
    let recorder = Recorder::start(Vec::new());
    let base = format!("{}/openai?api-version=2026-01-01", recorder.url);
    run_with(
        &world,
        &[("OPENAI_BASE_URL", &base)],
        &["--model", "gpt", "-p", "hi"],
    )
    .ok();
    assert_eq!(
        recorder.requests()[0].path,
        "/openai/responses?api-version=2026-01-01"
    );
}

#[test]
fn a_model_only_key_is_kept_from_commands_whichever_service_is_in_use() {
    let world = World::new();
    world.script([bash("echo \"[$AZURE_OPENAI_API_KEY]\"")]);
    let variables = [("AZURE_OPENAI_API_KEY", "3f9a1c77e2")];
    run_with(&world, &variables, &["--allowedTools", "Bash", "-p", "go"]).ok();
    assert_eq!(world.last().results()[0].trim(), "[]");
}

#[test]
fn a_damaged_certificate_is_named() {
    let world = World::new();
    world.write(
        "ca.pem",
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    );
    let run = run_with(&world, &[("NODE_EXTRA_CA_CERTS", "ca.pem")], &["-p", "hi"]).ok();
    assert!(
        run.stderr.contains("NODE_EXTRA_CA_CERTS is ignored"),
        "{run:?}"
    );
}

#[test]
fn no_proxy_takes_spaces_and_a_star_that_covers_addresses() {
    for exceptions in ["*", "localhost 127.0.0.2"] {
        let world = World::new();
        let proxy = Recorder::start(Vec::new());
        let base = world.server.url.replace("127.0.0.1", "127.0.0.2");
        let variables = [
            ("ANTHROPIC_BASE_URL", &*base),
            ("HTTP_PROXY", &proxy.url),
            ("NO_PROXY", exceptions),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
        ];
        // Nothing listens at that address, so only the proxy could have answered.
        run_with(&world, &variables, &["-p", "hi"]).fails_with("cannot reach");
    }
}

#[test]
fn a_proxy_that_is_down_is_named_with_its_variable_and_without_its_password() {
    let world = World::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    drop(listener);
    let base = world.server.url.replace("127.0.0.1", "127.0.0.2");
    let proxy = format!("http://me:hunter2@{address}");
    let mut variables = vec![
        ("ANTHROPIC_BASE_URL", &*base),
        ("http_proxy", &proxy),
        ("CLAUDE_CODE_MAX_RETRIES", "0"),
    ];
    let named = format!("through the proxy http://{address}, which http_proxy sets");
    let run = run_with(&world, &variables, &["-p", "hi"]).fails_with(&named);
    assert!(!run.stderr.contains("hunter2"));

    variables.push(("NO_PROXY", "127.0.0.2"));
    let run = run_with(&world, &variables, &["-p", "hi"]).fails_with("cannot reach");
    assert!(!run.stderr.contains("proxy"), "{run:?}");
}
