//! What the log keeps of a change to a file, so that a rewind can undo it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct RecordedChange {
    pub path: PathBuf,
    pub before: Former,
    /// The digest of what it held afterwards, or `None` if it was removed.
    pub after: Option<String>,
    /// Whether it may be the work of someone else, done while a command ran.
    pub is_doubtful: bool,
}

/// What was at a path before a change.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Former {
    Absent,
    Kept {
        /// The name of the copy among the conversation's [`Versions`](super::Versions). A file that
        /// was only renamed may have no copy there, since its content is still in the project.
        digest: String,
        /// Its permissions, where a command changed it.
        mode: Option<u32>,
        /// It tells whether the path still names that file, or another that has taken its place.
        inode: Option<u64>,
    },
    /// A file of which no copy was made.
    Unknown,
}
