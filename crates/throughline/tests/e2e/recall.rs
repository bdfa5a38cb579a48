//! `Recall` of an image that has left the prompt.

use serde_json::json;

use crate::support::*;

/// The start of a PNG file of 30 by 20 pixels, which is all that is read of it.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\0\x1e\0\0\0\x14\x08\x02\0\0\0";
const PNG_IN_BASE64: &str = "iVBORw0KGgo";

#[test]
fn an_image_that_a_summary_removed_comes_back_though_its_file_is_gone() {
    let world = World::new();
    let shows_image = || world.last().body.to_string().contains(PNG_IN_BASE64);
    let turns = [
        read("shot.png"),
        bash("rm shot.png"),
        say(&filler("talk", 400)),
    ];
    world.write("shot.png", PNG).script(turns).ask("look", &[]);
    world.ask("/compact", &["--continue"]);
    world.ask("go on", &["--continue"]);
    assert!(!shows_image());

    let id = &world.records("result")[0]["id"];
    world
        .script([call("Recall", json!({"id": id}))])
        .ask("look again", &["--continue"]);
    assert!(shows_image());
}
