//! The driving program: our control requests to it, and our responses to its own.

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use crate::base::client::Callbacks;
use crate::base::print::print_json;
use crate::frontends::requests::OpenRequests;

pub struct Program {
    pub requests: OpenRequests,
}

impl Program {
    pub fn new() -> Self {
        let withdraw = |id: u64| {
            send(json!({"type": "control_cancel_request", "request_id": id.to_string()}));
        };
        Self {
            requests: OpenRequests::new(withdraw),
        }
    }

    pub async fn request(&self, request: Value) -> Result<Value> {
        let write = |id: u64| {
            let id = id.to_string();
            send(json!({"type": "control_request", "request_id": id, "request": request}));
        };
        self.requests.exchange(write).await
    }
}

impl Callbacks for Program {
    fn run_hook(&self, id: &str, input: Value) -> LocalBoxFuture<'_, Result<Value>> {
        let guards_a_call = input["hook_event_name"] == "PreToolUse";
        let request = json!({
            "subtype": "hook_callback",
            "callback_id": id,
            "tool_use_id": input["tool_use_id"],
            "input": input,
        });
        async move {
            match self.request(request).await {
                // Work goes on after the end of input, and must not go on unguarded.
                Err(error) if guards_a_call && self.requests.is_closed() => {
                    Ok(json!({"decision": "block", "reason": error.to_string()}))
                }
                outcome => outcome,
            }
        }
        .boxed_local()
    }

    fn send_to_server(&self, server: &str, message: Value) -> LocalBoxFuture<'_, Result<Value>> {
        let request = json!({"subtype": "mcp_message", "server_name": server, "message": message});
        async move {
            let response = self.request(request).await?;
            Ok(response["mcp_response"].clone())
        }
        .boxed_local()
    }
}

/// Responds to the program's control request `id`.
pub fn respond(id: &Value, outcome: Result<Value>) {
    let response = match outcome {
        Ok(value) => json!({"subtype": "success", "request_id": id, "response": value}),
        Err(error) => json!({"subtype": "error", "request_id": id, "error": format!("{error:#}")}),
    };
    send(json!({"type": "control_response", "response": response}));
}

/// Tells the program of a line that nothing can be made of, and that no one waits on.
pub fn complain(problem: &str) {
    send(json!({"type": "system", "subtype": "protocol_error", "error": problem}));
}

/// If the program has gone, the main loop hears of that and closes the session.
fn send(message: Value) {
    let _ = print_json(&message);
}
