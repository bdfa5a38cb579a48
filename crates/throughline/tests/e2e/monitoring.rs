//! `throughline stats` and OpenTelemetry.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::http::{header_of, serve};
use crate::support::{Run, Seen, World, bash, call, say};

fn stats(world: &World) -> Value {
    world.run(&["stats", "--json"]).ok().events().remove(0)
}

fn cached(world: &World) -> usize {
    world.requests().iter().map(|request| request.cached).sum()
}

/// Two requests, between which the provider loses its cache.
fn lose_the_cache(world: &World) {
    world
        .script([bash("true")])
        .server
        .configure(|state| state.cache_from = usize::MAX);
}

#[test]
fn stats_count_each_request_once_across_subagents_summaries_and_branches() {
    let world = World::new();
    world.script([
        call("Agent", json!({"description": "look", "prompt": "look"})),
        say("seen"),
        say("done"),
    ]);
    let cost = |args: &[&str], prompt| {
        let run = world.ask(prompt, &[args, &["--output-format", "json"]].concat());
        run.events()[0]["total_cost_usd"].as_f64().unwrap()
    };
    let billed =
        cost(&[], "one") + cost(&["-c"], "/compact") + cost(&["-c", "--fork-session"], "two");

    let (stats, requests) = (stats(&world), world.requests());
    let total = &stats["total"];
    assert_eq!(
        [
            &stats["conversations"][0]["requests"],
            &stats["conversations"][1]["requests"]
        ],
        [1, 4]
    );
    assert_eq!(
        (&total["requests"], &total["cuts"]),
        (&json!(requests.len()), &json!(1))
    );
    assert_eq!(total["tokens"]["cache_read"], cached(&world));
    let rate = cached(&world) as f64 / requests.iter().map(Seen::tokens).sum::<usize>() as f64;
    assert_eq!(total["hit_rate"], rate);
    assert!(
        billed > 0.0 && (total["cost_usd"].as_f64().unwrap() - billed).abs() < 1e-9,
        "{billed} {total}"
    );
}

#[test]
fn stats_give_misses_by_cause() {
    let world = World::new();
    assert!(
        world
            .run(&["stats"])
            .ok()
            .stdout
            .contains("No conversations")
    );
    lose_the_cache(&world);
    world.ask("go", &[]);
    let miss = &stats(&world)["total"]["misses"][0];
    assert_eq!(
        (&miss["cause"], &miss["count"], &miss["planned"]),
        (&json!("dropped"), &json!(1), &json!(false))
    );
    let table = world.run(&["stats", "--all"]).ok().stdout;
    assert!(
        table.contains("0.0%") && table.contains("dropped") && table.contains("unplanned"),
        "{table}"
    );
}

#[test]
fn stats_call_unknown_what_was_not_reported_and_say_what_they_could_not_read() {
    let world = World::new();
    world
        .server
        .configure(|state| state.hides_cache_counts = true);
    world.ask("go", &["--model", "chat/any"]);
    let total = &stats(&world)["total"];
    assert_eq!(
        (&total["hit_rate"], &total["unpriced_requests"]),
        (&Value::Null, &json!(1))
    );
    world.write(
        world.transcript(),
        world.read(world.transcript()) + "not a record\n",
    );
    let run = world.run(&["stats"]).ok();
    assert!(
        run.stdout.matches("unknown").count() == 4 && run.stderr.contains("warning"),
        "{run:?}"
    );
}

struct Export {
    path: String,
    token: Option<String>,
    media_type: Option<String>,
    body: Vec<u8>,
}

fn collector() -> (String, Arc<Mutex<Vec<Export>>>) {
    let exports = Arc::<Mutex<Vec<Export>>>::default();
    let log = Arc::clone(&exports);
    let url = serve(move |mut request| {
        let (token, media_type) = (
            header_of(&request, "x-token"),
            header_of(&request, "content-type"),
        );
        let mut export = Export {
            path: request.url().to_owned(),
            token,
            media_type,
            body: Vec::new(),
        };
        request.as_reader().read_to_end(&mut export.body).unwrap();
        log.lock().unwrap().push(export);
        let _ = request.respond(tiny_http::Response::empty(200));
    });
    (url, exports)
}

fn run_with(world: &World, variables: &[(&str, &str)]) -> Run {
    Run::from(
        world
            .command(&["-p", "go"])
            .envs(variables.iter().copied())
            .output()
            .unwrap(),
    )
    .ok()
}

#[test]
fn metrics_reach_a_collector_named_in_the_settings_and_hold_no_content() {
    let (world, (url, exports)) = (World::new(), collector());
    lose_the_cache(&world);
    let env = json!({
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
        "OTEL_EXPORTER_OTLP_HEADERS": "x-token=a%20b+c=",
        "OTEL_RESOURCE_ATTRIBUTES": "team=payments",
    });
    world.ask(
        "a private matter",
        &["--settings", &json!({"env": env}).to_string()],
    );

    let export = exports.lock().unwrap().pop().unwrap();
    assert_eq!(
        (export.path.as_str(), export.token.as_deref()),
        ("/v1/metrics", Some("a b+c="))
    );
    let body: Value = serde_json::from_slice(&export.body).unwrap();
    assert!(body.to_string().contains("payments") && !body.to_string().contains("private matter"));
    let sum = |name: &str, label: &str| -> f64 {
        let metrics = body["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]
            .as_array()
            .unwrap();
        let metric = metrics
            .iter()
            .find(|metric| metric["name"] == format!("throughline.{name}"))
            .unwrap();
        let points = metric.get("sum").unwrap_or(&metric["gauge"])["dataPoints"]
            .as_array()
            .unwrap()
            .iter();
        let value = |point: &Value| {
            point
                .get("asInt")
                .unwrap_or(&point["asDouble"])
                .to_string()
                .replace('"', "")
        };
        points
            .filter(|point| point.to_string().contains(label))
            .map(|point| value(point).parse::<f64>().unwrap())
            .sum()
    };
    let total = &stats(&world)["total"];
    assert_eq!(
        [
            sum("requests", "work"),
            sum("cache.misses", "dropped"),
            sum("cache.hit_rate", "")
        ],
        [2.0, 1.0, 0.0]
    );
    assert_eq!(
        sum("tokens", "cache_write") as usize,
        world.requests().iter().map(Seen::tokens).sum::<usize>()
    );
    assert_eq!(
        [sum("cost", ""), sum("cache.miss_cost", "")],
        [&total["cost_usd"], &total["misses"][0]["cost_usd"]].map(|v| v.as_f64().unwrap())
    );
}

#[test]
fn the_standard_variables_turn_export_on_and_off() {
    let (world, (url, exports)) = (World::new(), collector());
    let endpoint = (
        "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
        &*format!("{url}/own"),
    );
    run_with(&world, &[endpoint, ("OTEL_SDK_DISABLED", "TRUE")]);
    run_with(&world, &[endpoint, ("OTEL_METRICS_EXPORTER", "none")]);
    let grpc = run_with(&world, &[endpoint, ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]);
    assert!(
        grpc.stderr.contains("\"grpc\" is not supported") && exports.lock().unwrap().is_empty()
    );
    run_with(&world, &[endpoint]);
    let export = exports.lock().unwrap().pop().unwrap();
    assert_eq!(
        (export.path.as_str(), export.media_type.as_deref()),
        ("/own", Some("application/x-protobuf"))
    );
}

#[test]
fn a_collector_that_refuses_does_not_fail_the_run() {
    let url = serve(|request| drop(request.respond(tiny_http::Response::empty(400))));
    assert!(
        run_with(&World::new(), &[("OTEL_EXPORTER_OTLP_ENDPOINT", &url)])
            .stderr
            .contains("did not take")
    );
}
