//! Bedrock, Vertex, Foundry and Azure. Every credential is made up, every address is a recorder's,
//! and the clouds' command-line tools are scripts.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::recorder::{BEDROCK_REPLY, BEDROCK_THROTTLED, Recorder, message};
use super::run_with;
use crate::support::{World, bash};

const SECRET: &str = "wJq7made9up4secret2Kx8Lm";
/// Headers of ours that no SDK sends, and those that belong to the HTTP client.
const OWN_HEADERS: [&str; 4] = ["x-agent-purpose", "user-agent", "host", "content-length"];

/// Each row of the fixture is what `anthropic` 2.25.0 or `openai` 3.76.1 sent to a recorder when
/// given the body of a plain request of ours, without the headers that name the SDK.
#[test]
fn each_route_sends_the_path_headers_and_fields_that_the_official_sdk_does() {
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/sdk-shapes.json"
    );
    let shapes: Vec<Value> = serde_json::from_slice(&std::fs::read(fixture).unwrap()).unwrap();
    for shape in shapes {
        let name = &shape["name"];
        let world = World::new();
        let recorder = Recorder::start(Vec::new());
        let mut command = world.command(&["--model", shape["model"].as_str().unwrap(), "-p", "hi"]);
        for (variable, value) in shape["env"].as_object().unwrap() {
            command.env(
                variable,
                value.as_str().unwrap().replace("RECORDER", &recorder.url),
            );
        }
        let output = command.output().unwrap();
        assert_eq!(output.stdout, b"Hello\n", "{name}: {output:?}");

        let mut sent = recorder.requests().remove(0);
        assert_eq!(sent.path, shape["path"], "{name}");
        sent.headers
            .retain(|header, _| !OWN_HEADERS.contains(&header.as_str()));
        if let Some(date) = sent.headers.remove("x-amz-date") {
            let signed = sent.headers["authorization"].replace(&date[..8], "DATE");
            let (scope, _) = signed.split_once(", SignedHeaders").unwrap();
            sent.headers
                .insert("authorization".to_owned(), scope.to_owned());
        }
        assert_eq!(json!(sent.headers), shape["headers"], "{name}");
        let mut fields: Vec<&String> = sent.body.as_object().unwrap().keys().collect();
        fields.sort();
        assert_eq!(json!(fields), shape["fields"], "{name}");
        for (field, value) in shape["values"].as_object().unwrap() {
            assert_eq!(sent.body[field], *value, "{name}: {field}");
        }
    }
}

/// Makes `script` the only program named `name`, and returns a `PATH` that holds nothing else.
fn only_tool(world: &World, name: &str, script: &str) -> String {
    let path = world.home.join("bin").join(name);
    world.write(&path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    world.home.join("bin").to_str().unwrap().to_owned()
}

#[test]
fn whoever_has_signed_in_with_a_clouds_own_tool_needs_no_key() {
    let aws = format!(
        r#"echo "{{\"AccessKeyId\": \"$AWS_PROFILE\", \"SecretAccessKey\": \"{SECRET}\"}}""#
    );
    for (model, base, tool, script, expected) in [
        (
            "mantle/claude-opus-5-6",
            "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
            "aws",
            &*aws,
            "Credential=work/",
        ),
        (
            "vertex/claude-opus-5-6",
            "ANTHROPIC_VERTEX_BASE_URL",
            "gcloud",
            "echo $2",
            "Bearer application-default",
        ),
        (
            "foundry/claude-opus-5-6",
            "ANTHROPIC_FOUNDRY_BASE_URL",
            "az",
            "echo $8",
            "Bearer https://ai.azure.com/",
        ),
        (
            "azure/gpt-6.2-sol",
            "AZURE_OPENAI_ENDPOINT",
            "az",
            "echo $8",
            "Bearer https://cognitiveservices.",
        ),
    ] {
        let world = World::new();
        let recorder = Recorder::start(Vec::new());
        let path = only_tool(&world, tool, script);
        let settings = r#"{"env": {"AWS_PROFILE": "work", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}}"#;
        let variables = [("PATH", &*path), (base, &recorder.url)];
        run_with(
            &world,
            &variables,
            &["--settings", settings, "--model", model, "-p", "hi"],
        )
        .ok();
        let headers = recorder.requests().remove(0).headers;
        assert!(headers["authorization"].contains(expected), "{headers:?}");
        assert!(
            !headers.contains_key("x-api-key"),
            "Anthropic's key went to {model}"
        );
    }
}

#[test]
fn with_no_credentials_and_no_tool_the_error_says_what_to_set() {
    let world = World::new();
    let path = only_tool(&world, "unrelated", "");
    let variables = [
        ("PATH", &*path),
        ("ANTHROPIC_BEDROCK_BASE_URL", &world.server.url),
    ];
    run_with(
        &world,
        &variables,
        &["--model", "bedrock/claude-opus-5-6", "-p", "hi"],
    )
    .fails_with("set AWS_BEARER_TOKEN_BEDROCK");
}

#[test]
fn a_throttled_or_damaged_event_stream_is_tried_again() {
    let mut damaged = BEDROCK_REPLY.to_vec();
    damaged[100] ^= 1;
    let world = World::new();
    let recorder = Recorder::start(vec![(200, BEDROCK_THROTTLED.to_vec()), (200, damaged)]);
    let variables = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("ANTHROPIC_BEDROCK_BASE_URL", &recorder.url),
        ("AWS_BEARER_TOKEN_BEDROCK", SECRET),
    ];
    let run = run_with(&world, &variables, &["-p", "hi"]).ok();
    assert_eq!(run.stdout, "Hello\n");
    assert_eq!(recorder.requests().len(), 3);
}

#[test]
fn the_keys_of_a_cloud_in_use_reach_neither_commands_nor_the_model() {
    let command = "echo \"[$AWS_SECRET_ACCESS_KEY]\"; cat leak";
    let call =
        json!({"type": "tool_use", "id": "a", "name": "Bash", "input": {"command": command}});
    let world = World::new();
    world.write("leak", SECRET);
    let recorder = Recorder::start(vec![(200, message(call))]);
    let variables = [
        ("CLAUDE_CODE_USE_MANTLE", "1"),
        ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", &recorder.url),
        ("AWS_ACCESS_KEY_ID", "AKIDMADEUP7Q4"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ];
    run_with(&world, &variables, &["--allowedTools", "Bash", "-p", "go"]).ok();
    let body = recorder.requests().remove(1).body.to_string();
    assert!(body.contains(r"[]\n[redacted"), "{body}");
    assert!(!world.read(world.transcript()).contains(SECRET));
}

#[test]
fn the_keys_of_a_cloud_that_serves_no_model_are_left_to_the_users_commands() {
    let world = World::new();
    world.script([bash("echo $AWS_SECRET_ACCESS_KEY")]);
    let variables = [("AWS_SECRET_ACCESS_KEY", SECRET)];
    run_with(&world, &variables, &["--allowedTools", "Bash", "-p", "go"]).ok();
    assert!(world.last().has(SECRET));
}
