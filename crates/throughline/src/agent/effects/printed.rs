//! Finds the lines of files in a command's output.
//!
//! It compares the output with the files that the command opened, so it needs to know nothing of
//! `sed`, `awk` or `head`, and what it finds is true of some version of the files.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::guard::ReadFilter;
use crate::store::{Former, RecordedChange, Versions};

/// A larger file is data rather than source.
const LARGEST_FILE_BYTES: u64 = 1 << 20;
/// This bounds the work for one command, on its files and on its output.
const MOST_BYTES: usize = 4 << 20;
/// In these, the errors and the end matter most, as in the output of any command.
const LOG_EXTENSIONS: [&str; 4] = ["err", "log", "out", "output"];
/// Fewer lines in a row are a match in a search, unless they are the whole file.
const LEAST_LINES: usize = 5;
/// A line that comes more often, such as a blank one, is tried only in its first places.
const MOST_PLACES: usize = 16;

pub(super) struct OpenedFile {
    pub path: PathBuf,
    pub text: String,
}

/// Lines of a file that are in the output. All lines count from 1.
#[derive(Debug, PartialEq)]
pub(super) struct PrintedRange {
    /// The index of the file.
    pub file: usize,
    pub first: usize,
    pub last: usize,
    /// The line of the output that `first` is on.
    pub at: usize,
}

struct OutputLine<'a> {
    text: &'a str,
    /// Its number and the rest, if it starts as `cat -n`, `nl` or `grep -n` start a line.
    numbered: Option<(usize, &'a str)>,
}

/// A line of one of the files. Both are indices.
#[derive(Clone, Copy)]
struct LineInFile {
    file: usize,
    line: usize,
}

/// The text files among `paths` that the model may be shown again. The paths have their links
/// resolved.
pub(super) fn load(paths: &[PathBuf], readable: &ReadFilter) -> Vec<OpenedFile> {
    let mut files: Vec<OpenedFile> = Vec::new();
    let mut bytes = 0;
    for path in paths {
        let is_source_file = path
            .metadata()
            .is_ok_and(|found| found.is_file() && may_be_source(path, found.len()));
        if is_source_file
            && !files.iter().any(|file| file.path == *path)
            && readable.allows(path)
            && let Ok(text) = fs::read_to_string(path)
        {
            bytes += text.len();
            let path = path.clone();
            files.push(OpenedFile { path, text });
        }
        if bytes > MOST_BYTES {
            break;
        }
    }
    files
}

/// The files among `paths` that the command changed, as they were before. It may have printed them
/// first.
pub(super) fn load_former(
    paths: &[PathBuf],
    changes: &[RecordedChange],
    versions: &Versions,
) -> Vec<OpenedFile> {
    let mut files = Vec::new();
    let mut bytes = 0;
    for change in changes {
        // A copy is kept only of a file that the model may read.
        if let Former::Kept { digest, .. } = &change.before
            && paths.contains(&change.path)
            && let Some(content) = versions.get(digest)
            && may_be_source(&change.path, content.len() as u64)
            && let Ok(text) = String::from_utf8(content)
        {
            bytes += text.len();
            let path = change.path.clone();
            files.push(OpenedFile { path, text });
        }
        if bytes > MOST_BYTES {
            break;
        }
    }
    files
}

fn may_be_source(path: &Path, bytes: u64) -> bool {
    let extension = path.extension().unwrap_or_default();
    let is_log = LOG_EXTENSIONS.iter().any(|log| extension == *log);
    (1..=LARGEST_FILE_BYTES).contains(&bytes) && !is_log
}

/// The ranges of `files` that are in `output`, in its order.
pub(super) fn find(output: &str, files: &[&str]) -> Vec<PrintedRange> {
    if files.is_empty() || output.len() > MOST_BYTES {
        return Vec::new();
    }
    let output: Vec<OutputLine> = output.lines().map(OutputLine::new).collect();
    let files: Vec<Vec<&str>> = files
        .iter()
        .map(|text| text.lines().map(trimmed).collect())
        .collect();
    let places = places_of(&output, &files);

    let mut ranges = Vec::new();
    let mut unclaimed_from = 0;
    let mut at = 0;
    while at < output.len() {
        let mut starts = places[output[at].text].clone();
        if let Some((number, _)) = output[at].numbered {
            let line = number - 1;
            starts.extend((0..files.len()).map(|file| LineInFile { file, line }));
        }
        let runs = starts.into_iter().rev();
        let runs = runs.map(|start| run_through(&output, unclaimed_from, at, &files, start));
        match runs.flatten().max_by_key(|run| run.last - run.first) {
            Some(run) => {
                at = run.at + run.last - run.first;
                unclaimed_from = at;
                ranges.push(run);
            }
            None => at += 1,
        }
    }
    ranges
}

/// Where each line of the output is in the files.
fn places_of<'a>(
    output: &[OutputLine<'a>],
    files: &[Vec<&str>],
) -> HashMap<&'a str, Vec<LineInFile>> {
    let mut places: HashMap<_, _> = output.iter().map(|line| (line.text, Vec::new())).collect();
    for (file, lines) in files.iter().enumerate() {
        for (line, text) in lines.iter().enumerate() {
            if let Some(found) = places.get_mut(*text)
                && found.len() < MOST_PLACES
            {
                found.push(LineInFile { file, line });
            }
        }
    }
    places
}

/// The unbroken run in which the output's line `at` is the line `start`, if it is long enough to
/// count. It reaches back no further than the output's line `floor`.
fn run_through(
    output: &[OutputLine],
    floor: usize,
    at: usize,
    files: &[Vec<&str>],
    start: LineInFile,
) -> Option<PrintedRange> {
    let lines = &files[start.file];
    let agree = |at: usize, line: usize| match (output.get(at), lines.get(line)) {
        (Some(printed), Some(text)) => printed.shows(line + 1, text),
        // Blank lines at the end of an output are not kept.
        (None, Some(text)) => text.is_empty(),
        (_, None) => false,
    };
    let ahead = (0..).take_while(|n| agree(at + n, start.line + n)).count();
    if ahead == 0 {
        return None;
    }
    let behind = (1..=start.line.min(at - floor))
        .take_while(|n| agree(at - n, start.line - n))
        .count();
    let run = &lines[start.line - behind..start.line + ahead];
    let is_long_enough = run.len() >= LEAST_LINES || run.len() == lines.len();
    if !is_long_enough || run.iter().all(|line| line.is_empty()) {
        return None;
    }
    Some(PrintedRange {
        file: start.file,
        first: start.line - behind + 1,
        last: start.line + ahead,
        at: at - behind + 1,
    })
}

impl<'a> OutputLine<'a> {
    fn new(line: &'a str) -> Self {
        let text = trimmed(line);
        Self {
            text,
            numbered: split_number(text),
        }
    }

    fn shows(&self, number: usize, text: &str) -> bool {
        self.text == text || self.numbered == Some((number, text))
    }
}

fn split_number(line: &str) -> Option<(usize, &str)> {
    let line = line.trim_start_matches(' ');
    let (digits, rest) = line.split_once(['\t', ':', '-']).unwrap_or((line, ""));
    let number = digits.parse::<u32>().ok().filter(|&number| number > 0)?;
    Some((number as usize, trimmed(rest)))
}

fn trimmed(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\none\ntwo\n\nthree\nfour\nfive\n\nsix\nseven\n\n";

    /// Each range as `[file, first, last, at]`.
    fn found(output: &str, files: &[&str]) -> Vec<[usize; 4]> {
        let ranges = find(output, files).into_iter();
        ranges.map(|r| [r.file, r.first, r.last, r.at]).collect()
    }

    #[test]
    fn a_range_is_found_among_other_output() {
        let output = "before\ntwo\n\nthree\nfour\nfive\n3 passed";
        assert_eq!(found(output, &[FILE]), [[0, 3, 7, 2]]);
    }

    #[test]
    fn whole_files_are_found_however_short_and_whatever_their_line_endings() {
        let output = format!("x = 1\n{}", FILE.trim_end());
        let files = [FILE, "\u{feff}x = 1\r\n"];
        assert_eq!(found(&output, &files), [[1, 1, 1, 1], [0, 1, 11, 2]]);
    }

    #[test]
    fn numbered_lines_are_found_where_their_numbers_say() {
        let by_grep = "2:one\n3-two\n4-\n5-three\n6-four";
        assert_eq!(found(by_grep, &[FILE]), [[0, 2, 6, 1]]);
        let by_cat = "     2\tone\n     3\ttwo\n     4\t\n     5\tthree\n     6\tfour";
        assert_eq!(found(by_cat, &[FILE]), [[0, 2, 6, 1]]);
    }

    #[test]
    fn scattered_matches_are_not_a_range() {
        assert!(found("one\nthree\nfour\nsix\nseven", &[FILE]).is_empty());
    }
}
