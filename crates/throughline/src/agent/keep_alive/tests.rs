//! The real loop and the real provider, against a server on loopback. The last reply is dated back,
//! so that nothing has to wait for the cache to age.

use std::path::Path;

use serde_json::{Value, json};
use throughline_context::{Message, Part, Reply, Stop, Timestamp, Tokens, Usage};
use tiny_http::{Request, Response, Server};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::base::network::Network;
use crate::base::secrets::Secrets;
use crate::transport::{Launch, ModelTable};

const PROMPT: Tokens = Tokens(20_000);
/// The ages in seconds at which a five-minute entry is due for renewal, and has run out.
const DUE: u64 = 270;
const EXPIRED: u64 = 301;

/// A provider, and the requests that reach its server.
async fn provider() -> (Provider, UnboundedReceiver<Request>) {
    let server = Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    let (sender, requests) = unbounded_channel();
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let _ = sender.send(request);
        }
    });
    // At these prices one renewal pays and a second does not, so the loop ends by itself.
    let row = json!({"window": 200_000, "input": 1, "output": 1, "read": 0.5});
    let table = ModelTable::new([&json!({"models": {"m": row}})]).unwrap();
    let choice = table.resolve("anthropic/m").unwrap();
    let var = |name: &str| match name {
        "ANTHROPIC_BASE_URL" => Some(url.clone()),
        "ANTHROPIC_API_KEY" => Some("made-up".to_owned()),
        _ => None,
    };
    let launch = Launch {
        var: &var,
        env: Vec::new(),
        cwd: Path::new("/"),
        network: &Network::default(),
        secrets: &Secrets::new([]),
        key_helper: None,
        aws_helper: None,
    };
    let provider = Provider::connect(choice, None, None, String::new(), &launch).await;
    (provider.unwrap(), requests)
}

/// A conversation whose only request was sent `seconds` ago, and that request's body.
fn conversation(provider: &Provider, seconds: u64) -> (Context, Value) {
    let then = Timestamp(now().0 - seconds * 1000);
    let mut context = Context::new();
    let _ = context.record(then, Event::Model(provider.choice.model.clone()));
    let _ = context.record(then, Event::User(Message::new("word ".repeat(15_000))));
    let request = context.request(then);
    let body = request.anthropic();
    let usage = Usage::new(Tokens(0), Some(Tokens(0)), PROMPT, Tokens(5));
    let parts = vec![Part::Text("Working.".to_owned())];
    let reply = Reply::new(request.sent(), parts, Stop::Done, Some(usage));
    let _ = context.record(then, Event::Reply(reply));
    (context, body)
}

/// Runs the loop to its end against a server that answers with `status`. Returns the bills, and the
/// bodies that the server was sent.
async fn renewals(
    provider: &Provider,
    context: &Context,
    mut requests: UnboundedReceiver<Request>,
    status: u16,
) -> (Vec<Aside>, Vec<Value>) {
    let mut bills = Vec::new();
    let mut bodies = Vec::new();
    let serve = async {
        while let Some(mut request) = requests.recv().await {
            // The body is read on another thread, since this one has to send it.
            let reading = tokio::task::spawn_blocking(|| {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                (request, body)
            });
            let (request, body) = reading.await.unwrap();
            bodies.push(body);
            let usage = json!({"input_tokens": 0, "cache_read_input_tokens": PROMPT});
            let message = json!({"content": [], "stop_reason": "max_tokens", "usage": usage});
            let response = Response::from_string(message.to_string()).with_status_code(status);
            request.respond(response).unwrap();
        }
    };
    tokio::select! {
        () = renew(provider, context, &mut bills) => {}
        () = serve => panic!("the server stopped"),
    }
    (bills, bodies)
}

#[tokio::test]
async fn a_renewal_repeats_the_last_request_with_no_output_and_is_billed() {
    let (provider, requests) = provider().await;
    let (context, mut expected) = conversation(&provider, DUE);
    let (bills, bodies) = renewals(&provider, &context, requests, 200).await;

    expected["max_tokens"] = 0.into();
    expected["stream"] = false.into();
    assert_eq!(bodies, [expected]);
    assert_eq!(bills.len(), 1);
    assert_eq!(bills[0].purpose, "keep-alive");
    assert_eq!(bills[0].usage.unwrap().read, Some(PROMPT));
}

#[tokio::test]
async fn a_refused_renewal_is_neither_retried_nor_billed() {
    let (provider, requests) = provider().await;
    let (context, _) = conversation(&provider, DUE);
    let (bills, bodies) = renewals(&provider, &context, requests, 529).await;
    assert_eq!(bodies.len(), 1);
    assert_eq!(bills, []);
}

#[tokio::test]
async fn an_entry_that_has_run_out_is_not_written_again() {
    let (provider, requests) = provider().await;
    let (context, _) = conversation(&provider, EXPIRED);
    let (_, bodies) = renewals(&provider, &context, requests, 200).await;
    assert_eq!(bodies.len(), 0);
}

#[tokio::test]
async fn finished_work_does_not_wait_for_a_renewal_that_hangs() {
    let (provider, mut requests) = provider().await;
    let (context, _) = conversation(&provider, DUE);
    // The work ends as soon as the server has the renewal, which it never answers.
    let (renewal, bills) = while_running(&provider, &context, requests.recv()).await;
    let renewal = renewal.unwrap();
    let purpose = renewal
        .headers()
        .iter()
        .find(|header| header.field.equiv("x-agent-purpose"));
    assert_eq!(purpose.unwrap().value, "keep-alive");
    assert_eq!(bills, []);
    // Dropping it would wait for the rest of a body that is no longer being sent.
    std::mem::forget(renewal);
}
