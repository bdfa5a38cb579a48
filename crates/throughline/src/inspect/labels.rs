//! Short names made of text from a log, safe to print.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::{inert, one_line};

/// In characters: about a line of a terminal.
pub const LONGEST_LABEL: usize = 100;
/// Codex's editor extension puts the open files before this heading, and the user's words after.
const REQUEST_HEADING: &str = "## My request for Codex:";

pub fn label(text: &str) -> String {
    inert(&one_line(text, LONGEST_LABEL)).into_owned()
}

/// A tool and the file that it was used on. A long path loses its start, so the file's name stays.
pub fn file_label(tool: &str, path: &str) -> String {
    let room = LONGEST_LABEL.saturating_sub(tool.chars().count() + " …".chars().count());
    let excess = path.chars().count().saturating_sub(room);
    if excess == 0 {
        return label(&format!("{tool} {path}"));
    }
    let end: String = path.chars().skip(excess).collect();
    label(&format!("{tool} …{end}"))
}

/// What a conversation is called: the start of the first thing that the user asked of the model.
#[derive(Default)]
pub enum Title {
    #[default]
    None,
    /// A line that starts with a slash. It will do if nothing better comes.
    Fallback(String),
    /// A command that the agent ran. It is the title if the model answers it, and not if it only
    /// changed a setting.
    Command(String),
    Settled(String),
}

impl Title {
    /// The user typed `text`.
    pub fn offer(&mut self, text: &str) {
        if matches!(self, Self::Settled(_)) {
            return;
        }
        let words = label(&without_markup(text));
        if words.is_empty() {
            return;
        }
        *self = if words.starts_with('/') {
            Self::Fallback(words)
        } else {
            Self::Settled(words)
        };
    }

    /// Claude Code recorded a slash command as `text`.
    pub fn offer_command(&mut self, text: &str) {
        if !matches!(self, Self::Settled(_))
            && let Some(name) = element_text(text, "command-name")
        {
            let arguments = element_text(text, "command-args").unwrap_or_default();
            *self = Self::Command(label(&format!("{name} {arguments}")));
        }
    }

    /// The model has answered.
    pub fn answered(&mut self) {
        if let Self::Command(command) = self {
            *self = Self::Settled(std::mem::take(command));
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::None => "Untitled",
            Self::Fallback(text) | Self::Command(text) | Self::Settled(text) => text,
        }
    }
}

fn element_text<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, inside) = text.split_once(&format!("<{name}>"))?;
    let (inside, _) = inside.split_once(&format!("</{name}>"))?;
    Some(inside)
}

/// The user's own words in a message. Agents and editors put elements before them, such as an
/// attached file. If there is nothing but elements, the words are inside those.
fn without_markup(text: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"</?[A-Za-z][A-Za-z0-9_-]*( [^<>]*)?>").expect("the pattern is valid")
    });
    let request = text.rsplit(REQUEST_HEADING).next().unwrap_or(text);
    let mut rest = request.trim();
    while let Some(after) = after_element(rest) {
        rest = after.trim_start();
    }
    let words = if rest.is_empty() {
        TAG.replace_all(request, " ").trim().to_owned()
    } else {
        rest.to_owned()
    };
    let after_hashes = words.trim_start_matches('#');
    let without_heading = after_hashes.strip_prefix(' ').unwrap_or(&words);
    without_emphasis(without_heading).replace('`', "")
}

/// What follows the element that `text` starts with, if it starts with a whole one.
fn after_element(text: &str) -> Option<&str> {
    let opened = text.strip_prefix('<')?;
    let name = &opened[..opened.find(['>', ' ', '\n'])?];
    let (_, after) = opened.split_once(&format!("</{name}>"))?;
    Some(after)
}

/// Takes away the stars around bold words, and leaves those of a glob.
fn without_emphasis(text: &str) -> String {
    static BOLD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\*\*([^*/ \n][^*\n]*)\*\*").expect("the pattern is valid"));
    BOLD.replace_all(text, "$1").into_owned()
}
