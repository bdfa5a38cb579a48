//! Which files a program's arguments make it read and write.

use std::path::Path;

use super::read_only::{self, INERT, LISTERS, READERS};
use super::{ProgramRun, find, git, mentions, or_current_directory, patch, search};
use crate::guard::file_set::Selection;
use crate::guard::shell::word::{ParsedArguments, Word, operands};
use crate::guard::shell::wrappers::{self, LAUNCHERS, SHELLS};
use crate::guard::shell::{Touch, TouchKind, is_among};

/// They show the files that they are given, though not all their uses are harmless.
const OTHER_READERS: &str = ". awk base64 bat dd gawk less mawk more sed sort source uniq wc xxd";
const COMPRESSORS: &str = "bzip2 gunzip gzip xz zstd";

pub fn touches(run: &ProgramRun) -> Vec<Touch> {
    let name = run.name;
    if is_among(INERT, name) || is_among("[ command printf test", name) {
        return Vec::new();
    }
    if is_among(LISTERS, name) || (is_among("cd du tree", name) && read_only::only_reads(run)) {
        return inspected(run);
    }
    if search::is_search(name) {
        return search::touches(run);
    }
    match name {
        "cp" | "install" | "ln" | "mv" | "rsync" | "scp" => copied(run),
        "diff" => compared(run),
        "find" => find::touches(run),
        "git" => git::touches(run),
        "wc" => counted(run),
        _ if read_only::only_reads(run) => opened(run),
        _ => {
            let mut touches = opened(run);
            touches.extend(changed(run));
            touches
        }
    }
}

/// The existing files that the arguments name. Any program may read those.
pub fn opened(run: &ProgramRun) -> Vec<Touch> {
    let shows_files = is_among(READERS, run.name) || is_among(OTHER_READERS, run.name);
    let mut touches = Vec::new();
    for word in run.arguments {
        if shows_files || word.value.is_some() {
            touches.extend(run.location.file(word, TouchKind::Read));
        }
    }
    touches.retain(|touch| match &touch.files {
        // To a program that shows files, a directory's name is more likely a pattern.
        Some(files) if files.below.is_none() && files.root.is_dir() => !shows_files,
        Some(files) => files.root.exists(),
        None => shows_files,
    });
    touches.extend(mentions::embedded_files(run));
    touches
}

fn inspected(run: &ProgramRun) -> Vec<Touch> {
    let mut words = operands(run.arguments);
    if run.name == "cd" && words.is_empty() {
        words.push(run.location.home_word());
    }
    let mut touches = run.files(&words, TouchKind::Inspect);
    touches.retain(may_exist);
    touches
}

fn may_exist(touch: &Touch) -> bool {
    touch.files.as_ref().is_none_or(|files| files.root.exists())
}

/// Counting the lines of a whole tree gives nothing away, whereas naming one file means reading it.
fn counted(run: &ProgramRun) -> Vec<Touch> {
    let mut touches = opened(run);
    for touch in &mut touches {
        if touch
            .files
            .as_ref()
            .is_some_and(|files| files.below.is_some())
        {
            touch.kind = TouchKind::Inspect;
        }
    }
    touches
}

fn compared(run: &ProgramRun) -> Vec<Touch> {
    let selection = Selection {
        follows_links: true,
        ..Selection::default()
    };
    let mut touches = mentions::embedded_files(run);
    for word in run.arguments {
        touches.extend(
            run.location
                .touches(word, TouchKind::Read, Some(&selection)),
        );
    }
    touches.retain(may_exist);
    touches
}

/// What a program that does more than read would change, or might.
fn changed(run: &ProgramRun) -> Vec<Touch> {
    let name = run.name;
    let operands = operands(run.arguments);
    match name {
        "chgrp" | "chmod" | "chown" | "rm" => run.trees(&operands, TouchKind::Write),
        "mkdir" | "rmdir" | "shred" | "tee" | "touch" | "truncate" | "unlink" => {
            run.files(&operands, TouchKind::Write)
        }
        "perl" | "sed" if run.has_flag("i", "in-place") => edited_in_place(run),
        "sort" => run.files(&output_option(run, "kStT"), TouchKind::Write),
        "curl" => {
            let mut touches = run.files(&output_option(run, "AbcdeFHTuwX"), TouchKind::Write);
            touches.extend(mentions::of(run));
            touches
        }
        "dd" => {
            let outputs = operands
                .iter()
                .filter(|word| word.text().starts_with("of="));
            let outputs: Vec<Word> = outputs.map(|word| word.after("of=".len())).collect();
            run.files(&outputs, TouchKind::Write)
        }
        "uniq" => run.files(operands.get(1..).unwrap_or_default(), TouchKind::Write),
        "patch" => patch::touches(run),
        "tar" => archived(run),
        "unzip" if run.has_flag("lpt", "") => Vec::new(),
        "unzip" => {
            let target = ParsedArguments::new(run.arguments, "d", "").values("d", "");
            run.trees(&or_current_directory(&target), TouchKind::Mention)
        }
        "zip" => zipped(run, &operands),
        _ if is_among(COMPRESSORS, name) && run.has_flag("clt", "list stdout test") => {
            run.trees(&operands, TouchKind::Read)
        }
        // What these run is walked as a command of its own.
        "eval" | "trap" => Vec::new(),
        _ if is_among(SHELLS, name) && run.has_flag("c", "") => Vec::new(),
        _ if is_among(LAUNCHERS, name) => {
            let positions = wrappers::program_positions(name, run.arguments);
            let own = &run.arguments[..positions.last().copied().unwrap_or(run.arguments.len())];
            mentions::of(&ProgramRun {
                arguments: own,
                ..*run
            })
        }
        _ => mentions::of(run),
    }
}

/// The value of `-o`. `others` has the letters of the program's other options that take a value.
fn output_option(run: &ProgramRun, others: &str) -> Vec<Word> {
    let parsed = ParsedArguments::new(run.arguments, &format!("o{others}"), "output");
    parsed.values("o", "output")
}

/// The files of `sed -i` and `perl -i`, and whatever their script names.
fn edited_in_place(run: &ProgramRun) -> Vec<Touch> {
    let mut touches = run.files(&operands(run.arguments), TouchKind::Write);
    // The script is among the operands, and only a file that exists can be edited.
    touches.retain(may_exist);
    touches.extend(mentions::of(run));
    touches
}

fn copied(run: &ProgramRun) -> Vec<Touch> {
    // To rsync, `-t` means keeping times.
    let target_letter = if run.name == "rsync" { "" } else { "t" };
    let parsed = ParsedArguments::new(run.arguments, target_letter, "target-directory");
    let named_target = parsed.values(target_letter, "target-directory").pop();
    let mut sources = parsed.operands;
    let Some(target) = named_target.or_else(|| sources.pop()) else {
        return Vec::new();
    };
    let mut touches = run.trees(&sources, TouchKind::Read);
    touches.retain(may_exist);
    touches.extend(mentions::embedded_files(run));
    if run.name == "mv" || run.has_flag("", "remove-source-files") {
        touches.extend(run.trees(&sources, TouchKind::Write));
    }
    // Through a link, the rest of the script could change the source under another name.
    if run.name == "ln" || (run.name == "cp" && run.has_flag("ls", "link symbolic-link")) {
        touches.extend(run.trees(&sources, TouchKind::Mention));
    }

    let paths = run.location.paths(&target);
    let is_dir = paths
        .iter()
        .all(|path| path.as_deref().is_some_and(Path::is_dir));
    if is_dir && !run.has_flag("T", "no-target-directory") {
        for source in &sources {
            let copy = copy_inside(&target, source, run.name);
            touches.extend(run.location.tree(&copy, TouchKind::Write));
        }
    } else {
        touches.extend(run.location.tree(&target, TouchKind::Write));
    }
    touches
}

/// Where `program` puts `source` when it is told to put it in `dir`.
fn copy_inside(dir: &Word, source: &Word, program: &str) -> Word {
    match &source.value {
        Some(path) if program == "rsync" && path.ends_with('/') => dir.clone(),
        Some(path) => {
            let name = path.trim_end_matches('/').rsplit('/').next();
            Word::literal(&format!("{}/{}", dir.text(), name.unwrap_or_default()))
        }
        None => Word::unknown(&source.written),
    }
}

fn archived(run: &ProgramRun) -> Vec<Touch> {
    // The first cluster of options may be written without its dash.
    let mut arguments = run.arguments.to_vec();
    if let Some(first) = arguments.first_mut()
        && !first.is_option()
    {
        *first = Word::literal(&format!("-{}", first.text()));
    }
    let run = &ProgramRun {
        arguments: &arguments,
        ..*run
    };
    let parsed = ParsedArguments::new(&arguments, "Cf", "directory exclude file");
    let dirs = parsed.values("C", "directory");
    if run.has_flag("x", "extract get") {
        return run.trees(&or_current_directory(&dirs), TouchKind::Mention);
    }
    if !run.has_flag("cru", "append create update") {
        return Vec::new();
    }
    let mut location = run.location.clone();
    for dir in &dirs {
        location.may_also_be_in(location.paths(dir));
    }
    let inside = ProgramRun {
        location: &location,
        ..*run
    };
    let mut touches = inside.trees(&parsed.operands, TouchKind::Read);
    if run.has_flag("", "remove-files") {
        touches.extend(inside.trees(&parsed.operands, TouchKind::Write));
    }
    touches.extend(run.files(&parsed.values("f", "file"), TouchKind::Write));
    touches
}

fn zipped(run: &ProgramRun, operands: &[Word]) -> Vec<Touch> {
    let Some((archive, sources)) = operands.split_first() else {
        return Vec::new();
    };
    let mut touches = run.location.file(archive, TouchKind::Write);
    touches.extend(run.trees(sources, TouchKind::Read));
    if run.has_flag("m", "move") {
        touches.extend(run.trees(sources, TouchKind::Write));
    }
    touches
}
