//! `--output-format json` and `stream-json`, in Claude Code's shapes. Scripts depend on these, so
//! fields and events may be added but never changed.

use std::collections::HashMap;
use std::io;
use std::time::Instant;

use serde_json::{Map, Value, json};
use throughline_context::{Decision, Miss, Outcome, Part, Reply, Stop, Trigger, Usage};

use super::partial::PartialReply;
use super::{HeadlessOptions, InputFormat, OutputFormat, RunEnd};
use crate::base::print::print_json;
use crate::session::protocol::{
    End, Notice, Opened, Options, Progress, Source, Spend, unwrap_dispatch,
};

/// The Agent SDK tells from this whether it can speak to us, and warns below this version.
const PROTOCOL_LEVEL: &str = "2.0.0";

pub struct JsonOutput {
    format: OutputFormat,
    has_partial_messages: bool,
    /// Whether the answer is JSON that fits a schema.
    is_structured: bool,
    /// Whether a call of an MCP tool is shown under that tool's name, which the SDK's users match on.
    unwraps_dispatch: bool,
    /// `None` until a conversation is open.
    session_id: Option<String>,
    /// The `init` event, kept up to date.
    init: Value,
    turn_started: Instant,
    spend_before_turn: Spend,
    /// Why the main agent's latest reply ended.
    stop_reason: Option<&'static str>,
    /// The replies that are being written, by the call that started their agent.
    partial_replies: HashMap<Option<String>, PartialReply>,
}

impl JsonOutput {
    pub fn new(headless: &HeadlessOptions, options: &Options) -> Self {
        Self {
            format: headless.output,
            has_partial_messages: headless.has_partial_messages,
            is_structured: options.output_schema.is_some(),
            unwraps_dispatch: headless.input == InputFormat::StreamJson,
            session_id: None,
            init: json!({}),
            turn_started: Instant::now(),
            spend_before_turn: Spend::default(),
            stop_reason: None,
            partial_replies: HashMap::new(),
        }
    }

    /// A command such as `/rewind` opens a second conversation, which only changes the id.
    pub fn print_opened(&mut self, opened: &Opened) {
        let is_first = self.session_id.is_none();
        self.note_opened(opened);
        if is_first && self.format == OutputFormat::StreamJson {
            self.print_init();
        }
    }

    pub fn note_opened(&mut self, opened: &Opened) {
        self.session_id = Some(opened.id.clone());
        self.init = init_event(opened);
    }

    pub fn note_model(&mut self, id: &str) {
        self.init["model"] = json!(id);
    }

    pub fn print_init(&self) {
        self.print_event(self.init.clone());
    }

    /// The next result counts from here. `spend` is what the session has used so far.
    pub fn begin_turn(&mut self, spend: &Spend) {
        self.turn_started = Instant::now();
        self.spend_before_turn = spend.clone();
        self.stop_reason = None;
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
            Notice::ModeChanged(mode) => self.init["permissionMode"] = json!(mode.name()),
            Notice::Status(status) if is_main_agent => self.note_model(&status.model),
            Notice::Progress(Progress::Retrying(_)) => self.stop_partial_reply(&source.parent_call),
            Notice::Progress(progress) if self.has_partial_messages => {
                let model = self.init["model"].as_str().unwrap_or_default().to_owned();
                self.add_to_partial_reply(source, &model, |partial| partial.add(progress));
            }
            Notice::Replied { reply, model } => self.print_reply(source, reply.clone(), model),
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

    fn print_reply(&mut self, source: &Source, mut reply: Reply, model: &str) {
        for part in &mut reply.parts {
            if self.unwraps_dispatch
                && let Part::Call(call) = part
            {
                *call = unwrap_dispatch(call.clone());
            }
        }
        let mut id = format!("msg_{}_{}", source.session, reply.sent.at.0);
        if self.has_partial_messages {
            let used = usage(&reply.usage.unwrap_or_default());
            self.add_to_partial_reply(source, model, |partial| {
                partial.complete(&reply, stop_reason(&reply), used)
            });
            id = self.partial_replies[&source.parent_call].id.clone();
        }
        for block in reply.parts.iter().filter_map(content_block) {
            self.print_event(assistant_event(source, &id, &reply, model, block));
        }
        self.stop_partial_reply(&source.parent_call);
    }

    fn add_to_partial_reply(
        &mut self,
        source: &Source,
        model: &str,
        add: impl FnOnce(&mut PartialReply),
    ) {
        let entry = self.partial_replies.entry(source.parent_call.clone());
        let partial = entry.or_insert_with(|| PartialReply::start(model));
        add(partial);
        let events = partial.take_events();
        self.print_stream_events(&source.parent_call, events);
    }

    fn stop_partial_reply(&mut self, parent_call: &Option<String>) {
        if let Some(partial) = self.partial_replies.remove(parent_call) {
            self.print_stream_events(parent_call, partial.stop());
        }
    }

    fn print_stream_events(&self, parent_call: &Option<String>, events: Vec<Value>) {
        for event in events {
            self.print_event(json!({
                "type": "stream_event",
                "event": event,
                "parent_tool_use_id": parent_call,
            }));
        }
    }

    pub fn print_result(&mut self, end: &RunEnd, spend: &Spend) -> io::Result<()> {
        for (parent_call, partial) in std::mem::take(&mut self.partial_replies) {
            self.print_stream_events(&parent_call, partial.stop());
        }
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
        if self.is_structured
            && let RunEnd::Success(text) = end
        {
            event["structured_output"] = serde_json::from_str(text).unwrap_or_default();
        }
        let before = &self.spend_before_turn;
        event["num_turns"] = json!(spend.turns - before.turns);
        event["duration_ms"] = json!(self.turn_started.elapsed().as_millis() as u64);
        event["duration_api_ms"] = json!((spend.waited - before.waited).as_millis() as u64);
        event["stop_reason"] = json!(self.stop_reason);
        event["total_cost_usd"] = json!(spend.cost());
        event["usage"] = usage_since(before, spend);
        event["modelUsage"] = usage_by_model(spend);
        event["permission_denials"] = denials(&spend.denials[before.denials.len()..]);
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
        commands.push(command.name.as_str());
        if command.is_skill {
            skills.push(&command.name);
        }
    }
    // These still work, and programs may look for them here.
    commands.extend(["summary", "uncompact"]);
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
        "claude_code_version": PROTOCOL_LEVEL,
    })
}

/// Each block of a reply is an event of its own, and they share the message's id.
fn assistant_event(source: &Source, id: &str, reply: &Reply, model: &str, block: Value) -> Value {
    json!({
        "type": "assistant",
        "message": {
            "id": id,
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

fn usage_since(before: &Spend, now: &Spend) -> Value {
    let earlier = usage(&before.usage());
    let mut counts = usage(&now.usage());
    for (name, count) in counts.as_object_mut().into_iter().flatten() {
        *count = json!(count.as_u64().unwrap_or(0) - earlier[name].as_u64().unwrap_or(0));
    }
    counts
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

fn denials(calls: &[throughline_context::Call]) -> Value {
    let mut denials = Vec::new();
    for call in calls {
        denials.push(json!({
            "tool_name": call.name,
            "tool_use_id": call.id,
            "tool_input": call.input,
        }));
    }
    Value::Array(denials)
}
