//! How much of a file the model has in view, which decides whether Write may replace it.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use anyhow::{Result, bail};
use throughline_context::{Context, Sighting, holds_marker};

use super::MOST_LINE_CHARS;

/// What the next request shows of the version of a file that the model last read or wrote.
pub enum Seen {
    /// The model wrote all of it, and that call is still there to read.
    Written,
    /// These lines, as Read shows them.
    Lines(Vec<RangeInclusive<u64>>),
}

impl Seen {
    pub fn of(name: &str, context: &Context) -> Self {
        let mut seen = Self::Lines(Vec::new());
        let mut version = None;
        let mut total_lines = 1;
        for sighting in context.sightings(name) {
            match sighting {
                Sighting::Lines(view) => {
                    if version != Some(view.digest.as_str()) {
                        seen = Self::Lines(Vec::new());
                    }
                    if let Self::Lines(ranges) = &mut seen {
                        ranges.push(view.first..=view.last);
                    }
                    version = Some(view.digest.as_str());
                    total_lines = view.lines.max(1);
                }
                Sighting::Change { call, digest, .. } => {
                    let is_snipped = ["content", "old_string", "new_string"]
                        .into_iter()
                        .any(|field| call.input[field].as_str().is_some_and(holds_marker));
                    seen = match seen {
                        _ if is_snipped => Self::Lines(Vec::new()),
                        _ if call.name == "Write" => Self::Written,
                        // An edit moves lines, so only a view of the whole is still good after it.
                        Self::Written => Self::Written,
                        lines if lines.first_unseen() > total_lines => {
                            Self::Lines(vec![1..=u64::MAX])
                        }
                        Self::Lines(_) => Self::Lines(Vec::new()),
                    };
                    version = Some(digest);
                }
                _ => {}
            }
        }
        if version == context.known_digest(name) {
            seen
        } else {
            Self::Lines(Vec::new())
        }
    }

    /// Refuses to replace `old` by `new` if that could drop text that the model cannot see.
    pub fn check_replacing(&self, name: &str, old: &str, new: &str) -> Result<()> {
        if matches!(self, Self::Written) {
            return Ok(());
        }
        let total = old.lines().count() as u64;
        let unseen = self.first_unseen();
        if unseen <= total {
            bail!(
                "Write would replace all {total} lines of {name}, and line {unseen} is not in your \
                 context. Read from offset={unseen} first, or use Edit. To discard the file \
                 unread, remove it with Bash."
            );
        }
        let kept: HashSet<&str> = new.lines().filter(|line| is_too_long(line)).collect();
        for (number, line) in (1..).zip(old.lines()) {
            if is_too_long(line) && !kept.contains(line) {
                bail!(
                    "Write would lose the end of line {number} of {name}, which is too long for \
                     Read to show. Use Edit. To discard the file, remove it with Bash."
                );
            }
        }
        Ok(())
    }

    fn first_unseen(&self) -> u64 {
        let Self::Lines(ranges) = self else {
            return u64::MAX;
        };
        let mut ranges = ranges.clone();
        ranges.sort_by_key(|range| *range.start());
        let mut line = 1;
        for range in ranges {
            if range.contains(&line) {
                line = range.end().saturating_add(1);
            }
        }
        line
    }
}

fn is_too_long(line: &str) -> bool {
    line.len() > MOST_LINE_CHARS && line.chars().count() > MOST_LINE_CHARS
}
