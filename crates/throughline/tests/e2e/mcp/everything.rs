//! Everything that tempts a harness to change its prefix, in one conversation.

use serde_json::json;

use crate::support::mcp::{Remote, dispatch, search, tool};
use crate::support::{Run, Seen, WIRES, World, assert_extends, call, calls, read, say, write};

const VERBS: [&str; 10] = [
    "list", "get", "create", "update", "delete", "search", "archive", "export", "assign", "merge",
];
const NOUNS: [&str; 5] = [
    "issue",
    "pull_request",
    "workflow_run",
    "deployment",
    "repository",
];
const PARTS: [&str; 4] = ["comments", "labels", "reviewers", "attachments"];

fn two_hundred_tools() -> impl Iterator<Item = serde_json::Value> {
    let names = VERBS.iter().flat_map(|v| {
        NOUNS
            .iter()
            .flat_map(move |n| PARTS.map(|p| format!("{v}_{n}_{p}")))
    });
    names.map(|name| {
        tool(
            &name,
            &format!("Use this to {}. ", name.replace('_', " ")).repeat(8),
        )
    })
}

/// The task of the subagent that sent `request`, if one did.
fn task(request: &Seen) -> Option<String> {
    request
        .texts("user")
        .into_iter()
        .find(|text| text.starts_with("TASK"))
}

fn one_conversation_never_changes_its_prefix(model: &str) {
    let world = World::new();
    let remote = Remote::start(two_hundred_tools()).install(&world);
    remote.state().outages = 1;
    for n in 0..30 {
        world.write(format!("src/{n}.txt"), format!("content of file {n}\n"));
    }
    world
        .server
        .on(|request| task(request).map(|task| say(&format!("report on {task}"))));
    let agent = |kind, task| {
        call(
            "Agent",
            json!({"description": "help", "prompt": task, "subagent_type": kind}),
        )
    };
    let name = "mcp__hub__merge_deployment_labels";
    let use_tool = || {
        if model == WIRES[0] {
            call(name, json!({}))
        } else {
            dispatch(name, json!({}))
        }
    };
    // The two zones are 26 hours apart, so their dates always differ.
    let run = |zone, args: &[&str]| {
        let fixed = [
            "--model",
            model,
            "--strict-cache",
            "--allowedTools",
            "Write,ExitPlanMode",
        ];
        Run::from(
            world
                .command(&[&fixed, args].concat())
                .env("TZ", zone)
                .output()
                .unwrap(),
        )
        .ok()
    };

    world.script([
        call("EnterPlanMode", json!({})),
        write("early.txt", "too soon"),
        call("ExitPlanMode", json!({"plan": "Merge the labels."})),
        write("late.txt", "approved"),
        search("merge deployment labels"),
        use_tool(),
        use_tool(),
        calls([
            agent("general-purpose", "TASK one"),
            agent("general-purpose", "TASK two"),
        ]),
        agent("fork", "TASK three"),
        calls((0..30).map(|n| read(&format!("src/{n}.txt")))),
        say("That is all for today."),
    ]);
    run("WEST12", &["-p", "Tidy the labels."]);
    world.script([use_tool(), say("Finished.")]);
    run("EAST-14", &["--continue", "-p", "Once more."]);

    let (subagents, main): (Vec<_>, Vec<_>) = world
        .requests()
        .into_iter()
        .partition(|request| task(request).is_some());
    assert_eq!((main.len(), subagents.len()), (13, 3));
    assert_extends(&main);
    let (first, last, fork) = (&main[0], &main[12], &subagents[2]);
    println!(
        "{model}: first prompt {} tokens; the fork read {} of {}",
        first.tokens(),
        fork.cached,
        fork.tokens()
    );
    assert_eq!(first.count("mcp__hub__"), 200);
    assert!(first.tokens() <= 7_500, "{}", first.tokens());
    assert!(fork.cached * 10 >= fork.tokens() * 9);
    for pair in main.windows(2) {
        assert_eq!(pair[1].cached, pair[0].tokens());
    }

    assert!(!world.exists("early.txt") && world.exists("late.txt"));
    assert!(
        last.results()[4].contains(name)
            && last.has("hub was lost")
            && !last.has("offers has changed")
    );
    assert_eq!(
        (
            last.count("report on TASK"),
            last.count("content of file"),
            last.count("The date is now")
        ),
        (3, 30, 1)
    );
    let state = remote.state();
    assert_eq!((state.sessions, state.calls.len()), (3, 2));
}

#[test]
fn on_anthropic_messages() {
    one_conversation_never_changes_its_prefix(WIRES[0]);
}

#[test]
fn on_openai_responses() {
    one_conversation_never_changes_its_prefix(WIRES[1]);
}

#[test]
fn on_chat_completions() {
    one_conversation_never_changes_its_prefix(WIRES[2]);
}
