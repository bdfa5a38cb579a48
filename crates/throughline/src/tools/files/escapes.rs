//! The backslash that quoting puts into the harness's tags.
//!
//! Where a file holds such a tag, the model is shown it with a backslash after the `<`, and may
//! copy that. But `<\/` is also how many languages spell `</`. So a backslash is taken out only
//! where the model has copied it from what it was shown, and anything else is written as given.

use std::collections::HashSet;

use throughline_context::{Context, Kind, Origin, quote, unquote};

/// Enough of a tag to tell it from the others, in characters after its backslashes.
const NAME_CHARS: usize = 8;

/// `new`, which takes the place of the file's text `old`, without the backslashes that were copied
/// from `old` as it was shown, or in one of the `copied_lines`.
pub fn remove_copied(old: &str, new: &str, copied_lines: &HashSet<String>) -> String {
    if unquote(new) == new {
        return new.to_owned();
    }
    let shown = quote(old);
    let shown_lines: HashSet<&str> = shown.lines().collect();
    let real_lines: HashSet<&str> = old.lines().collect();
    let new_lines: HashSet<&str> = new.lines().collect();
    // A tag in a line that the model has changed may live on in one of the new lines.
    let mut displaced: Vec<Tag> = Vec::new();
    for (real, shown) in old.lines().zip(shown.lines()) {
        if !new_lines.contains(real) && !new_lines.contains(shown) {
            displaced.extend(escaped_tags(shown));
        }
    }

    let mut text = String::with_capacity(new.len());
    for line in new.split_inclusive('\n') {
        let body = line.trim_end_matches(['\r', '\n']);
        if shown_lines.contains(body) {
            text.push_str(&unquote(line));
        } else if real_lines.contains(body) {
            text.push_str(line);
        } else if copied_lines.contains(body) {
            text.push_str(&unquote(line));
        } else {
            let mut done = 0;
            for tag in escaped_tags(body) {
                if let Some(index) = displaced.iter().position(|shown| tag.continues(shown)) {
                    displaced.remove(index);
                    text.push_str(&line[done..tag.backslash]);
                    done = tag.backslash + 1;
                }
            }
            text.push_str(&line[done..]);
        }
    }
    text
}

/// The lines of `new` that have an escaped tag and are whole lines of a file in the request.
pub fn copied_lines(new: &str, context: &Context) -> HashSet<String> {
    let mut lines: HashSet<String> = new
        .lines()
        .filter(|line| unquote(line) != *line)
        .map(str::to_owned)
        .collect();
    if !lines.is_empty() {
        let mut results = context.items();
        results.retain(|item| item.origin == Origin::Tool || item.kind == Kind::File);
        lines.retain(|line| {
            let numbered = format!("\t{line}\n");
            results.iter().any(|item| item.text.contains(&numbered))
        });
    }
    lines
}

/// A sentence for the report on what became of the backslashes in `given`, if it has any.
pub fn remark(given: &str, written: &str) -> &'static str {
    let backslashes = |text: &str| text.matches('\\').count();
    if unquote(given) == given {
        ""
    } else if backslashes(given) == backslashes(written) {
        ". Backslashes after < were written as you gave them."
    } else {
        ". The backslash that quoting added after < was left out of the tags that you copied."
    }
}

/// One of the harness's tags, with at least one backslash after its `<`.
struct Tag {
    /// Where in its line the first backslash is.
    backslash: usize,
    backslashes: usize,
    name: String,
    /// The characters on either side of the tag.
    before: Option<char>,
    after: Option<char>,
}

impl Tag {
    /// Whether this is the tag `shown`, in a line that has been changed.
    fn continues(&self, shown: &Self) -> bool {
        self.name == shown.name
            && self.backslashes >= shown.backslashes
            && (self.before == shown.before || self.after == shown.after)
    }
}

fn escaped_tags(line: &str) -> Vec<Tag> {
    let mut tags = Vec::new();
    for (at, _) in line.match_indices("<\\") {
        let rest = &line[at + 1..];
        let until_next_tag = &line[at..at + 1 + rest.find('<').unwrap_or(rest.len())];
        if unquote(until_next_tag) == until_next_tag {
            continue;
        }
        let name = rest.trim_start_matches('\\');
        tags.push(Tag {
            backslash: at + 1,
            backslashes: rest.len() - name.len(),
            name: name.chars().take(NAME_CHARS).collect(),
            before: line[..at].chars().next_back(),
            after: name
                .split_once('>')
                .and_then(|(_, after)| after.chars().next()),
        });
    }
    tags
}
