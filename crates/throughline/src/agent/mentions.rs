//! `@path` in the user's message attaches the file, as far as the read rules allow.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use throughline_context::{Call, Effect, Event, Kind, Message, Note, Origin, Outcome, Tokens};

use super::{Agent, Notice};
use crate::guard::{Access, Verdict};
use crate::project::markdown::{first_word, readings};
use crate::tools::read;

const MOST_FILES: usize = 20;
const PICTURES: [&str; 5] = ["gif", "jpeg", "jpg", "png", "webp"];

impl Agent {
    /// The text files that `message` mentions. Pictures are added to the message itself.
    pub(super) async fn mentioned_files(&mut self, message: &mut Message) -> Result<Vec<Note>> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for mention in mentions(&message.text) {
            let mut candidates = readings(&mention)
                .into_iter()
                .map(|name| self.host.dirs.absolute(name));
            paths.extend(
                candidates
                    .find(|path| path.is_file())
                    .filter(|path| !paths.contains(path)),
            );
        }
        let (mut notes, mut spent) = (Vec::new(), Tokens(0));
        for (earlier, path) in paths.into_iter().enumerate() {
            let name = self.host.dirs.name(&path);
            let read = match earlier < MOST_FILES && spent < self.context().read_allowance() {
                true => self.read_mention(path).await?,
                false => Err("the files before it have taken the room".to_owned()),
            };
            match read {
                Ok(Outcome {
                    effect: Effect::Read(view),
                    text,
                    ..
                }) => {
                    spent += self.context().estimate(&text);
                    let mut note = Note::new(Kind::File, Origin::Tool, view.path.clone(), text);
                    note.file = Some(view);
                    notes.push(note);
                }
                Ok(outcome) => message.images.extend(outcome.images),
                Err(reason) => {
                    self.notify(Notice::Warning(format!(
                        "@{name} was not attached: {reason}"
                    )));
                    notes.push(Note::new(
                        Kind::Reminder,
                        Origin::Tool,
                        name,
                        format!("Not attached: {reason}"),
                    ));
                }
            }
        }
        Ok(notes)
    }

    /// Piped text can mention files too, so a mention is not itself an approval.
    async fn read_mention(&mut self, path: PathBuf) -> Result<Result<Outcome, String>> {
        let call = Call::new("", "Read", json!({"file_path": path.to_string_lossy()}));
        let is_picture = path
            .extension()
            .is_some_and(|end| PICTURES.iter().any(|known| end.eq_ignore_ascii_case(known)));
        let access = Access::Read(path);
        let verdict = match self
            .shared
            .guard
            .check(&call.name, &call.input, &access, true)
        {
            // One that is dragged into the terminal is seldom in the project.
            Verdict::Ask { rules, .. }
                if is_picture && self.shared.can_ask() && !rules.is_empty() =>
            {
                Verdict::Allow
            }
            verdict => verdict,
        };
        if let Some(reason) = self.refusal(&call, &access, verdict).await? {
            return Ok(Err(reason));
        }
        let output = read::run(serde_json::from_value(call.input)?, &self.scope()).await;
        Ok(output
            .map(|output| output.outcome)
            .map_err(|error| format!("{error:#}")))
    }

    /// Shows a mentioned file, and the rules that apply to it.
    pub(super) fn attach(&mut self, mut note: Note) -> Result<()> {
        let mut rules = Vec::new();
        if let Some(file) = &mut note.file {
            rules = self.rules_for(&self.host.dirs.cwd.join(&file.path));
            file.rules = rules.iter().map(|rule| rule.source.clone()).collect();
        }
        self.record(Event::Note(note))?;
        self.show_rules(rules)
    }
}

/// What follows each `@` that starts a word: a path, or one with spaces in double quotes.
fn mentions(text: &str) -> impl Iterator<Item = String> {
    let starts_word = |at: &usize| {
        text[..*at]
            .chars()
            .next_back()
            .is_none_or(|c| c.is_whitespace() || c == '(')
    };
    text.match_indices('@')
        .map(|(at, _)| at)
        .filter(starts_word)
        .map(|at| {
            let rest = &text[at + 1..];
            let quoted = rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
            quoted.map_or_else(|| first_word(rest), |(path, _)| path.to_owned())
        })
}
