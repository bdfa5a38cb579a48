//! `--output-format json` and `stream-json`, in Claude Code's shapes.

use std::cell::RefCell;
use std::io;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};
use throughline_context::{Part, Reply, Stop, Trigger, Usage};

use super::print_json;
use crate::agent::{Agent, End, Finish, Notice, Source, Spend};
use crate::cli::OutputFormat;

pub struct JsonOutput {
    format: OutputFormat,
    started: Instant,
    session: RefCell<Option<String>>,
    stop_reason: RefCell<Value>,
}

impl JsonOutput {
    pub fn new(format: OutputFormat) -> Self {
        Self {
            format,
            started: Instant::now(),
            session: RefCell::default(),
            stop_reason: RefCell::default(),
        }
    }

    pub fn init(&self, agent: &Agent) {
        self.session.replace(Some(agent.id().to_owned()));
        let shared = agent.shared();
        let servers = shared
            .host
            .servers
            .statuses()
            .into_iter()
            .map(|(name, status)| json!({"name": name, "status": status}));
        self.stream(|| {
            json!({
                "type": "system",
                "subtype": "init",
                "cwd": shared.host.dirs.cwd.to_string_lossy(),
                "model": agent.context().model().id,
                "tools": agent.context().tools().iter().map(|tool| &tool.name).collect::<Vec<_>>(),
                "mcp_servers": servers.collect::<Vec<_>>(),
                "permissionMode": shared.guard.mode().name(),
                "slash_commands": agent.commands().into_iter().map(|(name, _)| name).collect::<Vec<_>>(),
                "skills": crate::agent::skills::commands(agent).into_iter().map(|(name, _)| name).collect::<Vec<_>>(),
                "output_style": shared.host.settings.get::<String>("outputStyle").ok().flatten().unwrap_or("default".to_owned()),
                "throughline_version": env!("CARGO_PKG_VERSION"),
            })
        });
    }

    pub fn notice(&self, source: &Source, notice: &Notice) {
        let parent = &source.parent_call;
        match notice {
            Notice::Replied { reply, model } => {
                if parent.is_none() {
                    self.stop_reason.replace(stop_reason(reply).into());
                }
                let id = format!("msg_{}_{}", source.session, reply.sent.at.0);
                for block in reply.parts.iter().filter(|_| self.format == OutputFormat::StreamJson).filter_map(block) {
                    let message = json!({
                        "id": id, "type": "message", "role": "assistant", "model": model, "content": [block],
                        "stop_reason": stop_reason(reply), "usage": usage(&reply.usage.unwrap_or_default()),
                    });
                    self.stream(|| json!({"type": "assistant", "message": message, "parent_tool_use_id": parent}));
                }
            }
            Notice::Returned { outcome, .. } => self.stream(|| {
                let result =
                    json!({"type": "tool_result", "tool_use_id": outcome.call, "content": outcome.text, "is_error": outcome.is_error});
                json!({"type": "user", "message": {"role": "user", "content": [result]}, "parent_tool_use_id": parent})
            }),
            Notice::Cut(cut) if parent.is_none() => self.stream(|| {
                let trigger = if cut.trigger == Trigger::Manual { "manual" } else { "auto" };
                let metadata = json!({"trigger": trigger, "pre_tokens": cut.before, "post_tokens": cut.after, "layer": cut.layer});
                json!({"type": "system", "subtype": "compact_boundary", "compact_metadata": metadata})
            }),
            Notice::Miss(miss) => self.stream(|| {
                json!({
                    "type": "system", "subtype": "cache_miss", "cause": miss.cause, "planned": miss.cause.is_planned(),
                    "tokens": miss.tokens, "cost_usd": miss.cost, "message": miss.to_string(), "parent_tool_use_id": parent,
                })
            }),
            Notice::LowHitRate(low) => self.stream(|| {
                json!({"type": "system", "subtype": "low_cache_hit_rate", "hit_rate": low.rate, "threshold": low.threshold})
            }),
            _ => {}
        }
    }

    pub fn result(&self, finish: &Result<Finish>, agent: Option<&Agent>) -> io::Result<()> {
        if self.format == OutputFormat::Text {
            return Ok(());
        }
        let spend = agent
            .map(|agent| agent.shared().spend.borrow().clone())
            .unwrap_or_default();
        let (subtype, key, value) = match finish {
            Ok(Finish {
                end: End::Done,
                text,
            }) => ("success", "result", json!(text)),
            Ok(Finish {
                end: end @ End::MaxTurns(_),
                ..
            }) => ("error_max_turns", "errors", json!([end.to_string()])),
            Ok(Finish {
                end: end @ End::Budget(_),
                ..
            }) => ("error_max_budget_usd", "errors", json!([end.to_string()])),
            Ok(Finish { end, .. }) => {
                ("error_during_execution", "errors", json!([end.to_string()]))
            }
            Err(error) => (
                "error_during_execution",
                "errors",
                json!([format!("{error:#}")]),
            ),
        };
        let denials = spend
            .denials
            .iter()
            .map(|c| json!({"tool_name": c.name, "tool_use_id": c.id, "tool_input": c.input}));
        self.print(json!({
            "type": "result",
            "subtype": subtype,
            "is_error": subtype != "success",
            key: value,
            "num_turns": spend.turns,
            "duration_ms": self.started.elapsed().as_millis() as u64,
            "duration_api_ms": spend.waited.as_millis() as u64,
            "stop_reason": *self.stop_reason.borrow(),
            "total_cost_usd": spend.cost(),
            "usage": usage(&spend.usage()),
            "modelUsage": by_model(&spend),
            "permission_denials": denials.collect::<Vec<_>>(),
        }))
    }

    fn stream(&self, event: impl FnOnce() -> Value) {
        if self.format == OutputFormat::StreamJson {
            // A reader that has gone away is no reason to abandon the job half done.
            let _ = self.print(event());
        }
    }

    fn print(&self, mut event: Value) -> io::Result<()> {
        event["session_id"] = json!(*self.session.borrow());
        event["uuid"] = uuid::Uuid::new_v4().to_string().into();
        print_json(&event)
    }
}

fn block(part: &Part) -> Option<Value> {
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

fn by_model(spend: &Spend) -> Value {
    let rows = spend.models.iter().map(|(id, model)| {
        let row = json!({
            "inputTokens": model.usage.fresh,
            "outputTokens": model.usage.output,
            "cacheReadInputTokens": model.usage.read.unwrap_or_default(),
            "cacheCreationInputTokens": model.usage.written + model.usage.written_long,
            "costUSD": model.cost,
            "contextWindow": model.window,
        });
        (id.clone(), row)
    });
    Value::Object(rows.collect())
}
