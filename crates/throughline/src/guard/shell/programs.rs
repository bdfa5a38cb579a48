//! Which common programs only read, given their arguments.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::Walk;
use super::words::{Word, has_flag, operands};
use super::{Nature, git, is_among};
use crate::base::dirs::resolve;

/// They open no file, whatever their arguments.
pub const INERT: &str = ": basename dirname echo exit expr false id nproc pwd seq sleep tr true type uname which whoami";
/// They show files, and have no option that writes or runs anything.
pub const READERS: &str = "cat cksum cmp column comm cut egrep fgrep fold grep head hexdump jq md5sum nl od paste rev sha1sum sha256sum strings tac tail";
/// The same for directories.
pub const LISTERS: &str = "df ls readlink realpath stat";
const FIND_ACTIONS: [&str; 6] = ["-delete", "-exec", "-files0-from", "-fls", "-fprint", "-ok"];

impl Walk {
    pub fn nature(&self, name: &str, arguments: &[Word]) -> Nature {
        let has = |short, long| has_flag(arguments, short, long);
        let all = |holds: &dyn Fn(&str) -> bool| arguments.iter().all(|word| holds(word.text()));
        let first = arguments.first();
        let only_reads = match name {
            _ if [INERT, READERS, LISTERS]
                .iter()
                .any(|list| is_among(list, name)) =>
            {
                true
            }
            "cp" | "mkdir" | "mv" | "touch"
                if all(&|text| !text.starts_with('-') || is_cluster_of("afnpRrv", text)) =>
            {
                return Nature::Edits;
            }
            // The `-v` of `printf` and `test` names a variable, whose subscript bash evaluates.
            "printf" => first.is_none_or(|format| format.value.is_some() && !format.is_option()),
            "command" => first.is_some_and(|option| option.text() == "-v"),
            "du" | "wc" => !has("", "files0-from"),
            // An unknown word could be any option.
            _ if arguments.iter().any(|word| word.value.is_none()) => false,
            "test" | "[" => !has("vR", ""),
            "cd" => true,
            "date" => all(&|text| text.starts_with('+') || text == "-u"),
            "diff" => !has("", "from-file to-file"),
            "file" => !has("Cf", "compile files-from"),
            "find" => all(&|text| !FIND_ACTIONS.iter().any(|action| text.starts_with(action))),
            "git" => {
                git::only_reads(arguments) && self.is_plain_checkout(git::directory(arguments))
            }
            "rg" => !has("z", "hostname-bin pre search-zip"),
            "sed" => sed_only_prints(arguments),
            "set" => {
                first.is_some() && all(&|text| text == "pipefail" || is_cluster_of("euxo", text))
            }
            "sort" => !has(
                "oT",
                "compress-program files0-from output temporary-directory",
            ),
            "tree" => !has("oR", ""),
            "uniq" => operands(arguments).len() < 2,
            _ => false,
        };
        if only_reads {
            Nature::Reads
        } else {
            Nature::Other
        }
    }

    /// A bare repository can be committed inside another, with settings that make `git status` run a program.
    fn is_plain_checkout(&self, dir: Option<&Word>) -> bool {
        let is_plain = |path: &Path| {
            !resolve(path)
                .ancestors()
                .any(|dir| dir.join("HEAD").exists())
        };
        self.places(dir.unwrap_or(&Word::literal(".")))
            .iter()
            .all(|path| path.as_deref().is_some_and(is_plain))
    }
}

fn is_cluster_of(letters: &str, text: &str) -> bool {
    text.strip_prefix('-')
        .is_some_and(|flags| flags.chars().all(|flag| letters.contains(flag)))
}

/// Sed can write files and run commands, so only the usual ways of printing count as reading.
fn sed_only_prints(arguments: &[Word]) -> bool {
    static PRINTS: LazyLock<Regex> = LazyLock::new(|| {
        // A slash between brackets would not end the pattern, so none is accepted there.
        let pattern = r"([^/\\\[\n]|\\.|\[\^?[^\]\[/\\\n^][^\]\[/\\\n]*\])*";
        let address = format!(r"([0-9]+|\+[0-9]+|\$|/{pattern}/)");
        let command = format!(
            r" *({address}(,{address})?)? *!?([pdq=]|s/{pattern}/([^/\\\n]|\\.)*/[gpiI0-9]*) *"
        );
        Regex::new(&format!("^{command}(;{command})*;?$")).expect("the pattern is valid")
    });
    let mut options = arguments.iter().filter(|word| word.is_option());
    let scripts = arguments
        .windows(2)
        .filter(|pair| pair[0].text() == "-e")
        .map(|pair| &pair[1]);
    options.all(|option| is_among("-n -E -r -e -nE -En", option.text()))
        && scripts
            .chain(operands(arguments).into_iter().take(1))
            .all(|script| PRINTS.is_match(script.text()))
}
