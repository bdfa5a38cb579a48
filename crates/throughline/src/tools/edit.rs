use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use throughline_context::{Tool, unquote};

use super::files::{Loaded, MOST_FILE_BYTES, with_endings_of};
use super::{Output, Scope, define};
use crate::base::text::counted;

#[derive(Deserialize)]
pub struct Input {
    pub file_path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

pub fn tool() -> Tool {
    let properties = json!({
        "file_path": {"type": "string"},
        "old_string": {"type": "string"},
        "new_string": {"type": "string"},
        "replace_all": {"type": "boolean"},
    });
    define(
        "Edit",
        include_str!("../prompts/tools/edit.md"),
        &["file_path", "old_string", "new_string"],
        properties,
    )
}

pub fn run(input: &Input, scope: &Scope) -> Result<Output> {
    let (old, new) = (unquote(&input.old_string), unquote(&input.new_string));
    ensure!(
        !old.is_empty(),
        "old_string is empty. To create a file, use Write."
    );
    ensure!(old != new, "old_string and new_string are the same");
    let file = Loaded::new(scope.dirs, &input.file_path)?;
    let name = &file.name;
    let content = str::from_utf8(file.existing()?)
        .with_context(|| format!("{name} is not UTF-8; change it with Bash"))?;
    file.check_seen(scope, old.lines().max_by_key(|line| line.len()))?;

    let places = places(content, &old);
    match places.len() {
        0 => bail!("old_string is not in {name}. Copy it exactly, without line numbers."),
        count @ 2.. if input.replace_all != Some(true) => {
            bail!(
                "old_string occurs {count} times in {name}. Include more lines around it, or set replace_all."
            )
        }
        _ => {}
    }
    let size = content.len() + places.len() * new.len().saturating_sub(old.len());
    ensure!(
        size as u64 <= MOST_FILE_BYTES,
        "that would make {name} larger than the limit of 64 MiB"
    );
    let feeds: Vec<usize> = content.match_indices('\n').map(|(at, _)| at).collect();
    let (mut edited, mut done) = (String::new(), 0);
    for place in &places {
        // New lines end as the line that they start in does, or failing that as the one before it.
        let feed = feeds
            .get(feeds.partition_point(|&feed| feed < place.start))
            .or(feeds.last());
        let crlf = feed.is_some_and(|&feed| content[..feed].ends_with('\r'));
        edited += &content[done..place.start];
        edited += &with_endings_of(if crlf { "\r\n" } else { "\n" }, &new);
        done = place.end;
    }
    edited += &content[done..];
    let line = content[..places[0].start].matches('\n').count() + 1;
    let others = if places.len() > 1 {
        format!(" and in {}", counted(places.len() - 1, "more place"))
    } else {
        String::new()
    };
    file.replace(
        scope,
        &edited,
        format!("Edited {name} at line {line}{others}"),
    )
}

/// Where `old` is in `content`, whichever line endings either has.
fn places(content: &str, old: &str) -> Vec<std::ops::Range<usize>> {
    // The position of each line ending's LF once the CRs are gone.
    let returns: Vec<usize> = content
        .match_indices("\r\n")
        .enumerate()
        .map(|(before, (at, _))| at - before)
        .collect();
    let original = |at: usize| at + returns.partition_point(|&feed| feed < at);
    let old = old.replace("\r\n", "\n");
    content
        .replace("\r\n", "\n")
        .match_indices(&old)
        .map(|(at, _)| original(at)..original(at + old.len()))
        .collect()
}
