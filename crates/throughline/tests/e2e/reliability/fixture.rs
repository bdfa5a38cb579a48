//! A transcript written by version 0.1.0. Never regenerate it: every later version has to open it as it is.

use std::collections::BTreeSet;

use super::*;

const FORMAT_1: &str = include_str!("../../fixtures/format-1.jsonl");

#[test]
fn a_format_1_transcript_with_every_type_of_record_resumes() {
    let records = FORMAT_1
        .lines()
        .skip(1)
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let types: BTreeSet<_> = records
        .map(|record| record["type"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(
        Vec::from_iter(types).join(" "),
        "aside cut fact limit memo_failed model note pin reply result setup stale user"
    );

    let world = World::new();
    world.ask("a place for it", &[]);
    let run = assert_answers(world.write(world.transcript(), FORMAT_1));
    assert!(!run.stderr.contains("recovered"), "{run:#?}");
    let kept = [
        "Indent with tabs.",
        "never touch vendor/",
        MEMO,
        "Update the changelog",
        "16 pixels wide",
    ];
    assert_has(&world.last().text(), &kept);
    assert_eq!(
        (images(&world.last()), world.last().texts("thinking").len()),
        (1, 1)
    );
    assert_has(
        &world.run(&["sessions", "export"]).ok().stdout,
        &["2 + 2", "error: expected 4"],
    );
}
