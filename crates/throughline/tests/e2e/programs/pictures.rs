//! A picture reaches the model whatever it is sent with, or the user is told that it has not.

use serde_json::json;

use super::peer::SDK_FLAGS;
use crate::support::*;

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn send_picture(world: &World, text: Option<&str>) -> Run {
    let source = json!({"type": "base64", "media_type": "image/png", "data": PIXEL});
    let mut content = Vec::new();
    content.extend(text.map(|text| json!({"type": "text", "text": text})));
    content.push(json!({"type": "image", "source": source}));
    let message = json!({"type": "user", "message": {"content": content}});
    let input = format!("{message}\n");
    world.run_with_input(&SDK_FLAGS, input.as_bytes()).ok()
}

fn last_request_has_the_picture(world: &World) -> bool {
    world.last().body.to_string().contains("iVBORw0KGgo")
}

#[test]
fn a_picture_goes_with_a_command_that_gives_the_model_a_task() {
    let world = World::new();
    world.write(".claude/commands/look.md", "Look: $ARGUMENTS");
    for text in ["/look at this", "/plan for this"] {
        send_picture(&world, Some(text));
        assert!(last_request_has_the_picture(&world), "{text}");
    }
    let run = send_picture(&world, Some("/cost"));
    let printed = run.stdout + &run.stderr;
    assert!(printed.contains("takes no pictures"), "{printed}");
}

#[test]
fn a_conversation_that_starts_with_only_a_picture_is_the_latest() {
    let world = World::new();
    world.ask("OLDER", &[]);
    send_picture(&world, None);
    world.ask("go on", &["--continue"]);
    assert!(last_request_has_the_picture(&world) && !world.last().has("OLDER"));
    let listed = world.run(&["sessions", "--json"]).ok().events();
    assert_eq!(listed[0][0]["title"], "(a picture)");
}
