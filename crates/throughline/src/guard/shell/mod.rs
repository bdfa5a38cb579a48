//! Works out, without running it, what a shell command line would run, read and write.

mod files;
mod git;
mod programs;
mod syntax;
mod words;
mod wrappers;

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::policy::Use;
use crate::base::dirs::Dirs;

/// Linux passes no longer argument to a program.
const MOST_BYTES: usize = 128 << 10;
/// The parser recurses and backtracks, so it gets a thread with a deep stack, and a time to answer in.
const STACK_BYTES: usize = 256 << 20;
const PATIENCE: Duration = Duration::from_secs(5);
pub const UNFINISHED: &str = "it is too intricate";

#[derive(Debug, Default)]
pub struct Script {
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
    pub usage: Use,
    /// Whether everything below it is touched too.
    pub recursive: bool,
}

pub fn parse(script: &str, dirs: &Dirs) -> Script {
    let unclear = |problem: &str| Script {
        unclear: Some(problem.to_owned()),
        ..Script::default()
    };
    if script.len() > MOST_BYTES {
        return unclear("it is too long");
    }
    let (sender, receiver) = mpsc::channel();
    let (script, cwd, home) = (script.to_owned(), dirs.cwd.clone(), dirs.home.clone());
    let work = move || drop(sender.send(syntax::Walk::over(&script, cwd, home)));
    let started = thread::Builder::new().stack_size(STACK_BYTES).spawn(work);
    started
        .ok()
        .and_then(|_| receiver.recv_timeout(PATIENCE).ok())
        .unwrap_or_else(|| unclear(UNFINISHED))
}

/// Whether `word` is one of those in the space-separated `list`.
fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}
