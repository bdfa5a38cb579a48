//! Notices when a file that the model has seen changes on disk.

use std::collections::{BTreeSet, HashMap};

use throughline_context::{Event, Kind, Note, Origin};

use super::Shared;
use crate::base::dirs::Stamp;
use crate::base::{digest, text};
use crate::store::Transcript;
use crate::tools::files::Loaded;

/// Enough to show a small change. For a larger one the model has to read the file anyway.
const MOST_DIFF_CHARS: usize = 1500;

/// The time and size that each file in the context had when it was last compared, so that it need
/// not be read again.
#[derive(Default)]
pub struct FileWatch {
    stamps: HashMap<String, Option<Stamp>>,
}

impl FileWatch {
    /// What to record of the files that have changed since the model saw them.
    pub fn changes(&mut self, transcript: &Transcript, shared: &Shared) -> Vec<Event> {
        let context = transcript.context();
        let mut shown = BTreeSet::new();
        for file in context.files() {
            if !context.is_stale(&file.path) {
                shown.insert(file.path.as_str());
            }
        }
        self.stamps.retain(|path, _| shown.contains(path.as_str()));

        let mut events = Vec::new();
        for path in shown {
            let stamp = Stamp::at(&shared.host.dirs.cwd.join(path));
            if self.stamps.get(path) != Some(&stamp) {
                self.stamps.insert(path.to_owned(), stamp);
                events.extend(compare(path, transcript, shared));
            }
        }
        events
    }
}

/// What to record if the file is not as the model knows it.
fn compare(path: &str, transcript: &Transcript, shared: &Shared) -> Vec<Event> {
    let known = transcript.context().known_digest(path).unwrap_or_default();
    let file = Loaded::new(&shared.host.dirs, path).ok();
    let bytes = file.as_ref().and_then(|file| file.bytes.as_deref());
    let what = match bytes {
        Some(bytes) if digest(bytes) == known => return Vec::new(),
        Some(_) => "has changed",
        None => "is gone",
    };
    let reminder = format!(
        "{path:?} {what} since you read it, so what you saw of it is stale. Read it before you edit it."
    );
    let mut events = vec![Event::Note(Note::reminder("changed file", reminder))];

    // A path that now leads elsewhere is not the file that the model was allowed to read.
    let may_show = file
        .as_ref()
        .is_some_and(|file| file.name == path && shared.guard.read_filter().allows(&file.path));
    if may_show
        && let Some(new) = bytes
        && let Some(old) = transcript.version(known)
    {
        let diff = text::diff(
            &String::from_utf8_lossy(&old),
            &String::from_utf8_lossy(new),
        );
        let diff = text::clip(&diff, MOST_DIFF_CHARS);
        let source = format!("diff of {path}");
        events.push(Event::Note(Note::new(
            Kind::Reminder,
            Origin::Tool,
            source,
            diff,
        )));
    }
    events.push(Event::Stale {
        path: path.to_owned(),
    });
    events
}
