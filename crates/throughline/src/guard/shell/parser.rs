//! Calls the bash parser, and keeps from it the input on which it would panic or never end.

use anyhow::{Result, ensure};
use brush_parser::word::{self, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, ast, parse_tokens, uncached_tokenize_str};

/// Each token or bracket may take the parser one level deeper, and its stack has room for this
/// many.
const MOST_PARTS: usize = 3000;
/// More brackets than this inside one another make the parser backtrack for too long.
const DEEPEST_BRACKETS: usize = 10;

fn options() -> ParserOptions {
    ParserOptions {
        enable_extended_globbing: false,
        tilde_expansion_at_word_start: false,
        ..ParserOptions::default()
    }
}

pub fn program(text: &str) -> Result<ast::Program> {
    ensure!(
        text.matches(['(', '{', '[']).count() <= MOST_PARTS,
        "it has too many brackets"
    );
    ensure!(
        !misleads_tokenizer(text),
        "it has a substitution or a continued line after `<<`"
    );
    // Without a last newline, the tokenizer never gets past a here-document whose tag is empty.
    let mut text = text.to_owned();
    if text.contains("<<") && !text.ends_with('\\') {
        text.push('\n');
    }
    let tokens = uncached_tokenize_str(&text, &options().tokenizer_options())?;
    ensure!(tokens.len() <= MOST_PARTS, "it has too many words");
    ensure!(
        parenthesis_depth(&tokens) <= DEEPEST_BRACKETS,
        "it has too many brackets inside one another"
    );
    for pair in tokens.windows(2) {
        if let [Token::Word(word, before), Token::Operator(operator, after)] = pair
            && operator.starts_with(['<', '>'])
            && before.end.index == after.start.index
        {
            // The parser panics on a huge number.
            let is_huge =
                word.bytes().all(|byte| byte.is_ascii_digit()) && word.parse::<i32>().is_err();
            // It takes `{name}` for an argument, where bash assigns to that variable.
            let is_named = word.starts_with('{') && word.ends_with('}');
            ensure!(!is_huge && !is_named, "{word} is no plain file descriptor");
        }
    }
    Ok(parse_tokens(&tokens, &options())?)
}

/// The pieces of a word or, with `is_document`, of text in which quotes are ordinary characters.
pub fn pieces(text: &str, is_document: bool) -> Option<Vec<WordPieceWithSource>> {
    if bracket_depth(text) > DEEPEST_BRACKETS {
        None
    } else if is_document {
        word::parse_heredoc(text, &options()).ok()
    } else {
        word::parse(text, &options()).ok()
    }
}

pub fn has_substitution(text: &str) -> bool {
    ["$(", "${", "$["].iter().any(|start| text.contains(start))
}

/// The tokenizer loses its place in a substitution near the start of a here-document.
fn misleads_tokenizer(text: &str) -> bool {
    let text = text.replace(" <<< ", " ");
    text.match_indices("<<").any(|(at, _)| {
        let line = text[at..].split('\n').next().unwrap_or_default();
        let has_tag = line
            .trim_start_matches(['<', '-', ' '])
            .starts_with(|c: char| c.is_alphanumeric() || "_'\"\\".contains(c));
        has_substitution(line)
            || line.ends_with('\\')
            || (!has_tag && has_substitution(&text[..at]))
    })
}

/// How deeply subshells and arithmetic nest. The parser tries both readings of each `((`.
fn parenthesis_depth(tokens: &[Token]) -> usize {
    let mut depth: usize = 0;
    let mut deepest = 0;
    for token in tokens {
        match token {
            Token::Operator(operator, _) if operator == "(" => depth += 1,
            Token::Operator(operator, _) if operator == ")" => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// How deeply brackets nest inside substitutions.
fn bracket_depth(text: &str) -> usize {
    let mut depth: usize = 0;
    let mut deepest = 0;
    let mut previous = ' ';
    for character in text.chars() {
        match character {
            '(' | '{' | '[' if depth > 0 || previous == '$' => depth += 1,
            ')' | '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
        previous = character;
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::program;

    #[test]
    fn parentheses_that_would_make_the_parser_backtrack_for_minutes_never_reach_it() {
        let error = program(&format!("cd src && {}r n", "(".repeat(32))).unwrap_err();
        assert!(error.to_string().contains("inside one another"), "{error}");
        assert!(program(&"(cd src && (( 1 + (2 * 3) )) && ls); ".repeat(20)).is_ok());
    }
}
