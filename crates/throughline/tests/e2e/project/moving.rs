//! A conversation that is resumed after its project has moved.

use super::*;

/// Has a conversation, then moves the repository. Returns the conversation's id.
fn converse_and_move(world: &mut World) -> String {
    world.ask("first", &[]);
    let transcript = world.transcript();
    let id = transcript.parent().unwrap().file_name().unwrap();
    let moved = world.repo.with_file_name("moved");
    std::fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
    id.to_str().unwrap().to_owned()
}

#[test]
fn the_model_is_told_the_new_directory_once_and_the_cache_is_kept() {
    let mut world = World::new();
    let id = converse_and_move(&mut world);
    world.ask("second", &["--resume", &id]);
    world.ask("third", &["--resume", &id]);
    let told = format!("Working directory: {}\n", world.repo.display());
    assert_eq!(
        world.last().texts("user").join("\n").matches(&told).count(),
        1
    );
    assert_extends(&world.requests());
}

#[test]
fn a_conversation_that_stays_where_it_is_gets_no_such_reminder() {
    let world = World::new();
    world.ask("first", &[]);
    world.ask("second", &["--continue"]);
    assert_eq!(world.last().count("Working directory: "), 1);
}

#[test]
fn once_it_has_been_resumed_in_the_new_place_continue_finds_it() {
    let mut world = World::new();
    let id = converse_and_move(&mut world);
    world.ask("said after the move", &["--resume", &id]);
    world.ask("third", &["--continue"]);
    assert!(world.last().has("said after the move"));
}
