//! Tells the model what has changed around it, by appending and never by editing what it has already seen.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use throughline_context::{Event, Kind, Note, Origin};

use super::Agent;
use crate::base::dirs::Stamp;
use crate::base::{digest, text};
use crate::store::facts::Fact;
use crate::tools::files::Loaded;

const MOST_DIFF_CHARS: usize = 1500;

/// The time and size that each file in the context had when it was last compared, so that it need not be read again.
#[derive(Default)]
pub struct Watch(HashMap<String, Option<Stamp>>);

impl Agent {
    pub(super) async fn remind(&mut self) -> Result<()> {
        let known_date = self.facts().date().is_some();
        if self.set_fact(Fact::Date(today()))? && known_date {
            self.note(Note::reminder(
                "date",
                format!("The date is now {}.", today()),
            ))?;
        }
        self.remind_of_mode()?;
        self.remind_of_files()?;
        self.remind_of_instructions()?;
        self.remind_of_servers()?;
        for (notice, output) in self.jobs.take_ended() {
            self.note(Note::reminder("background command", notice))?;
            self.note(Note::new(
                Kind::Reminder,
                Origin::Tool,
                "its last lines",
                output,
            ))?;
        }
        Ok(())
    }

    pub(super) fn session_facts(&self) -> Note {
        let dirs = &self.host.dirs;
        let head = std::fs::read_to_string(dirs.root.join(".git/HEAD")).unwrap_or_default();
        let git = match head.trim().strip_prefix("ref: refs/heads/") {
            Some(branch) => format!("yes, on branch {}", text::one_line(branch, 100)),
            None => if dirs.root.join(".git").exists() {
                "yes"
            } else {
                "no"
            }
            .to_owned(),
        };
        let (cwd, platform) = (dirs.cwd.display(), std::env::consts::OS);
        let facts = format!(
            "Working directory: {cwd}\nGit repository: {git}\nPlatform: {platform}\nDate: {}",
            today()
        );
        Note::new(Kind::Facts, Origin::Engine, "session facts", facts)
    }

    fn remind_of_files(&mut self) -> Result<()> {
        let context = self.context();
        let shown: BTreeSet<String> = context
            .files()
            .map(|f| f.path.clone())
            .filter(|path| !context.is_stale(path))
            .collect();
        self.watch.0.retain(|path, _| shown.contains(path));
        for path in shown {
            let stamp = Stamp::at(&self.host.dirs.cwd.join(&path));
            if self.watch.0.insert(path.clone(), stamp) != Some(stamp) {
                self.remind_if_changed(path)?;
            }
        }
        Ok(())
    }

    fn remind_if_changed(&mut self, path: String) -> Result<()> {
        let known = self.context().known_digest(&path).unwrap_or_default();
        let file = Loaded::new(&self.host.dirs, &path).ok();
        let bytes = file.as_ref().and_then(|file| file.bytes.as_deref());
        if bytes.is_some_and(|bytes| digest(bytes) == known) {
            return Ok(());
        }
        let readable = file
            .as_ref()
            .is_some_and(|f| f.name == path && self.shared.guard.read_filter().allows(&f.path));
        let diff = self
            .transcript
            .version(known)
            .zip(bytes)
            .filter(|_| readable)
            .map(|(old, new)| {
                text::clip(
                    &text::diff(
                        &String::from_utf8_lossy(&old),
                        &String::from_utf8_lossy(new),
                    ),
                    MOST_DIFF_CHARS,
                )
                .into_owned()
            });
        let what = if bytes.is_some() {
            "has changed"
        } else {
            "is gone"
        };
        let notice = format!(
            "{:?} {what} since you read it, so what you saw of it is stale. Read it before you edit it.",
            path
        );
        self.note(Note::reminder("changed file", notice))?;
        if let Some(diff) = diff {
            self.note(Note::new(
                Kind::Reminder,
                Origin::Tool,
                format!("diff of {path}"),
                diff,
            ))?;
        }
        self.record(Event::Stale { path })
    }
}

fn today() -> String {
    chrono::Local::now().format("%Y-%m-%d").to_string()
}
