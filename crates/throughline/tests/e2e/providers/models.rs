//! What a model's name chooses, and what is sent for it.

use serde_json::{Value, json};

use super::run_with;
use crate::support::{Turn, World, assert_extends, bash, call, say};

fn models_asked(world: &World) -> Vec<Value> {
    world
        .requests()
        .iter()
        .map(|request| request.body["model"].clone())
        .collect()
}

#[test]
fn claude_codes_variables_choose_the_model_below_the_flag_and_above_the_setting() {
    let world = World::new();
    world.write(".claude/settings.json", r#"{"model": "best"}"#);
    let sonnet = ("ANTHROPIC_DEFAULT_SONNET_MODEL", "team-sonnet");
    run_with(&world, &[], &["-p", "hi"]).ok();
    run_with(
        &world,
        &[("ANTHROPIC_MODEL", "openai/routed")],
        &["-p", "hi"],
    )
    .ok();
    run_with(
        &world,
        &[("ANTHROPIC_MODEL", "opus"), sonnet],
        &["--model", "sonnet", "-p", "hi"],
    )
    .ok();
    assert_eq!(
        models_asked(&world),
        ["claude-fable-5-2", "openai/routed", "team-sonnet"]
    );
    assert!(
        world
            .requests()
            .iter()
            .all(|request| request.path == "/v1/messages")
    );
}

#[test]
fn opusplan_plans_on_opus_and_works_on_sonnet() {
    let world = World::new();
    world.ask(
        "plan",
        &["--model", "opusplan", "--permission-mode", "plan"],
    );
    world.script([call("ExitPlanMode", json!({"plan": "Do it."}))]);
    world.ask("go", &["-c", "--allowedTools", "ExitPlanMode"]);
    assert_eq!(
        models_asked(&world),
        ["claude-opus-5-6", "claude-opus-5-6", "claude-sonnet-5-6"]
    );
}

#[test]
fn a_fallback_finishes_the_turn_and_the_next_starts_on_the_chosen_model() {
    let world = World::new();
    world.script(vec![Turn::error(529, "Overloaded"); 3]);
    world.script([bash("true"), say("done")]);
    world.ask("go", &["--model", "opus", "--fallback-model", "haiku"]);
    world.ask("more", &["-c"]);
    let expected = [
        "claude-opus-5-6",
        "claude-haiku-5-5",
        "claude-haiku-5-5",
        "claude-opus-5-6",
    ];
    assert_eq!(models_asked(&world)[2..], expected);
}

#[test]
fn gpt_gets_its_system_prompt_first_and_breakpoints_where_they_will_be_read() {
    let world = World::new();
    world
        .script([bash("true"), bash("echo")])
        .ask("go", &["--model", "gpt", "--effort", "max"]);
    assert_extends(&world.requests());
    let body = world.last().body;
    assert_eq!(body.get("instructions"), None);
    assert_eq!(body["input"][0]["role"], "developer");
    assert_eq!(
        body["input"][0]["content"][0]["prompt_cache_breakpoint"]["mode"],
        "explicit"
    );
    assert!((2..=3).contains(&body.to_string().matches("prompt_cache_breakpoint").count()));
    assert_eq!(
        body["reasoning"],
        json!({"effort": "max", "summary": "auto"})
    );
    assert_eq!(world.records("model")[0]["binds_thinking"], true);
}

#[test]
fn claude_behind_a_chat_gateway_gets_markers_and_other_models_none() {
    let world = World::new();
    world
        .script([bash("true")])
        .ask("go", &["--model", "chat/anthropic/claude-sonnet-5.6"]);
    let messages = world.last().body["messages"].as_array().unwrap().clone();
    assert_eq!(
        messages[0]["content"][0]["cache_control"]["type"],
        "ephemeral"
    );
    assert_eq!(
        messages.last().unwrap()["cache_control"]["type"],
        "ephemeral"
    );
    assert_eq!(world.records("model")[0]["prices"]["write"], 2.5);
    world.ask("go", &["--model", "chat/any"]);
    assert!(!world.last().body.to_string().contains("cache_control"));
}

#[test]
fn thinking_is_asked_for_with_its_text_and_at_the_usual_effort() {
    let world = World::new();
    world.ask("go", &["--model", "fable"]);
    assert_eq!(world.last().body["thinking"]["display"], "summarized");
    assert_eq!(world.last().body["output_config"]["effort"], "medium");
}

#[test]
fn a_model_with_no_tools_on_chat_points_to_the_other_format() {
    let run = World::new().ask("go", &["--model", "chat/gpt-6.2-sol"]);
    assert!(run.stderr.contains("--model openai/gpt-6.2-sol"), "{run:?}");
}

#[test]
fn ollama_is_sent_the_models_own_sampling_settings() {
    let world = World::new();
    let shown = json!({"parameters": "stop      \"x\"\ntemperature    0.6"}).to_string();
    world
        .server
        .configure(|state| state.pages.push(("/api/show", shown)));
    world.ask("go", &["--model", "ollama/qwen3"]);
    assert_eq!(world.last().body["temperature"], 0.6);
}

#[test]
fn a_fallback_takes_no_retries_from_a_rate_limit() {
    let world = World::new();
    world.script(vec![Turn::error(429, "Slow down"); 3]);
    world.ask("go", &["--model", "opus", "--fallback-model", "haiku"]);
    assert_eq!(models_asked(&world), ["claude-opus-5-6"; 4]);
}

#[test]
fn an_alias_may_follow_a_clouds_prefix() {
    let world = World::new();
    let variables = [
        ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", &*world.server.url),
        ("AWS_BEARER_TOKEN_BEDROCK", "3f9a1c77e2"),
    ];
    run_with(&world, &variables, &["--model", "mantle/opus", "-p", "hi"]).ok();
    assert_eq!(models_asked(&world), ["anthropic.claude-opus-5-6"]);
}

#[test]
fn the_list_of_fallbacks_may_have_spaces_and_a_comma_too_many() {
    let world = World::new();
    world.script(vec![Turn::error(529, "Overloaded"); 3]);
    world.ask("go", &["--model", "opus", "--fallback-model", ", haiku ,"]);
    assert_eq!(models_asked(&world).pop().unwrap(), "claude-haiku-5-5");
}
