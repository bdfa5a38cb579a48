//! `/rewind`: back to just before one of the user's messages.

use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use throughline_context::{Event, Id, Timestamp};

use super::file_changes::{self, FileChange};
use super::{Brancher, Destination, Moved, pick, replace_agent, restore, same_provider, way_back};
use crate::agent::{Agent, ChoiceAnswer, ChoiceQuestion, PickItem};
use crate::base::text::one_line;
use crate::session::commands::Done;
use crate::session::off_thread;
use crate::store::reader::Reader;

const USAGE: &str = "usage: /rewind N [files | all-files]";
const NOTHING_REWOUND: &str = "Nothing was rewound.";
/// How much of a message is shown in the list, and how much in the report afterwards.
const LISTED_CHARS: usize = 100;
const REPORTED_CHARS: usize = 60;

/// A rewind that the user has decided on.
pub struct Rewind {
    point: RewindPoint,
    /// What has been done to files since.
    changes: Vec<FileChange>,
    files: FilesToRestore,
}

/// A message of the user's, to go back to before.
struct RewindPoint {
    id: Id,
    at: Timestamp,
    text: String,
}

/// Which files to put back.
#[derive(Clone, Copy, PartialEq)]
enum FilesToRestore {
    None,
    /// Those that nothing else has changed.
    Undisturbed,
    All,
}

#[derive(Default)]
struct Arguments {
    /// Which message, counting back from the latest, which is 1.
    number: Option<usize>,
    files: Option<FilesToRestore>,
}

pub async fn choose(agent: &Agent, arguments: &str) -> Result<Done> {
    let arguments = parse(arguments)?;
    let path = agent.transcript().path();
    let points = off_thread(move || read_points(&path)).await?;
    ensure!(!points.is_empty(), "there is no message to go back to");
    let point = match arguments.number {
        Some(number) => Some(numbered(points, number)?),
        None if agent.shared().can_ask() => {
            let labelled = points.into_iter().map(|point| (item(&point), point));
            pick(
                agent,
                "Go back to before which message?",
                labelled.collect(),
            )
            .await
        }
        None => return Ok(Done::text(list(&points))),
    };
    let Some(point) = point else {
        return Ok(Done::text(NOTHING_REWOUND));
    };

    let dir = agent.transcript().dir().to_owned();
    let changes = off_thread(move || file_changes::changes(&dir, point.id, point.at)).await?;
    let files = match arguments.files {
        Some(files) => Some(files),
        None => ask_which_files(agent, &changes).await,
    };
    let Some(files) = files else {
        return Ok(Done::text(NOTHING_REWOUND));
    };
    Ok(Done::Move(Destination::Rewound(Rewind {
        point,
        changes,
        files,
    })))
}

impl Rewind {
    pub async fn go(self, agent: &mut Agent) -> Result<Moved> {
        let provider = same_provider(agent).await?;
        let brancher = Brancher::of(agent);
        let first_dropped = self.point.id;
        let keep_earlier = move || brancher.branch(|record| record.id < first_dropped);
        let branch = off_thread(keep_earlier).await?;

        let mut report = vec![format!(
            "Rewound to before “{}”, as a new conversation.{}",
            one_line(&self.point.text, REPORTED_CHARS),
            way_back(agent)
        )];
        if branch.is_disposable() && !agent.shared().can_ask() {
            let advice = "Nothing came before that message, so go on without --continue.";
            report.push(advice.to_owned());
        }
        report.extend(self.put_back_files(agent));
        replace_agent(agent, branch, provider, "resume").await?;
        Ok(Moved {
            report: report.join("\n"),
            needs_recap: true,
            draft: Some(self.point.text),
        })
    }

    /// Undoes the changes that the user wants undone, and says what became of each file.
    fn put_back_files(&self, agent: &Agent) -> Vec<String> {
        let mut report = Vec::new();
        let mut to_undo = Vec::new();
        for change in &self.changes {
            let name = agent.host().dirs.name(&change.path);
            if self.files == FilesToRestore::None {
                report.push(format!("Left {name} as it is."));
            } else if self.files == FilesToRestore::Undisturbed && change.is_disturbed() {
                report.push(format!("Left {name} as it is: {}.", disturbance(change)));
            } else {
                to_undo.push(change);
            }
        }
        report.extend(restore::undo(agent, &to_undo, &self.changes));
        report
    }
}

fn disturbance(change: &FileChange) -> &'static str {
    if change.is_doubtful {
        "it changed while a command ran, perhaps not by that command"
    } else {
        "something else changed it too"
    }
}

fn parse(text: &str) -> Result<Arguments> {
    let mut arguments = Arguments::default();
    for word in text.to_ascii_lowercase().split_whitespace() {
        match word {
            "files" => arguments.files = Some(FilesToRestore::Undisturbed),
            "all-files" => arguments.files = Some(FilesToRestore::All),
            _ if arguments.number.is_some() => bail!(USAGE),
            _ => arguments.number = Some(word.parse().ok().context(USAGE)?),
        }
    }
    Ok(arguments)
}

/// The user's messages in the log at `path`, newest first.
fn read_points(path: &Path) -> Result<Vec<RewindPoint>> {
    let mut points = Vec::new();
    for record in Reader::open(path)? {
        let record = record?;
        if let Event::User(message) = record.event {
            points.push(RewindPoint {
                id: record.id,
                at: record.at,
                text: message.text,
            });
        }
    }
    points.reverse();
    Ok(points)
}

fn numbered(mut points: Vec<RewindPoint>, number: usize) -> Result<RewindPoint> {
    let count = points.len();
    ensure!(
        (1..=count).contains(&number),
        "there is no message {number}: the latest is 1, and the first is {count}"
    );
    Ok(points.swap_remove(number - 1))
}

fn item(point: &RewindPoint) -> PickItem {
    PickItem {
        label: label(point),
        about: String::new(),
        searchable: point.text.clone(),
    }
}

fn label(point: &RewindPoint) -> String {
    one_line(&point.text, LISTED_CHARS)
}

fn list(points: &[RewindPoint]) -> String {
    let mut text = String::new();
    for (index, point) in points.iter().enumerate() {
        text += &format!("{}. {}\n", index + 1, label(point));
    }
    text + USAGE
}

/// `None` if the user backs out of the rewind. With no one to ask, files are left as they are.
async fn ask_which_files(agent: &Agent, changes: &[FileChange]) -> Option<FilesToRestore> {
    if changes.is_empty() {
        return Some(FilesToRestore::None);
    }
    let mut detail = String::new();
    let mut any_is_disturbed = false;
    for change in changes {
        detail += &agent.host().dirs.name(&change.path);
        if change.has_no_copy() {
            detail += " (cannot be put back: no copy was kept)";
        } else if change.is_disturbed() {
            detail += &format!(" ({})", disturbance(change));
            any_is_disturbed = true;
        }
        detail += "\n";
    }
    let mut choices = vec![(FilesToRestore::None, "No, leave them as they are")];
    if any_is_disturbed {
        choices.push((
            FilesToRestore::Undisturbed,
            "Yes, except those that something else changed too",
        ));
        choices.push((FilesToRestore::All, "Yes, all of them"));
    } else {
        choices.push((FilesToRestore::Undisturbed, "Yes"));
    }
    let question = ChoiceQuestion {
        title: "Put these files back as they were then?".to_owned(),
        detail,
        options: choices.iter().map(|(_, label)| label.to_string()).collect(),
    };
    match agent.ask(question).await {
        None => Some(FilesToRestore::None),
        Some(ChoiceAnswer::Chose(index)) => choices.get(index).map(|(files, _)| *files),
        Some(_) => None,
    }
}
