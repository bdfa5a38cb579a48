//! Claude Code's transcripts: a tree of lines, one for each block of a response, with subagents
//! inline or beside it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use throughline_context::{Kind, Origin, Tokens, Usage, Wire};
use xxhash_rust::xxh3::xxh3_64;

use super::build::{Builder, text};
use super::claude_line::{ClaudeLine, ClaudeMessage};
use super::{Importer, Records, list, string};
use crate::inspect::find;
use crate::inspect::labels::label;
use crate::inspect::log::{CallKey, Keep, Response, Thread};

/// The conversation at `path`, then its subagents'.
pub(super) fn read(importer: &mut Importer, path: &Path) -> Result<Vec<Thread>> {
    let mut threads = Threads {
        keep: importer.keep,
        ..Threads::default()
    };
    let main = threads.start_thread();
    let mut has_sidechains = false;
    let mut delegations = Vec::new();
    let mut records = Records::open(path)?;
    while let Some(line) = records.read::<ClaudeLine>()? {
        if let Some(result) = &line.tool_use_result
            && let Some(id) = result.agent_id.as_str()
            && !id.contains('/')
        {
            delegations.push(DelegatedTask {
                file_name: format!("agent-{id}.jsonl"),
                prompt: label(string(&result.prompt)),
            });
        }
        if line.is_sidechain == true {
            has_sidechains = true;
        } else {
            threads.add_line(importer, main, line);
        }
    }
    importer.skipped += records.skipped;

    // A sidechain may repeat a response of the main conversation, whose copy is the one that
    // counts. So sidechains are left for a second reading.
    if has_sidechains {
        let mut records = Records::open(path)?;
        while let Some(line) = records.read::<ClaudeLine>()? {
            if line.is_sidechain == true {
                let thread = threads.thread_of_sidechain(&line);
                threads.add_line(importer, thread, line);
            }
        }
    }
    for file in subagent_files(path, &delegations) {
        let thread = threads.start_thread();
        let mut records = Records::open(&file)?;
        while let Some(line) = records.read()? {
            threads.add_line(importer, thread, line);
        }
        importer.skipped += records.skipped;
        // Some versions leave the task out of the subagent's own log.
        if let Some(task) = delegations
            .iter()
            .find(|task| file.ends_with(&task.file_name))
        {
            threads.builders[thread].thread.title.offer(&task.prompt);
        }
        importer.subagent_files.push(file);
    }
    let builders = threads.builders.into_iter();
    Ok(builders.map(|builder| builder.thread).collect())
}

/// What the main conversation's log says of a subagent.
struct DelegatedTask {
    file_name: String,
    prompt: String,
}

/// Stands for a line's uuid, in a fraction of the memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LineKey(u64);

impl LineKey {
    fn of(uuid: &Value) -> Option<Self> {
        Some(Self(xxh3_64(uuid.as_str()?.as_bytes())))
    }
}

/// The main conversation and those of its subagents, which are named by their index.
#[derive(Default)]
struct Threads {
    builders: Vec<Builder>,
    keep: Keep,
    lines: HashMap<LineKey, LinePlace>,
    responses: HashMap<CallKey, ResponsePlace>,
    /// By thread, the step of a compaction whose summary is still to come and is sent first.
    awaiting_summary: HashMap<usize, usize>,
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
        self.builders.push(Builder::new(self.keep));
        self.builders.len() - 1
    }

    /// The thread of an inline sidechain's line: its agent's, else its parent's, else a new one.
    fn thread_of_sidechain(&mut self, line: &ClaudeLine) -> usize {
        if let Some(agent) = line.agent_id.as_str() {
            if !self.agents.contains_key(agent) {
                let thread = self.start_thread();
                self.agents.insert(agent.to_owned(), thread);
            }
            return self.agents[agent];
        }
        match self.parent_of(line) {
            // The first thread is the main conversation.
            Some(parent) if parent.thread > 0 => parent.thread,
            _ => self.start_thread(),
        }
    }

    fn place_of(&self, uuid: &Value) -> Option<LinePlace> {
        self.lines.get(&LineKey::of(uuid)?).copied()
    }

    fn parent_of(&self, line: &ClaudeLine) -> Option<LinePlace> {
        self.place_of(line.parent_uuid.as_ref()?)
    }

    fn add_line(&mut self, importer: &mut Importer, thread: usize, mut line: ClaudeLine) {
        let key = LineKey::of(&line.uuid);
        if key.is_some_and(|key| self.lines.contains_key(&key)) {
            return;
        }
        let names_parent = line.parent_uuid.as_ref().is_some_and(Value::is_string);
        let lacks_parent = names_parent && self.parent_of(&line).is_none();
        let builder = &mut self.builders[thread];
        if lacks_parent && line.message.is_some() && builder.thread.steps.is_empty() {
            builder.thread.starts_midway = true;
        }
        builder.stamp(&line.timestamp, &line.cwd);
        let message = line.message.take();
        match (string(&line.kind), message) {
            ("user" | "assistant", None) => importer.skipped += 1,
            ("assistant", Some(message)) => self.add_response(importer, thread, &line, message),
            ("user", Some(message)) => self.add_user_line(thread, &line, &message.content),
            ("system", _) if line.subtype == "compact_boundary" => self.compact(thread, &line),
            ("attachment", _) => add_attachment(builder, &line),
            ("api-request-shape", _) => {
                let system = list(&line.shape["system"])
                    .iter()
                    .map(|block| string(&block["text"]));
                builder.frame(system, list(&line.shape["tools"]));
            }
            _ => {}
        }
        if let Some(key) = key {
            let head = self.builders[thread].thread.head;
            self.lines.insert(key, LinePlace { thread, head });
        }
    }

    fn add_response(
        &mut self,
        importer: &mut Importer,
        thread: usize,
        line: &ClaudeLine,
        message: ClaudeMessage,
    ) {
        if message.model == "<synthetic>" || line.is_api_error_message == true {
            return;
        }
        let builder = &mut self.builders[thread];
        let id = message.id.as_str().or(line.request_id.as_str());
        let key = id.map(CallKey::new);
        let step = match key.and_then(|key| self.responses.get(&key)) {
            Some(known) if known.thread != thread => return,
            Some(known) => known.step,
            None => builder.respond(Response {
                key,
                settings: format!("{} {}", line.version, line.effort),
                ..Response::new(importer.model(message.model.as_str()), None)
            }),
        };
        if let Some(key) = key {
            self.responses.insert(key, ResponsePlace { thread, step });
        }
        for part in Wire::Anthropic.parts(&message.content) {
            builder.part(step, part);
        }

        // Each line repeats the usage as it stood while streaming, so the largest is the last word.
        let total = |usage: Usage| usage.prompt() + usage.output;
        if let Some(reported) = usage(message.usage)
            && let Some(response) = builder.response(step)
            && response
                .usage
                .is_none_or(|known| total(known) < total(reported))
        {
            response.usage = Some(reported);
        }
    }

    fn add_user_line(&mut self, thread: usize, line: &ClaudeLine, content: &Value) {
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
        if line.is_compact_summary == true {
            match self.awaiting_summary.remove(&thread) {
                Some(cut) => builder.leading_summary(cut, &text(content)),
                None => builder.summary(&text(content)),
            }
        } else if line.is_meta == true {
            builder.note(Kind::Reminder, Origin::Engine, "reminder", &text(content));
        } else {
            builder.user(content);
        }
    }

    /// Moves the thread's head back to the line's parent, if the user rewound to there.
    fn follow_rewind(&mut self, thread: usize, line: &ClaudeLine) {
        let is_root = line.parent_uuid == Some(Value::Null);
        let parent = match self.parent_of(line) {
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
    fn compact(&mut self, thread: usize, boundary: &ClaudeLine) {
        let metadata = &boundary.compact_metadata;
        let step_of = |uuid: &Value| {
            let place = self.place_of(uuid)?;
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
        let cut = self.builders[thread].compact(&format!("compaction ({trigger})"), &kept);

        // What was kept follows its anchor, which is the summary unless it is this line itself.
        let anchors = [&metadata["preservedMessages"], segment].map(|kept| &kept["anchorUuid"]);
        if boundary.uuid.is_string() && anchors.contains(&&boundary.uuid) {
            self.awaiting_summary.remove(&thread);
        } else {
            self.awaiting_summary.insert(thread, cut);
        }
    }
}

/// A count that the log leaves out is zero. A request that was aborted is logged with nothing but
/// zeros, which say nothing.
fn usage(mut counts: Value) -> Option<Usage> {
    if counts.is_object() && counts["input_tokens"].is_null() {
        counts["input_tokens"] = 0.into();
    }
    let usage = Wire::Anthropic.usage(&counts)?;
    (usage.prompt() > Tokens(0)).then_some(usage)
}

/// Only newer versions log the text that an attachment became.
fn add_attachment(builder: &mut Builder, line: &ClaudeLine) {
    let name = string(&line.attachment["type"]);
    // This is how a message is logged that the user typed while the agent was working.
    let attachment = &line.attachment;
    let is_typed = attachment["commandMode"] == "prompt"
        && attachment["isMeta"] != true
        && attachment["origin"]["kind"]
            .as_str()
            .is_none_or(|kind| kind == "human");
    if name == "queued_command" && is_typed {
        builder.user(&attachment["prompt"]);
        return;
    }
    let (kind, origin) = match name {
        "instructions" | "nested_memory" => (Kind::Instructions, Origin::Project),
        "file" => (Kind::File, Origin::Tool),
        _ if name.contains("listing") => (Kind::Listing, Origin::Engine),
        _ if name.starts_with("hook") => (Kind::Reminder, Origin::Hook),
        _ => (Kind::Reminder, Origin::Engine),
    };
    for rendered in list(&line.rendered) {
        builder.note(
            kind,
            origin,
            &name.replace('_', " "),
            &text(&rendered["content"]),
        );
    }
}

/// Those under `SESSION/subagents/`, and those that older versions kept beside the log.
fn subagent_files(path: &Path, delegations: &[DelegatedTask]) -> Vec<PathBuf> {
    let mut candidates = find::under(&path.with_extension("").join("subagents"));
    for task in delegations {
        candidates.push(path.with_file_name(&task.file_name));
    }
    // One subagent may be found in both places, and the log itself may be a subagent's.
    let mut names = HashSet::from([path.file_name()]);
    let mut files = Vec::new();
    for file in &candidates {
        if file.is_file() && names.insert(file.file_name()) {
            files.push(file.clone());
        }
    }
    files
}
