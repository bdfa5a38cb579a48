//! Small operations on text from outside.

use std::borrow::Cow;
use std::time::Duration;

/// After this long, a diff settles for a correct answer that is not the shortest.
pub const DIFF_TIMEOUT: Duration = Duration::from_millis(200);

/// `text` with nothing in it that a terminal would act on. Newlines and tabs stay.
pub fn inert(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let active = |c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c);
    if text.contains(active) {
        text.replace("\r\n", "\n")
            .replace(active, "\u{fffd}")
            .into()
    } else {
        text.into()
    }
}

/// At most `most` characters of `text`, with an ellipsis if there were more.
pub fn clip(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// The start of `text` on one line.
pub fn one_line(text: &str, most: usize) -> String {
    clip(text.trim(), most)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// "1 line", "2 lines".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "8s", "2m 05s".
pub fn minutes_and_seconds(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds => format!("{}m {:02}s", seconds / 60, seconds % 60),
    }
}

/// A unified diff with two lines of context and no header.
pub fn diff(old: &str, new: &str) -> String {
    similar::TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(old, new)
        .unified_diff()
        .context_radius(2)
        .to_string()
}
