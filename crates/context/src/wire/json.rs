//! Helpers for the JSON that providers send and take.

/// At most `most` characters from the start of `text`, on one line, for an error message.
pub(super) fn one_line(text: &str, most: usize) -> String {
    let text = text.trim();
    let start = match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    start.split_whitespace().collect::<Vec<_>>().join(" ")
}
