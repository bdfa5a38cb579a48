//! Which git commands only read.

use super::is_among;
use super::words::{Word, has_flag};

const READERS: &str = "blame cat-file check-ignore describe diff diff-tree grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status";
/// With no other arguments than these, `branch`, `tag`, `remote` and `reflog` only list.
const LISTING: &str = "-a -l -r -v -vv --all --list --show-current --verbose";

/// Git's own options, and the subcommand with its arguments.
pub fn split(arguments: &[Word]) -> (&[Word], &[Word]) {
    let mut at = 0;
    while let Some(option) = arguments.get(at).filter(|word| word.is_option()) {
        at += if is_among("-C -c --git-dir --namespace --work-tree", option.text()) {
            2
        } else {
            1
        };
    }
    arguments.split_at(at.min(arguments.len()))
}

/// The value of `-C`.
pub fn directory(arguments: &[Word]) -> Option<&Word> {
    split(arguments)
        .0
        .iter()
        .skip_while(|word| word.text() != "-C")
        .nth(1)
}

pub fn only_reads(arguments: &[Word]) -> bool {
    let (own, command) = split(arguments);
    let own: Vec<_> = own.iter().map(Word::text).collect();
    let own = own.strip_prefix(&["--no-pager"]).unwrap_or(&own);
    let texts: Vec<_> = command.iter().map(Word::text).collect();
    matches!(own, [] | ["-C", _] | ["-C", _, "--no-pager"])
        && match texts[..] {
            ["branch" | "reflog" | "remote" | "tag", ref rest @ ..] => {
                rest.iter().all(|text| is_among(LISTING, text))
            }
            ["stash" | "worktree", "list"]
            | ["config", "--get", _]
            | ["config", "--list" | "-l"] => true,
            [verb, ..] => {
                let pager = if verb == "grep" { "O" } else { "" };
                is_among(READERS, verb)
                    && !has_flag(command, pager, "ext-diff help open-files-in-pager output")
            }
            [] => false,
        }
}
