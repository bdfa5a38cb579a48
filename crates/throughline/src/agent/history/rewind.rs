//! `/rewind`: back to just before one of the user's messages.

use anyhow::{Context as _, Result, bail, ensure};
use throughline_context::{Event, Id, Timestamp};

use super::restore::{self, Change};
use crate::agent::{Agent, ChoiceAnswer, ChoiceQuestion};
use crate::base::text::one_line;
use crate::store::facts::Fact;

const USAGE: &str = "usage: /rewind N [files | all-files]";

struct Point {
    id: Id,
    at: Timestamp,
    text: String,
}

/// Which files to put back.
#[derive(Clone, Copy, PartialEq)]
enum Files {
    None,
    /// Those that nothing else has changed.
    Undisturbed,
    All,
}

impl Agent {
    /// The message that the last `/rewind` took back, for the user to edit and send again.
    pub fn rewound_message(&self) -> Option<&str> {
        self.facts().rewound_message()
    }

    pub(in crate::agent) async fn rewind_command(&mut self, arguments: &str) -> Result<String> {
        let (number, files) = parse(arguments)?;
        let points = self.points()?;
        ensure!(!points.is_empty(), "there is no message to go back to");
        let labels = points.iter().map(|point| one_line(&point.text, 100));
        let point = match number {
            Some(number) => number
                .checked_sub(1)
                .and_then(|index| points.get(index))
                .with_context(|| {
                    format!(
                        "there is no message {number}: the latest is 1, and the first is {}",
                        points.len()
                    )
                })?,
            None if self.shared.can_ask() => {
                let Some(index) = self
                    .pick("Go back to before which message?", labels.collect())
                    .await?
                else {
                    return Ok("Nothing was rewound.".to_owned());
                };
                &points[index]
            }
            None => {
                return Ok(labels
                    .zip(1..)
                    .map(|(label, n)| format!("{n}. {label}\n"))
                    .collect::<String>()
                    + USAGE);
            }
        };
        let changes = restore::changes(self.transcript.dir(), point.id, point.at)?;
        let Some(files) = self.files_to_restore(files, &changes).await else {
            return Ok("Nothing was rewound.".to_owned());
        };

        let (provider, way_back) = (self.same_provider().await?, self.way_back());
        let mut branch = self.branch(|record| record.id < point.id)?;
        branch.record(Fact::RewoundMessage(point.text.clone()).into())?;
        let mut report = vec![format!(
            "Rewound to before “{}”, as a new conversation.{way_back}",
            one_line(&point.text, 60)
        )];
        if branch.is_disposable() && !self.shared.can_ask() {
            report
                .push("Nothing came before that message, so go on without --continue.".to_owned());
        }
        report.extend(changes.iter().map(|change| self.put_back(change, files)));
        self.move_to(branch, provider, "resume").await?;
        Ok(report.join("\n"))
    }

    /// The user's messages, newest first.
    fn points(&self) -> Result<Vec<Point>> {
        let mut points = Vec::new();
        for record in self.records()? {
            let record = record?;
            if let Event::User(message) = record.event {
                points.push(Point {
                    id: record.id,
                    at: record.at,
                    text: message.text,
                });
            }
        }
        points.reverse();
        Ok(points)
    }

    /// `None` if the user backs out.
    async fn files_to_restore(&self, given: Option<Files>, changes: &[Change]) -> Option<Files> {
        if given.is_some() || changes.is_empty() {
            return given.or(Some(Files::None));
        }
        let mut choices = vec![
            (Files::None, "No, leave them as they are"),
            (Files::Undisturbed, "Yes"),
        ];
        if changes.iter().any(Change::is_disturbed) {
            choices[1].1 = "Yes, except those that something else changed too";
            choices.push((Files::All, "Yes, all of them"));
        }
        let line = |change: &Change| {
            let remark = if change.is_disturbed() {
                " (something else changed it too)"
            } else {
                ""
            };
            format!("{}{remark}\n", self.host.dirs.name(&change.path))
        };
        let question = ChoiceQuestion {
            title: "Put these files back as they were then?".to_owned(),
            detail: changes.iter().map(line).collect(),
            options: choices
                .iter()
                .map(|(_, label)| (*label).to_owned())
                .collect(),
        };
        match self.ask(question).await {
            None => Some(Files::None),
            Some(ChoiceAnswer::Chose(index)) => choices.get(index).map(|(files, _)| *files),
            Some(_) => None,
        }
    }

    /// Returns what became of the file, in words.
    fn put_back(&self, change: &Change, files: Files) -> String {
        let name = self.host.dirs.name(&change.path);
        match files {
            Files::None => format!("Left {name} as it is."),
            Files::Undisturbed if change.is_disturbed() => {
                format!("Left {name} as it is: something else changed it too.")
            }
            _ => match change.undo(&self.transcript) {
                Ok(None) => format!("{} {name}.", change.verb()),
                Ok(Some(copy)) => format!(
                    "{} {name}; what it held is in {}",
                    change.verb(),
                    copy.display()
                ),
                Err(error) => format!("Could not put back {name}: {error:#}"),
            },
        }
    }
}

fn parse(arguments: &str) -> Result<(Option<usize>, Option<Files>)> {
    let (mut number, mut files) = (None, None);
    for word in arguments.to_ascii_lowercase().split_whitespace() {
        match (word, word.parse()) {
            ("files", _) => files = Some(Files::Undisturbed),
            ("all-files", _) => files = Some(Files::All),
            (_, Ok(given)) if number.is_none() => number = Some(given),
            _ => bail!(USAGE),
        }
    }
    Ok((number, files))
}
