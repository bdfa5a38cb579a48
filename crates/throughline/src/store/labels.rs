//! What helps the user to find a conversation again. It is kept in small files beside the log.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use throughline_context::Event;

use super::TITLE_FILE;
use super::reader::Reader;
use super::sessions::{self, StoredSession};
use crate::base::dirs::Dirs;
use crate::base::text::{clip, one_line};
use crate::base::write_private;

/// It exists if the conversation has been open in the terminal.
const INTERACTIVE_FILE: &str = "interactive";
/// In a conversation made by a rewind, the start of the message that it went back to before.
const REWOUND_FILE: &str = "rewound";
/// It exists in a conversation made by undoing a cut.
const UNCUT_FILE: &str = "uncut";
/// Each kind of fork that keeps its original's title: the file that marks it, and its name in lists.
const FORK_KINDS: [(&str, &str); 2] = [(REWOUND_FILE, "Rewind"), (UNCUT_FILE, "Uncut")];
/// One line of a listing.
const LABEL_CHARS: usize = 100;
/// A longer message is mostly a paste, and all the messages of a directory are held at once.
const SEARCHED_CHARS: usize = 20_000;

pub fn title(dir: &Path) -> String {
    fs::read_to_string(dir.join(TITLE_FILE)).unwrap_or_default()
}

pub fn set_title(dir: &Path, title: &str) -> Result<()> {
    save(&dir.join(TITLE_FILE), title)
}

pub fn mark_interactive(dir: &Path) -> Result<()> {
    save(&dir.join(INTERACTIVE_FILE), "")
}

/// The last conversation in this directory that the user has had in the terminal.
pub fn latest_interactive(dirs: &Dirs) -> Option<StoredSession> {
    let mut stored = sessions::here(dirs).into_iter();
    stored.find(|one| one.is_used() && one.dir.join(INTERACTIVE_FILE).exists())
}

pub fn mark_rewound(dir: &Path, dropped_message: &str) -> Result<()> {
    save(&dir.join(REWOUND_FILE), dropped_message)
}

pub fn rewound_to_before(dir: &Path) -> Option<String> {
    fs::read_to_string(dir.join(REWOUND_FILE)).ok()
}

pub fn mark_uncut(dir: &Path) -> Result<()> {
    save(&dir.join(UNCUT_FILE), "")
}

/// The title of `stored` in a list of `all`.
fn listed_title(stored: &StoredSession, all: &[StoredSession]) -> String {
    for (mark, kind) in FORK_KINDS {
        if let Some(number) = fork_number(stored, all, mark) {
            // It comes first, since the end of a long title is clipped.
            return format!("{kind} {number}: {}", stored.title);
        }
    }
    stored.title.clone()
}

/// The place of `stored` among the forks that have its title and the file `mark`, the oldest first.
/// `None` if it is no such fork, or if its title already tells it from all the others.
fn fork_number(stored: &StoredSession, all: &[StoredSession], mark: &str) -> Option<usize> {
    let marked_at = |one: &StoredSession| one.dir.join(mark).metadata().ok()?.modified().ok();
    let own_time = marked_at(stored)?;
    let mut is_shared = false;
    let mut number = 1;
    for other in all {
        if other.id == stored.id || other.title != stored.title {
            continue;
        }
        is_shared = true;
        if marked_at(other).is_some_and(|time| (time, &other.id) < (own_time, &stored.id)) {
            number += 1;
        }
    }
    is_shared.then_some(number)
}

/// `sessions`, with the titles that they are listed by.
pub fn with_listed_titles(sessions: &[StoredSession]) -> Vec<StoredSession> {
    let mut listed = sessions.to_vec();
    for one in &mut listed {
        one.title = listed_title(one, sessions);
    }
    listed
}

/// The user's messages, oldest first, as far as the log can be read.
pub fn messages(stored: &StoredSession) -> Vec<String> {
    let Ok(mut reader) = Reader::open(&stored.transcript()) else {
        return Vec::new();
    };
    reader.pass_over_lines_without(br#""type":"user""#);
    let mut messages = Vec::new();
    for record in reader.map_while(Result::ok) {
        if let Event::User(message) = record.event {
            messages.push(clip(&message.text, SEARCHED_CHARS).into_owned());
        }
    }
    messages
}

fn save(file: &Path, text: &str) -> Result<()> {
    write_private(file, one_line(text, LABEL_CHARS).as_bytes())
        .with_context(|| format!("cannot write {}", file.display()))
}
