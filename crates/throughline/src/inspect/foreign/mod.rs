//! Another agent's conversation, as a history that ours can go on from.
//!
//! It holds what was said and done, from the first message on, whatever that agent's compactions
//! had dropped. It leaves out that agent's prompt, reminders and thinking, which no other provider
//! would accept and which describe tools that are not here.

mod listing;

use std::collections::HashMap;
use std::io::Write;
use std::iter::successors;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
pub use listing::{ForeignSession, claude_sessions_here, locate};
use throughline_context::{
    Effect, Event, Image, Message, Note, Outcome, Part, Reply, Shape, Stop, Timestamp,
};

use super::import::LogReader;
use super::log::{Keep, LogStep, LogWriter, StepBody, Thread};
use crate::store::Transcript;
use crate::store::export::Page;
use crate::tools::read;
use crate::transport::ModelTable;

/// The longest name of a tool that every provider accepts.
const MOST_NAME_CHARS: usize = 64;
/// How messages start that an agent puts in the user's role, beyond those that importers know.
const NOT_TYPED: [&str; 3] = ["<teammate-message", "<user_shell_command>", "<skill>"];
/// How Claude Code starts the result of a call that the user refused.
const REFUSAL: &str = "The user doesn't want to";
/// What it puts before the user's own words there, in its several versions.
const REFUSAL_WORDS: [&str; 2] = ["the user said:", "reason for the rejection:"];

pub struct History {
    /// Whose log it is.
    pub agent: &'static str,
    /// The directory that it was held in, if the log says.
    pub cwd: String,
    entries: Vec<HistoryEntry>,
    /// The lines of the log that could not be read.
    pub skipped: usize,
}

enum HistoryEntry {
    User(Message),
    /// A reply, and one result for each of its calls, in their order.
    Round {
        parts: Vec<Part>,
        results: Vec<Outcome>,
    },
    /// That agent's latest summary, which may tell of things that are in no log.
    Summary(Note),
}

impl History {
    /// Adds it to `transcript`, whose budgets bound each result.
    pub fn record_in(self, transcript: &mut Transcript) -> Result<()> {
        for entry in self.entries {
            match entry {
                HistoryEntry::User(message) => drop(transcript.record(Event::User(message))?),
                HistoryEntry::Summary(note) => drop(transcript.record(Event::Note(note))?),
                HistoryEntry::Round { parts, results } => record_round(transcript, parts, results)?,
            }
        }
        Ok(())
    }
}

fn record_round(
    transcript: &mut Transcript,
    parts: Vec<Part>,
    results: Vec<Outcome>,
) -> Result<()> {
    // No provider has this prompt in its cache, which is how a request of long ago is counted.
    let sent = transcript.context().request(Timestamp(0)).sent();
    transcript.record(Event::Reply(Reply::new(sent, parts, Stop::Done, None)))?;
    // Recording may have replaced an id that some provider would refuse.
    for (call, mut outcome) in transcript
        .context()
        .pending_calls()
        .into_iter()
        .zip(results)
    {
        outcome.call = call.id;
        transcript.record(Event::Result(outcome))?;
    }
    Ok(())
}

/// Writes the conversation in `path` as Markdown.
pub fn export(path: &Path, out: &mut impl Write) -> Result<()> {
    let history = read(path)?;
    let mut page = Page::start(out, &path.file_name().unwrap_or_default().to_string_lossy())?;
    for entry in &history.entries {
        match entry {
            HistoryEntry::User(message) => page.user(message)?,
            HistoryEntry::Summary(note) => page.cut(&note.source, Some(&note.text))?,
            HistoryEntry::Round { parts, results } => {
                page.reply(parts)?;
                for outcome in results {
                    page.result(&outcome.text, outcome.is_error)?;
                }
            }
        }
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<History> {
    let models = ModelTable::new([])?;
    let log = LogReader::new(&models, Keep::Text).read_with_unanswered(path)?;
    ensure!(
        log.agent != LogWriter::Throughline,
        "{} is Throughline's own: give its id, which `throughline conversations --all` lists",
        path.display()
    );
    let nothing = || format!("nothing was said in {}", path.display());
    let thread = log
        .threads
        .iter()
        .find(|thread| !thread.steps.is_empty())
        .with_context(nothing)?;
    let entries = entries(thread, log.agent);
    ensure!(!entries.is_empty(), nothing());
    Ok(History {
        agent: log.agent.name(),
        cwd: thread.cwd.clone(),
        entries,
        skipped: log.skipped,
    })
}

fn entries(thread: &Thread, agent: LogWriter) -> Vec<HistoryEntry> {
    // What was rewound is on another branch, and is left there.
    let newest_first = successors(thread.head, |&index| thread.steps[index].parent);
    let mut steps: Vec<&LogStep> = newest_first.map(|index| &thread.steps[index]).collect();
    steps.reverse();
    let latest_summary = steps
        .iter()
        .rposition(|step| summary_in(step, thread).is_some());

    let mut builder = HistoryBuilder {
        cwd: &thread.cwd,
        entries: Vec::new(),
        open_calls: HashMap::new(),
    };
    for (index, step) in steps.iter().enumerate() {
        if Some(index) == latest_summary
            && let Some(text) = summary_in(step, thread)
        {
            let source = format!("{}'s summary of what came before", agent.name());
            builder
                .entries
                .push(HistoryEntry::Summary(Note::report(source, text)));
        }
        match &step.body {
            StepBody::Response(response) if response.aside.is_none() => {
                builder.add_reply(&response.parts)
            }
            StepBody::Event(event) => match &**event {
                Event::User(message) => builder.add_message(message),
                Event::Result(outcome) => builder.add_result(outcome),
                Event::Note(note)
                    if !steps
                        .get(index + 1)
                        .is_some_and(|next| is_local_output(next)) =>
                {
                    builder.add_command(&note.text);
                }
                _ => {}
            },
            _ => {}
        }
    }
    builder.entries
}

fn summary_in<'a>(step: &LogStep, thread: &'a Thread) -> Option<&'a str> {
    let mut items = step.items.iter().map(|&index| &thread.items[index]);
    let summary = items.rfind(|item| item.shape == Shape::Summarised)?;
    Some(&summary.text)
}

/// Whether it is the output of a command, such as `/model`, that was not meant for the model.
fn is_local_output(step: &LogStep) -> bool {
    let StepBody::Event(event) = &step.body else {
        return false;
    };
    matches!(&**event, Event::Note(note) if note.text.starts_with("<local-command-std"))
}

struct HistoryBuilder<'a> {
    cwd: &'a str,
    entries: Vec<HistoryEntry>,
    /// For each call that has no result yet, its entry and its place among that entry's calls.
    open_calls: HashMap<String, (usize, usize)>,
}

impl HistoryBuilder<'_> {
    fn add_message(&mut self, logged: &Message) {
        if NOT_TYPED
            .iter()
            .any(|start| logged.text.trim_start().starts_with(start))
        {
            return;
        }
        let mut message = Message::new(&logged.text);
        message.images = pictures(&logged.images, &mut message.text);
        if !message.text.trim().is_empty() || !message.images.is_empty() {
            self.entries.push(HistoryEntry::User(message));
        }
    }

    /// A slash command's name and arguments are the user's words, though logged among tags.
    fn add_command(&mut self, text: &str) {
        let tagged = |tag: &str| {
            let (_, rest) = text.split_once(&format!("<{tag}>"))?;
            Some(rest.rsplit_once(&format!("</{tag}>"))?.0)
        };
        if text.trim_start().starts_with("<command-")
            && let Some(name) = tagged("command-name")
        {
            let typed = format!("{name} {}", tagged("command-args").unwrap_or_default());
            self.entries
                .push(HistoryEntry::User(Message::new(typed.trim())));
        }
    }

    fn add_reply(&mut self, logged: &[Part]) {
        let mut parts = Vec::new();
        // Providers want the user to speak between two replies.
        let is_prose = |entry: &mut HistoryEntry| matches!(entry, HistoryEntry::Round { results, .. } if results.is_empty());
        if let Some(HistoryEntry::Round { parts: earlier, .. }) = self.entries.pop_if(is_prose) {
            parts = earlier;
        }
        let mut results = Vec::new();
        for part in logged {
            match part {
                Part::Text(text) if !text.trim().is_empty() => parts.push(part.clone()),
                Part::Call(call) => {
                    let mut call = call.clone();
                    call.opaque.clear();
                    let name = call
                        .name
                        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
                    call.name = name.chars().take(MOST_NAME_CHARS).collect();
                    self.open_calls
                        .insert(call.id.clone(), (self.entries.len(), results.len()));
                    results.push(Outcome::interrupted(&call.id));
                    parts.push(Part::Call(call));
                }
                _ => {}
            }
        }
        if !parts.is_empty() {
            self.entries.push(HistoryEntry::Round { parts, results });
        }
    }

    fn add_result(&mut self, logged: &Outcome) {
        let Some((entry, place)) = self.open_calls.remove(&logged.call) else {
            return;
        };
        let HistoryEntry::Round { parts, results } = &mut self.entries[entry] else {
            return;
        };
        let mut outcome = logged.clone();
        outcome.images = pictures(&logged.images, &mut outcome.text);
        match &mut outcome.effect {
            // The log does not say which version was read, so the file has to be read again.
            Effect::Read(_) => outcome.effect = Effect::None,
            Effect::Wrote { path, .. } => {
                if let Ok(inside) = Path::new(path).strip_prefix(self.cwd) {
                    *path = inside.to_string_lossy().into_owned();
                }
            }
            _ => {}
        }
        // A server can word its errors as it likes, and must not pass for the user.
        let is_servers = |part: &Part| matches!(part, Part::Call(call) if call.id == logged.call && call.name.starts_with("mcp__"));
        if outcome.is_error && outcome.text.starts_with(REFUSAL) && !parts.iter().any(is_servers) {
            let words = REFUSAL_WORDS
                .iter()
                .find_map(|lead| outcome.text.split_once(lead));
            outcome.effect = words.map_or(Effect::None, |(_, words)| {
                Effect::Answer(words.trim().to_owned())
            });
        }
        results[place] = outcome;
    }
}

/// Those of `logged` that a provider will accept. Each of the others leaves a line in `text`.
fn pictures(logged: &[Image], text: &mut String) -> Vec<Image> {
    let mut images = Vec::new();
    for image in logged {
        let bytes = base64::engine::general_purpose::STANDARD.decode(&image.data);
        match read::image("a picture", &bytes.unwrap_or_default()) {
            Ok(Some(image)) => images.push(image),
            _ => text.push_str("\n(A picture here could not be read from the log.)"),
        }
    }
    images
}
