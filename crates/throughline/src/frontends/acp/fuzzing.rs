//! The checks of the fuzz target `acp_input`. Requests are read and never carried out.

use agent_client_protocol_schema::v1::{
    CancelNotification, CloseSessionRequest, Error, InitializeRequest, ListSessionsRequest,
    PromptRequest, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use serde_json::Value;

use super::opening::{OpenMethod, OpenRequest};
use super::prompt;
use super::rpc::{self, RpcMessage, invalid_params, read_params};
use super::selectors::Selection;
use crate::frontends::lines::{self, Incoming};
use crate::session::protocol::Options;

/// Reads one line from an editor.
pub fn check_acp_line(line: &[u8]) {
    let message = match lines::parse_line(line) {
        Incoming::Message(message) => {
            let sent_id = message["id"].clone();
            let message = rpc::parse(message);
            if let RpcMessage::Request { id, .. } = &message {
                assert_eq!(*id, sent_id, "the response would have another id");
            }
            message
        }
        Incoming::Unreadable(unreadable) => rpc::parse_unreadable(unreadable),
        Incoming::End | Incoming::ReaderGone => unreachable!("a line is not the end"),
    };
    match message {
        RpcMessage::Request { method, params, .. }
        | RpcMessage::Notification { method, params } => {
            if let Err(error) = read_call(&method, &params) {
                assert!(!error.message.is_empty(), "an error names no cause");
            }
        }
        RpcMessage::Invalid { id, .. } => {
            let is_id = id.is_string() || id.is_number() || id.is_null();
            assert!(is_id, "JSON-RPC allows no response with the id {id}");
        }
        RpcMessage::Response { .. } => {}
    }
}

/// Decodes `params` as `Connection::take_request` does.
fn read_call(method: &str, params: &Value) -> Result<(), Error> {
    match method {
        "initialize" => drop(read_params::<InitializeRequest>(params)?),
        "session/new" => read_opening(OpenMethod::New, params)?,
        "session/load" => read_opening(OpenMethod::Load, params)?,
        "session/resume" => read_opening(OpenMethod::Resume, params)?,
        "session/list" => drop(read_params::<ListSessionsRequest>(params)?),
        "session/cancel" => drop(read_params::<CancelNotification>(params)?),
        "session/close" => drop(read_params::<CloseSessionRequest>(params)?),
        "session/prompt" => {
            let request: PromptRequest = read_params(params)?;
            prompt::to_message(request.prompt).map_err(invalid_params)?;
        }
        "session/set_mode" => {
            let request: SetSessionModeRequest = read_params(params)?;
            Selection::mode(&request.mode_id.0)?;
        }
        "session/set_config_option" => {
            let request: SetSessionConfigOptionRequest = read_params(params)?;
            Selection::of(&request)?;
        }
        _ => {}
    }
    Ok(())
}

fn read_opening(method: OpenMethod, params: &Value) -> Result<(), Error> {
    OpenRequest::read(Value::Null, method, params, Options::default())?;
    Ok(())
}
