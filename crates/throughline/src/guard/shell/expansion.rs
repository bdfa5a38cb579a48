//! What a word stands for: quotes removed; braces, `~`, known variables and globs expanded; and
//! the commands inside it walked.

use std::path::Path;

use brush_parser::word::{Parameter, ParameterExpr, WordPiece, WordPieceWithSource};

use super::syntax::Walk;
use super::word::Word;
use super::{braces, glob, parser};
use crate::guard::file_set::FileSet;

/// The words that a program gets for the one that was `written`.
pub fn words(walk: &mut Walk, written: &str) -> Vec<Word> {
    let alternatives = braces::expand(written).unwrap_or_else(|| vec![written.to_owned()]);
    let mut words = Vec::new();
    for alternative in alternatives {
        let expansion = WordExpansion::of(walk, &alternative);
        words.extend(expansion.into_words(&alternative));
    }
    words
}

/// The value that `written` gives a variable, for which braces and globs are not expanded.
pub fn assigned_value(walk: &mut Walk, written: &str) -> Option<String> {
    let expansion = WordExpansion::of(walk, written);
    // In an assignment, bash expands `~` after a colon too.
    let is_known = !expansion.is_unknown && !expansion.unquoted.contains('~');
    is_known.then_some(expansion.text)
}

/// Walks the substitutions in a here-document, and returns as much of its text as is known.
pub fn here_document(walk: &mut Walk, body: &str) -> String {
    let mut expansion = WordExpansion::new(walk);
    expansion.add_source(&body.replace("\\\n", ""), true);
    expansion.text
}

/// Bash evaluates a variable's value as arithmetic in its turn, and a subscript in that can run
/// commands. So only arithmetic on plain numbers is harmless.
pub fn arithmetic(walk: &mut Walk, expression: &str) {
    let is_plain = |c: char| c.is_ascii_digit() || " +-*/%()<>=!&|".contains(c);
    if !expression.chars().all(is_plain) {
        walk.opaque(&format!("(({expression}))"));
        here_document(walk, expression);
    }
}

/// A word while its pieces are being put together.
struct WordExpansion<'a> {
    walk: &'a mut Walk,
    text: String,
    /// The same text as a glob, with what was quoted escaped.
    pattern: String,
    /// The same text with each quoted piece blanked out, which shows what bash may still expand.
    unquoted: String,
    is_unknown: bool,
    /// The files that its command substitution lists, if the word is nothing but that.
    listed: Option<Vec<FileSet>>,
}

impl<'a> WordExpansion<'a> {
    fn new(walk: &'a mut Walk) -> Self {
        Self {
            walk,
            text: String::new(),
            pattern: String::new(),
            unquoted: String::new(),
            is_unknown: false,
            listed: None,
        }
    }

    fn of(walk: &'a mut Walk, written: &str) -> Self {
        let home = walk.location.home_word();
        let mut expansion = Self::new(walk);
        if written == "~" || written.starts_with("~/") {
            expansion.add_text(home.text(), true);
            expansion.add_source(&written[1..], false);
        } else {
            expansion.add_source(written, false);
        }
        expansion
    }

    fn into_words(self, written: &str) -> Vec<Word> {
        let unknown = Word::unknown(written);
        if self.is_unknown || self.has_braces() || self.unquoted.starts_with('~') {
            let listed = self.listed;
            return vec![Word { listed, ..unknown }];
        }
        let mut values = Vec::new();
        if self.is_glob() {
            match glob::matches(&self.pattern, &self.walk.location) {
                Some(matches) => values = matches,
                None => return vec![unknown],
            }
        }
        // Bash leaves a glob that matches nothing as it is.
        if values.is_empty() {
            values.push(self.text);
        }
        let mut words = Vec::new();
        for value in values {
            let written = if words.is_empty() { written } else { "" };
            words.push(Word {
                value: Some(value),
                ..Word::unknown(written)
            });
        }
        words
    }

    fn is_glob(&self) -> bool {
        let bracketed = self.unquoted.split_once('[');
        self.unquoted.contains(['*', '?']) || bracketed.is_some_and(|(_, rest)| rest.contains(']'))
    }

    fn has_braces(&self) -> bool {
        let opened = self.unquoted.split_once('{');
        let closed = opened.and_then(|(_, rest)| rest.rsplit_once('}'));
        closed.is_some_and(|(inside, _)| inside.contains(',') || inside.contains(".."))
    }

    fn add_text(&mut self, text: &str, is_quoted: bool) {
        self.text += text;
        for character in text.chars() {
            if "{}\\".contains(character) || (is_quoted && "*?[]".contains(character)) {
                self.pattern.push('\\');
            }
            self.pattern.push(character);
        }
        self.unquoted += if is_quoted { "_" } else { text };
    }

    fn add_source(&mut self, source: &str, is_document: bool) {
        let Some(pieces) = parser::pieces(source, is_document) else {
            self.is_unknown = true;
            self.walk.give_up("one of its words cannot be parsed");
            return;
        };
        for piece in &pieces {
            self.add_piece(source, piece, is_document);
        }
    }

    fn add_piece(&mut self, source: &str, piece: &WordPieceWithSource, is_quoted: bool) {
        let written = source.get(piece.start_index..piece.end_index);
        let written = written.unwrap_or_default();
        match &piece.piece {
            WordPiece::Text(text) => {
                // What the parser could not make sense of, it leaves as text. Bash may still run
                // it.
                let after = source.get(piece.end_index..).unwrap_or_default();
                let opens = text.ends_with('$') && after.starts_with(['(', '{', '[', '\\']);
                if opens || text.contains('`') || parser::has_substitution(text) {
                    self.walk
                        .give_up("one of its substitutions cannot be parsed");
                }
                self.add_text(text, is_quoted);
            }
            WordPiece::SingleQuotedText(text) => self.add_text(text, true),
            WordPiece::AnsiCQuotedText(text) if !text.contains('\\') => self.add_text(text, true),
            WordPiece::EscapeSequence(text) => {
                self.add_text(text.get(1..).unwrap_or_default(), true)
            }
            WordPiece::DoubleQuotedSequence(inner)
            | WordPiece::GettextDoubleQuotedSequence(inner) => {
                for piece in inner {
                    self.add_piece(source, piece, true);
                }
            }
            WordPiece::AnsiCQuotedText(_) | WordPiece::TildeExpansion(_) => self.is_unknown = true,
            WordPiece::CommandSubstitution(script)
            | WordPiece::BackquotedCommandSubstitution(script) => {
                // Between backquotes, backslashes are removed once before the text is parsed.
                if written.starts_with('`') && written.contains('\\') {
                    self.walk.give_up("it has a backslash between backquotes");
                }
                let listed = self.walk.substitution(script);
                if written == source && self.text.is_empty() {
                    self.listed = listed;
                }
                let dir = self.walk.location.printed_by(script);
                self.add_directory(dir.as_deref(), is_quoted);
            }
            WordPiece::ArithmeticExpression(expression) => {
                self.is_unknown = true;
                arithmetic(self.walk, &expression.value);
            }
            WordPiece::ParameterExpansion(expression) => {
                self.add_parameter(expression, written, is_quoted);
            }
        }
    }

    fn add_parameter(&mut self, expression: &ParameterExpr, written: &str, is_quoted: bool) {
        let plain = match expression {
            ParameterExpr::Parameter {
                parameter,
                indirect: false,
            } => Some(parameter),
            _ => None,
        };
        match plain {
            Some(Parameter::Named(name)) => self.add_variable(name, is_quoted),
            // Anything beyond a variable's plain value may assign, evaluate or substitute.
            None | Some(Parameter::NamedWithIndex { .. }) => {
                self.is_unknown = true;
                self.walk.opaque(written);
                let inside = written.get(2..written.len().saturating_sub(1));
                let inside = inside.unwrap_or_default();
                if inside.contains("<(") || inside.contains(">(") {
                    self.walk
                        .give_up("it has a process substitution inside a parameter");
                }
                here_document(self.walk, inside);
            }
            Some(_) => self.is_unknown = true,
        }
    }

    fn add_variable(&mut self, name: &str, is_quoted: bool) {
        let location = self.walk.location.clone();
        match name {
            "HOME" => self.add_directory(Some(&location.home), is_quoted),
            "PWD" => self.add_directory(location.certain_dir(), is_quoted),
            _ => {
                let value = self.walk.variables.get(name).map(str::to_owned);
                self.add_value(value.as_deref(), is_quoted);
            }
        }
    }

    /// Adds a directory that the shell supplies, unless the script may have changed its meaning.
    fn add_directory(&mut self, dir: Option<&Path>, is_quoted: bool) {
        let dir = dir.filter(|_| self.walk.variables.are_usual());
        self.add_value(dir.and_then(Path::to_str), is_quoted);
    }

    fn add_value(&mut self, value: Option<&str>, is_quoted: bool) {
        // Outside quotes, a value is split at spaces and then taken for a glob.
        let stays_whole = |value: &str| {
            let is_special = |c: char| c.is_whitespace() || "*?[]\\".contains(c);
            is_quoted || !(value.is_empty() || value.contains(is_special))
        };
        match value {
            Some(value) if stays_whole(value) => self.add_text(value, true),
            _ => self.is_unknown = true,
        }
    }
}
