//! Works out, without running it, what a shell command line would run, read and write.
//!
//! `syntax` walks bash's syntax tree. It has `expansion` turn each word into what a program would
//! get, and `invocation` turn each simple command into a [`SimpleCommand`]. What is known of
//! particular programs is in `programs`.

mod braces;
mod expansion;
mod glob;
mod invocation;
mod location;
mod parser;
mod programs;
mod syntax;
mod variables;
mod word;
mod wrappers;

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;

use super::file_set::FileSet;

/// Linux passes no longer argument to a program.
const MOST_BYTES: usize = 128 << 10;
/// The parser recurses, so it gets a thread with a deep stack.
const STACK_BYTES: usize = 256 << 20;
/// The parser backtracks too, so it gets a time to answer in. Real commands take milliseconds.
const PATIENCE: Duration = Duration::from_secs(5);
pub const UNFINISHED: &str = "it is too intricate";

#[derive(Debug, Default)]
pub struct ParsedScript {
    pub text: String,
    /// Every simple command, however deeply it is nested.
    pub commands: Vec<SimpleCommand>,
    pub redirects: Vec<Touch>,
    /// Why there may be more to it than that.
    pub unclear: Option<String>,
}

#[derive(Debug)]
pub struct SimpleCommand {
    /// Its words as they were typed, without wrappers that change nothing.
    pub written: String,
    /// The lines that any rule is matched against: with and without quotes, and with and without
    /// those wrappers.
    pub spellings: Vec<String>,
    /// More lines for deny and ask rules, such as the program's name without its directory.
    pub aliases: Vec<String>,
    /// If some word is not known until it runs, the words before that one.
    pub known_start: Option<String>,
    pub nature: Nature,
    pub touches: Vec<Touch>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nature {
    Reads,
    /// It makes, copies or moves files, and does nothing else.
    Edits,
    Other,
    /// Another command runs it, and whatever allows that one allows this.
    Wrapped,
}

/// Something that a command does to a file, or to several.
#[derive(Clone, Debug)]
pub struct Touch {
    /// `None` if they are not known until the command runs.
    pub files: Option<FileSet>,
    pub written: String,
    pub kind: TouchKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TouchKind {
    /// It shows names, sizes or counts, and no content.
    Inspect,
    Read,
    Write,
    /// It is handed to a program that may do anything with it.
    Mention,
}

impl ParsedScript {
    /// Every path that it is known to read or write.
    pub fn named_paths(&self) -> Vec<PathBuf> {
        let by_commands = self.commands.iter().flat_map(|command| &command.touches);
        by_commands
            .chain(&self.redirects)
            .filter(|touch| matches!(touch.kind, TouchKind::Read | TouchKind::Write))
            .filter_map(|touch| touch.files.as_ref())
            .map(|files| files.root.clone())
            .collect()
    }
}

/// Parses `text` on a thread of its own. What cannot be parsed in time is reported as unclear.
pub async fn parse(text: &str, start: &Path, home: &Path) -> ParsedScript {
    let unclear = |problem: &str| ParsedScript {
        text: text.to_owned(),
        unclear: Some(problem.to_owned()),
        ..ParsedScript::default()
    };
    if text.len() > MOST_BYTES {
        return unclear("it is too long");
    }
    let (sender, receiver) = oneshot::channel();
    let owned_text = text.to_owned();
    let location = location::ShellLocation::new(start, home);
    // If the thread cannot start, or panics, the sender is dropped and the wait below ends.
    let _ = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || {
            let _ = sender.send(syntax::Walk::over(&owned_text, location));
        });
    match tokio::time::timeout(PATIENCE, receiver).await {
        Ok(Ok(script)) => script,
        _ => unclear(UNFINISHED),
    }
}

/// Whether `word` is one of those in the space-separated `list`.
fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}
