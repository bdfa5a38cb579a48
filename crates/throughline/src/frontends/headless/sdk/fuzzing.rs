//! The checks of the fuzz target `sdk_input`. Requests are read and never carried out.

use serde_json::{Value, json};

use super::initialize;
use super::input::{self, ControlRequest, ProgramLine};
use crate::frontends::lines::{self, Incoming};
use crate::session::protocol::Options;

/// Reads one line from a program that uses the Agent SDK.
pub fn check_sdk_line(line: &[u8]) {
    let parsed = match lines::parse_line(line) {
        Incoming::Message(message) => {
            let parsed = input::parse(message.clone());
            assert_will_be_answered(&message, &parsed);
            parsed
        }
        Incoming::Unreadable(unreadable) => {
            let fields = unreadable.leading_fields.clone();
            let parsed = input::parse_unreadable(unreadable);
            assert_will_be_answered(&fields, &parsed);
            parsed
        }
        Incoming::End | Incoming::ReaderGone => unreachable!("a line is not the end"),
    };
    if let ProgramLine::Request {
        request: Ok(ControlRequest::Initialize(request)),
        ..
    } = parsed
    {
        read_options(request);
    }
}

/// The program waits for ever on a message or a request that is passed over.
fn assert_will_be_answered(sent: &Value, parsed: &ProgramLine) {
    if sent["type"] == "user" {
        assert!(matches!(parsed, ProgramLine::User(_)));
    }
    if sent["type"] == "control_request" && !sent["request_id"].is_null() {
        assert!(matches!(parsed, ProgramLine::Request { id, .. } if *id == sent["request_id"]));
    }
}

fn read_options(request: Value) {
    let mut options = Options::default();
    let outcome = initialize::read(request).and_then(|request| request.apply_to(&mut options));
    // A schema that has been accepted must be fit for use.
    if outcome.is_ok()
        && let Some(schema) = &options.output_schema
    {
        let _ = schema.check(&json!({"name": "x", "count": 1, "items": [null, 0.5, {}]}));
    }
}
