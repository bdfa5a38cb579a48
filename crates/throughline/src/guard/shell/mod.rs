//! Works out, without running it, what a shell command line would run, read and write.

mod files;
mod git;
mod programs;
mod syntax;
mod words;
mod wrappers;

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use tokio::sync::oneshot;

use super::rulebook::FileUse;
use crate::base::dirs::Dirs;

/// Linux passes no longer argument to a program.
const MOST_BYTES: usize = 128 << 10;
/// The parser recurses and backtracks, so it gets a thread with a deep stack, and a time to answer in.
const STACK_BYTES: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(5);
pub const UNFINISHED: &str = "it is too intricate";

#[derive(Debug, Default)]
pub struct ParsedScript {
    pub text: String,
    /// Every simple command, however deeply it is nested.
    pub commands: Vec<Command>,
    pub redirects: Vec<Touch>,
    /// Why there may be more to it than that.
    pub unclear: Option<String>,
}

#[derive(Debug)]
pub struct Command {
    /// Its words as they were typed, without wrappers that change nothing.
    pub written: String,
    /// The lines that any rule is matched against: with and without quotes, and with and without those wrappers.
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

/// A file that is read or written.
#[derive(Debug)]
pub struct Touch {
    /// `None` if it is not known until the command runs.
    pub path: Option<PathBuf>,
    pub written: String,
    pub usage: FileUse,
    /// Whether everything below it is touched too.
    pub recursive: bool,
}

impl ParsedScript {
    /// Every path that it is known to read or write.
    pub fn named_paths(&self) -> Vec<PathBuf> {
        let by_commands = self.commands.iter().flat_map(|command| &command.touches);
        let touches = by_commands.chain(&self.redirects);
        touches.filter_map(|touch| touch.path.clone()).collect()
    }
}

/// Parses `text` on a thread of its own. What cannot be parsed in time is reported as unclear.
pub async fn parse(text: &str, dirs: &Dirs) -> ParsedScript {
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
    let cwd = dirs.cwd.clone();
    let home = dirs.home.clone();
    // If the thread cannot start, or panics, the sender is dropped and the wait below ends.
    let _ = thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || {
            let _ = sender.send(syntax::Walk::over(&owned_text, cwd, home));
        });
    match tokio::time::timeout(PATIENCE, receiver).await {
        Ok(Ok(script)) => script,
        _ => unclear(UNFINISHED),
    }
}

/// Whether `word` is one of those in the space-separated `list`.
fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}
