//! `@path` in the user's message attaches the file, as far as the read rules allow.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use throughline_context::{Call, Effect, Kind, Message, Note, Origin, Outcome, Tokens};

use super::guidance::{self, Guidance};
use super::{Agent, Notice};
use crate::base::dirs::Dirs;
use crate::guard::{Access, Verdict};
use crate::project::markdown::{first_word, readings};
use crate::tools::read;

/// A pasted log can name hundreds of files that the user never meant to attach.
const MOST_FILES: usize = 20;
const PICTURE_EXTENSIONS: [&str; 5] = ["gif", "jpeg", "jpg", "png", "webp"];

/// The text files that a message mentions, read and waiting to follow it into the log.
pub struct Attachments(Vec<Note>);

enum Reading {
    Done(Outcome),
    Failed(String),
}

impl Attachments {
    /// Reads the files that `message` mentions. Pictures are added to the message itself.
    pub async fn read(agent: &mut Agent, message: &mut Message) -> Result<Self> {
        let paths = mentioned_files(&message.text, &agent.host().dirs);
        let mut notes = Vec::new();
        let mut spent = Tokens(0);
        for (index, path) in paths.iter().enumerate() {
            let has_room = index < MOST_FILES && spent < agent.context().read_allowance();
            let reading = if has_room {
                read_file(agent, path).await?
            } else {
                Reading::Failed("the files before it have taken the room".to_owned())
            };
            match reading {
                Reading::Done(outcome) => {
                    if !outcome.images.is_empty() {
                        message.images.extend(outcome.images);
                        continue;
                    }
                    spent += agent.context().estimate(&outcome.text);
                    match outcome.effect {
                        Effect::Read(view) => {
                            let mut note =
                                Note::new(Kind::File, Origin::Tool, &view.path, outcome.text);
                            note.file = Some(view);
                            notes.push(note);
                        }
                        Effect::Unchanged(_) => {}
                        // The text of a notebook or a PDF is not the file's own lines.
                        _ => {
                            let name = agent.host().dirs.name(path);
                            notes.push(Note::new(Kind::Reminder, Origin::Tool, name, outcome.text));
                        }
                    }
                }
                Reading::Failed(reason) => {
                    let name = agent.host().dirs.name(path);
                    agent.notify(Notice::Warning(format!(
                        "@{name} was not attached: {reason}"
                    )));
                    let text = format!("Not attached: {reason}");
                    notes.push(Note::new(Kind::Reminder, Origin::Tool, name, text));
                }
            }
        }
        Ok(Self(notes))
    }

    /// Shows each file, and the rules that apply to it.
    pub fn record(self, agent: &mut Agent) -> Result<()> {
        for mut note in self.0 {
            let mut rules = Vec::new();
            if let Some(file) = &mut note.file {
                rules = Guidance::of(agent).rules_for(&agent.host().dirs.cwd.join(&file.path));
                file.rules = rules.iter().map(|rule| rule.source.clone()).collect();
            }
            agent.note(note)?;
            guidance::show_rules(agent, rules)?;
        }
        Ok(())
    }
}

/// Piped text can mention files too, so a mention is not itself an approval.
async fn read_file(agent: &mut Agent, path: &Path) -> Result<Reading> {
    let mut verdict = agent.shared().guard.check_read(path);
    // A picture that is dragged into the terminal is seldom in the project.
    if matches!(verdict, Verdict::Ask { .. }) && is_picture(path) && agent.shared().can_ask() {
        verdict = Verdict::Allow;
    }
    let call = Call::new("", "Read", json!({"file_path": path.to_string_lossy()}));
    let access = Access::Read(path.to_owned());
    if let Some(reason) = super::permission::refusal(agent, &call, &access, verdict).await? {
        return Ok(Reading::Failed(reason));
    }
    match read::run(serde_json::from_value(call.input)?, &agent.scope()).await {
        Ok(output) => Ok(Reading::Done(output.outcome)),
        Err(error) => Ok(Reading::Failed(format!("{error:#}"))),
    }
}

fn is_picture(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    PICTURE_EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// The files that `text` names after an `@`, each once. A path with spaces goes in double quotes.
fn mentioned_files(text: &str, dirs: &Dirs) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (position, _) in text.match_indices('@') {
        let before = text[..position].chars().next_back();
        if !before.is_none_or(|c| c.is_whitespace() || c == '(') {
            continue;
        }
        let rest = &text[position + 1..];
        let mention = match rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
            Some((quoted, _)) => quoted.to_owned(),
            None => first_word(rest),
        };
        let mut candidates = readings(&mention)
            .into_iter()
            .map(|name| dirs.absolute(name));
        if let Some(path) = candidates.find(|path| path.is_file())
            && !paths.contains(&path)
        {
            paths.push(path);
        }
    }
    paths
}
