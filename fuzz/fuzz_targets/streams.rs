//! The body of a provider's response, read in each wire format: as a stream, as one JSON value,
//! as an error, and inside Bedrock's frames.

#![no_main]

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::json;
use throughline_context::{
    BodyOptions, Context, Decoder, Delta, Event, Message, Model, Record, Refusal, Reply, Timestamp,
    Tokens, Wire,
};
use throughline_fuzzing::EventStream;

const NOW: Timestamp = Timestamp(0);
const WIRES: [Wire; 3] = [Wire::Anthropic, Wire::Responses, Wire::Chat];
const ERROR_STATUSES: [u16; 7] = [400, 401, 404, 413, 422, 429, 500];
const LARGEST_CHUNK: usize = 17;
/// More than there are concessions, with every halving of the output cap.
const MOST_RETRIES: usize = 100;

/// What a stream showed as it arrived, and its reply.
type Decoded = Result<(Vec<Delta>, Reply), Refusal>;

fuzz_target!(|body: &[u8]| {
    let mut context = Context::new();
    let _ = context.record(NOW, Event::Model(Model::new("model", Tokens(200_000))));
    let _ = context.record(NOW, Event::User(Message::new("Hello")));

    for wire in WIRES {
        check_stream(&context, wire, body);
        check_whole(&context, wire, body);
    }
    check_frames(&context, body);
    check_error(&context, body);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let dictionary = include_str!("../dictionaries/streams.dict");
    throughline_fuzz::mutate_json_lines(data, size, max_size, seed, dictionary)
});

/// One of `count` choices. It comes from the length, so that an input is nothing but a body.
fn choice(body: &[u8], count: usize) -> usize {
    body.len() % count
}

fn decode(
    mut decoder: Decoder,
    bytes: &[u8],
    chunk_size: usize,
    mut feed: impl FnMut(&mut Decoder, &[u8]) -> Result<Vec<Delta>, Refusal>,
) -> Decoded {
    let mut shown = Vec::new();
    for chunk in bytes.chunks(chunk_size) {
        shown.extend(feed(&mut decoder, chunk)?);
    }
    Ok((shown, decoder.finish()?))
}

fn check_stream(context: &Context, wire: Wire, body: &[u8]) {
    let in_chunks_of = |size| {
        let decoder = wire.decoder(context.request(NOW).sent());
        decode(decoder, body, size, Decoder::feed)
    };
    let at_once = in_chunks_of(usize::MAX);
    assert_eq!(at_once, in_chunks_of(1 + choice(body, LARGEST_CHUNK)));
    if let Ok((_, reply)) = at_once {
        check_reply(context, wire, reply);
    }
}

fn check_whole(context: &Context, wire: Wire, body: &[u8]) {
    if let Ok(response) = serde_json::from_slice(body)
        && let Ok(reply) = wire.reply(context.request(NOW).sent(), &response)
    {
        check_reply(context, wire, reply);
    }
}

/// Whatever was decoded can be stored, read again and sent back.
fn check_reply(context: &Context, wire: Wire, reply: Reply) {
    let mut context = context.clone();
    let record = context.record(NOW, Event::Reply(reply));
    let line = serde_json::to_string(&record).unwrap();
    let read_again: Record = serde_json::from_str(&line).expect("a stored reply can be read");
    assert_eq!(read_again, record);
    wire.body(&context.request(NOW), &BodyOptions::new());
}

/// Giving way to the same error again and again comes to an end.
fn check_error(context: &Context, body: &[u8]) {
    let status = ERROR_STATUSES[choice(body, ERROR_STATUSES.len())];
    let wire = WIRES[choice(body, WIRES.len())];
    let refusal = Refusal::classify(status, &String::from_utf8_lossy(body), None);
    assert!(!refusal.message.contains('\n'));

    let request = context.request(NOW);
    let mut options = BodyOptions::new().with_effort("high");
    let mut retries = 0;
    while options.concede(wire, &request, &refusal).is_some() {
        retries += 1;
        assert!(retries <= MOST_RETRIES, "there is no end to the retries");
    }
}

/// A fuzzer seldom gets a checksum right. So each line of `body` is put in a sound frame: a `data:`
/// line as an event, and any other `NAME:PAYLOAD` as a frame of that type. A body that starts as
/// frames do is taken as it is.
fn check_frames(context: &Context, body: &[u8]) {
    let bytes = if body.starts_with(&[0]) {
        body.to_vec()
    } else {
        framed(&String::from_utf8_lossy(body))
    };
    let in_chunks_of = |size| {
        let decoder = Wire::Anthropic.decoder(context.request(NOW).sent());
        let mut stream = EventStream::new();
        let feed = |decoder: &mut Decoder, chunk: &[u8]| stream.feed(chunk, decoder);
        decode(decoder, &bytes, size, feed)
    };
    let chunk_size = 1 + choice(body, LARGEST_CHUNK * LARGEST_CHUNK);
    assert_eq!(in_chunks_of(usize::MAX), in_chunks_of(chunk_size));
}

fn framed(body: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for line in body.lines() {
        match line.split_once(':') {
            Some(("data", event)) => {
                let payload = json!({"bytes": STANDARD.encode(event)});
                bytes.extend(frame("event", "chunk", &payload.to_string()));
            }
            Some((name, payload)) if name.ends_with("Exception") => {
                bytes.extend(frame("exception", name, payload));
            }
            Some((name, payload)) => bytes.extend(frame("event", name, payload)),
            None => {}
        }
    }
    bytes
}

fn frame(message_type: &str, name: &str, payload: &str) -> Vec<u8> {
    /// The two lengths and the two checksums.
    const FIXED_BYTES: usize = 16;
    let mut headers = header(":message-type", message_type);
    headers.extend(header(&format!(":{message_type}-type"), name));

    let mut frame = Vec::new();
    frame.extend(((FIXED_BYTES + headers.len() + payload.len()) as u32).to_be_bytes());
    frame.extend((headers.len() as u32).to_be_bytes());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame.extend(headers);
    frame.extend(payload.as_bytes());
    frame.extend(crc32fast::hash(&frame).to_be_bytes());
    frame
}

fn header(name: &str, value: &str) -> Vec<u8> {
    const STRING_TYPE: u8 = 7;
    let mut header = vec![name.len() as u8];
    header.extend(name.as_bytes());
    header.push(STRING_TYPE);
    header.extend((value.len() as u16).to_be_bytes());
    header.extend(value.as_bytes());
    header
}
