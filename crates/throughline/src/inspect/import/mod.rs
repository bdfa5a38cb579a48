//! Tells whose log a file is, and reads it. No line of a log is trusted to be what it should.

mod build;
mod claude;
mod codex;
mod own;
mod pi;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use chrono::DateTime;
use serde_json::Value;
use throughline_context::{Model, Timestamp, Tokens, Usage};

use super::log::{Agent, Log, label};
use crate::base::json;
use crate::transport::ModelTable;

pub fn read(path: &Path, table: &ModelTable) -> Result<Log> {
    ensure!(
        path.extension().is_none_or(|end| end != "zst"),
        "{} is compressed: unpack it with `zstd -d` first",
        path.display()
    );
    let mut importer = Importer {
        table,
        models: HashMap::new(),
        skipped: 0,
    };
    let bytes = load(path)?;
    let Some(agent) = records(&bytes).flatten().find_map(|line| recognise(&line)) else {
        bail!(
            "{} is not a log of Throughline, Claude Code, Codex or pi: it holds none of their records",
            path.display()
        )
    };
    let mut threads = match agent {
        Agent::Throughline => importer.own(path, &bytes)?,
        Agent::ClaudeCode => importer.claude(path, &bytes)?,
        Agent::Codex => vec![importer.codex(&bytes)],
        Agent::Pi => vec![importer.pi(&bytes)],
    };
    threads.retain(|thread| thread.steps.iter().any(|step| step.response().is_some()));
    Ok(Log {
        agent,
        threads,
        skipped: importer.skipped,
    })
}

fn recognise(line: &Value) -> Option<Agent> {
    Some(match line["type"].as_str().unwrap_or_default() {
        _ if line["throughline"].is_u64() || (line["id"].is_u64() && line["at"].is_u64()) => {
            Agent::Throughline
        }
        "session_meta" | "response_item" | "event_msg" | "turn_context" => Agent::Codex,
        "message" if line["role"].is_string() => Agent::Codex,
        "message" if line["message"].is_object() => Agent::Pi,
        "session" if line["id"].is_string() => Agent::Pi,
        "user" | "assistant" if line["message"].is_object() => Agent::ClaudeCode,
        _ => return None,
    })
}

struct Importer<'a> {
    table: &'a ModelTable,
    models: HashMap<String, Rc<Model>>,
    skipped: usize,
}

impl Importer<'_> {
    /// The records in `bytes`. Other lines are counted as skipped.
    fn lines(&mut self, bytes: &[u8]) -> Vec<Value> {
        records(bytes)
            .inspect(|record| self.skipped += usize::from(record.is_none()))
            .flatten()
            .collect()
    }

    /// The model that a log calls `name`. One that is not in the table has no prices.
    fn model(&mut self, name: Option<&str>) -> Rc<Model> {
        let name = label(
            name.filter(|name| !name.trim().is_empty())
                .unwrap_or("unknown"),
        );
        let resolve = |name: &String| {
            let choice = self
                .table
                .resolve(name)
                .or_else(|_| self.table.resolve(&format!("chat/{name}")));
            Rc::new(
                choice.map_or_else(|_| Model::new(name, Tokens(200_000)), |choice| choice.model),
            )
        };
        Rc::clone(self.models.entry(name).or_insert_with_key(resolve))
    }
}

fn load(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Each line that is not blank, or `None` where it is not a JSON object.
fn records(bytes: &[u8]) -> impl Iterator<Item = Option<Value>> {
    let lines = bytes
        .split(|&byte| byte == b'\n')
        .map(|line| line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line));
    let parse = |line| {
        json::parse(&String::from_utf8_lossy(line))
            .ok()
            .filter(Value::is_object)
    };
    lines
        .filter(|line| !line.trim_ascii().is_empty())
        .map(parse)
}

/// An RFC 3339 date, or milliseconds since the epoch.
fn time(value: &Value) -> Option<Timestamp> {
    let parsed = || {
        DateTime::parse_from_rfc3339(value.as_str()?)
            .ok()?
            .timestamp_millis()
            .try_into()
            .ok()
    };
    value.as_u64().or_else(parsed).map(Timestamp)
}

fn count(value: &Value) -> Option<Tokens> {
    value.as_u64().map(Tokens)
}

/// Usage whose parts do not overlap, except that `long` is part of `written`. A request that was aborted or failed
/// is logged with zeros, which say nothing.
fn usage([fresh, read, written, long, output]: [&Value; 5]) -> Option<Usage> {
    let [fresh, written, long, output] =
        [fresh, written, long, output].map(|n| count(n).unwrap_or_default());
    let mut usage = Usage::new(fresh, count(read), written - long, output);
    usage.written_long = long.min(written);
    (usage.prompt() > Tokens(0)).then_some(usage)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
