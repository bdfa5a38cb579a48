//! The checks of the fuzz target `front_matter`.

use std::path::Path;

use super::frontmatter::Document;
use super::patterns::{self, Pattern};
use super::{markdown, rule_list};

/// Keys of skills, agents and rules. Each is read in every way, whatever it is meant to hold.
const KEYS: [&str; 5] = ["name", "description", "paths", "allowed-tools", "hooks"];

/// Reads `text` as the Markdown file of a skill, an agent or a rule.
pub fn check_markdown(text: &str) {
    let document = Document::parse(text);
    for key in KEYS {
        read_in_every_way(&document, key);
    }
    match_paths(&document);

    markdown::mentions(&markdown::without_comments(&document.body));
    markdown::first_paragraph(&document.body);

    if !text.contains('\r') {
        let saved_on_windows = Document::parse(&text.replace('\n', "\r\n"));
        assert_eq!(format!("{saved_on_windows:?}"), format!("{document:?}"));
    }
}

fn read_in_every_way(document: &Document, key: &str) {
    assert_ne!(document.text(key).as_deref(), Some(""));
    for item in document.list(key) {
        assert!(!item.is_empty() && !item.contains('\n'), "{item:?}");
    }
    let _ = document.flag(key);
    document.structure(key);
    rule_list::in_header(document, key);
}

fn match_paths(document: &Document) {
    let root = Path::new("/project");
    let mut patterns = Vec::new();
    for written in document.list("paths") {
        patterns.extend(Pattern::new(root, &written).ok());
    }
    patterns::select(&patterns, &root.join("src/main.rs"));
}
