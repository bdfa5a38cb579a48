//! Tells a command's changes from those that someone else made while it ran.
//!
//! The file system does not say who wrote a file, so this goes by what the command names, what kind
//! of command it is, and how long it took.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::base::dirs::resolve;
use crate::guard::Footprint;

/// A person is unlikely to save a file within so short a time.
const INSTANT: Duration = Duration::from_secs(1);
/// A command's first few files may be scripts that it runs, which name the files that they change.
const MOST_SCRIPTS: usize = 4;
const LARGEST_SCRIPT_BYTES: u64 = 64 << 10;
/// A shorter line, such as `}` or `else:`, may be in a script by chance.
const SHORTEST_TELLING_LINE: usize = 12;

pub(super) struct Blame {
    /// With all links resolved.
    pub footprint: Footprint,
    /// The command and its scripts.
    text: String,
    /// The words in that text, any of which may be a file's name.
    words: HashSet<String>,
}

impl Blame {
    pub fn new(command: &str, mut footprint: Footprint) -> Self {
        for paths in [
            &mut footprint.read,
            &mut footprint.written,
            &mut footprint.mentioned,
        ] {
            *paths = paths.iter().map(|path| resolve(path)).collect();
        }
        let mut text = String::new();
        if !footprint.is_complete {
            text.push_str(command);
            for path in footprint.read.iter().take(MOST_SCRIPTS) {
                text.push('\n');
                text.push_str(&script_at(path).unwrap_or_default());
            }
        }
        let words = words_in(&text).collect();
        Self {
            footprint,
            text,
            words,
        }
    }

    /// Whether the command is known to write `path`, or a directory above it.
    pub fn is_plainly_written(&self, path: &Path) -> bool {
        let is_above = |written: &PathBuf| path.starts_with(written);
        self.footprint.written.iter().any(is_above)
    }

    /// Whether the command or one of its scripts has the file's name in it, for whatever purpose.
    pub fn names(&self, path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| self.words.contains(name))
    }

    /// Whether a change to `path` is the work of the command, which ran for `duration`.
    pub fn is_certain(&self, path: &Path, duration: Duration) -> bool {
        let footprint = &self.footprint;
        let is_among = |paths: &[PathBuf]| paths.iter().any(|other| other == path);
        // A file that is only opened, such as a test that is run, is one that the user may well be
        // editing.
        let is_named = self.names(path) && !is_among(&footprint.read);
        self.is_plainly_written(path)
            || is_among(&footprint.mentioned)
            || is_named
            || footprint.rewrites
            || duration < INSTANT
    }

    /// Whether a line that a file has gained is spelled out in the command or one of its scripts.
    pub fn spells_out_new_line(&self, before: &str, after: &str) -> bool {
        let old_lines: HashSet<&str> = before.lines().map(str::trim).collect();
        after.lines().map(str::trim).any(|line| {
            line.len() >= SHORTEST_TELLING_LINE
                && !old_lines.contains(line)
                && self.text.contains(line)
        })
    }
}

fn words_in(text: &str) -> impl Iterator<Item = String> {
    let is_in_name = |c: char| c.is_alphanumeric() || "._-+@".contains(c);
    text.split(move |c| !is_in_name(c)).map(str::to_owned)
}

fn script_at(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.len() > LARGEST_SCRIPT_BYTES {
        return None;
    }
    fs::read_to_string(path).ok()
}
