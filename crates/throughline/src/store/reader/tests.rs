use std::io::Cursor;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use throughline_context::{Context, Event, Message, Outcome, Timestamp};

use super::*;

const HEADER: &str = "{\"throughline\":1}\n";

fn records() -> impl Strategy<Value = Vec<Record>> {
    let text = || prop_oneof![any::<String>(), "[\n\r\u{2028}\u{0}\\\\\"ud83 ]{0,12}"];
    let event = prop_oneof![
        text().prop_map(|text| Event::User(Message::new(text))),
        text().prop_map(|text| Event::Result(Outcome::new("call", text))),
        text().prop_map(|path| Event::Stale { path }),
    ];
    prop::collection::vec(event, 1..8).prop_map(|events| {
        let mut context = Context::new();
        events
            .into_iter()
            .map(|event| context.record(Timestamp(0), event))
            .collect()
    })
}

fn lines(records: &[Record]) -> Vec<Vec<u8>> {
    records
        .iter()
        .map(|record| [serde_json::to_vec(record).unwrap(), vec![b'\n']].concat())
        .collect()
}

fn read(lines: &[Vec<u8>]) -> (Vec<Record>, Option<String>) {
    let mut reader =
        Reader::new(Cursor::new([HEADER.as_bytes(), &lines.concat()].concat())).unwrap();
    (
        reader.by_ref().map(Result::unwrap).collect(),
        reader.damage(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_log_cut_at_any_byte_gives_every_whole_record(records in records(), end in any::<Index>()) {
        let mut lines = lines(&records);
        let last = lines.last_mut().unwrap();
        let kept = end.index(last.len() + 1);
        let whole = last.len() - 1;
        last.truncate(kept);
        let (found, damage) = read(&lines);
        prop_assert_eq!(&found[..], &records[..records.len() - usize::from(kept < whole)]);
        prop_assert_eq!(damage.is_some(), (1..whole).contains(&kept));
    }

    #[test]
    fn damage_to_one_line_costs_no_other_and_is_reported(
        records in records(),
        (line, at) in any::<(Index, Index)>(),
        noise in prop::collection::vec(any::<u8>(), 1..12),
    ) {
        let mut lines = lines(&records);
        let line = line.index(records.len());
        let at = at.index(lines[line].len() - 1);
        lines[line].splice(at..=at, noise);
        let (found, damage) = read(&lines);
        prop_assert!(found.starts_with(&records[..line]) && found.ends_with(&records[line + 1..]));
        prop_assert!(found.len() == records.len() || damage.is_some());
    }

    #[test]
    fn a_line_lost_from_the_middle_is_reported(mut records in records(), line in any::<Index>()) {
        let line = line.index(records.len());
        records.remove(line);
        let (found, damage) = read(&lines(&records));
        prop_assert_eq!(damage.is_some(), (1..records.len()).contains(&line));
        prop_assert_eq!(found, records);
    }
}
