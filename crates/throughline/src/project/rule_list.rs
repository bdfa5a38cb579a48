//! Lists of tools or permission rules, as flags and headers give them.

use super::frontmatter::Document;

/// Splits a list at its commas and spaces, but not at those inside a rule's parentheses, as in
/// `Edit, Bash(cargo test *)`.
pub fn split_rules(list: &str) -> Vec<String> {
    let mut rules = Vec::new();
    let mut rule = String::new();
    let mut depth = 0_u32;
    for character in list.chars() {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let separates = depth == 0 && (character == ',' || character.is_whitespace());
        if separates {
            rules.push(std::mem::take(&mut rule));
        } else {
            rule.push(character);
        }
    }
    rules.push(rule);
    rules.retain(|rule| !rule.is_empty());
    rules
}

/// The rules under `key` in a file's header.
pub(super) fn in_header(file: &Document, key: &str) -> Vec<String> {
    file.list(key)
        .iter()
        .flat_map(|rules| split_rules(rules))
        .collect()
}
