//! Conversations on disk. Each is a directory: its transcript, and beside it the things too large for one.

pub mod export;
pub mod reader;
pub mod recall;
pub mod sessions;
mod snapshot;
mod transcript;

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

pub use transcript::Transcript;

pub const TRANSCRIPT_FILE: &str = "transcript.jsonl";
const TITLE_FILE: &str = "title";

/// Creates `dir` and its parents, readable by the user alone.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir)
}

/// Replaces `path` in one step with a file readable by the user alone.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let dir = path.parent().unwrap_or(Path::new("."));
    create_private_dir(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

fn open_log(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}
