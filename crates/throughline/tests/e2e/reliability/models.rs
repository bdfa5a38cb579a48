//! Choosing a model, its key and its window.

use super::*;

fn window(world: &World) -> Value {
    world.records("model").pop().unwrap()["window"].clone()
}

#[test]
fn a_name_chooses_the_wire_format_the_id_and_the_window() {
    for (name, path, id, tokens) in [
        ("Opus", "/v1/messages", "claude-opus-5-6", 1_000_000),
        (
            "claude-haiku-4-5-20251001",
            "/v1/messages",
            "claude-haiku-4-5-20251001",
            200_000,
        ),
        (
            "claude-sonnet-4-5[1m]",
            "/v1/messages",
            "claude-sonnet-4-5",
            1_000_000,
        ),
        (
            "claude-unheard-of",
            "/v1/messages",
            "claude-unheard-of",
            200_000,
        ),
        ("gpt-5.4-mini", "/v1/responses", "gpt-5.4-mini", 272_000),
        (
            "chat/org/model",
            "/v1/chat/completions",
            "org/model",
            128_000,
        ),
    ] {
        let world = World::new();
        world.ask("go", &["--model", name]);
        assert_eq!(
            json!([
                world.last().path,
                world.last().body["model"],
                window(&world)
            ]),
            json!([path, id, tokens])
        );
    }
    World::new()
        .run(&["-p", "go", "--model", "qwen3"])
        .fails_with("ollama/qwen3");
}

#[test]
fn the_default_follows_the_key_that_is_set_and_each_key_goes_only_to_its_vendor() {
    let world = World::new();
    let run = |variables: &[(&str, &str)]| {
        Run::from(
            world
                .command(&["-p", "go"])
                .envs(variables.iter().copied())
                .output()
                .unwrap(),
        )
        .ok();
        let request = world.last();
        json!([
            request.body["model"],
            request.header("x-api-key"),
            request.header("authorization")
        ])
    };
    assert_eq!(run(&[]), json!(["claude-sonnet-5-6", KEY, null]));
    assert_eq!(
        world.last().body["thinking"],
        json!({"type": "adaptive", "display": "summarized"})
    );
    let token = [
        ("ANTHROPIC_API_KEY", ""),
        ("ANTHROPIC_AUTH_TOKEN", "token\r\n"),
    ];
    assert_eq!(
        run(&token),
        json!(["claude-sonnet-5-6", null, "Bearer token"])
    );
    assert_eq!(
        run(&[("ANTHROPIC_API_KEY", "")]),
        json!(["gpt-6.2-sol", null, format!("Bearer {KEY}")])
    );
    world.ask("go", &["--model", "ollama/any"]);
    assert_eq!(world.last().header("authorization"), None);
}

#[test]
fn the_effort_is_sent_in_each_models_own_terms() {
    for (model, pointer, expected) in [
        ("sonnet", "/output_config/effort", json!("low")),
        ("claude-haiku-4-5", "/thinking/budget_tokens", json!(2000)),
        ("gpt-5.5", "/reasoning/effort", json!("low")),
        ("chat/any", "/reasoning_effort", json!("low")),
    ] {
        let world = World::new();
        world.ask("go", &["--model", model, "--effort", "low"]);
        assert_eq!(world.last().body.pointer(pointer), Some(&expected));
    }
}

#[test]
fn a_local_server_is_asked_for_its_window_unless_one_is_given() {
    for (model, page, body) in [
        (
            "chat/m",
            "/props",
            r#"{"default_generation_settings": {"n_ctx": 9000}}"#,
        ),
        (
            "anthropic/m",
            "/props",
            r#"{"default_generation_settings": {"n_ctx": 9000}}"#,
        ),
        (
            "chat/m",
            "/v1/models",
            r#"{"data": [{"id": "other", "max_model_len": 1}, {"id": "m", "max_model_len": 9000}]}"#,
        ),
        (
            "ollama/m",
            "/api/ps",
            r#"{"models": [{"name": "m:latest", "context_length": 9000}]}"#,
        ),
    ] {
        let world = World::new();
        world
            .server
            .configure(|server| server.pages.push((page, body.to_owned())));
        world.ask("go", &["--model", model]);
        assert_eq!(window(&world), 9000);
        let mut given = world.command(&["-p", "go", "--model", model]);
        Run::from(
            given
                .env("CLAUDE_CODE_MAX_CONTEXT_TOKENS", "32k")
                .output()
                .unwrap(),
        )
        .ok();
        assert_eq!(window(&world), 32_000);
    }
}

#[test]
fn settings_extend_the_model_table() {
    let world = World::new();
    let row = json!({"window": 64_000, "maxOutput": 4000, "input": 1, "output": 2});
    let settings =
        json!({"models": {"chat/mine": row}, "modelAliases": {"Mine": "chat/mine"}}).to_string();
    let result = &world
        .ask(
            "go",
            &[
                "--settings",
                &settings,
                "--model",
                "mine",
                "--output-format",
                "json",
            ],
        )
        .events()[0];
    assert!(
        window(&world) == 64_000
            && world.last().max_output() == 4000
            && result["total_cost_usd"].as_f64() > Some(0.0)
    );
    let misspelt = r#"{"models": {"mine": {"windows": 1}}}"#;
    world
        .run(&["--settings", misspelt, "--model", "chat/mine", "-p", "go"])
        .fails_with("unknown field `windows`");
}
