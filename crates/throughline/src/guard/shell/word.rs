//! A word as a program gets it, and the usual ways in which programs read their arguments.

use crate::guard::file_set::FileSet;

#[derive(Clone, Debug)]
pub struct Word {
    /// As it was typed. Empty for each match of a glob after the first.
    pub written: String,
    /// `None` if it is not known until the command runs.
    pub value: Option<String>,
    /// If it stands for what a program such as `find` lists, the files that could be.
    pub listed: Option<Vec<FileSet>>,
}

/// How the arguments that `xargs` or `find -exec` supply are shown.
pub const PLACEHOLDER: &str = "{}";

impl Word {
    pub fn literal(text: &str) -> Self {
        Self {
            value: Some(text.to_owned()),
            ..Self::unknown(text)
        }
    }

    pub fn unknown(written: &str) -> Self {
        Self {
            written: written.to_owned(),
            value: None,
            listed: None,
        }
    }

    /// Stands for the arguments that `xargs` or `find -exec` supply.
    pub fn supplied(listed: Option<Vec<FileSet>>) -> Self {
        Self {
            listed,
            ..Self::unknown(PLACEHOLDER)
        }
    }

    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or(&self.written)
    }

    pub fn is_option(&self) -> bool {
        self.text().starts_with('-') && self.text() != "-"
    }

    /// Whether it is one of the space-separated `long` options or an abbreviation of one, or a
    /// cluster with one of the `short` letters.
    pub fn is_flag(&self, short: &str, long: &str) -> bool {
        match self.text().strip_prefix("--") {
            Some(rest) => abbreviates(rest.split('=').next().unwrap_or_default(), long),
            None => self.is_option() && self.text().contains(|c| short.contains(c)),
        }
    }

    /// What is left of it after its first `bytes`.
    pub fn after(&self, bytes: usize) -> Self {
        let rest = &self.text()[bytes..];
        if self.value.is_some() {
            Self::literal(rest)
        } else {
            Self::unknown(rest)
        }
    }
}

fn abbreviates(name: &str, long_options: &str) -> bool {
    let mut known = long_options.split_whitespace();
    !name.is_empty() && known.any(|option| option.starts_with(name))
}

pub fn has_flag(arguments: &[Word], short: &str, long: &str) -> bool {
    arguments.iter().any(|word| word.is_flag(short, long))
}

/// The arguments that are not options, for a program none of whose options takes a value.
pub fn operands(arguments: &[Word]) -> Vec<Word> {
    ParsedArguments::new(arguments, "", "").operands
}

/// A program's arguments, read as `getopt` would read them.
#[derive(Default)]
pub struct ParsedArguments {
    /// Each option that has a value, under its name with the dashes: `-o` or `--output`.
    pub valued: Vec<(Word, Word)>,
    pub operands: Vec<Word>,
}

impl ParsedArguments {
    /// `short` has the letters of the options that take a value, and `long` their long names.
    pub fn new(arguments: &[Word], short: &str, long: &str) -> Self {
        let mut parsed = Self::default();
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            let text = word.text();
            if text == "--" {
                parsed.operands.extend(words.by_ref().cloned());
            } else if !word.is_option() {
                parsed.operands.push(word.clone());
            } else if let Some(name) = text.strip_prefix("--") {
                if let Some(equals) = text.find('=') {
                    parsed.add(&text[..equals], word.after(equals + 1));
                } else if long.split_whitespace().any(|known| known == name)
                    && let Some(value) = words.next()
                {
                    parsed.add(text, value.clone());
                }
            } else if let Some(at) = text.find(|letter| short.contains(letter)) {
                let name = format!("-{}", &text[at..=at]);
                if at + 1 < text.len() {
                    parsed.add(&name, word.after(at + 1));
                } else if let Some(value) = words.next() {
                    parsed.add(&name, value.clone());
                }
            }
        }
        parsed
    }

    fn add(&mut self, name: &str, value: Word) {
        self.valued.push((Word::literal(name), value));
    }

    /// The values that were given to any of these options.
    pub fn values(&self, short: &str, long: &str) -> Vec<Word> {
        let given = self.valued.iter();
        given
            .filter(|(name, _)| name.is_flag(short, long))
            .map(|(_, value)| value.clone())
            .collect()
    }
}
