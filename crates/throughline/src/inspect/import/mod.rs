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
use throughline_context::{Model, Timestamp, Tokens};

use super::log::{Log, LogWriter, label};
use crate::base::json;
use crate::transport::ModelTable;

/// The window assumed for a model whose name cannot be resolved at all.
const UNKNOWN_WINDOW: Tokens = Tokens(200_000);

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
        LogWriter::Throughline => own::read(&mut importer, path, &bytes)?,
        LogWriter::ClaudeCode => claude::read(&mut importer, path, &bytes)?,
        LogWriter::Codex => vec![codex::read(&mut importer, &bytes)],
        LogWriter::Pi => vec![pi::read(&mut importer, &bytes)],
    };
    threads.retain(|thread| thread.steps.iter().any(|step| step.response().is_some()));
    Ok(Log {
        agent,
        threads,
        skipped: importer.skipped,
    })
}

fn recognise(line: &Value) -> Option<LogWriter> {
    let is_our_header = line["throughline"].is_u64();
    let is_our_record = line["id"].is_u64() && line["at"].is_u64();
    if is_our_header || is_our_record {
        return Some(LogWriter::Throughline);
    }
    Some(match string(&line["type"]) {
        "session_meta" | "response_item" | "event_msg" | "turn_context" => LogWriter::Codex,
        "message" if line["role"].is_string() => LogWriter::Codex,
        "message" if line["message"].is_object() => LogWriter::Pi,
        "session" if line["id"].is_string() => LogWriter::Pi,
        "user" | "assistant" if line["message"].is_object() => LogWriter::ClaudeCode,
        _ => return None,
    })
}

/// What the readers of every format share.
struct Importer<'a> {
    table: &'a ModelTable,
    models: HashMap<String, Rc<Model>>,
    skipped: usize,
}

impl Importer<'_> {
    /// The records in `bytes`. Other lines are counted as skipped.
    fn lines(&mut self, bytes: &[u8]) -> Vec<Value> {
        let mut lines = Vec::new();
        for record in records(bytes) {
            match record {
                Some(line) => lines.push(line),
                None => self.skipped += 1,
            }
        }
        lines
    }

    /// The model that a log calls `name`. One that is not in the table has no prices.
    fn model(&mut self, name: Option<&str>) -> Rc<Model> {
        let given = name.filter(|name| !name.trim().is_empty());
        let name = label(given.unwrap_or("unknown"));
        if let Some(known) = self.models.get(&name) {
            return Rc::clone(known);
        }
        // Other agents log a bare id, and any id can follow this prefix.
        let choice = self
            .table
            .resolve(&name)
            .or_else(|_| self.table.resolve(&format!("chat/{name}")));
        let model = Rc::new(match choice {
            Ok(choice) => choice.model,
            Err(_) => Model::new(&name, UNKNOWN_WINDOW),
        });
        self.models.insert(name, Rc::clone(&model));
        model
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
    if let Some(milliseconds) = value.as_u64() {
        return Some(Timestamp(milliseconds));
    }
    let date = DateTime::parse_from_rfc3339(value.as_str()?).ok()?;
    date.timestamp_millis().try_into().ok().map(Timestamp)
}

fn count(value: &Value) -> Option<Tokens> {
    value.as_u64().map(Tokens)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
