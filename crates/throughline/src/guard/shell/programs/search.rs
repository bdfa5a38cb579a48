//! Which files `grep`, `rg` and their like would search.

use super::{ProgramRun, file_sets, mentions, or_current_directory};
use crate::guard::file_set::{FileSet, Selection};
use crate::guard::shell::word::{ParsedArguments, Word};
use crate::guard::shell::{Touch, TouchKind, is_among};

const GREPS: &str = "egrep fgrep grep";
/// The options that take a value, which must not be taken for the pattern or a path.
const GREP_LETTERS: &str = "ABCDdefm";
const GREP_OPTIONS: &str = "after-context before-context binary-files context devices directories \
    exclude exclude-dir exclude-from file group-separator include label max-count regexp";
const RG_LETTERS: &str = "ABCEMTdefgjmrt";
const RG_OPTIONS: &str = "after-context before-context color colors context context-separator \
    dfa-size-limit encoding engine field-context-separator field-match-separator file glob \
    hyperlink-format iglob ignore-file max-columns max-count max-depth max-filesize path-separator \
    pre pre-glob regex-size-limit regexp replace sort sortr threads type type-add type-clear \
    type-not";

pub fn is_search(name: &str) -> bool {
    is_among(GREPS, name) || is_among("ack ag rg", name)
}

pub fn touches(run: &ProgramRun) -> Vec<Touch> {
    // An unknown word could be the pattern, a path or any option.
    let mut unknown = run.arguments.to_vec();
    unknown.retain(|word| word.value.is_none());
    let mut touches = run.trees(&unknown, TouchKind::Read);
    // Options can name files too, such as one that holds the patterns.
    for (option, value) in parse(run).valued {
        let is_exclusion = is_among("--exclude --ignore", option.text());
        if option.is_flag("f", "exclude-from file ignore-file") && !is_exclusion {
            touches.extend(run.location.file(&value, TouchKind::Read));
        }
    }
    touches.extend(searched(run));
    if has_doubtful_options(run) {
        // Then any word may be a path, and there may be none.
        touches.extend(run.trees(run.arguments, TouchKind::Read));
        touches.extend(run.location.tree(&Word::literal("."), TouchKind::Read));
    }
    if run.has_flag("", "pre") {
        touches.extend(mentions::of(run));
    }
    touches
}

/// The files whose names the search may print, if it prints nothing else.
pub fn listed(run: &ProgramRun) -> Option<Vec<FileSet>> {
    let lists = is_search(run.name) && run.has_flag("l", "files-with-matches");
    if lists {
        file_sets(searched(run))
    } else {
        None
    }
}

/// Whether it cannot be told which options take a value, as with one of grep's that is abbreviated.
fn has_doubtful_options(run: &ProgramRun) -> bool {
    let is_abbreviation = |word: &Word| {
        let name = word.text().trim_start_matches('-').split('=').next();
        word.is_flag("", GREP_OPTIONS) && !is_among(GREP_OPTIONS, name.unwrap_or_default())
    };
    match run.name {
        "rg" => false,
        "ack" | "ag" => true,
        _ => run.arguments.iter().any(is_abbreviation),
    }
}

fn parse(run: &ProgramRun) -> ParsedArguments {
    if is_among(GREPS, run.name) {
        ParsedArguments::new(run.arguments, GREP_LETTERS, GREP_OPTIONS)
    } else {
        ParsedArguments::new(run.arguments, RG_LETTERS, RG_OPTIONS)
    }
}

fn searched(run: &ProgramRun) -> Vec<Touch> {
    let parsed = parse(run);
    let lists_files = run.name == "rg" && run.texts().contains(&"--files");
    let has_pattern = run.has_flag("", "file regexp") || !parsed.values("ef", "").is_empty();
    let paths = if has_pattern || lists_files {
        &parsed.operands[..]
    } else {
        parsed.operands.get(1..).unwrap_or_default()
    };
    let selection = match run.name {
        "rg" => rg_selection(run, &parsed),
        "ack" | "ag" => Selection::default(),
        _ if run.has_flag("rRd", "dereference-recursive directories recursive") => {
            grep_selection(run, &parsed)
        }
        _ => return run.files(paths, TouchKind::Read),
    };
    let kind = if lists_files {
        TouchKind::Inspect
    } else {
        TouchKind::Read
    };
    let mut touches = Vec::new();
    for path in or_current_directory(paths) {
        touches.extend(run.location.touches(&path, kind, Some(&selection)));
    }
    touches
}

fn grep_selection(run: &ProgramRun, parsed: &ParsedArguments) -> Selection {
    let mut selection = Selection {
        follows_links: run.has_flag("R", "dereference-recursive"),
        excluded_dirs: plain_globs(parsed, "--exclude-dir"),
        ..Selection::default()
    };
    let included = parsed.values("", "include");
    let mut names = parsed.valued.iter().map(|(name, _)| name.text());
    let first_filter = names.find(|name| is_among("--include --exclude --exclude-from", name));
    if included.is_empty() {
        selection.excluded_files = plain_globs(parsed, "--exclude");
    } else if first_filter == Some("--include") {
        // If an exclusion comes first, grep searches the files that match nothing too.
        selection.names = last_parts(&included);
    }
    selection
}

fn rg_selection(run: &ProgramRun, parsed: &ParsedArguments) -> Selection {
    let (excluded, included): (Vec<Word>, Vec<Word>) = parsed
        .values("g", "glob iglob")
        .into_iter()
        .partition(|glob| glob.text().starts_with('!'));
    let mut selection = Selection {
        follows_links: run.has_flag("L", "follow"),
        ..Selection::default()
    };
    // A glob overrides both the ignore files and the skipping of hidden ones.
    if !included.is_empty() {
        selection.names = last_parts(&included);
        return selection;
    }
    let texts = run.texts();
    let searches_all = run.has_flag("u", "unrestricted")
        || texts.iter().any(|text| text.starts_with("--no-ignore"));
    selection.skips_git_ignored = !searches_all;
    // A type can take in hidden files, as `sh` takes in `.bashrc`.
    selection.skips_hidden = !searches_all && !run.has_flag(".t", "hidden type");
    selection.excluded_files = excluded
        .iter()
        .map(|glob| glob.text()[1..].to_owned())
        .collect();
    selection.excluded_dirs = selection.excluded_files.clone();
    selection
}

/// The values of exactly `option`, but for those with braces, which grep takes literally.
fn plain_globs(parsed: &ParsedArguments, option: &str) -> Vec<String> {
    let given = parsed.valued.iter();
    given
        .filter(|(name, glob)| name.text() == option && !glob.text().contains('{'))
        .map(|(_, glob)| glob.text().to_owned())
        .collect()
}

/// The part of each glob that a file's own name has to match.
fn last_parts(globs: &[Word]) -> Vec<String> {
    let parts = globs.iter().map(|glob| glob.text().trim_end_matches('/'));
    parts
        .filter_map(|glob| glob.rsplit('/').next())
        .map(str::to_owned)
        .collect()
}
