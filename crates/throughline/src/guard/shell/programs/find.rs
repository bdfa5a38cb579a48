//! Which files `find` would find, and what it would do with them.

use super::{ProgramRun, file_sets, mentions, or_current_directory};
use crate::guard::file_set::{FileSet, Selection};
use crate::guard::shell::location::ShellLocation;
use crate::guard::shell::word::{PLACEHOLDER, Word};
use crate::guard::shell::{Touch, TouchKind, is_among};

const RUNS_COMMAND: &str = "-exec -execdir -ok -okdir";
const WRITES_LIST: &str = "-fls -fprint -fprint0 -fprintf";
const PRINTS: &str = "-ls -print -print0 -printf";

fn has_any(arguments: &[Word], list: &str) -> bool {
    arguments.iter().any(|word| is_among(list, word.text()))
}

/// Whether `find` itself changes nothing. What it runs is judged as a command of its own.
pub fn only_reads(arguments: &[Word]) -> bool {
    !has_any(arguments, "-delete -files0-from -ok -okdir") && !has_any(arguments, WRITES_LIST)
}

/// Whether it prints the paths that it finds and nothing else.
pub fn only_lists(arguments: &[Word]) -> bool {
    !has_any(arguments, RUNS_COMMAND) && !has_any(arguments, "-ls -printf")
}

/// The commands of its `-exec` actions.
pub fn commands(arguments: &[Word]) -> Vec<&[Word]> {
    let mut commands = Vec::new();
    for (at, action) in arguments.iter().enumerate() {
        if is_among(RUNS_COMMAND, action.text()) {
            let rest = &arguments[at + 1..];
            // A plus sign ends the command only straight after the placeholder.
            let is_end = |&end: &usize| match rest[end].text() {
                ";" => true,
                "+" => end > 0 && rest[end - 1].text() == PLACEHOLDER,
                _ => false,
            };
            commands.push(&rest[..(0..rest.len()).find(is_end).unwrap_or(rest.len())]);
        }
    }
    commands
}

pub fn found(arguments: &[Word], location: &ShellLocation) -> Option<Vec<FileSet>> {
    file_sets(found_as(arguments, location, TouchKind::Inspect))
}

pub fn touches(run: &ProgramRun) -> Vec<Touch> {
    let kind = if has_any(run.arguments, "-delete") {
        TouchKind::Write
    } else {
        TouchKind::Inspect
    };
    let mut touches = found_as(run.arguments, run.location, kind);
    for pair in run.arguments.windows(2) {
        if is_among(WRITES_LIST, pair[0].text()) {
            touches.extend(run.location.file(&pair[1], TouchKind::Write));
        } else if pair[0].text() == "-files0-from" {
            touches.extend(run.location.file(&pair[1], TouchKind::Read));
            touches.extend(mentions::of(run));
        }
    }
    touches
}

fn found_as(arguments: &[Word], location: &ShellLocation, kind: TouchKind) -> Vec<Touch> {
    let is_link_option = |word: &&Word| is_among("-H -L -P --", word.text());
    let after_options = &arguments[arguments.iter().take_while(is_link_option).count()..];
    let is_root = |word: &&Word| !word.is_option() && !is_among("( !", word.text());
    let (roots, expression) =
        after_options.split_at(after_options.iter().take_while(is_root).count());
    if has_any(expression, "-files0-from") {
        return location.tree(&Word::unknown("-files0-from"), kind);
    }
    let selection = Selection {
        names: required_names(expression).unwrap_or_default(),
        follows_links: has_any(arguments, "-L -follow"),
        ..Selection::default()
    };
    let mut touches = Vec::new();
    for root in or_current_directory(roots) {
        touches.extend(location.touches(&root, kind, Some(&selection)));
    }
    touches
}

/// Globs of which a file's name must match one to be acted on, if the expression has such.
fn required_names(expression: &[Word]) -> Option<Vec<String>> {
    let texts: Option<Vec<&str>> = expression
        .iter()
        .map(|word| word.value.as_deref())
        .collect();
    let texts = texts?;
    let is_action = |text: &&str| {
        *text == "-delete"
            || [RUNS_COMMAND, WRITES_LIST, PRINTS]
                .iter()
                .any(|list| is_among(list, text))
    };
    let is_or = |text: &&str| is_among("-o -or ,", text);
    let is_not = |text: &str| is_among("! -not", text);
    let (tests, actions) = texts.split_at(texts.iter().position(is_action).unwrap_or(texts.len()));
    let negates_group = tests
        .windows(2)
        .any(|pair| is_not(pair[0]) && pair[1] == "(");
    if negates_group || actions.iter().any(is_or) {
        return None;
    }
    // However they are bracketed, a file that passes has passed one whole run of tests.
    let mut names = Vec::new();
    for run in tests.split(is_or) {
        let is_name_test =
            |&at: &usize| is_among("-name -iname", run[at]) && (at == 0 || !is_not(run[at - 1]));
        let at = (0..run.len()).find(is_name_test)?;
        names.push((*run.get(at + 1)?).to_owned());
    }
    Some(names)
}
