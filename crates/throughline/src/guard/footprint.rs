//! What a command line says of the files that it shows and changes.
//!
//! This is for bookkeeping after a command has been allowed. No permission depends on it.

use std::path::PathBuf;

use super::shell::{Nature, ParsedScript, SimpleCommand, Touch, TouchKind};

/// Given several files, these put a name before each line, so their output is no file's text.
const SEARCHES: [&str; 4] = ["egrep", "fgrep", "grep", "rg"];
/// A command with one of these words is there to rewrite files that it does not name.
const REWRITING_WORDS: &str = "add am apply autopep8 black checkout cherry-pick clang-format clean \
    codegen fix fmt format gen generate gofmt install isort merge migrate patch prettier pull \
    rebase reset restore revert rustfmt stash switch tidy update upgrade write";

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// Paths that it opens, and may print.
    pub read: Vec<PathBuf>,
    /// Paths that it plainly writes, moves or removes, with all that is below them.
    pub written: Vec<PathBuf>,
    /// Paths that it hands to a program which may do anything with them.
    pub mentioned: Vec<PathBuf>,
    /// Whether it is known to change nothing but `written`.
    pub is_complete: bool,
    /// Whether it runs a formatter, a generator or the like.
    pub rewrites: bool,
}

impl Footprint {
    pub(super) fn of(script: &ParsedScript) -> Self {
        let mut footprint = Self {
            is_complete: script.unclear.is_none(),
            ..Self::default()
        };
        for touch in &script.redirects {
            footprint.add(touch);
        }
        for command in &script.commands {
            if command.nature != Nature::Reads {
                footprint.is_complete &= only_writes_what_it_names(command);
                footprint.rewrites |= rewrites(command);
            }
            if !searches_several_files(command) {
                for touch in &command.touches {
                    footprint.add(touch);
                }
            }
        }
        footprint
    }

    fn add(&mut self, touch: &Touch) {
        let list = match touch.kind {
            TouchKind::Inspect => return,
            TouchKind::Read => &mut self.read,
            TouchKind::Write => &mut self.written,
            TouchKind::Mention => &mut self.mentioned,
        };
        match &touch.files {
            Some(files) => list.push(files.root.clone()),
            None => self.is_complete &= touch.kind == TouchKind::Read,
        }
    }
}

fn only_writes_what_it_names(command: &SimpleCommand) -> bool {
    let has = |kind| command.touches.iter().any(|touch| touch.kind == kind);
    has(TouchKind::Write) && !has(TouchKind::Mention)
}

fn rewrites(command: &SimpleCommand) -> bool {
    let mut words = command.written.split([' ', ':', '/']);
    words.any(|word| {
        let word = word.trim_start_matches('-');
        REWRITING_WORDS
            .split_whitespace()
            .any(|known| known == word)
    })
}

fn searches_several_files(command: &SimpleCommand) -> bool {
    let program = command.written.split(' ').next().unwrap_or_default();
    command.nature == Nature::Reads && SEARCHES.contains(&program) && command.touches.len() > 1
}
