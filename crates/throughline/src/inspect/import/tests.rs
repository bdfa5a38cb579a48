//! Properties of the importers and of everything that is computed from what they return.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use throughline_context::{
    Call, Context, Event, Memo, Message, Model, Outcome, Part, Policy, Prices, Reply, Setup, Stop,
    Temperature, Timestamp, Tokens, Usage,
};

use super::LogReader;
use crate::inspect::log::{Keep, Log};
use crate::inspect::period::Period;
use crate::inspect::summary::Summary;
use crate::inspect::sums::Replaying;
use crate::inspect::{page, text, timelines_of};
use crate::transport::ModelTable;

type Writer = fn(&[Round]) -> Vec<Value>;

const WRITERS: [Writer; 4] = [own, claude, codex, pi];

/// A message of the user's or none, a response with one call, and its result.
#[derive(Clone, Debug)]
struct Round {
    user: Option<String>,
    tool: &'static str,
    output: String,
    /// Fresh, read and output tokens.
    usage: [u64; 3],
    at: u64,
    compacts: bool,
}

fn rounds() -> impl Strategy<Value = Vec<Round>> {
    let words = || {
        select(
            &[
                "fn main() {}\n",
                "</script><b>",
                "\u{1b}[2J\u{9b}\u{202e}",
                "語🦀",
                "<system-reminder>",
                "",
            ][..],
        )
    };
    let round = (
        prop::option::weighted(0.3, words()),
        select(&["Read", "Edit", "Bash"][..]),
        (words(), 0..200_usize),
        [1..3000_u64, 0..9000, 0..500],
        select(&[1, 299, 301, 4000][..]),
        prop::bool::weighted(0.1),
    );
    prop::collection::vec(round, 1..12).prop_map(|rounds| {
        let mut at = 1_700_000_000_000;
        let round = |(user, tool, (output, times), usage, pause, compacts): (
            Option<&str>,
            _,
            (&str, _),
            _,
            u64,
            _,
        )| {
            at += pause * 1000;
            Round {
                user: user.map(str::to_owned),
                tool,
                output: output.repeat(times),
                usage,
                at,
                compacts,
            }
        };
        rounds.into_iter().map(round).collect()
    })
}

fn input() -> Value {
    json!({"file_path": "main.rs", "old_string": "fn main() {}", "command": "make"})
}

fn own(rounds: &[Round]) -> Vec<Value> {
    let (mut context, mut lines) = (Context::new(), vec![json!({"throughline": 1})]);
    let mut model = Model::new("small", Tokens(8000));
    model.prices = Some(Prices::new(3.0, 15.0, 0.3));
    let mut record =
        |context: &mut Context, at, event| lines.push(json!(context.record(Timestamp(at), event)));
    record(&mut context, 0, Event::Model(model));
    record(
        &mut context,
        0,
        Event::Setup(Setup::new(
            Vec::new(),
            vec!["Be careful.".to_owned()],
            Vec::new(),
        )),
    );
    for (n, round) in rounds.iter().enumerate() {
        let (id, now, [fresh, read, output]) = (
            format!("t{n}"),
            Timestamp(round.at),
            round.usage.map(Tokens),
        );
        if let Some(text) = &round.user {
            record(&mut context, round.at, Event::User(Message::new(text)));
        }
        if let Ok(Some(plan)) = context.plan(now, &Policy::default()) {
            let cut = context.cut(plan, Some(Memo::new("So far, so good.")), &mut ());
            record(&mut context, round.at, cut);
        }
        let parts = vec![
            Part::Text("Next.".to_owned()),
            Part::Call(Call::new(&id, round.tool, input())),
        ];
        let usage = Usage::new(fresh, Some(read), Tokens(0), output);
        let reply = Reply::new(context.request(now).sent(), parts, Stop::Done, Some(usage));
        record(&mut context, round.at, Event::Reply(reply));
        record(
            &mut context,
            round.at,
            Event::Result(Outcome::new(id, &round.output)),
        );
    }
    lines
}

/// Numbers `lines`, each the child of the one before.
fn chained(mut lines: Vec<Value>, id: &str, parent: &str) -> Vec<Value> {
    for (n, line) in lines.iter_mut().enumerate() {
        (line[id], line[parent]) = (
            json!(n.to_string()),
            json!(n.checked_sub(1).map(|n| n.to_string())),
        );
    }
    lines
}

fn claude(rounds: &[Round]) -> Vec<Value> {
    let mut lines = Vec::new();
    for (
        n,
        Round {
            user,
            tool,
            output,
            usage: [fresh, read, out],
            at,
            compacts,
        },
    ) in rounds.iter().enumerate()
    {
        let id = format!("t{n}");
        lines
            .extend(user.iter().map(
                |text| json!({"type": "user", "timestamp": at, "message": {"content": text}}),
            ));
        let call = json!({"type": "tool_use", "id": id, "name": tool, "input": input()});
        for (block, out) in [
            (json!({"type": "thinking", "thinking": "Hm."}), &0),
            (call, out),
        ] {
            let usage = json!({"input_tokens": fresh, "cache_read_input_tokens": read, "output_tokens": out});
            let message =
                json!({"id": id, "model": "claude-sonnet-4-6", "content": [block], "usage": usage});
            lines.push(json!({"type": "assistant", "timestamp": at, "isSidechain": false, "message": message}));
        }
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output});
        lines.push(json!({"type": "user", "message": {"content": [result]}}));
        let kept = json!({"preservedSegment": {"headUuid": "1", "tailUuid": "3"}});
        lines.extend(compacts.then(
            || json!({"type": "system", "subtype": "compact_boundary", "compactMetadata": kept}),
        ));
    }
    chained(lines, "uuid", "parentUuid")
}

fn codex(rounds: &[Round]) -> Vec<Value> {
    let mut lines = vec![json!({"type": "turn_context", "payload": {"model": "gpt-5.5"}})];
    for (
        n,
        Round {
            user,
            tool,
            output,
            usage: [fresh, read, out],
            at,
            compacts,
        },
    ) in rounds.iter().enumerate()
    {
        let (id, line) = (
            format!("t{n}"),
            |kind, payload| json!({"type": kind, "timestamp": at, "payload": payload}),
        );
        let said = |text| json!({"type": "message", "role": "user", "content": [{"text": text}]});
        let usage = json!({"input_tokens": fresh + read, "cached_input_tokens": read, "output_tokens": out});
        let info = json!({"last_token_usage": usage, "total_token_usage": {"total_tokens": n}});
        let call = json!({"type": "function_call", "call_id": id, "name": tool, "arguments": input().to_string()});
        lines.extend(user.iter().map(|text| line("response_item", said(text))));
        lines.push(line("response_item", call));
        lines.push(line(
            "response_item",
            json!({"type": "function_call_output", "call_id": id, "output": output}),
        ));
        lines.extend(vec![
            line(
                "event_msg",
                json!({"type": "token_count", "info": info})
            );
            2
        ]);
        lines.push(line(
            "event_msg",
            json!({"type": "thread_rolled_back", "num_turns": out % 7 / 5}),
        ));
        lines.extend(compacts.then(|| {
            line(
                "compacted",
                json!({"message": "So far.", "replacement_history": [said(output)]}),
            )
        }));
    }
    lines
}

fn pi(rounds: &[Round]) -> Vec<Value> {
    let mut lines = vec![json!({"type": "session"})];
    for (
        n,
        Round {
            user,
            tool,
            output,
            usage: [fresh, read, out],
            at,
            compacts,
        },
    ) in rounds.iter().enumerate()
    {
        let (id, line) = (
            format!("t{n}"),
            |message| json!({"type": "message", "timestamp": at, "message": message}),
        );
        let usage = json!({"input": fresh, "cacheRead": read, "output": out});
        let call = json!({"type": "toolCall", "id": id, "name": tool, "arguments": input()});
        lines.extend(
            user.iter()
                .map(|text| line(json!({"role": "user", "content": text}))),
        );
        lines.push(line(json!({"role": "assistant", "model": "claude-haiku-5-5", "content": [call], "usage": usage})));
        lines.push(line(
            json!({"role": "toolResult", "toolCallId": id, "content": [{"text": output}]}),
        ));
        lines.extend(
            compacts.then(
                || json!({"type": "compaction", "summary": "So far.", "firstKeptEntryId": "2"}),
            ),
        );
    }
    chained(lines, "id", "parentId")
}

fn import(bytes: impl AsRef<[u8]>) -> anyhow::Result<Log> {
    import_keeping(Keep::Text, bytes)
}

fn import_keeping(keep: Keep, bytes: impl AsRef<[u8]>) -> anyhow::Result<Log> {
    let dir = tempfile::tempdir()?;
    let path = dir.path().join("log.jsonl");
    std::fs::write(&path, bytes)?;
    LogReader::new(&ModelTable::new([])?, keep).read(&path)
}

fn joined(lines: &[Value], ending: &str) -> String {
    lines.iter().map(|line| format!("{line}{ending}")).collect()
}

/// Runs everything that `inspect` can do, and checks what must hold for any log.
fn figures(log: &Log) -> Value {
    let timelines = timelines_of(log, Period::default());
    let window = Some(Tokens(8000));
    let summary = Summary::new(log, &timelines, Replaying::Yes { window });
    assert!(
        !text::one_log(&summary, Period::default())
            .contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}')
    );
    assert_eq!(
        page::one_log(&summary, &timelines)
            .matches("</script")
            .count(),
        2
    );

    let total = &summary.figures.total;
    let amounts = || summary.figures.sources.iter().map(|share| share.amount);
    if total.tokens() < Tokens(1 << 40) {
        let tokens: Tokens = amounts().map(|amount| amount.tokens).sum();
        assert_eq!(tokens, total.tokens());
        let costs = amounts().filter_map(|amount| amount.cost_usd);
        let shared_out: f64 = costs.map(|cost| cost.0).sum();
        let cost = total.cost_usd.unwrap_or_default().0;
        assert!(
            (shared_out - cost).abs() <= cost.abs() * 1e-6 + 1e-9,
            "{shared_out} of {cost}"
        );
    }
    json!(summary)
}

/// Replaces the value at the end of `path`, or as far along it as there is one.
fn damage(value: &mut Value, path: &[Index], junk: Value) {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(values) => values.iter_mut().collect(),
        _ => Vec::new(),
    };
    match path.split_first().filter(|_| !children.is_empty()) {
        Some((first, rest)) => {
            let chosen = first.index(children.len());
            damage(children.into_iter().nth(chosen).unwrap(), rest, junk);
        }
        None => *value = junk,
    }
}

fn junk() -> impl Strategy<Value = Value> {
    let values = json!([
        null,
        true,
        0,
        -1,
        0.5,
        u64::MAX,
        "",
        "1",
        "4",
        "t0",
        "user",
        "assistant",
        "\u{1b}[31m",
        [],
        {},
        [[]]
    ]);
    select(values.as_array().unwrap().clone())
}

/// A few cases from a fixed seed, unless `PROPTEST_CASES` asks for a search.
fn config() -> ProptestConfig {
    let search = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    match std::env::var_os("PROPTEST_CASES") {
        Some(_) => search,
        None => ProptestConfig {
            cases: 24,
            rng_seed: RngSeed::Fixed(1),
            ..search
        },
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn every_format_gives_the_recorded_totals_however_the_file_was_saved(rounds in rounds(), write in select(&WRITERS[..])) {
        let lines = write(&rounds);
        let clean = figures(&import(joined(&lines, "\n")).unwrap());
        let sum = |part: usize| rounds.iter().map(|round| round.usage[part]).sum::<u64>();
        let found = ["calls", "fresh_tokens", "cache_read_tokens", "output_tokens", "skipped_lines"].map(|key| &clean[key]);
        prop_assert_eq!(json!(found), json!([rounds.len(), sum(0), sum(1), sum(2), 0]));

        let mut saved = figures(&import(format!("\u{feff}{}{{\"torn", joined(&lines, "\r\n\r\n"))).unwrap());
        prop_assert_eq!(std::mem::replace(&mut saved["skipped_lines"], json!(0)), json!(1));
        prop_assert_eq!(saved, clean);
    }

    #[test]
    fn keeping_only_sizes_gives_the_same_figures(rounds in rounds(), write in select(&WRITERS[..])) {
        let file = joined(&write(&rounds), "\n");
        let [lean, full] = [Keep::Sizes, Keep::Text].map(|keep| {
            let log = import_keeping(keep, &file).unwrap();
            json!(Summary::new(&log, &timelines_of(&log, Period::default()), Replaying::No))
        });
        prop_assert_eq!(lean, full);
    }

    #[test]
    fn a_damaged_log_still_adds_up(
        rounds in rounds(),
        write in select(&WRITERS[..]),
        edits in prop::collection::vec((any::<Index>(), prop::collection::vec(any::<Index>(), 0..6), junk()), 0..12),
        moves in prop::collection::vec(any::<(Index, Index)>(), 0..4),
    ) {
        let mut lines = write(&rounds);
        for (line, path, junk) in edits {
            damage(line.get_mut(&mut lines), &path, junk);
        }
        for (from, to) in moves {
            *to.get_mut(&mut lines) = from.get(&lines).clone();
        }
        match import(joined(&lines, "\n")) {
            Ok(log) => drop(figures(&log)),
            Err(error) => prop_assert!(["is not a log", "transcript format"].iter().any(|why| error.root_cause().to_string().contains(why))),
        }
    }

    #[test]
    fn each_window_of_our_own_is_what_the_engine_listed_at_that_call(rounds in rounds()) {
        let lines = own(&rounds);
        let log = import(joined(&lines, "\n")).unwrap();
        let timeline = timelines_of(&log, Period::default()).remove(0);
        let (mut calls, mut window, mut context) = (timeline.calls.iter(), Vec::new(), Context::new());
        for line in &lines[1..] {
            if line["type"] == "reply" {
                let call = calls.next().unwrap();
                window.splice(call.kept.., call.added.iter().map(|&item| &timeline.thread.items[item]));
                let shown = window.iter().map(|item| {
                    let is_recent = item.temperature == Temperature::Warm && item.entry > call.hot_after;
                    (item.text.clone(), item.origin, item.shape, if is_recent { Temperature::Hot } else { item.temperature })
                });
                let listed = context.items().into_iter().map(|i| (i.text.into_owned(), i.origin, i.shape, i.temperature));
                prop_assert_eq!(shown.collect::<Vec<_>>(), listed.collect::<Vec<_>>());
            }
            context.apply(serde_json::from_value(line.clone()).unwrap());
        }
    }
}
