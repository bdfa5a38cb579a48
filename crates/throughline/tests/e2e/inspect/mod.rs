//! `throughline inspect`. The page's own tests are in `tests/page`.

mod advice;
mod formats;
mod logs;
mod many;
mod others;
mod own;
mod replay;

use serde_json::Value;

use crate::support::World;

/// The output of `inspect --json` with `args`.
#[track_caller]
fn figures(world: &World, args: &[&str]) -> Value {
    world
        .run(&[&["inspect", "--json"], args].concat())
        .ok()
        .events()
        .remove(0)
}

/// One field of each element of `list`.
fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

#[track_caller]
fn assert_dollars(found: &Value, expected: f64) {
    assert!(
        (found.as_f64().unwrap() - expected).abs() < 1e-9,
        "{found} is not {expected}"
    );
}

/// The text of each item that the call numbered `call` sent, rebuilt from the page of `log`.
fn window(world: &World, log: &str, call: usize) -> Vec<String> {
    world.run(&["inspect", log, "--html", "page.html"]).ok();
    let page = world.read("page.html");
    let data = page
        .split_once("application/json\">")
        .unwrap()
        .1
        .split_once("</script>")
        .unwrap()
        .0;
    let data: Value = serde_json::from_str(data).unwrap();
    let (thread, index) = (&data["threads"][0], |value: &Value| {
        value.as_u64().unwrap() as usize
    });
    let mut items = Vec::new();
    for call in &thread["calls"].as_array().unwrap()[..call] {
        items.splice(
            index(&call[5])..,
            call[6].as_array().unwrap().iter().map(index),
        );
    }
    items
        .iter()
        .map(|&item| {
            data["texts"][index(&thread["items"][item][2])]
                .as_str()
                .unwrap()
                .to_owned()
        })
        .collect()
}
