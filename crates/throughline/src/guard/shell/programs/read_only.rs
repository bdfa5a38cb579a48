//! Which common programs only read, given their arguments.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::{ProgramRun, find, git};
use crate::guard::shell::word::{ParsedArguments, Word, operands};
use crate::guard::shell::{Nature, is_among};

/// They open no file, whatever their arguments.
pub const INERT: &str = ": arch basename cal dirname echo exit expr false free getconf groups id \
    locale nproc pwd seq sleep tr true tty type uname uptime which whoami";
/// They show files, and have no option that writes or runs anything.
pub const READERS: &str = "b2sum cat cksum cmp column comm cut egrep expand fgrep fmt fold grep \
    head hexdump join jq md5sum nl od paste rev sha1sum sha256sum sha512sum shasum strings tac \
    tail zcat";
/// They show the names and sizes of files, and likewise do nothing else.
pub const LISTERS: &str = "df ls readlink realpath stat";
/// Asked for their version, they print it and run nothing of the project's. Yarn and Gradle would.
const TELL_THEIR_VERSION: &str = "awk bash cc clang cmake curl docker g++ gcc gh git java javac \
    make node npm perl php pip pip3 python python3 ruby sed sqlite3 tar uv";

pub fn nature(run: &ProgramRun) -> Nature {
    let has_plain_options = run
        .arguments
        .iter()
        .all(|word| !word.text().starts_with('-') || is_cluster_of("afnpRrv", word.text()));
    if only_reads(run) {
        Nature::Reads
    } else if is_among("cp mkdir mv touch", run.name) && has_plain_options {
        Nature::Edits
    } else {
        Nature::Other
    }
}

pub fn only_reads(run: &ProgramRun) -> bool {
    let name = run.name;
    if is_among(INERT, name) || is_among(READERS, name) || is_among(LISTERS, name) {
        return true;
    }
    let first = run.arguments.first();
    match name {
        // The `-v` of `printf` and `test` names a variable, whose subscript bash evaluates.
        "printf" => first.is_none_or(|format| format.value.is_some() && !format.is_option()),
        "command" => first.is_some_and(|option| option.text() == "-v"),
        "du" | "wc" => !run.has_flag("", "files0-from"),
        // An unknown word could be any option.
        _ if run.has_unknown_argument() => false,
        _ if asks_for_version(run) => true,
        "test" | "[" => !run.has_flag("vR", ""),
        "awk" | "gawk" | "mawk" => awk_only_prints(run.arguments),
        "base64" => !run.has_flag("o", "output"),
        "cd" => true,
        "date" => date_only_prints(run),
        "diff" => !run.has_flag("", "from-file to-file"),
        "file" => !run.has_flag("Cf", "compile files-from"),
        "find" => find::only_reads(run.arguments),
        "git" => git::only_reads(run),
        "hostname" => first.is_none(),
        "pgrep" | "pidof" => !run.has_flag("F", "env pidfile"),
        "ps" => ps_only_lists(run.arguments),
        "rg" => !run.has_flag("z", "hostname-bin pre search-zip"),
        "sed" => sed_only_prints(run.arguments),
        "set" => {
            let is_strictness = |text: &str| text == "pipefail" || is_cluster_of("euxo", text);
            first.is_some() && run.texts().into_iter().all(is_strictness)
        }
        "sort" => !run.has_flag(
            "oT",
            "compress-program files0-from output temporary-directory",
        ),
        "tree" => !run.has_flag("oR", ""),
        // A second operand is the file to write.
        "uniq" | "xxd" => operands(run.arguments).len() < 2,
        _ => false,
    }
}

fn is_cluster_of(letters: &str, text: &str) -> bool {
    text.strip_prefix('-')
        .is_some_and(|flags| flags.chars().all(|flag| letters.contains(flag)))
}

fn asks_for_version(run: &ProgramRun) -> bool {
    match (run.name, &run.texts()[..]) {
        ("cargo" | "rustc", ["--version" | "-V"]) => {
            let mut dirs = run.location.dirs.iter();
            dirs.all(|dir| dir.as_deref().is_some_and(|dir| !has_own_toolchain(dir)))
        }
        ("go", ["version"])
        | ("java", ["-version"])
        | ("node" | "npm", ["-v"])
        | ("python" | "python3", ["-V"]) => true,
        (name, ["--version"]) => is_among(TELL_THEIR_VERSION, name),
        _ => false,
    }
}

/// A toolchain file can name a directory, whose programs rustup then runs in place of its own.
fn has_own_toolchain(dir: &Path) -> bool {
    let names_path = |file: &Path| {
        // A backslash could spell the key as an escape.
        let text = || std::fs::read_to_string(file).unwrap_or_default();
        file.is_file() && (text().contains("path") || text().contains('\\'))
    };
    dir.ancestors().any(|dir| {
        names_path(&dir.join("rust-toolchain")) || names_path(&dir.join("rust-toolchain.toml"))
    })
}

/// An operand that is not a format sets the clock, as `-s` does.
fn date_only_prints(run: &ProgramRun) -> bool {
    let parsed = ParsedArguments::new(run.arguments, "dr", "date reference");
    let is_harmless =
        |option: &Word| option.text().starts_with("-I") || !option.is_flag("fs", "file set");
    run.arguments.iter().all(is_harmless)
        && parsed
            .operands
            .iter()
            .all(|word| word.text().starts_with('+'))
}

/// `ps` changes nothing, but it can show the environments of processes, and so their keys.
fn ps_only_lists(arguments: &[Word]) -> bool {
    if arguments.iter().any(|word| word.text().contains("env")) {
        return false;
    }
    // What is left of the arguments without the columns and the order, where a letter is no option.
    let mut letters = String::new();
    let mut words = arguments.iter().map(Word::text);
    while let Some(word) = words.next() {
        if is_among("--format --sort", word) {
            words.next();
        } else if let Some(cluster) = word.strip_prefix('-') {
            if cluster.starts_with('-') {
                continue;
            }
            let (options, columns) = cluster.split_once('o').unwrap_or((cluster, "none"));
            letters += options;
            if columns.is_empty() {
                words.next();
            }
        } else if word.contains(['e', 'E']) {
            return false;
        }
    }
    // `-e` means every process, unless another letter makes `ps` read it as BSD's `e`.
    let is_plain = letters.chars().all(|letter| "AFHLefjlw".contains(letter));
    !letters.contains('E') && (is_plain || !letters.contains('e'))
}

/// Awk can run commands, and open files that are not among its arguments.
fn awk_only_prints(arguments: &[Word]) -> bool {
    let parsed = ParsedArguments::new(arguments, "Fv", "");
    let mut options = arguments.iter().filter(|word| word.is_option());
    let Some(program) = parsed.operands.first().map(Word::text) else {
        return false;
    };
    // Before any `print`, `>` compares and `|` is in a pattern. After one, they may redirect it.
    let after_print = program.split_once("print").unwrap_or_default().1;
    let escapes = [
        "system",
        "getline",
        "ARGV",
        "SYMTAB",
        "extension",
        "@",
        "\\\n",
    ];
    options.all(|option| option.text().starts_with("-F") || option.text().starts_with("-v"))
        && !escapes.iter().any(|escape| program.contains(escape))
        && !after_print
            .replace("||", "")
            .replace(">=", "")
            .contains(['>', '|'])
        && !parsed
            .operands
            .iter()
            .any(|word| word.text().starts_with("/inet"))
}

/// Sed can write files and run commands, so only the usual ways of printing count as reading.
fn sed_only_prints(arguments: &[Word]) -> bool {
    let mut options = arguments.iter().filter(|word| word.is_option());
    let after_e = arguments.windows(2).filter(|pair| pair[0].text() == "-e");
    let mut scripts: Vec<Word> = after_e.map(|pair| pair[1].clone()).collect();
    scripts.extend(operands(arguments).into_iter().take(1));
    options.all(|option| is_among("-n -E -r -e -nE -En", option.text()))
        && scripts
            .iter()
            .all(|script| is_plain_sed_script(script.text()))
}

/// Whether a sed script only prints, deletes and substitutes.
fn is_plain_sed_script(script: &str) -> bool {
    static PLAIN: LazyLock<Regex> = LazyLock::new(|| {
        // A slash between brackets would not end the pattern, so none is accepted there.
        let pattern = r"([^/\\\[\n]|\\.|\[\^?[^\]\[/\\\n^][^\]\[/\\\n]*\])*";
        let address = format!(r"([0-9]+|\+[0-9]+|\$|/{pattern}/)");
        let command = format!(
            r" *({address}(,{address})?)? *!?([pdq=]|s/{pattern}/([^/\\\n]|\\.)*/[gpiI0-9]*) *"
        );
        Regex::new(&format!("^{command}(;{command})*;?$")).expect("the pattern is valid")
    });
    PLAIN.is_match(script)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ps_only_reads_unless_it_may_show_environments() {
        let only_lists = |line: &str| {
            let words: Vec<Word> = line.split_whitespace().map(Word::literal).collect();
            ps_only_lists(&words)
        };
        for line in [
            "",
            "aux",
            "-aux",
            "-ef",
            "-eo pid,etime --sort -time",
            "aux --sort=-%mem",
        ] {
            assert!(only_lists(line), "{line}");
        }
        for line in ["e", "auxeww", "-axe", "-ef -x", "-E", "-o environ"] {
            assert!(!only_lists(line), "{line}");
        }
    }
}
