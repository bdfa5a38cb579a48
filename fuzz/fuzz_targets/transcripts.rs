//! A stored conversation, which is resumed: read, applied, cut and laid out as a request.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::{Value, json};
use throughline_context::{
    BodyOptions, Call, Context, Conversation, Demand, Header, Memo, Plan, Policy, Recall, Record,
    RecordParser, Timestamp, Wire,
};

/// A few cuts may be needed to make a request fit. This many are a loop.
const MOST_CUTS_IN_A_ROW: usize = 20;

fuzz_target!(|data: &[u8]| {
    let conversation = resume(data);
    let mut context = conversation.context().clone();
    let last_record = conversation.records().last();
    let now = last_record.map_or(Timestamp(0), |record| record.at);

    check_recall(&conversation);
    check_snapshot(&context, now);
    check_request(&context, now);
    context.items();
    context.renewal_due();
    context.expected_cut(now, &Policy::default());

    // The choices come from the length, so that an input is nothing but a transcript.
    let memo = data.len().is_multiple_of(2).then(|| Memo::new("So far."));
    let demand = match data.len() % 5 {
        0 => Some(Demand::Summary(String::new())),
        1 => Some(Demand::NewMemo),
        2 => Some(Demand::DropThinking),
        3 => Some(Demand::DropMedia),
        _ => None,
    };
    if let Some(plan) = demand.and_then(|demand| context.plan_for(now, demand)) {
        cut(&mut context.fork(), now, plan, memo.clone());
    }
    let mut cuts = 0;
    while let Ok(Some(plan)) = context.plan(now, &Policy::default()) {
        cut(&mut context, now, plan, memo.clone());
        cuts += 1;
        assert!(cuts <= MOST_CUTS_IN_A_ROW, "there is no end to the cuts");
    }
    if cuts > 0 {
        check_request(&context, now);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let dictionary = include_str!("../dictionaries/transcripts.dict");
    throughline_fuzz::mutate_json_lines(data, size, max_size, seed, dictionary)
});

fn resume(data: &[u8]) -> Conversation {
    let mut conversation = Conversation::new();
    let mut parser = RecordParser::default();
    let mut offset = 0;
    for line in data.split_inclusive(|&byte| byte == b'\n') {
        let is_header = offset == 0 && matches!(Header::parse(line), Ok(Some(_)));
        if !is_header && let Some(record) = parser.line(offset, line) {
            conversation.restore(record, None);
        }
        offset += line.len() as u64;
    }
    conversation
}

fn check_recall(conversation: &Conversation) {
    let records = conversation.records();
    let Some(middle) = records.get(records.len() / 2) else {
        return;
    };
    for input in [json!({"id": middle.id}), json!({"query": "error"})] {
        conversation.recall(&Call::new("call", Recall::NAME, input));
    }
}

/// A snapshot may be refused, since the log is then read instead. It may not mislead.
fn check_snapshot(context: &Context, now: Timestamp) {
    if let Some(restored) = Context::from_snapshot(&context.snapshot()) {
        assert_eq!(restored.request(now).sent(), context.request(now).sent());
    }
}

fn cut(context: &mut Context, now: Timestamp, plan: Plan, memo: Option<Memo>) {
    context.memo_request(now, &plan);
    let event = context.cut(plan, memo, &mut ());
    let line = serde_json::to_string(&context.record(now, event)).unwrap();
    serde_json::from_str::<Record>(&line).expect("a stored cut can be read");
}

fn check_request(context: &Context, now: Timestamp) {
    let request = context.request(now);
    let options = BodyOptions::new();
    Wire::Anthropic.body(&request, &options);
    Wire::Responses.body(&request, &options);
    assert_calls_are_answered(&Wire::Chat.body(&request, &options));
    Wire::Anthropic.renewal_body(&context.renewal_request(now), &options);
}

/// Providers refuse a request unless each call is followed at once by its result.
fn assert_calls_are_answered(chat_body: &Value) {
    let mut open_calls: Vec<&Value> = Vec::new();
    for message in chat_body["messages"].as_array().unwrap() {
        if message["role"] == "tool" {
            assert_eq!(open_calls.first(), Some(&&message["tool_call_id"]));
            open_calls.remove(0);
            continue;
        }
        assert!(open_calls.is_empty(), "{message} interrupts a round");
        for call in message["tool_calls"].as_array().into_iter().flatten() {
            open_calls.push(&call["id"]);
        }
    }
    assert!(open_calls.is_empty(), "a call has no result");
}
