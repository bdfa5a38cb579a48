//! Reads a memo's request for lines of a file, such as `src/a.py:10-40, 90-120`.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use crate::FileView;
use crate::state::State;

/// One line alone is of little use, so this many on either side come with it.
const AROUND_ONE_LINE: u64 = 15;
/// The model is asked for one file to a line. This bounds the work on a line that runs on.
const MOST_FILES: usize = 8;
const END_OF_FILE: u64 = u32::MAX as u64;
const DASHES: [char; 3] = ['-', '–', '—'];
/// What else may stand between the two ends of a range.
const OTHER_JOINS: [&str; 3] = ["..", ":", "to"];

/// The ranges that `need` names, in files that the model has read or changed.
pub(super) fn named_by(need: &str, state: &State) -> Vec<FileView> {
    let mut views = Vec::new();
    let mut rest = need;
    for _ in 0..MOST_FILES {
        let Some((start, path)) = first_known_path(rest, state) else {
            break;
        };
        rest = &rest[start + path.len()..];
        let next_path = first_known_path(rest, state).map_or(rest.len(), |(start, _)| start);
        for range in ranges_in(&rest[..next_path]) {
            views.extend(in_version_meant(path, range, state));
        }
    }
    views
}

/// The first known path that `text` spells out, and where it starts.
fn first_known_path<'a>(text: &str, state: &'a State) -> Option<(usize, &'a str)> {
    let is_in_path = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    let mut named = Vec::new();
    for path in state.files.known.keys().filter(|path| !path.is_empty()) {
        for (start, _) in text.match_indices(path.as_str()) {
            // `sub/a.py` is not `a.py`. But `./a.py` is, and so may be an absolute path that ends so.
            let prefix = text[..start]
                .rsplit(|c| !is_in_path(c))
                .next()
                .unwrap_or_default();
            let is_absolute = prefix.starts_with('/') && prefix.ends_with('/');
            let is_whole_path = matches!(prefix, "" | "./") || is_absolute;
            if is_whole_path && !text[start + path.len()..].starts_with(is_in_path) {
                named.push((start, path.as_str()));
            }
        }
    }
    named
        .into_iter()
        .min_by_key(|(start, path)| (*start, Reverse(path.len())))
}

/// The ranges in `text`. If it has none, its first number is a line, and with no number it means
/// the whole file.
fn ranges_in(text: &str) -> Vec<RangeInclusive<u64>> {
    let numbers = numbers_in(text);
    let mut ranges = Vec::new();
    for pair in numbers.windows(2) {
        let ((one, between), (other, _)) = (pair[0], pair[1]);
        let join = between.trim_matches([' ', 'L']);
        if join.strip_prefix(DASHES) == Some("") || OTHER_JOINS.contains(&join) {
            ranges.push(one.min(other)..=one.max(other));
        }
    }
    if ranges.is_empty() {
        ranges.push(match numbers.first() {
            None => 1..=END_OF_FILE,
            Some(&(line, after)) if after.starts_with(DASHES) => line..=END_OF_FILE,
            Some(&(line, _)) => {
                line.saturating_sub(AROUND_ONE_LINE).max(1)..=line + AROUND_ONE_LINE
            }
        });
    }
    ranges
}

/// Each number in `text`, made into a possible line number, with the text up to the next one.
fn numbers_in(text: &str) -> Vec<(u64, &str)> {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut numbers = Vec::new();
    let mut rest = text.trim_start_matches(|c| !is_digit(c));
    while !rest.is_empty() {
        let (digits, after) = rest.split_at(rest.find(|c| !is_digit(c)).unwrap_or(rest.len()));
        let (between, next) = after.split_at(after.find(is_digit).unwrap_or(after.len()));
        let number = digits.parse().unwrap_or(END_OF_FILE);
        numbers.push((number.clamp(1, END_OF_FILE), between));
        rest = next;
    }
    numbers
}

/// The model counts lines as in the version that it last read. But if it was shown none of these
/// lines there, it has their numbers from something newer, such as a search.
fn in_version_meant(path: &str, range: RangeInclusive<u64>, state: &State) -> Option<FileView> {
    let (first, last) = range.into_inner();
    let shown: Vec<&FileView> = state.view.files().filter(|f| f.path == path).collect();
    let latest = state.files.known.get(path)?.latest.as_ref();
    if let Some(last_read) = shown.last() {
        let wanted = last_read.with_range(first, last);
        let was_shown = shown
            .iter()
            .any(|file| file.digest == wanted.digest && file.overlaps(&wanted));
        if was_shown || latest.is_none_or(|latest| *latest == wanted.digest) {
            return Some(wanted);
        }
    }
    Some(FileView::new(path, latest?, first..=last, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_are_read_as_models_write_them() {
        for (text, first, last) in [
            (":10-40 (the 3 helpers, 2 tests)", 10, 40),
            ("`#L10–L40", 10, 40),
            (", lines 10 to 40", 10, 40),
            (" (the v2 parser) lines 10-40, 2 helpers", 10, 40),
            (":40-10", 10, 40),
            (":50", 35, 65),
            (":50 - the parser", 35, 65),
            (":3", 1, 18),
            (":50-end", 50, END_OF_FILE),
            ("", 1, END_OF_FILE),
        ] {
            assert_eq!(ranges_in(text), [first..=last], "{text}");
        }
        assert_eq!(ranges_in(":1-9 and 30-40"), [1..=9, 30..=40]);
    }
}
