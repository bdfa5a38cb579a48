//! Colours for code: keywords, strings, numbers and comments.
//!
//! They come from the terminal's own palette, so they suit a light theme as well as a dark one. No
//! grammar is loaded, which keeps start-up instant at the price of an odd wrong colour.

use std::path::Path;

use crossterm::style::{ContentStyle, Stylize};

use super::line::StyledLine;

struct Language {
    /// What a code fence or a file's extension calls it. These and the keywords are set apart by
    /// spaces.
    names: &'static str,
    keywords: &'static str,
    line_comment: &'static str,
    /// Longer openings come before those that they start with.
    spans: &'static [Span],
}

/// A string or a comment that has a mark at each end.
struct Span {
    open: &'static str,
    close: &'static str,
    kind: SpanKind,
}

#[derive(PartialEq)]
enum SpanKind {
    Comment,
    /// A string that ends on its line. Without its closing mark, the opening one is an apostrophe.
    ShortString,
    LongString,
}

const fn quoted(mark: &'static str, kind: SpanKind) -> Span {
    Span {
        open: mark,
        close: mark,
        kind,
    }
}

const BLOCK_COMMENT: Span = Span {
    open: "/*",
    close: "*/",
    kind: SpanKind::Comment,
};
const DOUBLE: Span = quoted("\"", SpanKind::ShortString);
const SINGLE: Span = quoted("'", SpanKind::ShortString);
const BACKTICK: Span = quoted("`", SpanKind::LongString);

const LANGUAGES: [Language; 9] = [
    Language {
        names: "rust rs",
        keywords: "as async await break const continue crate dyn else enum false fn for if impl in let loop \
                   match mod move mut pub ref return self Self static struct super trait true type unsafe use \
                   where while",
        line_comment: "//",
        spans: &[BLOCK_COMMENT, DOUBLE],
    },
    Language {
        names: "python py pyi",
        keywords: "and as assert async await break class continue def del elif else except False finally for \
                   from global if import in is lambda None nonlocal not or pass raise return True try while \
                   with yield",
        line_comment: "#",
        spans: &[
            quoted("\"\"\"", SpanKind::LongString),
            quoted("'''", SpanKind::LongString),
            DOUBLE,
            SINGLE,
        ],
    },
    Language {
        names: "javascript js jsx mjs cjs typescript ts tsx json jsonc",
        keywords: "async await break case catch class const continue default delete do else enum export \
                   extends false finally for from function if implements import in instanceof interface let \
                   new null of return static switch this throw true try type typeof undefined var while yield",
        line_comment: "//",
        spans: &[BLOCK_COMMENT, DOUBLE, SINGLE, BACKTICK],
    },
    Language {
        names: "go",
        keywords: "break case chan const continue default defer else false for func go if import interface \
                   map nil package range return select struct switch true type var",
        line_comment: "//",
        spans: &[BLOCK_COMMENT, DOUBLE, SINGLE, BACKTICK],
    },
    Language {
        names: "c h cc cpp hpp c++ java cs csharp kt kotlin swift scala php dart",
        keywords: "break case catch class const continue default do else enum extends false final for fun \
                   func function if implements import include interface let namespace new null nullptr \
                   override package private protected public return static struct switch template this throw \
                   true try typedef using val var void while",
        line_comment: "//",
        spans: &[BLOCK_COMMENT, DOUBLE, SINGLE],
    },
    Language {
        names: "sh bash zsh shell",
        keywords: "case do done elif else esac export fi for function if in local return then until while",
        line_comment: "#",
        spans: &[DOUBLE, SINGLE],
    },
    Language {
        names: "ruby rb",
        keywords: "begin case class def do else elsif end ensure false if module nil require rescue return \
                   self true unless when while yield",
        line_comment: "#",
        spans: &[DOUBLE, SINGLE],
    },
    Language {
        names: "sql",
        keywords: "AND AS BY CREATE DELETE FROM GROUP INSERT INTO JOIN LIMIT NOT NULL ON OR ORDER SELECT SET \
                   TABLE UPDATE VALUES WHERE",
        line_comment: "--",
        spans: &[BLOCK_COMMENT, SINGLE],
    },
    Language {
        names: "toml yaml yml ini",
        keywords: "false null true",
        line_comment: "#",
        spans: &[DOUBLE, SINGLE],
    },
];

/// Colours the lines of one stretch of code, in their order.
#[derive(Clone, Copy, Default)]
pub struct Highlighter {
    language: Option<&'static Language>,
    /// The span that the last line ended in.
    open_span: Option<&'static Span>,
}

impl Highlighter {
    pub fn for_language(name: &str) -> Self {
        let name = name.to_lowercase();
        let language = LANGUAGES
            .iter()
            .find(|language| has_word(language.names, &name));
        Self {
            language,
            open_span: None,
        }
    }

    pub fn for_file(path: &str) -> Self {
        Self::for_language(
            &Path::new(path)
                .extension()
                .unwrap_or_default()
                .to_string_lossy(),
        )
    }

    /// What has no colour of its own is drawn in `plain`.
    pub fn line(&mut self, text: &str, plain: ContentStyle) -> StyledLine {
        let Some(language) = self.language else {
            return plain.apply(text).into();
        };
        let mut line = StyledLine::default();
        let mut done = 0;
        while done < text.len() {
            let (length, style) = self.token(language, &text[..done], &text[done..], plain);
            line.push(style, &text[done..done + length]);
            done += length;
        }
        line
    }

    /// The length and the style of what `rest` starts with.
    fn token(
        &mut self,
        language: &'static Language,
        before: &str,
        rest: &str,
        plain: ContentStyle,
    ) -> (usize, ContentStyle) {
        if let Some(span) = self.open_span {
            return self.span_token(span, rest, 0, plain);
        }
        // In `$#` and in an address, these marks start no comment.
        let follows_space = before.chars().next_back().is_none_or(char::is_whitespace);
        if follows_space && rest.starts_with(language.line_comment) {
            return (rest.len(), plain.dim());
        }
        if let Some(span) = language
            .spans
            .iter()
            .find(|span| rest.starts_with(span.open))
            && (span.kind != SpanKind::ShortString
                || span_end(span, rest, span.open.len()).is_some())
        {
            return self.span_token(span, rest, span.open.len(), plain);
        }
        let word = rest
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default();
        if word.is_empty() {
            (rest.ceil_char_boundary(1), plain)
        } else if word.starts_with(|c: char| c.is_ascii_digit()) {
            (word.len(), plain.dark_cyan())
        } else if has_word(language.keywords, word) {
            (word.len(), plain.dark_magenta())
        } else {
            (word.len(), plain)
        }
    }

    fn span_token(
        &mut self,
        span: &'static Span,
        rest: &str,
        from: usize,
        plain: ContentStyle,
    ) -> (usize, ContentStyle) {
        let end = span_end(span, rest, from);
        self.open_span = if end.is_some() { None } else { Some(span) };
        let style = if span.kind == SpanKind::Comment {
            plain.dim()
        } else {
            plain.dark_yellow()
        };
        (end.unwrap_or(rest.len()), style)
    }
}

/// Where `span` ends in `text`, looking from the offset `from`.
fn span_end(span: &Span, text: &str, from: usize) -> Option<usize> {
    let mut is_escaped = false;
    for (offset, character) in text[from..].char_indices() {
        if !is_escaped && text[from + offset..].starts_with(span.close) {
            return Some(from + offset + span.close.len());
        }
        is_escaped = !is_escaped && character == '\\';
    }
    None
}

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::line::tests::plain;
    use super::*;

    #[test]
    fn a_long_string_goes_on_over_lines_and_hides_keywords() {
        let mut highlighter = Highlighter::for_file("a.PY");
        highlighter.line("x = \"\"\"start", ContentStyle::new());
        let line = highlighter.line("if\"\"\" if", ContentStyle::new());
        assert_eq!(
            line,
            StyledLine::from("if\"\"\"".dark_yellow()) + " " + "if".dark_magenta()
        );
    }

    proptest! {
        #[test]
        fn colouring_changes_no_text(text in "[if1é日 '\"`#/*\\\\-]{0,30}", index in 0..LANGUAGES.len()) {
            let mut highlighter = Highlighter { language: Some(&LANGUAGES[index]), open_span: None };
            for _ in 0..2 {
                prop_assert_eq!(&plain(&[highlighter.line(&text, ContentStyle::new())])[0], &text);
            }
        }
    }
}
