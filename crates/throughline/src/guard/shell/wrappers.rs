//! Simple commands, and the commands that they run in their turn.

use super::syntax::Walk;
use super::words::Word;
use super::{Command, Nature, git, is_among};
use crate::guard::pattern::tidy;

/// Variables that change how a program talks, and not what it runs.
const HARMLESS_VARIABLES: &str = "CI COLUMNS FORCE_COLOR LANG LC_ALL LC_CTYPE NODE_ENV NO_COLOR PYTHONDONTWRITEBYTECODE \
                                  PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG TERM TZ";
const LAUNCHERS: &str = "builtin busybox chrt command doas env exec flock ionice nice nohup parallel setsid stdbuf sudo \
                         taskset time timeout watch xargs";
const SHELLS: &str = ". bash dash ksh sh source zsh";
const MOST_COMMANDS: usize = 2000;
const MOST_WRAPPERS: usize = 16;

impl Walk {
    /// A `wrapped` command is one that a launcher such as `sudo` would run.
    pub fn invocation(&mut self, assignments: &[Word], mut words: Vec<Word>, wrapped: bool) {
        if self.script.commands.len() > MOST_COMMANDS {
            return self.give_up("it has too many commands");
        }
        let is_harmless = |word: &Word| {
            word.text()
                .split_once('=')
                .is_some_and(|(name, _)| is_among(HARMLESS_VARIABLES, name))
        };
        let kept: Vec<Word> = assignments
            .iter()
            .filter(|word| !is_harmless(word))
            .cloned()
            .collect();
        let (mut spellings, mut aliases) = (lines(assignments, &words).to_vec(), Vec::new());
        let mut is_direct = true;
        for _ in 0..MOST_WRAPPERS {
            spellings.extend(lines(&kept, &words));
            aliases.extend(lines(&[], &words));
            let Some(length) = transparent_wrapper(&words).filter(|&length| length < words.len())
            else {
                break;
            };
            is_direct &= ["builtin", "command"].contains(&words[0].text());
            let appends = words[0].text() == "xargs";
            words.drain(..length);
            words.extend(appends.then(piped_arguments));
        }
        let name = words[0]
            .text()
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        let arguments = &words[1..];
        let essential = if name == "git" {
            git::split(arguments).1
        } else {
            arguments
        };
        let bare: Vec<Word> = [Word {
            value: words[0].value.as_ref().map(|_| name.clone()),
            ..Word::literal(&name)
        }]
        .into_iter()
        .chain(essential.to_vec())
        .collect();
        aliases.extend(lines(&[], &bare));
        let known_start = bare
            .iter()
            .position(|word| word.value.is_none())
            .map(|at| lines(&[], &bare[..at])[1].clone());

        let touches = self.files(&name, arguments);
        let nature = match self.nature(&name, arguments) {
            _ if wrapped => Nature::Wrapped,
            // A path or a variable could make it any program at all.
            _ if !kept.is_empty() || words[0].value.as_ref() != Some(&name) => Nature::Other,
            nature => nature,
        };
        let [written, _] = lines(&kept, &words);
        spellings.extend(lines(&kept, &words));
        self.script.commands.push(Command {
            written,
            spellings,
            aliases,
            known_start,
            nature,
            touches,
        });
        self.consequences(&name, arguments);
        self.moved_to
            .take_if(|_| !is_direct || wrapped || words[0].text() != "cd");
    }

    fn consequences(&mut self, name: &str, arguments: &[Word]) {
        let mut operands = arguments.iter().filter(|word| !word.is_option());
        match name {
            "cd" | "pushd" | "popd" => {
                let home = Word::literal(&self.home.to_string_lossy());
                let target = operands
                    .next()
                    .or((name == "cd").then_some(&home))
                    .filter(|word| word.text() != "-");
                let places = target.map_or(vec![None], |word| self.places(word));
                // Bash takes `..` off the path as written, and failing that follows it on disk.
                let mut dirs: Vec<_> = places
                    .into_iter()
                    .flat_map(|dir| [dir.as_deref().map(tidy), dir])
                    .collect();
                dirs.dedup();
                self.may_also_be_in(dirs.clone());
                self.moved_to = Some(dirs);
            }
            "eval" => self.script_in(&arguments.iter().collect::<Vec<_>>()),
            "trap" => self.script_in(operands.next().as_slice()),
            "alias" | "shopt" | "hash" | "enable" if !arguments.is_empty() => {
                self.give_up(format!("`{name}` changes what later words mean"));
            }
            "find" => {
                let runs =
                    |word: &Word| ["-exec", "-execdir", "-ok", "-okdir"].contains(&word.text());
                for action in arguments.split(runs).skip(1) {
                    let inner = action
                        .iter()
                        .take_while(|word| ![";", "+"].contains(&word.text()));
                    let found = |word: &Word| Word {
                        value: word.value.clone().filter(|v| !v.contains("{}")),
                        ..word.clone()
                    };
                    self.inner(inner.map(found).collect(), false);
                }
            }
            _ if is_among(SHELLS, name) => {
                let after_c = arguments.iter().skip_while(|word| !word.is_flag("c", ""));
                let inline: Vec<_> = after_c.filter(|word| !word.is_option()).collect();
                let has_file = operands
                    .next()
                    .is_some_and(|file| file.text() != "-" && !file.text().starts_with("/dev/"));
                if !inline.is_empty() {
                    inline
                        .into_iter()
                        .for_each(|script| self.apart(|walk| walk.script_in(&[script])));
                } else if !has_file || arguments.iter().any(|word| word.is_flag("s", "")) {
                    self.give_up(format!("`{name}` would run whatever it is fed"));
                }
            }
            _ if is_among(LAUNCHERS, name) => self.launched(name, arguments),
            _ => {}
        }
    }

    /// An option may or may not take the next word as its value, so each word that could be the program is tried.
    fn launched(&mut self, launcher: &str, arguments: &[Word]) {
        if launcher == "command" && arguments.first().is_some_and(|word| word.is_flag("vV", "")) {
            return;
        }
        let changes_directory = ["env", "sudo"].contains(&launcher)
            && arguments
                .first()
                .is_some_and(|word| word.is_flag("CD", "chdir"));
        if changes_directory {
            self.may_also_be_in(vec![None]);
        }
        let mut may_be_value = ["flock", "timeout", "taskset", "chrt"].contains(&launcher);
        for (at, word) in arguments.iter().enumerate() {
            if word.is_option() {
                may_be_value = true;
            } else if !word.text().contains('=')
                && !word.text().starts_with(|c: char| c.is_ascii_digit())
            {
                if word.text().contains(' ') {
                    self.apart(|walk| walk.script_in(&[word]));
                }
                let appended = ["xargs", "parallel"]
                    .contains(&launcher)
                    .then(piped_arguments);
                self.inner(
                    arguments[at..].iter().cloned().chain(appended).collect(),
                    true,
                );
                if !std::mem::take(&mut may_be_value) {
                    break;
                }
            }
        }
    }

    fn inner(&mut self, words: Vec<Word>, wrapped: bool) {
        if !words.is_empty() {
            self.invocation(&[], words, wrapped);
        }
    }

    fn script_in(&mut self, words: &[&Word]) {
        match words
            .iter()
            .map(|word| word.value.as_deref())
            .collect::<Option<Vec<_>>>()
        {
            Some(parts) => self.source(&parts.join(" ")),
            None => self.give_up("it runs text that is not known beforehand"),
        }
    }
}

/// How many leading words only time, pace or feed the command after them.
fn transparent_wrapper(words: &[Word]) -> Option<usize> {
    let value = |at: usize| words.get(at).and_then(|word| word.value.as_deref());
    let is_number = |at| {
        value(at).is_some_and(|text: &str| {
            text.trim_end_matches(['s', 'm', 'h'])
                .parse::<f64>()
                .is_ok()
        })
    };
    let length = match value(0)? {
        "timeout" if is_number(1) => 2,
        "nice" if value(1) == Some("-n") && is_number(2) => 3,
        "stdbuf" => {
            1 + (1..)
                .take_while(|&at| {
                    value(at).is_some_and(|text| ["-oL", "-eL", "-o0", "-e0"].contains(&text))
                })
                .count()
        }
        "xargs" => {
            1 + (1..)
                .take_while(|&at| value(at).is_some_and(|text| ["-0", "-r", "-n1"].contains(&text)))
                .count()
        }
        "builtin" | "command" | "nice" | "nohup" | "time" => 1,
        _ => return None,
    };
    words
        .get(length)
        .is_some_and(|program| !program.is_option())
        .then_some(length)
}

/// Stands for the arguments that `xargs` adds.
fn piped_arguments() -> Word {
    Word {
        written: "{}".to_owned(),
        value: None,
    }
}

/// The words on one line: as they were typed, and as the program gets them.
fn lines(assignments: &[Word], words: &[Word]) -> [String; 2] {
    let join = |part: fn(&Word) -> &str| {
        assignments
            .iter()
            .chain(words)
            .map(part)
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    [join(|word| &word.written), join(Word::text)]
}
