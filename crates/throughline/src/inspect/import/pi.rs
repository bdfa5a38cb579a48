//! pi's sessions: one whole message a line. From version 2 each line names its parent.

use std::collections::HashMap;

use serde_json::Value;
use throughline_context::{Kind, Origin, Usage};

use super::build::{Builder, text};
use super::{Importer, list, string, time, usage};
use crate::inspect::log::{Response, Thread};

#[derive(Default)]
struct Session {
    builder: Builder,
    model: Option<String>,
    thinking_level: String,
}

impl Importer<'_> {
    pub(super) fn pi(&mut self, bytes: &[u8]) -> Thread {
        let lines = self.lines(bytes);
        let mut session = Session::default();
        // For each line: the number of steps before it, and the head after it.
        let mut places: Vec<(usize, Option<usize>)> = Vec::new();
        let mut numbers: HashMap<&str, usize> = HashMap::new();
        for line in &lines {
            let builder = &mut session.builder;
            builder.stamp(&line["timestamp"], &line["cwd"]);
            match line.get("parentId") {
                Some(Value::Null) => builder.thread.head = None,
                Some(id) => {
                    builder.thread.head = numbers
                        .get(string(id))
                        .map_or(builder.thread.head, |&n| places[n].1)
                }
                None => {}
            }
            let before = builder.thread.steps.len();
            match string(&line["type"]) {
                "session" | "thinking_level_change" => {
                    session.thinking_level = line["thinkingLevel"].to_string()
                }
                "message" if line["message"].is_object() => {
                    self.pi_message(&mut session, &line["message"])
                }
                "message" => self.skipped += 1,
                "custom_message" => builder.note(
                    Kind::Reminder,
                    Origin::Hook,
                    "extension",
                    &text(&line["content"]),
                ),
                "branch_summary" => builder.note(
                    Kind::Reminder,
                    Origin::Assistant,
                    "other branch",
                    string(&line["summary"]),
                ),
                "compaction" => {
                    let by_index = || usize::try_from(line["firstKeptEntryIndex"].as_u64()?).ok();
                    let number = numbers
                        .get(string(&line["firstKeptEntryId"]))
                        .copied()
                        .or_else(by_index);
                    let first_kept = number
                        .and_then(|n| places.get(n))
                        .map_or(before, |&(step, _)| step);
                    self.pi_compaction(&mut session, line, first_kept);
                }
                _ => {}
            }
            numbers.extend(line["id"].as_str().map(|id| (id, places.len())));
            places.push((before, session.builder.thread.head));
        }
        session.builder.thread
    }

    fn pi_message(&mut self, session: &mut Session, message: &Value) {
        let (builder, content) = (&mut session.builder, &message["content"]);
        match string(&message["role"]) {
            "system" => {
                let sections = message["sections"]
                    .as_object()
                    .into_iter()
                    .flat_map(|sections| sections.values());
                builder.frame(
                    [content].into_iter().chain(sections).map(string),
                    list(&message["toolsAdded"]),
                );
            }
            "user" => builder.user(content),
            "toolResult" => builder.result(
                string(&message["toolCallId"]),
                content,
                message["isError"] == true,
            ),
            "bashExecution" if message["excludeFromContext"] != true => {
                builder.note(
                    Kind::Result,
                    Origin::Tool,
                    string(&message["command"]),
                    string(&message["output"]),
                );
            }
            "assistant" => {
                session.model = message["model"].as_str().map(str::to_owned);
                let response = Response::new(
                    self.model(session.model.as_deref()),
                    counts(&message["usage"]),
                );
                let step = builder.respond(Response {
                    settings: session.thinking_level.clone(),
                    ..response
                });
                builder.blocks(step, content);
                // The message's own time is that of the request.
                builder.thread.steps[step].at = time(&message["timestamp"]).unwrap_or(builder.now);
            }
            _ => {}
        }
    }

    fn pi_compaction(&mut self, session: &mut Session, line: &Value, first_kept: usize) {
        let builder = &mut session.builder;
        let thread = &builder.thread;
        let earlier = std::iter::successors(thread.head, |&step| thread.steps[step].parent);
        let mut kept: Vec<_> = earlier.take_while(|&step| step >= first_kept).collect();
        kept.reverse();
        if let usage @ Some(_) = counts(&line["usage"]) {
            let response = Response::new(self.model(session.model.as_deref()), usage);
            builder.respond(Response {
                aside: Some("summary".to_owned()),
                ..response
            });
        }
        builder.compact("compaction", &kept);
        builder.summary(string(&line["summary"]));
        builder.fold_into_compaction();
    }
}

fn counts(counts: &Value) -> Option<Usage> {
    usage(["input", "cacheRead", "cacheWrite", "cacheWrite1h", "output"].map(|key| &counts[key]))
}
