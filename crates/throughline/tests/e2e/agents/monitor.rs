//! Each cause of a miss, provoked and named.

use serde_json::Value;

use crate::support::*;

/// A conversation long enough to be cached.
fn warmed() -> World {
    let world = World::new();
    world
        .write("a.txt", filler("a", 400))
        .script([read("a.txt")])
        .ask("the first request", &[]);
    world
}

fn events(world: &World, args: &[&str], subtype: &str) -> Vec<Value> {
    let run = world.ask(
        "go on",
        &[&["--continue", "--output-format", "stream-json"], args].concat(),
    );
    run.events()
        .into_iter()
        .filter(|event| event["subtype"] == subtype)
        .collect()
}

#[track_caller]
fn assert_one_miss(world: &World, args: &[&str], cause: &str, planned: bool) -> Value {
    let misses = events(world, args, "cache_miss");
    let [miss] = &misses[..] else {
        panic!("{misses:?}")
    };
    assert_eq!(
        (miss["cause"]["kind"].as_str(), miss["planned"].as_bool()),
        (Some(cause), Some(planned))
    );
    assert!(miss["cost_usd"].as_f64().unwrap() > 0.0);
    miss.clone()
}

fn empty_the_cache(world: &World) {
    let sent = world.requests().len();
    world.server.configure(|server| server.cache_from = sent);
}

fn edit_the_log(world: &World, edit: impl Fn(&mut Value)) {
    let path = world.transcript();
    let edited = |line: &str| {
        let mut record = serde_json::from_str(line).unwrap();
        edit(&mut record);
        format!("{record}\n")
    };
    world.write(
        &path,
        world.read(&path).lines().map(edited).collect::<String>(),
    );
    let _ = std::fs::remove_file(path.with_file_name("snapshot"));
}

#[test]
fn a_conversation_that_only_grows_has_no_miss() {
    assert_eq!(
        events(&warmed(), &["--strict-cache"], "cache_miss"),
        Vec::<Value>::new()
    );
}

#[test]
fn expiry() {
    let world = warmed();
    edit_the_log(&world, |record| {
        if let Some(at) = record.pointer_mut("/sent/at") {
            *at = (at.as_u64().unwrap() - 7_200_000).into();
        }
    });
    empty_the_cache(&world);
    assert_one_miss(&world, &["--strict-cache"], "expired", true);
}

#[test]
fn a_planned_cut() {
    let world = warmed();
    world.ask("/compact", &["--continue"]);
    assert_one_miss(&world, &["--strict-cache"], "cut", true);
}

#[test]
fn a_change_of_model_or_setting() {
    assert_one_miss(&warmed(), &["--model", "opus"], "model_changed", true);
    assert_one_miss(&warmed(), &["--effort", "low"], "setting_changed", true);
}

#[test]
fn an_entry_that_the_provider_dropped_is_a_warning_but_not_our_failure() {
    let world = warmed();
    empty_the_cache(&world);
    assert_one_miss(&world, &["--strict-cache"], "dropped", false);
    empty_the_cache(&world);
    assert!(
        world
            .ask("again", &["--continue"])
            .stderr
            .contains("the provider or a proxy dropped it")
    );
}

#[test]
fn a_block_that_differs_is_named_and_fails_a_strict_run() {
    let tampered = || {
        let world = warmed();
        edit_the_log(&world, |record| {
            if record["type"] == "result" {
                record["text"] = filler("b", 400).into();
            }
        });
        world
    };
    let miss = assert_one_miss(&tampered(), &[], "differs", false);
    assert!(
        miss["cause"]["block"]
            .as_str()
            .unwrap()
            .starts_with("Read call #"),
        "{miss}"
    );
    tampered()
        .run(&["--continue", "--strict-cache", "-p", "go on"])
        .fails_with("--strict-cache");
}

#[test]
fn a_missing_count_is_unknown_and_not_zero() {
    let world = World::new();
    world
        .server
        .configure(|server| server.hides_cache_counts = true);
    world.script(vec![bash("true"); 12]);
    let run = world.ask(&filler("task", 400), &["--model", "chat/any"]);
    assert!(!run.stderr.contains("cache"), "{}", run.stderr);
    assert!(
        world
            .ask("/cost", &["--continue"])
            .stdout
            .contains("Hit rate  unknown")
    );
}

#[test]
fn a_hit_rate_under_the_threshold_is_reported_once() {
    let world = warmed();
    world
        .server
        .configure(|server| server.cache_from = usize::MAX);
    world.script(vec![bash("true"); 14]);
    assert_eq!(events(&world, &[], "low_cache_hit_rate").len(), 1);
}
