//! Line endings. Read does not show them, so the tools keep them on the model's behalf.

use std::time::Instant;

use similar::{Algorithm, capture_diff_slices_deadline};

use crate::base::text::DIFF_TIMEOUT;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Lf,
    CrLf,
}

impl Ending {
    /// How `line` ends, if it does.
    pub fn of(line: &str) -> Option<Self> {
        if line.ends_with("\r\n") {
            Some(Self::CrLf)
        } else if line.ends_with('\n') {
            Some(Self::Lf)
        } else {
            None
        }
    }

    /// The ending that most lines of `text` have.
    pub fn usual_in(text: &str) -> Self {
        if text.matches("\r\n").count() * 2 > text.matches('\n').count() {
            Self::CrLf
        } else {
            Self::Lf
        }
    }
}

/// `new`, which takes the place of `old`, with each line ended as the line that it keeps or
/// replaces was. An added line gets the `usual` ending. A CRLF that `new` spells out stays.
pub fn carry_over(old: &str, new: &str, usual: Ending) -> String {
    if usual == Ending::Lf && !old.contains("\r\n") {
        return new.to_owned();
    }
    let old_lines: Vec<&str> = old.split_inclusive('\n').collect();
    let new_lines: Vec<&str> = new.split_inclusive('\n').collect();
    let old_bodies: Vec<&str> = old.lines().collect();
    let new_bodies: Vec<&str> = new.lines().collect();
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let steps = capture_diff_slices_deadline(Algorithm::Myers, &old_bodies, &new_bodies, deadline);

    let mut endings = vec![usual; new_lines.len()];
    for step in steps {
        for (before, after) in step.old_range().zip(step.new_range()) {
            endings[after] = Ending::of(old_lines[before]).unwrap_or(usual);
        }
    }
    let mut text = String::with_capacity(new.len());
    for (line, ending) in new_lines.into_iter().zip(endings) {
        if ending == Ending::CrLf && Ending::of(line) == Some(Ending::Lf) {
            text.push_str(line.trim_end_matches('\n'));
            text.push_str("\r\n");
        } else {
            text.push_str(line);
        }
    }
    text
}
