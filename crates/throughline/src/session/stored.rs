//! The conversations on disk, for a front end that lists them or shows one whole.

use std::collections::HashMap;

use anyhow::Result;
use serde::Deserialize;
use throughline_context::{Call, Event, Message, Part};

use super::off_thread;
use super::protocol::{FileEdit, Notice, Progress};
use crate::base::dirs::Dirs;
use crate::store::labels;
use crate::store::reader::Reader;
use crate::store::sessions::{self, StoredSession};
use crate::tools::{self, mcp};

/// Something that happened in a conversation, as a front end was told of it at the time.
#[allow(clippy::large_enum_variant, reason = "each is handled as it is read")]
pub enum Past {
    Message(Message),
    Notice(Notice),
}

/// Those that were started in `dirs.cwd` and in which something was said, newest first.
pub fn in_directory(dirs: &Dirs) -> Vec<StoredSession> {
    only_used(sessions::here(dirs))
}

pub fn everywhere(dirs: &Dirs) -> Vec<StoredSession> {
    only_used(sessions::everywhere(dirs))
}

fn only_used(mut stored: Vec<StoredSession>) -> Vec<StoredSession> {
    stored.retain(|session| session.is_used());
    labels::with_listed_titles(&stored)
}

/// Whether a conversation has exactly this id.
pub fn exists(dirs: &Dirs, id: &str) -> bool {
    sessions::find(dirs, id).is_ok_and(|session| session.id == id)
}

/// All of the conversation `id`, whatever has been cut from the model's view of it.
pub async fn replay(dirs: &Dirs, id: &str) -> Result<Vec<Past>> {
    let path = sessions::find(dirs, id)?.transcript();
    let events = off_thread(move || {
        let mut events = Vec::new();
        for record in Reader::open(&path)? {
            let event = record?.event;
            if matches!(event, Event::User(_) | Event::Reply(_) | Event::Result(_)) {
                events.push(event);
            }
        }
        Ok(events)
    });

    let mut past = Vec::new();
    let mut open_calls = HashMap::new();
    for event in events.await? {
        match event {
            Event::User(message) => past.push(Past::Message(message)),
            Event::Reply(reply) => {
                for part in reply.parts {
                    past.extend(notice_of_part(part, &mut open_calls, dirs).map(Past::Notice));
                }
            }
            Event::Result(outcome) => {
                let call = open_calls.remove(&outcome.call);
                if let Some(call) = call.filter(|_| !outcome.is_error) {
                    past.extend(notice_of_effect(&call, dirs).map(Past::Notice));
                }
                let diff = None;
                past.push(Past::Notice(Notice::Returned { outcome, diff }));
            }
            _ => {}
        }
    }
    Ok(past)
}

fn notice_of_part(
    part: Part,
    open_calls: &mut HashMap<String, Call>,
    dirs: &Dirs,
) -> Option<Notice> {
    match part {
        Part::Text(text) => Some(Notice::Progress(Progress::Text(text))),
        Part::Thinking(block) => {
            let thought = block["thinking"].as_str()?.to_owned();
            Some(Notice::Progress(Progress::Thinking(thought)))
        }
        Part::Call(call) => {
            let call = mcp::unwrap_dispatch(call);
            open_calls.insert(call.id.clone(), call.clone());
            let subject = tools::subject(&call, dirs);
            Some(Notice::Calling { call, subject })
        }
        _ => None,
    }
}

/// What a call that succeeded did, as far as its input tells. Of an edit, that is the replaced text
/// and not the whole file.
fn notice_of_effect(call: &Call, dirs: &Dirs) -> Option<Notice> {
    let field = |name: &str| call.input[name].as_str().map(str::to_owned);
    let new = match call.name.as_str() {
        "TodoWrite" => {
            return Vec::deserialize(&call.input["todos"])
                .ok()
                .map(Notice::Todos);
        }
        "Edit" => field("new_string")?,
        "Write" => field("content")?,
        _ => return None,
    };
    let edit = FileEdit {
        path: dirs.absolute(&field("file_path")?),
        old: field("old_string"),
        new,
    };
    Some(Notice::Edited {
        call: call.id.clone(),
        edit,
    })
}
