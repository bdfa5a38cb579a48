//! What instruction files say to the loader and not to the model: comments and `@path` mentions.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

/// `text` without its block-level HTML comments. Those in code stay.
pub fn without_comments(text: &str) -> String {
    if !text.contains("<!--") {
        return text.to_owned();
    }
    let (mut kept, mut done) = (String::new(), 0);
    for block in ranges(text, |event| matches!(event, Event::Start(Tag::HtmlBlock))) {
        if let Some(comment) = text[block.clone()].trim_start().strip_prefix("<!--")
            && let Some((_, after)) = comment.split_once("-->")
        {
            kept += &text[done..block.start];
            done = block.end - after.len();
        }
    }
    (kept + &text[done..]).trim().to_owned()
}

/// What follows each `@` that starts a word outside code.
pub fn mentions(text: &str) -> Vec<String> {
    let starts_word = |at: &usize| {
        text[..*at]
            .chars()
            .next_back()
            .is_none_or(|c| c.is_whitespace() || "([*_".contains(c))
    };
    let mut starts: Vec<usize> = text
        .match_indices('@')
        .map(|(at, _)| at)
        .filter(starts_word)
        .collect();
    if !starts.is_empty() {
        let code = ranges(text, |event| {
            matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
        });
        starts.retain(|at| !code.iter().any(|range| range.contains(at)));
    }
    starts
        .into_iter()
        .map(|at| first_word(&text[at + 1..]))
        .filter(|word| !word.is_empty())
        .collect()
}

/// `text` up to its first space. `\ ` is a space in the word.
pub fn first_word(text: &str) -> String {
    let mut escaped = false;
    let ends = |c: char| !std::mem::replace(&mut escaped, c == '\\') && c.is_whitespace();
    text.split(ends)
        .next()
        .unwrap_or_default()
        .replace("\\ ", " ")
}

/// The paths that a mention may mean, longest first: as written, then without a `#heading` or punctuation after it.
pub fn readings(mention: &str) -> [&str; 2] {
    let path = mention
        .split(['#', ']', '。', '、', '，'])
        .next()
        .unwrap_or_default();
    [
        mention,
        path.trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_', '"', '\'']),
    ]
}

/// The first paragraph that is not a heading, or else the first heading.
pub fn gist(text: &str) -> &str {
    let first = ranges(text, |event| matches!(event, Event::Start(Tag::Paragraph)))
        .into_iter()
        .next();
    first
        .map_or_else(
            || {
                text.lines()
                    .next()
                    .unwrap_or_default()
                    .trim_start_matches('#')
            },
            |range| &text[range],
        )
        .trim()
}

fn ranges(text: &str, wanted: impl Fn(&Event) -> bool) -> Vec<Range<usize>> {
    Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| wanted(event))
        .map(|(_, range)| range)
        .collect()
}
