//! Gathers what the walker's threads find, in the order of the paths whichever thread is first.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// Enough names for the model to see what kind of file a remark is about.
const MOST_NAMED: usize = 10;

pub struct GrepFindings {
    /// How many entries are needed, from the start. One more shows that there are more.
    needed: usize,
    entries: BTreeMap<PathBuf, Vec<String>>,
    count: usize,
    /// The binary files that match.
    pub binary: BTreeSet<String>,
    /// What could not be searched, and why.
    pub failures: BTreeSet<String>,
}

impl GrepFindings {
    pub fn new(needed: usize) -> Self {
        Self {
            needed,
            entries: BTreeMap::new(),
            count: 0,
            binary: BTreeSet::new(),
            failures: BTreeSet::new(),
        }
    }

    /// Whether nothing at or below `path` could be among the entries needed.
    pub fn is_past_the_end(&self, path: &Path) -> bool {
        self.count > self.needed
            && self
                .entries
                .keys()
                .next_back()
                .is_some_and(|last| path > last.as_path())
    }

    pub fn add(&mut self, path: &Path, entries: Vec<String>) {
        self.count += entries.len();
        self.entries.insert(path.to_owned(), entries);
        while let Some(last) = self.entries.last_entry()
            && self.count - last.get().len() > self.needed
        {
            self.count -= last.remove().len();
        }
    }

    /// The needed entries after the first `skipped`, and then what else the model has to know.
    pub fn into_lines(self, skipped: usize) -> Vec<String> {
        let entries = self.entries.into_values().flatten();
        let mut lines: Vec<String> = entries.take(self.needed).skip(skipped).collect();
        if self.count > self.needed {
            lines.push(format!(
                "(There are more. Continue with offset={}.)",
                self.needed
            ));
            // The walk stopped early, so the remarks would vary from run to run. The last page
            // has them.
            return lines;
        }
        if lines.is_empty() && self.count > 0 {
            lines.push(format!(
                "(The offset is past the last of {} entries.)",
                self.count
            ));
        }
        if !self.binary.is_empty() {
            let names = some_of(&self.binary);
            lines.push(format!(
                "(Binary files that match: {names}. Give one as path to see its lines.)"
            ));
        }
        if !self.failures.is_empty() {
            lines.push(format!("(Not searched: {})", some_of(&self.failures)));
        }
        lines
    }
}

fn some_of(all: &BTreeSet<String>) -> String {
    let named: Vec<&str> = all.iter().take(MOST_NAMED).map(String::as_str).collect();
    let mut text = named.join(", ");
    if all.len() > named.len() {
        text += &format!(" and {} more", all.len() - named.len());
    }
    text
}
