//! Thinking that a server leaves at the start of the content, between tags.

use crate::Delta;

/// The names that models give the tag.
const NAMES: [&str; 3] = ["think", "thinking", "thought"];

/// Divides content, which may be split anywhere, into thinking and prose.
///
/// Only a tag at the very start counts. Later on, the model is writing about tags.
#[derive(Debug, Default)]
pub(super) struct TagReader {
    place: Place,
    /// Text that may turn out to be the start of a tag.
    held: String,
    thinking: String,
    prose: String,
}

#[derive(Clone, Copy, Debug, Default)]
enum Place {
    #[default]
    Start,
    Inside(&'static str),
    /// After the thinking in the tag of this name, if there was any.
    Prose(Option<&'static str>),
}

/// Content that has been read to its end.
pub(super) struct Content {
    /// The tag's name, and the thinking that it held.
    pub(super) tagged: Option<(&'static str, String)>,
    pub(super) prose: String,
}

impl TagReader {
    /// Takes in more content, and adds what can be shown of it to `shown`.
    pub(super) fn push(&mut self, more: &str, shown: &mut Vec<Delta>) {
        self.held.push_str(more);
        if let Place::Start = self.place {
            self.look_for_opening();
        }
        if let Place::Inside(name) = self.place {
            self.look_for_closing(name, shown);
        }
        if let Place::Prose(tag) = self.place {
            let mut more = std::mem::take(&mut self.held);
            if tag.is_some() && self.prose.is_empty() {
                more = more.trim_start().to_owned();
            }
            if !more.is_empty() {
                self.prose.push_str(&more);
                shown.push(Delta::Text(more));
            }
        }
    }

    fn look_for_opening(&mut self) {
        let start = self.held.trim_start();
        let mut may_still_open = false;
        for name in NAMES {
            let opening = format!("<{name}>");
            if let Some(rest) = start.strip_prefix(&opening) {
                self.held = rest.to_owned();
                self.place = Place::Inside(name);
                return;
            }
            may_still_open |= opening.starts_with(start);
        }
        if !may_still_open {
            self.place = Place::Prose(None);
        }
    }

    fn look_for_closing(&mut self, name: &'static str, shown: &mut Vec<Delta>) {
        let closing = format!("</{name}>");
        let thought: String;
        if let Some((before, after)) = self.held.split_once(&closing) {
            thought = before.to_owned();
            self.held = after.to_owned();
            self.place = Place::Prose(Some(name));
        } else {
            let last_bracket = self.held.rfind('<');
            let may_close = last_bracket.filter(|&at| closing.starts_with(&self.held[at..]));
            let end = may_close.unwrap_or(self.held.len());
            thought = self.held.drain(..end).collect();
        }
        if !thought.is_empty() {
            self.thinking.push_str(&thought);
            shown.push(Delta::Thinking(thought));
        }
    }

    /// If the tag is still open though the reply `is_finished`, the answer may be in it, so all of
    /// it is taken for prose.
    pub(super) fn finish(self, is_finished: bool) -> Content {
        let (tagged, prose) = match self.place {
            Place::Start => (None, self.held),
            Place::Inside(_) if is_finished => (None, self.thinking + &self.held),
            Place::Inside(name) => (Some((name, self.thinking + &self.held)), String::new()),
            Place::Prose(tag) => (tag.map(|name| (name, self.thinking)), self.prose),
        };
        Content { tagged, prose }
    }
}
