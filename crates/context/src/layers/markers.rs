//! What a marker says of the thing that it replaces, so that the model can tell whether to fetch it.

use crate::excerpt::{GIST, gist, upshot};
use crate::quoting::{marker, quote};
use crate::{Effect, FileView, Id, Outcome};

/// For lines that the file still has.
pub(crate) fn for_file(file: &FileView, original: Id) -> String {
    marker(&file.describe(), original)
}

pub(crate) fn for_stale_file(file: &FileView, original: Id) -> String {
    let what = format!("{}, from before the file changed", file.describe());
    marker(&what, original)
}

pub(crate) fn for_result(outcome: &Outcome, original: Id) -> String {
    let what = match &outcome.effect {
        Effect::Read(file) => file.describe(),
        Effect::Ran { command, .. } => {
            let command = gist(command, GIST);
            format!("output of `{command}`, {}", size_and_end(&outcome.text))
        }
        _ => size_and_end(&outcome.text),
    };
    marker(&quote(&what), original)
}

/// For a long argument of a call, such as a script or a file's new text.
pub(crate) fn for_argument(text: &str, original: Id) -> String {
    let first_line = text.lines().find(|line| !line.trim().is_empty());
    let start = gist(first_line.unwrap_or_default(), GIST);
    marker(&format!("`{start}`, {}", size_and_end(text)), original)
}

fn size_and_end(text: &str) -> String {
    match text.lines().count() {
        0 | 1 => format!("{} bytes", text.len()),
        lines => format!("{lines} lines, ending `{}`", upshot(text)),
    }
}
