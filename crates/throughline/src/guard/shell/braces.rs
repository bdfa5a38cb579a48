//! Bash's brace expansion, for words plain enough that its rules leave no doubt.

/// More than anyone spells out by hand, and few enough to check each one.
const MOST_WORDS: usize = 1000;

/// The words that `written` expands to. `None` if it has no braces, or cannot be told for sure.
pub fn expand(written: &str) -> Option<Vec<String>> {
    if !written.contains('{') || written.contains(['$', '`', '\\', '\'', '"']) {
        return None;
    }
    let mut finished = Vec::new();
    let mut pending = vec![written.to_owned()];
    while let Some(word) = pending.pop() {
        if finished.len() + pending.len() > MOST_WORDS {
            return None;
        }
        let Some((before, rest)) = word.split_once('{') else {
            // Bash pairs up stray braces in ways of its own.
            if word.contains('}') {
                return None;
            }
            finished.push(word);
            continue;
        };
        let (alternatives, after) = group(rest)?;
        for alternative in alternatives.iter().rev() {
            pending.push(format!("{before}{alternative}{after}"));
        }
    }
    finished.retain(|word| !word.is_empty());
    Some(finished)
}

/// The alternatives of the group that opens just before `text`, and what follows the group.
fn group(text: &str) -> Option<(Vec<String>, &str)> {
    let mut alternatives = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth > 0 => depth -= 1,
            ',' if depth == 0 => {
                alternatives.push(text[start..at].to_owned());
                start = at + 1;
            }
            '}' => {
                let last = &text[start..at];
                if alternatives.is_empty() {
                    alternatives = numbers(last)?;
                } else {
                    alternatives.push(last.to_owned());
                }
                return Some((alternatives, &text[at + 1..]));
            }
            _ => {}
        }
    }
    None
}

/// The numbers of a rising sequence such as `1..5`.
fn numbers(sequence: &str) -> Option<Vec<String>> {
    let (first, last) = sequence.split_once("..")?;
    let first: usize = first.parse().ok()?;
    let last: usize = last.parse().ok()?;
    // Bash would keep the padding of `01..05`.
    let is_plain = sequence == format!("{first}..{last}");
    if !is_plain || last.checked_sub(first)? > MOST_WORDS {
        return None;
    }
    Some((first..=last).map(|number| number.to_string()).collect())
}
