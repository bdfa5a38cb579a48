//! Keeps the harness's tags and markers from being forged or imitated.
//!
//! A tag inside quoted text gains a backslash after its `<`. Text that already has backslashes
//! there gains one more, so the change can be undone exactly.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::{Id, Note, Origin};

const TAGS: [&str; 2] = ["system-reminder", "quoted-context"];

/// Byte offsets just after each `<` that opens or closes one of the tags, in any case or spacing.
fn tag_starts(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices('<').map(|(at, _)| at + 1).filter(|&at| {
        let name = text[at..]
            .trim_start_matches('\\')
            .trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        TAGS.iter().any(|tag| {
            name.get(..tag.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(tag))
        })
    })
}

/// `text` with `removed` bytes at each offset replaced by `inserted`.
fn splice<'a>(
    text: &'a str,
    offsets: impl Iterator<Item = usize>,
    removed: usize,
    inserted: &str,
) -> Cow<'a, str> {
    let mut out = String::new();
    let mut done = 0;
    for at in offsets {
        out.push_str(&text[done..at]);
        out.push_str(inserted);
        done = at + removed;
    }
    if done == 0 {
        Cow::Borrowed(text)
    } else {
        Cow::Owned(out + &text[done..])
    }
}

/// Makes harness tags in `text` inert. Results and notes are quoted for you; use it on other text
/// that is not the user's, such as a brief that one model writes for another.
pub fn quote(text: &str) -> Cow<'_, str> {
    splice(text, tag_starts(text), 0, "\\")
}

/// Undoes [`quote`]. Use it only on text that the model copied from a result: in text of the
/// model's own, a backslash after `<` may be meant, as in a regular expression.
pub fn unquote(text: &str) -> Cow<'_, str> {
    splice(
        text,
        tag_starts(text).filter(|&at| text[at..].starts_with('\\')),
        1,
        "",
    )
}

/// A note as the model sees it.
pub(crate) fn wrap(note: &Note) -> String {
    let text = quote(note.text.trim_end());
    let source = note.source.replace(['"', '<', '>', '\n'], "_");
    match note.origin {
        Origin::Engine => format!("<system-reminder>\n{text}\n</system-reminder>"),
        Origin::Hook => {
            format!("<system-reminder>\nOutput of the hook {source}:\n{text}\n</system-reminder>")
        }
        origin => {
            format!(
                "<quoted-context origin=\"{}\" source=\"{source}\">\n{text}\n</quoted-context>",
                origin.as_str()
            )
        }
    }
}

/// Stands in for content that was removed, and says how to get it back.
pub(crate) fn marker(what: &str, original: Id) -> String {
    format!("[elided: {what}; Recall id={original}]")
}

/// Whether `text` holds one of the engine's markers. Models imitate them, so tools that write
/// should refuse it.
pub fn holds_marker(text: &str) -> bool {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[elided: [^\n]*Recall id=[0-9]+\]").expect("the pattern is valid")
    });
    text.contains("[elided: ") && MARKER.is_match(text)
}
