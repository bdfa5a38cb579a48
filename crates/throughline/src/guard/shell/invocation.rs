//! One simple command: its assignments, redirects and words, and what its program does.

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, IoRedirect};

use super::programs::{self, ProgramRun, git};
use super::syntax::Walk;
use super::word::Word;
use super::{Nature, SimpleCommand, TouchKind, expansion, is_among, variables, wrappers};
use crate::guard::file_set::FileSet;

/// Variables that change how a program talks, and not what it runs.
const HARMLESS_VARIABLES: &str = "CI COLUMNS FORCE_COLOR LANG LC_ALL LC_CTYPE NODE_ENV NO_COLOR \
    PYTHONDONTWRITEBYTECODE PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TERM TZ";
/// This bounds the work on loops, and on launchers, each of whose words may be tried as a program.
const MOST_COMMANDS: usize = 10_000;
/// Each wrapper adds spellings of the whole line, so a long run of them is not seen through.
const MOST_WRAPPERS: usize = 16;

/// What is known of the text that a command prints, or is fed.
#[derive(Clone, Default)]
pub struct Piped {
    /// If it is nothing but the names of files, the files that could be.
    pub listed: Option<Vec<FileSet>>,
    /// The text, if the command line holds it.
    pub text: Option<String>,
    /// The file that it is read from.
    pub file: Option<Word>,
}

/// A program with all that it is given.
#[derive(Default)]
pub struct CommandLine {
    pub assignments: Vec<Word>,
    pub words: Vec<Word>,
    pub input: Piped,
    /// Whether a launcher such as `sudo` would run it.
    pub is_wrapped: bool,
}

/// Walks a simple command whose standard input is `input`, unless it is redirected.
pub fn simple(walk: &mut Walk, simple: &ast::SimpleCommand, input: Piped) {
    let mut line = CommandLine {
        input,
        ..CommandLine::default()
    };
    let prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0);
    let Some(program) = &simple.word_or_name else {
        for item in prefix {
            match item {
                Item::AssignmentWord(assignment, word) => assign(walk, assignment, &word.value),
                other => line.words.extend(item_words(walk, other, &mut line.input)),
            }
        }
        walk.printed = Piped::default();
        return;
    };
    // Bash expands the words before it makes the assignments.
    line.words = expansion::words(walk, &program.value);
    for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
        line.words.extend(item_words(walk, item, &mut line.input));
    }
    for item in prefix {
        let words = item_words(walk, item, &mut line.input);
        line.assignments.extend(words);
    }
    if line.words.is_empty() {
        walk.opaque(&program.value);
    }
    run(walk, line);
}

/// An assignment that stands alone, and so outlasts its command.
fn assign(walk: &mut Walk, assignment: &ast::Assignment, written: &str) {
    check_assignment(walk, assignment, written);
    let (name, written_value) = written.split_once('=').unwrap_or((written, ""));
    let value = expansion::assigned_value(walk, written_value);
    if let ast::AssignmentValue::Array(elements) = &assignment.value {
        for (_, element) in elements {
            for word in expansion::words(walk, &element.value) {
                walk.pass_on(&word);
            }
        }
    } else if let Some(value) = &value {
        for part in value.split_whitespace() {
            walk.pass_on(&Word::literal(part));
        }
    } else {
        walk.pass_on(&Word::unknown(written_value));
    }
    // `name+=` and `name[index]=` are beyond what is followed, and an index is arithmetic.
    if name.contains(['+', '[']) {
        expansion::here_document(walk, name);
        return walk.opaque(written);
    }
    if !variables::is_scripts_own(name) {
        walk.needs_permission(written);
    }
    let certain_value = if walk.is_certain { value } else { None };
    walk.variables.set(name, certain_value);
}

fn check_assignment(walk: &mut Walk, assignment: &ast::Assignment, written: &str) {
    if written.starts_with("CDPATH=") || written.starts_with("GLOBIGNORE=") {
        walk.give_up("it changes what paths mean");
    }
    if matches!(assignment.value, ast::AssignmentValue::Array(_)) {
        walk.opaque(written);
    }
}

fn item_words(walk: &mut Walk, item: &Item, input: &mut Piped) -> Vec<Word> {
    match item {
        Item::Word(word) => expansion::words(walk, &word.value),
        Item::AssignmentWord(assignment, word) => {
            check_assignment(walk, assignment, &word.value);
            let words = expansion::words(walk, &word.value);
            for word in &words {
                walk.pass_on(word);
                // Before some builtins, an assignment outlasts the command.
                let name = word.text().split(['=', '+', '[']).next();
                walk.variables.set(name.unwrap_or_default(), None);
            }
            words
        }
        Item::IoRedirect(io) => {
            redirect(walk, io, input);
            Vec::new()
        }
        Item::ProcessSubstitution(kind, subshell) => {
            walk.process_substitution(&subshell.list);
            // The program gets the name of a pipe, which is as harmless as this.
            vec![Word {
                written: format!("{kind}{subshell}"),
                ..Word::literal("/dev/null")
            }]
        }
    }
}

/// Walks a redirect, and notes in `input` what it feeds the command.
pub fn redirect(walk: &mut Walk, redirect: &IoRedirect, input: &mut Piped) {
    use ast::IoFileRedirectKind::{DuplicateInput, Read, ReadAndWrite};
    use ast::IoFileRedirectTarget::{Duplicate, Fd, Filename, ProcessSubstitution};
    if matches!(
        redirect,
        IoRedirect::HereString(..)
            | IoRedirect::HereDocument(..)
            | IoRedirect::File(_, Read | DuplicateInput | ReadAndWrite, _)
    ) {
        *input = Piped::default();
    }
    let is_descriptor =
        |word: &ast::Word| word.value.chars().all(|c| c.is_ascii_digit() || c == '-');
    match redirect {
        IoRedirect::HereString(_, word) => {
            let words = expansion::words(walk, &word.value);
            for word in &words {
                walk.pass_on(word);
            }
            input.text = Some(words.iter().map(Word::text).collect());
        }
        IoRedirect::HereDocument(_, here) if here.requires_expansion => {
            input.text = Some(expansion::here_document(walk, &here.doc.value));
        }
        IoRedirect::HereDocument(_, here) => input.text = Some(here.doc.value.clone()),
        IoRedirect::File(_, _, Fd(_)) => {}
        IoRedirect::File(_, _, Duplicate(word)) if is_descriptor(word) => {}
        IoRedirect::File(_, _, ProcessSubstitution(_, subshell)) => {
            walk.process_substitution(&subshell.list);
        }
        IoRedirect::File(_, Read | DuplicateInput, Filename(word) | Duplicate(word)) => {
            input.file = redirected_file(walk, &word.value, TouchKind::Read);
        }
        IoRedirect::File(_, _, Filename(word) | Duplicate(word))
        | IoRedirect::OutputAndError(word, _) => {
            redirected_file(walk, &word.value, TouchKind::Write);
        }
    }
}

fn redirected_file(walk: &mut Walk, written: &str, kind: TouchKind) -> Option<Word> {
    let mut words = expansion::words(walk, written);
    for word in &words {
        // Bash takes some names under /dev for network connections.
        let is_network =
            |name: &String| name.starts_with("/dev/tcp/") || name.starts_with("/dev/udp/");
        if word.value.as_ref().is_none_or(is_network) {
            let operator = if kind == TouchKind::Read { '<' } else { '>' };
            walk.needs_permission(&format!("{operator} {}", word.written));
        }
        let touches = walk.location.file(word, kind);
        walk.script.redirects.extend(touches);
    }
    words.pop()
}

/// Adds the command to the script, and then whatever it runs in its turn.
pub fn run(walk: &mut Walk, mut line: CommandLine) {
    if line.words.is_empty() {
        return;
    }
    if walk.script.commands.len() > MOST_COMMANDS {
        return walk.give_up("it has too many commands");
    }
    let mut spellings = lines(&line.assignments, &line.words).to_vec();
    let mut aliases = Vec::new();
    line.assignments
        .retain(|word| !is_harmless_assignment(word));
    let mut runs_in_this_shell = !line.is_wrapped;
    for _ in 0..MOST_WRAPPERS {
        aliases.extend(lines(&[], &line.words));
        let Some(inner) = wrappers::unwrap(&line.words, &line.input) else {
            break;
        };
        spellings.extend(lines(&line.assignments, &line.words));
        runs_in_this_shell &= is_among("builtin command", line.words[0].text());
        line.words = inner;
    }
    let [written, unquoted] = lines(&line.assignments, &line.words);
    spellings.extend([written.clone(), unquoted]);

    let program = &line.words[0];
    let name = program.text().rsplit('/').next().unwrap_or_default();
    let bare = bare_words(name, &line.words);
    aliases.extend(lines(&[], &bare));
    let first_unknown = bare.iter().position(|word| word.value.is_none());

    let run = ProgramRun {
        name,
        arguments: &line.words[1..],
        assignments: &line.assignments,
        input: &line.input,
        location: &walk.location,
        passed_on: &walk.passed_on,
    };
    let nature = if line.is_wrapped {
        Nature::Wrapped
    } else if line.assignments.is_empty() && program.value.as_deref() == Some(name) {
        programs::nature(&run)
    } else {
        // A path or a variable could make it any program at all.
        Nature::Other
    };
    let touches = programs::touches(&run);
    let printed = programs::printed(&run);
    if walk.is_captured {
        let paths = programs::printed_paths(&run);
        walk.passed_on.extend(paths);
    }
    walk.script.commands.push(SimpleCommand {
        written,
        spellings,
        aliases,
        known_start: first_unknown.map(|at| join(&bare[..at], Word::text)),
        nature,
        touches,
    });

    let moved_to = wrappers::follow(walk, name, &line);
    let is_plain_cd = runs_in_this_shell && program.text() == "cd";
    walk.moved_to = if is_plain_cd { moved_to } else { None };
    walk.printed = printed;
}

fn is_harmless_assignment(word: &Word) -> bool {
    let assignment = word.text().split_once('=');
    assignment.is_some_and(|(name, _)| is_among(HARMLESS_VARIABLES, name))
}

/// `words` without the program's directory or git's own options, as deny and ask rules see them.
fn bare_words(name: &str, words: &[Word]) -> Vec<Word> {
    let program = if words[0].value.is_some() {
        Word::literal(name)
    } else {
        Word::unknown(name)
    };
    let arguments = if name == "git" {
        git::split(&words[1..]).1
    } else {
        &words[1..]
    };
    [&[program], arguments].concat()
}

/// The words on one line: as they were typed, and as the program gets them.
fn lines(assignments: &[Word], words: &[Word]) -> [String; 2] {
    let all = [assignments, words].concat();
    [join(&all, |word| &word.written), join(&all, Word::text)]
}

fn join(words: &[Word], form: fn(&Word) -> &str) -> String {
    let texts = words.iter().map(form).filter(|text| !text.is_empty());
    texts.collect::<Vec<_>>().join(" ")
}
