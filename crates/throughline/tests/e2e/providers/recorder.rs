//! A server that keeps each request whatever its path, and answers as the service at that path does.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::Response;

use crate::support::http::{header, serve};

/// The reply "Hello" in AWS's event stream. Anthropic's SDK reads the same words from it.
pub const BEDROCK_REPLY: &[u8] = include_bytes!("../../fixtures/bedrock-reply.bin");
/// The start of a reply, and then a `throttlingException`.
pub const BEDROCK_THROTTLED: &[u8] = include_bytes!("../../fixtures/bedrock-throttled.bin");

#[derive(Clone, Debug)]
pub struct Recorded {
    pub path: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

pub struct Recorder {
    pub url: String,
    requests: Arc<Mutex<Vec<Recorded>>>,
}

impl Recorder {
    /// Gives each of `answers` in turn, and after them "Hello".
    pub fn start(answers: Vec<(u16, Vec<u8>)>) -> Self {
        let requests = Arc::<Mutex<Vec<Recorded>>>::default();
        let kept = Arc::clone(&requests);
        let answers = Mutex::new(VecDeque::from(answers));
        let url = serve(move |mut request| {
            let text = std::io::read_to_string(request.as_reader()).unwrap();
            let mut headers = BTreeMap::new();
            for line in request.headers() {
                headers.insert(
                    line.field.to_string().to_lowercase(),
                    line.value.to_string(),
                );
            }
            let path = request.url().to_owned();
            let next = answers.lock().unwrap().pop_front();
            let (status, bytes) = next.unwrap_or_else(|| (200, hello(&path)));
            let body = serde_json::from_str(&text).unwrap_or_default();
            kept.lock().unwrap().push(Recorded {
                path,
                headers,
                body,
            });
            let response = Response::from_data(bytes).with_status_code(status);
            let _ = request.respond(response.with_header(header("retry-after", "0")));
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Recorded> {
        self.requests.lock().unwrap().clone()
    }
}

/// A Messages stream whose only content is `block`.
pub fn message(block: Value) -> Vec<u8> {
    let start = json!({"type": "content_block_start", "index": 0, "content_block": block});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}});
    format!("data: {start}\n\ndata: {end}\n\n").into_bytes()
}

fn hello(path: &str) -> Vec<u8> {
    if path.ends_with("invoke-with-response-stream") {
        return BEDROCK_REPLY.to_vec();
    }
    if path.contains("responses") {
        let output = json!([{"type": "message", "content": [{"text": "Hello"}]}]);
        let end = json!({"type": "response.completed", "response": {"output": output}});
        return format!("data: {end}\n\n").into_bytes();
    }
    message(json!({"type": "text", "text": "Hello"}))
}
