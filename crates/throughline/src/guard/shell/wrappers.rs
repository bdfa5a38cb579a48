//! Commands that run other commands, or change the shell for those that follow.

use std::path::PathBuf;

use super::invocation::{self, CommandLine, Piped};
use super::is_among;
use super::programs::find;
use super::syntax::Walk;
use super::word::{PLACEHOLDER, Word, has_flag, operands};
use crate::guard::file_set::FileSet;
use crate::guard::pattern::tidy;

pub const LAUNCHERS: &str = "builtin busybox chrt command doas env exec flock ionice nice nohup \
    parallel setsid stdbuf sudo taskset time timeout watch xargs";
pub const SHELLS: &str = ". bash dash ksh sh source zsh";
/// Builtins that can set a variable which the script does not plainly assign.
const SETS_VARIABLES: &str = ". builtin command declare enable eval export getopts let local \
    mapfile read readarray readonly source trap typeset unset";

/// The command that `words` runs, if their start only times, paces or feeds it.
pub fn unwrap(words: &[Word], input: &Piped) -> Option<Vec<Word>> {
    let value = |at: usize| words.get(at).and_then(|word| word.value.as_deref());
    let length = match value(0)? {
        "timeout" if value(1).is_some_and(is_number) => 2,
        "nice" if value(1) == Some("-n") && value(2).is_some_and(is_number) => 3,
        "stdbuf" => {
            let is_buffering = |word: &&Word| is_among("-oL -eL -o0 -e0", word.text());
            1 + words[1..].iter().take_while(is_buffering).count()
        }
        "xargs" => return unwrap_xargs(&words[1..], input),
        "builtin" | "command" | "nice" | "nohup" | "time" => 1,
        _ => return None,
    };
    let program = words.get(length)?;
    (!program.is_option()).then(|| words[length..].to_vec())
}

/// Whether `text` is a number, or a duration such as `5m`.
fn is_number(text: &str) -> bool {
    text.trim_end_matches(['s', 'm', 'h'])
        .parse::<f64>()
        .is_ok()
}

fn unwrap_xargs(mut words: &[Word], input: &Piped) -> Option<Vec<Word>> {
    let mut replaces = false;
    while words.first()?.is_option() {
        let option = words[0].value.as_deref()?;
        let next = words.get(1)?.text();
        let length = match option {
            "-0" | "-r" | "-t" | "--null" | "--no-run-if-empty" | "-I{}" => 1,
            "-n" | "-L" | "-P" if is_number(next) => 2,
            "-I" if next == PLACEHOLDER => 2,
            _ => {
                let (letter, count) = option.split_at_checked(2)?;
                if !is_among("-n -L -P", letter) || !is_number(count) {
                    return None;
                }
                1
            }
        };
        replaces |= option.starts_with("-I");
        words = &words[length..];
    }
    if replaces {
        Some(fill_placeholders(words, input.listed.as_ref()))
    } else {
        Some([words, &[Word::supplied(input.listed.clone())]].concat())
    }
}

/// `words` as a program gets them when each `{}` is replaced by one of the `listed` files.
fn fill_placeholders(words: &[Word], listed: Option<&Vec<FileSet>>) -> Vec<Word> {
    let fill = |word: &Word| {
        if word.text() == PLACEHOLDER {
            Word::supplied(listed.cloned())
        } else if word.text().contains(PLACEHOLDER) {
            Word::unknown(&word.written)
        } else {
            word.clone()
        }
    };
    words.iter().map(fill).collect()
}

/// Walks what the program `name` runs. Returns where it goes, if it changes directory.
pub fn follow(walk: &mut Walk, name: &str, line: &CommandLine) -> Option<Vec<Option<PathBuf>>> {
    let arguments = &line.words[1..];
    let may_take_variable = is_among("[ printf test wait", name)
        && (has_flag(arguments, "pv", "") || arguments.iter().any(|word| word.value.is_none()));
    if is_among(SETS_VARIABLES, name) || may_take_variable || line.words[0].value.is_none() {
        walk.variables.give_up();
    }
    match name {
        "cd" | "pushd" | "popd" => return Some(change_directory(walk, name, arguments)),
        "eval" => script_in(walk, arguments),
        "trap" => script_in(walk, operands(arguments).get(..1).unwrap_or_default()),
        "alias" | "shopt" | "hash" | "enable" if !arguments.is_empty() => {
            walk.give_up(format!("`{name}` changes what later words mean"));
        }
        "find" => find_commands(walk, arguments),
        _ if is_among(SHELLS, name) => shell(walk, name, arguments),
        _ if is_among(LAUNCHERS, name) => launch(walk, name, arguments, &line.input),
        _ => {}
    }
    None
}

fn change_directory(walk: &mut Walk, name: &str, arguments: &[Word]) -> Vec<Option<PathBuf>> {
    let paths = match operands(arguments).first() {
        Some(target) if target.text() != "-" => walk.location.paths(target),
        None if name == "cd" => vec![Some(walk.location.home.clone())],
        _ => vec![None],
    };
    // Bash takes `..` off the path as written, and failing that follows it on disk.
    let mut dirs = Vec::new();
    for path in paths {
        dirs.push(path.as_deref().map(tidy));
        dirs.push(path);
    }
    dirs.dedup();
    walk.location.may_also_be_in(dirs.clone());
    dirs
}

fn find_commands(walk: &mut Walk, arguments: &[Word]) {
    let found = find::found(arguments, &walk.location);
    let leaves_directory = arguments
        .iter()
        .any(|word| is_among("-execdir -okdir", word.text()));
    walk.in_subshell(|walk| {
        if leaves_directory {
            walk.location.may_also_be_in(vec![None]);
        }
        for command in find::commands(arguments) {
            let line = CommandLine {
                words: fill_placeholders(command, found.as_ref()),
                ..CommandLine::default()
            };
            invocation::run(walk, line);
        }
    });
}

fn shell(walk: &mut Walk, name: &str, arguments: &[Word]) {
    let after_c = arguments.iter().skip_while(|word| !word.is_flag("c", ""));
    let inline: Vec<Word> = after_c.filter(|word| !word.is_option()).cloned().collect();
    if inline.is_empty() {
        let is_plain_file = |file: &Word| file.text() != "-" && !file.text().starts_with("/dev/");
        if !operands(arguments).first().is_some_and(is_plain_file) || has_flag(arguments, "s", "") {
            walk.give_up(format!("`{name}` would run whatever it is fed"));
        }
    }
    // Which word is the script depends on the shell's options, so each is taken for one.
    for script in &inline {
        walk.pass_on(script);
    }
    // The others are its arguments, which is why all are passed on before any is walked.
    for script in &inline {
        script_in_new_shell(walk, script);
    }
}

/// Where the program may be among a launcher's `arguments`. An option may or may not take the next
/// word as its value, so there can be several places.
pub fn program_positions(launcher: &str, arguments: &[Word]) -> Vec<usize> {
    let mut positions = Vec::new();
    let mut may_be_value = is_among("chrt flock taskset timeout", launcher);
    for (at, word) in arguments.iter().enumerate() {
        let text = word.text();
        if word.is_option() {
            may_be_value = true;
        } else if !text.contains('=') && !text.starts_with(|c: char| c.is_ascii_digit()) {
            positions.push(at);
            if !may_be_value {
                break;
            }
            may_be_value = false;
        }
    }
    positions
}

fn launch(walk: &mut Walk, launcher: &str, arguments: &[Word], input: &Piped) {
    let starts_with = |short, long| {
        arguments
            .first()
            .is_some_and(|word| word.is_flag(short, long))
    };
    if launcher == "command" && starts_with("vV", "") {
        return;
    }
    if is_among("env sudo", launcher) && starts_with("CD", "chdir") {
        walk.location.may_also_be_in(vec![None]);
    }
    for at in program_positions(launcher, arguments) {
        // Some launchers, such as `watch`, hand a whole line to a shell.
        if arguments[at].text().contains(' ') {
            script_in_new_shell(walk, &arguments[at]);
        }
        let mut words = arguments[at..].to_vec();
        if is_among("parallel xargs", launcher) {
            words.push(Word::supplied(None));
        }
        let line = CommandLine {
            assignments: Vec::new(),
            words,
            input: input.clone(),
            is_wrapped: true,
        };
        invocation::run(walk, line);
    }
}

fn script_in_new_shell(walk: &mut Walk, script: &Word) {
    // It sees only the variables that were exported, and cannot change ours.
    let variables = std::mem::take(&mut walk.variables);
    walk.in_subshell(|walk| script_in(walk, std::slice::from_ref(script)));
    walk.variables = variables;
}

/// Walks `words`, joined by spaces, as a script.
fn script_in(walk: &mut Walk, words: &[Word]) {
    let parts: Option<Vec<&str>> = words.iter().map(|word| word.value.as_deref()).collect();
    match parts {
        Some(parts) => walk.source(&parts.join(" ")),
        None => walk.give_up("it runs text that is not known beforehand"),
    }
}
