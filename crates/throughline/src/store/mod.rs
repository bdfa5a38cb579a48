//! Conversations on disk. Each is a directory: its transcript, and beside it the things too large
//! for one.

pub mod export;
pub mod facts;
pub mod reader;
pub mod recall;
pub mod sessions;
mod snapshot;
mod transcript;
mod versions;

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

pub use transcript::Transcript;
pub use versions::Versions;

pub const TRANSCRIPT_FILE: &str = "transcript.jsonl";
const TITLE_FILE: &str = "title";

fn open_log(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}
