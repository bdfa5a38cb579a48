//! Claude Code's transcripts: a tree of lines, one for each block of a response, with subagents inline or beside it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use throughline_context::{Kind, Origin, Usage};

use super::build::{Builder, text};
use super::{Importer, list, load, string, usage};
use crate::inspect::log::{Response, Thread};

#[derive(Default)]
struct Forest {
    threads: Vec<Builder>,
    /// For each line's uuid: its thread, and that thread's head once the line was read.
    lines: HashMap<String, (usize, Option<usize>)>,
    /// For each message id: its thread and step.
    responses: HashMap<String, (usize, usize)>,
    agents: HashMap<String, usize>,
}

impl Importer<'_> {
    pub(super) fn claude(&mut self, path: &Path, bytes: &[u8]) -> Result<Vec<Thread>> {
        let mut forest = Forest::default();
        let mut lines = self.lines(bytes);
        // A sidechain may repeat a response of the main conversation, whose copy is the one that counts.
        lines.sort_by_key(|line| line["isSidechain"] == true);
        let main = forest.plant();
        for line in &lines {
            let thread = if line["isSidechain"] == true {
                forest.sidechain(line)
            } else {
                main
            };
            self.claude_line(&mut forest, thread, line);
        }
        for file in subagent_files(path, &lines) {
            let thread = forest.plant();
            for line in self.lines(&load(&file)?) {
                self.claude_line(&mut forest, thread, &line);
            }
        }
        Ok(forest
            .threads
            .into_iter()
            .map(|builder| builder.thread)
            .collect())
    }

    fn claude_line(&mut self, forest: &mut Forest, thread: usize, line: &Value) {
        let uuid = line["uuid"].as_str();
        if uuid.is_some_and(|uuid| forest.lines.contains_key(uuid)) {
            return;
        }
        let builder = &mut forest.threads[thread];
        builder.stamp(&line["timestamp"], &line["cwd"]);
        match string(&line["type"]) {
            "user" | "assistant" if !line["message"].is_object() => self.skipped += 1,
            "assistant" => self.claude_response(forest, thread, line),
            "user" => forest.user(thread, line),
            "system" if line["subtype"] == "compact_boundary" => {
                forest.compact(thread, &line["compactMetadata"])
            }
            "attachment" => attach(builder, line),
            "api-request-shape" => {
                let system = list(&line["shape"]["system"])
                    .iter()
                    .map(|block| string(&block["text"]));
                builder.frame(system, list(&line["shape"]["tools"]));
            }
            _ => {}
        }
        if let Some(uuid) = uuid {
            forest.lines.insert(
                uuid.to_owned(),
                (thread, forest.threads[thread].thread.head),
            );
        }
    }

    fn claude_response(&mut self, forest: &mut Forest, thread: usize, line: &Value) {
        let (builder, message) = (&mut forest.threads[thread], &line["message"]);
        if message["model"] == "<synthetic>" || line["isApiErrorMessage"] == true {
            return;
        }
        let id = message["id"].as_str().or(line["requestId"].as_str());
        let step = match id.and_then(|id| forest.responses.get(id)) {
            Some(&(owner, _)) if owner != thread => return,
            Some(&(_, step)) => step,
            None => {
                let settings = format!("{} {}", line["version"], line["effort"]);
                builder.respond(Response {
                    settings,
                    ..Response::new(self.model(message["model"].as_str()), None)
                })
            }
        };
        forest
            .responses
            .extend(id.map(|id| (id.to_owned(), (thread, step))));
        builder.blocks(step, &message["content"]);

        // Each line repeats the usage as it stood while streaming, so the largest is the last word.
        let counts = &message["usage"];
        let reported = usage([
            &counts["input_tokens"],
            &counts["cache_read_input_tokens"],
            &counts["cache_creation_input_tokens"],
            &counts["cache_creation"]["ephemeral_1h_input_tokens"],
            &counts["output_tokens"],
        ]);
        let total = |usage: Option<Usage>| usage.map(|usage| usage.prompt() + usage.output);
        if let Some(response) = builder
            .response(step)
            .filter(|response| total(response.usage) < total(reported))
        {
            response.usage = reported;
        }
    }
}

impl Forest {
    fn plant(&mut self) -> usize {
        self.threads.push(Builder::default());
        self.threads.len() - 1
    }

    /// The thread of an inline sidechain's line: its agent's, else its parent's, else a new one.
    fn sidechain(&mut self, line: &Value) -> usize {
        let agent = line["agentId"].as_str();
        let parent = self
            .lines
            .get(string(&line["parentUuid"]))
            .map(|&(thread, _)| thread)
            .filter(|&thread| thread > 0);
        let thread = agent
            .map_or(parent, |id| self.agents.get(id).copied())
            .unwrap_or_else(|| self.plant());
        self.agents.extend(agent.map(|id| (id.to_owned(), thread)));
        thread
    }

    fn user(&mut self, thread: usize, line: &Value) {
        let (builder, content) = (&mut self.threads[thread], &line["message"]["content"]);
        let results: Vec<_> = list(content)
            .iter()
            .filter(|block| block["type"] == "tool_result")
            .collect();
        let is_root = line.get("parentUuid").is_some_and(Value::is_null);
        // Parallel calls branch the tree too, so only going back past a message of the user's is a rewind.
        if let Some(&(owner, parent)) = self
            .lines
            .get(string(&line["parentUuid"]))
            .or(is_root.then_some(&(thread, None)))
            && owner == thread
            && results.is_empty()
            && builder.thread.steps[parent.map_or(0, |step| step + 1)..]
                .iter()
                .any(|step| step.is_user())
        {
            builder.thread.head = parent;
        }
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

    fn compact(&mut self, thread: usize, metadata: &Value) {
        let step = |uuid: &Value| {
            self.lines
                .get(string(uuid))
                .filter(|(owner, _)| *owner == thread)?
                .1
        };
        let segment = step(&metadata["preservedSegment"]["headUuid"])
            .zip(step(&metadata["preservedSegment"]["tailUuid"]));
        let mut kept: Vec<_> = list(&metadata["preservedMessages"]["uuids"])
            .iter()
            .filter_map(step)
            .collect();
        if let Some((head, tail)) = segment.filter(|_| kept.is_empty()) {
            kept.extend(head..=tail);
        }
        kept.sort_unstable();
        kept.dedup();
        let trigger = metadata["trigger"].as_str().unwrap_or("unknown trigger");
        self.threads[thread].compact(&format!("compaction ({trigger})"), &kept);
    }
}

/// Only newer versions log the text that an attachment became.
fn attach(builder: &mut Builder, line: &Value) {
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
    let named = lines
        .iter()
        .filter_map(|line| line["toolUseResult"]["agentId"].as_str());
    let beside = named
        .filter(|id| !id.contains('/'))
        .map(|id| path.with_file_name(format!("agent-{id}.jsonl")));
    let mut files: Vec<_> = walk.flatten().map(ignore::DirEntry::into_path).collect();
    files.sort();
    files.extend(beside);
    let mut names = HashSet::from([path.file_name().map(ToOwned::to_owned)]);
    files.retain(|file| {
        file.extension().is_some_and(|end| end == "jsonl")
            && file.is_file()
            && names.insert(file.file_name().map(ToOwned::to_owned))
    });
    files
}
