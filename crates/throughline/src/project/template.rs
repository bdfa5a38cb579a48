//! Fills in a skill's body: its arguments, its variables and the places where commands are to run.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::skills::Skill;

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
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^[ \t]*```![ \t]*\n((?s:.*?))\n[ \t]*```|(?:^|[ \t])!`([^`\n]+)`")
            .expect("the pattern is valid")
    });
    let words = shell_words::split(arguments)
        .unwrap_or_else(|_| arguments.split_whitespace().map(str::to_owned).collect());
    let values = Values {
        arguments,
        words,
        names: &skill.argument_names,
        variables,
    };
    let (mut pieces, mut done, mut used) = (Vec::new(), 0, false);
    for found in COMMAND.captures_iter(&skill.body) {
        let (whole, [command]) = found.extract();
        let start = found.get_match().end() - whole.trim_start().len();
        let (text, in_text) = values.substitute(&skill.body[done..start], false);
        let (script, has_arguments) = values.substitute(command, true);
        pieces.extend([
            Piece::Text(text),
            Piece::Command {
                script,
                has_arguments,
            },
        ]);
        (done, used) = (found.get_match().end(), used || in_text || has_arguments);
    }
    let (mut text, in_text) = values.substitute(&skill.body[done..], false);
    if !used && !in_text && !arguments.is_empty() {
        text += &format!("\n\nARGUMENTS: {arguments}");
    }
    pieces.push(Piece::Text(text));
    pieces
}

struct Values<'a> {
    arguments: &'a str,
    words: Vec<String>,
    names: &'a [String],
    variables: &'a [(&'a str, String)],
}

impl Values<'_> {
    /// Also says whether any argument went in.
    fn substitute(&self, template: &str, is_script: bool) -> (String, bool) {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(\\?)\$(?:ARGUMENTS\[([0-9]+)\]|\{([A-Za-z0-9_]+)\}|([0-9]+|[A-Za-z_][A-Za-z0-9_]*))")
                .expect("the pattern is valid")
        });
        let mut used = false;
        let filled = PLACEHOLDER.replace_all(template, |found: &Captures| {
            let name = found
                .iter()
                .skip(2)
                .flatten()
                .next()
                .map_or("", |name| name.as_str());
            let position = name
                .parse()
                .ok()
                .or_else(|| self.names.iter().position(|known| known == name));
            let variable = self
                .variables
                .iter()
                .find(|(known, _)| *known == name)
                .map(|(_, value)| value);
            let is_argument = name == "ARGUMENTS" || position.is_some();
            if !found[1].is_empty() {
                return found[0][usize::from(is_argument || variable.is_some())..].to_owned();
            }
            let value = match position.map(|position| self.words.get(position)) {
                _ if name == "ARGUMENTS" => self.arguments,
                Some(None) if self.names.iter().any(|known| known == name) => "",
                word => match word.flatten().or(variable) {
                    Some(value) => value,
                    None => return found[0].to_owned(),
                },
            };
            used |= is_argument && !value.is_empty();
            match is_script.then(|| open_quote(&template[..found.get_match().start()])) {
                None => value.to_owned(),
                Some(None) if name == "ARGUMENTS" => shell_words::join(&self.words),
                Some(None) => shell_words::quote(value).into_owned(),
                Some(Some(quote)) => format!("{quote}{}{quote}", shell_words::quote(value)),
            }
        });
        (filled.into_owned(), used)
    }
}

/// The quotation mark that is still open at the end of `script`.
fn open_quote(script: &str) -> Option<char> {
    let (mut open, mut chars) = (None, script.chars());
    while let Some(c) = chars.next() {
        match (open, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '"' | '\'') => open = Some(c),
            _ if open == Some(c) => open = None,
            _ => {}
        }
    }
    open
}
