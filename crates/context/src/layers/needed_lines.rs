//! Reads a memo's request for lines of a file, such as `src/a.py:10-40, 90-120`.

use std::ops::RangeInclusive;

use crate::FileView;
use crate::state::State;

/// One line alone is of little use, so this many on either side come with it.
const AROUND_ONE_LINE: u64 = 15;
const END_OF_FILE: u64 = u32::MAX as u64;
const DASHES: [char; 3] = ['-', '–', '—'];

/// The ranges that `need` names, if the model has read or changed their file.
pub(super) fn named_by(need: &str, state: &State) -> Vec<FileView> {
    let Some((path, after_path)) = known_path_in(need, state) else {
        return Vec::new();
    };
    let mut views = Vec::new();
    for range in ranges_in(after_path) {
        views.extend(in_version_meant(path, range, state));
    }
    views
}

/// The longest known path that `need` spells out, and what follows it.
fn known_path_in<'a>(need: &'a str, state: &'a State) -> Option<(&'a str, &'a str)> {
    let is_in_path = |c: char| c.is_alphanumeric() || "._-/".contains(c);
    let mut named = Vec::new();
    for path in state.files.known.keys() {
        let Some((before, after)) = need.split_once(path.as_str()) else {
            continue;
        };
        // `sub/a.py` is not `a.py`. But `./a.py` is, and so may be an absolute path that ends so.
        let prefix = before.rsplit(|c| !is_in_path(c)).next().unwrap_or_default();
        let is_absolute = prefix.starts_with('/') && prefix.ends_with('/');
        let is_whole_path = matches!(prefix, "" | "./") || is_absolute;
        if is_whole_path && !after.starts_with(is_in_path) {
            named.push((path.as_str(), after));
        }
    }
    named.into_iter().max_by_key(|(path, _)| path.len())
}

/// The ranges in the first list of numbers in `text`. With no numbers it means the whole file.
fn ranges_in(text: &str) -> Vec<RangeInclusive<u64>> {
    let text = text.replace(" to ", "-").replace("..", "-");
    let Some(start) = text.find(|c: char| c.is_ascii_digit()) else {
        return vec![1..=END_OF_FILE];
    };
    let is_in_list = |c: char| c.is_ascii_digit() || " ,:L".contains(c) || DASHES.contains(&c);
    let list = text[start..].split(|c| !is_in_list(c)).next();

    let mut ranges = Vec::new();
    for item in list.unwrap_or_default().split(',') {
        let digits = item.split(|c: char| !c.is_ascii_digit());
        let mut numbers = digits.filter_map(|number| number.parse::<u32>().ok());
        let Some(one) = numbers.next().map(u64::from) else {
            continue;
        };
        // In `50 - the parser` the dash starts a remark, and in `50-` it leaves the end open.
        let is_open = item.trim_end_matches(' ').ends_with(DASHES) && !item.trim().contains(' ');
        let (first, last) = match numbers.next().map(u64::from) {
            Some(other) => (one.min(other), one.max(other)),
            None if is_open => (one, END_OF_FILE),
            None => (one.saturating_sub(AROUND_ONE_LINE), one + AROUND_ONE_LINE),
        };
        ranges.push(first.max(1)..=last.max(1));
    }
    ranges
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
            (":40-10", 10, 40),
            (":50", 35, 65),
            (":50 - the parser", 35, 65),
            (":3", 1, 18),
            (":50-end", 50, END_OF_FILE),
            ("", 1, END_OF_FILE),
        ] {
            assert_eq!(ranges_in(text), [first..=last], "{text}");
        }
        assert_eq!(ranges_in(":1-9, 30-40"), [1..=9, 30..=40]);
    }
}
