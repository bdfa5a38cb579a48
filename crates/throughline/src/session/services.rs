//! What a session does for its front end outside any turn.

use std::rc::Rc;

use anyhow::{Context, Result};
use base64::Engine;
use serde_json::Value;
use throughline_context::Image;
use tokio::sync::oneshot;

use super::protocol::ServerStatus;
use crate::host::Host;
use crate::tools::read;

/// A picture that a program has sent, checked as one from a file would be.
pub fn picture_from_base64(data: &str) -> Result<Image> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(data.trim());
    let picture = read::image("the picture", &bytes.context("the picture is not base64")?)?;
    picture.context("the picture is not a PNG, JPEG, GIF or WebP image")
}

pub fn server_statuses(host: &Host) -> Vec<ServerStatus> {
    let statuses = host.servers.statuses().into_iter();
    statuses
        .map(|(name, state)| ServerStatus { name, state })
        .collect()
}

/// Calls an MCP tool beside the turn, and sends its text or its error to `reply`.
pub fn call_tool(
    host: &Rc<Host>,
    name: String,
    arguments: Value,
    mut reply: oneshot::Sender<Result<String, String>>,
) {
    let host = Rc::clone(host);
    tokio::task::spawn_local(async move {
        let output = tokio::select! {
            () = reply.closed() => return,
            output = host.servers.call(&name, arguments) => output,
        };
        let _ = reply.send(match output {
            Ok(output) if output.outcome.is_error => Err(output.outcome.text),
            Ok(output) => Ok(output.outcome.text),
            Err(error) => Err(host.scrubbed(&error).to_string()),
        });
    });
}
