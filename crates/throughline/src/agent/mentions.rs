//! `@path` in the user's message attaches the file, as far as the read rules allow.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use throughline_context::{Call, Effect, Kind, Message, Note, Origin, Outcome, Tokens};

use super::guidance::{self, Guidance};
use super::{Agent, Notice};
use crate::base::dirs::Dirs;
use crate::base::text::counted;
use crate::guard::{Access, Verdict};
use crate::project::markdown::{first_word, readings};
use crate::tools::read;

/// A pasted log can name hundreds of files that the user never meant to attach.
const MOST_FILES: usize = 20;
/// Pasted code can have an `@` on every other line.
const MOST_UNMATCHED: usize = 3;
const PICTURE_EXTENSIONS: [&str; 5] = ["gif", "jpeg", "jpg", "png", "webp"];

/// The text files that a message mentions, read and waiting to follow it into the log.
pub struct Attachments(Vec<Note>);

#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
enum Reading {
    Done(Outcome),
    Failed(String),
}

impl Attachments {
    /// Reads the files that `message` mentions. Pictures are added to the message itself.
    pub async fn read(agent: &mut Agent, message: &mut Message) -> Result<Self> {
        let words = without_quoted_files(&message.text);
        let Mentions { paths, unmatched } = Mentions::in_text(&words, &agent.host().dirs);
        for name in unmatched.into_iter().take(MOST_UNMATCHED) {
            agent.notify(Notice::Mention {
                name,
                attached: None,
            });
        }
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
                    agent.notify(Notice::Mention {
                        name: agent.host().dirs.name(path),
                        attached: Some(extent(&outcome)),
                    });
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
        notes.extend(super::server_offers::attach_resources(agent, message).await);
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

/// An `@` in a file that an editor has embedded in the message is not the user's.
pub(super) fn without_quoted_files(text: &str) -> String {
    let mut words = String::new();
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once("<quoted-context ")
        && let Some((_, after)) = opened.split_once("</quoted-context>")
    {
        words += before;
        rest = after;
    }
    words + rest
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

/// How much of a file `outcome` holds.
fn extent(outcome: &Outcome) -> String {
    match &outcome.effect {
        Effect::Read(file) if file.last >= file.lines => counted(file.lines as usize, "line"),
        Effect::Read(file) => format!("lines {}-{} of {}", file.first, file.last, file.lines),
        Effect::Unchanged(_) => "already in the window".to_owned(),
        _ if outcome.images.is_empty() => "its text".to_owned(),
        _ => counted(outcome.images.len(), "image"),
    }
}

/// What a text names after an `@`, each once. A path with spaces goes in double quotes.
#[derive(Default)]
struct Mentions {
    paths: Vec<PathBuf>,
    /// The names that are no file's.
    unmatched: Vec<String>,
}

impl Mentions {
    fn in_text(text: &str, dirs: &Dirs) -> Self {
        let mut mentions = Self::default();
        for (position, _) in text.match_indices('@') {
            let before = text[..position].chars().next_back();
            if !before.is_none_or(|c| c.is_whitespace() || c == '(') {
                continue;
            }
            let rest = &text[position + 1..];
            match rest.strip_prefix('"').and_then(|rest| rest.split_once('"')) {
                Some((quoted, _)) => mentions.add(quoted.to_owned(), dirs),
                None => mentions.add(first_word(rest), dirs),
            }
        }
        mentions
    }

    fn add(&mut self, name: String, dirs: &Dirs) {
        let found = readings(&name)
            .into_iter()
            .map(|name| dirs.absolute(name))
            .find(|path| path.is_file());
        // A name with a colon is that of an MCP server's resource.
        let is_like_a_path = name.contains(char::is_alphanumeric) && !name.contains(':');
        match found {
            Some(path) if !self.paths.contains(&path) => self.paths.push(path),
            None if is_like_a_path && !self.unmatched.contains(&name) => self.unmatched.push(name),
            _ => {}
        }
    }
}
