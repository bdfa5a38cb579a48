//! What common programs do with their arguments.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::Walk;
use super::words::Word;
use super::{Nature, Touch, git};
use crate::guard::policy::Use;

/// They open no file, whatever their arguments.
const INERT: [&str; 18] = [
    ":", "basename", "dirname", "echo", "exit", "expr", "false", "id", "nproc", "pwd", "seq", "sleep", "tr", "true",
    "type", "uname", "which", "whoami",
];
/// They show files, and have no option that writes or runs anything.
const READERS: [&str; 25] = [
    "cat",
    "cksum",
    "cmp",
    "column",
    "comm",
    "cut",
    "diff",
    "egrep",
    "fgrep",
    "fold",
    "grep",
    "head",
    "hexdump",
    "jq",
    "md5sum",
    "nl",
    "od",
    "paste",
    "rev",
    "sha1sum",
    "sha256sum",
    "strings",
    "tac",
    "tail",
    "wc",
];
/// The same for directories.
const LISTERS: [&str; 7] = ["cd", "df", "du", "ls", "readlink", "realpath", "stat"];
/// Their arguments may be programs, with the names of files inside.
const INTERPRETERS: [&str; 8] = ["awk", "gawk", "node", "perl", "php", "python", "ruby", "sed"];
const FIND_ACTIONS: [&str; 6] = ["-delete", "-exec", "-fls", "-fprint", "-ok", "-files0-from"];

impl Walk {
    pub fn effects(&self, name: &str, arguments: &[Word]) -> (Nature, Vec<Touch>) {
        let has = |short: &str, long: &[&str]| arguments.iter().any(|word| word.is_flag(short, long));
        let is_known = arguments.iter().all(|word| word.value.is_some());
        let reads_if = |only_reads: bool| if only_reads { Nature::Reads } else { Nature::Other };
        let operands = operands(arguments);
        let first = arguments.first();
        match name {
            _ if INERT.contains(&name) => return (Nature::Reads, Vec::new()),
            // `-v` names a variable, whose subscript bash evaluates.
            "printf" => return (reads_if(first.is_none_or(|w| w.value.is_some() && !w.is_option())), Vec::new()),
            "test" | "[" => return (reads_if(is_known && !has("vR", &[])), Vec::new()),
            "command" => return (reads_if(first.is_some_and(|word| word.text() == "-v")), Vec::new()),
            "set" => {
                return (reads_if(arguments.iter().all(|w| is_strictness(w.text())) && first.is_some()), Vec::new());
            }
            "date" => {
                return (
                    reads_if(
                        arguments.iter().all(|w| w.value.as_ref().is_some_and(|v| v.starts_with('+') || v == "-u")),
                    ),
                    self.named(name, arguments, false),
                );
            }
            _ => {}
        }
        let nature = match name {
            _ if READERS.contains(&name) || LISTERS.contains(&name) => {
                reads_if(!has("", &["files0-from"]) || has("", &["file"]))
            }
            "mkdir" | "touch" | "cp" | "mv" => {
                let is_simple =
                    |word: &Word| !word.is_option() || word.text()[1..].chars().all(|c| "afnpRrv".contains(c));
                if arguments.iter().all(is_simple) { Nature::Edits } else { Nature::Other }
            }
            // An unknown word could be any option.
            _ if !is_known => Nature::Other,
            "rg" => reads_if(!has("z", &["pre", "hostname-bin", "search-zip"])),
            "sort" => reads_if(!has("oT", &["output", "compress-program", "temporary-directory", "files0-from"])),
            "uniq" => reads_if(operands.len() < 2),
            "file" => reads_if(!has("Cf", &["compile", "files-from"])),
            "tree" => reads_if(!has("oR", &[])),
            "find" => reads_if(!arguments.iter().any(|word| FIND_ACTIONS.iter().any(|a| word.text().starts_with(a)))),
            "sed" => reads_if(sed_only_prints(arguments)),
            "git" => reads_if(git::reads_in(arguments).is_some_and(|dir| self.is_plain_checkout(dir))),
            _ => Nature::Other,
        };

        let searches = match name {
            "grep" | "egrep" | "fgrep" => has("rRd", &["recursive", "dereference-recursive", "directories"]),
            "git" => git::split(arguments).1.first().is_some_and(|verb| verb.text() == "grep"),
            _ => ["rg", "ag", "ack"].contains(&name),
        };
        let recursive = searches || ["cp", "diff", "mv", "rsync", "scp", "tar", "zip"].contains(&name);
        let mut touches = self.named(name, arguments, recursive);
        if searches && (name == "git" || !names_where_to_search(arguments)) {
            touches.extend(self.touches(&Word::literal("."), Use::Read, true));
        }
        if name == "cd" && operands.is_empty() {
            touches.extend(self.touches(&Word::literal(&self.home.to_string_lossy()), Use::Read, false));
        }
        for word in self.written(name, arguments) {
            touches.extend(self.touches(&word, Use::Write, ["rm", "mv", "cp", "chmod", "chown"].contains(&name)));
        }
        (nature, touches)
    }

    /// The existing files that the arguments name. Any program may read those.
    fn named(&self, program: &str, arguments: &[Word], recursive: bool) -> Vec<Touch> {
        let is_interpreter = INTERPRETERS.iter().any(|name| program.starts_with(name));
        let is_reader = READERS.contains(&program) || ["rg", "sed", "sort", "uniq"].contains(&program);
        let opens_unknown = is_reader
            || recursive
            || LISTERS.contains(&program)
            || ["awk", "base64", "dd", "less", "more", "source", ".", "xxd"].contains(&program);
        let mut touches = Vec::new();
        for word in arguments {
            let Some(text) = &word.value else {
                let what =
                    if word.written.is_empty() { format!("what is piped to {program}") } else { word.written.clone() };
                touches.extend(opens_unknown.then_some(Touch {
                    path: None,
                    written: what,
                    usage: Use::Read,
                    recursive,
                }));
                continue;
            };
            // As in `--file=x`, `@x`, `HEAD:x`, `-fx` and `open('x')`.
            let separates =
                |c: char| "=@:".contains(c) || (is_interpreter && !c.is_alphanumeric() && !"._-/".contains(c));
            let attached = (2..text.len().min(8)).filter(|_| word.is_option()).filter_map(|at| text.get(at..));
            let parts = text.split(separates).chain(attached).filter(|part| !part.is_empty() && part != text);
            let whole =
                self.touches(word, Use::Read, recursive).into_iter().map(|touch| (touch, !is_reader || recursive));
            let inner = parts.flat_map(|part| self.touches(&Word::literal(part), Use::Read, false)).map(|t| (t, false));
            touches.extend(whole.chain(inner).filter_map(|(touch, may_be_dir)| {
                let exists = |path: &Path| path.metadata().is_ok_and(|found| may_be_dir || !found.is_dir());
                touch.path.as_deref().map_or(opens_unknown, exists).then_some(touch)
            }));
        }
        touches
    }

    /// The files that the program is known to write.
    fn written(&self, name: &str, arguments: &[Word]) -> Vec<Word> {
        let has = |short: &str, long: &[&str]| arguments.iter().any(|word| word.is_flag(short, long));
        let operands: Vec<Word> = operands(arguments).into_iter().cloned().collect();
        let after = |prefix: &str| {
            let value = |word: &Word| {
                Some(Word { value: word.value.as_ref().map(|v| v[prefix.len()..].to_owned()), ..word.clone() })
            };
            arguments.iter().filter(|word| word.text().starts_with(prefix)).filter_map(value).collect::<Vec<_>>()
        };
        let following = |flag: &str| {
            arguments.windows(2).filter(|pair| pair[0].text() == flag).map(|pair| pair[1].clone()).collect::<Vec<_>>()
        };
        match name {
            "chmod" | "chown" | "mkdir" | "rm" | "rmdir" | "shred" | "tee" | "touch" | "truncate" | "unlink" => {
                operands
            }
            "sed" | "perl" if has("i", &["in-place"]) => operands,
            "dd" => after("of="),
            "sort" | "curl" => [following("-o"), following("--output"), after("--output=")].concat(),
            "uniq" => operands.into_iter().skip(1).collect(),
            "cp" | "install" | "ln" | "mv" | "rsync" => {
                let named = [following("-t"), after("--target-directory=")].concat().pop();
                let Some(target) = named.as_ref().or(operands.last()) else { return Vec::new() };
                let is_dir = self.places(target).iter().all(|path| path.as_ref().is_some_and(|path| path.is_dir()));
                let sources = operands.iter().filter(|word| word.text() != target.text());
                let inside = |source: &Word| {
                    let leaf = source.value.as_ref().and_then(|value| value.trim_end_matches('/').rsplit('/').next());
                    Word { value: leaf.map(|leaf| format!("{}/{leaf}", target.text())), ..target.clone() }
                };
                let made = match is_dir && !has("T", &["no-target-directory"]) {
                    true => sources.clone().map(inside).collect(),
                    false => vec![target.clone()],
                };
                made.into_iter().chain(sources.filter(|_| name == "mv").cloned()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// A bare repository can be committed inside another, with settings that make `git status` run a program.
    fn is_plain_checkout(&self, dir: &str) -> bool {
        let is_plain = |path: &Path| !crate::base::dirs::resolve(path).ancestors().any(|dir| dir.join("HEAD").exists());
        self.places(&Word::literal(dir)).iter().all(|path| path.as_deref().is_some_and(is_plain))
    }
}

fn operands(arguments: &[Word]) -> Vec<&Word> {
    let end = arguments.iter().position(|word| word.text() == "--").unwrap_or(arguments.len());
    arguments[..end].iter().filter(|word| !word.is_option()).chain(arguments.iter().skip(end + 1)).collect()
}

fn is_strictness(argument: &str) -> bool {
    argument == "pipefail" || argument.strip_prefix('-').is_some_and(|flags| flags.chars().all(|c| "euxo".contains(c)))
}

/// Whether a search is sure to have both a pattern and a path, and so does not fall back on the current directory.
fn names_where_to_search(arguments: &[Word]) -> bool {
    let may_take_value = |word: &Word| match word.text().strip_prefix("--") {
        Some(long) => !long.contains('='),
        None => word.is_option() && word.text().ends_with(|c| "ABCDEMTdfgjmt".contains(c)),
    };
    let is_operand = |at: &usize| !arguments[*at].is_option() && (*at == 0 || !may_take_value(&arguments[at - 1]));
    let has_more_patterns = arguments.iter().filter(|word| word.is_flag("e", &[])).count() > 1;
    (0..arguments.len()).filter(is_operand).count() > 1 && !has_more_patterns
}

/// Sed can write files and run commands, so only the usual ways of printing count as reading.
fn sed_only_prints(arguments: &[Word]) -> bool {
    static PRINTS: LazyLock<Regex> = LazyLock::new(|| {
        // A slash between brackets would not end the pattern, so none is accepted there.
        let pattern = r"([^/\\\[\n]|\\.|\[\^?[^\]\[/\\\n^][^\]\[/\\\n]*\])*";
        let address = format!(r"([0-9]+|\+[0-9]+|\$|/{pattern}/)");
        let command = format!(r" *({address}(,{address})?)? *!?([pdq=]|s/{pattern}/([^/\\\n]|\\.)*/[gpiI0-9]*) *");
        Regex::new(&format!("^{command}(;{command})*;?$")).expect("the pattern is valid")
    });
    let mut options = arguments.iter().filter(|word| word.is_option());
    let scripts = arguments.windows(2).filter(|pair| pair[0].text() == "-e").map(|pair| &pair[1]);
    options.all(|option| ["-n", "-E", "-r", "-e", "-nE", "-En"].contains(&option.text()))
        && scripts.chain(operands(arguments).into_iter().take(1)).all(|script| PRINTS.is_match(script.text()))
}
