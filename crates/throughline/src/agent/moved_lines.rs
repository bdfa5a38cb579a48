//! Finds where a range of lines is after its file has changed.

use std::collections::HashMap;
use std::ops::Range;

use similar::{DiffTag, TextDiff};

use crate::base::text::DIFF_TIMEOUT;

/// The lines of `new` that the lines `range` of `old` have become, with whatever was put among
/// them. Lines count from 0. The range is empty if they are gone.
pub(super) fn follow(old: &str, new: &str, range: Range<usize>) -> Range<usize> {
    let old_count = old.lines().count();
    let range = range.start..range.end.min(old_count);
    if range == (0..old_count) {
        return 0..new.lines().count();
    }
    let diff = TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(old, new);

    let mut parts = Vec::new();
    let mut survivors = 0;
    for operation in diff.ops() {
        let (tag, before, after) = operation.as_tag_tuple();
        let shared = before.start.max(range.start)..before.end.min(range.end);
        match tag {
            DiffTag::Equal if !shared.is_empty() => {
                let start = after.start + shared.start - before.start;
                parts.push(start..start + shared.len());
                survivors += shared.len();
            }
            DiffTag::Replace if !shared.is_empty() => parts.push(after),
            // What was added at either end belongs to the range too, unless it would swamp it.
            DiffTag::Insert
                if (range.start..=range.end).contains(&before.start)
                    && after.len() <= range.len() =>
            {
                parts.push(after);
            }
            _ => {}
        }
    }
    // To a diff, code that has moved past other code was removed.
    if survivors < range.len() / 2
        && let Some(moved) = moved_whole(old, new, &range)
    {
        return moved;
    }
    match (parts.first(), parts.last()) {
        (Some(first), Some(last)) => first.start..last.end,
        _ => 0..0,
    }
}

/// Where the range is, going by the middle one of its lines that `new` has exactly once.
fn moved_whole(old: &str, new: &str, range: &Range<usize>) -> Option<Range<usize>> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in new.lines().enumerate() {
        places.entry(line.trim()).or_default().push(index);
    }
    let mut starts = Vec::new();
    for (offset, line) in old.lines().skip(range.start).take(range.len()).enumerate() {
        if let Some([place]) = places.get(line.trim()).map(Vec::as_slice) {
            starts.push(place.saturating_sub(offset));
        }
    }
    // A line or two could be found elsewhere by chance.
    if starts.len() <= range.len() / 4 {
        return None;
    }
    starts.sort_unstable();
    let start = starts[starts.len() / 2];
    Some(start..start + range.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(numbers: impl IntoIterator<Item = usize>) -> String {
        numbers.into_iter().map(|n| format!("line {n}\n")).collect()
    }

    #[test]
    fn a_range_moves_with_what_is_added_above_it_and_not_with_what_is_added_below() {
        let new = lines((500..530).chain(0..100).chain(600..900));
        assert_eq!(follow(&lines(0..100), &new, 40..50), 70..80);
    }

    #[test]
    fn a_range_grows_by_what_is_put_into_it() {
        let new = lines((0..45).chain(500..530).chain(45..100));
        assert_eq!(follow(&lines(0..100), &new, 40..50), 40..80);
    }

    #[test]
    fn code_that_was_moved_past_other_code_is_followed() {
        let new = lines((0..10).chain(20..100).chain(10..20));
        assert_eq!(follow(&lines(0..100), &new, 10..20), 90..100);
    }

    #[test]
    fn code_that_was_removed_leaves_nothing() {
        let new = lines((0..10).chain(20..100));
        assert!(follow(&lines(0..100), &new, 10..20).is_empty());
    }
}
