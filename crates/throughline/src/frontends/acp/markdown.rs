//! Editors render what they are sent as Markdown. These keep other text as it is.

/// `text` as a block of code, behind a fence that nothing in it can close.
pub fn fenced(text: &str) -> String {
    let mut fence = "```".to_owned();
    let longest_run = text.split(|c| c != '`').map(str::len).max();
    fence += &"`".repeat(longest_run.unwrap_or(0).saturating_sub(2));
    format!("{fence}\n{}\n{fence}\n", text.trim_end_matches('\n'))
}

/// `text` as prose, with no emphasis, link, picture or tag.
pub fn escaped(text: &str) -> String {
    let mut plain = String::new();
    for character in text.chars() {
        if "\\`*_[]<#&~|".contains(character) {
            plain.push('\\');
        }
        plain.push(character);
    }
    plain
}

/// A sentence as prose, and anything that has a layout of its own as a block.
pub fn verbatim(text: &str) -> String {
    if text.trim_end().contains('\n') {
        fenced(text)
    } else {
        escaped(text)
    }
}
