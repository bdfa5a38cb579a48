//! `--output-format json` and `stream-json`, in Claude Code's shapes. Scripts depend on these, so
//! fields and events may be added but never changed.

use std::io;
use std::time::Instant;

use serde_json::{Map, Value, json};
use throughline_context::{Decision, Miss, Outcome, Part, Reply, Stop, Trigger, Usage};

use super::{OutputFormat, RunEnd};
use crate::base::print::print_json;
use crate::session::protocol::{End, Notice, Opened, Source, Spend};

pub struct JsonOutput {
    format: OutputFormat,
    started: Instant,
    /// `None` until a conversation is open.
    session_id: Option<String>,
    /// Why the main agent's latest reply ended.
    stop_reason: Option<&'static str>,
}

impl JsonOutput {
    pub fn new(format: OutputFormat) -> Self {
        Self {
            format,
            started: Instant::now(),
            session_id: None,
            stop_reason: None,
        }
    }

    /// A command such as `/rewind` opens a second conversation, which only changes the id.
    pub fn print_opened(&mut self, opened: &Opened) {
        let is_first = self.session_id.is_none();
        self.session_id = Some(opened.id.clone());
        if is_first && self.format == OutputFormat::StreamJson {
            self.print_event(init_event(opened));
        }
    }

    pub fn print_notice(&mut self, source: &Source, notice: &Notice) {
        let is_main_agent = source.parent_call.is_none();
        if is_main_agent && let Notice::Replied { reply, .. } = notice {
            self.stop_reason = Some(stop_reason(reply));
        }
        if self.format != OutputFormat::StreamJson {
            return;
        }
        match notice {
            Notice::Replied { reply, model } => {
                for block in reply.parts.iter().filter_map(content_block) {
                    self.print_event(assistant_event(source, reply, model, block));
                }
            }
            Notice::Returned { outcome, .. } => {
                self.print_event(tool_result_event(source, outcome));
            }
            Notice::Cut(decision) if is_main_agent => self.print_event(cut_event(decision)),
            Notice::Miss(miss) => self.print_event(miss_event(source, miss)),
            Notice::LowHitRate(low) => self.print_event(json!({
                "type": "system",
                "subtype": "low_cache_hit_rate",
                "hit_rate": low.rate,
                "threshold": low.threshold,
            })),
            _ => {}
        }
    }

    pub fn print_result(&self, end: &RunEnd, spend: &Spend) -> io::Result<()> {
        if self.format == OutputFormat::Text {
            return Ok(());
        }
        let subtype = match end {
            RunEnd::Success(_) => "success",
            RunEnd::Stopped(End::MaxTurns(_)) => "error_max_turns",
            RunEnd::Stopped(End::Budget(_)) => "error_max_budget_usd",
            _ => "error_during_execution",
        };
        let is_error = !matches!(end, RunEnd::Success(_));
        let mut event = json!({"type": "result", "subtype": subtype, "is_error": is_error});
        if is_error {
            event["errors"] = json!([end.text()]);
        } else {
            event["result"] = json!(end.text());
        }
        event["num_turns"] = json!(spend.turns);
        event["duration_ms"] = json!(self.started.elapsed().as_millis() as u64);
        event["duration_api_ms"] = json!(spend.waited.as_millis() as u64);
        event["stop_reason"] = json!(self.stop_reason);
        event["total_cost_usd"] = json!(spend.cost());
        event["usage"] = usage(&spend.usage());
        event["modelUsage"] = usage_by_model(spend);
        event["permission_denials"] = denials(spend);
        print_json(&self.with_ids(event))
    }

    fn print_event(&self, event: Value) {
        // A reader that has gone away is no reason to abandon the job half done.
        let _ = print_json(&self.with_ids(event));
    }

    fn with_ids(&self, mut event: Value) -> Value {
        event["session_id"] = json!(self.session_id);
        event["uuid"] = json!(uuid::Uuid::new_v4().to_string());
        event
    }
}

fn init_event(opened: &Opened) -> Value {
    let mut servers = Vec::new();
    for server in &opened.servers {
        servers.push(json!({"name": server.name, "status": server.state}));
    }
    let mut commands = Vec::new();
    let mut skills = Vec::new();
    for command in &opened.commands {
        commands.push(&command.name);
        if command.is_skill {
            skills.push(&command.name);
        }
    }
    json!({
        "type": "system",
        "subtype": "init",
        "cwd": opened.cwd.to_string_lossy(),
        "model": opened.model.id,
        "tools": opened.tools,
        "mcp_servers": servers,
        "permissionMode": opened.mode.name(),
        "slash_commands": commands,
        "skills": skills,
        "output_style": opened.output_style.as_deref().unwrap_or("default"),
        "throughline_version": env!("CARGO_PKG_VERSION"),
    })
}

/// Each block of a reply is an event of its own, and they share the message's id.
fn assistant_event(source: &Source, reply: &Reply, model: &str, block: Value) -> Value {
    json!({
        "type": "assistant",
        "message": {
            "id": format!("msg_{}_{}", source.session, reply.sent.at.0),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [block],
            "stop_reason": stop_reason(reply),
            "usage": usage(&reply.usage.unwrap_or_default()),
        },
        "parent_tool_use_id": source.parent_call,
    })
}

fn tool_result_event(source: &Source, outcome: &Outcome) -> Value {
    let result = json!({
        "type": "tool_result",
        "tool_use_id": outcome.call,
        "content": outcome.text,
        "is_error": outcome.is_error,
    });
    json!({
        "type": "user",
        "message": {"role": "user", "content": [result]},
        "parent_tool_use_id": source.parent_call,
    })
}

fn cut_event(decision: &Decision) -> Value {
    let trigger = match decision.trigger {
        Trigger::Manual => "manual",
        _ => "auto",
    };
    json!({
        "type": "system",
        "subtype": "compact_boundary",
        "compact_metadata": {
            "trigger": trigger,
            "pre_tokens": decision.before,
            "post_tokens": decision.after,
            "layer": decision.layer,
        },
    })
}

fn miss_event(source: &Source, miss: &Miss) -> Value {
    json!({
        "type": "system",
        "subtype": "cache_miss",
        "cause": miss.cause,
        "planned": miss.cause.is_planned(),
        "tokens": miss.tokens,
        "cost_usd": miss.cost,
        "message": miss.to_string(),
        "parent_tool_use_id": source.parent_call,
    })
}

fn content_block(part: &Part) -> Option<Value> {
    match part {
        Part::Text(text) => Some(json!({"type": "text", "text": text})),
        Part::Call(call) => {
            Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.input}))
        }
        Part::Thinking(block) if block["type"] == "thinking" => Some(block.clone()),
        _ => None,
    }
}

fn stop_reason(reply: &Reply) -> &'static str {
    match reply.stop {
        Stop::CutOff => "max_tokens",
        Stop::Paused => "pause_turn",
        Stop::Refused => "refusal",
        _ if reply.calls().next().is_some() => "tool_use",
        _ => "end_turn",
    }
}

fn usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.fresh,
        "cache_creation_input_tokens": usage.written + usage.written_long,
        "cache_read_input_tokens": usage.read.unwrap_or_default(),
        "output_tokens": usage.output,
    })
}

fn usage_by_model(spend: &Spend) -> Value {
    let mut rows = Map::new();
    for (id, model) in &spend.models {
        let row = json!({
            "inputTokens": model.usage.fresh,
            "outputTokens": model.usage.output,
            "cacheReadInputTokens": model.usage.read.unwrap_or_default(),
            "cacheCreationInputTokens": model.usage.written + model.usage.written_long,
            "costUSD": model.cost,
            "contextWindow": model.window,
        });
        rows.insert(id.clone(), row);
    }
    Value::Object(rows)
}

fn denials(spend: &Spend) -> Value {
    let mut denials = Vec::new();
    for call in &spend.denials {
        denials.push(json!({
            "tool_name": call.name,
            "tool_use_id": call.id,
            "tool_input": call.input,
        }));
    }
    Value::Array(denials)
}
