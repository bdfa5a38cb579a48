//! What instruction files say to the loader and not to the model: comments and `@path` mentions.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// `text` without its block-level HTML comments. Those in code stay.
pub fn without_comments(text: &str) -> String {
    if !text.contains("<!--") {
        return text.to_owned();
    }
    let mut kept = String::new();
    let mut copied_to = 0;
    for block in ranges(text, |event| matches!(event, Event::Start(Tag::HtmlBlock))) {
        if let Some(comment) = text[block.clone()].trim_start().strip_prefix("<!--")
            && let Some((_, after)) = comment.split_once("-->")
        {
            kept += &text[copied_to..block.start];
            copied_to = block.end - after.len();
        }
    }
    kept += &text[copied_to..];
    kept.trim().to_owned()
}

/// What follows each `@` that starts a word outside code.
pub fn mentions(text: &str) -> Vec<String> {
    let mut starts = Vec::new();
    for (position, _) in text.match_indices('@') {
        let before = text[..position].chars().next_back();
        if before.is_none_or(|c| c.is_whitespace() || "([*_".contains(c)) {
            starts.push(position);
        }
    }
    let mut words = Vec::new();
    // Most files mention nothing, and need not be parsed.
    if starts.is_empty() {
        return words;
    }
    let code = ranges(text, |event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
    });
    for position in starts {
        let word = first_word(&text[position + 1..]);
        let is_in_code = code.iter().any(|range| range.contains(&position));
        if !is_in_code && !word.is_empty() {
            words.push(word);
        }
    }
    words
}

/// `text` up to its first space. `\ ` is a space in the word.
pub fn first_word(text: &str) -> String {
    let mut word = String::new();
    for character in text.chars() {
        if character.is_whitespace() && !word.ends_with('\\') {
            break;
        }
        word.push(character);
    }
    word.replace("\\ ", " ")
}

/// The paths that a mention may mean: as written, then without a `#heading` or punctuation after
/// it.
pub fn readings(mention: &str) -> [&str; 2] {
    let path = mention
        .split(['#', ']', '。', '、', '，'])
        .next()
        .unwrap_or_default();
    let bare = path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_', '"', '\'']);
    [mention, bare]
}

/// The first paragraph that is not a heading, or else the first heading.
pub fn first_paragraph(text: &str) -> &str {
    let paragraphs = ranges(text, |event| matches!(event, Event::Start(Tag::Paragraph)));
    if let Some(first) = paragraphs.into_iter().next() {
        return text[first].trim();
    }
    let heading = text.lines().next().unwrap_or_default();
    heading.trim_start_matches('#').trim()
}

/// Where in `text` the `wanted` parts of its Markdown are.
fn ranges(text: &str, wanted: impl Fn(&Event) -> bool) -> Vec<Range<usize>> {
    Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| wanted(event))
        .map(|(_, range)| range)
        .collect()
}
