//! Conversations on disk. Each is a directory: its transcript, and beside it the things too large
//! for one.

mod changes;
pub mod export;
pub mod facts;
pub mod labels;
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

pub use changes::{Former, RecordedChange};
use throughline_context::Context;
pub use transcript::Transcript;
pub use versions::{VERSIONS_DIR, Versions, version_path};

pub const TRANSCRIPT_FILE: &str = "transcript.jsonl";
const TITLE_FILE: &str = "title";

/// What the log in `dir` adds up to. It only reads, so the conversation may be open and at work.
pub fn read_context(dir: &Path) -> anyhow::Result<Context> {
    let path = dir.join(TRANSCRIPT_FILE);
    let mut reader = reader::Reader::open(&path)?;
    let saved = snapshot::load(dir, &File::open(&path)?);
    let (mut context, offset) = saved.unwrap_or((Context::new(), reader.offset));
    reader.seek(offset)?;
    for record in reader {
        context.apply(record?);
    }
    Ok(context)
}

fn open_log(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}
