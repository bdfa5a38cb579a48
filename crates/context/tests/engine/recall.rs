//! `Recall`, on a conversation that keeps its whole outputs.

use serde_json::{Value, json};
use throughline_context::*;

const NOW: Timestamp = Timestamp(0);

fn conversation() -> Conversation {
    let mut chat = Conversation::new();
    chat.record(NOW, Model::new("some", Tokens(16_000)))
        .unwrap();
    chat.record(NOW, Message::new("Start.")).unwrap();
    chat
}

/// Records a call of `tool` that gives `output`, and returns the id of the result.
fn ran(chat: &mut Conversation, tool: &str, output: &str) -> Id {
    let call = Call::new(format!("c{}", chat.records().len()), tool, json!({}));
    let outcome = Outcome::new(&call.id, output);
    let sent = chat.context().request(NOW).sent();
    let reply = Reply::new(sent, vec![Part::Call(call)], Stop::Done, None);
    chat.record(NOW, reply).unwrap();
    chat.record(NOW, outcome).unwrap();
    chat.records().last().unwrap().id
}

fn recall(chat: &Conversation, input: Value) -> Outcome {
    chat.recall(&Call::new("r", Recall::NAME, input))
}

#[test]
fn the_pages_of_an_original_join_up_and_none_becomes_an_excerpt() {
    let mut chat = conversation();
    let original = format!("{}\n{}", "é1 ".repeat(4_000), "a short line\n".repeat(900));
    let id = ran(&mut chat, "Run", &original);
    let mut input = json!({"id": id});
    let mut joined = String::new();
    loop {
        let mut page = recall(&chat, input);
        assert_eq!(chat.context().budget(&mut page), None);
        let Some((text, footer)) = page.text.split_once("\n(Continue with offset=") else {
            joined += &page.text;
            break;
        };
        joined += text;
        let (offset, rest) = footer.split_once(" column=").unwrap();
        let (column, _) = rest.split_once(';').unwrap();
        input = json!({"id": id, "offset": offset, "column": column});
    }
    assert_eq!(joined, original);
}

#[test]
fn a_search_finds_what_an_excerpt_left_out() {
    let mut chat = conversation();
    let filler = "nothing of note\n".repeat(3_000);
    let id = ran(&mut chat, "Run", &format!("{filler}PORT=8443\n{filler}"));
    let found = recall(&chat, json!({"query": "port"})).text;
    assert!(
        found.contains(&format!("#{id} (Run result, line 3001)")),
        "{found}"
    );
}

#[test]
fn the_phrase_ranks_first_then_rare_words_and_earlier_searches_not_at_all() {
    let mut chat = conversation();
    let phrase = ran(&mut chat, "Run", "the zebra");
    let both_words = ran(&mut chat, "Run", "zebra, the");
    let rare_word = ran(&mut chat, "Run", "zebra");
    let older = ran(&mut chat, "Run", "the");
    let newer = ran(&mut chat, "Run", "the");
    ran(&mut chat, Recall::NAME, "the zebra");
    let found = recall(&chat, json!({"query": "The Zebra"})).text;
    let ids = found.lines().filter_map(|line| line.strip_prefix('#'));
    let ids: Vec<&str> = ids.map(|line| line.split(' ').next().unwrap()).collect();
    let expected = [phrase, both_words, rare_word, newer, older];
    assert_eq!(ids, expected.map(|id| id.to_string()));
}

#[test]
fn a_bad_call_is_told_what_is_wrong() {
    let chat = conversation();
    for (input, message) in [
        (json!({}), "give a query, or the id of a record"),
        (json!("text"), "give a query, or the id of a record"),
        (json!({"query": " \"\" "}), "the query is empty"),
        (json!({"id": "two"}), "`id` must be a whole number"),
        (
            json!({"id": 2, "offset": -1}),
            "`offset` must be a whole number",
        ),
        (json!({"id": "#99"}), "no record has the id 99"),
        (json!({"id": 2, "offset": 5}), "that record has only 1 line"),
    ] {
        assert_eq!(recall(&chat, input), Outcome::error("r", message));
    }
}
