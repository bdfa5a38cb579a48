//! Fills in a skill's body: its arguments, its variables and the places where commands are to run.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::skills::Skill;

/// A fenced block that opens with ```` ```! ````, or `` !`command` `` at the start of a word.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*```![ \t]*\n((?s:.*?))\n[ \t]*```|(?:^|[ \t])!`([^`\n]+)`")
        .expect("the pattern is valid")
});

/// `$ARGUMENTS[1]`, `${NAME}`, `$1` or `$NAME`. The first group is a backslash before it, if any.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(\\?)\$(?:ARGUMENTS\[([0-9]+)\]|\{([A-Za-z0-9_]+)\}|([0-9]+|[A-Za-z_][A-Za-z0-9_]*))",
    )
    .expect("the pattern is valid")
});

/// The placeholder for all of the arguments together.
const ALL_ARGUMENTS: &str = "ARGUMENTS";

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// Its output takes its place.
    Command {
        script: String,
        has_arguments: bool,
    },
}

/// Commands are found before anything is filled in, so that no argument can become one.
pub fn fill(skill: &Skill, arguments: &str, variables: &[(&str, String)]) -> Vec<Piece> {
    let words = shell_words::split(arguments)
        .unwrap_or_else(|_| arguments.split_whitespace().map(str::to_owned).collect());
    let values = Substitutions {
        arguments,
        words,
        names: &skill.argument_names,
        variables,
    };
    let mut pieces = Vec::new();
    let mut copied_to = 0;
    let mut any_argument_used = false;
    for found in COMMAND.captures_iter(&skill.body) {
        let (whole, [command]) = found.extract();
        let end = found.get_match().end();
        let start = end - whole.trim_start().len();
        let prose = values.substitute(&skill.body[copied_to..start], Language::Prose);
        let script = values.substitute(command, Language::Shell);
        any_argument_used |= prose.has_arguments || script.has_arguments;
        pieces.push(Piece::Text(prose.text));
        pieces.push(Piece::Command {
            script: script.text,
            has_arguments: script.has_arguments,
        });
        copied_to = end;
    }
    let mut rest = values.substitute(&skill.body[copied_to..], Language::Prose);
    any_argument_used |= rest.has_arguments;
    if !any_argument_used && !arguments.is_empty() {
        rest.text += &format!("\n\nARGUMENTS: {arguments}");
    }
    pieces.push(Piece::Text(rest.text));
    pieces
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Prose,
    /// Values are quoted, so that they stay text.
    Shell,
}

struct Substituted {
    text: String,
    has_arguments: bool,
}

/// What the placeholders of one use of a skill stand for.
struct Substitutions<'a> {
    arguments: &'a str,
    words: Vec<String>,
    names: &'a [String],
    variables: &'a [(&'a str, String)],
}

impl Substitutions<'_> {
    fn substitute(&self, template: &str, language: Language) -> Substituted {
        let mut text = String::new();
        let mut has_arguments = false;
        let mut copied_to = 0;
        for found in PLACEHOLDER.captures_iter(template) {
            let whole = found.get_match();
            text += &template[copied_to..whole.start()];
            copied_to = whole.end();

            let name = placeholder_name(&found);
            let is_argument = name == ALL_ARGUMENTS || self.position(name).is_some();
            let is_escaped = !found[1].is_empty();
            if is_escaped {
                // The backslash is ours to remove only where it has stopped a substitution.
                let is_ours = is_argument || self.variable(name).is_some();
                text += if is_ours {
                    &whole.as_str()[1..]
                } else {
                    whole.as_str()
                };
                continue;
            }
            let Some(value) = self.value(name) else {
                text += whole.as_str();
                continue;
            };
            has_arguments |= is_argument && !value.is_empty();
            match language {
                Language::Prose => text += value,
                Language::Shell => text += &self.quoted(name, value, &template[..whole.start()]),
            }
        }
        text += &template[copied_to..];
        Substituted {
            text,
            has_arguments,
        }
    }

    /// `None` if the placeholder is to stay as written, as a price of `$5` must.
    fn value(&self, name: &str) -> Option<&str> {
        if name == ALL_ARGUMENTS {
            return Some(self.arguments);
        }
        if let Some(word) = self
            .position(name)
            .and_then(|position| self.words.get(position))
        {
            return Some(word);
        }
        if self.names.iter().any(|known| known == name) {
            return Some("");
        }
        self.variable(name)
    }

    /// Which argument `name` stands for, if it is a number or one of the skill's names.
    fn position(&self, name: &str) -> Option<usize> {
        match name.parse() {
            Ok(number) => Some(number),
            Err(_) => self.names.iter().position(|known| known == name),
        }
    }

    fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().find(|(known, _)| *known == name)?;
        Some(value)
    }

    /// `value` as the shell must see it after `script_before`.
    fn quoted(&self, name: &str, value: &str, script_before: &str) -> String {
        match open_quote(script_before) {
            // The author's quotation is closed around the value, and then opened again.
            Some(quote) => format!("{quote}{}{quote}", shell_words::quote(value)),
            None if name == ALL_ARGUMENTS => shell_words::join(&self.words),
            None => shell_words::quote(value).into_owned(),
        }
    }
}

/// The name or number in a match of [`PLACEHOLDER`], whichever way it was written.
fn placeholder_name<'t>(found: &Captures<'t>) -> &'t str {
    let name = found.get(2).or(found.get(3)).or(found.get(4));
    name.map_or("", |name| name.as_str())
}

/// The quotation mark that is still open at the end of `script`.
fn open_quote(script: &str) -> Option<char> {
    let mut open = None;
    let mut characters = script.chars();
    while let Some(character) = characters.next() {
        if character == '\\' && open != Some('\'') {
            characters.next();
        } else if open == Some(character) {
            open = None;
        } else if open.is_none() && matches!(character, '"' | '\'') {
            open = Some(character);
        }
    }
    open
}
