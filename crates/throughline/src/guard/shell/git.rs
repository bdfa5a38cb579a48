//! Which git commands only read.

use super::words::Word;

const READERS: [&str; 16] = [
    "blame",
    "cat-file",
    "check-ignore",
    "describe",
    "diff",
    "diff-tree",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "status",
];
/// With no other arguments than these, `branch`, `tag`, `remote` and `reflog` only list.
const LISTING: [&str; 9] = ["-a", "-l", "-r", "-v", "-vv", "--all", "--list", "--show-current", "--verbose"];

/// Git's own options, and the subcommand with its arguments.
pub fn split(arguments: &[Word]) -> (&[Word], &[Word]) {
    let mut at = 0;
    while let Some(option) = arguments.get(at).filter(|word| word.is_option()) {
        at += if ["-C", "-c", "--git-dir", "--work-tree", "--namespace"].contains(&option.text()) { 2 } else { 1 };
    }
    arguments.split_at(at.min(arguments.len()))
}

/// The directory that it runs in, if it only reads.
pub fn reads_in(arguments: &[Word]) -> Option<&str> {
    arguments.iter().all(|word| word.value.is_some()).then_some(())?;
    let (own, command) = split(arguments);
    let own: Vec<_> = own.iter().map(Word::text).filter(|option| *option != "--no-pager").collect();
    let dir = match own[..] {
        [] => ".",
        ["-C", dir] => dir,
        _ => return None,
    };
    let (verb, rest) = command.split_first()?;
    let texts: Vec<_> = rest.iter().map(Word::text).collect();
    let reads = match (verb.text(), &texts[..]) {
        ("branch" | "tag" | "remote" | "reflog", _) => texts.iter().all(|text| LISTING.contains(text)),
        ("stash" | "worktree", ["list"]) | ("config", ["--get", _] | ["--list" | "-l"]) => true,
        (verb, _) => {
            let pager = if verb == "grep" { "O" } else { "" };
            let acts = |word: &Word| word.is_flag(pager, &["output", "open-files-in-pager", "ext-diff", "help"]);
            READERS.contains(&verb) && !rest.iter().any(acts)
        }
    };
    reads.then_some(dir)
}
