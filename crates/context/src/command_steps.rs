//! Parts a shell command into its steps, well enough to tell which programs it runs.
//!
//! Quoted text and here-documents are data, whatever they look like. No permission depends on this.

/// The commands that `;`, `&&`, `||` and line ends divide, without their here-documents.
pub(crate) fn of(command: &str) -> Vec<&str> {
    split(command, &["\n", ";", "&&", "||"])
}

/// The commands of the pipeline `step`.
pub(crate) fn pipeline(step: &str) -> Vec<&str> {
    split(step, &["|"])
}

fn split<'a>(command: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let mut parts = Vec::new();
    // The words that end the here-documents which start after this line.
    let mut end_words = Vec::new();
    let mut from_part = command;
    let mut rest = command;
    while !rest.is_empty() {
        let Some(separator) = separators.iter().find(|one| rest.starts_with(**one)) else {
            end_words.extend(here_document_end(rest));
            rest = after_next_piece(rest);
            continue;
        };
        parts.push(from_part[..from_part.len() - rest.len()].trim());
        rest = &rest[separator.len()..];
        if *separator == "\n" {
            for word in end_words.drain(..) {
                rest = after_line_of(word, rest).unwrap_or(rest);
            }
        }
        from_part = rest;
    }
    parts.push(from_part.trim());
    parts.retain(|part| !part.is_empty());
    parts
}

/// What follows the quoted string, comment, escape or single character that `text` starts with.
fn after_next_piece(text: &str) -> &str {
    let mut chars = text.chars();
    match chars.next() {
        Some('\\') => {
            chars.next();
        }
        // A quote that is never closed was misread, and must not hide the rest.
        Some(quote @ ('\'' | '"')) => {
            return after_closing(quote, chars.as_str()).unwrap_or(chars.as_str());
        }
        // An apostrophe in a comment opens no quotation.
        Some('#') if chars.as_str().starts_with(' ') => {
            return &text[text.find('\n').unwrap_or(text.len())..];
        }
        _ => {}
    }
    chars.as_str()
}

fn after_closing(quote: char, text: &str) -> Option<&str> {
    let mut chars = text.chars();
    loop {
        let c = chars.next()?;
        if c == quote {
            return Some(chars.as_str());
        }
        if c == '\\' && quote == '"' {
            chars.next();
        }
    }
}

/// The `EOF` of a `<<'EOF'` that `text` starts with.
fn here_document_end(text: &str) -> Option<&str> {
    let after = text.strip_prefix("<<")?;
    let after = after.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let word = after
        .split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c))
        .next();
    word.filter(|word| !word.is_empty())
}

/// What follows the first line of `text` that holds only `word`.
fn after_line_of<'a>(word: &str, text: &'a str) -> Option<&'a str> {
    let mut rest = text;
    for line in text.split_inclusive('\n') {
        rest = &rest[line.len()..];
        if line.trim() == word {
            return Some(rest);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_in_quotes_and_comments_divide_nothing() {
        let command = "a 'x;y' && b \"é\\\"\n\" || c # it's; d\ne \\; f";
        let steps = ["a 'x;y'", "b \"é\\\"\n\"", "c # it's; d", "e \\; f"];
        assert_eq!(of(command), steps);
    }

    #[test]
    fn a_quote_that_is_never_closed_hides_nothing() {
        assert_eq!(of("#don't cache\nmake"), ["#don't cache", "make"]);
    }

    #[test]
    fn a_here_document_is_passed_over_and_a_shift_is_not() {
        let command = "cat <<-'A' <<B; b\nit's\n\tA\nx; y\nB\nc $((1<<2))\nd";
        assert_eq!(of(command), ["cat <<-'A' <<B", "b", "c $((1<<2))", "d"]);
    }
}
