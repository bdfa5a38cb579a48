//! JSON-RPC 2.0, one message a line, and the editor at its other end.

use std::fmt::Display;

use agent_client_protocol_schema::v1::{Error, SessionId, SessionNotification, SessionUpdate};
use anyhow::anyhow;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::base::print::print_json;
use crate::frontends::lines::Unreadable;
use crate::frontends::requests::OpenRequests;

#[derive(Debug)]
pub enum RpcMessage {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    Response {
        id: Value,
        outcome: anyhow::Result<Value>,
    },
    /// It is answered with this error. The id is null if it cannot be told.
    Invalid {
        id: Value,
        error: Error,
    },
}

pub fn parse(message: Value) -> RpcMessage {
    let invalid = |id: Option<Value>, problem: &str| RpcMessage::Invalid {
        id: id.unwrap_or_default(),
        error: explained(Error::invalid_request(), problem),
    };
    let Value::Object(mut fields) = message else {
        return invalid(None, "a message is one JSON object");
    };
    let id = fields.remove("id");
    if !id.as_ref().is_none_or(is_id) {
        return invalid(None, "an id is a string or a number");
    }
    if fields.get("jsonrpc") != Some(&json!("2.0")) {
        return invalid(id, "`jsonrpc` must be \"2.0\"");
    }
    let params = match fields.remove("params") {
        None | Some(Value::Null) => json!({}),
        Some(params) => params,
    };
    match (fields.remove("method"), id) {
        (Some(Value::String(method)), Some(id)) => RpcMessage::Request { id, method, params },
        (Some(Value::String(method)), None) => RpcMessage::Notification { method, params },
        (None, Some(id)) => {
            let outcome = match (fields.remove("result"), fields.remove("error")) {
                (_, Some(error)) if !error.is_null() => Err(anyhow!("{}", error["message"])),
                (Some(result), _) => Ok(result),
                _ => return invalid(Some(id), "it has no `method`, `result` or `error`"),
            };
            RpcMessage::Response { id, outcome }
        }
        (_, id) => invalid(id, "it needs a `method`, as a string"),
    }
}

/// What is to be done about a line that could not be read.
pub fn parse_unreadable(line: Unreadable) -> RpcMessage {
    let mut id = line.leading_fields["id"].clone();
    // Each side numbers its own requests, so an id with no method may be one of ours.
    if !is_id(&id) || !line.leading_fields["method"].is_string() {
        id = Value::Null;
    }
    RpcMessage::Invalid {
        id,
        error: explained(Error::parse_error(), line.problem),
    }
}

fn is_id(id: &Value) -> bool {
    id.is_string() || id.is_number() || id.is_null()
}

/// Editors show an error's message, so that is where the cause goes.
pub fn explained(mut error: Error, cause: impl Display) -> Error {
    error.message = format!("{cause:#}");
    error
}

pub fn invalid_params(cause: impl Display) -> Error {
    explained(Error::invalid_params(), cause)
}

pub fn read_params<T: DeserializeOwned>(params: &Value) -> Result<T, Error> {
    T::deserialize(params).map_err(invalid_params)
}

pub fn respond(id: &Value, result: impl Serialize) {
    send(json!({"jsonrpc": "2.0", "id": id, "result": result}));
}

pub fn refuse(id: &Value, error: Error) {
    send(json!({"jsonrpc": "2.0", "id": id, "error": error}));
}

pub fn send_update(session: &SessionId, update: SessionUpdate) {
    // This fails only for a path that is not UTF-8, which JSON cannot hold.
    if let Ok(params) = serde_json::to_value(SessionNotification::new(session.clone(), update)) {
        notify("session/update", params);
    }
}

fn notify(method: &str, params: Value) {
    send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
}

/// If the editor has gone, the main loop hears of that and closes the sessions.
fn send(message: Value) {
    let _ = print_json(&message);
}

/// Our requests to the editor.
pub struct EditorLine {
    pub requests: OpenRequests,
}

impl EditorLine {
    pub fn new() -> Self {
        let withdraw = |id| notify("$/cancel_request", json!({"requestId": id}));
        Self {
            requests: OpenRequests::new(withdraw),
        }
    }

    pub async fn request<T: DeserializeOwned>(
        &self,
        method: &str,
        params: impl Serialize,
    ) -> anyhow::Result<T> {
        let params = serde_json::to_value(params)?;
        let write = |id| {
            send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        };
        let response = self.requests.exchange(write).await?;
        Ok(serde_json::from_value(response)?)
    }
}
