//! `doctor --live`.

use serde_json::json;

use crate::support::{World, call, say};

fn scripted() -> World {
    let world = World::new();
    for page in [1, 2] {
        world.script([call("ReadLedger", json!({"page": page})), say("Bin 50.")]);
    }
    world
}

#[test]
fn it_names_the_cost_first_and_passes_where_the_cache_works() {
    let world = scripted();
    let out = world.run(&["doctor", "--live"]).ok().stdout;
    let order = [
        "will cost about $0.0",
        "\ntool call",
        "\nmemo",
        "\ncut",
        "read as predicted",
    ];
    let places = order.map(|words| {
        out.find(words)
            .unwrap_or_else(|| panic!("no {words}: {out}"))
    });
    assert!(places.is_sorted(), "{out}");
}

#[test]
fn it_fails_where_nothing_is_read_from_the_cache() {
    let world = scripted();
    world
        .server
        .configure(|state| state.cache_from = usize::MAX);
    world
        .run(&["doctor", "--live"])
        .fails_with("read less than predicted");
}
