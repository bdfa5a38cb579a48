//! What Read, Write and Edit share: loading a file, and changing it without losing anything.

mod buffers;
pub(super) mod change;
pub(super) mod endings;
pub(super) mod escapes;
mod replace;
pub(super) mod seen;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::base::Digest;
use crate::base::dirs::{Dirs, resolve};
use crate::base::secrets::Secrets;

pub use buffers::UnsavedFiles;
pub use change::Replaced;
pub use replace::write_atomically;

/// A change holds several copies of a file in memory, and no source file comes near this.
pub const MOST_FILE_BYTES: u64 = 64 << 20;
/// A longer line is minified code or data, of which Read shows only the start.
pub(super) const MOST_LINE_CHARS: usize = 2000;

/// A change to one file, as whole texts, for a front end to compare.
#[derive(Clone, Debug)]
pub struct FileEdit {
    /// Absolute, with links resolved.
    pub path: PathBuf,
    /// `None` if there is no file yet.
    pub old: Option<String>,
    pub new: String,
}

impl FileEdit {
    pub fn scrub(&mut self, secrets: &Secrets) {
        for text in self.old.iter_mut().chain([&mut self.new]) {
            *text = secrets.scrub(text).into_owned();
        }
    }
}

/// A file as it is on disk. Loading can be slow, so it belongs on a blocking thread.
pub struct Loaded {
    pub path: PathBuf,
    /// The name that the context knows it by.
    pub name: String,
    /// `None` if it does not exist.
    pub bytes: Option<Vec<u8>>,
}

impl Loaded {
    pub fn new(dirs: &Dirs, given: &str) -> Result<Self> {
        let path = resolve(&dirs.absolute(given));
        let name = dirs.name(&path);
        let bytes = match open(&path, &name)? {
            Some(file) => Some(read_all(&file, &name)?),
            None => None,
        };
        Ok(Self { path, name, bytes })
    }
}

/// The digest of the file named `given`, worked out without holding the file in memory.
pub fn digest_on_disk(dirs: &Dirs, given: &str) -> Option<String> {
    let file = open(&dirs.absolute(given), given).ok()??;
    let mut digest = Digest::default();
    io::copy(&mut file.take(MOST_FILE_BYTES), &mut digest).ok()?;
    Some(digest.finish())
}

/// Opens a regular file within the size limit for reading. Gives `None` if there is no file.
pub(super) fn open(path: &Path, name: &str) -> Result<Option<File>> {
    let cannot_read = || format!("cannot read {name}");
    // Opening a pipe or a device can block, so look first.
    let found = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        found => found.with_context(cannot_read)?,
    };
    if found.is_dir() {
        bail!("{name} is a directory");
    }
    ensure!(found.is_file(), "{name} is not a regular file");
    check_size(found.len(), name)?;
    File::open(path).map(Some).with_context(cannot_read)
}

/// The size on record is only a hint, since a file may be growing or made up by the kernel. So
/// whoever reads one checks again.
pub(super) fn check_size(bytes: u64, name: &str) -> Result<()> {
    ensure!(
        bytes <= MOST_FILE_BYTES,
        "{name} is over the limit of 64 MiB. Use Grep, or Bash with head or sed."
    );
    Ok(())
}

fn read_all(file: &File, name: &str) -> Result<Vec<u8>> {
    let expected = file.metadata()?.len().min(MOST_FILE_BYTES);
    let mut bytes = Vec::with_capacity(expected as usize);
    file.take(MOST_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    check_size(bytes.len() as u64, name)?;
    Ok(bytes)
}
