//! `Edit`: replaces exact text in a file.

mod nearest;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::json;
use throughline_context::{Tool, unquote};

use super::files::change::{Acquaintance, Change, OnDisk, Rewritten, Target};
use super::files::endings::{self, Ending};
use super::files::{MOST_FILE_BYTES, escapes};
use super::{Scope, define, near_miss};
use crate::base::text::counted;

/// Read shows a notebook's cells, so the model has not seen the text that Edit works on.
const NOTEBOOK_ADVICE: &str = "A notebook is JSON, with each line of a cell as an escaped string: \
                               edit it in that form, or with a script.";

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
        include_str!("../../prompts/tools/edit.md"),
        &["file_path", "old_string", "new_string"],
        properties,
    )
}

pub fn plan(input: Input, scope: &Scope<'_>) -> Result<Change> {
    ensure!(
        !input.old_string.is_empty(),
        "old_string is empty. To create a file, use Write."
    );
    ensure!(
        input.old_string != input.new_string,
        "old_string and new_string are the same"
    );
    let target = Target::new(&input.file_path, scope);
    let path = target.path.clone();
    let dirs = scope.dirs.clone();
    let filter = scope.guard.read_filter();
    // Seeing the text in another result, such as a search, will do.
    let old = unquote(&input.old_string);
    let longest_line = old.lines().max_by_key(|line| line.len());
    let edit = Edit {
        is_in_view: scope.context().shows(&target.name, longest_line),
        may_be_shown: filter.allows(&path),
        copied_lines: escapes::copied_lines(&input.new_string, scope.context()),
        name: target.name.clone(),
        input,
    };
    let rewrite = move |file: Option<OnDisk>| match file {
        Some(file) => edit.apply(file),
        None => bail!(near_miss::no_such_file(&path, &dirs, &filter)),
    };
    Ok(Change {
        target,
        rewrite: Box::new(rewrite),
    })
}

/// One call, with what has to be known of the conversation to carry it out.
struct Edit {
    input: Input,
    name: String,
    is_in_view: bool,
    /// Whether the model may read the file, and so may be shown lines of it in an error.
    may_be_shown: bool,
    copied_lines: HashSet<String>,
}

impl Edit {
    fn apply(&self, file: OnDisk) -> Result<Rewritten> {
        let Self {
            input,
            name,
            copied_lines,
            ..
        } = self;
        let content = file.text;
        // The model has given the harness's tags either as it was shown them or as the file has them.
        let old = unquote(&input.old_string);
        let mut places = find_all(content, &old);
        let mut new = input.new_string.clone();
        if old == input.old_string {
            new = escapes::remove_copied("", &new, copied_lines);
        } else if places.is_empty() {
            places = find_all(content, &input.old_string);
        } else {
            new = escapes::remove_copied(&old, &new, copied_lines);
        }

        let count = places.len();
        if count == 0 {
            bail!(self.not_found(file, &old));
        }
        ensure!(
            count == 1 || input.replace_all == Some(true),
            "old_string occurs {count} times in {name}. Include more lines around it, or set replace_all."
        );
        ensure!(
            input.replace_all == Some(true) || !overlaps_another(content, &places[0]),
            "old_string occurs more than once in {name}, in places that overlap. Include more \
             lines around it."
        );
        // One match is the place that the model means. Of several, it may not have seen them all.
        if count > 1 {
            file.ensure_known(name)?;
            ensure!(
                self.is_in_view,
                "{name} is no longer in your context. Read it again first."
            );
        }
        let growth = count * new.len().saturating_sub(old.len());
        ensure!(
            (content.len() + growth) as u64 <= MOST_FILE_BYTES,
            "that would make {name} larger than the limit of 64 MiB"
        );

        let line = content[..places[0].start].matches('\n').count() + 1;
        let mut report = format!("Edited {name} at line {line}");
        if count > 1 {
            report += &format!(" and in {}", counted(count - 1, "more place"));
        }
        report += escapes::remark(&input.new_string, &new);
        if file.acquaintance == Acquaintance::Outdated {
            report = format!(
                "{}. The file had changed since you read it.",
                report.trim_end_matches('.')
            );
        }
        let edited = replace_all(content, &places, &new);
        ensure!(
            !self.is_notebook() || is_json(&edited) || !is_json(content),
            "that would leave {name} as broken JSON. {NOTEBOOK_ADVICE}"
        );
        Ok(Rewritten {
            content: edited,
            report,
        })
    }

    fn is_notebook(&self) -> bool {
        super::read::is_notebook(Path::new(&self.name))
    }

    fn not_found(&self, file: OnDisk, old: &str) -> String {
        let mut error = format!("old_string is not in {}. ", self.name);
        if file.acquaintance == Acquaintance::Outdated {
            error += "The file has changed since you read it. ";
        }
        error += "Copy it exactly, without line numbers.";
        if self.is_notebook() {
            error += &format!(" {NOTEBOOK_ADVICE}");
        }
        if self.may_be_shown
            && let Some(nearest) = nearest::describe(file.text, old)
        {
            error += &format!(" {nearest}");
        }
        error
    }
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text.trim_start_matches('\u{feff}')).is_ok()
}

/// Whether the text at `place` starts again within it, which a search for matches skips over.
fn overlaps_another(content: &str, place: &Range<usize>) -> bool {
    let next = content.ceil_char_boundary(place.start + 1);
    content[next..].contains(&content[place.clone()])
}

fn replace_all(content: &str, places: &[Range<usize>], new: &str) -> String {
    let line_feeds: Vec<usize> = content.match_indices('\n').map(|(at, _)| at).collect();
    let mut edited = String::with_capacity(content.len());
    let mut done = 0;
    for place in places {
        // Added lines end as the line that they start in does, or failing that as the one before.
        let next = line_feeds.partition_point(|&feed| feed < place.start);
        let feed = line_feeds.get(next).or(line_feeds.last());
        let ending = feed.and_then(|&feed| Ending::of(&content[..=feed]));
        let old = &content[place.clone()];
        edited += &content[done..place.start];
        edited += &endings::carry_over(old, new, ending.unwrap_or(Ending::Lf));
        done = place.end;
    }
    edited + &content[done..]
}

/// Where `old` is in `content`, whichever line endings either has.
fn find_all(content: &str, old: &str) -> Vec<Range<usize>> {
    // The search is made without the CRs of line endings. These are where their LFs then are.
    let mut shortened = Vec::new();
    for (at, _) in content.match_indices("\r\n") {
        shortened.push(at - shortened.len());
    }
    let in_content = |at: usize| at + shortened.partition_point(|&feed| feed < at);
    let old = old.replace("\r\n", "\n");
    content
        .replace("\r\n", "\n")
        .match_indices(&old)
        .map(|(at, _)| in_content(at)..in_content(at + old.len()))
        .collect()
}
