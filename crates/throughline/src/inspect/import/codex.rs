//! Codex's rollouts: what the model saw, one item a line, with usage in separate events.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use serde_json::{Value, json};
use throughline_context::{Call, Kind, Model, Origin, Part, Tokens, Usage, Wire};

use super::build::{Builder, text, thinking};
use super::rollouts::{Relatives, RolloutHead};
use super::{Importer, Records, count, string};
use crate::inspect::labels::Title;
use crate::inspect::log::{CallKey, Response, Thread};

/// The conversation at `path`, then its subagents'.
pub(super) fn read(
    importer: &mut Importer,
    path: &Path,
    relatives: &Relatives,
) -> Result<Vec<Thread>> {
    let Some(head) = RolloutHead::read(path) else {
        let founder = path.display().to_string();
        let thread = read_thread(importer, path, &founder, &HashSet::new())?;
        return Ok(vec![thread]);
    };
    let mut family = RolloutFamily {
        relatives,
        founder: relatives.founder(&head),
        visited: HashSet::new(),
        threads: Vec::new(),
    };
    family.add(importer, &head, &HashSet::new())?;
    Ok(family.threads)
}

/// A conversation and its subagents, to any depth.
struct RolloutFamily<'a> {
    relatives: &'a Relatives,
    founder: &'a str,
    /// The ids of the conversations read so far. Damaged logs may name each other as parents.
    visited: HashSet<String>,
    threads: Vec<Thread>,
}

impl RolloutFamily<'_> {
    /// `inherited` holds the calls of the conversation's ancestors, which its log may start with.
    fn add(
        &mut self,
        importer: &mut Importer,
        head: &RolloutHead,
        inherited: &HashSet<CallKey>,
    ) -> Result<()> {
        if !self.visited.insert(head.id.clone()) {
            return Ok(());
        }
        let thread = read_thread(importer, &head.path, self.founder, inherited)?;
        let children = self.relatives.spawned_by(&head.id);
        let mut passed_on = HashSet::new();
        if !children.is_empty() {
            passed_on.extend(inherited);
            passed_on.extend(thread.steps.iter().filter_map(|step| step.response()?.key));
        }
        self.threads.push(thread);
        for child in children {
            importer.subagent_files.push(child.path.clone());
            self.add(importer, child, &passed_on)?;
        }
        Ok(())
    }
}

fn read_thread(
    importer: &mut Importer,
    path: &Path,
    founder: &str,
    inherited: &HashSet<CallKey>,
) -> Result<Thread> {
    // Two facts are needed before the lines that give them. Both nearly always come early.
    let mut first_model = None;
    let mut reports_usage = false;
    let mut records = Records::open(path)?;
    while (first_model.is_none() || !reports_usage)
        && let Some(line) = records.read::<Value>()?
    {
        if first_model.is_none() && line["type"] == "turn_context" {
            first_model = Some(importer.model(line["payload"]["model"].as_str()));
        }
        reports_usage |= line["payload"]["info"]["last_token_usage"].is_object();
    }

    let mut rollout = Rollout {
        builder: Builder::new(importer.keep),
        founder,
        inherited,
        model: first_model.unwrap_or_else(|| importer.model(None)),
        effort: String::new(),
        open_response: None,
        own_history_from: 0,
        is_copying: false,
        last_text: None,
        running_total: Value::Null,
        reports_usage,
    };
    let mut records = Records::open(path)?;
    while let Some(line) = records.read()? {
        rollout.add_line(importer, &line);
    }
    importer.skipped += records.skipped;
    Ok(rollout.builder.thread)
}

struct Rollout<'a> {
    builder: Builder,
    /// The id of the conversation that this one descends from, or its own.
    founder: &'a str,
    inherited: &'a HashSet<CallKey>,
    model: Rc<Model>,
    effort: String,
    /// The step that the model's next item belongs to. Versions differ on whether a response's
    /// usage comes before or after its items.
    open_response: Option<usize>,
    /// In a subagent's log, the lines with a lower ordinal are copies of its parent's.
    own_history_from: u64,
    /// Whether the line being read is one of those.
    is_copying: bool,
    /// What the latest response ended with, if that was text.
    last_text: Option<String>,
    /// An event that repeats this total is not a new call.
    running_total: Value,
    /// In a log that does not, only a result tells that a response is over.
    reports_usage: bool,
}

impl Rollout<'_> {
    fn add_line(&mut self, importer: &mut Importer, line: &Value) {
        let payload = &line["payload"];
        self.builder.stamp(&line["timestamp"], &payload["cwd"]);
        if self.is_copying {
            // What was said so far was said to the parent.
            self.builder.thread.title = Title::None;
        }
        let ordinal = line["ordinal"].as_u64();
        self.is_copying = ordinal.is_some_and(|ordinal| ordinal < self.own_history_from);
        match (string(&line["type"]), string(&payload["type"])) {
            ("session_meta", _) => {
                // The parent's own first line is among the copies.
                if !self.is_copying {
                    let start = &payload["subagent_history_start_ordinal"];
                    self.own_history_from = start.as_u64().unwrap_or(0);
                }
                self.builder
                    .frame(payload["base_instructions"]["text"].as_str(), &[]);
            }
            ("turn_context", _) => {
                self.model = importer.model(payload["model"].as_str());
                self.effort = payload["effort"].to_string();
            }
            ("response_item", _) => self.add_item(payload),
            ("compacted", _) => self.compact(payload),
            ("event_msg", "token_count") => self.add_usage(&payload["info"]),
            ("event_msg", "thread_rolled_back") => {
                self.roll_back(payload["num_turns"].as_u64().unwrap_or(0));
            }
            // The oldest rollouts have no envelope.
            _ if payload.is_null() => self.add_item(line),
            _ => {}
        }
    }

    fn add_item(&mut self, item: &Value) {
        match string(&item["type"]) {
            "message" if item["role"] != "assistant" => {
                self.open_response = None;
                self.add_message(item, "");
            }
            "function_call_output" | "custom_tool_call_output" => {
                self.open_response = if self.reports_usage {
                    self.awaiting_usage()
                } else {
                    None
                };
                self.builder
                    .result(string(&item["call_id"]), &item["output"], false);
            }
            _ => {
                let Some(part) = part_of_response(item) else {
                    return;
                };
                let step = match self.open_response {
                    Some(step) => step,
                    None => self.start_response(),
                };
                self.last_text = match &part {
                    Part::Text(text) => Some(text.clone()),
                    _ => None,
                };
                self.builder.part(step, part);
            }
        }
    }

    /// Adds a message that is not the model's. After a compaction, one of them is its `summary`.
    fn add_message(&mut self, item: &Value, summary: &str) {
        let said = text(&item["content"]);
        if said == summary {
            self.builder.summary(&said);
        } else if item["role"] == "user" {
            self.builder.user(&item["content"]);
        } else {
            self.builder.note(
                Kind::Instructions,
                Origin::System,
                "developer message",
                &said,
            );
        }
    }

    fn start_response(&mut self) -> usize {
        self.last_text = None;
        let step = self.builder.respond(Response {
            is_inherited: self.is_copying,
            settings: self.effort.clone(),
            ..Response::new(Rc::clone(&self.model), None)
        });
        self.open_response = Some(step);
        step
    }

    /// The open response, if its usage has not come yet.
    fn awaiting_usage(&self) -> Option<usize> {
        let step = self.open_response?;
        let response = self.builder.thread.steps[step].response()?;
        response.usage.is_none().then_some(step)
    }

    fn add_usage(&mut self, info: &Value) {
        let last = &info["last_token_usage"];
        let total = &info["total_token_usage"];
        let prompt = count(&last["input_tokens"]).unwrap_or_default();
        if prompt == Tokens(0) || (total.is_object() && *total == self.running_total) {
            return;
        }
        self.running_total = total.clone();
        let usage = Usage::inclusive(
            prompt,
            count(&last["cached_input_tokens"]),
            count(&last["cache_write_input_tokens"]).unwrap_or_default(),
            count(&last["output_tokens"]).unwrap_or_default(),
        );
        // A copied call is given a new time, so only its counts tell it from the family's others.
        let sums = ["input_tokens", "output_tokens", "total_tokens"].map(|key| count(&total[key]));
        let identity = format!("{} {sums:?} {usage:?}", self.founder);
        let key = total.is_object().then(|| CallKey::new(identity));
        let is_inherited = key.is_some_and(|key| self.inherited.contains(&key));
        if is_inherited {
            // Earlier versions do not say where the copies end.
            self.builder.thread.title = Title::None;
        }
        let step = match self.awaiting_usage() {
            Some(step) => {
                self.open_response = None;
                step
            }
            None => self.start_response(),
        };
        if let Some(response) = self.builder.response(step) {
            response.usage = Some(usage);
            response.key = key;
            response.is_inherited = is_inherited;
        }
    }

    fn compact(&mut self, payload: &Value) {
        let summary = string(&payload["message"]);
        // The request for the summary is logged like any other.
        if let Some(step) = self.builder.thread.head
            && let Some(response) = self.builder.response(step)
            && let Some(text) = &self.last_text
            && summary.ends_with(text.as_str())
        {
            response.aside = Some("summary".to_owned());
        }
        self.open_response = None;
        self.builder.compact("compaction", &[]);
        match payload["replacement_history"].as_array() {
            Some(history) => {
                for item in history.iter().filter(|item| item["type"] == "message") {
                    self.add_message(item, summary);
                }
            }
            None => self.builder.summary(summary),
        }
        self.builder.fold_into_compaction();
    }

    /// Goes back to before the user's last `turns` messages.
    fn roll_back(&mut self, turns: u64) {
        let thread = &mut self.builder.thread;
        let earliest = thread
            .lineage(thread.head)
            .filter(|&step| thread.steps[step].is_user())
            .take(usize::try_from(turns).unwrap_or(usize::MAX))
            .last();
        if let Some(earliest) = earliest {
            thread.head = thread.steps[earliest].parent;
            self.open_response = None;
        }
    }
}

/// An item that the model wrote. Most are the Responses API's own; Codex's tools add two kinds.
fn part_of_response(item: &Value) -> Option<Part> {
    let call = |name, input| Part::Call(Call::new(string(&item["call_id"]), name, input));
    match string(&item["type"]) {
        // Only the summary can be read.
        "reasoning" => Some(thinking(&text(&item["summary"]))),
        "custom_tool_call" => Some(call(string(&item["name"]), json!({"input": item["input"]}))),
        "local_shell_call" => Some(call("shell", item["action"].clone())),
        // A message's attributes come first, as a part of their own, and mean nothing here.
        _ => Wire::Responses.parts(&json!([item])).pop(),
    }
}
