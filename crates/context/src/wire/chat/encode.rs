//! From a request to a Chat Completions body.

use serde_json::{Value, json};

use super::reasoning;
use crate::view::{Block, Entry, Round};
use crate::wire::call_ids;
use crate::wire::concessions::Concession;
use crate::wire::content::{cache_marker, data_url, input_object, result_text};
use crate::wire::json::{list, object, text};
use crate::{BodyOptions, Call, Outcome, Part, Request, Tool, log};

/// What Google says to send for a call that has no signature of Gemini's.
const PLACEHOLDER_SIGNATURE: &str = "skip_thought_signature_validator";

pub(in crate::wire) fn body(request: &Request<'_>, options: &BodyOptions) -> Value {
    let output_cap = options.output_cap(request).0;
    let cap_is_renamed = options.has_conceded(Concession::RenamedOutputCap);

    let mut body = json!({"model": request.model.id});
    if !cap_is_renamed {
        body["max_tokens"] = output_cap.into();
    }
    body["stream"] = options.stream.into();
    if options.stream {
        options.set_unless_refused(&mut body, "stream_options", json!({"include_usage": true}));
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(definition).collect();
    }
    body["messages"] = messages(request, options).into();
    if let Some(effort) = effort(options) {
        body["reasoning_effort"] = effort.into();
    }
    if cap_is_renamed {
        body["max_completion_tokens"] = output_cap.into();
    }
    body
}

/// A server may refuse the effort and then its absence, or the reverse, so the later word holds.
fn effort(options: &BodyOptions) -> Option<&str> {
    for concession in options.concessions.iter().rev() {
        match concession {
            Concession::ReasoningOff => return Some("none"),
            Concession::Without("reasoning_effort") => return None,
            _ => {}
        }
    }
    options.effort.as_deref()
}

fn definition(tool: &Tool) -> Value {
    let function = json!({
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
    });
    object([("type", "function".into()), ("function", function)])
}

fn messages(request: &Request<'_>, options: &BodyOptions) -> Vec<Value> {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(system_message(request, options));
    }
    for (index, entry) in request.all_entries().enumerate() {
        if let Some(round) = entry.as_round() {
            messages.push(assistant_message(round, entry, options));
        }
        for block in entry.blocks() {
            match block {
                Block::Text(text) => {
                    add_to_user_turn(&mut messages, json!({"type": "text", "text": text}));
                }
                Block::Result(outcome) => messages.push(tool_message(outcome, entry, options)),
                Block::Image(_) | Block::Part(_) => {}
            }
        }
        // A tool message holds only text, so images follow as the user's.
        for image in entry.images() {
            let part = json!({"type": "image_url", "image_url": {"url": data_url(image)}});
            add_to_user_turn(&mut messages, part);
        }
        if options.chat_markers
            && let Some(marker) = cache_marker(request, options, index + 1)
            && let Some(holder) = messages.last_mut().and_then(marker_holder)
        {
            holder["cache_control"] = marker;
        }
    }
    if options.has_conceded(Concession::AlternatingRoles) {
        return join_user_text_to_results(messages);
    }
    messages
}

fn system_message(request: &Request<'_>, options: &BodyOptions) -> Value {
    if options.chat_markers
        && let Some(marker) = cache_marker(request, options, 0)
    {
        let mut parts = Vec::new();
        for text in request.system.iter() {
            parts.push(json!({"type": "text", "text": text}));
        }
        // Only the first block is the same for every conversation.
        parts[0]["cache_control"] = marker;
        return json!({"role": "system", "content": parts});
    }
    json!({"role": "system", "content": request.system.join("\n\n")})
}

/// Where a marker after `message` goes. A gateway makes one block of a tool's message, and Claude
/// takes no marker inside that block.
fn marker_holder(message: &mut Value) -> Option<&mut Value> {
    match text(&message["role"]) {
        "tool" => Some(message),
        "user" => message["content"].as_array_mut()?.last_mut(),
        _ => None,
    }
}

fn assistant_message(round: &Round, entry: &Entry, options: &BodyOptions) -> Value {
    let omits_reasoning = options.has_conceded(Concession::NoPastReasoning);
    let mut message = json!({"role": "assistant", "content": log::prose(&round.parts)});
    let mut calls = Vec::new();
    for part in &round.parts {
        match part {
            Part::Thinking(Value::Object(kept)) if !omits_reasoning => {
                reasoning::put_back(&mut message, kept);
            }
            Part::Call(call) => calls.push(tool_call(call, entry, options)),
            Part::Thinking(_) | Part::Text(_) => {}
        }
    }
    // Of parallel calls, only the first is signed.
    if options.has_conceded(Concession::PlaceholderSignatures)
        && let Some(first) = calls.first_mut()
        && first.get("extra_content").is_none()
    {
        first["extra_content"] = json!({"google": {"thought_signature": PLACEHOLDER_SIGNATURE}});
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    if options.has_conceded(Concession::BlankReasoning) && !message["reasoning_content"].is_string()
    {
        message["reasoning_content"] = "".into();
    }
    message
}

fn tool_call(call: &Call, entry: &Entry, options: &BodyOptions) -> Value {
    let id = call_ids::as_sent(entry, &call.id, options);
    let function = json!({"name": call.name, "arguments": input_object(call).to_string()});
    let mut encoded = json!({"id": id, "type": "function", "function": function});
    call_ids::add_opaque_fields(&mut encoded, call);
    encoded
}

fn tool_message(outcome: &Outcome, entry: &Entry, options: &BodyOptions) -> Value {
    let id = call_ids::as_sent(entry, &outcome.call, options);
    json!({"role": "tool", "tool_call_id": id, "content": result_text(outcome)})
}

/// Many models' chat templates refuse two user messages in a row, so an open one is extended.
fn add_to_user_turn(messages: &mut Vec<Value>, part: Value) {
    if let Some(last) = messages.last_mut()
        && last["role"] == "user"
        && let Some(parts) = last["content"].as_array_mut()
    {
        parts.push(part);
    } else {
        messages.push(object([
            ("role", "user".into()),
            ("content", vec![part].into()),
        ]));
    }
}

/// Moves each user message that follows a tool's into that one, unless it holds an image.
fn join_user_text_to_results(messages: Vec<Value>) -> Vec<Value> {
    let mut joined: Vec<Value> = Vec::new();
    for message in messages {
        let parts = list(&message["content"]);
        if let Some(result) = joined.last_mut()
            && result["role"] == "tool"
            && message["role"] == "user"
            && parts.iter().all(|part| part["type"] == "text")
        {
            let mut texts = vec![text(&result["content"])];
            texts.extend(parts.iter().map(|part| text(&part["text"])));
            result["content"] = texts.join("\n\n").into();
        } else {
            joined.push(message);
        }
    }
    joined
}
