//! Tells whose log a file is, and reads it. No line of a log is trusted to be what it should.

mod build;
mod claude;
mod claude_line;
mod codex;
mod injected;
mod own;
mod pi;
mod records;
mod rollouts;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};
use chrono::DateTime;
use serde_json::Value;
use throughline_context::{Model, Timestamp, Tokens};

pub use self::records::Records;
use self::rollouts::{RolloutHead, RolloutIndex, is_rollout};
use super::labels::label;
use super::log::{Keep, Log, LogWriter};
use crate::transport::ModelTable;

/// The window assumed for a model whose name cannot be resolved at all.
const UNKNOWN_WINDOW: Tokens = Tokens(200_000);

/// Reads logs, on any number of threads.
pub struct LogReader<'a> {
    table: &'a ModelTable,
    keep: Keep,
    rollouts: RolloutIndex,
}

impl<'a> LogReader<'a> {
    pub fn new(table: &'a ModelTable, keep: Keep) -> Self {
        Self {
            table,
            keep,
            rollouts: RolloutIndex::default(),
        }
    }

    /// The conversation at `path`, with its subagents.
    pub fn read(&self, path: &Path) -> Result<Log> {
        let mut log = self.read_with_unanswered(path)?;
        log.threads
            .retain(|thread| thread.steps.iter().any(|step| step.response().is_some()));
        Ok(log)
    }

    /// The same, with the threads in which no model ever answered.
    pub fn read_with_unanswered(&self, path: &Path) -> Result<Log> {
        let mut importer = Importer {
            table: self.table,
            keep: self.keep,
            models: HashMap::new(),
            skipped: 0,
            subagent_files: Vec::new(),
        };
        let agent = identify(path)?;
        let threads = match agent {
            LogWriter::Throughline => own::read(&mut importer, path)?,
            LogWriter::ClaudeCode => claude::read(&mut importer, path)?,
            LogWriter::Codex => codex::read(&mut importer, path, &self.rollouts.near(path))?,
            LogWriter::Pi => vec![pi::read(&mut importer, path)?],
        };
        Ok(Log {
            agent,
            threads,
            skipped: importer.skipped,
            subagent_files: importer.subagent_files,
        })
    }
}

/// Whose log the file is, told from its content.
pub fn identify(path: &Path) -> Result<LogWriter> {
    let mut records = Records::open(path)?;
    while let Some(line) = records.read()? {
        if let Some(agent) = recognise(&line) {
            return Ok(agent);
        }
    }
    bail!(
        "{} is not a log of Throughline, Claude Code, Codex or pi: it holds none of their records",
        path.display()
    )
}

/// Whether reading some other log will probably read this one with it.
pub fn seems_a_subagent_s(path: &Path) -> bool {
    if is_rollout(path) {
        return RolloutHead::read(path).is_some_and(|head| head.spawned_by.is_some());
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_in_subagents = path.ancestors().any(|folder| folder.ends_with("subagents"));
    let grandparent = path.ancestors().nth(2);
    let is_ours = grandparent.is_some_and(|folder| folder.ends_with("agents"));
    name.starts_with("agent-") || is_in_subagents || is_ours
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
        // Claude Code leaves many files that hold nothing but these.
        "summary" if line["leafUuid"].is_string() => LogWriter::ClaudeCode,
        "file-history-snapshot" => LogWriter::ClaudeCode,
        kind if !kind.is_empty() && line["sessionId"].is_string() => LogWriter::ClaudeCode,
        _ => return None,
    })
}

/// What the readers of every format share.
struct Importer<'a> {
    table: &'a ModelTable,
    keep: Keep,
    models: HashMap<String, Rc<Model>>,
    skipped: usize,
    subagent_files: Vec<PathBuf>,
}

impl Importer<'_> {
    /// The model that a log calls `name`. One that is not in the table has no prices.
    fn model(&mut self, name: Option<&str>) -> Rc<Model> {
        let given = name.filter(|name| !name.trim().is_empty());
        let logged = given.unwrap_or("unknown");
        if let Some(known) = self.models.get(logged) {
            return Rc::clone(known);
        }
        let name = label(logged);
        // Other agents log a bare id, and any id can follow this prefix.
        let choice = self
            .table
            .resolve(&name)
            .or_else(|_| self.table.resolve(&format!("chat/{name}")));
        let model = Rc::new(match choice {
            Ok(choice) => choice.model,
            Err(_) => Model::new(&name, UNKNOWN_WINDOW),
        });
        self.models.insert(logged.to_owned(), Rc::clone(&model));
        model
    }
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
