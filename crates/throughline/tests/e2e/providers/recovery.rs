//! Refusals whose words say little, or mislead.

use serde_json::json;

use crate::support::{Seen, Turn, World, bash, filler, read, say};

const GIF: &[u8] = b"GIF89a\x01\x00\x01\x00\x00\x00\x00\x00\x00\x00;";

fn has_image(request: &Seen) -> bool {
    request.body.to_string().contains("image/gif")
}

fn script_reads(world: &World, files: usize) {
    for number in 0..files {
        let name = format!("{number}.txt");
        world.write(&name, filler(&name, 200)).script([read(&name)]);
    }
}

#[test]
fn a_grown_prompt_that_is_refused_for_no_reason_is_made_smaller() {
    let world = World::new();
    world
        .server
        .on(|request| (request.tokens() > 20_000).then(|| Turn::error(400, "Declined.")));
    script_reads(&world, 12);
    world.script([say("finished")]);
    assert_eq!(
        world.ask("go", &["--context-policy", "keep"]).stdout,
        "finished\n"
    );
}

#[test]
fn a_refusal_that_a_smaller_prompt_gets_too_costs_no_history() {
    let world = World::new();
    script_reads(&world, 8);
    world.ask("go", &["--context-policy", "keep"]);
    world.server.on(|_| Some(Turn::error(400, "Declined.")));
    world
        .run(&["-c", "--context-policy", "keep", "-p", "more"])
        .fails_with("Declined.");
    assert_eq!(world.requests_for("smaller-prompt").len(), 1);
    assert!(world.records("cut").is_empty());
    assert!(world.records("limit").is_empty());
}

#[test]
fn images_stay_if_removing_them_does_not_help() {
    let world = World::new();
    world.write("a.gif", GIF).script([read("a.gif")]);
    world.script(vec![
        Turn::error(400, "No deployment has this image tag.");
        2
    ]);
    world.run(&["-p", "look"]).fails_with("image tag");
    world.ask("again", &["-c"]);
    assert!(has_image(&world.last()));
}

#[test]
fn one_stray_refusal_takes_neither_thinking_nor_images() {
    for words in [
        "The thinking pool is restarting.",
        "The image is restarting.",
    ] {
        let world = World::new();
        world.write("a.gif", GIF);
        world
            .script([read("a.gif"), bash("true"), Turn::error(400, words)])
            .ask("look", &[]);
        assert_eq!(world.requests()[3].body, world.requests()[2].body);
    }
}

#[test]
fn a_concession_that_did_not_help_is_taken_back_before_the_next() {
    let world = World::new();
    world.server.on(|request| {
        let refusal = Turn::error(400, "output_config is not allowed beside cache_control");
        request.body.get("output_config").map(|_| refusal)
    });
    world.ask("go", &["--effort", "high"]);
    assert!(world.last().body.to_string().contains("cache_control"));
}

#[test]
fn a_call_that_the_server_could_not_read_is_sampled_again() {
    let error =
        json!({"error": {"code": "tool_use_failed", "message": "Failed to call a function."}});
    let world = World::new();
    world.script([
        Turn::http(400, "", &error.to_string()),
        Turn::stream(&[error]),
    ]);
    assert_eq!(world.ask("go", &["--model", "chat/any"]).stdout, "done\n");
}

#[test]
fn a_safety_block_is_never_sent_again() {
    let error = json!({"code": "misalignment_policy_violation", "message": "Stopped."});
    let failed = json!({"type": "response.failed", "response": {"error": error}});
    let forbidden = Turn::http(403, "", &json!({"error": error}).to_string());
    for refusal in [Turn::stream(&[failed]), forbidden] {
        let world = World::new();
        world.script([refusal]);
        let run = world
            .run(&["--model", "gpt", "-p", "go"])
            .fails_with("Stopped.");
        assert!(!run.stderr.contains("API key"), "{run:?}");
        assert_eq!(world.requests().len(), 1);
    }
}

#[test]
fn a_server_that_is_strict_about_ids_or_signatures_gets_what_it_wants() {
    let world = World::new();
    world.server.on(|request| {
        let call = &request.body["messages"][2]["tool_calls"][0];
        if call["id"].as_str()?.len() != 9 {
            return Some(Turn::error(
                400,
                "Tool call id was t1_0 but must have a length of 9.",
            ));
        }
        let refusal = Turn::error(400, "Function call is missing a thought_signature.");
        call.get("extra_content").is_none().then_some(refusal)
    });
    world.script([bash("true")]);
    assert_eq!(world.ask("go", &["--model", "chat/any"]).stdout, "done\n");
}
