//! What a transport can decide, shown with one that differs from the direct one in every way.

use std::cell::Cell;

use futures_util::future::LocalBoxFuture;
use reqwest::Url;
use serde_json::{Value, json};
use throughline_context::{Context, Decoder, Delta, Event, Message};
use tiny_http::{Header, Response, Server};

use super::service::{Delivery, Framing};
use super::*;
use crate::base::now;

/// Names the model in its URL, signs each attempt afresh, and sends one event a line.
struct Cloud {
    base: Url,
    attempts: Cell<u32>,
}

impl Transport for Cloud {
    fn url(&self, delivery: Delivery) -> Url {
        self.base.join(&format!("model/m/{delivery:?}")).unwrap()
    }

    fn adjust_body(&self, body: &mut Value) {
        body.as_object_mut().unwrap().shift_remove("model");
    }

    fn authenticate<'a>(
        &'a self,
        request: &'a mut reqwest::Request,
    ) -> LocalBoxFuture<'a, Result<(), Refusal>> {
        self.attempts.update(|attempts| attempts + 1);
        let length = request.body().unwrap().as_bytes().unwrap().len();
        let signature = format!("{} of {length}", self.attempts.get());
        request
            .headers_mut()
            .insert("signature", signature.parse().unwrap());
        Box::pin(async { Ok(()) })
    }

    fn framing(&self) -> Box<dyn Framing> {
        Box::new(Lines(String::new()))
    }
}

struct Lines(String);

impl Framing for Lines {
    fn feed(&mut self, bytes: &[u8], decoder: &mut Decoder) -> Result<Vec<Delta>, Refusal> {
        self.0.push_str(str::from_utf8(bytes).unwrap());
        let mut shown = Vec::new();
        while let Some(end) = self.0.find('\n') {
            let line: String = self.0.drain(..=end).collect();
            shown.extend(decoder.event(&line)?);
        }
        Ok(shown)
    }
}

struct Received {
    path: String,
    signature: String,
    body: String,
}

/// Answers one request with each status and body in turn.
fn serve(responses: Vec<(u16, String)>) -> (Url, std::thread::JoinHandle<Vec<Received>>) {
    let server = Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr()).parse().unwrap();
    let answer = move |(status, text): (u16, String)| {
        let mut request = server.recv().unwrap();
        let signature = request
            .headers()
            .iter()
            .find(|header| header.field.equiv("signature"));
        let received = Received {
            signature: signature.unwrap().value.to_string(),
            path: request.url().to_owned(),
            body: std::io::read_to_string(request.as_reader()).unwrap(),
        };
        let no_wait = Header::from_bytes("retry-after", "0").unwrap();
        let response = Response::from_string(text)
            .with_status_code(status)
            .with_header(no_wait);
        request.respond(response).unwrap();
        received
    };
    (
        url,
        std::thread::spawn(|| responses.into_iter().map(answer).collect()),
    )
}

#[tokio::test]
async fn a_transport_gives_the_url_adjusts_the_body_signs_each_attempt_and_frames_the_stream() {
    let block =
        json!({"type": "content_block_start", "content_block": {"type": "text", "text": "Hi"}});
    let end = json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}});
    let (base, server) = serve(vec![
        (503, "busy".to_owned()),
        (200, format!("{block}\n{end}\n")),
    ]);
    let choice = ModelTable::new([]).unwrap().resolve("sonnet").unwrap();
    let cloud = Cloud {
        base,
        attempts: Cell::new(0),
    };
    let remote = Remote::new(Box::new(cloud), &choice, None, "key", &|_| None).unwrap();
    let mut context = Context::new();
    let _ = context.record(now(), Event::Model(choice.model));
    let _ = context.record(now(), Event::User(Message::new("Hello")));

    let reply = remote
        .send(&context.request(now()), &Purpose::Work, &drop)
        .await;

    assert_eq!(reply.unwrap().text(), "Hi");
    for (attempt, received) in (1..).zip(server.join().unwrap()) {
        assert_eq!(received.path, "/model/m/Streamed");
        assert!(
            received.body.starts_with(r#"{"max_tokens":"#),
            "{}",
            received.body
        );
        assert_eq!(
            received.signature,
            format!("{attempt} of {}", received.body.len())
        );
    }
}

#[test]
fn openrouter_is_told_to_leave_the_prompt_whole_and_to_cache_claude() {
    let choice = ModelTable::new([])
        .unwrap()
        .resolve("chat/anthropic/claude-x")
        .unwrap();
    let var = |name: &str| {
        (name == "OPENAI_BASE_URL").then(|| "https://openrouter.ai/api/v1/".to_owned())
    };
    let transport = choice.service.transport(&choice, &var).unwrap();
    assert_eq!(
        transport.url(Delivery::Streamed).path(),
        "/api/v1/chat/completions"
    );
    assert_eq!(
        Value::from_iter(transport.extra_fields("key")),
        json!({
            "plugins": [{"id": "context-compression", "enabled": false}],
            "session_id": "key",
            "cache_control": {"type": "ephemeral"},
        })
    );
}
