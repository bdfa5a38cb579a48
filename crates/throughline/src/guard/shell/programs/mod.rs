//! What is known of particular programs: whether they only read, which files they touch, and what
//! they print. A program that is not known here may do anything with every path that it is given.

mod files;
pub mod find;
pub mod git;
pub mod mentions;
mod patch;
mod read_only;
mod search;

pub use files::touches;
pub use read_only::nature;
use read_only::{INERT, LISTERS};

use super::invocation::Piped;
use super::location::ShellLocation;
use super::word::{ParsedArguments, Word, has_flag, operands};
use super::{Touch, TouchKind, is_among};
use crate::guard::file_set::FileSet;

/// One run of a program.
#[derive(Clone, Copy)]
pub struct ProgramRun<'a> {
    /// Without its directory.
    pub name: &'a str,
    pub arguments: &'a [Word],
    pub assignments: &'a [Word],
    pub input: &'a Piped,
    pub location: &'a ShellLocation,
    /// The paths that may be in an argument whose value is unknown.
    pub passed_on: &'a [Touch],
}

impl ProgramRun<'_> {
    fn has_flag(&self, short: &str, long: &str) -> bool {
        has_flag(self.arguments, short, long)
    }

    fn has_unknown_argument(&self) -> bool {
        self.arguments.iter().any(|word| word.value.is_none())
    }

    fn texts(&self) -> Vec<&str> {
        self.arguments.iter().map(Word::text).collect()
    }

    /// A touch of each file that `words` name.
    fn files(&self, words: &[Word], kind: TouchKind) -> Vec<Touch> {
        let touches = words.iter().map(|word| self.location.file(word, kind));
        touches.flatten().collect()
    }

    /// The same, with everything below them.
    fn trees(&self, words: &[Word], kind: TouchKind) -> Vec<Touch> {
        let touches = words.iter().map(|word| self.location.tree(word, kind));
        touches.flatten().collect()
    }
}

/// What the program prints, as far as that can be told.
pub fn printed(run: &ProgramRun) -> Piped {
    let mut printed = Piped::default();
    match run.name {
        "echo" | "printf" => printed.text = Some(run.texts().join(" ")),
        "cat" => match run.arguments {
            [] => printed = run.input.clone(),
            [file] if !file.is_option() => printed.file = Some(file.clone()),
            _ => {}
        },
        _ if run.has_unknown_argument() => {}
        _ if only_picks_lines(run) => printed.listed = run.input.listed.clone(),
        "find" if find::only_lists(run.arguments) => {
            printed.listed = find::found(run.arguments, run.location);
        }
        "git" => printed.listed = git::listed(run),
        _ => printed.listed = search::listed(run),
    }
    printed
}

/// The paths that may be among what the program prints.
pub fn printed_paths(run: &ProgramRun) -> Vec<Touch> {
    if let Some(listed) = printed(run).listed {
        let word = Word::supplied(Some(listed));
        return run.location.file(&word, TouchKind::Mention);
    }
    let mut paths = Vec::new();
    if is_among(INERT, run.name) || is_among(LISTERS, run.name) || is_among("find printf", run.name)
    {
        for word in run.arguments {
            paths.extend(mentions::in_argument(word, run.location));
        }
    }
    if run.name == "ls" && operands(run.arguments).is_empty() {
        paths.extend(run.location.tree(&Word::literal("."), TouchKind::Mention));
    }
    paths
}

/// Whether the program prints some of the lines of its input, and nothing else.
fn only_picks_lines(run: &ProgramRun) -> bool {
    let has_only = |allowed| {
        let mut options = run.arguments.iter().filter(|word| word.is_option());
        options.all(|option| is_among(allowed, option.text()))
    };
    match run.name {
        "grep" => has_only("-E -F -i -v -vE -Ev") && operands(run.arguments).len() == 1,
        "sort" | "uniq" => has_only("-r -u -z") && operands(run.arguments).is_empty(),
        "head" | "tail" => {
            let parsed = ParsedArguments::new(run.arguments, "n", "lines");
            parsed.operands.is_empty() && !run.has_flag("c", "bytes")
        }
        _ => false,
    }
}

/// The files of `touches`, if all are known.
fn file_sets(touches: Vec<Touch>) -> Option<Vec<FileSet>> {
    touches.into_iter().map(|touch| touch.files).collect()
}

/// `words`, or the current directory if there are none.
fn or_current_directory(words: &[Word]) -> Vec<Word> {
    if words.is_empty() {
        vec![Word::literal(".")]
    } else {
        words.to_vec()
    }
}
