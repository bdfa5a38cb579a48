//! Which files a patch would change.

use std::fs;

use super::ProgramRun;
use crate::guard::shell::word::{ParsedArguments, Word};
use crate::guard::shell::{Touch, TouchKind};

/// A larger patch is not read, and counts as unknown.
const MOST_BYTES: u64 = 16 << 20;
/// The lines that name a file, in unified, context and git patches.
const HEADERS: [&str; 8] = [
    "--- ",
    "+++ ",
    "*** ",
    "Index: ",
    "diff --git ",
    "rename from ",
    "rename to ",
    "copy to ",
];

/// For the program `patch`, whose operands are the file to change and the patch.
pub fn touches(run: &ProgramRun) -> Vec<Touch> {
    if run.has_flag("", "dry-run") {
        return Vec::new();
    }
    let parsed = ParsedArguments::new(run.arguments, "diopr", "directory input output strip");
    let mut location = run.location.clone();
    for dir in parsed.values("d", "directory") {
        location.may_also_be_in(location.paths(&dir));
    }
    let run = &ProgramRun {
        location: &location,
        ..*run
    };
    let mut touches = run.files(&parsed.values("or", "output reject-file"), TouchKind::Write);
    match parsed.operands.first() {
        Some(target) => touches.extend(location.file(target, TouchKind::Write)),
        None => touches.extend(changed_by(run, &parsed.values("i", "input"))),
    }
    touches
}

/// What the `patches` would change or, if there are none, the patch that `run` is fed.
pub fn changed_by(run: &ProgramRun, patches: &[Word]) -> Vec<Touch> {
    let mut texts: Vec<Option<String>> = Vec::new();
    for patch in patches.iter().filter(|patch| patch.text() != "-") {
        texts.push(read(run, patch));
    }
    if texts.is_empty() {
        let from_file = run.input.file.as_ref().and_then(|file| read(run, file));
        texts.push(from_file.or(run.input.text.clone()));
    }
    let mut touches = Vec::new();
    for text in texts {
        let names = text.as_deref().map(named_files).unwrap_or_default();
        if names.is_empty() {
            touches.extend(
                run.location
                    .file(&Word::unknown("its patch"), TouchKind::Mention),
            );
        }
        for name in names {
            // Any number of leading directories may be stripped.
            let tails = name.match_indices('/').map(|(at, _)| &name[at + 1..]);
            for path in tails.chain([name]) {
                let file = run.location.file(&Word::literal(path), TouchKind::Mention);
                touches.extend(file);
            }
        }
    }
    touches
}

fn read(run: &ProgramRun, patch: &Word) -> Option<String> {
    let mut text = String::new();
    for path in run.location.paths(patch) {
        let path = path?;
        let is_readable = path
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() <= MOST_BYTES);
        if is_readable {
            text += &String::from_utf8_lossy(&fs::read(path).ok()?);
        }
    }
    Some(text)
}

fn named_files(patch: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for line in patch.lines() {
        let Some(rest) = HEADERS.iter().find_map(|header| line.strip_prefix(header)) else {
            continue;
        };
        // A name may have spaces in it, or be followed by a date or a second name.
        names.extend(rest.split('\t').next());
        names.extend(rest.split_whitespace());
    }
    let names = names.into_iter().map(|name| name.trim_matches('"'));
    names
        .filter(|name| !name.is_empty() && *name != "/dev/null")
        .collect()
}
