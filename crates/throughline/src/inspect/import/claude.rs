//! Claude Code's transcripts: a tree of lines, one for each block of a response, with subagents
//! inline or beside it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use throughline_context::{Kind, Origin, Tokens, Usage, Wire};

use super::build::{Builder, text};
use super::{Importer, list, load, string};
use crate::inspect::log::{Response, Thread};

/// The conversation at `path`, then its subagents'.
pub(super) fn read(importer: &mut Importer, path: &Path, bytes: &[u8]) -> Result<Vec<Thread>> {
    let mut threads = Threads::default();
    let mut lines = importer.lines(bytes);
    // A sidechain may repeat a response of the main conversation, whose copy is the one that
    // counts.
    lines.sort_by_key(is_sidechain);
    let main = threads.start_thread();
    for line in &lines {
        let thread = if is_sidechain(line) {
            threads.thread_of_sidechain(line)
        } else {
            main
        };
        threads.add_line(importer, thread, line);
    }
    for file in subagent_files(path, &lines) {
        let thread = threads.start_thread();
        for line in importer.lines(&load(&file)?) {
            threads.add_line(importer, thread, &line);
        }
    }
    Ok(threads
        .builders
        .into_iter()
        .map(|builder| builder.thread)
        .collect())
}

/// Whether a subagent wrote the line.
fn is_sidechain(line: &Value) -> bool {
    line["isSidechain"] == true
}

/// The main conversation and those of its subagents, which are named by their index.
#[derive(Default)]
struct Threads {
    builders: Vec<Builder>,
    /// By a line's uuid.
    lines: HashMap<String, LinePlace>,
    /// By a message's id.
    responses: HashMap<String, ResponsePlace>,
    /// The thread of each subagent, by its id.
    agents: HashMap<String, usize>,
}

#[derive(Clone, Copy)]
struct LinePlace {
    thread: usize,
    /// The thread's head once the line was read.
    head: Option<usize>,
}

#[derive(Clone, Copy)]
struct ResponsePlace {
    thread: usize,
    step: usize,
}

impl Threads {
    fn start_thread(&mut self) -> usize {
        self.builders.push(Builder::default());
        self.builders.len() - 1
    }

    /// The thread of an inline sidechain's line: its agent's, else its parent's, else a new one.
    fn thread_of_sidechain(&mut self, line: &Value) -> usize {
        if let Some(agent) = line["agentId"].as_str() {
            if !self.agents.contains_key(agent) {
                let thread = self.start_thread();
                self.agents.insert(agent.to_owned(), thread);
            }
            return self.agents[agent];
        }
        match self.lines.get(string(&line["parentUuid"])) {
            // The first thread is the main conversation.
            Some(parent) if parent.thread > 0 => parent.thread,
            _ => self.start_thread(),
        }
    }

    fn add_line(&mut self, importer: &mut Importer, thread: usize, line: &Value) {
        let uuid = line["uuid"].as_str();
        if uuid.is_some_and(|uuid| self.lines.contains_key(uuid)) {
            return;
        }
        let builder = &mut self.builders[thread];
        builder.stamp(&line["timestamp"], &line["cwd"]);
        match string(&line["type"]) {
            "user" | "assistant" if !line["message"].is_object() => importer.skipped += 1,
            "assistant" => self.add_response(importer, thread, line),
            "user" => self.add_user_line(thread, line),
            "system" if line["subtype"] == "compact_boundary" => {
                self.compact(thread, &line["compactMetadata"]);
            }
            "attachment" => add_attachment(builder, line),
            "api-request-shape" => {
                let shape = &line["shape"];
                let system = list(&shape["system"])
                    .iter()
                    .map(|block| string(&block["text"]));
                builder.frame(system, list(&shape["tools"]));
            }
            _ => {}
        }
        if let Some(uuid) = uuid {
            let head = self.builders[thread].thread.head;
            self.lines
                .insert(uuid.to_owned(), LinePlace { thread, head });
        }
    }

    fn add_response(&mut self, importer: &mut Importer, thread: usize, line: &Value) {
        let message = &line["message"];
        if message["model"] == "<synthetic>" || line["isApiErrorMessage"] == true {
            return;
        }
        let builder = &mut self.builders[thread];
        let id = message["id"].as_str().or(line["requestId"].as_str());
        let step = match id.and_then(|id| self.responses.get(id)) {
            Some(known) if known.thread != thread => return,
            Some(known) => known.step,
            None => builder.respond(Response {
                settings: format!("{} {}", line["version"], line["effort"]),
                ..Response::new(importer.model(message["model"].as_str()), None)
            }),
        };
        if let Some(id) = id {
            self.responses
                .insert(id.to_owned(), ResponsePlace { thread, step });
        }
        for part in Wire::Anthropic.parts(&message["content"]) {
            builder.part(step, part);
        }

        // Each line repeats the usage as it stood while streaming, so the largest is the last word.
        let total = |usage: Usage| usage.prompt() + usage.output;
        if let Some(reported) = usage(&message["usage"])
            && let Some(response) = builder.response(step)
            && response
                .usage
                .is_none_or(|known| total(known) < total(reported))
        {
            response.usage = Some(reported);
        }
    }

    fn add_user_line(&mut self, thread: usize, line: &Value) {
        let content = &line["message"]["content"];
        let results: Vec<_> = list(content)
            .iter()
            .filter(|block| block["type"] == "tool_result")
            .collect();
        if results.is_empty() {
            self.follow_rewind(thread, line);
        }
        let builder = &mut self.builders[thread];
        for block in results {
            builder.result(
                string(&block["tool_use_id"]),
                &block["content"],
                block["is_error"] == true,
            );
        }
        if line["isCompactSummary"] == true {
            builder.summary(&text(content));
        } else if line["isMeta"] == true {
            builder.note(Kind::Reminder, Origin::Engine, "reminder", &text(content));
        } else {
            builder.user(content);
        }
    }

    /// Moves the thread's head back to the line's parent, if the user rewound to there.
    fn follow_rewind(&mut self, thread: usize, line: &Value) {
        let is_root = line.get("parentUuid").is_some_and(Value::is_null);
        let parent = match self.lines.get(string(&line["parentUuid"])) {
            Some(parent) if parent.thread == thread => parent.head,
            None if is_root => None,
            _ => return,
        };
        // Parallel calls branch the tree too, so only going back past a message of the user's is a
        // rewind.
        let thread = &mut self.builders[thread].thread;
        let first_skipped = parent.map_or(0, |step| step + 1);
        if thread.steps[first_skipped..]
            .iter()
            .any(|step| step.is_user())
        {
            thread.head = parent;
        }
    }

    /// Versions name what a compaction kept either line by line, or by its first and last line.
    fn compact(&mut self, thread: usize, metadata: &Value) {
        let step_of = |uuid: &Value| {
            let place = self.lines.get(string(uuid))?;
            place.head.filter(|_| place.thread == thread)
        };
        let listed = list(&metadata["preservedMessages"]["uuids"]);
        let mut kept: Vec<usize> = listed.iter().filter_map(step_of).collect();
        let segment = &metadata["preservedSegment"];
        if kept.is_empty()
            && let Some(first) = step_of(&segment["headUuid"])
            && let Some(last) = step_of(&segment["tailUuid"])
        {
            kept.extend(first..=last);
        }
        kept.sort_unstable();
        kept.dedup();
        let trigger = metadata["trigger"].as_str().unwrap_or("unknown trigger");
        self.builders[thread].compact(&format!("compaction ({trigger})"), &kept);
    }
}

/// A count that the log leaves out is zero. A request that was aborted is logged with nothing but
/// zeros, which say nothing.
fn usage(counts: &Value) -> Option<Usage> {
    let mut counts = counts.as_object()?.clone();
    counts.retain(|_, count| !count.is_null());
    counts.entry("input_tokens").or_insert(0.into());
    let usage = Wire::Anthropic.usage(&counts.into())?;
    (usage.prompt() > Tokens(0)).then_some(usage)
}

/// Only newer versions log the text that an attachment became.
fn add_attachment(builder: &mut Builder, line: &Value) {
    let name = string(&line["attachment"]["type"]);
    let (kind, origin) = match name {
        "instructions" | "nested_memory" => (Kind::Instructions, Origin::Project),
        "file" => (Kind::File, Origin::Tool),
        _ if name.contains("listing") => (Kind::Listing, Origin::Engine),
        _ if name.starts_with("hook") => (Kind::Reminder, Origin::Hook),
        _ => (Kind::Reminder, Origin::Engine),
    };
    for rendered in list(&line["rendered"]) {
        builder.note(
            kind,
            origin,
            &name.replace('_', " "),
            &text(&rendered["content"]),
        );
    }
}

/// Those under `SESSION/subagents/`, and those that older versions kept beside the log.
fn subagent_files(path: &Path, lines: &[Value]) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(path.with_extension("").join("subagents"))
        .standard_filters(false)
        .build();
    let mut candidates: Vec<_> = walk.flatten().map(ignore::DirEntry::into_path).collect();
    candidates.sort();
    for line in lines {
        if let Some(id) = line["toolUseResult"]["agentId"].as_str()
            && !id.contains('/')
        {
            candidates.push(path.with_file_name(format!("agent-{id}.jsonl")));
        }
    }
    // One subagent may be found in both places, and the log itself may be a subagent's.
    let mut names = HashSet::from([path.file_name()]);
    let mut files = Vec::new();
    for file in &candidates {
        let is_log = file.extension().is_some_and(|end| end == "jsonl") && file.is_file();
        if is_log && names.insert(file.file_name()) {
            files.push(file.clone());
        }
    }
    files
}
