use crate::support::*;

fn thinking(turn: Turn) -> Turn {
    Turn {
        thinking: "A private thought.".to_owned(),
        ..turn
    }
}

#[test]
fn a_switch_says_what_it_costs_and_works_across_providers() {
    for (from, to) in [
        (WIRES[0], WIRES[1]),
        (WIRES[1], WIRES[2]),
        (WIRES[2], WIRES[0]),
    ] {
        let world = World::new();
        world
            .script([thinking(bash("echo kept")), thinking(say("Done."))])
            .ask("first task", &["--model", from]);
        let run = world.ask(&format!("/model {to}"), &["--continue"]);
        assert!(
            run.stderr.contains("cached again") && run.stderr.contains("/handoff"),
            "{run:?}"
        );
        world.ask("second task", &["--continue"]);
        let last = world.last();
        assert!(
            to.ends_with(last.body["model"].as_str().unwrap())
                && last.has("first task")
                && last.has("kept")
        );
        assert!(
            !last.body.to_string().contains("A private thought."),
            "one model cannot read another's thinking"
        );
    }
}

#[test]
fn a_switch_into_a_smaller_window_cuts_first() {
    let world = World::new();
    for n in 0..8 {
        world
            .write(format!("{n}.txt"), filler(&format!("file {n}"), 600))
            .script([read(&format!("{n}.txt"))]);
    }
    world.ask("read them all", &[]);
    assert!(world.last().tokens() > 40_000);
    world
        .server
        .configure(|server| server.window = Some(20_000));
    let sent = world.requests().len();
    world.ask(
        "now sum up",
        &[
            "--continue",
            "--model",
            "chat/small",
            "--context-window",
            "20000",
        ],
    );
    assert!(
        world.requests()[sent..]
            .iter()
            .all(|request| request.tokens() < 20_000)
    );
    assert!(world.last().has("read them all") && world.last().has("now sum up"));
}

#[test]
fn a_hand_off_is_briefed_from_the_cache_and_leaves_the_conversation_on_its_model() {
    let world = World::new();
    world.ask(&filler("background", 300), &["--model", WIRES[0]]);
    world.script([say("The review is done.")]);
    let run = world.ask("/handoff openai/gpt-5.5 review the design", &["--continue"]);
    world.ask("go on", &["--continue"]);
    let [first, brief, other, next] = &world.requests()[..] else {
        panic!()
    };
    assert!(brief.has("review the design") && brief.cached * 10 >= brief.tokens() * 9);
    assert!(
        other.body["model"] == "gpt-5.5" && other.has("an aside") && !other.has("background line")
    );
    assert!(run.stdout.contains("The review is done.") && next.has("The review is done."));
    assert_extends(&[first.clone(), next.clone()]);
}
