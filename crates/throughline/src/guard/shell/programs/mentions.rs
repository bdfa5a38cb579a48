//! The paths that are handed to a program of which little or nothing is known.

use std::path::Path;

use super::ProgramRun;
use crate::guard::file_set::Selection;
use crate::guard::shell::location::ShellLocation;
use crate::guard::shell::word::{PLACEHOLDER, Word};
use crate::guard::shell::wrappers::SHELLS;
use crate::guard::shell::{Touch, TouchKind, is_among};

/// Their arguments and input may be programs, with the names of files inside.
const INTERPRETERS: &str = "awk bun deno ed ex gawk lua mawk node nodejs perl php python Rscript \
    ruby sed sqlite vi vim";
/// They run or check what they are given, and leave it as it is.
const CHECKERS: &str = "flake8 jest mypy pylint pyright pytest shellcheck tsc vitest";
/// The same goes for a command that starts in one of these ways.
const CHECKING_COMMANDS: [&str; 12] = [
    "black --check",
    "cargo test",
    "docker build",
    "eslint",
    "go build",
    "go test",
    "go vet",
    "pip install",
    "prettier --check",
    "ruff check",
    "ruff format --check",
    "unittest",
];

/// Every path that the program is handed, by any means.
pub fn of(run: &ProgramRun) -> Vec<Touch> {
    let mut arguments = run.arguments;
    if only_checks(run) {
        // An option's value may still be a file to write, as in `--junitxml=report.xml`.
        let embedded = arguments.iter().map(|word| in_options(word, run.location));
        return embedded.flatten().collect();
    }
    // A script is only read by the interpreter that runs it. Editors and sqlite change theirs.
    let runs_script = (is_interpreter(run.name) && !is_among("ed ex sqlite3 vi vim", run.name))
        || is_among(SHELLS, run.name);
    if runs_script
        && arguments
            .first()
            .is_some_and(|word| is_file(word, run.location))
    {
        arguments = &arguments[1..];
    }
    let mut touches = Vec::new();
    for word in arguments {
        touches.extend(in_argument(word, run.location));
        if word.value.is_none() && word.listed.is_none() {
            touches.extend_from_slice(run.passed_on);
        }
    }
    for assignment in run.assignments {
        touches.extend(in_options(assignment, run.location));
    }
    if is_interpreter(run.name) {
        let texts = arguments.iter().map(Word::text);
        for code in texts.chain(run.input.text.as_deref()) {
            touches.extend(in_code(code, run.location));
        }
    }
    touches
}

/// The paths that one argument may stand for, each with all that is below it.
pub fn in_argument(word: &Word, location: &ShellLocation) -> Vec<Touch> {
    if word.listed.is_some() || word.written == PLACEHOLDER {
        return location.tree(word, TouchKind::Mention);
    }
    let Some(text) = &word.value else {
        return in_unknown_word(word, location);
    };
    let mut touches = plausible(location.tree(word, TouchKind::Mention), text);
    touches.extend(in_options(word, location));
    touches.extend(in_pattern(text, location, TouchKind::Mention));
    touches
}

/// The paths that are written out in a word whose whole value is unknown.
fn in_unknown_word(word: &Word, location: &ShellLocation) -> Vec<Touch> {
    let written = word.written.replace(['"', '\''], "");
    let mut names = Vec::new();
    // In `dir/$name`, the directory at least is known.
    let known_start = written.split(['$', '`']).next().unwrap_or_default();
    if let Some((dir, _)) = known_start.rsplit_once('/') {
        names.push(dir);
    }
    // What is inside a command substitution is judged as a command.
    let end = written.rsplit([')', '`']).next().unwrap_or_default();
    // In `$root/name`, the root may well be this directory.
    let after_root = end.split_once('/').map(|(_, rest)| rest);
    // And `${file:-name}` is `name` unless the variable is set.
    let default = end.split_once(":-").map(|(_, rest)| rest);
    for rest in [after_root, default].into_iter().flatten() {
        let name = rest.split(|c| !is_path_character(c)).next();
        names.extend(name.filter(|name| name.contains(char::is_alphanumeric)));
    }

    let mut touches = Vec::new();
    for name in names {
        let named = location.tree(&Word::literal(name), TouchKind::Mention);
        touches.extend(plausible(named, name));
    }
    touches
}

/// The files that a program would find for itself with a quoted glob such as `'db/*.sql'`.
pub fn in_pattern(text: &str, location: &ShellLocation, kind: TouchKind) -> Vec<Touch> {
    let Some(wildcard) = text.find(['*', '?', '[']) else {
        return Vec::new();
    };
    if text.contains(char::is_whitespace) {
        return Vec::new();
    }
    let dir = match text[..wildcard].rsplit_once('/') {
        Some((dir, _)) => dir,
        None => ".",
    };
    let selection = Selection {
        names: Vec::from_iter(text.rsplit('/').next().map(str::to_owned)),
        ..Selection::default()
    };
    let touches = location.touches(&Word::literal(dir), kind, Some(&selection));
    plausible(touches, dir)
}

/// The existing files that are named inside the arguments, or inside an interpreter's input.
pub fn embedded_files(run: &ProgramRun) -> Vec<Touch> {
    let mut names = Vec::new();
    for word in run.arguments {
        names.extend(option_parts(word.text()));
    }
    if is_interpreter(run.name) {
        let texts = run.arguments.iter().map(Word::text);
        for code in texts.chain(run.input.text.as_deref()) {
            names.extend(code.split(|c| !is_path_character(c)));
        }
    }
    names.sort_unstable();
    names.dedup();
    let mut touches = Vec::new();
    for name in names {
        touches.extend(
            run.location
                .file(&path_word(name, run.location), TouchKind::Read),
        );
    }
    touches.retain(|touch| {
        let path = touch.files.as_ref().map(|files| &files.root);
        path.is_some_and(|path| path.exists() && !path.is_dir())
    });
    touches
}

/// The paths inside a word such as `--output=x`. What is below them is left out, since a directory
/// there, as in `PYTHONPATH=.`, is far more often a setting than a thing to change.
fn in_options(word: &Word, location: &ShellLocation) -> Vec<Touch> {
    let mut touches = Vec::new();
    for part in option_parts(word.text()) {
        let named = location.file(&path_word(part, location), TouchKind::Mention);
        touches.extend(plausible(named, part));
    }
    touches
}

/// The parts of `text` that may be paths, as in `--file=x`, `@x`, `HEAD:x` and `-fx`.
fn option_parts(text: &str) -> Vec<&str> {
    let mut parts: Vec<&str> = text.split(['=', '@', ':']).collect();
    if let Some(cluster) = text.strip_prefix('-') {
        // The value may start after any of the letters.
        let letters = cluster
            .bytes()
            .take_while(u8::is_ascii_alphanumeric)
            .count();
        parts.extend((1..=letters).map(|length| &cluster[length..]));
    }
    parts.retain(|part| !part.is_empty() && *part != text);
    parts
}

/// The paths in a program's text: what is quoted, and what has a slash in it.
fn in_code(code: &str, location: &ShellLocation) -> Vec<Touch> {
    let is_in_path = |c: char| is_path_character(c) || c == '*';
    let quoted = code.split(['"', '\'']).skip(1);
    let quoted = quoted.filter(|text| text.chars().all(is_in_path));
    let slashed = code
        .split(|c| !is_in_path(c))
        .filter(|text| text.contains('/'));
    let mut names: Vec<&str> = quoted.chain(slashed).collect();
    // On their own, `.`, `/` and `*` are far more often operators and separators.
    names.retain(|name| name.contains(char::is_alphanumeric));
    names.sort_unstable();
    names.dedup();
    let mut touches = Vec::new();
    for name in names {
        touches.extend(in_argument(&path_word(name, location), location));
    }
    touches
}

/// Those of `touches` that could be of a file at all, which a branch's name or a URL could not.
fn plausible(mut touches: Vec<Touch>, text: &str) -> Vec<Touch> {
    touches.retain(|touch| match &touch.files {
        Some(files) => !text.is_empty() && files.root.parent().is_some_and(Path::is_dir),
        // The directory is unknown, and that alone is no reason to suspect every argument.
        None => false,
    });
    touches
}

fn path_word(name: &str, location: &ShellLocation) -> Word {
    match name.strip_prefix("~/") {
        Some(rest) => Word::literal(&location.home.join(rest).to_string_lossy()),
        None => Word::literal(name),
    }
}

fn is_path_character(character: char) -> bool {
    character.is_alphanumeric() || "._-/~".contains(character)
}

fn is_file(word: &Word, location: &ShellLocation) -> bool {
    let paths = location.paths(word);
    paths.iter().flatten().any(|path| path.is_file())
}

/// A version after the name, as in `python3.12`, makes no difference.
fn is_interpreter(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    is_among(INTERPRETERS, stem)
}

fn only_checks(run: &ProgramRun) -> bool {
    let arguments = run.texts();
    let command = match (run.name, &arguments[..]) {
        ("python" | "python3", ["-m", rest @ ..]) | ("npx", rest) | ("uv", ["run", rest @ ..]) => {
            rest.to_vec()
        }
        (name, rest) => [&[name], rest].concat(),
    };
    let starts_so = |start: &&str| command.starts_with(&start.split(' ').collect::<Vec<_>>());
    let is_checker = command.first().is_some_and(|name| is_among(CHECKERS, name))
        || CHECKING_COMMANDS.iter().any(starts_so);
    is_checker
        && !run.has_flag(
            "ow",
            "add-noqa basetemp fix fix-only outDir output-file target write",
        )
}
