//! What a line of `--input-format stream-json` means.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use throughline_context::Message;

use crate::frontends::lines::Unreadable;
use crate::session::picture_from_base64;

pub enum ProgramLine {
    /// It is owed a `result`, also if it cannot be read.
    User(Result<Message>),
    Request {
        id: Value,
        request: Result<ControlRequest>,
    },
    Response {
        id: u64,
        outcome: Result<Value>,
    },
    /// It calls for nothing.
    Ignored,
    Invalid(String),
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum ControlRequest {
    /// Its fields are read later, since after a fault in them nothing may be run.
    Initialize(Value),
    Interrupt,
    SetPermissionMode {
        mode: String,
    },
    SetModel {
        model: Option<String>,
    },
    McpStatus,
    GetContextUsage,
}

pub fn parse(line: Value) -> ProgramLine {
    match line["type"].as_str() {
        Some("user") => ProgramLine::User(message(&line["message"]["content"])),
        Some("control_request") if line["request_id"].is_null() => {
            ProgramLine::Invalid("a control request needs a `request_id`".to_owned())
        }
        Some("control_request") => ProgramLine::Request {
            id: line["request_id"].clone(),
            request: ControlRequest::deserialize(&line["request"])
                .context("this control request is not supported"),
        },
        Some("control_response") => response(&line["response"]),
        // Our responses are quick, so there is nothing to gain by holding one back.
        Some("keep_alive" | "control_cancel_request") => ProgramLine::Ignored,
        Some(other) => ProgramLine::Invalid(format!("there is no message of type {other}")),
        None => ProgramLine::Invalid("a message is an object with a `type`".to_owned()),
    }
}

pub fn parse_unreadable(line: Unreadable) -> ProgramLine {
    let fields = line.leading_fields;
    match fields["type"].as_str() {
        Some("user") => ProgramLine::User(Err(anyhow!(line.problem))),
        Some("control_request") if !fields["request_id"].is_null() => ProgramLine::Request {
            id: fields["request_id"].clone(),
            request: Err(anyhow!(line.problem)),
        },
        _ => ProgramLine::Invalid(line.problem),
    }
}

fn response(response: &Value) -> ProgramLine {
    let id = response["request_id"].as_str();
    let Some(id) = id.and_then(|id| id.parse().ok()) else {
        return ProgramLine::Invalid("the response's `request_id` is none of ours".to_owned());
    };
    let outcome = if response["subtype"] == "success" {
        Ok(response["response"].clone())
    } else {
        let error = response["error"].as_str().unwrap_or("no reason was given");
        Err(anyhow!("{error}"))
    };
    ProgramLine::Response { id, outcome }
}

fn message(content: &Value) -> Result<Message> {
    let mut texts = Vec::new();
    let mut images = Vec::new();
    match content {
        Value::String(text) => texts.push(text.as_str()),
        Value::Array(blocks) => {
            for block in blocks {
                match block["type"].as_str() {
                    Some("text") => {
                        texts.push(
                            block["text"]
                                .as_str()
                                .context("a text block has no `text`")?,
                        );
                    }
                    Some("image") => {
                        let data = block["source"]["data"].as_str();
                        let data = data.context("an image needs a base64 `source`")?;
                        images.push(picture_from_base64(data)?);
                    }
                    _ => bail!(
                        "a message holds text and image blocks, not {}",
                        block["type"]
                    ),
                }
            }
        }
        _ => bail!("`message.content` is a string or a list of blocks"),
    }
    let mut message = Message::new(texts.join("\n\n"));
    message.images = images;
    ensure!(
        !message.text.trim().is_empty() || !message.images.is_empty(),
        "the message is empty"
    );
    Ok(message)
}
