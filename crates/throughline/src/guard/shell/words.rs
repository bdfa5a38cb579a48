//! What a word stands for: quotes removed, `~` and globs expanded, and the commands inside it walked.

use std::path::{Path, PathBuf};

use brush_parser::word::{self, Parameter, ParameterExpr, WordPiece, WordPieceWithSource};
use globset::GlobBuilder;

use super::syntax::{Walk, options};

const MOST_MATCHES: usize = 5000;
/// More brackets than this inside one another make the parser backtrack for too long.
const DEEPEST_BRACKETS: usize = 10;

#[derive(Clone, Debug)]
pub struct Word {
    /// As it was typed. Empty for each match of a glob after the first.
    pub written: String,
    /// `None` if it is not known until the command runs.
    pub value: Option<String>,
}

impl Word {
    pub fn literal(text: &str) -> Self {
        Self {
            written: text.to_owned(),
            value: Some(text.to_owned()),
        }
    }

    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or(&self.written)
    }

    pub fn is_option(&self) -> bool {
        self.text().starts_with('-') && self.text() != "-"
    }

    /// Whether it is one of the `long` options or an abbreviation of one, or a cluster with one of the `short` ones.
    pub fn is_flag(&self, short: &str, long: &str) -> bool {
        match self.text().strip_prefix("--") {
            Some(rest) => {
                let name = rest.split('=').next().unwrap_or_default();
                !name.is_empty() && long.split(' ').any(|known| known.starts_with(name))
            }
            None => self.is_option() && self.text().contains(|c| short.contains(c)),
        }
    }
}

pub fn has_flag(arguments: &[Word], short: &str, long: &str) -> bool {
    arguments.iter().any(|word| word.is_flag(short, long))
}

pub fn operands(arguments: &[Word]) -> Vec<&Word> {
    let end = arguments
        .iter()
        .position(|word| word.text() == "--")
        .unwrap_or(arguments.len());
    arguments[..end]
        .iter()
        .filter(|word| !word.is_option())
        .chain(arguments.iter().skip(end + 1))
        .collect()
}

/// A word while its pieces are being put together.
#[derive(Default)]
struct Expansion {
    text: String,
    /// The same text as a glob, with what was quoted escaped.
    pattern: String,
    unquoted: String,
    unknown: bool,
}

impl Expansion {
    fn push(&mut self, text: &str, quoted: bool) {
        self.text += text;
        for c in text.chars() {
            if "{}\\".contains(c) || (quoted && "*?[]".contains(c)) {
                self.pattern.push('\\');
            }
            self.pattern.push(c);
        }
        self.unquoted += if quoted { "_" } else { text };
    }

    fn is_glob(&self) -> bool {
        self.unquoted.contains(['*', '?'])
            || self
                .unquoted
                .split_once('[')
                .is_some_and(|(_, rest)| rest.contains(']'))
    }

    fn has_braces(&self) -> bool {
        let inside = self
            .unquoted
            .split_once('{')
            .and_then(|(_, rest)| rest.rsplit_once('}'));
        inside.is_some_and(|(inside, _)| inside.contains(',') || inside.contains(".."))
    }
}

impl Walk {
    pub fn word(&mut self, written: &str) -> Vec<Word> {
        let mut expansion = Expansion::default();
        let rest = match written
            .strip_prefix('~')
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
        {
            Some(rest) => {
                expansion.push(&self.home.to_string_lossy(), true);
                rest
            }
            None => written,
        };
        self.expand(rest, false, &mut expansion);
        let values =
            if expansion.unknown || expansion.has_braces() || expansion.unquoted.starts_with('~') {
                None
            } else if expansion.is_glob() {
                self.glob(&expansion.pattern).map(|found| {
                    if found.is_empty() {
                        vec![expansion.text]
                    } else {
                        found
                    }
                })
            } else {
                Some(vec![expansion.text])
            };
        let values = values.map_or(vec![None], |values| values.into_iter().map(Some).collect());
        let mut written = written.to_owned();
        values
            .into_iter()
            .map(|value| Word {
                written: std::mem::take(&mut written),
                value,
            })
            .collect()
    }

    pub fn here_document(&mut self, body: &str) {
        self.expand(&body.replace("\\\n", ""), true, &mut Expansion::default());
    }

    /// Bash evaluates a variable's value as arithmetic in its turn, and a subscript in that can run commands.
    pub fn arithmetic(&mut self, expression: &str) {
        if !expression
            .chars()
            .all(|c| c.is_ascii_digit() || " +-*/%()<>=!&|".contains(c))
        {
            self.construct(&format!("(({expression}))"));
            self.here_document(expression);
        }
    }

    /// With `is_document`, quotes are ordinary characters.
    fn expand(&mut self, text: &str, is_document: bool, expansion: &mut Expansion) {
        let parsed = match is_document {
            _ if bracket_depth(text) > DEEPEST_BRACKETS => None,
            true => word::parse_heredoc(text, &options()).ok(),
            false => word::parse(text, &options()).ok(),
        };
        match parsed {
            Some(pieces) => self.pieces(text, &pieces, is_document, expansion),
            None => {
                expansion.unknown = true;
                self.give_up("one of its words cannot be parsed");
            }
        }
    }

    fn pieces(
        &mut self,
        source: &str,
        pieces: &[WordPieceWithSource],
        quoted: bool,
        expansion: &mut Expansion,
    ) {
        for WordPieceWithSource {
            piece,
            start_index,
            end_index,
        } in pieces
        {
            let written = source.get(*start_index..*end_index).unwrap_or_default();
            match piece {
                WordPiece::Text(text) => {
                    // What the parser could not make sense of, it leaves as text. Bash may still run it.
                    let after = source.get(*end_index..).unwrap_or_default();
                    let opens = text.ends_with('$') && after.starts_with(['(', '{', '[', '\\']);
                    if opens
                        || text.contains('`')
                        || ["$(", "${", "$["].iter().any(|start| text.contains(start))
                    {
                        self.give_up("one of its substitutions cannot be parsed");
                    }
                    expansion.push(text, quoted);
                }
                WordPiece::SingleQuotedText(text) => expansion.push(text, true),
                WordPiece::AnsiCQuotedText(text) if !text.contains('\\') => {
                    expansion.push(text, true)
                }
                WordPiece::EscapeSequence(text) => {
                    expansion.push(text.get(1..).unwrap_or_default(), true)
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(source, inner, true, expansion);
                }
                WordPiece::AnsiCQuotedText(_) | WordPiece::TildeExpansion(_) => {
                    expansion.unknown = true
                }
                WordPiece::CommandSubstitution(script)
                | WordPiece::BackquotedCommandSubstitution(script) => {
                    // Between backquotes, backslashes are removed once before the text is parsed.
                    if written.starts_with('`') && written.contains('\\') {
                        self.give_up("it has a backslash between backquotes");
                    }
                    expansion.unknown = true;
                    self.apart(|walk| walk.source(script));
                }
                WordPiece::ArithmeticExpression(expression) => {
                    expansion.unknown = true;
                    self.arithmetic(&expression.value);
                }
                WordPiece::ParameterExpansion(parameter) => {
                    expansion.unknown = true;
                    self.parameter(parameter, written);
                }
            }
        }
    }

    /// Anything beyond a variable's plain value may assign, evaluate or substitute.
    fn parameter(&mut self, expression: &ParameterExpr, written: &str) {
        let is_plain = matches!(
            expression,
            ParameterExpr::Parameter { parameter, indirect: false } if !matches!(parameter, Parameter::NamedWithIndex { .. })
        );
        if !is_plain {
            self.construct(written);
            let inside = written
                .get(2..written.len().saturating_sub(1))
                .unwrap_or_default();
            if inside.contains("<(") || inside.contains(">(") {
                self.give_up("it has a process substitution inside a parameter");
            }
            self.here_document(inside);
        }
    }

    /// The names that `pattern` matches now. `None` if they cannot all be known.
    fn glob(&self, pattern: &str) -> Option<Vec<String>> {
        let mut names = Vec::new();
        for dir in &self.here {
            let is_absolute = pattern.starts_with('/');
            let dir = if is_absolute {
                Path::new("/")
            } else {
                dir.as_deref()?
            };
            let mut found = vec![PathBuf::from(if is_absolute { "/" } else { "" })];
            for part in pattern.split('/').filter(|part| !part.is_empty()) {
                found = matches_below(dir, &found, part)?;
            }
            let existing = found
                .into_iter()
                .filter(|name| dir.join(name).symlink_metadata().is_ok());
            names.extend(
                existing
                    .map(|name| name.into_os_string().into_string().ok())
                    .collect::<Option<Vec<_>>>()?,
            );
        }
        names.sort();
        names.dedup();
        Some(names)
    }
}

fn matches_below(dir: &Path, parents: &[PathBuf], part: &str) -> Option<Vec<PathBuf>> {
    if !part.contains(['*', '?', '[', '\\']) {
        return Some(parents.iter().map(|parent| parent.join(part)).collect());
    }
    // The glob library knows no character classes, nor escapes inside brackets, and its `?` is one byte.
    let is_foreign = part.contains('[') && (part.contains('\\') || part.matches('[').count() > 1);
    let glob = GlobBuilder::new(part)
        .build()
        .ok()
        .filter(|_| !is_foreign)?
        .compile_matcher();
    // Before bash 5.2, `.*` matches the parent directory too.
    (!part.starts_with('.') || !glob.is_match("..")).then_some(())?;
    let mut found = Vec::new();
    for parent in parents {
        let entries = dir
            .join(parent)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        let visible = entries
            .filter(|name| part.starts_with('.') || !name.as_encoded_bytes().starts_with(b"."));
        let matching = visible
            .filter(|name| glob.is_match(name) || (!name.is_ascii() && part.contains(['?', '['])));
        found.extend(matching.map(|name| parent.join(name)));
        (found.len() <= MOST_MATCHES).then_some(())?;
    }
    Some(found)
}

/// How deeply brackets nest inside substitutions.
fn bracket_depth(text: &str) -> usize {
    let (mut depth, mut deepest, mut previous) = (0_usize, 0, ' ');
    for c in text.chars() {
        match c {
            '(' | '{' | '[' if depth > 0 || previous == '$' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (deepest, previous) = (deepest.max(depth), c);
    }
    deepest
}
