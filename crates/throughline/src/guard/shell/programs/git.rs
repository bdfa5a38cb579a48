//! Which git commands only read, and which files of the working tree the others change.

use std::path::Path;

use super::{ProgramRun, file_sets, files, mentions, or_current_directory, patch};
use crate::base::dirs::resolve;
use crate::guard::file_set::{FileSet, Selection};
use crate::guard::shell::location::ShellLocation;
use crate::guard::shell::word::{ParsedArguments, Word, has_flag, operands};
use crate::guard::shell::{Touch, TouchKind, is_among};

const READERS: &str = "blame cat-file cherry count-objects describe diff diff-files diff-index \
    diff-tree for-each-ref grep log merge-base name-rev range-diff rev-list rev-parse shortlog \
    show show-branch show-ref version whatchanged";
/// These only read too, and show no file's content.
const LISTERS: &str = "check-attr check-ignore ls-files ls-tree status";
/// Their arguments are refs, messages or paths to record, and never paths to change.
const TAKE_NO_PATH_TO_CHANGE: &str = "add branch cherry-pick commit fetch merge pull push rebase \
    reflog remote reset revert switch tag";
/// With these, `branch` and `tag` list, and their operands are patterns or commits.
const LIST_MODES: &str = "-l --list --contains --no-contains --merged --no-merged --points-at";
/// These change only how `branch` and `tag` list.
const LIST_STYLES: &str = "-a -n -r -v -vv -av -avv --all --color --column --format --no-color \
    --remotes --show-current --sort --verbose";
const CONFIG_QUERIES: &str = "-l --list --get --get-all --get-regexp";
const CONFIG_STYLES: &str =
    "--bool --global --local --name-only --show-origin --show-scope --system";

/// Git's own options, and the subcommand with its arguments.
pub fn split(arguments: &[Word]) -> (&[Word], &[Word]) {
    let mut at = 0;
    while let Some(option) = arguments.get(at).filter(|word| word.is_option()) {
        let takes_value = is_among("-C -c --git-dir --namespace --work-tree", option.text());
        at += if takes_value { 2 } else { 1 };
    }
    arguments.split_at(at.min(arguments.len()))
}

/// Where git works, which `-C` changes.
fn working_location(run: &ProgramRun) -> ShellLocation {
    let mut location = run.location.clone();
    for pair in split(run.arguments).0.windows(2) {
        if pair[0].text() == "-C" {
            location.dirs = location.paths(&pair[1]);
        }
    }
    location
}

pub fn only_reads(run: &ProgramRun) -> bool {
    let (own, command) = split(run.arguments);
    let mut own: Vec<_> = own.iter().map(Word::text).collect();
    own.retain(|option| !is_among("--no-pager --no-optional-locks -P", option));
    let location = working_location(run);
    let mut dirs = location.dirs.iter();
    matches!(own[..], [] | ["-C", _])
        && subcommand_only_reads(command)
        && dirs.all(|dir| dir.as_deref().is_some_and(is_plain_checkout))
}

/// A bare repository can be committed inside another, with settings that make `git status` run a
/// program.
fn is_plain_checkout(dir: &Path) -> bool {
    !resolve(dir)
        .ancestors()
        .any(|dir| dir.join("HEAD").exists())
}

fn subcommand_only_reads(command: &[Word]) -> bool {
    let Some((verb, arguments)) = command.split_first() else {
        return false;
    };
    let pager_letter = if verb.text() == "grep" { "O" } else { "" };
    if has_flag(
        arguments,
        pager_letter,
        "ext-diff help open-files-in-pager output",
    ) {
        return false;
    }
    let operands = operands(arguments);
    let operands: Vec<&str> = operands.iter().map(Word::text).collect();
    let options = arguments.iter().filter(|word| word.is_option());
    let options: Vec<&str> = options
        .filter_map(|word| word.text().split('=').next())
        .collect();
    let has_any = |list| options.iter().any(|option| is_among(list, option));
    let has_only = |one, other| {
        options
            .iter()
            .all(|option| is_among(one, option) || is_among(other, option))
    };
    let first = arguments.first().map(Word::text).unwrap_or_default();
    match verb.text() {
        "branch" | "tag" => {
            // Without `=`, these would take the option that makes it a listing as their value.
            let swallows = arguments
                .iter()
                .any(|word| is_among("--format --sort", word.text()));
            has_only(LIST_MODES, LIST_STYLES)
                && !swallows
                && (operands.is_empty() || has_any(LIST_MODES))
        }
        "config" => {
            let names_one_key = matches!(operands[..], [key] if key.contains('.'));
            // Git takes whatever follows the key for its value.
            let ends_with_key = arguments.last().is_some_and(|word| !word.is_option());
            let queries = is_among(CONFIG_QUERIES, first)
                || (has_any(CONFIG_QUERIES)
                    && (operands.is_empty() || ends_with_key && names_one_key))
                || is_among("get list", first);
            has_only(CONFIG_QUERIES, CONFIG_STYLES) && (queries || (names_one_key && ends_with_key))
        }
        "reflog" => !operands
            .iter()
            .any(|word| is_among("delete drop expire write", word)),
        "remote" => first == "get-url" || (operands.is_empty() && has_only("-v", "--verbose")),
        "stash" => is_among("list show", first),
        "submodule" => first == "status",
        "symbolic-ref" => operands.len() == 1 && has_only("-q", "--short"),
        "worktree" => first == "list",
        verb => is_among(READERS, verb) || is_among(LISTERS, verb),
    }
}

pub fn touches(run: &ProgramRun) -> Vec<Touch> {
    let (own, command) = split(run.arguments);
    let mut touches = files::opened(&ProgramRun {
        arguments: own,
        ..*run
    });
    if let Some((verb, arguments)) = command.split_first() {
        let location = working_location(run);
        let inner = ProgramRun {
            arguments,
            location: &location,
            ..*run
        };
        touches.extend(touched_by(verb.text(), &inner));
        let outputs = ParsedArguments::new(arguments, "", "output").values("", "output");
        touches.extend(inner.files(&outputs, TouchKind::Write));
    }
    if subcommand_only_reads(command) {
        touches.retain(|touch| touch.kind != TouchKind::Mention);
    }
    touches
}

fn touched_by(verb: &str, run: &ProgramRun) -> Vec<Touch> {
    let operands = operands(run.arguments);
    let shows_changes = verb == "status" && run.has_flag("v", "verbose");
    if is_among(LISTERS, verb) && !shows_changes {
        let mut touches = files::opened(run);
        for touch in &mut touches {
            touch.kind = TouchKind::Inspect;
        }
        return touches;
    }
    let mut touches = files::opened(run);
    match verb {
        "grep" => return searched(run),
        "diff" if run.has_flag("", "no-index") => {
            touches.extend(run.trees(&operands, TouchKind::Read))
        }
        "rm" if run.has_flag("", "cached") => return Vec::new(),
        "rm" | "mv" => touches.extend(in_pathspecs(run, &operands, TouchKind::Write)),
        "restore" if run.has_flag("S", "staged") && !run.has_flag("W", "worktree") => {}
        "checkout" if run.has_flag("bB", "") => {}
        "checkout" | "restore" => touches.extend(in_pathspecs(run, &operands, TouchKind::Mention)),
        "clean" if run.has_flag("n", "dry-run") => {}
        "clean" if run.has_flag("xX", "") => {
            touches.extend(run.trees(&or_current_directory(&operands), TouchKind::Mention));
        }
        "clean" => touches.extend(in_pathspecs(
            run,
            &or_current_directory(&operands),
            TouchKind::Mention,
        )),
        "reset" if run.has_flag("", "hard") => {
            touches.extend(in_pathspecs(run, &whole_checkout(run), TouchKind::Mention));
        }
        "stash" if run.has_flag("au", "all include-untracked") => touches.extend(stashed(run)),
        "apply" if run.has_flag("", "cached check numstat stat") && !run.has_flag("", "apply") => {}
        "am" if run.has_flag("", "abort continue quit skip") => {}
        "am" | "apply" => touches.extend(patch::changed_by(run, &operands)),
        _ if [READERS, LISTERS, TAKE_NO_PATH_TO_CHANGE]
            .iter()
            .any(|list| is_among(list, verb)) => {}
        _ => touches.extend(mentions::of(run)),
    }
    touches
}

/// The files that `git stash` may remove when it takes untracked ones too, as `git clean` would.
fn stashed(run: &ProgramRun) -> Vec<Touch> {
    let parsed = ParsedArguments::new(run.arguments, "m", "message pathspec-from-file");
    let pathspecs = match run.arguments.first().map(Word::text) {
        Some("push") => parsed.operands.get(1..).unwrap_or_default(),
        // Its operands are a message.
        Some("save") => &[],
        _ => &parsed.operands[..],
    };
    let pathspecs = match pathspecs {
        [] => whole_checkout(run),
        given => given.to_vec(),
    };
    if run.has_flag("a", "all") {
        run.trees(&pathspecs, TouchKind::Mention)
    } else {
        in_pathspecs(run, &pathspecs, TouchKind::Mention)
    }
}

/// The top of the checkout, for a command that works on all of it from any of its directories.
fn whole_checkout(run: &ProgramRun) -> Vec<Word> {
    let mut tops = Vec::new();
    for dir in run.location.dirs.iter().flatten() {
        let dir = resolve(dir);
        let top = dir.ancestors().find(|above| above.join(".git").exists());
        tops.extend(top.and_then(Path::to_str).map(Word::literal));
    }
    tops.push(Word::literal("."));
    tops
}

/// The files that git would take `pathspecs` to mean.
fn in_pathspecs(run: &ProgramRun, pathspecs: &[Word], kind: TouchKind) -> Vec<Touch> {
    let mut touches = Vec::new();
    for pathspec in pathspecs {
        if pathspec.value.is_none() && kind == TouchKind::Mention {
            // It is more likely a branch than a path.
            touches.extend(mentions::of(&ProgramRun {
                arguments: std::slice::from_ref(pathspec),
                ..*run
            }));
        } else if pathspec.text().starts_with(':') {
            // Pathspec magic, such as `:!name`, can stand for any file.
            let everything = Word::literal(".");
            touches.extend(run.location.touches(
                &everything,
                kind,
                Some(&Selection::seen_by_git()),
            ));
        } else {
            touches.extend(
                run.location
                    .touches(pathspec, kind, Some(&Selection::seen_by_git())),
            );
            touches.extend(mentions::in_pattern(pathspec.text(), run.location, kind));
        }
    }
    touches
}

/// The files that `git grep` searches: those after `--`, or else the whole directory.
fn searched(run: &ProgramRun) -> Vec<Touch> {
    let parsed = ParsedArguments::new(run.arguments, "ABCefm", "");
    let mut touches = run.files(&parsed.values("f", ""), TouchKind::Read);
    let dashes = run.arguments.iter().position(|word| word.text() == "--");
    let mut paths = dashes.map_or(Vec::new(), |at| run.arguments[at + 1..].to_vec());
    let after_pattern = parsed.operands.get(1..).unwrap_or_default();
    if paths.is_empty() || paths.len() == parsed.operands.len() {
        // Without the dashes, a word is a path if it exists, and otherwise a revision.
        let exists = |word: &&Word| {
            run.location
                .paths(word)
                .iter()
                .flatten()
                .any(|path| path.exists())
        };
        paths = after_pattern.iter().filter(exists).cloned().collect();
        if !parsed.values("ef", "").is_empty() {
            paths.extend(parsed.operands.first().cloned());
        }
    }
    let paths = or_current_directory(&paths);
    if run.has_flag("", "no-exclude-standard no-index") {
        touches.extend(run.trees(&paths, TouchKind::Read));
    }
    touches.extend(in_pathspecs(run, &paths, TouchKind::Read));
    touches
}

/// The files whose names the command may print, if it prints nothing else.
pub fn listed(run: &ProgramRun) -> Option<Vec<FileSet>> {
    let (verb, arguments) = run.arguments.split_first()?;
    let run = &ProgramRun { arguments, ..*run };
    match verb.text() {
        "ls-files" if !run.has_flag("io", "ignored others") => {
            let pathspecs = or_current_directory(&operands(arguments));
            file_sets(in_pathspecs(run, &pathspecs, TouchKind::Inspect))
        }
        "diff" if run.has_flag("", "name-only") => {
            file_sets(in_pathspecs(run, &[Word::literal(".")], TouchKind::Inspect))
        }
        "grep" if run.has_flag("l", "files-with-matches name-only") => file_sets(searched(run)),
        _ => None,
    }
}
