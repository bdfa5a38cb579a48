//! Which lines of which version of a file the model is shown.

use serde::{Deserialize, Serialize};

/// Lines of one version of a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileView {
    /// The file, spelled the same way each time.
    pub path: String,
    /// Any digest of the whole file.
    pub digest: String,
    /// The first line shown, counting from 1.
    pub first: u64,
    /// The last line shown.
    pub last: u64,
    /// The lines in the whole file.
    pub lines: u64,
    /// The sources of the [`Kind::Rule`](crate::Kind::Rule) notes that apply to this file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
}

impl FileView {
    /// The lines `shown` of a file that has `lines` in all.
    pub fn new(
        path: impl Into<String>,
        digest: impl Into<String>,
        shown: std::ops::RangeInclusive<u64>,
        lines: u64,
    ) -> Self {
        let (first, last) = shown.into_inner();
        Self {
            path: path.into(),
            digest: digest.into(),
            first,
            last,
            lines,
            rules: Vec::new(),
        }
    }

    /// Adds the source of a [`Kind::Rule`](crate::Kind::Rule) note that applies to this file.
    #[must_use]
    pub fn with_rule(mut self, source: impl Into<String>) -> Self {
        self.rules.push(source.into());
        self
    }

    /// Other lines of the same version.
    pub(crate) fn with_range(&self, first: u64, last: u64) -> Self {
        Self {
            first,
            last,
            ..self.clone()
        }
    }

    pub(crate) fn line_count(&self) -> u64 {
        self.last.saturating_add(1).saturating_sub(self.first)
    }

    /// The range in words, on one line and with no live tag in its path.
    pub(crate) fn describe(&self) -> String {
        let path = crate::quote(&self.path).replace('\n', " ");
        format!("lines {}-{} of {path}", self.first, self.last)
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.path == other.path && self.first <= other.first && other.last <= self.last
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path && self.first <= other.last && other.first <= self.last
    }
}
